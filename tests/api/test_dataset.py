import copy
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import PIL.Image
import polars as pl
import pyarrow as pa
import pytest

import arrowset
from arrowset import ClassLabel, Dataset, DatasetDict, DatasetInfo, Features, Image, List, Value
from arrowset.errors import LimitError
from arrowset.table.selection import Range


def numbers(count=5):
    return Dataset.from_dict({"a": np.arange(count)})


@pytest.mark.parametrize(
    ("key", "expected"),
    [
        (-1, 4),
        (np.int8(2), 2),
        (slice(None, None, -2), [4, 2, 0]),
        (slice(3, 9), [3, 4]),
        (range(-2, 1), [3, 4, 0]),
        ([-1, 0, 0], [4, 0, 0]),
        ([], []),
        (pd.Series([2, 1]), [2, 1]),
        (np.array([True, False, False, True, False]), [0, 3]),
        ([True, False, False, True, False], [0, 3]),
    ],
)
def test_indexing(key, expected):
    assert numbers()[key]["a"] == numbers()["a"][key] == expected


@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (lambda ds: ds[5], IndexError, "Row 5 .* 0 to 4"),
        (lambda ds: ds[[0, -6]], IndexError, "Row -6"),
        (lambda ds: ds[[0, 1.5]], IndexError, "integers"),
        (lambda ds: ds[[True]], IndexError, "each of the 5 rows"),
        (lambda ds: ds[1.5], TypeError, "1.5"),
        (lambda ds: ds[True], TypeError, "True"),
        (lambda ds: ds["b"], ValueError, "'b'.*'a'"),
        (lambda ds: ds.select([-1]), OverflowError, "negative"),
        (lambda ds: ds.select(range(6)), IndexError, "Row 5"),
        (lambda ds: ds.shard(2, 2), ValueError, "0 to 1"),
        (lambda ds: ds.sort("a", null_placement="x"), ValueError, "at_start"),
        (lambda ds: ds.train_test_split(5), ValueError, "1 to 4 rows"),
        (lambda ds: ds.train_test_split(0.5, 0.6), ValueError, "fit together"),
        (lambda ds: ds.train_test_split(stratify_by_column="a"), ValueError, "class_encode_column"),
        (lambda ds: ds.add_column("b", [1]), ValueError, "5 in 'a', 1 in 'b'"),
        (lambda ds: ds.add_column("a", range(5)), ValueError, "repeated: 'a'"),
        (lambda ds: ds.cast(Features(b=Value("int8"))), ValueError, "cast_column"),
        (lambda ds: ds.with_format("numpy", "b"), ValueError, "'b'.*'a'"),
        (lambda ds: arrowset.concatenate_datasets([ds, ds.cast_column("a", Value("int8"))]), ValueError, "cast_column"),
        (lambda ds: DatasetDict(train=ds)[0], KeyError, "'train'"),
    ],
)
def test_errors_name_the_cause_and_the_choices(call, kind, message):
    with pytest.raises(kind, match=message):
        call(numbers())


@pytest.mark.parametrize("container", [lambda rows: rows, list, tuple, iter, np.array, pd.Series, pa.array])
def test_adjacent_indices_become_a_range(container):
    selected = numbers(100).select(container(range(25, 50)))
    assert isinstance(selected._view.locate("a")[1], Range)
    assert selected["a"] == list(range(25, 50))


def test_later_writes_to_the_callers_arrays_change_nothing():
    values, rows = np.arange(5), np.array([3, 1])
    ds = Dataset.from_dict({"a": values}).select(rows)
    values[:] = rows[:] = 0
    assert ds["a"] == [3, 1]


def test_repeat_and_lazy_shuffle_need_no_memory():
    huge = numbers(10_000).repeat(10_000_000)
    assert (len(huge), huge[-1], huge[9_999:10_001]) == (10**11, {"a": 9_999}, {"a": [9_999, 0]})
    assert huge.shuffle(0, lazy=True)[:3] == huge.shuffle(0, lazy=True)[:3] != huge.shuffle(1, lazy=True)[:3]
    assert sorted(numbers(1000).shuffle(0, lazy=True)["a"]) == list(range(1000))
    with pytest.raises(LimitError, match="lazy=True"):
        huge.shuffle()


