"""Inference, widening, hints and casts: what goes in comes out, wherever a batch ends."""

import collections
import datetime as dt
import enum
import math
from decimal import Decimal
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from arrowset.errors import CastError, LimitError
from arrowset.schema import arrays
from arrowset.schema.base import MAX_DEPTH
from arrowset.schema.cast import cast_column
from arrowset.schema.encode import encode_column, encode_columns, encode_rows
from arrowset.schema.features import (
    Array2D,
    ClassLabel,
    Json,
    LargeList,
    List,
    Translation,
    TranslationVariableLanguages,
    Value,
)
from arrowset.schema.fields import feature_of, features_of, field_of, schema_of
from arrowset.schema.widen import common_schema, conform

INT, FLOAT, TEXT, FLOAT32, INT8 = map(Value, ("int64", "float64", "string", "float32", "int8"))
LABEL = ClassLabel(names=["bad", "good"])
NOON = dt.datetime(2024, 5, 1, 12)
PARIS = NOON.replace(tzinfo=ZoneInfo("Europe/Paris"))


def encoded(values, size=None, declared=None, hint=None):
    """The feature and the values that come back, when `values` go in `size` at a time."""
    options = {"declared": declared and schema_of({"x": declared}), "hints": hint and schema_of({"x": hint})}
    batches = [(0, values)] if size is None else [(at, values[at : at + size]) for at in range(0, len(values), size)]
    tables = [encode_columns({"x": batch}, first_row=start, **options) for start, batch in batches]
    schema = common_schema(tables)
    table = pa.concat_tables([conform(table, schema) for table in tables])
    table.validate(full=True)
    features = features_of(table.schema)
    assert schema_of(features).equals(table.schema, check_metadata=True)
    return features["x"], features.decode_column(table["x"].to_pylist(), "x")


def same(left, right):
    """Equality in which True is not 1, and NaN is NaN."""
    if isinstance(left, dict):
        return isinstance(right, dict) and left.keys() == right.keys() and all(same(left[k], right[k]) for k in left)
    if isinstance(left, list | tuple):
        return isinstance(right, list) and len(left) == len(right) and all(map(same, left, right))
    return isinstance(left, bool) == isinstance(right, bool) and (left == right or (left != left and right != right))


@pytest.mark.parametrize("size", [None, 1, 2])
@pytest.mark.parametrize(
    ("values", "feature"),
    [
        ([None, None, "a"], TEXT),
        ([[], None, [1]], List(INT)),
        ([[[]], [[None]], [["a"]]], List(List(TEXT))),
        ([1, 2, 0.5], FLOAT),
        ([1, 2**40, 3], INT),
        ([1, True, 2], Json()),
        ([0.5, True, 0.5], Json()),
        ([0.5, 1, None, np.float32(2)], FLOAT),
        ([0.5, False, None], Json()),
        ([[1, 2], [3, True], [4, 5]], List(Json())),
        ([(1, 2), (3, 0.5), (4, 5)], List(FLOAT)),
        ([(1, 2), (3,), (4, 5, 6), (7, 8)], List(INT)),
        ([7, "7", "false", None], Json()),
        (["a", math.nan], Json()),
        ([math.nan, None, math.inf], FLOAT),
        ([2**53, 0.5], FLOAT),
        ([0.5, 1, 2**53 + 1], Json()),
        ([1, 2**64 - 1], Value("uint64")),
        ([-1, 1, 2**64 - 1], Json()),
        ([1, 2**70], Json()),
        ([{"a": 1, "b": None}, {"b": "x", "a": 0.5}, None], {"a": FLOAT, "b": TEXT}),
        ([{"a": 1}, {"a": 2}, {"b": 2}], Json()),
        ([{"a": 1}, {"a": 1, "b": None}], Json()),
        ([{}, {}], {}),
        ([{}, None, {"a": 1}], Json()),
        ([{"m": [{"role": "user"}]}, {"m": [{"role": "tool", "id": 1}]}], {"m": List(Json())}),
        ([{"a": {"b": 1}}, {"a": {"c": "7"}}, {"z": "7"}], Json()),
        ([collections.defaultdict(int, a=1), collections.defaultdict(int, b=1)], Json()),
        ([[1], 1, {"a": 1}], Json()),
        ([b"\xff", None, bytearray(b"a")], Value("binary")),
        ([Decimal("1.5"), Decimal("100.25"), None], Value("decimal128(5, 2)")),
        ([NOON, None], Value("timestamp[us]")),
        ([PARIS, None, PARIS], Value("timestamp[us, tz=Europe/Paris]")),
        ([NOON.date(), None], Value("date32")),
        ([NOON.time(), None], Value("time64[us]")),
        ([dt.timedelta(1), None], Value("duration[us]")),
        ([np.int8(1), np.uint8(200)], Value("int16")),
        ([np.uint64(2**63), np.int8(1)], Value("uint64")),
        ([np.float32(0.5), 0.1], FLOAT),
        ([enum.IntEnum("Kind", "A").A, 2], INT),
    ],
)
def test_what_goes_in_comes_out(values, feature, size):
    found, back = encoded(values, size)
    assert found == feature
    assert same(values, back)


