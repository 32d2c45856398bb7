"""The fast route for JSON Lines: Arrow's parser, and the proof that it changed nothing.

Left alone it turns date-like strings into timestamps, rounds large integers to floats, fills absent keys of nested
objects with nulls, and ignores where lines end. A block in which any of that may have happened is left to Python.
"""

import re

import numpy as np
import pyarrow as pa
import pyarrow.json

from arrowset.io.readers.json.scan import marks_of
from arrowset.io.readers.positions import counts_in, line_bounds, positions_in
from arrowset.schema.arrays import to_numpy
from arrowset.schema.base import MAX_DEPTH

_EXACT_IN_FLOAT = 2**53
_READING = pyarrow.json.ReadOptions(use_threads=False, block_size=1 << 30)
_OPENS_OBJECT = re.compile(rb"\s*+\{")
_DATE = re.compile(rb'"\d{4}-\d\d-\d\d')
_ENDS_KEY = np.array([code > 127 or chr(code).isalnum() for code in range(256)])
_HEAD_BYTES = 1 << 12
_PROBED_BYTES = 1 << 15
_LONGEST_CHECKED = 16 << 20
_SAFE_DEPTH = 500
"""Arrow's parser recurses, and crashes on nesting far deeper than this."""


def parse(text: memoryview, blank_lines: bool) -> pa.Table | None:
    """The table for JSON Lines, or None if it cannot be shown to be exact."""
    if len(text) > 32 * _PROBED_BYTES:  # What sends a block to Python mostly shows in its first lines.
        head = bytes(text[:_PROBED_BYTES]).rpartition(b"\n")[0]
        if head.count(b"{") > head.count(b"\n") + 1 and parse(memoryview(head), blank_lines) is None:
            return None
    bounds = line_bounds(text)
    lengths = np.diff(bounds)
    if not _OPENS_OBJECT.match(text) or _may_nest_deeply(text, bounds, lengths):
        return None
    try:
        table = _with_dates_as_text(pa.py_buffer(text), bounds)
        # A line of two bytes is blank or {}. If it is the latter, the numbers differ.
        lines = np.count_nonzero(lengths > 2) if blank_lines else len(lengths)
        if len(table) != lines or not table.num_columns:
            return None
        nulls = sum(_nulls_in_objects(chunk, 1) for column in table.columns for chunk in column.chunks)
        return table if not nulls or _are_written(text, nulls, table) else None
    except (pa.ArrowException, UnicodeError):
        return None


def _may_nest_deeply(text: memoryview, bounds: np.ndarray, lengths: np.ndarray) -> bool:
    if lengths.max() <= _SAFE_DEPTH:
        return False
    if lengths.max() > _LONGEST_CHECKED:
        return True
    opening = counts_in(np.frombuffer(text, np.uint8), lambda part: part | 0x20 == ord("{"), bounds)  # Also [.
    if opening.max() <= _SAFE_DEPTH:
        return False
    return bool(marks_of(text, 0, len(text)).depths.max(initial=0) > _SAFE_DEPTH)


def _read(data: pa.Buffer, schema: pa.Schema | None = None) -> pa.Table:
    return pyarrow.json.read_json(data, _READING, pyarrow.json.ParseOptions(explicit_schema=schema))


def _with_dates_as_text(data: pa.Buffer, bounds: np.ndarray) -> pa.Table:
    """Only a given schema stops the reading of timestamps. One from the first lines often saves a second pass."""
    head = int(bounds[min(int(np.searchsorted(bounds, _HEAD_BYTES)), len(bounds) - 1)])
    if head < len(data) // 8 and _DATE.search(data, 0, _HEAD_BYTES):
        try:
            table = _read(data, _without_timestamps(_read(data[:head]).schema))
        except pa.ArrowInvalid:
            table = _read(data)
    else:
        table = _read(data)
    schema = _without_timestamps(table.schema)
    return table if schema.equals(table.schema) else _read(data, schema)


def _without_timestamps(schema: pa.Schema) -> pa.Schema:
    def plain(kind: pa.DataType) -> pa.DataType:
        if isinstance(kind, pa.StructType):
            return pa.struct([(field.name, plain(field.type)) for field in kind])
        if isinstance(kind, pa.ListType):
            return pa.list_(plain(kind.value_type))
        return pa.string() if isinstance(kind, pa.TimestampType) else kind

    return pa.schema([(field.name, plain(field.type)) for field in schema])


def _nulls_in_objects(values: pa.Array, depth: int) -> int:
    """How many keys of nested objects are null. Raises for values that may not be what was written."""
    if values.type.num_fields and depth > MAX_DEPTH:
        raise pa.ArrowInvalid
    if isinstance(values, pa.ListArray):
        values.validate()
        return _nulls_in_objects(values.values, depth + 1)
    if isinstance(values, pa.StructArray):
        fields = values.flatten()
        return sum(field.null_count - values.null_count + _nulls_in_objects(field, depth + 1) for field in fields)
    if isinstance(values, pa.DoubleArray):
        numbers = to_numpy(values.drop_null() if values.null_count else values)
        if not max(-numbers.min(initial=0), numbers.max(initial=0)) < _EXACT_IN_FLOAT:
            raise pa.ArrowInvalid
    if isinstance(values, pa.StringArray):
        values.validate(full=True)
    return 0


def _are_written(text: memoryview, nested_nulls: int, table: pa.Table) -> bool:
    """Whether each null in a nested object stands in the text, and is not an absent key.

    A quote after a letter ends a string, and a colon after it makes that a key. Other spellings are not counted.
    """
    data = np.frombuffer(text, np.uint8)
    colons = positions_in(data, lambda part: part == ord(":"))
    after = np.where(data.take(colons + 1, mode="clip") == ord(" "), colons + 2, colons + 1)
    colons = colons[data.take(after, mode="clip") == ord("n")]
    colons = colons[(data[colons - 1] == ord('"')) & _ENDS_KEY[data[colons - 2]]]
    if len(colons) == nested_nulls + sum(column.null_count for column in table.columns):
        return True
    marks = marks_of(text, 0, len(text))
    return int(np.count_nonzero(marks.depths[np.searchsorted(marks.positions, colons) - 1] > 1)) == nested_nulls
