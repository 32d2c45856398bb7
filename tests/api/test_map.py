import asyncio
import copy
import sqlite3
from collections import UserDict, defaultdict

import numpy as np
import PIL.Image
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import arrowset
from arrowset import ClassLabel, Dataset, DatasetDict, Features, Json, List, Value


def numbers(count=5):
    return Dataset.from_dict({"a": range(count), "t": [str(n) for n in range(count)], "l": [[n] for n in range(count)]})


@pytest.fixture
def on_disk(tmp_path):
    numbers(3000).save_to_disk(tmp_path / "saved")
    return arrowset.load_from_disk(tmp_path / "saved")


def written(result, source):
    paths = [file["filename"] for file in result.cache_files if file not in source.cache_files]
    return {name for path in paths for name in pa.ipc.open_stream(pa.memory_map(path)).schema.names}


CASES = {
    "pop": lambda ds: ds.map(lambda x: (x.pop("a"), {"n": 1})[1]),
    "pop in batch": lambda ds: ds.map(lambda x: {"n": x.pop("a")}, batched=True),
    "argument with a removed column": lambda ds: ds.map(lambda x: (x.update(a=9, m=1), x)[1], remove_columns="a"),
    "union with a removed column": lambda ds: ds.map(lambda x: x | {"n": 1}, remove_columns="a"),
    "union that reads it": lambda ds: ds.map(lambda x: x | {"n": x["a"]}, remove_columns="a"),
    "union that sets it": lambda ds: ds.map(lambda x: x | {"a": 1}, remove_columns="a"),
    "pandas argument": lambda ds: ds.with_format("pandas").map(lambda x: x, batched=True, remove_columns="t"),
    "pandas new frame": lambda ds: ds.with_format("pandas").map(
        lambda x: x.assign(b=1), batched=True, remove_columns="t"
    ),
    "arrow argument": lambda ds: ds.with_format("arrow").map(lambda x: x, batched=True, remove_columns="t"),
    "removed and returned": lambda ds: ds.map(lambda x: {"a": x["a"]}, remove_columns=["a", "l"]),
    "removed and returned in batch": lambda ds: ds.map(
        lambda x: {"a": x["a"][:1]}, batched=True, remove_columns=ds.column_names
    ),
    "none keeps removed": lambda ds: ds.map(lambda x: None, remove_columns="a"),
    "none drops changes": lambda ds: ds.map(lambda x: x["l"].append(1)),
    "no function": lambda ds: ds.map(remove_columns="a"),
    "everything removed": lambda ds: ds.map(lambda x: {}, remove_columns=ds.column_names),
    "rank": lambda ds: ds.map(lambda x, at, rank: {"n": [at, rank]}, with_indices=True, with_rank=True),
    "whole batch": lambda ds: ds.map(lambda x: {"n": [len(x["a"])] * 5}, batched=True, batch_size=None),
    "drop last": lambda ds: ds.map(lambda x, at: {"n": at}, True, batched=True, batch_size=2, drop_last_batch=True),
    "table for a row": lambda ds: ds.map(lambda x: pa.table({"b": [x["a"]]})),
    "pandas": lambda ds: ds.with_format("pandas").map(lambda x: x[x.a > 1].assign(b=1.5), batched=True),
    "pandas dict": lambda ds: ds.with_format("pandas").map(lambda x: {"b": x.a * 2}, batched=True),
    "pandas filter": lambda ds: ds.with_format("pandas").filter(lambda x: x.a > 1, batched=True),
    "polars": lambda ds: ds.select_columns("a").with_format("polars").map(lambda x: x.head(2), batched=True),
    "arrow filter": lambda ds: ds.with_format("arrow").filter(lambda x: pc.greater(x["a"], 2).to_numpy(), batched=True),
    "numpy": lambda ds: ds.with_format("numpy").map(lambda x: {"n": x["l"] * 2}, batched=True),
    "numpy in place": lambda ds: ds.with_format("numpy").map(lambda x: (x.update(l=x["l"] + 1), x)[1]),
    "some formatted": lambda ds: ds.with_format("numpy", ["a"]).map(
        lambda x: {"n": [type(x[c]).__name__ for c in "al"]}
    ),
    "transform": lambda ds: ds.with_transform(lambda x: {"z": x["a"]}).map(lambda x: {"n": x["z"]}),
    "tuples": lambda ds: ds.map(lambda x: {"spans": [(0, x["a"]), (1, 2)], "attention_mask": (1, 0)}),
}