@pytest.mark.parametrize("size", [None, 1])
@pytest.mark.parametrize(
    "values",
    [
        ["a", b"a"],
        [b"a", "a"],
        [NOON, NOON.date()],
        [NOON, PARIS],
        [PARIS, NOON.replace(tzinfo=dt.UTC)],
        [1, NOON],
        [0.5, Decimal(1)],
        [{"a": b"x"}, {"b": 1}],
        [{"a": 1}, {1: 1}],
        [{"a": 1}, {"b": {1: 1}}],
        [None, object()],
        [None, 1j],
        ["a", "\ud800"],
        [None, Decimal("NaN")],
        [None, PARIS.timetz()],
    ],
)
def test_what_cannot_come_out_is_refused(values, size):
    with pytest.raises(CastError, match="Column 'x'" + (", row 1" if size is None else "")):
        encoded(values, size)


_SCALARS = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(-3, 3),
    st.sampled_from([2**31, 2**53 + 1, 2**63, -(2**63), 2**64]),
    st.floats(),
    st.sampled_from(["", "7", "null", "é\n"]),
)
_ANYTHING = st.recursive(
    _SCALARS,
    lambda inner: st.lists(inner, max_size=3) | st.tuples(inner, inner) | st.dictionaries(st.sampled_from("ab"), inner),
    max_leaves=6,
)
_NUMBERS = st.none() | st.integers(-300, 300) | st.sampled_from([0.5, 2**53 + 1, 2**63])
_ALIKE = st.sampled_from(
    [
        _NUMBERS,
        st.lists(st.tuples(_NUMBERS, _NUMBERS), max_size=3),
        st.fixed_dictionaries({"a": st.lists(_NUMBERS, max_size=2), "b": _ANYTHING}),
        st.lists(st.fixed_dictionaries({"a": _NUMBERS}, optional={"b": _SCALARS}), max_size=2),
    ]
)
_COLUMNS = st.lists(_ANYTHING, min_size=1, max_size=6) | _ALIKE.flatmap(lambda s: st.lists(s, min_size=1, max_size=6))
_HINTS = st.sampled_from([None, None, INT8, TEXT, FLOAT, Json(), List(List(INT8)), {"a": List(INT8), "b": TEXT}])


@settings(max_examples=400)
@given(_COLUMNS, st.integers(1, 3), _HINTS)
def test_no_result_depends_on_where_a_batch_ends(values, size, hint):
    whole, in_batches = encoded(values, hint=hint), encoded(values, size, hint=hint)
    assert whole[0] == in_batches[0]
    assert same(values, whole[1])
    assert same(values, in_batches[1])


def test_columns_that_appear_later_are_null_before():
    rows = [{"a": 1}, {}, {"b": "x", "a": 2}]
    expected = {"a": [1, None, 2], "b": [None, None, "x"]}
    tables = [encode_rows([row]) for row in rows]
    schema = common_schema(tables)
    assert pa.concat_tables([conform(table, schema) for table in tables]).to_pydict() == expected
    assert encode_rows(rows).to_pydict() == expected


