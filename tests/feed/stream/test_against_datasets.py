"""Streams give what those of `datasets` give."""

import asyncio
import importlib
import inspect
import json
import random
import sqlite3

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch
from PIL import Image

import arrowset
from tests.feed.stream.chains import STRATEGIES, by_place, by_row, combination, recipe, row, source

ROWS = list(map(row, range(12)))


def stream(lib, shards=3):
    return lib.Dataset.from_list(ROWS).to_iterable_dataset(shards)


def generated(lib, rows):
    return lib.IterableDataset.from_generator(lambda: iter(rows))


def shown(value):
    """A value with its types, in a form that compares."""
    if isinstance(value, dict):
        return {name: shown(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value), list(map(shown, value))
    if isinstance(value, torch.Tensor | np.ndarray | np.generic):
        return type(value), str(value.dtype), shown(value.tolist())
    if isinstance(value, pa.Table):
        return value.to_pydict()
    return (type(value), value.to_dict("list")) if hasattr(value, "iloc") else (type(value), value)


@pytest.mark.parametrize("seed", [*range(150), *(pytest.param(n, marks=pytest.mark.long) for n in range(150, 2000))])
def test_random_chains(hf, seed):
    build = recipe(seed, [by_row, by_row, by_place, combination])
    try:
        expected = list(build(hf))
    except (StopIteration, RuntimeError, pa.ArrowInvalid):
        pytest.skip("`datasets` cannot combine an empty stream without features, or columns in another order.")
    ours, size = build(arrowset), seed % 7 + 1
    assert list(ours) == expected
    assert list(ours) == expected
    batches = list(ours.iter(size, drop_last_batch=True))
    assert [each["id"] for each in expected[: len(expected) // size * size]] == [n for b in batches for n in b["id"]]
    assert {len(batch["id"]) for batch in batches} <= {size}
    assert ours.to_list() == expected


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize("seed", range(8))
def test_interleaving_has_the_order_of_datasets(hf, strategy, seed):
    rng = random.Random(seed)
    parts = [source(rng, 100 * number) for number in range(3)]
    weights = None if seed < 2 else [0.1, 0.3, 0.6]
    ours, theirs = (
        lib.interleave_datasets([part(lib) for part in parts], weights, seed, stopping_strategy=strategy)
        for lib in (arrowset, hf)
    )
    assert list(ours) == list(theirs)
    assert (ours.num_shards, ours.features.to_dict()) == (theirs.num_shards, theirs.features.to_dict())


async def later(example):
    await asyncio.sleep(0.001 * (example["id"] % 3))
    return {"late": example["id"] * 2}


def pushed(example):
    example["items"].append(9)
    return {"n": 1}


def split_by_node(lib, *arguments):
    return importlib.import_module(f"{lib.__name__}.distributed").split_dataset_by_node(*arguments)


def structs(lib, **fields):
    return lib.Dataset.from_list([{"s": fields}]).to_iterable_dataset()


CASES = {
    "async": lambda lib: stream(lib).map(later),
    "a real dict": lambda lib: stream(lib).map(lambda x: {"json": json.dumps(x), "whole": x}),
    "changed in place": lambda lib: stream(lib).map(pushed),
    "batch changed in place": lambda lib: stream(lib).map(
        lambda b: b["id"].reverse() or {}, batched=True, batch_size=5
    ),
    "argument returned": lambda lib: stream(lib).map(lambda x: x, remove_columns=["text"]),
    "wide rows, batched": lambda lib: generated(lib, [dict.fromkeys("abcdefghijklmnopq", n) for n in range(20)]).map(
        lambda b: {"a": b["b"][::-1], "z": b["c"]}, batched=True, batch_size=3, remove_columns="d"
    ),
    "copy returned": lambda lib: stream(lib).map(lambda x: {**x}, remove_columns=["text"]),
    "no function": lambda lib: stream(lib).map(remove_columns="text"),
    "one batch": lambda lib: stream(lib).map(lambda b: {"id": b["id"][::-1]}, batched=True, batch_size=None),
    "fewer rows": lambda lib: stream(lib).map(
        lambda b: {"n": [sum(b["id"])]}, batched=True, batch_size=5, remove_columns=["id", "text", "items"]
    ),
    "tuples and tensors": lambda lib: stream(lib).map(
        lambda x: {"t": (1, "a"), "x": torch.ones(2, dtype=torch.uint8), "a": np.zeros(2, np.float16), "s": {1}}
    ),
    "batches of arrays": lambda lib: stream(lib).map(lambda b: {"a": np.ones((len(b["id"]), 2))}, batched=True),
    "changing types": lambda lib: generated(lib, [{"a": 1}, {"a": 0.5}, {"a": "x"}, {"a": [None]}, {"a": 2**70}] * 9),
    "changing keys": lambda lib: (
        generated(lib, [{"a": 1}, {"b": 2}, {"a": 3, "b": None}] * 9)
        .filter(lambda x: len(x) < 3)
        .map(lambda x: {"c": 1, "b": 0} if "a" in x else {})
    ),
    "changing keys in batches": lambda lib: generated(lib, [{"a": 1}, {"b": 2}] * 3).batch(2),
    "declared": lambda lib: lib.IterableDataset.from_generator(
        lambda: iter([{"l": "b"}, {"l": 0, "v": 2}]),
        features=lib.Features({"l": lib.ClassLabel(names=["a", "b"]), "v": lib.Value("float32")}),
    ),
    "cast_column": lambda lib: stream(lib).cast_column("id", lib.Value("float32")),
    "add_column": lambda lib: stream(lib).add_column("n", list(range(12, 24))),
    "rename_columns": lambda lib: stream(lib).rename_columns({"id": "n", "text": "t"}),
    "remove_columns": lambda lib: stream(lib).remove_columns(["text", "absent"]),
    "batch": lambda lib: stream(lib).batch(5),
    "batch by column": lambda lib: (
        stream(lib).select_columns("id").map(lambda x: {"k": x["id"] // 5}).batch(by_column="k")
    ),
    "shard": lambda lib: stream(lib, 5).shard(2, 1),
    "strided shard": lambda lib: stream(lib, 5).shard(2, 1, contiguous=False),
    "shard of a concatenation": lambda lib: lib.concatenate_datasets([stream(lib), stream(lib, 4)]).shard(3, 1),
    "node by shards": lambda lib: split_by_node(lib, stream(lib, 4), 1, 2),
    "node by rows": lambda lib: split_by_node(lib, stream(lib), 1, 2),
    "node by uneven shards": lambda lib: split_by_node(lib, stream(lib), 0, 2, "shards"),
    "endless": lambda lib: stream(lib).repeat(None).take(30),
    "endless and empty": lambda lib: stream(lib).filter(lambda x: False).repeat(None),
    "side by side": lambda lib: lib.concatenate_datasets(
        [stream(lib), generated(lib, [{"n": n} for n in range(7)])], axis=1
    ),
    "other columns": lambda lib: lib.concatenate_datasets([stream(lib), generated(lib, [{"id": 1, "n": 0.5}])]),
    "other fields": lambda lib: lib.interleave_datasets([structs(lib, a=1, b=None), structs(lib, a=2, b="x")]),
    "column": lambda lib: stream(lib)["items"],
    "field": lambda lib: structs(lib, a=1, b=2)["s"]["b"],
    "torch": lambda lib: stream(lib).with_format("torch").select_columns(["id", "text"]),
    "torch of objects": lambda lib: generated(lib, [{"a": [1, 2], "b": 0.5, "c": "x"}] * 3).with_format("torch"),
    "torch to a function": lambda lib: (
        stream(lib).remove_columns("items").with_format("torch").map(lambda x: {"h": x["id"].half()})
    ),
    "torch batches": lambda lib: (
        generated(lib, [{"x": torch.ones(2, dtype=torch.uint8), "n": 1}] * 5).with_format("torch").iter(2)
    ),
    "torch batch": lambda lib: stream(lib).select_columns("id").with_format("torch").batch(5),
    "numpy": lambda lib: stream(lib).select_columns("id").with_format("numpy").iter(5),
    "arrow": lambda lib: (
        stream(lib).with_format("arrow").map(lambda t: t.append_column("n", t["id"]), batched=True, batch_size=5)
    ),
    "pandas": lambda lib: (
        stream(lib).remove_columns("items").with_format("pandas").filter(lambda f: f["id"] > 4, batched=True).iter(4)
    ),
    "from_dict": lambda lib: lib.IterableDataset.from_dict({"a": [1, 2, 3]}, num_shards=2),
    "to_dict": lambda lib: stream(lib).to_dict(batch_size=5, batched=True),
    "to_pandas": lambda lib: [stream(lib).remove_columns("items").map(lambda x: {"n": 0.5}).to_pandas()],
    "splits": lambda lib: lib.IterableDatasetDict(a=stream(lib)).map(lambda x, s: {"s": s}, with_split=True)["a"],
}


@pytest.mark.parametrize("case", CASES)
def test_case(hf, case):
    ours, theirs = CASES[case](arrowset), CASES[case](hf)
    assert shown(list(ours)) == shown(list(theirs))
    if getattr(theirs, "features", None) is not None:
        assert ours.features.to_dict() == theirs.features.to_dict()
    if hasattr(theirs, "num_shards"):
        assert ours.num_shards == theirs.num_shards


def test_objects_come_out_as_they_went_in():
    rows = [{"image": Image.new("CMYK", (2, 2)), "thing": object(), "pair": (n, n)} for n in range(40)]
    ds = generated(arrowset, rows).filter(lambda x: True).map(lambda x: {"n": x["pair"][0]}).shuffle(0, buffer_size=7)
    ds = arrowset.interleave_datasets([ds, ds]).rename_column("thing", "it")
    out = list(ds)
    assert len(out) == 79
    assert all(x["image"] == rows[x["n"]]["image"] and x["it"] is rows[x["n"]]["thing"] for x in out)


@pytest.mark.parametrize("builder", ["csv", "json", "parquet"])
def test_files_and_exports(hf, builder, tmp_path):
    flat = stream(arrowset).remove_columns("items").map(lambda x: {"text": x["text"] + "x"})
    files = [str(tmp_path / f"{shard}.{builder}") for shard in range(3)]
    for shard, file in enumerate(files):
        getattr(flat.shard(3, shard), f"to_{builder}")(file)
    ours, theirs = (lib.load_dataset(builder, data_files=files, streaming=True)["train"] for lib in (arrowset, hf))
    assert list(ours) == list(theirs) == list(flat) == list(getattr(arrowset.IterableDataset, f"from_{builder}")(files))
    assert (ours.num_shards, str(ours.split), ours.column_names) == (3, "train", ["id", "text"])


def test_reshard_gives_row_groups(hf, tmp_path):
    pq.write_table(pa.Table.from_pylist(ROWS), tmp_path / "a.parquet", row_group_size=5)
    ours, theirs = (lib.IterableDataset.from_parquet(str(tmp_path / "a.parquet")).reshard() for lib in (arrowset, hf))
    assert ours.num_shards == theirs.num_shards == 3
    assert list(ours.shard(3, 1)) == list(theirs.shard(3, 1))


def test_to_sql():
    connection = sqlite3.connect(":memory:")
    assert stream(arrowset).select_columns("id").to_sql("rows", connection) == 12
    assert connection.execute("select sum(id) from rows").fetchone() == (66,)


@pytest.mark.parametrize("name", ["IterableDataset", "IterableDatasetDict", "IterableColumn"])
def test_signatures(hf, name):
    ours, theirs = getattr(arrowset, name), getattr(hf, name)
    for method in (each for each in dir(theirs) if each[0] != "_" and each not in (*dir(dict), "from_spark")):
        assert hasattr(ours, method), method
        if callable(getattr(theirs, method)):
            mine, other = (inspect.signature(getattr(kind, method)).parameters.values() for kind in (ours, theirs))
            assert [(p.name, str(p.default)) for p in mine] == [(p.name, str(p.default)) for p in other], method
