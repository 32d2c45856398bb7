"""Every method of `Dataset` and `DatasetDict` over every shape of data, to find the cases that nobody tuned for."""

import copy
import os
import pickle
import resource
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from benchmarks.harness import Bench, workload
from benchmarks.shapes import Shape, base, plain, shapes, twenty_steps

Calls = dict[str, Callable[[Any, Any], Any]]  # Each takes the library and the dataset.

_PEER_RAISES = {"nulls: batches as numpy", "images: add_item"}


def brief(result: Any) -> Any:
    """What is compared, and read inside the timed call: the size, the columns and the last row."""
    if isinstance(result, dict):
        return {name: brief(split) for name, split in result.items()}
    return len(result), result.column_names, result[-1]


def briefly(calls: Calls) -> Calls:
    return {name: lambda lib, ds, call=call: brief(call(lib, ds)) for name, call in calls.items()}


def with_small_labels(library: Any, features: Any) -> Any:
    return library.Features(features | {"label": library.Value("int8")})


def reads(shape: Shape) -> Calls:
    few = shape.few
    picks = np.random.default_rng(0).integers(shape.table.num_rows // 2, size=min(few, 200)).tolist()

    def as_format(name: str) -> Calls:
        return {
            f"rows as {name}": lambda lib, ds: [len(row) for row in map(ds.with_format(name).__getitem__, picks[:50])],
            f"a random batch as {name}": lambda lib, ds: len(ds.with_format(name)[picks]),
            f"batches as {name}": lambda lib, ds: [len(rows) for rows in ds.take(few).with_format(name).iter(32)],
        }

    def inside_format(ds: Any) -> int:
        with ds.formatted_as("numpy", ["id"]):
            return int(ds[0]["id"])

    return {
        "random rows": lambda lib, ds: [ds[row]["id"] for row in picks],
        "a random batch": lambda lib, ds: ds[picks]["id"],
        "a slice": lambda lib, ds: ds[:few]["id"],
        "iterate": lambda lib, ds: sum(row["id"] for row in islice(ds, few)),
        "iterate shuffled batches": lambda lib, ds: [rows["id"] for rows in ds.shuffle(0).take(few).iter(32)],
        "a column": lambda lib, ds: ds.take(100 * few)["label"][:],
        "iterate a column": lambda lib, ds: list(ds.take(few)["text"]),
        "cells of a column": lambda lib, ds: [ds["text"][row] for row in picks],
        **as_format("numpy"),
        **as_format("pandas"),
        **as_format("arrow"),
        "with_transform": lambda lib, ds: list(map(ds.with_transform(lambda b: {"n": b["id"]}).__getitem__, picks)),
        "formatted_as": lambda lib, ds: inside_format(ds),
        "properties": lambda lib, ds: (list(ds.features), ds.shape, ds.format, ds.info.description, repr(ds)),
        "unique text": lambda lib, ds: len(ds.unique("text")),
        "unique labels": lambda lib, ds: ds.unique("label"),
    }


def row_choices(shape: Shape) -> Calls:
    many = 10 * shape.few
    return {
        "select": lambda lib, ds: ds.select(np.arange(len(ds))[::-3]),
        "shard": lambda lib, ds: ds.shard(7, 2, contiguous=False),
        "skip and take": lambda lib, ds: ds.skip(9).take(len(ds) // 2),
        "repeat": lambda lib, ds: ds.repeat(3),
        "shuffle": lambda lib, ds: ds.shuffle(0),
        "sort": lambda lib, ds: ds.sort(["label", "id"], [True, False]),
        "sort by text": lambda lib, ds: ds.sort("text"),
        "train_test_split": lambda lib, ds: ds.train_test_split(0.2, seed=0),
        "stratified split": lambda lib, ds: (
            ds.take(many).class_encode_column("label").train_test_split(0.2, stratify_by_column="label", seed=0)
        ),
        "add_item": lambda lib, ds: ds.add_item(ds[0]),
        "concatenate": lambda lib, ds: lib.concatenate_datasets([ds, ds.skip(1), ds.take(9).shuffle(0)]),
        "interleave": lambda lib, ds: lib.interleave_datasets([ds.take(many), ds], [0.4, 0.6], seed=0),
        "flatten_indices": lambda lib, ds: ds.take(many).shuffle(0).flatten_indices(),
        "batch": lambda lib, ds: ds.take(shape.few).batch(8),
        "pickle": lambda lib, ds: pickle.loads(pickle.dumps(ds)),
        "deepcopy": lambda lib, ds: copy.deepcopy(ds),
    }


def column_changes(shape: Shape) -> Calls:
    return {
        "select_columns": lambda lib, ds: ds.select_columns(["text", "id"]),
        "remove_columns": lambda lib, ds: ds.remove_columns("label"),
        "rename_column": lambda lib, ds: ds.rename_column("id", "key"),
        "flatten": lambda lib, ds: ds.flatten(),
        "cast_column": lambda lib, ds: ds.cast_column("label", lib.Value("int8")),
    }


def maps(few: Callable[[Any], Any]) -> Calls:
    return {
        "map by row": lambda lib, ds: few(ds).map(lambda row: {"n": len(row["text"])}),
        "map by row, all read": lambda lib, ds: few(ds).map(lambda row: {**row, "n": 1}),
        "map batched": lambda lib, ds: few(ds).map(lambda rows: {"n": rows["id"]}, batched=True),
        "map batched, all written": lambda lib, ds: few(ds).map(
            lambda rows: {name: rows[name][::-1] for name in rows}, batched=True
        ),
        "filter": lambda lib, ds: few(ds).filter(lambda row: row["label"] == 1),
        "filter batched": lambda lib, ds: few(ds).filter(lambda rows: [n == 1 for n in rows["label"]], batched=True),
        "align_labels_with_mapping": lambda lib, ds: (
            few(ds).class_encode_column("label").align_labels_with_mapping({"2": 0, "1": 1, "0": 2}, "label")
        ),
    }


def dataset_calls(shape: Shape) -> Calls:
    def few(ds: Any) -> Any:
        return ds.take(shape.few)

    others: Calls = {
        "cast": lambda lib, ds: ds.cast(with_small_labels(lib, ds.features)),
        "add_column": lambda lib, ds: ds.add_column("n", np.arange(len(ds))),
        "concatenate columns": lambda lib, ds: lib.concatenate_datasets(
            [ds, ds.select_columns("id").rename_column("id", "key")], axis=1
        ),
        "map of Arrow batches": lambda lib, ds: (
            ds.take(10 * shape.few)
            .with_format("arrow")
            .map(lambda rows: rows.append_column("n", pc.negate(rows["id"])), batched=True)
            .with_format(None)
        ),
    }
    return reads(shape) | briefly(row_choices(shape) | column_changes(shape) | maps(few) | others)


def sweep(bench: Bench, shape: Shape, calls: Calls, setup: Callable[[Any], Any]) -> None:
    for name, call in calls.items():
        if (row := f"{shape.name}: {name}") not in _PEER_RAISES:
            bench.both(row, lambda pair, call=call: call(*pair), setup=lambda library: (library, setup(library)))


@workload("sweep of Dataset")
def dataset_methods(bench: Bench):
    for shape in shapes(bench):
        sweep(bench, shape, dataset_calls(shape), shape.open)


@workload("sweep of constructors")
def constructors(bench: Bench):
    for shape in shapes(bench):
        if "chunks" in shape.name or "maps" in shape.name:  # These differ only in how they are stored.
            continue
        few = shape.open(bench.libraries[1]).take(shape.few)
        rows, columns, frame, polars = list(few), few[:], few.to_pandas(), few.to_polars()
        calls: Calls = {
            "from_list": lambda lib, _, rows=rows: lib.Dataset.from_list(rows),
            "from_dict": lambda lib, _, columns=columns: lib.Dataset.from_dict(columns),
            "from_pandas": lambda lib, _, frame=frame: lib.Dataset.from_pandas(frame),
            "from_polars": lambda lib, _, polars=polars: lib.Dataset.from_polars(polars),
            "from a table": lambda lib, _, table=shape.table: lib.Dataset(table),
            "from_generator": lambda lib, _, rows=rows: lib.Dataset.from_generator(lambda: iter(rows)),
        }
        sweep(bench, shape, briefly(calls), lambda library: None)


@workload("sweep of DatasetDict")
def dict_methods(bench: Bench):
    for shape in shapes(bench):

        def few(splits: Any, rows: int = shape.few) -> Any:
            return type(splits)({name: split.take(rows // 2) for name, split in splits.items()})

        def halves(library: Any, shape: Shape = shape) -> Any:
            return shape.open(library).train_test_split(0.5, shuffle=False)

        others: Calls = {
            "shuffle": lambda lib, ds: ds.shuffle(0),
            "sort": lambda lib, ds: ds.sort("label"),
            "cast": lambda lib, ds: ds.cast(with_small_labels(lib, ds["train"].features)),
            "flatten_indices": lambda lib, ds: few(ds).shuffle(0).flatten_indices(),
            "with_format": lambda lib, ds: ds.with_format("numpy").with_format(None),
        }
        calls = briefly(column_changes(shape) | maps(few) | others) | {"unique": lambda lib, ds: ds.unique("label")}
        sweep(bench, shape, calls, halves)


@workload("sweep of Dataset")
def beyond_memory(bench: Bench):
    def documents(bench: Bench) -> pa.Table:
        bodies = pa.array([" ".join(lines) for lines in zip(*[iter(bench.lines(megabytes=8))] * 8, strict=False)])
        body = pa.chunked_array([bodies] * 500)
        return pa.table(base(len(body)) | {"body": body})

    bench.least_runs = 2  # In a virtual machine, whoever first fills the page cache takes several times as long.
    shape = Shape(bench, "4 GB with 0.5 GB of memory", documents, 1)
    calls: Calls = {
        "map": lambda lib, ds: ds.map(lambda rows: {"body": [body[9:] for body in rows["body"]]}, batched=True),
        "filter": lambda lib, ds: ds.filter(lambda rows: ["kernel" in body for body in rows["body"]], batched=True),
        "sort": lambda lib, ds: ds.sort("text"),
        "cast_column": lambda lib, ds: ds.cast_column("body", lib.Value("large_string")),
        "flatten_indices": lambda lib, ds: ds.shuffle(0).flatten_indices(),
    }
    calls = briefly(calls) | {"iterate shuffled": lambda lib, ds: sum(len(b["id"]) for b in ds.shuffle(0).iter(256))}

    def settled(library: Any) -> Any:
        dataset = shape.open(library)
        os.sync()  # Or the first side would wait for the disk to take the inputs.
        return dataset

    sweep(bench, shape, {name: memory_limit(500 << 20)(call) for name, call in calls.items()}, settled)


@contextmanager
def memory_limit(more_bytes: int) -> Iterator[None]:
    """Let the process map only this much more private memory. Files that are mapped for reading do not count."""
    mapped = int(Path("/proc/self/statm").read_text().split()[5]) * resource.getpagesize()
    limits = resource.getrlimit(resource.RLIMIT_DATA)
    resource.setrlimit(resource.RLIMIT_DATA, (mapped + more_bytes, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_DATA, limits)


@workload("map and filter")
def long_chain(bench: Bench):
    shape = Shape(bench, "a chain of 20 maps and filters", plain(50_000), 3)
    bench.both(shape.name, lambda ds: brief(twenty_steps(ds)), setup=shape.open)
