"""Saving a dataset, opening it again, and loading files that are already in the cache."""

import numpy as np
import pyarrow as pa

from benchmarks.harness import workload


def _saved(bench, name, table):
    """Each library opens a copy that it saved itself, as it would in real use."""

    paths = {library: str(bench.folder / f"{name}-{library.__name__}") for library in bench.libraries}
    for library, path in paths.items():
        library.Dataset(table).save_to_disk(path)
    return paths


def _tables(bench):
    lines = bench.lines(megabytes=30) * 4
    yield "text", pa.table({"text": lines, "label": np.arange(len(lines))})
    ids = np.random.default_rng(0).integers(0, 50_000, bench.scaled(200_000) * 256, np.int32)
    yield "token ids", pa.table({"input_ids": pa.ListArray.from_arrays(np.arange(0, len(ids) + 1, 256), ids)})
    yield "100 rows", pa.table({"text": lines[:100]})


@workload("storage")
def save_and_open(bench):
    out = str(bench.folder / "out")

    def sample(_):
        saved = bench.libraries[1].load_from_disk(out)
        return len(saved), saved[:: len(saved) // 50]

    for name, table in _tables(bench):
        paths = _saved(bench, name, table)

        def opened(library, paths=paths):
            return library.load_from_disk(paths[library])

        bench.both(f"save_to_disk, {name}", lambda dataset: dataset.save_to_disk(out), setup=opened, check=sample)
        bench.both(
            f"save_to_disk after shuffle, {name}",
            lambda dataset: dataset.save_to_disk(out),
            setup=lambda library: opened(library).shuffle(0, keep_in_memory=True),
            check=sample,
            target=3 if len(table) > 100 else 1,
        )
        bench.both(f"load_from_disk, {name}", lambda library: opened(library)[-1])


@workload("storage")
def cached_load(bench):
    path = bench.folder / "lines.txt"
    path.write_text("\n".join(bench.lines(megabytes=10)), encoding="utf-8")

    def load(library):
        return library.load_dataset("text", data_files=str(path), split="train")[0]

    for library in bench.libraries:
        load(library)
    bench.both("load_dataset from the cache", load)
