"""`to_hf` and `from_hf`: the same rows, features, format and info, over the same files."""

import pickle

import numpy as np
import pytest

import arrowset
from arrowset import Dataset


def saved(lib, folder):
    features = lib.Features(
        n=lib.Value("int32"),
        label=lib.ClassLabel(names=["a", "b"]),
        matrix=lib.Array2D((1, 1), "int8"),
        meta={"any": lib.Json()},
    )
    columns = {
        "n": list(range(100)),
        "label": [0, 1] * 50,
        "matrix": [[[n]] for n in range(100)],
        "meta": [{"any": {"k": n}} for n in range(100)],
    }
    dataset = lib.Dataset.from_dict(
        columns, features, lib.DatasetInfo("About", features=features, version="1.2.0"), "train"
    )
    dataset.save_to_disk(str(folder), num_shards=3)
    return lib.load_from_disk(str(folder))


def contents(folder):
    return {path: path.read_bytes() for path in folder.iterdir()}


def paths(dataset):
    return {file["filename"] for file in dataset.cache_files}


def doubled(row):
    return {"twice": 2 * row["n"]}


STEPS = {
    "whole": (lambda ds: ds, True),
    "range": (lambda ds: ds.select(range(30, 70)), True),
    "shuffled": (lambda ds: ds.shuffle(seed=0, keep_in_memory=True), True),
    "columns": (lambda ds: ds.remove_columns("matrix").rename_column("n", "m").select_columns(["meta", "m"]), True),
    "empty": (lambda ds: ds.select([]), False),
    "flat": (lambda ds: ds.flatten(), False),
}


@pytest.mark.parametrize(
    ("step", "shared"),
    [
        *STEPS.values(),
        (lambda ds: ds.select(range(10, 20)).map(doubled), True),
        (lambda ds: ds.map(doubled).shuffle(seed=0), True),
        (lambda ds: ds.shuffle(seed=0).map(doubled), False),
        (lambda ds: ds.add_column("new", list(range(100))), False),
        (lambda ds: arrowset.concatenate_datasets([ds, ds.take(3)]), False),
    ],
)
def test_to_hf(hf, tmp_path, step, shared):
    source = saved(arrowset, tmp_path)
    ours = step(source)
    theirs = ours.to_hf()
    assert isinstance(theirs, hf.Dataset)
    assert (list(theirs), theirs.features) == (list(ours), ours.features)
    assert (theirs.info.description, theirs.info.version, str(theirs.split)) == ("About", "1.2.0", str(ours.split))
    assert not shared or paths(theirs) <= paths(ours)
    assert paths(theirs) or not len(ours)
    assert list(pickle.loads(pickle.dumps(theirs))) == list(ours)
    assert list(theirs.filter(lambda row: True, keep_in_memory=True)) == list(ours)


@pytest.mark.parametrize(("step", "shared"), STEPS.values(), ids=STEPS)
def test_from_hf(hf, tmp_path, step, shared):
    theirs = step(saved(hf, tmp_path))
    before = contents(tmp_path)
    ours = Dataset.from_hf(theirs)
    assert (list(ours), ours.features) == (list(theirs), theirs.features)
    assert (ours.info.description, ours.info.version, ours.split) == ("About", "1.2.0", "train")
    assert not shared or paths(ours) <= paths(theirs)
    assert paths(ours) or not len(ours)
    assert ours.map(lambda row: {"one": 1}).num_rows == len(theirs)
    assert contents(tmp_path) == before


def test_data_in_memory_and_formats(hf):
    ours = Dataset.from_dict({"a": [1, 2, 3], "b": ["x", "y", "z"]}).select([2, 0])
    ours.set_format("numpy", ["a"], output_all_columns=True, dtype=np.float32)
    theirs = ours.to_hf()
    back = Dataset.from_hf(theirs)
    assert ours.format == theirs.format == back.format
    assert ours[0] == theirs[0] == back[0] == {"a": 3, "b": "z"}
    assert Dataset.from_hf(ours.with_transform(lambda batch: {"c": batch["b"]}).to_hf())[1] == {"c": "x"}
    with pytest.raises(TypeError, match=r"datasets\.Dataset"):
        Dataset.from_hf({"a": [1]})


def test_other_rows_get_another_fingerprint(hf, tmp_path):
    ours = saved(arrowset, tmp_path)
    assert ours.take(2).to_hf().map(doubled)["twice"] == [0, 2]
    assert ours.skip(98).to_hf().map(doubled)["twice"] == [196, 198]


def test_files_that_were_replaced_are_not_shared(hf, tmp_path):
    ours = saved(arrowset, tmp_path)
    theirs = ours.to_hf()
    ours.shuffle(seed=0).save_to_disk(tmp_path, num_shards=3)
    assert ours.to_hf()["n"] == Dataset.from_hf(theirs)["n"][:] == list(range(100))