def test_unique_sees_only_selected_rows():
    assert numbers(3).select([1, 1, 1]).unique("a") == [1]
    assert Dataset.from_dict({"l": [[1], None, [1], []]}).unique("l") == [[1], None, []]


@pytest.mark.parametrize("saved", [False, True])
def test_a_few_rows_pickle_small(tmp_path, saved):
    ds = Dataset.from_dict({"a": np.arange(200_000), "s": [{"t": "text"}] * 200_000})
    if saved:
        ds.save_to_disk(tmp_path / "saved")
        ds = arrowset.load_from_disk(tmp_path / "saved")
    both = arrowset.concatenate_datasets([ds, ds.add_item(ds[0])])
    for few in (ds.take(3), ds.shuffle(0).take(3), ds.shuffle(0).flatten().select([5, 2]), both.select([0, 300_000])):
        pickled = pickle.dumps(few.with_format("numpy"))
        assert len(pickled) < 5000
        assert pickle.loads(pickled).format["type"] == "numpy"
        assert pickle.loads(pickled).with_format()[:] == few[:]


def test_pickle_keeps_rows_whose_files_were_replaced(tmp_path):
    numbers().save_to_disk(tmp_path / "saved")
    old = arrowset.load_from_disk(tmp_path / "saved")
    by_path = pickle.dumps(old)
    numbers(9).save_to_disk(tmp_path / "saved")
    assert pickle.loads(pickle.dumps(old))["a"] == [0, 1, 2, 3, 4]
    with pytest.raises(OSError, match="replaced"):
        pickle.loads(by_path)


def test_formats_follow_column_changes():
    ds = Dataset.from_dict({"a": [1], "t": ["x"]}).with_format("numpy", ["a"])
    assert ds.rename_column("a", "b").add_column("c", [2]).format["columns"] == ["b", "c"]
    with ds.formatted_as("pandas"):
        assert isinstance(ds["t"], pd.Series)
    assert list(ds[0]) == ["a"]
    twin = copy.deepcopy(ds)
    ds.reset_format()
    assert (ds[0], list(twin[0])) == ({"a": 1, "t": "x"}, ["a"])


def test_column():
    ds = Dataset.from_dict({"s": [{"x": {"y": n}} for n in range(7)], "f": np.ones(7, np.float32)})
    assert ds["s"]["x"]["y"][2:4] == [2, 3]
    assert repr(ds["s"]["x"]["y"]) == "Column([0, 1, 2, 3, 4, ...])"
    assert np.array(ds["f"]).dtype == np.float64
    assert pickle.loads(pickle.dumps(ds["f"])) == ds["f"] == [1.0] * 7
    assert Dataset.from_dict({"s": ds.shuffle(0)["s"]})["s"] == ds.shuffle(0)["s"]
    with pytest.raises(ValueError, match=r"'q'.*'x'"):
        ds["s"]["q"]


def test_info_is_inherited_and_not_shared():
    ds = Dataset.from_dict({"a": [1]}, info=DatasetInfo(description="first"), split="train")
    ds.info.license = "MIT"
    derived = ds.rename_column("a", "b")
    derived.info.description = "second"
    assert (ds.description, derived.description, derived.license, derived.split) == ("first", "second", "MIT", "train")
    assert list(derived.info.features) == ["b"]


