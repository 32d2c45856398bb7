"""Giving a column of CSV cells its type.

A set of flags records which kinds of cell a column holds, and the type follows from the flags alone. Flags are
joined with `|`, so the type does not depend on where blocks and files end. A cell counts as a number only
if nothing is lost by that: a leading zero, a plus sign or too many digits make it text.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arrowset.schema.arrays import from_numpy, strings_of, to_numpy
from arrowset.table import buffers

MARKER, BOOLEAN, INTEGER, FLOAT, TEXT = 1, 2, 4, 8, 16
_NEGATIVE, _PAST_FLOAT, _PAST_INT64 = 32, 64, 128

MARKERS = (
    *("", "NA", "N/A", "n/a", "#N/A", "#N/A N/A", "#NA", "<NA>", "NULL", "null", "None"),
    *("NaN", "nan", "-NaN", "-nan", "1.#IND", "-1.#IND", "1.#QNAN", "-1.#QNAN"),
)
_EXACT_IN_FLOAT = 2**53
_NUMBER = re.compile(r"-?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[-+]?[0-9]+)?|-?inf(?:inity)?", re.IGNORECASE)
_PROBED_CELLS = 8
_SHORT_COLUMN = 10_000


@cache
def type_of(flags: int) -> pa.DataType:
    """The type of a column that holds the given kinds of cell."""
    clashes = (BOOLEAN | INTEGER, BOOLEAN | FLOAT, FLOAT | _PAST_FLOAT, _NEGATIVE | _PAST_INT64, TEXT)
    if flags == MARKER or any(flags & clash == clash for clash in clashes):
        return pa.string()
    if flags & FLOAT:
        return pa.float64()
    if flags & INTEGER:
        return pa.uint64() if flags & _PAST_INT64 else pa.int64()
    return pa.bool_() if flags & BOOLEAN else pa.null()


def is_text(flags: int) -> bool:
    """Whether a column that holds the given kinds of cell is one of strings."""
    return bool(type_of(flags) == pa.string())


def first_number(cells: pa.Array) -> int:
    """The flag of the first cell if it is plainly a number, and else 0."""
    cell = cells[0].as_py() if len(cells) else None
    return 0 if cell is None or not _NUMBER.fullmatch(cell) else FLOAT if "." in cell else INTEGER


@dataclass(frozen=True)
class Spelling:
    """How a file writes numbers, truth values and missing values."""

    decimal: str
    thousands: str | None
    markers: tuple[str, ...]
    true_values: tuple[str, ...]
    false_values: tuple[str, ...]

    def parse(self, cells: pa.Array, known: int = 0) -> tuple[int, pa.Array]:
        """The flags of `cells` joined with those `known`, and the values in the type that the flags give."""
        if known != MARKER and is_text(known):
            return known, cells
        flags, values = self._narrowest(cells, bool(known & FLOAT))
        flags |= known
        kind = type_of(flags)
        if kind == pa.string():
            return flags, cells
        if values.null_count == len(values):
            return flags, pa.nulls(len(values), kind)
        return flags, values if values.type == kind else values.cast(kind)

    def parse_alike(self, columns: Mapping[str, pa.Array], known: Mapping[str, int]) -> dict[str, pa.Array]:
        """The values of the columns that keep the numeric type `known` of them. Some may be left out.

        The columns of one type are parsed as one array: in a wide table, the calls would cost more than the work.
        """
        groups: dict[int, list[str]] = {}
        for name, cells in columns.items():
            if len(cells) < _SHORT_COLUMN and known.get(name, 0) & (INTEGER | FLOAT) and not is_text(known[name]):
                groups.setdefault(known[name], []).append(name)
        parsed: dict[str, pa.Array] = {}
        for flags, names in groups.items():
            values = self.parse(pa.concat_arrays([columns[name] for name in names]), flags)[1]
            if values.type == type_of(flags):
                rows = len(values) // len(names)
                parsed |= {name: values.slice(number * rows, rows) for number, name in enumerate(names)}
        return parsed

    def _narrowest(self, cells: pa.Array, floats: bool) -> tuple[int, pa.Array]:
        if cells.null_count == len(cells):
            return 0, cells
        probe = [cell for cell in cells[:_PROBED_CELLS].to_pylist() if cell is not None]
        plain = self.decimal == "." and not (self.thousands or self.true_values or self.false_values)
        if plain and all(map(_NUMBER.fullmatch, probe)):
            floats = floats or any("." in cell for cell in probe)
            if numbers := _as_numbers(cells, floats):
                return numbers
        elif plain and any(self._is_text(cell.strip()) for cell in probe):
            return TEXT, cells
        cleaned = self.cleaned(cells)
        marker = MARKER if cleaned.null_count > cells.null_count else 0
        if cleaned.null_count == len(cells):
            return marker, cleaned
        flags, values = self._as_booleans(cleaned) or _as_numbers(self.standard(cleaned), floats) or (TEXT, cells)
        return flags | marker, values

    def _is_text(self, cell: str) -> bool:
        return not (cell in self.markers or cell.lower() in ("true", "false") or _NUMBER.fullmatch(cell))

    def cleaned(self, cells: pa.Array) -> pa.Array:
        """The cells without the spaces around them, and null where they mark a missing value."""
        return without(pc.ascii_trim_whitespace(cells), self._markers)

    def standard(self, cells: pa.Array) -> pa.Array:
        """Numbers with a decimal point and without grouping. What is not written in this spelling stays no number."""
        if self.thousands:
            mark, point = re.escape(self.thousands), re.escape(self.decimal)
            grouped = pc.match_substring_regex(cells, rf"^-?\d{{1,3}}({mark}\d\d\d?)*{mark}\d\d\d({point}\d*)?$")
            cells = pc.if_else(grouped, pc.replace_substring(cells, self.thousands, ""), cells)
        if self.decimal != ".":
            cells = pc.replace_substring(pc.replace_substring(cells, ".", ".."), self.decimal, ".")
        return cells

    def _as_booleans(self, cells: pa.Array) -> tuple[int, pa.Array] | None:
        true, false = (pc.is_in(cells, words) for words in self._truth_words)
        if true.true_count + false.true_count + cells.null_count < len(cells):
            return None
        return BOOLEAN, pc.if_else(cells.is_valid(), true, pa.nulls(len(cells), pa.bool_()))

    @cached_property
    def _markers(self) -> pa.Array:
        return words_array(self.markers)

    @cached_property
    def _truth_words(self) -> tuple[pa.Array, pa.Array]:
        true, false = ("True", "TRUE", "true", *self.true_values), ("False", "FALSE", "false", *self.false_values)
        return words_array(true), words_array(false)


def words_array(words: tuple[str, ...]) -> pa.Array:
    """The words as an Arrow array."""
    return strings_of([word.encode() for word in words])


def without(cells: pa.Array, words: pa.Array) -> pa.Array:
    """The cells, with null in place of the given words."""
    found = pc.is_in(cells, words)
    return pc.if_else(found, pa.nulls(len(cells), cells.type), cells) if found.true_count else cells


def _as_numbers(cells: pa.Array, floats: bool) -> tuple[int, pa.Array] | None:
    for kind in (pa.float64(),) if floats else (pa.int64(), pa.float64()):
        try:
            values = cells.cast(kind)
        except pa.ArrowInvalid:
            continue
        if _has_prefix(cells):
            return TEXT, cells
        return _check_floats(cells, values) if kind == pa.float64() else (_integer_flags(values), values)
    return None


def _has_prefix(cells: pa.Array) -> bool:
    """Whether a number starts with a plus sign or a needless zero, as in +49, 007 and 0x1F."""
    offsets = np.asarray(buffers.offsets(cells))
    text = np.frombuffer(cells.buffers()[2], np.uint8)
    starts = offsets[:-1]
    first = text.take(starts, mode="clip")
    if (minus := first == ord("-")).any():
        starts = starts + minus
        first = text.take(starts, mode="clip")
    second = text.take(starts + 1, mode="clip")
    zero = (first == ord("0")) & (second != ord(".")) & (second | 0x20 != ord("e"))
    found = (zero | (first == ord("+"))) & (offsets[1:] - starts > 1)
    return bool(found.any() and (not cells.null_count or cells.filter(from_numpy(found)).drop_null()))


def _integer_flags(values: pa.Array) -> int:
    numbers = to_numpy(values.drop_null() if values.null_count else values)
    low, high = int(numbers.min()), int(numbers.max())
    return INTEGER | (_NEGATIVE if low < 0 else 0) | (_PAST_FLOAT if max(-low, high) > _EXACT_IN_FLOAT else 0)


def _check_floats(cells: pa.Array, values: pa.Array) -> tuple[int, pa.Array] | None:
    """Look again at the few values that may not be what was written."""
    doubtful = ~(np.abs(to_numpy(values)) < _EXACT_IN_FLOAT)
    if not doubtful.any():
        return FLOAT, values
    written, numbers = (array.filter(from_numpy(doubtful)).drop_null() for array in (cells, values))
    if pc.is_nan(numbers).true_count:
        return None
    if pc.is_inf(numbers).true_count > pc.match_substring(written, "inf", ignore_case=True).true_count:
        return TEXT, cells
    whole = written.filter(pc.match_substring_regex(written, r"^-?\d+$")).to_pylist()
    if all(len(cell) < 20 and abs(int(cell)) <= _EXACT_IN_FLOAT for cell in whole):
        return FLOAT, values
    try:
        return INTEGER | _PAST_FLOAT | _PAST_INT64, cells.cast(pa.uint64())
    except pa.ArrowInvalid:
        return TEXT, cells
