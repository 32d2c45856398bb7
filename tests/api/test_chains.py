"""Random chains of operations give what `datasets` gives, in memory and on disk."""

import random

import numpy as np
import pytest

import arrowset

WORDS = ["", "a", "ab", "b", "é", "漢字", "None", "a b c"]


def columns(rng, count):
    def maybe(value):
        return None if rng.random() < 0.15 else value

    return {
        "n": [maybe(rng.randrange(-3, 4)) for _ in range(count)],
        "x": [maybe(rng.randrange(8) / 4) for _ in range(count)],
        "text": [maybe(rng.choice(WORDS)) for _ in range(count)],
        "ids": [maybe([rng.randrange(9) for _ in range(rng.randrange(4))]) for _ in range(count)],
        "meta": [{"k": rng.randrange(3), "tags": rng.sample(WORDS, rng.randrange(3))} for _ in range(count)],
        "label": [rng.randrange(3) for _ in range(count)],
    }


def build(library, data):
    features = {
        "n": library.Value("int32"),
        "x": library.Value("float32"),
        "text": library.Value("string"),
        "ids": library.List(library.Value("int64")),
        "meta": {"k": library.Value("int64"), "tags": library.List(library.Value("string"))},
        "label": library.ClassLabel(names=["low", "mid", "high"]),
    }
    return library.Dataset.from_dict(data, features=library.Features(features))


def grow_in_place(row):
    if row["ids"] is not None:
        row["ids"].append(7)
    row["meta"]["k"] += 1
    return {"seen": True}


def assign(row):
    row["n"] = (row["n"] or 0) + 1
    return row


def assign_in_batch(batch):
    for at, value in enumerate(batch["x"]):
        batch["x"][at] = (value or 0) * 2
    return batch


def twice(batch):
    return {name: [value for value in values for _ in range(2)] for name, values in batch.items()}


async def measure(row):
    return {"size": len(row["text"] or "")}


def frame_filter(ds):
    return ds.with_format("arrow").map(lambda table: table.slice(0, 2), batched=True, batch_size=3).with_format(None)


def stratified(ds, seed):
    counts = np.bincount(list(ds["label"]))
    if counts[counts > 0].min() < 2 or len(ds) < 8:
        return ds
    return ds.train_test_split(0.4, stratify_by_column="label", seed=seed)[("train", "test")[seed % 2]]


def interleave(library, ds, seed):
    parts = [ds, ds.select(range(0, len(ds), 2)), ds.shuffle(seed).take(3)]
    strategy = ("first_exhausted", "all_exhausted", "all_exhausted_without_replacement")[seed % 3]
    return library.interleave_datasets(parts, [0.5, 0.3, 0.2] if seed % 2 else None, seed, stopping_strategy=strategy)


