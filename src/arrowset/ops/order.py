"""The stable order of a table in memory.

Arrow's sort compares rows one pair at a time. NumPy sorts plain integers many times faster, so each row is first given
one 64-bit number: as many leading bits of its keys as fit, then its row number. Only the rows whose leading bits tie
go on to Arrow.
"""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from arrowset.config import cpu_count
from arrowset.schema.arrays import from_numpy, to_numpy
from arrowset.schema.base import Values
from arrowset.table.buffers import BINARIES, BOOL, NUMBERS, STRINGS, mask_of, offsets
from arrowset.table.gather import join
from arrowset.table.selection import IndexArray, as_array, as_slice, in_ranges

_LEAST_ROWS = 2000
_LEAST_ROWS_A_THREAD = 20_000
_BLOCK_ROWS = 1 << 15  # So that temporary arrays stay in the processor's cache.
_WORD = 8

Codes = NDArray[np.uint64]


class SortKey(NamedTuple):
    column: str
    descending: bool


def stable_order(table: pa.Table, keys: Sequence[SortKey], nulls_first: bool) -> IndexArray:
    """The rows of `table` in sorted order. Equal rows keep their order, in either direction."""
    row_bits = table.num_rows.bit_length()
    codes, settled = None, 0
    free_bits = 64 - row_bits
    for key in keys if table.num_rows >= _LEAST_ROWS else ():
        if (coded := _ranked(table.column(key.column), key.descending, nulls_first, free_bits)) is None:
            break
        more, bits, exact = coded
        if codes is not None:
            more |= np.left_shift(codes, np.uint64(bits), out=codes)
        codes = more
        free_bits -= bits
        if not exact:
            break
        settled += 1
    if codes is None:
        return _arrow_order(table, keys, nulls_first)
    codes <<= np.uint64(row_bits)
    for rows in in_ranges(len(codes), _BLOCK_ROWS):
        codes[as_slice(rows)] |= as_array(rows).view(np.uint64)
    codes.sort()
    order = np.bitwise_and(codes, np.uint64((1 << row_bits) - 1), out=codes if settled == len(keys) else None)
    if settled < len(keys):
        codes >>= np.uint64(row_bits)
        _settle_ties(order.view(np.int64), codes, table, keys, nulls_first)
    return order.view(np.int64)


def _ranked(column: Values, descending: bool, nulls_first: bool, free_bits: int) -> tuple[Codes, int, bool] | None:
    """Codes for one key within `free_bits`, the bits that they take, and whether they tie only for equal values."""
    array = join([column])
    if not isinstance(array, pa.Array) or (coded := _codes(array)) is None:
        return None
    codes, exact = coded
    if descending:
        np.invert(codes, out=codes)
    codes -= codes.min()
    bits = int(codes.max()).bit_length()
    if bits > free_bits:
        codes >>= np.uint64(bits - free_bits)
    if (missing := _missing(array)) is not None:  # Tied with the rows at their end, and then placed by Arrow.
        codes[missing] = 0 if nulls_first else codes.max()
    return codes, min(bits, free_bits), exact and bits <= free_bits and missing is None


def _settle_ties(order: IndexArray, codes: Codes, table: pa.Table, keys: Sequence[SortKey], nulls_first: bool) -> None:
    as_next = np.append(codes[1:] == codes[:-1], False)
    tied = np.flatnonzero(as_next | np.roll(as_next, 1))
    if not len(tied):
        return
    threads = max(min(cpu_count(), len(tied) // _LEAST_ROWS_A_THREAD), 1)
    tied_codes = codes[tied]
    cuts = tied_codes.searchsorted(tied_codes[np.arange(threads) * len(tied) // threads])

    def settle(places: IndexArray) -> None:
        rows = order[places]
        order[places] = rows[_arrow_order(table.take(from_numpy(rows)), keys, nulls_first)]

    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(settle, [tied[start:stop] for start, stop in pairwise([*cuts, len(tied)])]))


def _arrow_order(table: pa.Table, keys: Sequence[SortKey], nulls_first: bool) -> IndexArray:
    import pyarrow.compute as pc

    nulls = "at_start" if nulls_first else "at_end"
    # By position, since Arrow reads a name with a leading dot as a path.
    sort_keys = [
        (pc.field(table.schema.get_field_index(column)), "descending" if descending else "ascending", nulls)
        for column, descending in keys
    ]
    return to_numpy(pc.sort_indices(table, sort_keys=sort_keys)).view(np.int64)


def _missing(array: pa.Array) -> NDArray[np.bool_] | None:
    if not array.null_count and not pa.types.is_floating(array.type):
        return None
    mask = mask_of(array.is_null(nan_is_null=True))
    return mask if mask.any() else None


def _codes(array: pa.Array) -> tuple[Codes, bool] | None:
    """Numbers that never order two values the wrong way round, and whether they tie only for equal values."""
    if array.type.id in STRINGS + BINARIES:
        return _leading_bytes(array), False
    if array.type.id == BOOL:
        return mask_of(array).astype(np.uint64), True
    if pa.types.is_temporal(array.type) and array.type.bit_width <= 64:
        array = array.view(pa.int64() if array.type.bit_width == 64 else pa.int32())
    if array.type.id not in NUMBERS:
        return None
    values = to_numpy(array)
    unsigned = np.dtype(f"u{values.itemsize}")
    sign = unsigned.type(1 << (8 * values.itemsize - 1))
    if values.dtype.kind == "f":
        with np.errstate(invalid="ignore"):
            bits = (values + 0).view(f"i{values.itemsize}")  # Adding zero turns -0.0 into 0.0, which it equals.
        values = bits.view(unsigned) ^ ((bits >> (8 * values.itemsize - 1)).view(unsigned) | sign)
    elif values.dtype.kind == "i":
        values = values.view(unsigned) ^ sign
    return values.astype(np.uint64, copy=not values.flags.owndata), True


def _leading_bytes(array: pa.Array) -> Codes:
    """The first eight bytes of each string, after those that all of them share."""
    bounds = np.asarray(offsets(array))
    data = array.buffers()[2] or b""
    if len(data) < _WORD:
        data = bytes(data).ljust(_WORD)
    words = np.ndarray(len(data) - _WORD + 1, ">u8", data, strides=(1,))
    masks = np.array([(1 << 64) - (1 << 8 * (_WORD - size)) for size in range(_WORD + 1)], np.uint64)
    codes, skipped, shortest = np.empty(len(array), np.uint64), 0, int(np.diff(bounds).min())
    while True:
        for rows in in_ranges(len(array), _BLOCK_ROWS):
            starts = bounds[rows.start : rows.stop].astype(np.int64) + skipped
            inside = np.minimum(starts, len(words) - 1)  # A word that would pass the end is read earlier, and shifted.
            block = words[inside].astype(np.uint64) << (8 * (starts - inside)).view(np.uint64)
            codes[as_slice(rows)] = block & masks[np.minimum(bounds[rows.start + 1 : rows.stop + 1] - starts, _WORD)]
        shared = min((64 - int(codes.min() ^ codes.max()).bit_length()) // 8, shortest - skipped)
        if not shared:
            return codes
        skipped += shared