@pytest.mark.parametrize("size", [None, 1])
@pytest.mark.parametrize(
    ("hint", "values", "feature", "back"),
    [
        (INT, [1.0, 2.5], FLOAT, None),
        (INT, [1.0], FLOAT, None),
        (INT, [True], Value("bool"), None),
        (INT, ["1"], TEXT, None),
        (TEXT, [None, 1], INT, None),
        (INT8, [1, None], INT8, None),
        (INT8, [1, 300], INT, None),
        (List(INT8), [[], [1]], List(INT8), None),
        (List(INT8, 2), [[1, 2], None], List(INT8, 2), None),
        (List(INT8, 2), [[1, 2], [3]], List(INT8), None),
        (LargeList(INT8), [[1]], LargeList(INT8), None),
        (FLOAT32, [0.1, 1], FLOAT32, [float(np.float32(0.1)), 1.0]),
        (FLOAT32, [0.5, 1e300], FLOAT, None),
        (FLOAT32, [0.5, 1e-300], FLOAT, None),
        (FLOAT32, [2**24 + 1], INT, None),
        (LABEL, ["good", -1, None], LABEL, [1, -1, None]),
        (List(LABEL), [[-100, 1]], List(LABEL), None),
        (LABEL, ["good", "ugly"], TEXT, None),
        (LABEL, [1, 0.5], FLOAT, None),
        (List(LABEL), [["good"], [0]], List(LABEL), [[1], [0]]),
        (List(LABEL), [["good"], ["ugly"]], List(TEXT), None),
        ({"a": INT8, "b": LABEL}, [{"b": "bad", "c": 1}], {"b": LABEL, "c": INT}, [{"b": 0, "c": 1}]),
        (Array2D((1, 2), "int8"), [[[1, 2]], None], Array2D((1, 2), "int8"), None),
        (Array2D((1, 2), "int8"), [[[1, 2]], [[1]]], List(List(INT8)), None),
        (Translation(["en"]), [{"en": "a"}], Translation(["en"]), None),
        (Json(), [{"a": 1}, "7"], Json(), None),
        (Json(), ["7"], TEXT, None),
        (Json(decode=False), ['{"a": 1}'], Json(decode=False), None),
        (Value("timestamp[s]"), [NOON], Value("timestamp[s]"), None),
        (Value("timestamp[s]"), [NOON, NOON.replace(microsecond=1)], Value("timestamp[us]"), None),
    ],
)
def test_an_overwritten_column_keeps_its_feature_where_the_values_fit(hint, values, feature, back, size):
    found = encoded(values, size, hint=hint)
    assert found[0] == feature
    assert same(back or values, found[1])


@pytest.mark.parametrize("how", ["declared", "hint"])
def test_a_label_outside_the_classes_is_an_error(how):
    with pytest.raises(ValueError, match=r"Column 'x', row 2: 9 .* 'bad', 'good'"):
        encoded([0, 1, 9, 0], 2, **{how: LABEL})


@pytest.mark.parametrize(
    ("feature", "values"),
    [
        (TEXT, [1, 1.0, True, "a", None]),
        (INT8, ["1", 2.0, True]),
        (FLOAT32, [0.1, 20_000_001, "1.5"]),
        (Value("bool"), [0, 1]),
        (Value("large_string"), ["a"]),
        (Value("timestamp[s]"), ["2020-01-01"]),
        (LABEL, ["good", 0, None]),
        (List(FLOAT32, 2), [[1, 2], None, np.array([3, 4])]),
        (LargeList({"a": INT8, "b": TEXT}), [[{"a": 1}, {"b": "x"}]]),
        (Array2D((None, 2), "float32"), [[[1, 2]], [[3, 4], [5, 6]]]),
        (Translation(["en", "de"]), [{"en": "a", "de": "b"}]),
        (TranslationVariableLanguages(["en", "fr"]), [{"fr": ["b", "a"], "en": "c"}]),
        (Json(), [{"a": [1]}, "text", None]),
    ],
)
def test_declared_features_give_what_datasets_gives(hf, feature, values):
    theirs = hf.Features.from_dict(features_of(schema_of({"x": feature})).to_dict())
    assert encoded(values, declared=feature) == (feature, hf.Dataset.from_dict({"x": values}, theirs)["x"][:])


@pytest.mark.parametrize(
    ("feature", "value"),
    [
        (INT8, 1.5),
        (INT8, 300),
        (INT, 2**70),
        (INT, math.nan),
        (INT, "A7"),
        (INT, [1]),
        (FLOAT, 2**53 + 1),
        (FLOAT32, 1e300),
        (TEXT, {"a": 1}),
        (TEXT, b"\xff"),
        (List(TEXT), "abc"),
        (List(INT, 2), [1]),
        ({"a": INT}, {"a": 1, "b": 2}),
        (Array2D((2, 2), "int8"), [[1, 2, 3], [4]]),
        (LABEL, "ugly"),
        (Json(), b"x"),
    ],
)
def test_a_declared_feature_never_cuts_a_value_down(feature, value):
    with pytest.raises(CastError, match="Column 'x', row 3"):
        encoded([None, None, None, value], declared=feature)


