"""Parquet and Arrow files."""

import datetime
import gzip
import io

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

from arrowset import Features, Value
from arrowset.errors import ArgumentError, CastError, ColumnError, ParseError
from arrowset.io.readers import format_of

TABLE = pa.table(
    {
        "n": range(100),
        "text": [f"row {n}" for n in range(100)],
        "items": [[{"x": n / 2}] * (n % 3) for n in range(100)],
        "at": [datetime.datetime(2024, 5, 1, microsecond=n) for n in range(100)],
    }
)


def parquet(table=TABLE):
    pq.write_table(table, out := io.BytesIO(), row_group_size=10)
    return out.getvalue()


def arrow(table=TABLE, new=pa.ipc.new_stream):
    with new(out := io.BytesIO(), table.schema) as writer:
        writer.write_table(table, max_chunksize=10)
    return out.getvalue()


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"columns": ["text", "n"], "batch_size": 7},
        {"filters": [("n", ">", 42)], "columns": ["text"]},
        {"filters": [[("n", "<", 2)], [("text", "in", ["row 50"])]]},
        {"filters": pc.field("n") == 3},
        {"columns": ["n"], "features": lambda library: library.Features(n=library.Value("float32"))},
    ],
)
def test_parquet_equals_datasets(same_as_datasets, block_size, options):
    block_size(1000)
    same_as_datasets("parquet", parquet(), parquet(), **options)


@pytest.mark.parametrize("new", [pa.ipc.new_stream, pa.ipc.new_file])
def test_arrow_equals_datasets(same_as_datasets, new):
    same_as_datasets("arrow", arrow(new=new))


@pytest.mark.parametrize(("suffix", "written"), [("parquet", parquet), ("arrow", arrow)])
class TestBoth:
    def test_features_in_the_file_are_kept(self, same_as_datasets, hf, suffix, written):
        features = hf.Features(label=hf.ClassLabel(names=["a", "b"]), grid=hf.Array2D((1, 2), "int32"))
        table = hf.Dataset.from_dict({"label": [1], "grid": [[[1, 2]]]}, features=features).data.table
        same_as_datasets(suffix, written(table))

    def test_files_widen(self, load, suffix, written):
        dataset = load(suffix, written(pa.table({"a": [1]})), written(pa.table({"b": ["x"], "a": [0.5]})))
        assert dataset[:] == {"a": [1, 0.5], "b": [None, "x"]}

    def test_compressed(self, load, suffix, written):
        assert list(load(f"{suffix}.gz", gzip.compress(written()))) == TABLE.to_pylist()

    def test_no_rows_keep_their_columns(self, load, suffix, written):
        assert load(suffix, written(), filters=[("n", "<", 0)], columns=["text"])[:] == {"text": []}

    def test_errors(self, load, suffix, written):
        with pytest.raises(ParseError, match=f"part1.{suffix}: this is not a whole"):
            load(suffix, written(), written()[:-100])
        with pytest.raises(ColumnError, match=r"'nope'.*'text'"):
            load(suffix, written(), columns=["nope"])
        with pytest.raises(ArgumentError, match=r"filters.*'text'"):
            load(suffix, written(), filters=[("nope", "=", 1)])
        with pytest.raises(CastError, match=f"part0.{suffix}: Column 'a', row 128"):
            load(suffix, written(pa.table({"a": range(200)})), features=Features(a=Value("int8")))
        with pytest.raises(CastError, match=r"'text'.*columns="):
            load(suffix, written(), features=Features(n=Value("int8")))


def test_skipped_files_are_reported(load):
    with pytest.warns(UserWarning, match="Skipped .*part0.parquet"):
        assert len(load("parquet", b"junk", parquet(), on_bad_files="skip")) == 100


def test_format_of():
    names = {"a.b/C.JSONL.gz": "json", "a.tsv": "csv", "a.tar": "webdataset", "a.JPG": "imagefolder", "csv": None}
    assert {name: format_of(name) for name in names} == names