# The columns that a step needs, and the step. `seed` stands for all of its random choices.
STEPS = {
    "select": ((), lambda lib, ds, seed: ds.select(np.random.default_rng(seed).integers(len(ds), size=seed % 9))),
    "select range": ((), lambda lib, ds, seed: ds.select(range(len(ds) - 1, -1, -1 - seed % 2))),
    "shuffle": ((), lambda lib, ds, seed: ds.shuffle(seed)),
    "shard": ((), lambda lib, ds, seed: ds.shard(min(len(ds), 2), seed % min(len(ds), 2), seed % 3 > 0)),
    "skip and take": ((), lambda lib, ds, seed: ds.skip(seed % len(ds)).take(9)),
    "repeat": ((), lambda lib, ds, seed: ds.take(12).repeat(seed % 3)),
    "sort": (("n", "text"), lambda lib, ds, seed: ds.sort(["n", "text"], [seed % 2 == 0, seed % 3 == 0])),
    "sort nulls first": (("x",), lambda lib, ds, seed: ds.sort("x", seed % 2 == 0, "at_start")),
    "split": ((), lambda lib, ds, seed: ds.train_test_split(0.3, seed=seed)["train"] if len(ds) > 1 else ds),
    "stratify": (("label",), lambda lib, ds, seed: stratified(ds, seed)),
    "concatenate": ((), lambda lib, ds, seed: lib.concatenate_datasets([ds.shuffle(seed).take(5), ds])),
    "interleave": ((), lambda lib, ds, seed: interleave(lib, ds.take(10), seed)),
    "beside": (
        ("n",),
        lambda lib, ds, seed: lib.concatenate_datasets(
            [ds, ds.select_columns("n").rename_column("n", f"n{seed}").shuffle(seed)], axis=1
        ),
    ),
    "filter": (("n",), lambda lib, ds, seed: ds.filter(lambda row: row["n"] != seed % 3)),
    "filter batched": (
        ("text",),
        lambda lib, ds, seed: ds.filter(
            lambda texts: [text != "a" for text in texts], input_columns="text", batched=True, batch_size=4
        ),
    ),
    "filter indices": ((), lambda lib, ds, seed: ds.filter(lambda row, at: at % 3 != seed % 3, with_indices=True)),
    "map new": (("ids",), lambda lib, ds, seed: ds.map(lambda row: {"size": len(row["ids"] or ())})),
    "map in place": (("ids", "meta"), lambda lib, ds, seed: ds.map(grow_in_place)),
    "map assign": (("n",), lambda lib, ds, seed: ds.map(assign)),
    "map assign in batch": (("x",), lambda lib, ds, seed: ds.map(assign_in_batch, batched=True, batch_size=5)),
    "map union": (("text",), lambda lib, ds, seed: ds.map(lambda row: row | {"text": f"{row['text']}!"})),
    "map copy": (("text",), lambda lib, ds, seed: ds.map(lambda row: {**row, "one": 1}, remove_columns="text")),
    "map remove": (("x",), lambda lib, ds, seed: ds.map(lambda row: {"input_ids": [seed]}, remove_columns=["x"])),
    "map none": ((), lambda lib, ds, seed: ds.map(lambda row: None)),
    "map more rows": ((), lambda lib, ds, seed: ds.take(10).map(twice, batched=True, batch_size=3)),
    "map async": (("text",), lambda lib, ds, seed: ds.map(measure)),
    "map arrow": ((), lambda lib, ds, seed: frame_filter(ds)),
    "map kwargs": (
        ("label",),
        lambda lib, ds, seed: ds.map(
            lambda label, at, by: {"label": (label + at + by) % 3}, True, input_columns="label", fn_kwargs={"by": seed}
        ),
    ),
    "flatten": ((), lambda lib, ds, seed: ds.flatten().with_format(None)),
    "flatten indices": ((), lambda lib, ds, seed: ds.flatten_indices()),
    "cast": (("n",), lambda lib, ds, seed: ds.cast_column("n", lib.Value("int64"))),
    "encode": (
        ("text",),
        lambda lib, ds, seed: ds.class_encode_column("text", include_nulls=True).rename_column("text", f"class{seed}"),
    ),
    "add column": ((), lambda lib, ds, seed: ds.add_column(f"added{seed}", list(range(len(ds))))),
    "add item": ((), lambda lib, ds, seed: ds.add_item(ds[seed % len(ds)])),
    "remove": (("x",), lambda lib, ds, seed: ds.remove_columns("x")),
    "reorder": ((), lambda lib, ds, seed: ds.select_columns(ds.column_names[::-1])),
}


def assert_same(ours, theirs, history):
    assert ours.column_names == theirs.column_names, history
    assert repr(ours.features) == repr(theirs.features), history
    assert repr(list(ours)) == repr(list(theirs)), history
    assert repr(ours[:]) == repr(theirs[:]), history


def run_chain(hf, seed, folder):
    rng = random.Random(seed)
    data = columns(rng, rng.choice([1, 2, 9, 25]))
    ours, theirs = build(arrowset, data), build(hf, data)
    if seed % 2:
        ours.save_to_disk(folder, num_shards=min(len(ours), 3))
        ours = arrowset.Dataset.load_from_disk(folder)
    history = []
    for step_seed in rng.sample(range(1000), 6):
        name = rng.choice([name for name, (needs, _) in STEPS.items() if set(needs) <= set(ours.column_names)])
        history.append((name, step_seed))
        ours, theirs = (STEPS[name][1](*pair, step_seed) for pair in ((arrowset, ours), (hf, theirs)))
        assert_same(ours, theirs, history)
        if not len(ours):
            return
    size = rng.randrange(1, 5)
    assert_same(ours.batch(size), theirs.batch(size), history)


@pytest.mark.parametrize("seed", range(120))
def test_chain(hf, seed, tmp_path):
    run_chain(hf, seed, tmp_path / "saved")


@pytest.mark.long
def test_many_chains(hf, tmp_path):
    for seed in range(120, 1500):
        run_chain(hf, seed, tmp_path / str(seed))


@pytest.mark.parametrize("name", ["shuffle", "sort", "filter", "map new", "map more rows", "flatten", "repeat"])
def test_empty_dataset(hf, name):
    data = columns(random.Random(0), 0)
    ours, theirs = (STEPS[name][1](library, build(library, data), 1) for library in (arrowset, hf))
    assert_same(ours, theirs, name)


def test_unseeded_order_follows_numpy_global_state(hf):
    orders = []
    for library in (arrowset, hf):
        np.random.seed(3)
        ds = library.Dataset.from_dict({"n": range(20)})
        orders.append([part["n"][:] for part in (ds.shuffle(), ds.shuffle(), ds.train_test_split(5)["test"])])
    assert orders[0] == orders[1]
    assert orders[0][0] != orders[0][1]