def test_constructors_equal_datasets(hf, tmp_path):
    table = pa.table({"a": [3, 1], "t": ["x", None]})
    with pa.ipc.new_stream(tmp_path / "rows.arrow", table.schema) as writer:
        writer.write_table(table)
    frame = pd.DataFrame({"a": [0.5, np.nan], "t": ["x", None]}, index=[4, 2])
    for make in (
        lambda kind: kind(table, indices_table=pa.table({"indices": pa.array([1], pa.uint64())})),
        lambda kind: kind(kind(table).data),
        lambda kind: kind.from_file(str(tmp_path / "rows.arrow")),
        lambda kind: kind.from_buffer(pa.py_buffer((tmp_path / "rows.arrow").read_bytes())),
        lambda kind: kind.from_list(table.to_pylist()),
        lambda kind: kind.from_pandas(frame),
        lambda kind: kind.from_pandas(frame, preserve_index=False),
        lambda kind: kind.from_pandas(frame.set_index("t")),
        lambda kind: kind.from_polars(pl.from_arrow(table)),
    ):
        ours, theirs = make(Dataset), make(hf.Dataset)
        assert (ours[:], repr(ours.features), repr(ours)) == (theirs[:], repr(theirs.features), repr(theirs))


def test_concatenation_fills_and_widens():
    left, right = Dataset.from_dict({"a": [1], "l": [[]]}), Dataset.from_dict({"l": [["x"]], "a": [None], "b": [0.5]})
    both = arrowset.concatenate_datasets([left, right])
    assert both[:] == {"a": [1, None], "l": [[], ["x"]], "b": [None, 0.5]}
    assert both.add_item({"a": 0.5})["a"] == [1.0, None, 0.5]


def test_labels():
    names = ClassLabel(names=["Neg", "pos"])
    ds = Dataset.from_dict({"y": [0, -1, None], "tags": [[1, 0], None, []]}, Features(y=names, tags=List(names)))
    aligned = ds.align_labels_with_mapping({"POS": 0, "neg": 1}, "y").align_labels_with_mapping(
        {"POS": 0, "neg": 1}, "tags"
    )
    assert aligned[:] == {"y": [1, -1, None], "tags": [[0, 1], None, []]}
    assert aligned.features["y"].names == ["POS", "neg"]
    with pytest.raises(ValueError, match="mapping lacks"):
        ds.align_labels_with_mapping({"pos": 0}, "y")


def test_batch_by_column():
    ds = Dataset.from_dict({"k": [1, 1, None, None, 2, 1], "v": range(6)})
    assert ds.batch(by_column="k")["v"] == [[0, 1], [2, 3], [4], [5]]
    assert ds.batch(4, drop_last_batch=True)["v"] == [[0, 1, 2, 3]]


def test_dataset_dict_equals_datasets(hf):
    results = []
    for library in (arrowset, hf):
        splits = library.Dataset.from_dict({"a": range(20), "t": list("abcd") * 5}).train_test_split(5, seed=0)
        splits = splits.shuffle({"train": 1, "test": 2}).filter(lambda x: x["a"] % 3).sort("t").class_encode_column("t")
        splits = splits.map(lambda x: {"b": -x["a"]}).remove_columns("a").rename_column("b", "c").flatten_indices()
        splits.set_format("numpy", ["c"])
        results.append((repr(splits), splits.shape, splits.unique("t"), splits["test"][:]["c"].tolist()))
    assert results[0] == results[1]


def test_notebook_view_escapes_text_and_shows_thumbnails():
    ds = Dataset.from_dict({"<b>": ["<script>alert(1)</script>"], "image": [PIL.Image.new("L", (300, 200))]})
    page = DatasetDict({"<i>": ds})._repr_html_()
    assert not any(tag in page for tag in ("<script", "<b>", "<i>"))
    assert "&lt;script&gt;" in page
    assert page.count('<img src="data:image/png') == 1
    assert ds.cast_column("image", Image(decode=False))[0]["image"]["bytes"].startswith(b"\x89PNG")


def test_import_loads_nothing_heavy():
    heavy = ["numba", "pandas", "torch", "tensorflow", "jax", "tokenizers", "fsspec", "huggingface_hub"]
    code = f"import sys; from arrowset import *; print([name for name in {heavy} if name in sys.modules])"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "[]\n"