def test_declaring_a_zone_settles_mixed_ones():
    values = [PARIS, NOON.replace(tzinfo=dt.UTC)]
    assert encoded(values, declared=Value("timestamp[us, tz=UTC]"))[1] == values
    assert encoded(["2024-05-01T17:30:00+05:30"], declared=Value("timestamp[s]"))[1] == [NOON]


def test_declared_columns():
    declared = schema_of({"a": INT, "b": TEXT})
    assert encode_rows([{"b": "x"}], declared=declared).to_pylist() == [{"b": "x", "a": None}]
    assert encode_rows([], declared=declared).schema == declared
    with pytest.raises(ValueError, match=r"'c'.*'a', 'b'"):
        encode_rows([{"c": 1}], declared=declared)
    with pytest.raises(ValueError, match="'a' has 1, 'b' has 2"):
        encode_columns({"a": [1], "b": [1, 2]})
    for bad in ("text", 1, None, {"a": 1}, np.float32(1), np.array(1)):
        with pytest.raises(TypeError, match="'a' must be a list"):
            encode_columns({"a": bad})


def test_token_columns_are_narrow_where_they_fit():
    table = encode_columns({"input_ids": np.ones((1, 2), int), "attention_mask": [[1]], "token_type_ids": [[300]]})
    assert list(features_of(table.schema).values()) == [List(Value("int32")), List(INT8), List(INT)]
    assert encode_column("input_ids", [[1]], narrow=False)[0].type == pa.list_(pa.int64())


@pytest.mark.parametrize(
    ("values", "feature"),
    [
        (np.arange(24, dtype="f4").reshape(2, 3, 4).T, List(List(FLOAT32))),
        (np.zeros((2, 0, 3), "i1"), List(List(INT8))),
        (np.arange(3, dtype=">i8"), INT),
        (np.array([[True], [False]]), List(Value("bool"))),
        (np.array([["a", "bc"]]), List(TEXT)),
        (np.array([1, "a"], object), Json()),
        (np.ma.array([1, 2], mask=[True, False]), INT),
        (np.array(["2024-05-01", "NaT"], "M8[s]"), Value("timestamp[s]")),
        ([np.ones((2, 3), "f4"), np.ones((1, 3), "f4"), None], List(List(FLOAT32))),
        ([np.ones((2, 3), "i1"), np.ones((1, 2), "i1")], List(List(INT8))),
        ([np.ones(2, "i1"), np.array([0.5], "f4"), [2], np.array([])], List(FLOAT)),
        ([np.array([2**53 + 1]), np.array([0.5])], List(Json())),
        ([np.array([True]), np.array([2])], List(Json())),
        ([np.ones(1), np.ones((1, 1))], List(Json())),
        ([np.array(1, "i1"), np.array(2, "i1")], INT8),
        ([np.array(["a"]), np.array(["bc", "d"])], List(TEXT)),
        ([np.ma.array([1, 2], mask=[True, False])], List(INT)),
    ],
)
def test_numpy(values, feature):
    found, back = encoded(values)
    assert found == feature
    rows = values.tolist() if isinstance(values, np.ndarray) else values
    assert same([row.tolist() if isinstance(row, np.ndarray) else row for row in rows], back)


def test_arrays_are_copied():
    buffer = np.zeros((2, 2))
    table = encode_columns({"whole": buffer, "rows": list(buffer), "one": [buffer, None], "flat": buffer[0]})
    before = table.to_pylist()
    buffer += 1
    assert table.to_pylist() == before


def test_tensors():
    import torch

    matrix = torch.ones(2, 3, requires_grad=True)
    assert encoded(matrix) == encoded(list(matrix)) == (List(FLOAT32), [[1.0] * 3] * 2)
    assert encoded(matrix[0].bfloat16()) == encoded(list(matrix[0])) == (FLOAT32, [1.0] * 3)
    assert encoded([{"a": torch.tensor([1])}, {"b": torch.tensor(2)}]) == (Json(), [{"a": [1]}, {"b": 2}])


