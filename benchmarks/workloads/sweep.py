"""Every common method over every shape of data, to find the cases that nobody tuned for."""

import pickle
from collections.abc import Callable
from itertools import islice
from typing import Any

import numpy as np

from benchmarks.harness import Bench, workload
from benchmarks.shapes import Shape, plain, shapes, twenty_steps


def brief(result: Any) -> Any:
    """What is compared, and read inside the timed call: the size, the columns and the last row."""
    if isinstance(result, dict):
        return {name: brief(split) for name, split in result.items()}
    return len(result), result.column_names, result.select_columns(result.column_names[:4])[-1]


def calls(shape: Shape) -> dict[str, Callable[[Any, Any], Any]]:
    def out(name: str) -> Any:
        return shape.bench.folder / name

    def picks(ds: Any) -> list[int]:
        return np.random.default_rng(0).integers(len(ds), size=min(shape.few, 200)).tolist()

    return {
        "load_from_disk": lambda lib, ds: brief(lib.load_from_disk(str(shape.folder(lib)))),
        "random rows": lambda lib, ds: [ds[row]["id"] for row in picks(ds)],
        "a random batch": lambda lib, ds: ds[picks(ds)]["id"],
        "iterate": lambda lib, ds: sum(row["id"] for row in islice(ds, shape.few)),
        "iterate shuffled batches": lambda lib, ds: [rows["id"] for rows in ds.shuffle(0).take(shape.few).iter(32)],
        "a column": lambda lib, ds: ds.take(100 * shape.few)["label"][:],
        "features": lambda lib, ds: list(ds.features),
        "map by row": lambda lib, ds: brief(ds.take(shape.few).map(lambda row: {"n": len(row["text"])})),
        "map by row, all read": lambda lib, ds: brief(ds.take(shape.few).map(lambda row: {**row, "n": 1})),
        "map batched": lambda lib, ds: brief(ds.take(shape.few).map(lambda rows: {"n": rows["id"]}, batched=True)),
        "map batched, all written": lambda lib, ds: brief(
            ds.take(shape.few).map(lambda rows: {name: rows[name][::-1] for name in rows}, batched=True)
        ),
        "filter": lambda lib, ds: brief(ds.take(shape.few).filter(lambda row: row["label"] == 1)),
        "shuffle": lambda lib, ds: brief(ds.shuffle(0)),
        "sort": lambda lib, ds: brief(ds.sort(["label", "id"], [True, False])),
        "stratified split": lambda lib, ds: brief(
            ds.take(10 * shape.few)
            .class_encode_column("label")
            .train_test_split(0.2, stratify_by_column="label", seed=0)
        ),
        "unique": lambda lib, ds: len(ds.unique("text")),
        "cast_column": lambda lib, ds: brief(ds.cast_column("label", lib.Value("int8"))),
        "rename and remove": lambda lib, ds: brief(ds.rename_column("id", "key").remove_columns("label").flatten()),
        "add_column": lambda lib, ds: brief(ds.add_column("n", np.arange(len(ds)))),
        "concatenate": lambda lib, ds: brief(lib.concatenate_datasets([ds, ds.skip(1), ds.take(9).shuffle(0)])),
        "interleave": lambda lib, ds: brief(lib.interleave_datasets([ds.take(10 * shape.few), ds], [0.4, 0.6], seed=0)),
        "batch": lambda lib, ds: len(ds.take(shape.few).batch(8)),
        "flatten_indices": lambda lib, ds: brief(ds.take(10 * shape.few).shuffle(0).flatten_indices()),
        "pickle": lambda lib, ds: brief(pickle.loads(pickle.dumps(ds))),
        "to_pandas": lambda lib, ds: ds.take(10 * shape.few).to_pandas().shape,
        "to_list and from_list": lambda lib, ds: brief(lib.Dataset.from_list(ds.take(shape.few).to_list())),
        "to_parquet": lambda lib, ds: ds.to_parquet(out("out.parquet")) > 0,
        "save_to_disk": lambda lib, ds: ds.save_to_disk(out("out")),
        "DatasetDict chain": lambda lib, ds: brief(
            ds.take(shape.few).train_test_split(0.2, seed=0).shuffle(0).filter(lambda row: row["label"]).sort("id")
        ),
    }


@workload("sweep")
def dataset_methods(bench: Bench):
    for shape in shapes(bench):
        for name, call in calls(shape).items():
            bench.both(
                f"{shape.name}: {name}",
                lambda pair, call=call: call(*pair),
                setup=lambda library, shape=shape: (library, shape.open(library)),
            )


@workload("map and filter")
def long_chain(bench: Bench):
    shape = Shape(bench, "a chain of 20 maps and filters", plain(50_000), 3)
    bench.both(shape.name, lambda ds: brief(twenty_steps(ds)), setup=shape.open)
