"""Each method of streams, and the loaders, over every shape of data: from tables, files and generators.

A stream covers the whole table, and its first rows are read. So a start that grows with the table shows too.
A generator is read to its end. Its rows are copied as they come, which the peer does not do.
"""

import gc
import json
import sqlite3
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from importlib import import_module
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from benchmarks.harness import Bench, workload
from benchmarks.shapes import Shape, shapes

Method = Callable[[Any, Any, int], Iterable[Any]]  # From a library, a stream and a number of rows to what is read.

_SHARDS = 4
_RUNS = 3
_ENOUGH_SECONDS = 0.3
_MOST_ROWS_IN_FILES = 200_000
_PEER_FAILS = {("nulls", "table", "numpy iter(32)"), ("nulls", "generator", "to_list")}


def is_kept(row: dict[str, Any]) -> bool:
    return row["id"] % 8 != 3


def measured(row: dict[str, Any]) -> dict[str, Any]:
    return {"length": len(row["text"])}


def measured_batch(batch: dict[str, Any]) -> dict[str, Any]:
    return {"length": list(map(len, batch["text"]))}


async def measured_later(row: dict[str, Any]) -> dict[str, Any]:
    return measured(row)


def twenty_by_row(stream: Any) -> Any:
    for step in range(10):
        stream = stream.map(lambda row, n=step: {f"n{n}": row["id"] + n})
        stream = stream.filter(lambda row, n=step: row["id"] % 53 != n)
    return stream


