import inspect

import pytest
from hypothesis import given
from hypothesis import strategies as st

import arrowset
from arrowset.errors import ArgumentError
from arrowset.io.info import DatasetInfo
from arrowset.io.splits import NamedSplit, ReadInstruction, Split

bounds = st.none() | st.integers(-100, 100)


@given(bounds, bounds, st.sampled_from(["abs", "closest", "pct1_dropremainder"]), st.integers(100, 1100))
def test_an_expression_picks_the_rows_that_datasets_picks(hf, start, stop, kind, total):
    options = {"unit": "abs"} if kind == "abs" else {"unit": "%", "rounding": kind}
    theirs = hf.ReadInstruction("train", from_=start, to=stop, **options)
    ours = ReadInstruction("train", from_=start, to=stop, **options)
    (expected,) = theirs.to_absolute({"train": total})
    assert str(ours) == str(theirs)
    for instruction in (ours, ReadInstruction.from_spec(str(theirs))):
        assert instruction.to_absolute({"train": total}) == [("train", range(expected.from_, expected.to))]


@pytest.mark.parametrize("text", ["", "train[", "train[1]", "train[:101%]", "train[:5](closest)", "a-b", "a[:1%](x)"])
def test_a_malformed_expression_is_refused(text):
    with pytest.raises(ArgumentError):
        ReadInstruction.from_spec(text)


def test_a_split_equals_its_name():
    assert {"train": 1}[Split.TRAIN] == 1
    assert Split("test") == Split.TEST == NamedSplit("test") != "train"
    assert str(ReadInstruction("a", to=1) + "b") == "a[:1]+b"


def test_info_files_pass_between_the_libraries(hf, tmp_path):
    fields = {
        "description": "d",
        "license": "l",
        "version": "1.0.2",
        "supervised_keys": ("x", "y"),
        "features": {"x": {"names": ["a"], "_type": "ClassLabel"}},
        "splits": {"train": {"name": "train", "num_examples": 3, "num_bytes": 9}},
    }
    hf.DatasetInfo(**fields).write_to_directory(str(tmp_path))
    assert DatasetInfo.from_directory(tmp_path) == DatasetInfo(**fields)
    DatasetInfo(**fields).write_to_directory(tmp_path)
    assert hf.DatasetInfo.from_directory(str(tmp_path)) == hf.DatasetInfo(**fields)
    assert DatasetInfo.from_merge([DatasetInfo(text) for text in "aba"]).description == "a\n\nb"


@pytest.mark.parametrize(
    "name", ["load_dataset", "load_from_disk", "get_dataset_config_names", "get_dataset_split_names"]
)
def test_the_positional_parameters_are_those_of_datasets(hf, name):
    def positional(library):
        parameters = inspect.signature(getattr(library, name)).parameters.values()
        return [(each.name, each.default) for each in parameters if each.kind == each.POSITIONAL_OR_KEYWORD]

    assert positional(arrowset) == positional(hf)
