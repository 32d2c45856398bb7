"""Converting a column a stretch of rows at a time: to stay within 32-bit offsets, and to name the row that fails."""

import bisect
from collections.abc import Callable
from typing import Any

import pyarrow as pa

from arrowset.errors import CastError, LimitError
from arrowset.schema.arrays import OffsetOverflow, Typed

_FAILURES = (CastError, LimitError, pa.ArrowInvalid, pa.ArrowTypeError, pa.ArrowNotImplementedError, UnicodeError)


def convert_rows(convert: Callable[[Any], Typed], rows: Any, name: str, first_row: int | None) -> list[Typed]:
    """Apply `convert` to `rows`, in as many pieces as their size needs. `first_row` is None where it is not known."""
    try:
        return [convert(rows)]
    except OffsetOverflow:
        if len(rows) < 2:
            raise LimitError(
                f"{_place(name, first_row, 0)}: one value holds more than 2**31 bytes or items. "
                "Declare the column with large_string, large_binary or LargeList."
            ) from None
    except _FAILURES as error:
        row, cause = _first_failure(convert, rows, error)
        kind = LimitError if isinstance(cause, LimitError) else CastError
        raise kind(f"{_place(name, first_row, row)}: {cause}") from None
    half = len(rows) // 2
    later = None if first_row is None else first_row + half
    return convert_rows(convert, rows[:half], name, first_row) + convert_rows(convert, rows[half:], name, later)


def _place(name: str, first_row: int | None, row: int) -> str:
    return f"Column {name!r}" if first_row is None else f"Column {name!r}, row {first_row + row}"


def _first_failure(convert: Callable[[Any], Typed], rows: Any, error: Exception) -> tuple[int, Exception]:
    """Find the row by bisection, so that the bulk conversions need not keep track of positions."""
    errors = [error]

    def fails(start: int, stop: int) -> bool:
        try:
            convert(rows[start:stop])
        except _FAILURES as found:
            errors.append(found)
            return True
        except OffsetOverflow:
            pass
        return False

    start, stop = 0, len(rows)
    while stop - start > 1:
        middle = (start + stop) // 2
        if fails(start, middle):
            stop = middle
        elif fails(middle, stop):
            start = middle
        else:  # Each half is fine alone: the row is the first that conflicts with those before it.
            start = middle + bisect.bisect(range(middle + 1, stop), False, key=lambda end: fails(start, end))
            break
    return start, errors[-1]
