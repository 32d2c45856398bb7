"""What streams promise beyond `datasets`: little work ahead, the operations of `Dataset`, and clear errors."""

import asyncio
import time
import weakref
from collections import UserDict
from itertools import count, islice, product
from operator import itemgetter

import numpy as np
import polars as pl
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from PIL import Image as Pillow

import arrowset
from arrowset import ClassLabel, Dataset, Features, Image, IterableDataset, List, Value
from arrowset.errors import ArgumentError, ArgumentTypeError, CastError, ColumnError
from arrowset.feed.stream import collect, reading
from tests.tokenizer.oracles import BERT, ours


def endless():
    return IterableDataset.from_generator(lambda: ({"n": n} for n in count()))


def generated(rows):
    return IterableDataset.from_generator(lambda: iter(rows))


def test_take_computes_only_what_it_needs():
    made, mapped, tested = [], [], []

    async def note(row):
        mapped.append(await asyncio.sleep(0))

    stream = IterableDataset.from_generator(lambda: ({"n": made.append(n) or n} for n in count()))
    assert len(list(stream.map(note).map(lambda row: {"m": 1}).take(3))) == len(made) == len(mapped) == 3
    assert len(list(endless().filter(lambda row: tested.append(1) or row["n"] % 2).take(3))) == 3
    assert len(tested) < 12


def test_slow_rows_are_not_read_ahead():
    calls = []
    assert len(list(islice(endless().map(lambda row: calls.append(time.sleep(0.02))), 3))) == len(calls) == 3


def test_batches_have_batch_size_rows_whatever_the_source_gives():
    sizes = []
    stream = IterableDataset.from_dict({"n": list(range(100))}, num_shards=7).filter(lambda row: row["n"] % 10)
    assert len(list(stream.map(lambda batch: sizes.append(len(batch["n"])), batched=True, batch_size=16))) == 90
    assert sizes == [16] * 5 + [10]


def test_a_generator_may_reuse_its_dict_and_its_buffers():
    def rows():
        row, history, buffer = {}, [], np.zeros(1)
        for n in range(50):
            history.append(n)
            buffer[0] = n
            row.update(n=n, history=history, buffer=buffer)
            yield row

    seen = [(x["n"], len(x["history"]) - 1, x["buffer"][0]) for x in list(IterableDataset.from_generator(rows))]
    assert seen == [(n, n, n) for n in range(50)]


def test_a_generator_may_reuse_a_nested_list_or_yield_slices_of_one_array():
    def rows():
        inner, buffer = [0], np.zeros(4)
        for n in range(50):
            inner[0] = buffer[0] = n
            yield {"nested": {"inner": [inner]}, "slice": buffer[:2]}

    seen = [(x["nested"]["inner"][0][0], x["slice"][0]) for x in IterableDataset.from_generator(rows)]
    assert seen == [(n, n) for n in range(50)]


@pytest.mark.parametrize("from_generator", [False, True])
@pytest.mark.parametrize("way", ["new dict", "one dict", "argument", "batched", "input_columns"])
def test_a_function_may_reuse_its_output(from_generator, way):
    items, array, out = [0], np.zeros(4), {}

    def fill(row):
        n = row if way == "input_columns" else row["n"][0] if way == "batched" else row["n"]
        items[0] = array[0] = n
        result = row if way == "argument" else out if way == "one dict" else {}
        result.update(items=items, nested=[{"slice": array[:1]}], late=items if n > 9 else [n])
        return result

    stream = Dataset.from_dict({"n": range(200)}).to_iterable_dataset()
    if from_generator:
        stream = IterableDataset.from_generator(lambda: ({"n": n} for n in range(200)))
    options = {"batched": {"batched": True, "batch_size": 1}, "input_columns": {"input_columns": "n"}}.get(way, {})
    for n, row in enumerate(stream.map(fill, **options)):
        cells = [row[name] if way == "batched" else row[name][0] for name in ("items", "late", "nested")]
        assert (cells[0], cells[1], cells[2]["slice"][0]) == (n, n, n)
    assert n == 199


def test_a_generator_may_begin_to_reuse_a_buffer_at_any_row():
    def rows():
        items, array = [0], np.zeros(1)
        for n in range(200):
            items[0] = array[0] = n
            yield {"items": items if n > 9 else [n], "array": array if n > 99 else None}

    seen = list(IterableDataset.from_generator(rows))
    assert [row["items"] for row in seen] == [[n] for n in range(200)]
    assert [row["array"][0] for row in seen[100:]] == list(range(100, 200))


