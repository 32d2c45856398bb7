"""All the rows of a stream as a dataset, which is how they are exported: a column's type is known only at the end."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from tempfile import TemporaryDirectory

import pyarrow as pa

from arrowset.config import cache_root
from arrowset.feed.stream.batch.converting import table_of
from arrowset.feed.stream.batch.objects import without_rows
from arrowset.feed.stream.cursor import Cursor
from arrowset.feed.stream.stage import Stage
from arrowset.run.runner import RunOptions, run_source
from arrowset.schema.widen import common_schema, conform
from arrowset.table.view import View

_BYTES_IN_MEMORY = 256 << 20
_TABLE_BYTES = 16 << 20
_FIRST_ROWS = 128


def tables_of(stage: Stage) -> Iterator[pa.Table]:
    """The rows in tables of bounded size. There is at least one."""
    source, done, size = Cursor(stage), 0, _FIRST_ROWS
    while view := source.take(size):
        table = table_of(view, done)
        yield table
        done += view.num_rows
        size = max(min(size * 8, int(_TABLE_BYTES / max(table.nbytes / view.num_rows, 256))), 1)
    if not done:
        yield without_rows(stage.schema or pa.schema([])).table()


def in_memory(tables: Sequence[pa.Table]) -> View:
    """`tables`, widened to one schema."""
    schema = common_schema(tables)
    return View.from_table(pa.concat_tables([conform(table, schema) for table in tables]))


@contextmanager
def collected(stage: Stage) -> Iterator[View]:
    """The rows in memory if they are few, and else in files of the cache that are removed afterwards."""
    tables, held, size = tables_of(stage), [], 0
    for table in tables:
        held.append(table)
        size += table.nbytes
        if size > _BYTES_IN_MEMORY:
            cache_root().mkdir(parents=True, exist_ok=True)
            with TemporaryDirectory(dir=cache_root()) as folder:
                yield run_source(_Tables(chain(held, tables)), RunOptions("Collect", cache_dir=folder))
            return
    yield in_memory(held)


@dataclass(frozen=True)
class _Tables:
    tables: Iterator[pa.Table]
    threads = False

    def __fingerprint__(self) -> object:
        return "stream"  # Its folder holds nothing else.

    def weights(self) -> Sequence[int]:
        return [0]

    def read(self, piece: int) -> Iterator[pa.Table]:
        return self.tables
