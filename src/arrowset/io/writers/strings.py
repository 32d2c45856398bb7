"""Joining and escaping whole columns of text in their buffers, without a Python object for any row.

All text here is `large_string`. Arrow's `replace_substring` takes one pass for each character to be escaped, at half
a gigabyte a second. Finding them all at once with NumPy, and splicing, is some ten times faster.
"""

import functools
import itertools
from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arrowset.schema.arrays import from_numpy, string_array, strings_of, validity
from arrowset.table.buffers import Array, offsets

TEXT = pa.large_string()
_ESCAPE_BYTES = 6

_text_array = functools.partial(string_array, large=True)


def texts_of(strings: Sequence[str]) -> pa.Array:
    """An array of a few Python strings."""
    return strings_of([string.encode() for string in strings], large=True)


@functools.lru_cache(4096)
def scalar(string: str) -> pa.Scalar:
    """A constant for Arrow's kernels."""
    return texts_of([string])[0]


def joined(*parts: str | pa.Array) -> pa.Array:
    """The parts of each row end to end, and null where one of them is."""
    merged: list[pa.Scalar | pa.Array] = []
    for is_constant, group in itertools.groupby(parts, lambda part: isinstance(part, str)):
        run = list(group)
        merged += [scalar("".join(run))] if is_constant else run
    return pc.binary_join_element_wise(*merged, scalar(""))


def or_else(texts: pa.Array, stand_in: str) -> pa.Array:
    """`texts` with `stand_in` for each null."""
    return pc.coalesce(texts, scalar(stand_in)) if texts.null_count else texts


def bytes_of(texts: pa.Array) -> Array:
    """All the strings end to end, without a copy."""
    bounds = offsets(texts)
    return np.frombuffer(texts.buffers()[2] or b"", np.uint8)[bounds[0] : bounds[-1]]


def _cut(data: Array, starts: Array, stops: Array) -> pa.Array:
    """`data` in pieces, without a copy: what lies before the first span, that span, and so on by turns."""
    bounds = np.empty(2 * len(starts) + 2, np.int64)
    bounds[0], bounds[1:-1:2], bounds[2::2], bounds[-1] = 0, starts, stops, len(data)
    return _text_array(bounds, data)


def _splice(kept: pa.Array | pa.Scalar, spans: pa.Array) -> Array:
    """Pieces end to end, by turns from `kept` and from `spans`. Both are cut as by `_cut`."""
    every_other = pa.py_buffer(b"\x55" * (len(spans) // 8 + 1))
    return bytes_of(pc.if_else(pa.Array.from_buffers(pa.bool_(), len(spans), [None, every_other]), kept, spans))


class Escapes:
    """Replaces single bytes. `find` marks, in an array of bytes, exactly the keys of `replacements`."""

    def __init__(self, find: Callable[[Array], Array], replacements: dict[str, str]) -> None:
        self._find = find
        self._replacements = texts_of([replacements.get(chr(code), "") for code in range(128)])

    def __call__(self, texts: pa.Array) -> pa.Array:
        data = bytes_of(texts)
        found = np.flatnonzero(self._find(data))
        if not len(found):
            return texts
        replacements = self._replacements.take(from_numpy(data[found]))
        added = np.asarray(offsets(replacements))
        escaped = _splice(_cut(data, found, found + 1), _text_array(np.repeat(added, 2), bytes_of(replacements)))
        bounds = np.asarray(offsets(texts))
        bounds = bounds - bounds[0]
        before = found.searchsorted(bounds)
        return _text_array(bounds + added[before] - before, escaped, validity(texts))


@functools.cache
def _unit_escapes() -> Array:
    r"""The six bytes `\uXXXX` for each UTF-16 code unit."""
    table = np.empty((1 << 16, _ESCAPE_BYTES), np.uint8)
    table[:, :2] = tuple(b"\\u")
    digits = np.arange(1 << 16, dtype=">u2").tobytes().hex().encode()
    table[:, 2:] = np.frombuffer(digits, np.uint8).reshape(-1, 4)
    return table.view(f"V{_ESCAPE_BYTES}").ravel()


def ascii_json(data: Array) -> Array:
    r"""UTF-8 JSON, which begins and ends in ASCII, with `\u` escapes for all else. Each run is replaced as one."""
    if data.max(initial=0) < 0x80:
        return data
    wide = data >= 0x80
    edges = np.flatnonzero(wide[1:] != wide[:-1]) + 1
    pieces = _cut(data, edges[::2], edges[1::2])
    units = np.frombuffer(str(_splice(scalar("\0"), pieces).data, "utf-8").encode("utf-16-le"), "<u2")
    gaps = np.flatnonzero(units == 0) * _ESCAPE_BYTES
    return _splice(pieces, _cut(_unit_escapes().take(units).view(np.uint8), gaps[:-1] + _ESCAPE_BYTES, gaps[1:]))
