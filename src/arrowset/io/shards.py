"""Cutting a dataset into files of about one size, and gathering their rows on threads."""

import re
from collections.abc import Iterator

import pyarrow as pa

from arrowset.errors import ArgumentError
from arrowset.io.writers.batches import map_ahead
from arrowset.schema.embed import embed_files, holds_files
from arrowset.table.gather import join
from arrowset.table.view import View

_DEFAULT_SHARD_BYTES = 500_000_000
_SAMPLED_ROWS = 32
# Chunks below this size are joined, because each record batch of a file costs time whenever it is opened.
_SMALL_CHUNK_BYTES = 2 << 20


def parse_size(size: int | str) -> int:
    """The bytes in a size such as 1000, "500MB" or "1GiB"."""
    match = re.fullmatch(r"(\d+(?:\.\d+)?)\s*(?:([KMGT])(I?))?B?", str(size).strip().upper())
    number = int(float(match[1]) * (1024 if match[3] else 1000) ** " KMGT".index(match[2] or " ")) if match else 0
    if number < 1:
        raise ArgumentError(f"{size!r} is not a size. Give a number of bytes, or a string such as '500MB' or '1GiB'.")
    return number


class Shards:
    """The rows of a view as the contents of `count` files. With `embed`, images and sounds given by path go inside."""

    def __init__(self, view: View, max_shard_size: int | str | None, num_shards: int | None, embed: bool) -> None:
        if max_shard_size is not None and num_shards is not None:
            raise ArgumentError("Give max_shard_size or num_shards, not both.")
        most = max(view.num_rows, 1)
        if num_shards is not None and not 1 <= num_shards <= most:
            raise ArgumentError(f"num_shards is {num_shards}, but must lie between 1 and the number of rows, {most}.")
        self.view = view
        self._embed = embed and any(map(holds_files, view.schema))
        row_bytes = self._row_bytes()
        limit = _DEFAULT_SHARD_BYTES if max_shard_size is None else parse_size(max_shard_size)
        self.count = num_shards or min(int(row_bytes * view.num_rows / limit) + 1, most)
        self._step = max(int(view.rows_in() * max(view.row_bytes(), 8) / max(row_bytes, 8)), 1)

    def _row_bytes(self) -> float:
        view = self.view
        if not self._embed or not view.num_rows:
            return view.row_bytes()
        sample = embed_files(view.table(range(0, view.num_rows, -(-view.num_rows // _SAMPLED_ROWS))))
        return max(float(sample.nbytes / sample.num_rows), view.row_bytes())

    def suffix(self, index: int) -> str:
        """The part of a file's name that says which shard it is."""
        return f"{index:05d}-of-{self.count:05d}"

    def rows(self, index: int) -> range:
        """Which rows one shard holds."""
        size, extra = divmod(self.view.num_rows, self.count)
        return range(*(size * shard + min(shard, extra) for shard in (index, index + 1)))

    def tables(self, index: int) -> Iterator[pa.Table]:
        """The rows of one shard, in tables of bounded size. The next few are gathered while the caller writes."""
        rows = self.rows(index)
        count = -(-len(rows) // self._step)
        pieces = (rows[len(rows) * piece // count : len(rows) * (piece + 1) // count] for piece in range(count))
        return map_ahead(self._gather, pieces) if count > 1 else map(self._gather, pieces)

    def _gather(self, rows: range) -> pa.Table:
        table = self.view.table(rows)
        if self._embed:
            table = embed_files(table)
        chunks = sum(column.num_chunks - 1 for column in table.columns) + 1
        if chunks > 1 and self.view.row_bytes() * len(rows) < chunks * _SMALL_CHUNK_BYTES:
            table = pa.Table.from_arrays([join([column]) for column in table.columns], schema=table.schema)
        return table
