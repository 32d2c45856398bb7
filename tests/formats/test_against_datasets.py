"""Random nested, null and empty data reads the same as in `datasets`, in every format."""

import math
import random
from operator import itemgetter, methodcaller

import numpy as np
import pytest

import arrowset

SCALARS = {
    "int8": lambda rng: rng.randint(-128, 127),
    "int32": lambda rng: rng.randint(-(10**6), 10**6),
    "int64": lambda rng: rng.randint(-5, 10**5),
    "uint8": lambda rng: rng.randint(0, 255),
    "uint32": lambda rng: rng.randint(0, 10**6),
    "float32": lambda rng: rng.randint(-999, 999) / 8,
    "bool": lambda rng: rng.random() < 0.5,
    "string": lambda rng: "".join(rng.choices("ab é字🙂", k=rng.randint(0, 5))),
    "large_string": lambda rng: "x" * rng.randint(0, 3),
    "binary": lambda rng: bytes(rng.choices(range(1, 256), k=rng.randint(1, 4))),
}
TENSOR_FORMATS = ["numpy", "torch", "tensorflow", "jax"]


def random_kind(rng, depth):
    shape = rng.choice(["scalar", "list", "even", "fixed", "large", "struct"]) if depth else "scalar"
    if shape == "scalar":
        return shape, rng.choice(list(SCALARS))
    if shape == "struct":
        return shape, {name: random_kind(rng, depth - 1) for name in "ab"[: rng.randint(1, 2)]}
    return shape, random_kind(rng, depth - 1)


def feature(library, kind):
    shape, inner = kind
    if shape == "scalar":
        return library.Value(inner)
    if shape == "struct":
        return {name: feature(library, field) for name, field in inner.items()}
    if shape == "large":
        return library.LargeList(feature(library, inner))
    return library.List(feature(library, inner), length=2 if shape == "fixed" else -1)


def random_value(rng, kind, nulls, inner_nulls):
    shape, inner = kind
    if rng.random() < nulls:
        return None
    if shape == "scalar":
        return SCALARS[inner](rng)
    if shape == "struct":
        return {name: random_value(rng, field, inner_nulls, inner_nulls) for name, field in inner.items()}
    length = 2 if shape in ("even", "fixed") else rng.randint(0, 3)
    return [random_value(rng, inner, inner_nulls, inner_nulls) for _ in range(length)]


def random_pair(hf, rng, inner_nulls):
    """The same data in both libraries, in several chunks."""
    kinds = {f"column{k}": random_kind(rng, rng.randint(0, 3)) for k in range(3)}
    nulls = {name: rng.choice([0, 0, 0.3]) for name in kinds}
    parts = [
        {name: [random_value(rng, kind, nulls[name], inner_nulls) for _ in range(size)] for name, kind in kinds.items()}
        for size in rng.choice([[7], [3, 1, 4]])
    ]

    def build(library):
        features = library.Features({name: feature(library, kind) for name, kind in kinds.items()})
        return library.concatenate_datasets([library.Dataset.from_dict(part, features) for part in parts])

    return build(arrowset), build(hf)


def described(value):
    """A value with all its types, dtypes and shapes, as plain data that compares with ==."""
    if isinstance(value, dict):
        return [(key, described(item)) for key, item in value.items()]
    if isinstance(value, list):
        return "list", [described(item) for item in value]
    if isinstance(value, np.ndarray) and value.dtype == object:
        return "objects", value.shape, [described(item) for item in value.flat]
    if hasattr(value, "row_splits"):
        return "ragged", str(value.dtype), repr(value.to_list())
    if hasattr(value, "dtype"):
        return type(value).__name__, str(value.dtype), tuple(value.shape), repr(np.asarray(value).tolist())
    return type(value).__name__, repr(value)


def plain(value):
    """A value without its types, and with None for NaN."""
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return [plain(item) for item in value]
    if hasattr(value, "tolist"):
        return plain(value.tolist())
    return None if isinstance(value, float) and math.isnan(value) else value


def assert_reads_alike(ours, theirs, rng):
    assert [described(row) for row in ours] == [described(ours[row]) for row in range(len(ours))]
    start = rng.randrange(len(ours))
    batches = [slice(None), slice(start, start + 2), rng.choices(range(len(ours)), k=5)]
    for key in batches:
        assert described(ours["column0"][key]) == described(ours[key]["column0"])
    # `datasets` gets its batches row by row, since in a slice one null turns its neighbours' integers into floats.
    reads = [(itemgetter(row), itemgetter(row)) for row in range(len(ours))]
    reads += [(itemgetter(key), itemgetter(np.arange(len(ours))[key].tolist())) for key in batches]
    for read_ours, read_theirs in (*reads, [methodcaller("__getitems__", [2, 0, 1])] * 2):
        mine = described(read_ours(ours))
        try:
            expected = described(read_theirs(theirs))
        except (AttributeError, TypeError):
            continue  # `datasets` fails on a batch that starts with a null list, and on ragged tensors inside others.
        assert mine == expected


def cases(quick):
    seeds = [(format, seed) for format, count in quick.items() for seed in range(count)]
    more = [(format, seed) for format, count in quick.items() for seed in range(count, count * 5)]
    return seeds + [pytest.param(*case, marks=pytest.mark.long) for case in more]