@pytest.mark.parametrize("case", CASES)
def test_equals_datasets(hf, case):
    ours, theirs = (CASES[case](library.Dataset.from_dict(numbers()[:])) for library in (arrowset, hf))
    assert repr(ours.features) == repr(theirs.features)
    assert (len(ours), ours.with_format()[:]) == (len(theirs), theirs.with_format()[:])


@pytest.mark.parametrize("batched", [False, True])
@pytest.mark.parametrize("format", [None, "numpy"])
def test_writes_only_what_changed(on_disk, batched, format):
    result = on_disk.shuffle(0).with_format(format).map(lambda x: {**x, "copy": x["t"]}, batched=batched)
    assert written(result, on_disk) == {"copy"}
    assert list(result["copy"]) == list(result["t"])


def test_change_in_place_late_in_the_data_is_kept(on_disk):
    def late(row):
        if row["a"] == 2500:
            row["l"].append(-1)
        return {}

    assert on_disk.map(late)["l"][2499:2502] == [[2499], [2500, -1], [2501]]


def test_reading_in_torch_format_does_not_round_what_is_stored():
    ds = Dataset.from_dict({"x": [[0.1234567890123456, float("nan")]]}).with_format("torch")
    assert ds.map(lambda row: {**row, "n": len(row["x"])}).with_format(None)[0]["x"][0] == 0.1234567890123456


def test_rows_that_return_none_stay(on_disk):
    result = on_disk.map(lambda row: {"a": -1, "new": 1} if row["a"] % 1700 == 1699 else None)
    assert result[1698:1701] == {
        "a": [1698, -1, 1700],
        "t": ["1698", "1699", "1700"],
        "l": [[1698], [1699], [1700]],
        "new": [None, 1, None],
    }
    assert len(result) == 3000


def test_types_widen_wherever_the_change_comes(on_disk):
    result = on_disk.map(lambda x: {"a": x["a"] if x["a"] < 2999 else 0.5, "late": None if x["a"] < 2999 else ["x"]})
    assert (result.features["a"], result.features["late"]) == (Value("float64"), List(Value("string")))
    assert result[-1]["a"] == 0.5
    assert on_disk.map(lambda x: {"a": float(x["a"])}).features["a"] == Value("float64")


def test_dicts_keep_their_own_keys():
    result = numbers(2).map(lambda x: {"m": [{"role": "u"}, {"tool": x["a"]}]})
    assert result.features["m"] == List(Json())
    assert result[1]["m"] == [{"role": "u"}, {"tool": 1}]


def test_class_label_survives_and_checks():
    ds = numbers(2).cast_column("a", ClassLabel(names=["no", "yes"]))
    assert ds.map(lambda x: {"a": "yes"})["a"] == [1, 1]
    assert ds.map(lambda x: {"a": -1}).features["a"] == ClassLabel(names=["no", "yes"])
    with pytest.raises(ValueError, match="row 2"):
        numbers(3).cast_column("a", ClassLabel(names=["no", "yes"]))


def test_declared_features():
    features = Features(b=Value("int8"), a=Value("float32"), unused=Value("string"))
    result = numbers(2).map(lambda x: {"b": 1}, remove_columns=["t", "l"], features=features)
    assert (result.features, result[1]) == (features, {"b": 1, "a": 1.0, "unused": None})
    with pytest.raises(KeyError, match="'t', 'l', which `features` lacks"):
        numbers().map(lambda x: {"b": 1}, features=features)


def test_try_original_type_off():
    ds = numbers().cast_column("a", Value("int8"))
    assert ds.map(lambda x: {"a": x["a"]}).features["a"] == Value("int8")
    assert ds.map(lambda x: {"a": x["a"]}, try_original_type=False).features["a"] == Value("int64")


def test_function_runs_once_a_row_and_never_for_no_rows():
    seen = []
    numbers(2500).map(lambda x: seen.append(x["a"]))
    numbers(0).map(seen.append, batched=True).filter(seen.append).filter(seen.append, batched=True)
    assert seen == list(range(2500))


