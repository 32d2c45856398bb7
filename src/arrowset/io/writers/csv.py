"""CSV, quoted only where needed. Lists and dicts are JSON. Options beyond the usual ones are served by pandas."""

import codecs
import csv
import functools
import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from arrowset.errors import ArgumentError
from arrowset.io.writers.batches import Batches
from arrowset.io.writers.cells import columns_of, naming, nested_as_json, plain_text
from arrowset.io.writers.frames import scalar_frame
from arrowset.io.writers.strings import Escapes, bytes_of, joined, or_else, scalar, texts_of

_double_quotes = Escapes(lambda data: data == ord('"'), {'"': '""'})
_QUOTES = texts_of(["", '"'])
_BOOLS = texts_of(["False", "True"])
_SAFE_BESIDE_NUMBERS = ",;\t|"


@dataclass(frozen=True)
class CsvWriter:
    """The options of `to_csv`, and the blocks of bytes that they give. `others` are those of `DataFrame.to_csv`."""

    sep: str
    header: bool | Sequence[str]
    na_rep: str
    lineterminator: str
    encoding: str
    others: dict[str, Any]

    def __post_init__(self) -> None:
        if len(self.sep) != 1 or self.sep in '"\r\n':
            raise ArgumentError(f"sep must be one character, and no quote or line end, but is {self.sep!r}.")

    def blocks(self, batches: Batches) -> Iterator[Any]:
        """The whole output."""
        rows = self._pandas_rows if self.others else self._rows
        blocks = chain([self._header(batches.view.schema)], batches.render("Writing CSV", rows))
        if codecs.lookup(self.encoding).name == "utf-8":
            return blocks
        return codecs.iterencode((str(memoryview(block), "utf-8") for block in blocks), self.encoding)

    def _header(self, schema: pa.Schema) -> bytes:
        if not self.header:
            return b""
        names = self.header if isinstance(self.header, Sequence) else schema.names
        if len(names) != len(schema):
            raise ArgumentError(f"header has {len(names)} names, but there are {len(schema)} columns.")
        if self.others:
            return self._pandas_rows(schema.empty_table(), 0, list(names))
        line = io.StringIO()
        csv.writer(line, delimiter=self.sep, lineterminator="\r\n").writerow(names)
        return (line.getvalue()[:-2] + self.lineterminator).encode()

    def _rows(self, table: pa.Table, start: int) -> Any:
        null = self._quoted_constant(self.na_rep)
        parts: list[str | pa.Array] = []
        for name, _, array in columns_of(nested_as_json(table)):
            with naming(name):
                parts += [self.sep, *self._cells(array, null)]
        if not parts:
            return b""
        if not null and all(column.null_count for column in table.columns):
            # Readers skip a line that has only separators, so a row of nulls starts with an empty quoted cell.
            blank = functools.reduce(pc.and_, (column.is_null() for column in table.columns)).combine_chunks()
            parts.insert(1, pc.if_else(blank, scalar('""'), scalar("")))
        return bytes_of(joined(*parts[1:], self.lineterminator))

    def _cells(self, array: pa.Array, null: str) -> list[pa.Array]:
        texts = _BOOLS.take(array.cast(pa.int8())) if pa.types.is_boolean(array.type) else plain_text(array)
        if pa.types.is_primitive(array.type) and self.sep in _SAFE_BESIDE_NUMBERS:
            return [or_else(texts, null)]
        # Blank text is quoted too: an empty string is then not a null.
        needed = pc.match_substring_regex(texts, f'["\\r\\n\\x{{{ord(self.sep):x}}}]|^[ \\t]*$')
        if not needed.true_count:
            return [or_else(texts, null)]
        quotes = or_else(_QUOTES.take(needed.cast(pa.int8())), "")
        return [quotes, or_else(_double_quotes(texts), null), quotes]

    def _quoted_constant(self, text: str) -> str:
        return '"' + text.replace('"', '""') + '"' if re.search(f'["\r\n{re.escape(self.sep)}]', text) else text

    def _pandas_rows(self, table: pa.Table, start: int, header: list[str] | bool = False) -> bytes:
        options = {"index": False, "sep": self.sep, "na_rep": self.na_rep, "lineterminator": self.lineterminator}
        text: str = scalar_frame(table, start).to_csv(header=header, **{**options, **self.others})
        return text.encode()
