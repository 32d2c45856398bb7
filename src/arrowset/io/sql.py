"""Reading the result of a SQL query, value for value."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext
from dataclasses import dataclass
from itertools import chain
from typing import Any

import pyarrow as pa

from arrowset.cache.fingerprint import UnhashableError
from arrowset.errors import ArgumentError, listed
from arrowset.extras import require
from arrowset.schema.encode import encode_columns

_FIRST_ROWS, _MOST_ROWS = 100, 10_000
_FETCHED_BYTES = 8 << 20


@dataclass(frozen=True)
class Query:
    """A source of the rows of a query or table. It is never reused from the cache, since a database changes unseen."""

    sql: Any
    connection: Any
    params: Any
    schema: pa.Schema | None
    threads = False

    def __fingerprint__(self) -> object:
        raise UnhashableError("a query")

    def weights(self) -> Sequence[int]:
        return [0]

    def read(self, piece: int) -> Iterator[pa.Table]:
        with self._execute() as (names, cursor):
            if len(set(names)) < len(names):
                raise ArgumentError(f"The query returns the columns {listed(names)}. Tell equal names apart with AS.")
            done, size = 0, _FIRST_ROWS
            while (rows := cursor.fetchmany(size)) or not done:
                cells = list(chain.from_iterable(rows))
                columns = {name: cells[at :: len(names)] for at, name in enumerate(names)}
                yield (table := encode_columns(columns, declared=self.schema, first_row=done, narrow=False))
                if not rows:
                    return
                done += len(rows)
                size = min(len(rows) * _FETCHED_BYTES // (table.get_total_buffer_size() + 1) + 1, _MOST_ROWS)

    @contextmanager
    def _execute(self) -> Iterator[tuple[list[str], Any]]:
        if isinstance(self.connection, sqlite3.Connection):
            query = f'SELECT * FROM "{self.sql}"' if self.sql.isidentifier() else self.sql
            with closing(self.connection.cursor()) as cursor:
                cursor.row_factory = None
                cursor.execute(query, self.params or ())
                yield [column[0] for column in cursor.description], cursor
            return
        alchemy = require("sqlalchemy")
        engine = alchemy.create_engine(self.connection) if isinstance(self.connection, str) else self.connection
        with engine.connect() if isinstance(engine, alchemy.Engine) else nullcontext(engine) as connection:
            sql, streaming = self.sql, {"stream_results": True}
            if isinstance(sql, str) and sql.isidentifier():
                sql = alchemy.Table(sql, alchemy.MetaData(), autoload_with=connection).select()
            run = connection.exec_driver_sql if isinstance(sql, str) else connection.execute
            result = run(sql, self.params, execution_options=streaming)
            yield list(result.keys()), result