def test_a_row_that_the_function_holds_on_to_stays_that_row():
    held = []
    numbers().filter(lambda row: row["a"] % 2 and held.append(row))
    numbers().map(lambda row: {"n": len(held.append(lambda: row["t"]) or ())} if row["a"] == 2 else None)
    assert [held[0]["a"], held[1]["a"], held[2]()] == [1, 3, "2"]


@pytest.mark.parametrize("kind", [ZeroDivisionError, StopIteration])
@pytest.mark.parametrize("method", ["map", "filter"])
def test_exception_keeps_its_type_and_names_the_row(method, kind):
    def fail(row):
        if row["a"] == 1234:
            raise kind

    with pytest.raises((kind, RuntimeError)) as caught:
        getattr(numbers(2000), method)(fail)
    error = caught.value.__cause__ or caught.value
    assert isinstance(error, kind)
    assert "row 1234" in error.__notes__[0]


@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (lambda ds: ds.map(lambda x: {"b": [1]}, batched=True), pa.ArrowInvalid, "returned 1 rows.*remove_columns"),
        (lambda ds: ds.map(lambda x: 1), TypeError, "row 0, the function returned a int"),
        (lambda ds: ds.map(lambda x: {"b": 1}, batched=True), TypeError, "'b' must be a list"),
        (lambda ds: ds.map(lambda x: x["q"]), KeyError, "'q'.*'a', 't', 'l'"),
        (lambda ds: ds.map(lambda x: x, remove_columns="q"), ValueError, "'q'.*'a', 't', 'l'"),
        (lambda ds: ds.map(lambda x: x, input_columns="q"), ValueError, "'q'.*'a', 't', 'l'"),
        (lambda ds: ds.map(pc.field("a")), TypeError, "dict of them"),
        (lambda ds: ds.filter(lambda x: [True], batched=True), ValueError, "returned 1 flags. It must return 5"),
        (lambda ds: ds.filter(lambda x: True, batched=True), TypeError, "one flag for each row"),
        (lambda ds: ds.filter(pc.field("q") > 1), KeyError, "q.*'a', 't', 'l'"),
        (lambda ds: ds.filter(pc.field("a") + 1), TypeError, "true or false"),
        (lambda ds: ds.filter(pc.field("a") > 1, with_indices=True), ValueError, "need a function"),
    ],
)
def test_errors(call, kind, message):
    with pytest.raises(kind, match=message):
        call(numbers())


@pytest.mark.parametrize("batched", [False, True])
def test_async_calls_overlap_and_keep_their_order(batched):
    running = []

    async def slow(row):
        running.append(1)
        await asyncio.sleep(0.01)
        return {"a": row["a"], "peers": [len(running)] * 2}

    async def in_a_notebook():
        return numbers(10).map(slow, batched=batched, batch_size=2)

    for result in (numbers(10).map(slow, batched=batched, batch_size=2), asyncio.run(in_a_notebook())):
        assert result["a"] == list(range(10))
        assert np.min(result["peers"][:]) >= 5


def test_async_filter_and_error():
    async def is_odd(row):
        return 1 / (row["a"] - 7) and row["a"] % 2

    assert numbers(5).filter(is_odd)["a"] == [1, 3]
    with pytest.raises(ZeroDivisionError, match="row 7"):
        numbers(9).filter(is_odd)


def test_expressions(on_disk):
    ds = on_disk.shuffle(1).map({"b": pc.field("a") * 2, "t": pc.utf8_length(pc.field("t"))}, remove_columns="l")
    assert ds.column_names == ["a", "t", "b"]
    assert written(ds, on_disk) == {"b", "t"}
    assert ds.filter((pc.field("b") > 10) & (pc.field("t") == 1)).sort("a")["a"] == [6, 7, 8, 9]
    assert Dataset.from_dict({"keep": [True, None, False]}).filter(pc.field("keep"))[:] == {"keep": [True]}


def test_with_split_comes_last():
    result = DatasetDict(dev=numbers(1)).map(lambda x, at, split: {"n": f"{at}{split}"}, True, with_split=True)
    assert result["dev"]["n"] == ["0dev"]


