"""Merging the pieces of a job into one view.

A column that every piece kept stays the source's own. Any other is written: from the source where a piece kept it,
and as nulls where a piece lacks it. Files that already have the final schema are used as they are, unless tiny.
"""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from arrowset.cache.records import fresh_name
from arrowset.run.change import Change, assemble
from arrowset.run.parts import BatchWriter, Part
from arrowset.run.pieces import Extent, FilePiece, Folder, Piece, map_rows
from arrowset.schema.arrays import from_numpy
from arrowset.schema.widen import common_schema, conform
from arrowset.table.files import write_file
from arrowset.table.selection import IndexArray, Rows, as_array, as_range
from arrowset.table.view import View

_TINY_FILE_BYTES = 4 << 20
_MOST_FILES = 8192
_BLOCK_ROWS = 1 << 22
_MEMORY_CHUNK_BYTES = 64 << 20


@dataclass(frozen=True)
class Columns:
    """The columns of a result. `filled` are those of `written` that some piece kept."""

    names: list[str]
    written: list[str]
    filled: list[str]

    @classmethod
    def of(cls, pieces: Sequence[Piece]) -> "Columns":
        names = list(dict.fromkeys(name for layout in {tuple(p.names): 0 for p in pieces} for name in layout))
        deciding = [piece for piece in pieces if piece.num_rows] or pieces
        kept = {frozenset(piece.names).difference(piece.written) for piece in deciding}
        written = [name for name in names if not all(name in each for each in kept)]
        return cls(names, written, [name for name in written if any(name in each for each in kept)])

    @property
    def keeps(self) -> bool:
        return len(self.written) < len(self.names)

    def schema(self, pieces: Iterable[Piece], source: View | None) -> pa.Schema:
        """The schema that holds the written columns of all `pieces`."""
        tables = [piece.table() for piece in pieces if piece.written]
        if source is not None and self.filled:
            tables += source.project(self.filled).stored_tables()
        common = common_schema(tables)
        return common if common.names == self.written else pa.schema([common.field(name) for name in self.written])


def merge_in_memory(pieces: Sequence[Piece], source: View | None) -> View:
    """The result of `pieces`, with its written columns in memory."""
    columns = Columns.of(pieces)
    new = None
    if columns.written:
        schema = columns.schema(pieces, source)
        tables = [table for piece in pieces for table in _completed(piece, schema, source)]
        new = View.from_table(pa.concat_tables(_in_large_chunks(tables)) if tables else schema.empty_table())
    rows: Rows | None = _as_one_range(pieces) if columns.keeps else range(0)
    if rows is None:
        rows = np.concatenate([as_array(piece.rows()) for piece in pieces if piece.num_rows])
    return assemble(columns.names, sum(piece.num_rows for piece in pieces), new, source, rows)


def _in_large_chunks(tables: list[pa.Table]) -> Iterator[pa.Table]:
    """Lets go of each table as it is copied."""
    tables.reverse()
    while tables:
        group, size = [tables.pop()], 0
        while tables and (size := size + group[-1].nbytes) < _MEMORY_CHUNK_BYTES > tables[-1].nbytes * 16:
            group.append(tables.pop())
        yield pa.concat_tables(group).combine_chunks() if len(group) > 1 else group[0]


def _completed(piece: Piece, schema: pa.Schema, source: View | None) -> Iterator[pa.Table]:
    """The rows of `piece` in `schema`, in tables of bounded size."""
    if not piece.num_rows:
        return
    table = piece.table()
    filled = tuple(name for name in schema.names if name in piece.names and name not in piece.written)
    if source is not None and filled:
        whole = Change(table, (*piece.written, *filled), piece.num_rows).apply(source.select(piece.rows()))
        yield from (conform(part, schema) for part in whole.batches())
    elif not piece.written:
        yield pa.Table.from_arrays([pa.nulls(piece.num_rows, field.type) for field in schema], schema=schema)
    elif table.schema.equals(schema, check_metadata=True):
        yield from (pa.Table.from_batches([batch]) for batch in table.to_batches())
    else:
        yield from (conform(pa.Table.from_batches([batch]), schema) for batch in table.to_batches())


