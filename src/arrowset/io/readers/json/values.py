"""The exact route for JSON: Python's parser, which keeps every digit, made to refuse what it would lose."""

import json
import math
from collections import Counter
from collections.abc import Iterator
from typing import Any

from arrowset.errors import LimitError
from arrowset.schema.base import MAX_DEPTH

TOO_DEEP = f"lists and objects are nested more than {MAX_DEPTH} levels deep. Flatten them, or store them as strings."


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs):
        raise ValueError(f"the key {Counter(key for key, _ in pairs).most_common(1)[0][0]!r} appears twice")
    return found


def _float(written: str) -> float:
    if math.isinf(number := float(written)):
        raise ValueError(f"the number {written[:30]} is too large for a float")
    return number


_decode = json.JSONDecoder(object_pairs_hook=_object, parse_float=_float).raw_decode
_SPACES = " \t\r\n\ufeff"  # Files that were joined end to end keep their byte-order marks.


def values_in(text: str) -> Iterator[Any]:
    """The JSON values that follow each other in `text`. Raises ValueError."""
    position, stop = 0, len(text.rstrip(_SPACES))
    while position < stop:
        while text[position] in _SPACES:
            position += 1
        try:
            value, position = _decode(text, position)
        except RecursionError:
            raise LimitError(TOO_DEEP) from None
        yield value


def only_value(text: str) -> Any:
    """The one JSON value that `text` holds. Raises ValueError."""
    values = list(values_in(text))
    if len(values) != 1:
        raise ValueError(
            "a comma is missing between two values" if values else "a value is missing, or a comma is extra"
        )
    return values[0]


def problem_of(error: ValueError, text: str) -> tuple[int, str]:
    """The byte of `text` at which it is wrong, and how."""
    if not isinstance(error, json.JSONDecodeError):
        return len(text) - len(text.lstrip(" \t\r\n")), str(error)
    near = text[error.pos : error.pos + 20].strip()
    before = text[: error.pos] if near else text[: error.pos].rstrip()
    reason = error.msg.removesuffix(" at").removesuffix(" starting").lower()
    return len(before.encode()), f"this is not JSON ({reason} at {repr(near) if near else 'the end'})"
