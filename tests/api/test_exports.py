"""Every export reads back equal, in whatever batches it was written."""

import csv
import datetime as dt
import gzip
import io
import json
import math
import sqlite3
from contextlib import closing
from decimal import Decimal

import fsspec
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import arrowset
from arrowset import Array2D, ClassLabel, Dataset, Features, Image, Json, List, Value

PLAIN = {
    "id": [1, None, 2**53 + 1],
    "score": [1.0, 0.25, None],
    "text": ['say "hé", \\ /\n', None, "😀\u2028 x"],
    "flag": [True, False, None],
}
NESTED = {
    "tags": [["a", None], [], None],
    "point": [{"x": 1, "y": [0.5]}, None, {"x": None, "y": None}],
    "chat": [[{"role": "user"}, {"role": "tool", "id": 7}], [], None],
    "mixed": [7, "7", None],
    "empty": [{}, None, {}],
    "nothing": [None] * 3,
}


def written(dataset, method, **options):
    buffer = io.BytesIO()
    size = getattr(dataset, method)(buffer, **options)
    assert size == buffer.tell()
    return buffer.getvalue()


def json_rows(dataset, **options):
    return [json.loads(line) for line in written(dataset, "to_json", **options).split(b"\n")[:-1]]


def csv_rows(dataset, **options):
    text = written(dataset, "to_csv", **options).decode()
    return list(csv.reader(io.StringIO(text, newline=""), delimiter=options.get("sep", ",")))


@pytest.fixture
def rich():
    features = Features(
        label=ClassLabel(names=["a", "b"]),
        matrix=Array2D((1, 2), "float32"),
        chat=List(Json()),
        image=Image(),
    )
    columns = {
        "label": [0, 1, 1],
        "matrix": np.arange(6).reshape(3, 1, 2),
        "chat": NESTED["chat"],
        "image": ["a.png", None, "b.png"],
    }
    return Dataset.from_dict(columns, features)


@pytest.mark.parametrize("batch_size", [None, 1, 2])
def test_json_lines_read_back_equal(batch_size):
    dataset = Dataset.from_dict({**PLAIN, **NESTED}).select([2, 0, 1])
    assert json_rows(dataset, batch_size=batch_size) == list(dataset)


_TEXT = st.text(st.sampled_from('a ,;"\\/\n\r\t\x00\x1f\x7f\x85é中\u2028😀'), max_size=6)
_FLOATS = st.floats() | st.integers(-(10**17), 10**17).map(float) | st.sampled_from([4e-13, 1e10 - 1, 1e10, -0.0])


@settings(max_examples=100)
@given(
    st.lists(st.tuples(st.none() | _TEXT, st.none() | _FLOATS, st.lists(_TEXT, max_size=2)), min_size=2), st.booleans()
)
def test_any_text_and_any_float(rows, force_ascii):
    dataset = Dataset.from_list([dict(zip(('é"', "f", "l"), row, strict=True)) for row in rows]).skip(1)
    assert repr(json_rows(dataset, force_ascii=force_ascii, batch_size=3)) == repr(list(dataset))
    assert written(dataset, "to_json").isascii()
    header, *cells = csv_rows(dataset, sep=";" if force_ascii else ",")
    assert header == dataset.column_names
    back = [(text, float(number) if number else None, json.loads(items)) for text, number, items in cells]
    assert repr(back) == repr([(text or "", number, items) for text, number, items in rows[1:]])


