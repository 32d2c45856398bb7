import datetime
import decimal
import random

import numpy as np
import pyarrow as pa
import pytest

from arrowset.errors import DamagedDataError
from arrowset.table.scattered import Scattered
from arrowset.table.stored import Stored

LEAVES = {
    pa.int8(): lambda rng: rng.randint(-9, 9),
    pa.uint64(): lambda rng: rng.getrandbits(64),
    pa.float32(): lambda rng: rng.random(),
    pa.string(): lambda rng: "é" * rng.randint(0, 3) + "x" * rng.randint(0, 1),
    pa.large_binary(): lambda rng: rng.randbytes(rng.choice([0, 0, 0, 40])),
    pa.date32(): lambda rng: datetime.date(2000, 1, rng.randint(1, 31)),
    pa.decimal128(9, 2): lambda rng: decimal.Decimal(rng.randint(0, 999)) / 100,
}


def random_type(rng, depth):
    if not depth:
        return rng.choice(list(LEAVES))
    inner, other = random_type(rng, depth - 1), random_type(rng, 0)
    return rng.choice([pa.list_(inner), pa.large_list(inner), pa.list_(inner, 2), pa.struct({"a": inner, "b": other})])


def random_value(rng, kind, longest):
    if kind in LEAVES:
        return LEAVES[kind](rng)
    if pa.types.is_struct(kind):
        return {field.name: random_value(rng, field.type, longest) for field in kind}
    length = getattr(kind, "list_size", rng.randint(0, longest))
    return [random_value(rng, kind.value_type, longest) for _ in range(length)]


def scattered(chunks):
    stored = Stored(pa.chunked_array(chunks))
    return Scattered(stored.data, stored.bounds)


@pytest.mark.parametrize("seed", range(150))
def test_equals_take_over_sliced_and_empty_chunks(seed):
    rng = random.Random(seed)
    kind = random_type(rng, seed % 4)
    chunks = [
        pa.array([random_value(rng, kind, rng.choice([0, 3, 3])) for _ in range(size + 2)], kind).slice(1, size)
        for size in [*rng.choices([0, 1, 5], k=4), 2]
    ]
    expected, column = pa.chunked_array(chunks).to_pylist(), scattered(chunks)
    for count in (1, 3, 40):
        rows = rng.choices(range(len(expected)), k=count)
        gathered = column.gather(np.array(rows, np.uint32))
        gathered.validate(full=True)
        assert gathered.type == kind
        assert gathered.to_pylist() == [expected[row] for row in rows]
        dense = column.dense(np.array(rows))
        assert dense is None or dense.tolist() == gathered.to_pylist()


def test_dense_rows():
    column = scattered([pa.array([[1, 2], [3]], pa.list_(pa.uint8())), pa.array([[255, 5]], pa.list_(pa.uint8()))])
    assert column.dense(np.array([2, 0])).tolist() == [[255, 5], [1, 2]]
    assert column.dense(np.array([1, 1])).tolist() == [[3], [3]]
    assert column.dense(np.array([0, 1])) is None


@pytest.mark.parametrize("values", [[True, False], [1, None], [[1], [None]], [{"a": "x"}, {"a": None}], [None, None]])
def test_bits_are_left_to_another_way(values):
    assert scattered([pa.array(values)]).gather(np.array([1, 0])) is None


def test_more_than_32_bit_offsets_hold_is_left_to_another_way():
    assert scattered([pa.array(["x" * 2**20])]).gather(np.zeros(2**11, np.int64)) is None


@pytest.mark.parametrize("middle", [-5, 10**9])
def test_damaged_offsets_are_never_followed(middle):
    offsets = pa.py_buffer(np.array([0, middle, 4], np.int32))
    damaged = pa.Array.from_buffers(pa.string(), 2, [None, offsets, pa.py_buffer(b"abcd")])
    for row in (0, 1):
        with pytest.raises(DamagedDataError):
            scattered([damaged]).gather(np.array([row]))