def resumed(stream: Any, rows: int) -> Iterable[Any]:
    deque(islice(stream, rows // 2), 0)
    stream.load_state_dict(stream.state_dict())
    return islice(stream, rows // 2)


def batches(items: Iterable[Any], size: int, rows: int) -> Iterable[Any]:
    return islice(items, -(-rows // size))


def unordered(items: Iterable[Any]) -> Iterator[None]:
    """Items that can only be counted, since each library has an order of its own."""
    return (None for _ in items)


def later_epoch(stream: Any) -> Any:
    stream.set_epoch(1)
    return stream


def node_part(library: Any, stream: Any) -> Any:
    return import_module(f"{library.__name__}.distributed").split_dataset_by_node(stream, 0, 3)


def every_split(library: Any, stream: Any) -> Any:
    splits = library.IterableDatasetDict(train=stream, test=stream).map(measured).filter(is_kept).shuffle(0)
    splits = splits.rename_column("id", "key").remove_columns("text")
    return splits.rename_columns({"key": "id"}).select_columns(["id", "label"]).with_format("numpy")["train"]


def inserted(stream: Any) -> list[int]:
    return [stream.select_columns(["id", "text"]).to_sql("rows", sqlite3.connect(":memory:"))]


# Those whose cost depends on whether the rows are Arrow data or Python objects.
ON_ANY_ROWS: dict[str, Method] = {
    "iterate": lambda lib, ds, n: ds,
    "iter(4)": lambda lib, ds, n: batches(ds.iter(4), 4, n),
    "column": lambda lib, ds, n: ds["text"],
    "numpy iter(32)": lambda lib, ds, n: batches(ds.with_format("numpy").iter(32), 32, n),
    "map": lambda lib, ds, n: ds.map(measured),
    "two maps of whole rows": lambda lib, ds, n: ds.map(lambda row: {**row, "n": 1}).map(lambda row: row),
    "map, batches of 8": lambda lib, ds, n: ds.map(measured_batch, batched=True, batch_size=8),
    "map, batches of 1000": lambda lib, ds, n: ds.map(measured_batch, batched=True),
    "filter": lambda lib, ds, n: ds.filter(is_kept),
    "20 maps and filters": lambda lib, ds, n: islice(twenty_by_row(ds), n // 4),
    "shuffle": lambda lib, ds, n: unordered(ds.shuffle(0)),
    "batch": lambda lib, ds, n: batches(ds.batch(16), 16, n),
    "column operations": lambda lib, ds, n: ds.remove_columns("label").rename_column("text", "words"),
    "interleave": lambda lib, ds, n: lib.interleave_datasets([ds, ds], [0.5, 0.5], 0),
    "resume": lambda lib, ds, n: resumed(ds.map(measured), n),
    "to_list": lambda lib, ds, n: ds.take(n).to_list(),
}

METHODS: dict[str, Method] = ON_ANY_ROWS | {
    "iter(1000)": lambda lib, ds, n: batches(ds.iter(1000), 1000, n),
    "numpy rows": lambda lib, ds, n: ds.with_format("numpy"),
    "arrow iter(1000)": lambda lib, ds, n: batches(ds.with_format("arrow").iter(1000), 1000, n),
    "async map": lambda lib, ds, n: ds.map(measured_later),
    "shuffle, buffer of 10": lambda lib, ds, n: unordered(later_epoch(ds.shuffle(0, buffer_size=10))),
    "skip and take": lambda lib, ds, n: ds.skip(n // 2).take(n // 4),
    "repeat": lambda lib, ds, n: ds.take(n // 2).repeat(2),
    "shard": lambda lib, ds, n: ds.reshard().shard(2, 0),
    "split_dataset_by_node": lambda lib, ds, n: islice(node_part(lib, ds), n // 3),
    "select_columns": lambda lib, ds, n: ds.select_columns(["id", "text"]).rename_columns({"text": "words"}),
    "add_column": lambda lib, ds, n: ds.take(n).add_column("n", list(range(n))),
    "concatenate": lambda lib, ds, n: lib.concatenate_datasets([ds.take(n // 2), ds]),
    "concatenate, axis=1": lambda lib, ds, n: lib.concatenate_datasets(
        [ds, ds.select_columns("id").rename_column("id", "other")], axis=1
    ),
    "IterableDatasetDict chain": lambda lib, ds, n: unordered(every_split(lib, ds)),
    "to_dict": lambda lib, ds, n: [ds.take(n).to_dict()],
    "to_pandas": lambda lib, ds, n: [ds.take(n).to_pandas()],
    "to_polars": lambda lib, ds, n: [ds.take(n).to_polars()],
    "to_sql": lambda lib, ds, n: inserted(ds.take(n)),
}

WITH_FEATURES: dict[str, Method] = {
    "features": lambda lib, ds, n: [len(ds.features), ds.column_names[0], ds.num_columns, ds.num_shards],
    "cast": lambda lib, ds, n: ds.cast(lib.Features({**ds.features, "label": lib.Value("int8")})),
    "cast_column": lambda lib, ds, n: ds.cast_column("id", lib.Value("float64")),
    "decode": lambda lib, ds, n: ds.decode(False),
}

_ON_FILES: dict[str, Method] = {
    "iterate": METHODS["iterate"],
    "shuffle, filter and map": lambda lib, ds, n: unordered(ds.shuffle(0).filter(is_kept).map(measured)),
}


def without_sleeping(bench: Bench) -> None:
    """The peer would sleep for five seconds after each shuffled pass over Parquet files."""
    bench.libraries[1].config.SLEEP_TIME_ON_THREADS_SHUTDOWN = 0


def exports(bench: Bench, formats: Iterable[str]) -> dict[str, Method]:
    file = str(bench.folder / "out")
    return {
        f"to_{name}": lambda lib, ds, n, name=name: [getattr(ds.take(n), f"to_{name}")(file) > 0] for name in formats
    }


def brief(items: Iterable[Any]) -> tuple[int, Any]:
    """Reads `items`. What is compared is their number and the ids in the last one."""
    ((count, last),) = deque(enumerate(items, 1), 1)
    return count, np.asarray(last["id"]).tolist() if isinstance(last, Mapping) or hasattr(last, "columns") else last


def compare(bench: Bench, name: str, prepare: Callable[[Any], Callable[[], Any]]) -> None:
    """As `Bench.both`, with fewer runs, since there are hundreds of rows."""
    if not bench.wants(name):
        return
    timings = []
    for call in map(prepare, bench.libraries):
        gc.freeze()  # The harness collects garbage first, and need not walk through the imported frameworks.
        first = bench.time(call, runs=1)
        more = [bench.time(call, runs=_RUNS - 1)] if first.seconds < _ENOUGH_SECONDS else []
        timings.append(min([first, *more], key=lambda timing: timing.seconds))
    if timings[0].result != timings[1].result:
        raise AssertionError(f"{name}: {str(timings[0].result)[:300]} differs from {str(timings[1].result)[:300]}")
    bench.record(name, *timings)


def sweep(shape: Shape, source: str, open_stream: Callable[[Any], Any], methods: dict[str, Method], rows: int) -> None:
    def prepare(method: Method, library: Any) -> Callable[[], Any]:
        stream = open_stream(library)
        return lambda: brief(islice(method(library, stream, rows), rows))

    for name, method in methods.items():
        if (shape.name, source, name) not in _PEER_FAILS:
            compare(shape.bench, f"{shape.name}, {source}: {name}", partial(prepare, method))


def text_formats(shape: Shape) -> list[str]:
    """The text formats that can hold the shape's values."""
    is_flat = not any(pa.types.is_nested(kind) for kind in shape.table.schema.types)
    return [] if "image" in shape.table.column_names else ["json", "csv"] if is_flat else ["json"]


def from_table(shape: Shape, library: Any) -> Any:
    return shape.open(library).to_iterable_dataset(_SHARDS)


def from_generator(shape: Shape, library: Any) -> Any:
    table = shape.table.slice(0, shape.few).combine_chunks()

    def rows() -> Iterator[dict[str, Any]]:
        for start in range(0, table.num_rows, 100):
            yield from table.slice(start, 100).to_pylist()

    return library.IterableDataset.from_generator(rows)


def from_files(shape: Shape, format: str, library: Any) -> Any:
    files = [shape.bench.folder / f"{shard}.{format}" for shard in range(_SHARDS)]
    size = min(shape.table.num_rows, 20 * shape.few, shape.bench.scaled(_MOST_ROWS_IN_FILES)) // _SHARDS
    for shard, file in enumerate(files):
        part = shape.table.slice(shard * size, size)
        if file.exists():
            continue
        if format == "json":
            file.write_text("".join(json.dumps(row) + "\n" for row in part.to_pylist()))
        else:
            (pq.write_table if format == "parquet" else pyarrow.csv.write_csv)(part, file)
    return getattr(library.IterableDataset, f"from_{format}")(list(map(str, files)))


def training(shape: Shape, rows: int) -> None:
    """The peer's loader is torch's."""
    from torch.utils.data import DataLoader

    def loader(shuffle: bool, library: Any) -> Callable[[], Any]:
        dataset = shape.open(library)
        load = library.Dataset.loader if library is shape.bench.libraries[0] else DataLoader
        return lambda: brief(unordered(batches(load(dataset, 32, shuffle, collate_fn=list), 32, rows)))

    def tensors(library: Any) -> Callable[[], Any]:
        dataset = shape.open(library)
        numeric = [name for name in shape.table.column_names if name in ("id", "label", "image") or name[0] == "x"]
        dataset = dataset.select_columns(numeric).with_format("torch")
        load = library.Dataset.loader if library is shape.bench.libraries[0] else DataLoader
        return lambda: brief(unordered(batches(load(dataset, 32, True), 32, rows)))

    def tensorflow(library: Any) -> Callable[[], Any]:
        dataset = shape.open(library).select_columns(["id", "text", "label"])
        import_module("tensorflow")
        return lambda: brief(unordered(batches(dataset.to_tf_dataset(32, shuffle=True), 32, rows)))

    compare(shape.bench, f"{shape.name}: loader of rows", partial(loader, False))
    compare(shape.bench, f"{shape.name}: loader of shuffled rows", partial(loader, True))
    compare(shape.bench, f"{shape.name}: loader of shuffled tensors", tensors)
    compare(shape.bench, f"{shape.name}: to_tf_dataset", tensorflow)


@workload("sweep of streams")
def stream_methods(bench: Bench) -> None:
    without_sleeping(bench)
    for shape in shapes(bench):
        rows = max(shape.few // 8, 100 if shape.table.num_columns > 100 else min(shape.few, 400))
        formats = ["parquet", *text_formats(shape)]
        sweep(shape, "table", partial(from_table, shape), METHODS | WITH_FEATURES | exports(bench, formats), rows)
        declared = {"cast": lambda lib, ds, n, shape=shape: ds.cast(lib.Features.from_arrow_schema(shape.table.schema))}
        sweep(shape, "generator", partial(from_generator, shape), ON_ANY_ROWS | declared, shape.few)
        for format in formats:
            sweep(shape, format, partial(from_files, shape, format), _ON_FILES, rows)
        training(shape, rows)
        gc.unfreeze()
