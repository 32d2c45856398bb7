"""Cutting CSV text into records and fields.

`Dialect.records` is the definition, in Python. `Dialect.plain_end` proves, on arrays, that a block holds
nothing on which Arrow's parser would differ from it: that parser accepts an open quote and text after a closing one.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from arrowset.io.readers.positions import positions_in

_LINE = re.compile(rb"([^\r\n]*+)(?:\r\n?|\n|\Z)")


class Record(NamedTuple):
    """The fields between two offsets, or the reason why there are none."""

    start: int
    stop: int
    fields: list[bytes]
    quoted: bool = False
    problem: str | None = None


@dataclass(frozen=True)
class Dialect:
    """How fields are written. As in pandas, a separator of several characters is a regular expression."""

    separator: str
    quote: bytes
    escape: bytes
    comment: bytes
    double_quote: bool
    skip_spaces: bool

    @cached_property
    def suits_arrow(self) -> bool:
        """Whether Arrow's parser has all the features of this dialect."""
        plain = len(self.separator.encode()) == 1 and len(self.quote) <= 1 and self.double_quote
        return plain and not (self.escape or self.comment or self.skip_spaces)

    def plain_end(self, data: bytes, start: int, stop: int) -> int | None:
        """Where the last whole record of `data[start:stop]` ends, or None if Arrow cannot be trusted with them."""
        if not self.suits_arrow:
            return None
        if not self.quote or data.find(self.quote, start, stop) < 0:
            return stop
        text = np.frombuffer(data, np.uint8, stop - start, start)
        quotes = positions_in(text, lambda part: part == self.quote[0])
        edges = np.zeros(256, bool)
        edges[list(b"\r\n" + self.separator.encode())] = True
        if quotes[0] > 0 and not edges[text[quotes[0] - 1]]:
            return None if edges[text[quotes - 1]].any() else stop
        edges[self.quote[0]] = True
        before, after = np.take(text, quotes[0::2] - 1, mode="clip"), np.take(text, quotes[1::2] + 1, mode="clip")
        if not (edges.take(before).all() and edges.take(after).all()):
            return None
        count = len(quotes)
        while count % 2:
            doubled = before[1 : count // 2 + 1].tobytes()  # Go back past doubled quotes, to the one that opens.
            opening = start + int(quotes[2 * len(doubled.rstrip(self.quote))])
            feed = data.rfind(b"\n", start, opening)
            stop = max(feed + 1, data.rfind(b"\r", max(feed, start), opening) + 1, start)
            count = int(np.searchsorted(quotes, stop - start))
        return stop

    def record_start(self, data: bytes) -> int | None:
        """The start of a record in `data`, which is from the middle of a file, if one is certain.

        Inside a quoted field quotes come in pairs, so an odd number after other text cannot leave one open.
        """
        if not self.quote:
            return None
        quote, edge = re.escape(self.quote), re.escape(self.separator.encode()) + rb"\r\n"
        closing = re.search(b"%s(?<=[^%s%s].)(?:%s)*(?=[%s])" % (quote, quote, edge, quote * 2, edge), data)
        rest = closing and next(self.records(data, closing.end(), data.rfind(b"\n") + 1, False), None)
        return rest.stop if rest and not rest.problem else None

    def records(self, data: bytes, start: int, stop: int, final: bool) -> Iterator[Record]:
        """The whole records of `data[start:stop]`, which ends with a line. A blank line has no fields."""
        special = [mark for mark in (self.quote, self.escape, self.comment) if mark]
        while start < stop:
            line = _LINE.match(data, start, stop)
            assert line is not None
            text = line[1]
            if self.comment and text.startswith(self.comment):
                start = line.end()
                continue
            for mark in special:
                if mark in text:
                    record = self._by_field(data, start, stop, line.end(), final)
                    break
            else:
                record = Record(start, line.end(), self._split(text) if text else [])
            if record is None:
                return
            yield record
            start = record.stop

    def _split(self, line: bytes) -> list[bytes]:
        if self.separator == r"\s+":
            return line.split()
        fields = line.split(self.separator.encode()) if len(self.separator) == 1 else self._splitter.split(line)
        return [field.lstrip(b" ") for field in fields] if self.skip_spaces else fields

    def _by_field(self, data: bytes, start: int, stop: int, line_end: int, final: bool) -> Record | None:
        fields, position, quoted = [], start, False
        while match := self._field.match(data, position, stop):
            inside, bare = match["inside"], match["bare"]
            quoted = quoted or inside is not None
            fields.append(self._unescape(bare, b"") if inside is None else self._unescape(inside, self.quote))
            position = match.end()
            if match["separator"] is None:
                cut_short = position == stop and not match["end"] and not final
                return None if cut_short else Record(start, position, fields, quoted)
        if self._closed.match(data, position, stop):
            return Record(start, line_end, [], problem="a quoted field goes on after its closing quote")
        return Record(start, line_end, [], problem="a quote is never closed") if final else None

    def _unescape(self, field: bytes, quote: bytes) -> bytes:
        doubled = quote * 2 if self.double_quote else b""
        if self.escape and self.escape in field:
            pattern = re.escape(self.escape) + b"(.)" + (b"|(%s)\\2" % re.escape(quote) if doubled else b"|()(?!)")
            return re.sub(pattern, rb"\1\2", field, flags=re.DOTALL)
        return field.replace(doubled, quote) if doubled else field

    @cached_property
    def _splitter(self) -> re.Pattern[bytes]:
        if self.separator == r"\s+":
            return re.compile(rb"[ \t]++(?![\r\n]|\Z)")
        written = self.separator.encode()
        try:
            if len(self.separator) > 1 and not (pattern := re.compile(written)).match(b"") and not pattern.groups:
                return pattern
        except re.error:
            pass
        return re.compile(re.escape(written))

    @cached_property
    def _closed(self) -> re.Pattern[bytes]:
        """A quoted field, up to its closing quote."""
        if not self.quote:
            return re.compile(rb"(?!)(?P<inside>)")
        quote, escape = re.escape(self.quote), re.escape(self.escape)
        parts = [b"[^%s%s]++" % (quote, escape), *([quote * 2] * self.double_quote), *([escape + b"."] * bool(escape))]
        return re.compile(self._spaces + b"%s(?P<inside>(?:%s)*+)%s" % (quote, b"|".join(parts), quote), re.DOTALL)

    @cached_property
    def _field(self) -> re.Pattern[bytes]:
        """One field, and the separator or line end after it."""
        separator, escape, comment = self._splitter.pattern, re.escape(self.escape), re.escape(self.comment)
        if len(self.separator.encode()) == 1:
            ordinary = rb"[^\r\n%s%s%s]++" % (separator, escape, comment)
        else:
            ordinary = rb"(?!%s)[^\r\n%s%s]" % (separator, escape, comment)
        unquoted = b"(?!%s)" % re.escape(self.quote) if self.quote else b""
        bare = b"%s%s(?P<bare>(?:%s%s)*+)" % (self._spaces, unquoted, ordinary, b"|%s.?" % escape if escape else b"")
        remark = rb"(?:%s[^\r\n]*+)?" % comment if comment else b""
        after = rb"(?:(?P<separator>%s)|%s(?P<end>\r\n?|\n|\Z))" % (separator, remark)
        return re.compile(b"(?:%s *?|%s)%s" % (self._closed.pattern, bare, after), re.DOTALL)

    @property
    def _spaces(self) -> bytes:
        return b" *+" if self.skip_spaces or self.separator == r"\s+" else b""
