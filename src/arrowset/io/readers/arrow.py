"""Arrow IPC, as a stream or as a file (Feather 2)."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from arrowset.errors import ParseError
from arrowset.io.datafile import DataFile
from arrowset.io.readers.filters import as_expression, filtered
from arrowset.io.readers.source import FileSource, Span, empty_table, parser_errors
from arrowset.schema.fields import adopt

_FILE_MAGIC = b"ARROW1"


@dataclass(frozen=True, kw_only=True)
class ArrowSource(FileSource):
    """Reads Arrow files."""

    filters: Any = None

    def __post_init__(self) -> None:
        as_expression(self.filters)

    def _read_span(self, span: Span) -> Iterator[pa.Table]:
        try:
            yield from self._shape_file(span.file, self._scan(span.file))
        except ParseError as error:
            raise ParseError(f"{error} Fetch or write it again.") from None

    def _scan(self, file: DataFile) -> Iterator[pa.Table]:
        with file.open() as stream:
            is_file = stream.read(len(_FILE_MAGIC)) == _FILE_MAGIC
        # A map reads a batch of any size in no memory. But a stream's rows must outlast a change to the file.
        open_local = pa.memory_map if self.eager else pa.OSFile
        with file.open() if file.local is None else open_local(file.local) as stream, parser_errors(file, "Arrow"):
            if is_file:
                reader = pa.ipc.open_file(stream if stream.seekable() else stream.read())
                batches = map(reader.get_batch, range(reader.num_record_batches))
            else:
                batches = reader = pa.ipc.open_stream(stream)
            if self.declared is None:
                self._wanted(reader.schema)
            yield filtered(adopt(empty_table(reader.schema)), self.filters)
            for batch in batches:
                batch.validate(full=True)  # Arrow trusts offsets, and would read outside a damaged file's buffers.
                yield filtered(adopt(pa.Table.from_batches([batch], reader.schema)), self.filters)
