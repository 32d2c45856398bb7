"""Reading rows, batches and columns: the everyday calls, and three of the benchmark tables of `datasets`."""

from functools import partial
from itertools import count

import numpy as np

from benchmarks.harness import workload

_folders = count()


def on_disk(bench, data, features=None):
    """The same columns, saved by each library and opened again."""
    opened = []
    for library in bench.libraries:
        path = bench.folder / f"input-{next(_folders)}"
        library.Dataset.from_dict(data, features and library.Features(features(library))).save_to_disk(path)
        opened.append(library.Dataset.load_from_disk(path))
    return opened


def values_of(result):
    """What was read, in any format, as plain Python."""
    if hasattr(result, "to_dict"):
        result = result.to_dict("list")
    if isinstance(result, dict):
        return {name: values_of(value) for name, value in result.items()}
    return np.asarray(result).tolist()


def compare(bench, name, pair, read, format=None, target=1):
    ours, peer = (partial(read, dataset.with_format(format)) for dataset in pair)
    bench.compare(name, ours, peer, target=target, check=values_of)


def by_index(rows, dataset):
    for row in range(rows):
        last = dataset[row]
    return last


def by_batch(size, dataset):
    for start in range(0, len(dataset), size):
        last = dataset[start : start + size]
    return last


def by_iteration(dataset):
    for row in dataset:
        last = row
    return last


def tokenized_texts(bench, rows):
    """Lines of text with a label and 128 token ids, drawn as unevenly as words are."""
    rng = np.random.default_rng(0)
    lines = bench.lines(megabytes=3)
    data = {
        "text": [lines[row % len(lines)][:200] for row in range(rows)],
        "label": rng.integers(2, size=rows),
        "input_ids": (50_000 ** rng.random((rows, 128))).astype(np.int32),
    }
    return on_disk(bench, data)


@workload("reading")
def everyday_reads(bench):
    rows = bench.scaled(50_000)
    plain = tokenized_texts(bench, rows)
    shuffled = [dataset.shuffle(seed=0) for dataset in plain]
    numbers, shuffled_numbers = ([dataset.remove_columns("text") for dataset in pair] for pair in (plain, shuffled))
    some_rows = partial(by_index, rows // 10)
    compare(bench, "ds[i]", plain, some_rows, target=5)
    compare(bench, "ds[i], shuffled", shuffled, some_rows, target=5)
    compare(bench, "iteration", plain, by_iteration, target=3)
    compare(bench, "a row as NumPy", plain, some_rows, "numpy", target=15)
    compare(bench, "a row as torch", plain, some_rows, "torch", target=15)
    compare(bench, "batches of 1,000 as lists", plain, partial(by_batch, 1000), target=1.3)
    compare(bench, "batches of 1,000 as NumPy", numbers, partial(by_batch, 1000), "numpy", target=3)
    compare(bench, "batches of 1,000 as NumPy, shuffled", shuffled_numbers, partial(by_batch, 1000), "numpy", target=10)
    compare(bench, "batches of 32 as NumPy, shuffled", shuffled_numbers, partial(by_batch, 32), "numpy", target=10)


@workload("W6 arrays")
def arrays(bench):
    grids = np.random.default_rng(0).random((100, 100, 100), np.float32)
    layouts = {
        "Array2D": (grids, lambda library: {"image": library.Array2D((100, 100), "float32")}),
        "nested lists": (grids, lambda library: {"image": library.List(library.List(library.Value("float32")))}),
        "a flat list": (grids.reshape(100, -1), lambda library: {"image": library.List(library.Value("float32"))}),
    }
    reads = {"by row": partial(by_index, 100), "by 10": partial(by_batch, 10), "by column": lambda ds: ds["image"][:]}
    for layout, (values, features) in layouts.items():

        def write(library, values=values, features=features):
            dataset = library.Dataset.from_list([{"image": row} for row in values], library.Features(features(library)))
            dataset.save_to_disk(bench.folder / "written")
            return dataset

        bench.both(f"{layout}: write", write, check=lambda dataset: dataset[-1])
        pair = on_disk(bench, {"image": list(values)}, features)
        for how, read in reads.items():
            compare(bench, f"{layout}: read {how}", pair, read)
            compare(bench, f"{layout}: read {how} as NumPy", pair, read, "numpy")


@workload("W6 100 billion rows")
def hundred_billion_rows(bench):
    import pyarrow as pa

    chunk = pa.record_batch({"col": np.arange(10_000)})
    table = pa.Table.from_batches([chunk] * bench.scaled(10_000_000))
    pair = [library.Dataset(table, fingerprint="given") for library in bench.libraries]
    middle = table.num_rows // 2
    scattered = np.random.default_rng(0).integers(table.num_rows, size=1024)
    keys = {"the first row": 0, "the last row": -1, "1,024 adjacent rows": range(middle, middle + 1024)}
    for name, key in (keys | {"1,024 random rows": scattered}).items():
        ours, peer = (partial(dataset.__getitem__, key) for dataset in pair)
        bench.compare(name, ours, peer)


@workload("W6 iterating")
def iterating(bench):
    rows, few = bench.scaled(50_000), bench.scaled(5000)
    rng = np.random.default_rng(0)
    plain = on_disk(bench, {"list": rng.random((rows, 100), np.float32), "numbers": rng.random(rows, np.float32)})
    shuffled = [dataset.shuffle(seed=0) for dataset in plain]
    for pair, suffix in ((plain, ""), (shuffled, ", shuffled")):
        for number in (few, rows):
            compare(bench, f"{number:,} rows{suffix}", pair, partial(by_index, number))
        for size in (10, 100, 1000):
            compare(bench, f"batches of {size:,}{suffix}", pair, partial(by_batch, size))
        for format in ("numpy",) if suffix else ("numpy", "pandas", "torch", "tensorflow"):
            compare(bench, f"{few:,} rows as {format}{suffix}", pair, partial(by_index, few), format)
        for size in (10, 1000):
            compare(bench, f"batches of {size:,} as numpy{suffix}", pair, partial(by_batch, size), "numpy")
