"""Every common method over every shape of data, to find the cases that nobody tuned for.

Each table has an integer `id`, a `label` of three classes and a short `text`, and then whatever makes its shape.
"""

import io
import pickle
from collections.abc import Callable
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from benchmarks.harness import Bench, workload
from benchmarks.workloads.transforms import saved

# Calls that make a Python object of every value get this many values, so that the peer finishes.
_PYTHON_VALUES = 200_000


def base(rows: int) -> dict[str, Any]:
    generator = np.random.default_rng(0)
    text = pc.binary_join_element_wise("item", pa.array(generator.integers(rows, size=rows)).cast(pa.string()), " ")
    return {"id": np.arange(rows), "label": generator.integers(3, size=rows), "text": text}


def brief(result: Any) -> Any:
    """What is compared, and read inside the timed call: the size, the columns and the last row."""
    if isinstance(result, dict):
        return {name: brief(split) for name, split in result.items()}
    return len(result), result.column_names, result.select_columns(result.column_names[:4])[-1]


def calls(bench: Bench, few: int) -> dict[str, Callable[[Any, Any], Any]]:
    def out(name: str) -> Any:
        return bench.folder / name

    def picks(ds: Any) -> list[int]:
        return np.random.default_rng(0).integers(len(ds), size=min(few, 200)).tolist()

    return {
        "load_from_disk": lambda lib, ds: brief(lib.load_from_disk(str(out(f"input-{lib.__name__}")))),
        "random rows": lambda lib, ds: [ds[row]["id"] for row in picks(ds)],
        "a random batch": lambda lib, ds: ds[picks(ds)]["id"],
        "iterate": lambda lib, ds: sum(row["id"] for row in islice(ds, few)),
        "iterate shuffled batches": lambda lib, ds: [rows["id"] for rows in ds.shuffle(0).take(few).iter(32)],
        "a column": lambda lib, ds: ds.take(100 * few)["label"][:],
        "features": lambda lib, ds: list(ds.features),
        "map by row": lambda lib, ds: brief(ds.take(few).map(lambda row: {"n": len(row["text"])})),
        "map by row, all read": lambda lib, ds: brief(ds.take(few).map(lambda row: {**row, "n": 1})),
        "map batched": lambda lib, ds: brief(ds.take(few).map(lambda rows: {"n": rows["id"]}, batched=True)),
        "map batched, all written": lambda lib, ds: brief(
            ds.take(few).map(lambda rows: {name: rows[name][::-1] for name in rows}, batched=True)
        ),
        "filter": lambda lib, ds: brief(ds.take(few).filter(lambda row: row["label"] == 1)),
        "shuffle": lambda lib, ds: brief(ds.shuffle(0)),
        "sort": lambda lib, ds: brief(ds.sort(["label", "id"], [True, False])),
        "stratified split": lambda lib, ds: brief(
            ds.take(10 * few).class_encode_column("label").train_test_split(0.2, stratify_by_column="label", seed=0)
        ),
        "unique": lambda lib, ds: len(ds.unique("text")),
        "cast_column": lambda lib, ds: brief(ds.cast_column("label", lib.Value("int8"))),
        "rename and remove": lambda lib, ds: brief(ds.rename_column("id", "key").remove_columns("label").flatten()),
        "add_column": lambda lib, ds: brief(ds.add_column("n", np.arange(len(ds)))),
        "concatenate": lambda lib, ds: brief(lib.concatenate_datasets([ds, ds.skip(1), ds.take(9).shuffle(0)])),
        "interleave": lambda lib, ds: brief(lib.interleave_datasets([ds.take(10 * few), ds], [0.4, 0.6], seed=0)),
        "batch": lambda lib, ds: len(ds.take(few).batch(8)),
        "flatten_indices": lambda lib, ds: brief(ds.take(10 * few).shuffle(0).flatten_indices()),
        "pickle": lambda lib, ds: brief(pickle.loads(pickle.dumps(ds))),
        "to_pandas": lambda lib, ds: ds.take(10 * few).to_pandas().shape,
        "to_list and from_list": lambda lib, ds: brief(lib.Dataset.from_list(ds.take(few).to_list())),
        "to_parquet": lambda lib, ds: ds.to_parquet(out("out.parquet")) > 0,
        "save_to_disk": lambda lib, ds: ds.save_to_disk(out("out")),
        "DatasetDict chain": lambda lib, ds: brief(
            ds.take(few).train_test_split(0.2, seed=0).shuffle(0).filter(lambda row: row["label"]).sort("id")
        ),
    }