@pytest.mark.parametrize("kind", ["json", "csv", "parquet"])
def test_our_own_readers_get_back_every_type(tmp_path, kind):
    noon = dt.datetime(2024, 5, 1, 12, 0, 0, 123456)
    columns = {
        "tiny": [4e-13, 0.1234567890123456, -math.inf],
        "single": np.array([0.1, 1, 3e38], np.float32),
        "huge": [2**64 - 1, None, 0],
        "naive": [noon, None, noon],
        "zoned": [noon.replace(tzinfo=dt.timezone(dt.timedelta(hours=5.5)))] * 3,
        "day": [noon.date(), None, dt.date(1, 1, 1)],
        "time": [noon.time(), None, dt.time()],
        "span": [dt.timedelta(1, 0, 1), None, dt.timedelta()],
        "money": [Decimal("0.10"), None, Decimal("-12345678901234567890.01")],
        "flag": [True, None, False],
        "long": [list(range(5000)), [], None],
        "point": NESTED["point"],
        "chat": NESTED["chat"],
        "mixed": NESTED["mixed"],
    }
    dataset = Dataset.from_dict(columns)
    path = str(tmp_path / f"data.{kind}")
    getattr(dataset, f"to_{kind}")(path)
    back = arrowset.load_dataset(kind, data_files=path, split="train", features=dataset.features)
    assert back.to_dict() == dataset.to_dict()


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"lines": False},
        {"lines": False, "indent": 2},
        {"orient": "values"},
        {"orient": "split"},
        {"orient": "split", "index": True},
        {"orient": "index"},
        {"orient": "columns"},
        {"orient": "table"},
        {"orient": "table", "index": True},
        {"double_precision": 1},
    ],
)
def test_json_layouts_are_those_of_datasets(hf, options):
    columns = {"a": [1, 2, 3], "é": ["x", None, "z"], "f": [0.26, 1.0, 2.5]}
    ours, theirs = (
        written(Dataset.from_dict(columns), "to_json", batch_size=2, **options),
        written(hf.Dataset.from_dict(columns), "to_json", **options),
    )
    parse = json.loads if options.keys() - {"double_precision"} else bytes
    assert parse(ours) == parse(theirs)
    empty = written(Dataset.from_dict(columns).take(0), "to_json", **options)
    assert parse(empty) is not None


def test_times_in_json():
    dataset = Dataset.from_dict({"t": [dt.datetime(2020, 1, 1, 0, 0, 0, 1)]})
    assert json_rows(dataset) == [{"t": "2020-01-01T00:00:00.000001"}]
    assert json_rows(dataset, date_unit="s") == [{"t": "2020-01-01T00:00:00"}]
    assert json_rows(dataset, date_format="epoch") == [{"t": 1577836800000}]


def test_json_text_with_line_breaks_stays_on_its_line():
    dataset = Dataset.from_dict({"j": ['{\r\n"a": "\\n"\n}']}).cast_column("j", Json())
    assert json_rows(dataset) == [{"j": {"a": "\n"}}]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"sep": "\t", "header": False},
        {"sep": "."},
        {"columns": ["text", "score"], "header": ["a,b", "c"]},
        {"na_rep": "n,a", "lineterminator": "\r\n"},
        {"quoting": csv.QUOTE_ALL, "float_format": "%.1f"},
        {"index": True},
    ],
)
def test_csv_is_that_of_datasets(hf, options):
    expected = written(hf.Dataset.from_dict(PLAIN), "to_csv", **options)
    assert written(Dataset.from_dict(PLAIN), "to_csv", batch_size=2, **options) == expected


def test_csv_keeps_blank_rows_and_tells_empty_from_null():
    assert written(Dataset.from_dict({"a": ["", None, " "], "b": [1, 2, 3]}), "to_csv") == b'a,b\n"",1\n,2\n" ",3\n'
    assert written(Dataset.from_dict({"a": [1, None], "b": [1, None]}), "to_csv") == b'a,b\n1,1\n"",\n'
    assert written(Dataset.from_dict({"a": [1]}).take(0), "to_csv") == b"a\n"


def test_csv_in_another_encoding_has_one_mark():
    dataset = Dataset.from_dict(PLAIN)
    assert (
        written(dataset, "to_csv", encoding="utf-16", batch_size=1).decode("utf-16")
        == written(dataset, "to_csv").decode()
    )


