"""Streams: a typical pipeline over files, and then each method over a whole million rows."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from typing import Any

from benchmarks.harness import Bench, workload
from benchmarks.workloads.sweep_streams import METHODS, WITH_FEATURES, exports, measured, without_sleeping

_PEER_SECONDS = 0.15


def count(items: Iterable[Any]) -> int:
    """Read all `items`."""
    return sum(number for number, _ in deque(enumerate(items, 1), 1))


def is_long(row: dict[str, Any]) -> bool:
    return len(row["text"]) > 20


def make_rows(size: int) -> Iterable[dict[str, Any]]:
    return ({"id": n, "text": "some words " * (n % 7), "label": n % 3} for n in range(size))


@workload("streams")
def pipeline(bench: Bench) -> None:
    without_sleeping(bench)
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


_FROM_A_GENERATOR = (
    "iterate",
    "iter(4)",
    "numpy iter(32)",
    "map",
    "map, batches of 8",
    "filter",
    "shuffle",
    "interleave",
)


def _runs(bench: Bench) -> Iterator[tuple[str, Callable[[Any, int], Callable[[], int]]]]:
    """The name of each method, and what gives the call that runs it with a library on a number of rows."""

    @cache
    def table(library: Any, size: int) -> Any:
        return library.Dataset.from_list(list(make_rows(size))).to_iterable_dataset(4)

    def generator(library: Any, size: int) -> Any:
        return library.IterableDataset.from_generator(make_rows, gen_kwargs={"size": size})

    def prepared(source: Any, method: Any, library: Any, size: int) -> Callable[[], int]:
        rows = source(library, size)
        return lambda: count(method(library, rows, size))

    for name, method in (METHODS | WITH_FEATURES | exports(bench, ("json", "parquet"))).items():
        if name != "features":
            yield name, partial(prepared, table, method)
    for name in _FROM_A_GENERATOR:
        yield f"generator, {name}", partial(prepared, generator, METHODS[name])


@workload("streams")
def many_rows(bench: Bench) -> None:
    """The peer takes a fixed time a row, so it runs on the smallest share of them that outweighs its start."""
    size, (ours, peer) = max(bench.scaled(1_000_000), 10_000), bench.libraries
    for name, run in _runs(bench):
        if not bench.wants(name := f"{name}, {size:,} rows"):
            continue
        for share in (100, 20, 4, 1):
            theirs = bench.time(run(peer, size // share), runs=1)
            if theirs.seconds > _PEER_SECONDS:
                break
        note = f"the peer's time is {share} times that for 1/{share} of them" if share > 1 else ""
        theirs.seconds *= share
        bench.record(name, bench.time(run(ours, size), runs=1), theirs, note=note)
