"""Streams: a typical pipeline over files, and then each method, at 100 rows and at a million."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from importlib import import_module
from itertools import islice
from typing import Any

from benchmarks.harness import Bench, workload

_PEER_SECONDS = 0.15


def count(items: Iterable[Any]) -> int:
    """Read all `items`."""
    return sum(number for number, _ in deque(enumerate(items, 1), 1))


def is_long(row: dict[str, Any]) -> bool:
    return len(row["text"]) > 20


def measured(row: dict[str, Any]) -> dict[str, Any]:
    return {"length": len(row["text"])}


def measured_batch(batch: dict[str, Any]) -> dict[str, Any]:
    return {"length": list(map(len, batch["text"]))}


def make_rows(size: int) -> Iterable[dict[str, Any]]:
    return ({"id": n, "text": "some words " * (n % 7), "score": n / 4} for n in range(size))


@workload("streams")
def pipeline(bench: Bench) -> None:
    lines = bench.lines(megabytes=20)
    dataset = bench.libraries[0].Dataset.from_dict({"id": range(len(lines)), "text": lines})
    for builder in ("json", "parquet"):
        files = [str(bench.folder / f"{shard}.{builder}") for shard in range(8)]
        for shard, file in enumerate(files):
            getattr(dataset.shard(8, shard), f"to_{builder}")(file)

        def run(library: Any, builder: str = builder, files: list[str] = files) -> int:
            stream = library.load_dataset(builder, data_files=files, split="train", streaming=True)
            return sum(row["length"] for row in stream.shuffle(0).filter(is_long).map(measured))

        bench.both(f"shuffle, filter and map, {builder}", run, target=3)


def _resumed(stream: Any, size: int) -> int:
    mapped = stream.map(measured)
    count(islice(mapped, size // 2))
    mapped.load_state_dict(mapped.state_dict())
    return count(mapped)


def _generated(library: Any, size: int) -> Any:
    return library.IterableDataset.from_generator(make_rows, gen_kwargs={"size": size})


def _other(stream: Any) -> Any:
    return stream.select_columns("id").rename_column("id", "other")


_METHODS: dict[str, Callable[[Any, Any, int], Any]] = {
    "iterate": lambda lib, ds, n: ds,
    "iter(4)": lambda lib, ds, n: ds.iter(4),
    "iter(1000)": lambda lib, ds, n: ds.iter(1000),
    "column": lambda lib, ds, n: ds["text"],
    "numpy rows": lambda lib, ds, n: ds.with_format("numpy"),
    "numpy iter(32)": lambda lib, ds, n: ds.with_format("numpy").iter(32),
    "arrow iter(1000)": lambda lib, ds, n: ds.with_format("arrow").iter(1000),
    "map": lambda lib, ds, n: ds.map(measured),
    "map, batches of 8": lambda lib, ds, n: ds.map(measured_batch, batched=True, batch_size=8),
    "map, batches of 1000": lambda lib, ds, n: ds.map(measured_batch, batched=True),
    "filter": lambda lib, ds, n: ds.filter(is_long),
    "shuffle": lambda lib, ds, n: ds.shuffle(0),
    "shuffle, buffer of 10": lambda lib, ds, n: ds.shuffle(0, buffer_size=10),
    "skip and take": lambda lib, ds, n: ds.skip(n // 2).take(n // 4),
    "repeat": lambda lib, ds, n: ds.repeat(2),
    "shard": lambda lib, ds, n: ds.shard(2, 1),
    "split_dataset_by_node": lambda lib, ds, n: import_module(f"{lib.__name__}.distributed").split_dataset_by_node(
        ds, 0, 3
    ),
    "batch": lambda lib, ds, n: ds.batch(16),
    "column operations": lambda lib, ds, n: ds.remove_columns("score").rename_column("id", "n").select_columns("n"),
    "add_column": lambda lib, ds, n: ds.add_column("n", list(range(n))),
    "cast_column": lambda lib, ds, n: ds.cast_column("id", lib.Value("float64")),
    "concatenate": lambda lib, ds, n: lib.concatenate_datasets([ds, ds]),
    "concatenate, axis=1": lambda lib, ds, n: lib.concatenate_datasets([ds, _other(ds)], axis=1),
    "interleave": lambda lib, ds, n: lib.interleave_datasets([ds, ds], [0.5, 0.5], 0),
    "resume": lambda lib, ds, n: range(_resumed(ds, n)),
    "to_list": lambda lib, ds, n: ds.to_list(),
    "to_pandas": lambda lib, ds, n: [ds.to_pandas()],
    "generator": lambda lib, ds, n: _generated(lib, n),
    "generator, iter(4)": lambda lib, ds, n: _generated(lib, n).iter(4),
    "generator, numpy iter(32)": lambda lib, ds, n: _generated(lib, n).with_format("numpy").iter(32),
    "generator, map": lambda lib, ds, n: _generated(lib, n).map(measured),
    "generator, map, batches of 1": lambda lib, ds, n: _generated(lib, n).map(
        measured_batch, batched=True, batch_size=1
    ),
    "generator, interleave": lambda lib, ds, n: lib.interleave_datasets([_generated(lib, n), _generated(lib, n)]),
    "generator, shuffle, filter, map": lambda lib, ds, n: _generated(lib, n).shuffle(0).filter(is_long).map(measured),
}


_EXPORTS = ("to_json", "to_parquet")


def _runs(bench: Bench) -> Iterator[tuple[str, Callable[[Any, int], Callable[[], int]]]]:
    """The name of each method, and what gives the call that runs it with a library on a number of rows."""

    @cache
    def stream(library: Any, size: int) -> Any:
        return library.Dataset.from_list(list(make_rows(size))).to_iterable_dataset(4)

    def prepared(method: Any, library: Any, size: int) -> Callable[[], int]:
        rows = stream(library, size)
        return lambda: count(method(library, rows, size))

    file = str(bench.folder / "out")
    exports = {name: lambda lib, ds, n, name=name: [getattr(ds, name)(file)] for name in _EXPORTS}
    return ((name, partial(prepared, method)) for name, method in (_METHODS | exports).items())


@workload("streams")
def few_rows(bench: Bench) -> None:
    for name, run in _runs(bench):
        bench.compare(f"{name}, 100 rows", *(run(library, 100) for library in bench.libraries))


@workload("streams")
def many_rows(bench: Bench) -> None:
    """The peer takes a fixed time a row, so it runs on the smallest share of them that outweighs its start."""
    size, (ours, peer) = max(bench.scaled(1_000_000), 10_000), bench.libraries
    for name, run in _runs(bench):
        for share in (100, 20, 4, 1):
            theirs = bench.time(run(peer, size // share), runs=1)
            if theirs.seconds > _PEER_SECONDS:
                break
        note = f"the peer's time is {share} times that for 1/{share} of them" if share > 1 else ""
        theirs.seconds *= share
        bench.record(f"{name}, {size:,} rows", bench.time(run(ours, size), runs=1), theirs, note=note)
