"""Reading a text file as blocks of UTF-8, and saying where in it something is wrong.

Readers work on byte offsets alone. Lines are counted only for a message, by reading the file again up to the offset.
"""

import codecs
import io
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise

from arrowset.errors import ArgumentError, LimitError, ParseError, listed
from arrowset.io.datafile import DataFile
from arrowset.io.readers import limits
from arrowset.io.readers.source import FileSource, Span

_NAMED_LINES = 5
_ENCODING_REMEDY = 'Name the encoding, such as encoding="cp1252" or "utf-16", or pass encoding_errors="replace".'


@dataclass(frozen=True, kw_only=True)
class DecodingSource(FileSource):
    """The base of the readers of text formats."""

    encoding: str | None = None
    encoding_errors: str | None = None

    def __post_init__(self) -> None:
        try:
            codecs.lookup(self.encoding or "utf-8")
            codecs.lookup_error(self.encoding_errors or "strict")
        except LookupError as error:
            raise ArgumentError(f"Cannot decode the files: {error}.") from None

    @property
    def _is_utf8(self) -> bool:
        """Whether the bytes of a file are taken as they are, to be checked by the parser."""
        utf8 = codecs.lookup(self.encoding or "utf-8").name in ("utf-8", "utf-8-sig")
        return utf8 and self.encoding_errors in (None, "strict")

    @contextmanager
    def _open(self, span: Span, block_bytes: int | None = None) -> Iterator["Cursor"]:
        with span.file.open() as stream:
            if span.start:
                stream.seek(span.start)
            if self._is_utf8:
                yield Cursor(self, span, stream.read, block_bytes)
                return
            try:
                text = io.TextIOWrapper(stream, self.encoding or "utf-8", self.encoding_errors, newline="")
                yield Cursor(self, span, lambda size: text.read(size).encode(), block_bytes)
            except UnicodeError as error:
                problem = f"the file is not in the encoding {self.encoding!r} ({error})"
                raise ParseError(f"{span.file.name}: {problem}. {_ENCODING_REMEDY}") from None

    def _can_seek(self, file: DataFile) -> bool:
        """Whether an offset in the text is an offset in a local file."""
        return self._is_utf8 and file.local is not None

    def _split_at_lines(self, file: DataFile, piece_bytes: int) -> list[Span]:
        starts = [0]
        with file.open() as stream:
            for offset in even_offsets(file, piece_bytes):
                stream.seek(offset)
                if offset >= starts[-1] and stream.readline(limits.BLOCK_BYTES).endswith(b"\n"):
                    starts.append(stream.tell())
        return spans_from(file, starts)