@pytest.mark.parametrize(("format", "seed"), cases({None: 30, "numpy": 40, "torch": 20, "tensorflow": 8, "jax": 3}))
def test_values_types_and_shapes(hf, format, seed):
    rng = random.Random(seed)
    ours, theirs = random_pair(hf, rng, inner_nulls=0.2 if format is None else 0)
    if seed % 2:
        ours, theirs = ours.shuffle(seed=seed), theirs.shuffle(seed=seed)
    assert_reads_alike(ours.with_format(format), theirs.with_format(format), rng)


@pytest.mark.parametrize(("format", "seed"), cases({"numpy": 30, "torch": 10}))
def test_nulls_at_any_depth_come_back_as_none_or_nan(hf, format, seed):
    ours, theirs = random_pair(hf, random.Random(seed), inner_nulls=0.2)
    ours = ours.with_format(format)
    assert plain(ours[:]) == theirs[:]
    assert [plain(ours[row]) for row in range(len(ours))] == list(theirs)
    assert plain(ours[2:2]) == theirs[2:2]


@pytest.mark.parametrize(("format", "seed"), cases({"pandas": 25, "polars": 8, "arrow": 8}))
def test_frames(hf, format, seed):
    ours, theirs = (ds.with_format(format) for ds in random_pair(hf, random.Random(seed), inner_nulls=0.1))
    for key in (0, -1, slice(None), slice(2, 2), slice(1, 5), [4, 0, 4]):
        mine, expected = ours[key], theirs[key]
        assert type(mine) is type(expected)
        if format == "pandas":
            assert list(mine.dtypes.items()) == list(expected.dtypes.items())
            assert mine.index.equals(expected.index)
            assert plain(mine.to_dict("list")) == plain(expected.to_dict("list"))
        else:
            assert mine.equals(expected)
    assert type(ours["column0"][:2]) is type(theirs["column0"][:2])


def special_features(library):
    from PIL import Image

    grids = np.arange(24).reshape(4, 3, 2)
    columns = {
        "fixed": (library.Array2D((3, 2), "int16"), list(grids)),
        "free": (library.Array2D((None, 2), "float32"), [grid[: 1 + k % 3] for k, grid in enumerate(grids)]),
        "label": (library.ClassLabel(names=["no", "yes"]), [0, 1, 1, -1]),
        "gray": (library.Image(), [Image.fromarray(grid.astype("uint8")) for grid in grids]),
        "color": (library.List(library.Image()), [[Image.new("RGB", (2, k + 1), (k, 2, 3))] for k in range(4)]),
        "json": (library.Json(), [{"a": [1, 2]}, {"b": "text"}, {"a": [0.5]}, {"c": None}]),
    }
    features = library.Features({name: feature for name, (feature, _) in columns.items()})
    return library.Dataset.from_dict({name: values for name, (_, values) in columns.items()}, features)


@pytest.mark.parametrize("format", TENSOR_FORMATS)
def test_arrays_labels_images_and_json(hf, format):
    ours, theirs = (special_features(library).with_format(format) for library in (arrowset, hf))
    for key in (0, 3, slice(None), [3, 0]):
        assert described(ours[key]) == described(theirs[key])


@pytest.mark.parametrize("format", ["numpy", "torch"])
def test_a_null_array_is_filled_with_nan(hf, format):
    def build(library):
        features = library.Features({"x": library.Array2D((1, 2), "int32")})
        return library.Dataset.from_dict({"x": [[[1, 2]], None, [[3, 4]]]}, features).with_format(format)

    for key in (0, 1, slice(None), slice(1, 2)):
        assert described(build(arrowset)[key]) == described(build(hf)[key])


@pytest.mark.parametrize(
    ("format", "options"),
    [
        ("numpy", lambda: {"dtype": np.float16}),
        ("torch", lambda: {"dtype": __import__("torch").float64, "device": "cpu"}),
        ("torch", lambda: {"columns": ["ids", "n"], "output_all_columns": True}),
        ("numpy", lambda: {"columns": "ids"}),
        ("tensorflow", lambda: {"columns": ["n"], "dtype": "int64"}),
        ("jax", lambda: {"dtype": "float16", "device": str(__import__("jax").devices()[0])}),
    ],
)
def test_format_options(hf, format, options):
    data = {"x": [0.5, 1.5, 2.0], "n": [1, 2, 3], "ids": [[1, 2], [3], [4, 5]]}
    ours, theirs = (library.Dataset.from_dict(data).with_format(format, **options()) for library in (arrowset, hf))
    for key in (1, slice(None), [0, 2]):
        assert described(ours[key]) == described(theirs[key])


@pytest.mark.parametrize("options", [{}, {"columns": ["a"]}, {"columns": ["a"], "output_all_columns": True}])
def test_transforms(hf, options):
    def transform(batch):
        return {"a": [(value, len(batch["a"]), sorted(batch)) for value in batch["a"]]}

    data = {"b": ["x", "y", "z"], "a": [1, 2, 3]}
    ours, theirs = (library.Dataset.from_dict(data).with_transform(transform, **options) for library in (arrowset, hf))
    for key in (1, slice(None), [0, 2]):
        assert ours[key] == theirs[key]
    assert list(ours) == list(theirs)
    assert ours.__getitems__([2, 0]) == theirs.__getitems__([2, 0])
    assert ours["a"][:2] == theirs["a"][:2]