def test_a_column_of_another_dataset_gives_the_values_that_it_shows():
    picture = PIL.Image.new("L", (2, 1), 7)
    source = Dataset.from_dict({"image": [picture] * 2, "chat": [{"a": 1}, {"b": "x"}]})
    transformed = source.with_transform(lambda batch: batch)
    for each in (source, transformed):
        copied = numbers(2).add_column("image", each["image"]).add_column("chat", each["chat"])
        assert copied[1]["image"].tobytes() == picture.tobytes()
        assert copied["chat"] == [{"a": 1}, {"b": "x"}]


def test_add_item_refuses_an_unknown_class():
    labels = Dataset.from_dict({"label": [0]}, features=Features(label=ClassLabel(names=["bad", "good"])))
    assert labels.add_item({"label": "good"}).add_item({"label": None})["label"] == [0, 1, None]
    with pytest.raises(ValueError, match=r"row 1.*'godo'"):
        labels.add_item({"label": "godo"})


def test_from_dict_takes_a_frame_and_from_pandas_nothing_else():
    assert Dataset.from_dict(pd.DataFrame({"a": [1, 2]}))["a"] == [1, 2]
    with pytest.raises(TypeError, match="not a Series"):
        Dataset.from_pandas(pd.Series([1, 2]))


@pytest.mark.parametrize("combine", [arrowset.concatenate_datasets, arrowset.interleave_datasets])
def test_small_and_large_offsets_combine(combine):
    small = Features(t=Value("string"), b=Value("binary"), l=List(Value("string")))
    large = Features(t=Value("large_string"), b=Value("large_binary"), l=arrowset.LargeList(Value("large_string")))
    row = {"t": "a", "b": b"b", "l": ["c"]}
    both = combine([Dataset.from_list([row], features=each) for each in (small, large)])
    assert (both.features, list(both)) == (large, [row, row])


def test_unique_gives_json_values_and_not_their_text():
    assert Dataset.from_dict({"a": [7, "7", 7, None]}).unique("a") == [7, "7", None]


def test_an_exception_in_a_generator_gains_the_row():
    with pytest.raises(ZeroDivisionError, match="at row 3"):
        Dataset.from_generator(lambda: ({"a": 1 / (3 - n)} for n in range(5)))


@pytest.mark.long
def test_groups_and_distinct_values_may_pass_32_bit_offsets():
    from arrowset.ops.group import grouped

    text = "x" * 3_000_000
    large = Dataset.from_dict({"text": [f"{n}{text}" for n in range(730)]})
    groups = grouped(large.data.table, np.array([0, 1, 400, 730])).column(0)
    assert [len(group) for group in groups] == [1, 399, 330]
    assert groups[2][0].as_py() == f"400{text}"
    with pytest.raises(LimitError, match="730 rows"):
        large.batch(730)
    assert [each[:-3_000_000] for each in large.unique("text")] == [str(n) for n in range(730)]


def test_a_transform_sees_every_column_even_when_one_is_read():
    splits = DatasetDict(train=Dataset.from_dict({"a": [1, 2], "b": [10, 20]}))
    splits.set_transform(lambda batch: {"a": [a + b for a, b in zip(batch["a"], batch["b"], strict=True)]})
    assert (splits["train"][1], splits["train"]["a"][:], list(splits["train"]["a"])) == ({"a": 22}, [11, 22], [11, 22])
    with splits.formatted_as(None):
        assert splits["train"][0] == {"a": 1, "b": 10}


@pytest.mark.parametrize("format", [None, "numpy", "arrow", "pandas"])
@pytest.mark.parametrize("drop_last", [False, True])
def test_batches_gathered_ahead_are_those_read_one_by_one(format, drop_last):
    table = pa.table({"n": range(9000), "text": [f"t{n}" for n in range(9000)]})
    chunked = Dataset(pa.Table.from_batches(table.to_batches(7))).with_format(format)
    for ds in (chunked, chunked.shuffle(0), chunked.select(np.flatnonzero(np.arange(9000) % 5))):
        batches = list(ds.iter(33, drop_last))
        assert len(batches) == len(ds) // 33 + (not drop_last)
        for at, batch in enumerate(batches):
            assert all(list(batch[name]) == list(ds[33 * at : 33 * at + 33][name]) for name in ("n", "text"))