def test_frames_and_series():
    import pandas as pd
    import polars as pl

    stamp = pd.Timestamp("2024-05-01 00:00:00.000000001")
    frame = pd.DataFrame(
        {"f": [1.5, None], "s": ["a", None], "d": [{"a": 1}, {"b": 2}], "i": pd.array([2**53 + 1, None], "Int64")}
    )
    frame["c"] = pd.Categorical(["x", None])
    table = encode_columns(frame)
    assert features_of(table.schema).decode_batch(table.to_pydict()) == {
        "f": [1.5, None],
        "s": ["a", None],
        "d": [{"a": 1}, {"b": 2}],
        "i": [2**53 + 1, None],
        "c": ["x", None],
    }
    assert same([1.5, math.nan], encoded(frame["f"])[1])
    assert encoded([stamp, pd.NaT, NOON]) == (Value("timestamp[ns]"), [stamp, None, NOON])
    assert encoded(pl.Series([{"a": 1}, 7], dtype=pl.Object)) == (Json(), [{"a": 1}, 7])
    assert encoded(pl.Series([1, None])) == (INT, [1, None])
    assert encode_columns(pl.DataFrame({"a": [1]})).to_pydict() == {"a": [1]}


def test_nesting_has_a_limit():
    def nested(depth, wrap):
        return wrap(nested(depth - 1, wrap)) if depth else 1

    for wrap in (lambda value: [value], lambda value: {"a": value}):
        assert encoded([nested(MAX_DEPTH, wrap)])[1] == [nested(MAX_DEPTH, wrap)]
        for declared in (None, Json()):
            with pytest.raises(LimitError, match=f"row 0: .* {MAX_DEPTH} levels"):
                encoded([nested(MAX_DEPTH + 1, wrap)], declared=declared)
    endless = []
    endless += [endless, endless]
    with pytest.raises(LimitError):
        encoded([endless])


def test_a_batch_past_the_offset_limit_is_split(monkeypatch):
    monkeypatch.setattr(arrays, "MAX_OFFSET", 4)
    values = [[1, 2, 3], [4], [5, 6], [0.5, 7, 8]]
    assert encode_column("x", values)[1].num_chunks > 1
    assert encoded(values) == (List(FLOAT), values)
    assert encoded(np.ones((5, 3)))[1] == [[1] * 3] * 5
    with pytest.raises(LimitError, match=r"row 1.*LargeList"):
        encoded([[1], [1] * 5])
    assert encoded([[1] * 9], declared=LargeList(INT))[1] == [[1] * 9]


@pytest.mark.long
@pytest.mark.parametrize("cell", [lambda: "x" * 2**27, lambda: {"a": ["x" * 2**27]}, lambda: np.ones(2**27, "i1")])
def test_more_than_two_gigabytes(cell):
    value = cell()
    column = encode_column("x", [value] * 17)[1]
    assert len(column) == 17
    assert column.nbytes > 2**31
    assert column[16].equals(encode_column("x", [value])[1][0])


def cast(values, target, source=None):
    field, array = encode_column("x", [None, *values], declared=source and field_of("x", source))
    result = cast_column(field, pa.chunked_array([array[1:]]), field_of("x", target))
    assert result.type == field_of("x", target).type
    return features_of(schema_of({"x": target})).decode_column(result.to_pylist(), "x")


@pytest.mark.parametrize(
    ("values", "target"),
    [
        ([1, None], TEXT),
        ([1.0, 2.0], INT8),
        (["1", None], FLOAT32),
        ([True], TEXT),
        (["good", None], LABEL),
        ([[1, 0], None], List(LABEL, 2)),
        ([[[1, 2]]], Array2D((1, 2), "float32")),
        ([{"a": 1, "b": [2]}, None], {"b": LargeList(TEXT), "a": INT8, "c": INT}),
        (['{"a": 1}', "7"], Json()),
        ([None], List(TEXT)),
    ],
)
def test_casts_give_what_datasets_gives(hf, values, target):
    theirs = hf.Features.from_dict(features_of(schema_of({"x": target})).to_dict())
    assert cast(values, target) == hf.Dataset.from_dict({"x": values}).cast(theirs)["x"][:]


def test_casts_of_json():
    assert cast([{"a": 1}, {"b": 2}], {"a": INT, "b": INT}) == [{"a": 1, "b": None}, {"a": None, "b": 2}]
    assert cast([{"a": 1}, "x"], TEXT) == ['{"a":1}', '"x"']
    assert cast([{"a": "7"}], Json()) == [{"a": "7"}]
    assert cast(["[1, 2]", None], List(INT8)) == [[1, 2], None]
    assert cast(["not json"], Json()) == ["not json"]


def test_a_failed_cast_names_the_row():
    field = field_of("x", TEXT)
    with pytest.raises(CastError, match=r"Column 'x', row 13: .*A7"):
        cast_column(field, pa.chunked_array([["1", "2"], ["3", "A7", "B"]]), field_of("x", INT), first_row=10)
    assert feature_of(field) == TEXT
