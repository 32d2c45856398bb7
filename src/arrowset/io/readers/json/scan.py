"""Finding the rows of a JSON document without parsing it, so that its size does not matter.

The brackets and commas outside strings are found on arrays. The rows are then handed on as JSON Lines of the same
length as the text that they come from, so that a position in them is still a position in the file.
"""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from arrowset.errors import LimitError, ParseError, listed
from arrowset.io.readers import limits
from arrowset.io.readers.cursor import Cursor
from arrowset.io.readers.json.values import TOO_DEEP
from arrowset.io.readers.positions import positions_in
from arrowset.schema.base import MAX_DEPTH

_SPACE = re.compile(rb"[ \t\r\n]*+")
_KEY = re.compile(rb'("(?:[^"\\]++|\\.)*+")\s*+:\s*+(?=.)', re.DOTALL)
_FIRST_WINDOW = 1 << 12
_CUT_SHORT = "the file ends before this value does. It may be cut short, or have a quote or bracket too few."


class Lines(NamedTuple):
    """Rows, one a line, and the position of the first in the cursor's window."""

    text: memoryview
    start: int


class Marks(NamedTuple):
    """The brackets and commas outside strings: where they are, which they are, and the depth after each."""

    positions: np.ndarray
    characters: np.ndarray
    depths: np.ndarray


def marks_of(data: bytes | memoryview, start: int, stop: int) -> Marks:
    """The marks of `data[start:stop]`, which begins outside any string."""
    text = np.frombuffer(data, np.uint8, stop - start, start)
    positions = positions_in(text, _is_mark)
    if len(escaped := _escapes(text) + 1):
        escaped = escaped[text.take(escaped, mode="clip") == ord('"')]
        positions = np.delete(positions, np.searchsorted(positions, escaped))
    characters = text[positions]
    quotes = characters == ord('"')
    outside = np.flatnonzero(~(np.logical_xor.accumulate(quotes) | quotes))
    characters = characters[outside]
    steps = (characters | 0x20 == ord("{")).view(np.int8) - (characters | 0x20 == ord("}")).view(np.int8)
    return Marks(positions[outside] + start, characters, np.cumsum(steps, dtype=np.int32))


def _is_mark(text: np.ndarray) -> Any:
    folded = text | 0x20  # [ becomes {, and ] becomes }.
    return (folded == ord("{")) | (folded == ord("}")) | (text == ord(",")) | (text == ord('"'))


def _marks_in(cursor: Cursor, stop: int) -> Marks:
    """The marks from the cursor on. Nesting that never ends is refused here, before the window grows for it."""
    marks = marks_of(cursor.data, cursor.position, stop)
    if len(too_deep := np.flatnonzero(marks.depths > 2 * MAX_DEPTH)):
        raise LimitError(f"{cursor.place(int(marks.positions[too_deep[0]]))}: {TOO_DEEP}")
    return marks


def _escapes(text: np.ndarray) -> np.ndarray:
    """The backslashes that are not themselves escaped."""
    slashes = positions_in(text, lambda part: part == ord("\\"))
    numbers = np.arange(len(slashes))
    run_starts = np.maximum.accumulate(np.where(np.diff(slashes, prepend=-2) == 1, 0, numbers))
    return np.compress((numbers - run_starts) & 1 == 0, slashes)


def next_byte(cursor: Cursor) -> bytes:
    """Consume spaces and line ends, and return the byte after them. It is empty at the end of the file."""
    for _ in cursor.blocks():
        spaces = _SPACE.match(cursor.data, cursor.position)
        assert spaces is not None
        cursor.position = spaces.end()
        if cursor.position < len(cursor.data):
            break
    return cursor.data[cursor.position : cursor.position + 1]


def _as_lines(cursor: Cursor, stop: int, ends: np.ndarray) -> Lines:
    """The window up to `stop`, with line feeds at `ends` alone. A tab, like a line feed, is illegal in a string."""
    text = np.frombuffer(cursor.data, np.uint8, stop - cursor.position, cursor.position).copy()
    np.putmask(text, (text == ord("\n")) | (text == ord("\r")), ord("\t"))
    text[ends - cursor.position] = ord("\n")
    return Lines(text.data, cursor.position)