def _as_one_range(pieces: Sequence[Piece]) -> range | None:
    spans = []
    for piece in pieces:
        if piece.num_rows:
            rows = as_range(piece.rows())
            if not isinstance(rows, range):
                return None
            spans.append(rows)
    if any(before.stop != after.start for before, after in pairwise(spans)):
        return None
    return range(spans[0].start, spans[-1].stop) if spans else range(0)


def merge_files(parts: Sequence[Part], folder: Folder, source: View | None) -> dict[str, Any]:
    """Write what the result of `parts` still needs, and describe it for the manifest."""
    pieces = [FilePiece(folder, Extent(**extent)) for part in parts for extent in part["extents"]]
    columns = Columns.of(pieces)
    files = []
    if columns.written:
        sizes = {name: size for part in parts for name, size in part["sizes"].items()}
        files = _data_files(pieces, columns, sizes, folder, source)
    rows = _as_one_range(pieces) if columns.keeps else range(0)
    index = _index_file(pieces, folder) if rows is None else None
    return {
        "names": columns.names,
        "num_rows": sum(piece.num_rows for piece in pieces),
        "filled": columns.filled,
        "files": files,
        "index": index,
        "first": rows.start if rows else 0,
        "sizes": {name: os.path.getsize(os.path.join(folder.path, name)) for name in [*files, index] if name},
    }


def _data_files(
    pieces: list[FilePiece], columns: Columns, sizes: dict[str, int], folder: Folder, source: View | None
) -> list[str]:
    samples = {piece.extent.layout: piece for piece in pieces if piece.written}
    schema = columns.schema(samples.values() if len(samples) == 1 and not columns.filled else pieces, source)
    fitting = {key for key, piece in samples.items() if piece.table().schema.equals(schema, check_metadata=True)}
    pieces = [piece for piece in pieces if piece.num_rows] or pieces[:1]
    sharing = Counter(piece.extent.file for piece in pieces)
    tiny = max(_TINY_FILE_BYTES, sum(sizes.values()) // _MOST_FILES)

    def is_usable(piece: FilePiece) -> bool:
        return piece.extent.layout in fitting and sharing[piece.extent.file] == 1

    files: list[str] = []
    for is_large, run in groupby(pieces, lambda piece: is_usable(piece) and sizes[str(piece.extent.file)] >= tiny):
        group = list(run)
        if is_large or (len(group) == 1 and is_usable(group[0])):
            files += [str(piece.extent.file) for piece in group]
            continue
        writer = BatchWriter(folder.path, schema)
        for piece in group:
            for table in _completed(piece, schema, source):
                writer.write(table)
        writer.close()
        files.append(writer.name)
    return files


def _index_file(pieces: list[FilePiece], folder: Folder) -> str:
    """Write the source rows of `pieces` as one record batch, without holding them in memory."""
    pieces = [piece for piece in pieces if piece.num_rows]
    rows = as_array(pieces[0].rows()) if len(pieces) == 1 else _joined_rows(pieces, folder)
    table = pa.Table.from_arrays([from_numpy(rows)], ["rows"])
    name = f"{fresh_name()}.arrow"
    write_file(os.path.join(folder.path, name), [table], table.schema)
    return name


def _joined_rows(pieces: list[FilePiece], folder: Folder) -> IndexArray:
    path = os.path.join(folder.path, f"{fresh_name()}.rows")
    with open(path, "wb") as file:
        for piece in pieces:
            rows = piece.rows()
            for start in range(0, len(rows), _BLOCK_ROWS):
                file.write(as_array(rows[start : start + _BLOCK_ROWS]).astype(folder.dtype, copy=False).data)
    return map_rows(path, folder.dtype)