def even_offsets(file: DataFile, piece_bytes: int) -> list[int]:
    """The offsets that cut a file into equal parts of at most `piece_bytes`. Their number is even, as that of cores."""
    count = -(-file.size // (2 * piece_bytes)) * 2
    return [file.size * part // count for part in range(1, count)]


def spans_from(file: DataFile, starts: list[int]) -> list[Span]:
    """The spans of a plain file that begin at the given byte offsets."""
    return [Span(file, stop - start, start, stop) for start, stop in pairwise([*starts, file.size]) if start < stop]


class Cursor:
    """A moving window on a span. `data[position:]` is not yet consumed, and `final` says that nothing follows it."""

    def __init__(self, source: DecodingSource, span: Span, read: Callable[[int], bytes], block: int | None) -> None:
        self.file = span.file
        self.data = b""
        self.position = 0
        self.offset = span.start
        self.final = False
        self._source = source
        self._stop = span.stop
        self._read = read
        self._block = block or limits.BLOCK_BYTES
        self.fill()
        if span.start == 0:
            self._skip_mark()

    def _skip_mark(self) -> None:
        while len(self.data) < 4 and not self.final:
            self.fill()
        if self.data.startswith(codecs.BOM_UTF8):
            self.position = len(codecs.BOM_UTF8)
        elif self._source.encoding is None and b"\0" in self.data[:4]:
            raise self.error(0, f"found a zero byte, as in UTF-16 text or a binary file. {_ENCODING_REMEDY}")

    def fill(self) -> None:
        """Drop what is consumed and read on. The window grows fourfold while a record does not fit."""
        rest = self.data[self.position :]
        if len(rest) > limits.MAX_RECORD_BYTES:
            raise self.too_large(self.position)
        self.offset += self.position
        size = max(self._block, min(3 * len(rest), limits.MAX_RECORD_BYTES + 1 - len(rest)))
        left = None if self._stop is None else self._stop - self.offset - len(rest)
        new = self._read(left if left is not None and left < size + self._block else size)
        if len(new) == left:
            self.final = True
        elif len(new) < size:
            more = self._read(1)
            self.final = not more
            new += more
        self.data, self.position = rest + new, 0

    def blocks(self) -> Iterator[None]:
        """Step through the span. At each step, move `position` past the whole records in the window."""
        while True:
            if self.position < len(self.data):
                yield
            if self.final:
                return
            self.fill()

    def lines_end(self) -> int:
        """Where the last whole line in the window ends. A last carriage return may be half of a line end."""
        if self.final:
            return len(self.data)
        feed = self.data.rfind(b"\n", self.position)
        return max(feed + 1, self.data.rfind(b"\r", max(feed, self.position), -1) + 1, self.position)

    def decode(self, start: int, stop: int) -> str:
        """A part of the window as a string."""
        try:
            return str(memoryview(self.data)[start:stop], "utf-8")
        except UnicodeDecodeError as error:
            at = start + error.start
            raise self.error(at, f"the byte 0x{self.data[at]:02x} is not UTF-8. {_ENCODING_REMEDY}") from None

    def line(self, offset: int) -> int:
        """The number of the line that holds an offset of the file's text."""
        number = 1
        with self._source._open(Span(self.file, 0), self._block) as other:
            while True:
                done = other.final or other.offset + len(other.data) > offset
                stop = offset - other.offset if done else len(other.data) - other.data.endswith(b"\r")
                passed = other.data[:stop]
                number += passed.count(b"\n") + passed.count(b"\r") - passed.count(b"\r\n")
                if done:
                    return number
                other.position = stop
                other.fill()

    def place(self, position: int) -> str:
        """The file and line of a position in the window."""
        line = self.line(self.offset + position) if self.offset + position else 1
        return f"{self.file.name}, line {line}"

    def error(self, position: int, problem: str) -> ParseError:
        """The error for a problem at a position in the window."""
        return ParseError(f"{self.place(position)}: {problem}")

    def too_large(self, position: int) -> LimitError:
        """The error for a record that starts at `position` and is past the limit."""
        return LimitError(
            f"{self.place(position)}: this record is larger than the limit of {limits.MAX_RECORD_BYTES >> 20} MiB. "
            "Look for a quote or bracket that is never closed, or split the record. "
            "Rows inside one JSON object are read with field=."
        )


class BadLines:
    """Raises for a malformed record, or counts it for one report at the end of the file."""

    def __init__(self, cursor: Cursor, policy: str) -> None:
        self._cursor = cursor
        self._policy = policy
        self._count = 0
        self._offsets: list[int] = []
        self._first_problem = ""

    @staticmethod
    def check_policy(policy: str) -> None:
        """Refuse an unknown value of `on_bad_lines`."""
        if policy not in (known := ("error", "warn", "skip")):
            raise ArgumentError(f"on_bad_lines={policy!r} is not one of {listed(known)}.")

    def add(self, position: int, problem: str, remedy: str) -> None:
        """Deal with a malformed record at a position in the window."""
        if self._policy == "error":
            raise self._cursor.error(position, f'{problem}. {remedy}, or pass on_bad_lines="skip".')
        self._count += 1
        self._first_problem = self._first_problem or problem
        if self._count <= _NAMED_LINES:
            self._offsets.append(self._cursor.offset + position)

    def report(self) -> None:
        """Warn of what was skipped."""
        if self._count:
            lines = ", ".join(str(self._cursor.line(offset)) for offset in self._offsets)
            more = " and more" if self._count > _NAMED_LINES else ""
            noun = "line" if self._count == 1 else "lines"
            warnings.warn(
                f"{self._cursor.file.name}: skipped {self._count} bad {noun} ({noun} {lines}{more}). "
                f"In the first, {self._first_problem}.",
                stacklevel=1,
            )