def array_items(cursor: Cursor) -> Iterator[Lines]:
    """Consume the array that opens at the cursor."""
    cursor.position += 1
    if next_byte(cursor) == b"]":
        cursor.position += 1
        return
    for _ in cursor.blocks():
        positions, characters, depths = _marks_in(cursor, len(cursor.data))
        closing = np.flatnonzero(depths < 0)[:1]
        ends = np.flatnonzero((depths == 0) & (characters == ord(",")))
        if len(closing):
            ends = np.append(ends[ends < closing[0]], closing)
        if len(ends):
            stop = int(positions[ends[-1]]) + 1
            yield _as_lines(cursor, stop, positions[ends])
            cursor.position = stop
        if len(closing):
            if characters[closing[0]] != ord("]"):
                raise cursor.error(cursor.position - 1, "found a } where the array should close with ].")
            return
    next_byte(cursor)
    raise cursor.error(cursor.position, _CUT_SHORT)


def objects(cursor: Cursor) -> Iterator[Lines]:
    """Consume one or more objects that each run over several lines."""
    for _ in cursor.blocks():
        positions, characters, depths = _marks_in(cursor, len(cursor.data))
        ends = positions[(depths == 0) & (characters == ord("}"))] + 1
        if len(ends) or cursor.final:
            stop = len(cursor.data) if cursor.final else int(ends[-1])
            ends = ends[ends < stop]
            yield _as_lines(cursor, stop, ends[np.frombuffer(cursor.data, np.uint8)[ends] <= ord(" ")])
            cursor.position = stop


def find_field(cursor: Cursor, field: str) -> Iterator[None]:
    """Consume the object at the cursor, but for the value of `field`, which the caller consumes at the one step."""
    if next_byte(cursor) != b"{":
        raise cursor.error(cursor.position, f"field={field!r} needs a file that is one JSON object. Leave it out.")
    keys: list[str] = []
    cursor.position += 1
    while next_byte(cursor) != b"}":
        keys.append(_read_key(cursor))
        if keys[-1] != field:
            cursor.position = value_end(cursor, keep=False)
        elif keys.count(field) > 1:
            raise cursor.error(cursor.position, f"the key {field!r} appears twice. Rename one of them.")
        else:
            yield
        if (after := next_byte(cursor)) not in (b",", b"}"):
            raise cursor.error(cursor.position, "expected a , or } here." if after else _CUT_SHORT)
        cursor.position += after == b","
    cursor.position += 1
    if field not in keys:
        raise ParseError(f"{cursor.file.name}: there is no field {field!r}. The fields are: {listed(keys)}.")


def _read_key(cursor: Cursor) -> str:
    while not (match := _KEY.match(cursor.data, cursor.position)):
        if cursor.final or not cursor.data.startswith(b'"', cursor.position):
            raise cursor.error(cursor.position, "expected a key in double quotes, a colon and a value here.")
        cursor.fill()
    written = cursor.decode(*match.span(1))
    try:
        key: str = json.loads(written)
    except ValueError:
        raise cursor.error(cursor.position, "this key is not a JSON string.") from None
    cursor.position = match.end()
    return key


def value_end(cursor: Cursor, keep: bool) -> int:
    """Where the value at the cursor ends. Without `keep` it is consumed on the way, and may have any size."""
    window, depth = _FIRST_WINDOW, 0
    while True:
        stop = min(cursor.position + window, len(cursor.data))
        positions, characters, depths = _marks_in(cursor, stop)
        ends = positions[(depths + depth < 0) | ((depths + depth == 0) & (characters == ord(",")))]
        if len(ends):
            return int(ends[0])
        if len(positions) and not keep:
            cursor.position, depth = int(positions[-1]) + 1, depth + int(depths[-1])
        if stop < len(cursor.data):
            window = min(window * 4, 2 * limits.MAX_RECORD_BYTES)
        elif cursor.final:
            raise cursor.error(cursor.position, _CUT_SHORT)
        else:
            cursor.fill()
