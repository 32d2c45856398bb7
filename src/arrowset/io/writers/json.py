"""JSON Lines, and the layouts that pandas calls `orient`. Each is a frame around rows that are rendered in bulk."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from arrowset.errors import ArgumentError, listed
from arrowset.extras import require
from arrowset.io.writers.batches import Batches
from arrowset.io.writers.cells import JsonCells, columns_of, members, naming
from arrowset.io.writers.strings import TEXT, ascii_json, bytes_of, joined, scalar, texts_of
from arrowset.schema.arrays import from_numpy

Parts = list[str | pa.Array]

_ORIENTS = ("records", "values", "split", "table", "index", "columns")


@dataclass(frozen=True)
class JsonWriter:
    """The options of `to_json`, and the blocks of bytes that they give."""

    orient: str
    lines: bool
    index: bool
    indent: int | None
    cells: JsonCells
    ascii: bool

    def __post_init__(self) -> None:
        if self.orient not in _ORIENTS:
            raise ArgumentError(f"There is no orient {self.orient!r}. The choices are: {listed(_ORIENTS)}.")
        if self.lines and self.orient != "records":
            raise ArgumentError(f'lines=True needs orient="records", not {self.orient!r}.')
        if self.index and self.orient in ("records", "values"):
            raise ArgumentError(f'orient={self.orient!r} has no place for an index. Use "split", "table" or "index".')

    def blocks(self, batches: Batches) -> Iterator[Any]:
        """The whole output."""
        if self.lines:
            yield from batches.render(
                "Writing JSON", lambda table, _: self._block(self._record(table), len(table), "\n")
            )
            return
        yield from getattr(self, f"_as_{self.orient}")(batches)
        yield b"\n"

    def _as_records(self, batches: Batches) -> Iterator[Any]:
        return self._between("[", batches, lambda table, _: self._record(table), "]")

    def _as_values(self, batches: Batches) -> Iterator[Any]:
        return self._between("[", batches, lambda table, _: self._values(table), "]")

    def _as_index(self, batches: Batches) -> Iterator[Any]:
        return self._between("{", batches, lambda table, start: _keyed(table, start, self._record(table)), "}")

    def _as_split(self, batches: Batches) -> Iterator[Any]:
        yield f'{{"columns":{self._constant(batches.view.names)},'.encode()
        if self.index:
            numbers = replace(batches, view=batches.view.project([]))
            yield from self._between('"index":[', numbers, lambda table, start: [_row_numbers(table, start)], "],")
        yield from self._between('"data":[', batches, lambda table, _: self._values(table), "]}")

    def _as_table(self, batches: Batches) -> Iterator[Any]:
        frame = batches.view.schema.empty_table().to_pandas()
        schema = self._constant(require("pandas.io.json").build_table_schema(frame, index=self.index))

        def row(table: pa.Table, start: int) -> Parts:
            return self._record(table, {"index": [_row_numbers(table, start)]} if self.index else {})

        return self._between(f'{{"schema":{schema},"data":[', batches, row, "]}")

    def _as_columns(self, batches: Batches) -> Iterator[Any]:
        def cell(table: pa.Table, start: int) -> Parts:
            return _keyed(table, start, *self._fields(table).values())

        yield b"{"
        for position, name in enumerate(batches.view.names):
            column = replace(batches, view=batches.view.project([name]))
            yield from self._between(f"{',' if position else ''}{self._constant(name)}:{{", column, cell, "}")
        yield b"}"

    def _between(
        self, opening: str, batches: Batches, row: Callable[[pa.Table, int], Parts], closing: str
    ) -> Iterator[Any]:
        def block(table: pa.Table, start: int) -> Any:
            data = self._block(row(table, start), len(table), ",\n" if self.indent else ",")
            return data[: -2 if self.indent else -1] if start + len(table) == batches.view.num_rows else data

        yield opening.encode()
        yield from batches.render("Writing JSON", block)
        yield closing.encode()

    def _block(self, parts: Parts, count: int, end: str) -> Any:
        if all(isinstance(part, str) for part in parts):
            parts = [*parts, pa.repeat(scalar(""), count)]
        data = bytes_of(joined(*parts, end))
        return ascii_json(data) if self.ascii else data

    def _fields(self, table: pa.Table) -> dict[str, Parts]:
        fields = {}
        for name, feature, array in columns_of(table):
            with naming(name):
                fields[name] = self.cells.parts(feature, array)
        return fields

    def _record(self, table: pa.Table, first: dict[str, Parts] | None = None) -> Parts:
        return self._indented([*members({**(first or {}), **self._fields(table)}), "}"])

    def _values(self, table: pa.Table) -> Parts:
        parts = [part for value in self._fields(table).values() for part in (",", *value)]
        return self._indented(["[", *parts[1:], "]"])

    def _indented(self, parts: Parts) -> Parts:
        if not self.indent or all(isinstance(part, str) for part in parts):
            return parts
        rows = map(json.loads, joined(*parts).to_pylist())
        return [texts_of([json.dumps(row, indent=self.indent, ensure_ascii=False) for row in rows])]

    def _constant(self, value: object) -> str:
        return json.dumps(value, ensure_ascii=self.ascii, separators=(",", ":"))


def _row_numbers(table: pa.Table, start: int) -> pa.Array:
    return from_numpy(np.arange(start, start + len(table))).cast(TEXT)


def _keyed(table: pa.Table, start: int, value: Parts) -> Parts:
    return ['"', _row_numbers(table, start), '":', *value]


def json_cells(double_precision: int | None, date_format: str | None, date_unit: str | None) -> JsonCells:
    """The renderer for pandas' names of these options."""
    if date_format not in (None, "iso", "epoch"):
        raise ArgumentError(f'date_format must be "iso" or "epoch", not {date_format!r}.')
    if date_unit not in (None, "s", "ms", "us", "ns"):
        raise ArgumentError(f'date_unit must be "s", "ms", "us" or "ns", not {date_unit!r}.')
    return JsonCells(double_precision, date_format == "epoch", date_unit)