@pytest.mark.parametrize("buffer", [[0], np.zeros(1, np.int64)])
def test_one_buffer_may_be_filled_for_every_row(buffer):
    def fill(number):
        buffer[0] = number
        return {"filled": buffer, "nested": {"inner": buffer}}

    async def fill_async(number):
        return fill(number)

    for result in (
        numbers(3).map(fill_async, input_columns="a"),
        numbers(3).map(lambda row: fill(row["a"])),
        numbers(3).map(fill, input_columns="a"),
        numbers(3).map(lambda row: row | fill(row["a"])),
        numbers(3).map(lambda row: row.update(fill(row["a"])) or row),
        numbers(3).map(lambda row: row.update(fill(row["a"])) or {}),
        numbers(3).map(lambda row: defaultdict(list, fill(row["a"]))),
        numbers(3).map(lambda row: UserDict(fill(row["a"]))),
        Dataset.from_generator(lambda: map(fill, range(3))),
    ):
        assert result["filled"] == result["nested"]["inner"] == [[0], [1], [2]]


def test_a_buffer_may_follow_scalars_in_a_list():
    buffer = [0]

    def fill(row):
        buffer[0] = row["a"]
        return {"pair": [None, buffer]}

    assert numbers(3).map(fill)["pair"] == [[None, [n]] for n in range(3)]


def test_one_image_may_be_drawn_on_for_every_row():
    canvas = PIL.Image.new("L", (2, 2))

    def draw(number):
        canvas.putpixel((0, 0), number)
        return {"image": canvas}

    for result in (numbers(3).map(draw, input_columns="a"), Dataset.from_generator(lambda: map(draw, range(3)))):
        assert [image.getpixel((0, 0)) for image in result["image"]] == [0, 1, 2]


def test_one_buffer_may_be_filled_for_every_batch():
    buffer = np.zeros(10, np.int64)

    def flags(values):
        return np.remainder(values, 3, out=buffer)

    async def column(values):
        return {"rest": flags(values)}

    options = {"input_columns": "a", "batched": True, "batch_size": 10}
    assert numbers(100).filter(flags, **options)["a"] == [n for n in range(100) if n % 3]
    assert numbers(100).map(column, **options)["rest"] == [n % 3 for n in range(100)]


@pytest.mark.parametrize("batch_size", [2, 4])
@pytest.mark.parametrize("texts", [["0", "1", "x", "y"], ["x", "y", "pos ", "neg"], ["neg", "pos", "x", "y"]])
def test_text_over_labels_comes_back_as_it_was_given(texts, batch_size):
    labels = Dataset.from_dict({"label": [0] * 4}, Features(label=ClassLabel(names=["neg", "pos"])))
    result = labels.map(lambda _, rows: {"label": [texts[row] for row in rows]}, True, False, None, True, batch_size)
    assert result["label"] == texts
    assert labels.add_item({"label": "1"})["label"] == [0, 0, 0, 0, 1]


def test_generator_shards_and_reused_rows():
    def rows(shards):
        row = {}
        for shard in shards:
            for n in range(100):
                row["n"] = shard + n
                yield row

    assert Dataset.from_generator(rows, gen_kwargs={"shards": [0, 100]})["n"] == list(range(200))
    assert Dataset.from_generator(lambda: iter(()), Features(n=Value("int8"))).features == {"n": Value("int8")}


@pytest.mark.parametrize("by_url", [False, True])
def test_sql_is_exact_and_never_stale(tmp_path, by_url):
    database = sqlite3.connect(tmp_path / "db", isolation_level=None)
    con = f"sqlite:///{tmp_path / 'db'}" if by_url else database
    database.execute("CREATE TABLE t (n INTEGER, s TEXT)")
    assert Dataset.from_sql("t", con).column_names == ["n", "s"]
    database.execute("INSERT INTO t VALUES (9007199254740993, 'None'), (NULL, '007')")
    assert Dataset.from_sql("t", con)[:] == {"n": [9007199254740993, None], "s": ["None", "007"]}
    assert Dataset.from_sql("SELECT n FROM t WHERE s = ?", con, params=("007",))[:] == {"n": [None]}
    database.close()


@pytest.mark.parametrize("columns", [None, ["a"], ["a", "t"]])
def test_a_function_may_fill_one_dict_for_every_row(columns):
    shared = {}

    def fill(first, *rest):
        shared["n"] = first if columns else first["a"]
        return shared

    assert numbers().map(fill, input_columns=columns)["n"] == [0, 1, 2, 3, 4]


