"""Where the formats differ from `datasets` on purpose, and what must hold for any layout of the data."""

import datetime
import decimal

import numpy as np
import pyarrow as pa
import pytest

from arrowset import Array2D, Audio, Dataset, Features, Json, Value
from arrowset.errors import ArgumentError, ArgumentTypeError, CastError
from arrowset.formats.spec import Format
from arrowset.table.pylist import getter, spanner, to_list


def read(values, format, **options):
    return Dataset.from_dict({"x": values}).with_format(format, **options)


@pytest.mark.parametrize("value", [0.1, 4e-300, 2**24 + 1, 2**53 + 1, -(2**63), 2**64 - 1])
def test_numpy_is_exact_beside_nulls_and_in_lists(value):
    for values in ([value, value], [value, None]):
        assert read(values, "numpy")[:]["x"].tolist()[0] == value
        assert read(values, "numpy")[0]["x"].item() == value
        assert read([values], "numpy")[0]["x"].tolist()[0] == value
        assert read([values], "numpy")[:]["x"].tolist()[0][0] == value
        assert read([{"y": item} for item in values], "numpy")[:]["x"][0]["y"].item() == value
        assert read(values, "pandas")[:]["x"].tolist()[0] == value
        assert read([values], "pandas")[:]["x"][0][0] == value


@pytest.mark.parametrize("values", [["a\0", "b"], [b"\1\0", b"\0"], ["x" * 100_000] + ["y"] * 1000])
def test_numpy_keeps_final_nuls_and_does_not_pad_to_a_huge_string(values):
    column = read(values, "numpy")[:]["x"]
    assert column.dtype == object
    assert column.tolist() == values
    assert read(values, "numpy")[0]["x"] == values[0]


def test_tensor_formats_keep_what_is_no_number():
    moment, price = datetime.datetime(2024, 5, 1, 9, 30), decimal.Decimal("1.10")
    assert read([moment, None], "torch")[:]["x"] == [moment, None]
    assert read([moment], "numpy")[0]["x"] == read([moment], "numpy")[:]["x"][0] == np.datetime64(moment)
    assert read([price], "numpy")[:]["x"].tolist() == [price]


@pytest.mark.parametrize("format", ["numpy", "torch"])
def test_audio_is_decoded_as_in_the_plain_format(format):
    dataset = Dataset.from_dict({"x": [{"array": np.zeros(8), "sampling_rate": 8000}]}, Features({"x": Audio()}))
    for sound in (dataset.with_format(format)[0]["x"], dataset.with_format(format)[:]["x"][0]):
        assert type(sound) is type(dataset[0]["x"])
        assert (sound["array"].tolist(), sound["sampling_rate"]) == ([0] * 8, 8000)


def test_jax_refuses_to_wrap_an_integer_around():
    with pytest.raises(CastError, match="jax_enable_x64"):
        read([2**31], "jax")[0]


@pytest.mark.parametrize("format", ["numpy", "torch", "pandas"])
def test_writing_into_a_result_changes_nothing(tmp_path, format):
    data = {"n": [1, 2], "ragged": [[1], [2, 3]], "even": np.ones((2, 2), "f4"), "grid": np.ones((2, 1, 2), "i8")}
    Dataset.from_dict(data).cast_column("grid", Array2D((1, 2), "int64")).save_to_disk(tmp_path / "data")
    dataset = Dataset.load_from_disk(tmp_path / "data")
    before, formatted = dataset[:], dataset.with_format(format)
    for batch in (formatted[:], formatted[[1, 0]], next(iter(formatted.loader(2)))):
        for name in ("ragged", "even", "grid"):
            batch[name][0][...] = 7
        batch["n"] += 1
    if format != "pandas":
        for row in (formatted[0], next(iter(formatted))):
            row["even"][...] = row["grid"][...] = row["ragged"][...] = 7
    assert dataset[:] == before


@pytest.mark.parametrize("format", ["pandas", "polars"])
def test_frames_decode_features(format):
    values = [{"a": 1}, "2024", None]
    dataset = Dataset.from_dict({"x": values, "n": [1, 2, 3]}, Features({"x": Json(), "n": Value("int8")}))
    assert list(dataset.with_format(format)[:]["x"]) == values


def test_columns_of_different_groups_and_chunks_line_up():
    chunks = [pa.array(part, pa.int64()) for part in ([], [0, 1], [], [2], [3, 4, 5], [])]
    dataset = Dataset(pa.table({"a": pa.chunked_array(chunks)})).shuffle(seed=1)
    dataset = dataset.add_column("b", [-value for value in dataset["a"]]).select(range(5, 0, -2))
    assert [dataset[row]["a"] + dataset[row]["b"] for row in range(3)] == [0, 0, 0]
    assert [dataset[row : row + 1]["a"][0] for row in range(3)] == [row["a"] for row in dataset] == dataset[:]["a"]


@pytest.mark.parametrize(
    "array",
    [
        pa.array([[k * 37 % 70_000 for k in range(row, row + row % 90)] for row in range(400)], pa.list_(pa.int32())),
        pa.array([[row * 50 + k - 300 for k in range(50)] for row in range(400)]),
        pa.array([[row * 50 + k for k in range(50)] for row in range(400)], pa.list_(pa.uint64(), 50)),
        pa.array([[], [], None, []], pa.list_(pa.int8(), 0)),
        pa.array([[[1.5], None], None, [[None]], []], pa.large_list(pa.list_(pa.float16()))),
        pa.array([{"a": [True, None], "b": None}, None, {"a": [], "b": b"\xff"}] * 5),
        pa.array([datetime.date(2024, 1, 1), None] * 2),
        pa.array(["", "", ""]),
        pa.nulls(3),
    ],
)
def test_python_values_equal_pyarrows_in_any_slice(array):
    for part in (array, array.slice(1), array.slice(2, 1), array.slice(3, 0)):
        expected = part.to_pylist()
        assert to_list(part) == list(map(getter(part), range(len(part)))) == expected
        assert spanner(part)(len(part) // 2, len(part)) == expected[len(part) // 2 :]


def test_bad_formats_and_transforms_are_named():
    with pytest.raises(ArgumentError, match="'numpy', 'torch'"):
        Format.of("tensor")
    with pytest.raises(ArgumentTypeError, match="dtype"):
        Format.of("arrow", dtype="int8")
    dataset = Dataset.from_dict({"x": [1]})
    with pytest.raises(ArgumentTypeError, match="dict of lists"):
        dataset.with_transform(lambda batch: 5)[0]
    with pytest.raises(ArgumentTypeError, match="output_all_columns"):
        dataset.add_column("y", [2]).with_transform(lambda batch: 5, ["x"], output_all_columns=True)[:1]


def test_small_frames_equal_pyarrows_and_share_nothing():
    import pandas as pd

    table = pa.table({"a": [1, 2], "t": ["x", None], "f": pa.array([0.5, 1], pa.float32()), "b": [3, 4]})
    frames = Dataset(pa.concat_tables([table, table])).with_format("pandas")
    first = frames[1:4]
    pd.testing.assert_frame_equal(first, pa.concat_tables([table, table])[1:4].to_pandas())
    first.columns.name, first.loc[0, "a"], first.loc[1, "t"] = "changed", 9, "y"
    pd.testing.assert_frame_equal(frames[:2], table.to_pandas())