@pytest.mark.parametrize("from_generator", [False, True])
def test_async_and_batched_functions_may_reuse_their_output(from_generator):
    items, out, mapping = [], {}, UserDict()

    async def by_row(row):
        items[:] = [await asyncio.sleep(0, row["n"])]
        out["m"] = items
        return out

    async def by_batch(batch):
        items[:] = [[n] for n in await asyncio.sleep(0, batch["n"])]
        return {"m": items}

    def in_mapping(row):
        mapping["m"] = [row["n"]]
        return mapping

    def flags(batch):
        items[:] = [n % 8 < 4 for n in batch["n"]]
        return items

    rows = [{"n": n} for n in range(200)]
    stream = generated(rows) if from_generator else IterableDataset.from_list(rows)
    for mapped in (stream.map(by_row), stream.map(by_batch, batched=True, batch_size=4), stream.map(in_mapping)):
        assert list(mapped) == [{"n": n, "m": [n]} for n in range(200)]
    assert list(stream.filter(flags, batched=True, batch_size=4)) == [row for row in rows if row["n"] % 8 < 4]


def test_the_rows_before_a_generator_fails_come():
    stream, rows = IterableDataset.from_generator(lambda: ({"n": 1 // (30 - n)} for n in count())), []
    with pytest.raises(ZeroDivisionError):
        rows.extend(stream)
    assert len(rows) == 30


def test_leaving_a_loop_closes_the_generator():
    closed = []

    def rows():
        try:
            yield from ({"n": n} for n in count())
        finally:
            closed.append(True)

    stream = IterableDataset.from_generator(rows).shuffle(0, buffer_size=5).map(lambda row: row)
    for _ in stream:
        break
    assert closed


def test_types_that_differ_between_files_are_kept_apart(tmp_path):
    (tmp_path / "a.jsonl").write_text('{"v": 9007199254740993, "only": 1}\n')
    (tmp_path / "b.jsonl").write_text('{"v": 0.5, "late": "x"}\n')
    stream = arrowset.load_dataset("json", data_dir=tmp_path, split="train", streaming=True)
    expected = [{"v": 0.5, "only": None, "late": "x"}, {"v": 9007199254740993, "only": 1}]
    assert sorted(stream.shuffle(0), key=lambda row: row["v"]) == expected


@pytest.mark.parametrize("typed", [True, False])
def test_tokenize_pack_and_expressions_equal_those_of_a_dataset(typed):
    dataset = Dataset.from_dict({"text": [None if n == 0 else "a few words " * n for n in range(30)], "n": range(30)})
    stream = dataset.to_iterable_dataset(3) if typed else generated(dataset.to_list())
    windows = {"max_length": 16, "truncation": True, "stride": 2, "return_overflowing_tokens": True}
    for change in (
        lambda ds: ds.tokenize(ours(BERT), **windows),
        lambda ds: ds.tokenize(ours(BERT), remove_columns="text").pack(32, batch_size=7),
        lambda ds: ds.skip(1).map(lambda batch: ours(BERT)(batch["text"]), batched=True, batch_size=8),
        lambda ds: ds.filter(pc.field("n") > 4).map({"m": pc.field("n") * 2}, remove_columns="n"),
    ):
        assert list(change(stream)) == change(dataset).to_list()
        assert change(stream).features in (None, change(dataset).features)


def test_images_decode_and_keep_their_bytes_through_a_filter(tmp_path):
    paths = [str(tmp_path / f"{n}.jpg") for n in range(5)]
    for n, path in enumerate(paths):
        Pillow.new("RGB", (n + 1, 1)).save(path)
    stream = generated([{"image": path} for path in paths]).cast(Features({"image": Image()}))
    for each in (stream, stream.decode(False).decode(num_threads=2), stream.decode().decode(num_threads=0)):
        assert [row["image"].width for row in each] == [1, 2, 3, 4, 5]
    assert [row["image"]["path"] for row in stream.decode().decode(False)] == paths
    assert [row["image"]["path"] for row in stream.filter(lambda row: row["image"].width > 3).to_list()] == paths[3:]
    assert next(iter(stream.with_format("torch")))["image"].shape == (3, 1, 1)


_KEEPING = {
    "map": lambda ds: ds.map(lambda row: {"m": 1}).remove_columns("m"),
    "whole rows": lambda ds: ds.map(lambda row: {**row}),
    "batched": lambda ds: ds.map(lambda batch: batch, batched=True, batch_size=7),
    "input_columns": lambda ds: ds.map(lambda n: {"n": n}, input_columns="n"),
    "filter": lambda ds: ds.filter(lambda row: row["n"] % 3),
    "rename": lambda ds: ds.rename_column("n", "k").map(lambda row: None).rename_column("k", "n"),
    "select": lambda ds: ds.map(lambda row: {"m": 1}).select_columns(["n", "label", "items"]),
    "shuffle": lambda ds: ds.shuffle(0, buffer_size=8),
}


@pytest.mark.parametrize(("first", "second"), list(product(_KEEPING, repeat=2)))
def test_values_that_functions_leave_alone_keep_their_types(first, second):
    features = Features({"n": Value("int16"), "label": ClassLabel(names=["a", "b"]), "items": List(Value("float32"))})
    rows = [{"n": 1000 + n, "label": n % 2, "items": [n / 2]} for n in range(40)]
    stream = _KEEPING[second](_KEEPING[first](IterableDataset.from_list(rows, features, num_shards=3)))
    (table,) = stream.with_format("arrow").iter(100)
    assert Features.from_arrow_schema(table.schema) == features
    assert table.to_pylist() == list(stream)
    assert sorted(stream, key=itemgetter("n")) == [
        row for row in rows if row["n"] % 3 or "filter" not in (first, second)
    ]
    replaced = stream.map(lambda row: {"n": row["n"] + 0.1, "items": [0.1]}).map(lambda row: row)
    assert replaced.to_list() == list(replaced)


def test_an_image_is_decoded_once_and_freed_when_it_is_replaced():
    seen = []

    def shrink(row):
        assert sum(image() is not None for image in seen) < 100
        assert row["image"].info["seen"]
        seen.append(weakref.ref(row["image"]))
        return {"image": row["image"].width}

    stream = IterableDataset.from_dict({"image": [Pillow.new("RGB", (2, 2))] * 600}, num_shards=60)
    stream = stream.map(lambda row: row["image"].info.update(seen=True)).map(shrink)
    assert list(stream.shuffle(0, max_buffer_input_shards=1)) == [{"image": 2}] * 600


def test_a_lazy_frame():
    stream = IterableDataset.from_polars(pl.LazyFrame({"n": [1, 2, 3]}).filter(pl.col("n") > 1))
    assert stream.features == Features({"n": Value("int64")})
    assert stream.to_polars()["n"].to_list() == [2, 3]


@pytest.mark.parametrize("memory", [0, 1 << 30])
def test_an_export_widens_late_types_and_leaves_nothing_behind(memory, tmp_path, monkeypatch, cache_dir):
    monkeypatch.setattr(collect, "_BYTES_IN_MEMORY", memory)
    generated([{"v": 1}] * 3000 + [{"v": 0.5, "late": "x"}]).to_parquet(tmp_path / "out.parquet")
    assert pq.read_table(tmp_path / "out.parquet").to_pylist()[-2:] == [{"v": 1, "late": None}, {"v": 0.5, "late": "x"}]
    assert not list(cache_dir.iterdir())


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda ds: ds.select_columns("x"), ColumnError, "'x'.*'n'"),
        (lambda ds: ds.map(lambda row: row).rename_column("x", "y"), ColumnError, "'x'.*'n'"),
        (lambda ds: ds.map(lambda row: 5), ArgumentTypeError, "row 0.*returned a int"),
        (lambda ds: ds.map(lambda b: {"m": [1]}, batched=True), CastError, "remove_columns"),
        (lambda ds: ds.map(lambda b: {"m": [1], "n": []}, batched=True), ArgumentError, "1 of 'm', 0 of 'n'"),
        (lambda ds: ds.map(lambda b: {"m": "abc"}, batched=True), ArgumentTypeError, "'m'"),
        (lambda ds: ds.filter(lambda b: [True], batched=True), ArgumentError, "must return 3"),
        (lambda ds: ds.cast_column("n", Value("int8")), CastError, "row 2"),
        (lambda ds: ds.add_column("m", [1]), IndexError, "1 values"),
        (lambda ds: ds.shard(2, 1), ArgumentError, "would be empty"),
        (lambda ds: ds.map(lambda row: {"m": object()}).to_list(), CastError, "'m'"),
        (
            lambda ds: arrowset.concatenate_datasets([ds, ds.cast_column("n", Value("string"))]),
            CastError,
            "cast_column",
        ),
        (lambda ds: generated([(1, 2)]), ArgumentTypeError, "yielded a tuple"),
        (lambda ds: generated([{"text": "a"}]).tokenize(ours(BERT), padding=True), ArgumentError, "max_length"),
    ],
)
def test_errors_name_the_cause(call, error, message):
    with pytest.raises(error, match=message):
        list(call(IterableDataset.from_dict({"n": [1, 2, 300]})))


def test_batches_start_at_one_row_and_grow(monkeypatch):
    batches = []
    monkeypatch.setattr(reading, "_AHEAD_SECONDS", 0)
    monkeypatch.setattr(reading, "_COLUMN_SECONDS", 1)
    monkeypatch.setattr(reading, "rows_of", lambda view, format: batches.append(view.num_rows) or [])
    list(IterableDataset.from_dict({"n": list(range(273))}))
    assert batches == [1, 16, 256]