def test_a_returned_frame_keeps_its_named_index():
    frames = Dataset.from_dict({"key": ["x", "y", "x"], "n": [1, 2, 4]}).with_format("pandas")
    assert frames.map(lambda df: df.groupby("key").sum(), batched=True).to_dict() == {"n": [5, 2], "key": ["x", "y"]}
    assert frames.map(lambda df: df.sort_values("key"), batched=True).column_names == ["key", "n"]


def test_remove_columns_may_name_a_column_twice():
    assert numbers().map(lambda row: {}, remove_columns=["t", "l", "t"]).column_names == ["a"]


def test_a_palette_changed_in_place_is_stored():
    def recolour(row):
        row["mask"].putpalette([255, 0, 0])
        return row

    masks = Dataset.from_dict({"mask": [PIL.Image.new("P", (1, 1))]})
    assert masks.map(recolour)[0]["mask"].convert("RGB").getpixel((0, 0)) == (255, 0, 0)


@pytest.mark.parametrize("format", ["pandas", "polars", "arrow"])
def test_a_filter_by_row_may_return_a_column_of_one_flag(format):
    def is_two(row):
        return pc.equal(row["a"], 2) if format == "arrow" else row["a"] == 2

    assert numbers().with_format(format).filter(is_two).to_dict()["a"] == [2]


def test_an_async_function_may_fill_one_dict_for_every_row():
    shared = {}

    async def fill(row):
        shared["n"] = row["a"]
        return shared

    assert numbers().map(fill)["n"] == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("shuffled", [False, True])
def test_arrow_columns_that_come_back_untouched_are_not_written(shuffled, tmp_path):
    rows = [{"a": n, "b": -n, "text": f"t{n}", "pair": {"x": n}} for n in range(50)]
    Dataset.from_list(rows).save_to_disk(tmp_path / "saved")
    ds = Dataset.load_from_disk(tmp_path / "saved")
    ds = ds.shuffle(0) if shuffled else ds

    def swap(table):
        return table.rename_columns(["b", "a", "text", "pair"])

    result = ds.with_format("arrow").map(swap, batched=True, batch_size=7).with_format(None)
    assert result.to_list() == [row | {"a": row["b"], "b": row["a"]} for row in ds]
    assert result.column_names == ["b", "a", "text", "pair"]
    assert result.select_columns(["text", "pair"]).cache_files == ds.cache_files


@pytest.mark.parametrize("as_stream", [False, True])
@pytest.mark.parametrize("returns", ["row", "value", "nothing"])
def test_a_buffer_may_be_put_inside_a_given_value(as_stream, returns):
    buffer, message = [0], {"role": "user"}

    def fill(row):
        buffer[0], message["role"] = row["a"], str(row["a"])
        row["meta"]["v"] = buffer
        row["chat"].append(message)
        return {"row": row, "value": {"meta": row["meta"], "chat": row["chat"]}, "nothing": {}}[returns]

    ds = Dataset.from_list([{"a": n, "meta": {"v": [9]}, "chat": [{"role": "x"}]} for n in range(200)])
    rows = [copy.deepcopy(row) for row in (ds.to_iterable_dataset() if as_stream else ds).map(fill)]
    assert rows == [{"a": n, "meta": {"v": [n]}, "chat": [{"role": "x"}, {"role": str(n)}]} for n in range(200)]


@pytest.mark.parametrize("other", [None, 0, 2, "", "F", [], [0], ..., np.False_, np.True_, object()])
def test_a_filter_may_mix_bools_with_any_other_value(other):
    flags = [True, other, False]
    assert numbers(3).filter(lambda row: flags[row["a"]])["a"] == ([0, 1] if other else [0])


def test_one_buffer_may_be_filled_for_every_arrow_batch_of_a_stream():
    buffer = np.zeros(2, np.int64)

    def fill(table):
        buffer[:] = table["a"]
        return {"a": buffer}

    stream = numbers(400).to_iterable_dataset().with_format("arrow").map(fill, batched=True, batch_size=2)
    assert [row["a"] for row in stream.with_format(None)] == list(range(400))
