"""Every public name of `datasets` is here, and takes the same arguments in the same order with the same defaults."""

import importlib
import inspect
from operator import attrgetter

import pytest

import arrowset

SEARCH_INDEXES = ("index", "search", "nearest")


def is_left_out(name):
    return name.startswith("_") or name == "from_spark" or any(word in name for word in SEARCH_INDEXES)


def assert_takes_the_arguments_of(ours, theirs, name):
    mine, other = (list(inspect.signature(function).parameters.values()) for function in (ours, theirs))
    named = [each for each in other if each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL)]
    positional = [each for each in named if each.kind is not each.KEYWORD_ONLY]
    assert [each.name for each in mine[: len(positional)]] == [each.name for each in positional], name
    by_name = {each.name: each for each in mine}
    for each in named:
        assert str(by_name[each.name].default) == str(each.default), (name, each.name)


@pytest.mark.parametrize("kind", ["Dataset", "DatasetDict", "Column", "IterableDataset", "IterableDatasetDict"])
def test_methods(hf, kind):
    ours, theirs = getattr(arrowset, kind), getattr(hf, kind)
    names = [name for name in dir(theirs) if not is_left_out(name) or name == "flatten_indices"]
    assert [name for name in names if not hasattr(ours, name)] == []
    for name in names if kind == "IterableDataset" else ["__init__", *names]:  # That one takes internal objects.
        if inspect.isfunction(getattr(getattr(theirs, name), "__func__", getattr(theirs, name))):
            assert_takes_the_arguments_of(getattr(ours, name), getattr(theirs, name), name)


@pytest.mark.parametrize("name", ["load_dataset", "load_from_disk", "concatenate_datasets", "interleave_datasets"])
def test_functions(hf, name):
    assert_takes_the_arguments_of(getattr(arrowset, name), getattr(hf, name), name)


@pytest.mark.parametrize(
    ("path", "name"),
    [
        ("features", "ClassLabel"),
        ("features.features", "Features"),
        ("distributed", "split_dataset_by_node"),
        ("arrow_dataset", "Dataset"),
        ("dataset_dict", "DatasetDict"),
        ("iterable_dataset", "IterableDataset"),
        ("load", "load_dataset"),
        ("combine", "interleave_datasets"),
        ("splits", "Split"),
        ("info", "DatasetInfo"),
        ("exceptions", "DatasetNotFoundError"),
        ("formatting.formatting", "LazyBatch"),
        ("utils", "disable_progress_bar"),
        ("utils.logging", "set_verbosity_error"),
    ],
)
def test_import_paths(hf, path, name):
    assert hasattr(importlib.import_module(f"datasets.{path}"), name)
    assert getattr(importlib.import_module(f"arrowset.{path}"), name) is getattr(attrgetter(path)(arrowset), name)
