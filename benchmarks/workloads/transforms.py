"""Choosing rows, `map` and `filter`: W3, two tables of W6, and the everyday calls."""

import subprocess
import sys
from functools import partial
from itertools import cycle, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from benchmarks.harness import Bench, Timing, workload


def saved(bench: Bench, table: pa.Table, name: str = "input"):
    """A setup that opens `table` from disk, as each library itself saves it."""

    def setup(library):
        folder = bench.folder / f"{name}-{library.__name__}"
        if not folder.exists():
            library.Dataset(table).save_to_disk(folder)
        return library.load_from_disk(str(folder))

    return setup


def texts_and_numbers(bench: Bench, rows: int) -> pa.Table:
    """Sentences of about 60 characters, each with a float32."""
    sentences = [line[at : at + 60] for line in bench.lines(megabytes=10) for at in range(0, len(line) - 60, 60)]
    numbers = np.random.default_rng(0).random(rows, np.float32)
    return pa.table({"text": list(islice(cycle(sentences), rows)), "numbers": numbers})


def sample(dataset):
    """The length and a few rows. Reading them is part of the timed call, since our results are views."""
    rows = [0, len(dataset) // 3, len(dataset) - 1]
    return len(dataset), dataset.with_format(None)[rows]


@workload("W3")
def boolean_filter(bench: Bench):
    rows, part = bench.scaled(50_000_000), 25
    generator = np.random.default_rng(0)
    table = pa.table({"id": np.arange(rows), "keep": generator.random(rows) < 0.5})
    arrowset, datasets = bench.libraries
    ours = saved(bench, table)(arrowset)
    theirs = saved(bench, table.slice(0, rows // part))(datasets)
    kept = table["keep"].to_numpy().nonzero()[0]

    def matches(result, count):
        return np.array_equal(result.with_format("numpy")["id"][:], kept[kept < count])

    def compare(name, call, peer_call, target):
        peer = bench.time(lambda: peer_call(theirs), lambda result: matches(result, len(theirs)))
        scaled = Timing(peer.seconds * part, peer.megabytes, True if peer.result else "wrong")
        note = f"peer timed on 1/{part} of the rows"
        bench.compare(name, lambda: call(ours), scaled, target=target, check=partial(matches, count=rows), note=note)

    def by_row(dataset):
        return dataset.filter(lambda row: row["keep"])

    def batched(dataset):
        return dataset.filter(lambda flags: flags, input_columns="keep", batched=True)

    compare("filter, function by row", by_row, by_row, 5)
    compare("filter, batched function", batched, batched, 5)
    compare("filter, expression against the batched function", lambda ds: ds.filter(pc.field("keep")), batched, 50)


@workload("W6 index mapping")
def index_mapping(bench: Bench):
    setup = saved(bench, texts_and_numbers(bench, bench.scaled(500_000)))
    calls = {
        "select every second row": (lambda ds: ds.select(range(0, len(ds), 2)), 3),
        "shard into 10": (lambda ds: [ds.shard(10, index) for index in range(10)][-1], 1),
        "shuffle": (lambda ds: ds.shuffle(seed=0), 3),
        "sort": (lambda ds: ds.sort("numbers"), 3),
        "train_test_split": (lambda ds: ds.train_test_split(0.1, seed=0)["test"], 3),
    }
    for name, (call, target) in calls.items():
        bench.both(name, lambda ds, call=call: sample(call(ds)), setup=setup, target=target)


@workload("W6 map and filter")
def map_and_filter(bench: Bench):
    setup = saved(bench, texts_and_numbers(bench, bench.scaled(500_000)))
    bench.both("map, identity by row", lambda ds: sample(ds.map(lambda row: row)), setup=setup)
    bench.both("map, identity batched", lambda ds: sample(ds.map(lambda batch: batch, batched=True)), setup=setup)
    for format in (None, "numpy", "pandas", "torch", "tensorflow"):
        bench.both(
            f"map, batched None, {format or 'plain'}",
            lambda ds: sample(ds.map(lambda batch: None, batched=True)),
            setup=lambda library, format=format: setup(library).with_format(format),
        )
    bench.both("filter", lambda ds: sample(ds.filter(lambda row: True)), setup=setup, target=4)


@workload("W6 map and filter")
def map_with_transformers(bench: Bench):
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained("google-bert/bert-base-cased")
    setup = saved(bench, texts_and_numbers(bench, bench.scaled(500_000)))
    bench.both(
        "map, batched BERT tokenizer of transformers",
        lambda ds: sample(ds.map(lambda batch: tokenizer(batch["text"]), batched=True)),
        setup=setup,
    )


@workload("map and filter")
def everyday_transforms(bench: Bench):
    setup = saved(bench, texts_and_numbers(bench, bench.scaled(200_000)))

    def lower(batch):
        return {"text": [text.lower() for text in batch["text"]]}

    def measure(batch):
        return {"size": [len(text) for text in batch["text"]]}

    calls = {
        "map by row, a new number": (lambda ds: ds.map(lambda row: {"size": len(row["text"])}), 15),
        "map by row, changed text": (lambda ds: ds.map(lambda row: {"text": row["text"].lower()}), 15),
        "map batched, a new number": (lambda ds: ds.map(measure, batched=True), 2),
        "map batched, changed text": (lambda ds: ds.map(lower, batched=True), 2),
        "map by row, after shuffle": (lambda ds: ds.shuffle(0).map(lambda row: {"size": len(row["text"])}), 15),
        "filter by row": (lambda ds: ds.filter(lambda row: "the" in row["text"]), 4),
        "sort by text": (lambda ds: ds.sort("text"), 3),
        "select by a list": (lambda ds: ds.select(list(range(len(ds) - 1, 0, -3))), 3),
    }
    for name, (call, target) in calls.items():
        bench.both(name, lambda ds, call=call: sample(call(ds)), setup=setup, target=target)


@workload("import")
def importing(bench: Bench):
    def start(library):
        code = f"from {library.__name__} import Dataset, load_dataset"
        return subprocess.run([sys.executable, "-c", code], check=True).returncode

    bench.both("import, whole process", start, target=3)
