"""W2, and the exports of the everyday calls."""

import csv
import json

import numpy as np
import pyarrow.parquet as pq

from benchmarks.harness import workload


def opener(bench, name, columns):
    """Save `columns` once, and return what opens them with either library."""
    bench.libraries[0].Dataset.from_dict(columns).save_to_disk(bench.folder / name)
    return lambda library: library.load_from_disk(str(bench.folder / name))


def exporting(bench, method, choose=lambda dataset: dataset):
    def run(dataset):
        getattr(choose(dataset), method)(bench.folder / "out")
        return bench.folder / "out"

    return run


def json_rows(path):
    """The number of rows, and some of them. `datasets` keeps ten decimals, which are exact for our numbers."""
    lines = path.read_bytes().splitlines()
    return len(lines), [json.loads(line) for line in lines[::97]]


def csv_rows(path):
    csv.field_size_limit(1 << 30)
    with path.open(newline="", encoding="utf-8") as file:
        return [{**row, "score": float(row["score"])} for row in csv.DictReader(file)]


@workload("W2")
def quarter_to_json(bench):
    import pandas as pd

    count = bench.scaled(10_000_000) // 4
    setup = opener(bench, "floats", {"x": np.random.default_rng(0).random(4 * count).round(10)})
    rows = range(count, 2 * count)
    containers = {"range": rows, "list": list(rows), "array": np.array(rows), "Series": pd.Series(rows)}
    bench.both(
        "shard, to_json", exporting(bench, "to_json", lambda ds: ds.shard(4, 1)), setup=setup, target=8, check=json_rows
    )
    for name, indices in containers.items():
        run = exporting(bench, "to_json", lambda ds, indices=indices: ds.select(indices))
        bench.both(f"select of a {name}, to_json", run, setup=setup, target=8, check=json_rows)


def tables(bench):
    """Documents with a label and a score, and the token ids that a tokenizer makes of such."""
    random = np.random.default_rng(0)
    for corpus in ("english", "mixed"):
        texts = bench.lines(corpus, megabytes=40)
        count = len(texts)
        numbers = {"label": random.integers(0, 5, count), "score": random.random(count).round(10)}
        yield f"{corpus} text", {"id": np.arange(count), "text": texts, **numbers}
    yield "token ids", {"input_ids": random.integers(0, 50_000, (bench.scaled(40_000), 128))}


@workload("exports")
def everyday_exports(bench):
    for name, columns in tables(bench):
        setup = opener(bench, name, columns)
        bench.both(f"to_json, {name}", exporting(bench, "to_json"), setup=setup, target=5, check=json_rows)
        if "text" in columns:  # `datasets` writes lists as NumPy prints them, which cannot be compared.
            bench.both(f"to_csv, {name}", exporting(bench, "to_csv"), setup=setup, target=8, check=csv_rows)
        if name != "mixed text":
            parquet = exporting(bench, "to_parquet")
            bench.both(f"to_parquet, {name}", parquet, setup=setup, check=pq.read_table)
            bench.both(
                f"to_parquet after shuffle, {name}",
                parquet,
                setup=lambda library, setup=setup: setup(library).shuffle(seed=0, keep_in_memory=True),
                target=3,
                check=pq.read_table,
            )