@pytest.mark.parametrize("suffix", ["gz", "bz2", "xz", "zst", "zip"])
@pytest.mark.parametrize("kind", ["json", "csv"])
def test_compression_goes_by_the_name(tmp_path, kind, suffix):
    dataset = Dataset.from_dict({"a": list(range(100))})
    path = tmp_path / "new" / f"data.{kind}.{suffix}"
    assert getattr(dataset, f"to_{kind}")(path, batch_size=7) == len(written(dataset, f"to_{kind}"))
    assert arrowset.load_dataset(kind, data_files=str(path), split="train")["a"] == list(range(100))


def test_urls_and_open_files():
    dataset = Dataset.from_dict({"a": ["é"]})
    dataset.to_json("memory://exports/a.json", compression="gzip")
    dataset.to_parquet("memory://exports/a.parquet")
    files = fsspec.filesystem("memory")
    assert gzip.decompress(files.cat("exports/a.json")) == b'{"a":"\\u00e9"}\n'
    assert pq.read_table(io.BytesIO(files.cat("exports/a.parquet"))).to_pydict() == {"a": ["é"]}
    files.rm("exports", recursive=True)
    dataset.to_csv(text := io.StringIO())
    assert text.getvalue() == "a\né\n"


@pytest.mark.parametrize("method", ["to_json", "to_csv"])
def test_a_failed_export_names_the_column_and_leaves_the_old_file(tmp_path, method):
    (tmp_path / "out").write_text("old")
    with pytest.raises(ValueError, match=r"'blob'.*to_parquet"):
        getattr(Dataset.from_dict({"blob": [b"a"] * 9 + [b"\xff"]}), method)(tmp_path / "out", batch_size=1)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("out", "old")]


@pytest.mark.parametrize(
    ("method", "options"),
    [
        ("to_json", {"orient": "rows"}),
        ("to_json", {"orient": "split", "lines": True}),
        ("to_json", {"compression": "rar"}),
        ("to_json", {"batch_size": -1}),
        ("to_csv", {"sep": "ab"}),
        ("to_csv", {"columns": ["missing"]}),
        ("to_csv", {"mode": "a"}),
    ],
)
def test_bad_options(tmp_path, method, options):
    with pytest.raises(arrowset.errors.ArrowsetError):
        getattr(Dataset.from_dict(PLAIN), method)(tmp_path / "out", **options)
    assert not list(tmp_path.iterdir())


def test_datasets_reads_our_parquet_with_its_features(hf, rich, tmp_path):
    rich.select([2, 0, 1]).to_parquet(tmp_path / "a.parquet", batch_size=2, compression="zstd")
    theirs = hf.Dataset.from_parquet(str(tmp_path / "a.parquet"))
    assert theirs.features == rich.features
    assert theirs.to_dict() == rich.select([2, 0, 1]).to_dict()
    assert pq.read_metadata(tmp_path / "a.parquet").num_row_groups == 2
    rich.take(0).to_parquet(tmp_path / "empty.parquet")
    assert Features.from_arrow_schema(pq.read_schema(tmp_path / "empty.parquet")) == rich.features


def test_parquet_has_dictionaries_only_for_values_that_repeat(rich, tmp_path):
    def with_dictionaries(dataset, **options):
        dataset.to_parquet(path := tmp_path / "a.parquet", **options)
        assert Dataset.from_parquet(path).to_dict() == dataset.to_dict()
        group = pq.read_metadata(path).row_group(0)
        columns = map(group.column, range(group.num_columns))
        return [column.path_in_schema for column in columns if column.has_dictionary_page]

    chats = [[{"role": "user", "content": f"text {row}"}] if row % 9 else None for row in range(5000)]
    dataset = Dataset.from_dict({"id": range(5000), "half": np.ones(5000, np.float16), "chat": chats})
    assert with_dictionaries(dataset) == ["half", "chat.list.element.role"]
    assert with_dictionaries(
        Dataset.from_dict({"a": [f"{row:9999}" for row in range(200)], "b": ["x" * 9999] * 200})
    ) == ["b"]
    assert len(with_dictionaries(dataset, use_dictionary=True)) == 4
    assert with_dictionaries(rich.repeat(1500)) == with_dictionaries(rich.repeat(1500), use_dictionary=True)