def sweep(bench: Bench, shape: str, table: pa.Table, values_a_row: int, prepare: Any = lambda ds: ds) -> None:
    few = min(table.num_rows, max(bench.scaled(_PYTHON_VALUES) // values_a_row, 100))
    opened = {library: (library, prepare(saved(bench, table)(library))) for library in bench.libraries}
    for name, call in calls(bench, few).items():
        bench.both(f"{shape}: {name}", lambda pair, call=call: call(*pair), setup=opened.__getitem__)


@workload("sweep")
def hundred_rows(bench: Bench):
    sweep(bench, "100 rows", pa.table(base(100)), 3)


@workload("sweep")
def ten_million_rows(bench: Bench):
    sweep(bench, "10 million rows", pa.table(base(bench.scaled(10_000_000))), 10)


@workload("sweep")
def wide(bench: Bench):
    rows = bench.scaled(20_000)
    extra = np.random.default_rng(0).random((497, rows))
    sweep(bench, "500 columns", pa.table(base(rows) | {f"x{at}": values for at, values in enumerate(extra)}), 500)


@workload("sweep")
def chat(bench: Bench):
    lines = bench.lines(megabytes=30)
    roles = ("user", "assistant")
    chats = [
        [{"role": roles[turn % 2], "content": line[turn::4]} for turn in range(1 + at % 4)]
        for at, line in enumerate(lines)
    ]
    sweep(bench, "chat messages", pa.table(base(len(chats)) | {"messages": chats}), 20)


@workload("sweep")
def nulls(bench: Bench):
    rows = bench.scaled(500_000)
    columns, absent = base(rows), np.random.default_rng(1).random(rows) < 0.3
    columns["score"] = pa.array(np.arange(rows) / 4, mask=absent)
    columns["note"] = pc.if_else(pa.array(absent), columns["text"], None)
    columns["tags"] = pa.ListArray.from_arrays(np.arange(rows + 1) * 2, np.arange(2 * rows), mask=pa.array(absent))
    sweep(bench, "nulls", pa.table(columns), 15)


@workload("sweep")
def long_documents(bench: Bench):
    lines = bench.lines(megabytes=60)
    documents = [" ".join(lines[at : at + 60]) for at in range(0, len(lines), 60)]
    sweep(bench, "long documents", pa.table(base(len(documents)) | {"body": documents}), 100)


@workload("sweep")
def images(bench: Bench):
    from PIL import Image

    rows, generator = bench.scaled(5000), np.random.default_rng(0)
    encoded = []
    for _ in range(rows):
        Image.fromarray(generator.integers(256, size=(32, 32, 3), dtype=np.uint8)).save(png := io.BytesIO(), "PNG")
        encoded.append(png.getvalue())
    arrowset = bench.libraries[0]
    table = (
        arrowset.Dataset(pa.table(base(rows) | {"image": encoded})).cast_column("image", arrowset.Image()).data.table
    )
    sweep(bench, "images", table, 500)


@workload("sweep")
def many_chunks(bench: Bench):
    table = pa.Table.from_batches(pa.table(base(bench.scaled(500_000))).to_batches(100))
    with pa.ipc.new_stream(bench.folder / "chunks.arrow", table.schema) as writer:
        writer.write_table(table)
    sweep(bench, "5,000 chunks", table, 10, lambda ds: type(ds).from_file(str(bench.folder / "chunks.arrow")))


def twenty_steps(ds: Any) -> Any:
    for step in range(10):
        ds = ds.map(lambda rows, n=step: {f"n{n}": [value + n for value in rows["id"]]}, batched=True)
        ds = ds.filter(lambda ids, n=step: [value % 53 != n for value in ids], input_columns="id", batched=True)
    return ds


@workload("sweep")
def long_chain(bench: Bench):
    table = pa.table(base(bench.scaled(50_000)))
    bench.both("a chain of 20 maps and filters", lambda ds: brief(twenty_steps(ds)), setup=saved(bench, table))
    sweep(bench, "after that chain", table, 20, twenty_steps)