def test_a_query_widens_its_types_across_fetches():
    rows = [(row, None if row < 150 else row / 2, "x" * row) for row in range(400)]
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.execute("CREATE TABLE t (a, b, c)")
        connection.executemany("INSERT INTO t VALUES (?, ?, ?)", rows)
        assert [tuple(row.values()) for row in Dataset.from_sql("t", connection)] == rows


def test_sql():
    dataset = Dataset.from_dict({**PLAIN, "tags": NESTED["tags"]})
    with closing(sqlite3.connect(":memory:")) as connection:
        assert dataset.to_sql('the "table"', connection, batch_size=2) == 3
        rows = connection.execute('SELECT * FROM "the ""table"""').fetchall()
        assert rows == list(zip(*PLAIN.values(), ['["a",null]', "[]", None], strict=True))
        with pytest.raises(ValueError, match="already exists"):
            dataset.to_sql('the "table"', connection)
        dataset.take(0).to_sql("none", connection)
        assert connection.execute("SELECT id FROM none").fetchall() == []


def test_objects_and_frames_are_those_of_datasets(rich):
    import pandas as pd

    ours = rich.select([2, 0]).with_format("numpy")
    theirs = ours.to_hf()
    assert ours.to_dict() == theirs.to_dict()
    assert ours.to_list() == theirs.to_list()
    assert list(ours.to_dict(1, batched=True)) == list(theirs.to_dict(1, batched=True))
    pd.testing.assert_frame_equal(ours.to_pandas()[["label", "image"]], theirs.to_pandas()[["label", "image"]])
    assert np.array_equal(ours.to_pandas()["matrix"][0], theirs.to_pandas()["matrix"][0])
    assert ours.to_pandas()["chat"].tolist() == ours.to_dict()["chat"]
    assert [len(frame) for frame in rich.to_pandas(2, batched=True)] == [2, 1]
    assert ours.to_polars()["image"].to_list() == ours.to_dict()["image"]


def test_duckdb_polars_and_pyarrow_read_a_dataset_directly(rich):
    import duckdb
    import polars as pl

    shuffled = rich.select([2, 0, 1])
    with duckdb.connect() as connection:
        connection.register("rows", shuffled)
        found = connection.sql("SELECT label, chat[2]->>'id', matrix[1][2] FROM rows").fetchall()
    assert found == [(1, None, 5), (0, "7", 1), (1, None, 3)]
    assert pl.DataFrame(shuffled)["label"].to_list() == [1, 0, 1]
    assert Dataset(pa.table(shuffled)).features == rich.features
    assert pa.table(rich.take(0)).column_names == rich.column_names
    narrow = pa.schema({"a": pa.int8()})
    assert pa.table(Dataset.from_dict({"a": [1]}), schema=narrow).schema == narrow
    assert Dataset(pa.table({"a": pa.array([1], pa.int8())})).features == {"a": Value("int8")}


@pytest.mark.parametrize("lowest", [0, -1])
def test_many_small_integers(lowest):
    ids = [[*range(lowest, 150_000), None]]
    assert json_rows(Dataset.from_dict({"ids": ids})) == [{"ids": ids[0]}]


@pytest.mark.parametrize("padding", [0, 500])
def test_other_scripts_are_escaped_as_python_does_however_dense(padding):
    texts = ['привет "мир" 😀' + "x" * padding, None, "é"] * 20
    expected = "".join(f'{{"t":{json.dumps(text)}}}\n' for text in texts)
    assert written(Dataset.from_dict({"t": texts}), "to_json").decode() == expected
