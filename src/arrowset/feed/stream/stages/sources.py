"""The stages that rows start from: a dataset, data files and a lazy frame."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from typing import Any

import pyarrow as pa

from arrowset.arguments import whole_number
from arrowset.errors import ArgumentError
from arrowset.feed.checkpoint import identify
from arrowset.feed.stream.batch.objects import with_nulls, without_rows
from arrowset.feed.stream.stage import Batches, Demand, Stage
from arrowset.feed.stream.stages.chain import Chain, Whole
from arrowset.io.readers.source import FileSource, Span
from arrowset.ops.select import shard_rows
from arrowset.schema.encode import encode_columns
from arrowset.table.selection import combine_tokens
from arrowset.table.view import View

_SAMPLED_ROWS = 16


@dataclass(frozen=True, eq=False)
class Origin(Stage):
    """A stage without inputs."""

    @property
    def schema(self) -> pa.Schema | None:
        return None

    @property
    def num_shards(self) -> int:
        return 1


@dataclass(frozen=True, eq=False)
class Slice(Origin):
    """Adjacent rows of a dataset."""

    data: "Data"
    start: int
    stop: int

    def run(self, mark: Any, demand: Demand) -> Batches:
        if not mark:
            yield self.data.view.slice(self.start, self.stop), True

    @property
    def schema(self) -> pa.Schema:
        return self.data.view.schema


@dataclass(frozen=True, eq=False)
class Data:
    """What the shards of a dataset share."""

    view: View

    @cached_property
    def identity(self) -> object:
        return identify(self.view)


@dataclass(frozen=True, eq=False)
class Files:
    """What the pieces of a reader share. Unless they are declared, the columns are those of the first rows."""

    source: FileSource

    @cached_property
    def head(self) -> View:
        table = pa.table({})
        for table in (table for piece in range(len(self.source.weights())) for table in self.source.read(piece)):
            if table.num_rows:
                break
        return View.from_table(table).slice(0, _SAMPLED_ROWS)

    @cached_property
    def schema(self) -> pa.Schema:
        return (self.head if self.source.declared is None else next(self.source.read(0))).schema

    @cached_property
    def identity(self) -> object:
        files = [(file.name.rpartition("/")[2], file.size) for file in self.source.files]
        return combine_tokens(files, identify(self.head))


@dataclass(frozen=True, eq=False)
class Piece(Origin):
    """A file, or a part of a large one. It is resumed by reading it again, up to the marked row."""

    files: Files
    number: int
    part: Span | None = None  # After `reshard`.

    def run(self, mark: Any, demand: Demand) -> Batches:
        source, done, start = self.files.source, 0, mark or 0
        for table in source.read(self.number) if self.part is None else source.read_part(self.part):
            first, done = done, done + table.num_rows
            if done > max(start, first):
                view = View.from_table(table)
                if not (first or self.number or self.part):  # Saves reading them twice.
                    vars(self.files).setdefault("head", view.slice(0, _SAMPLED_ROWS))
                yield with_nulls(view.slice(max(start - first, 0), done), self.files.schema), done

    @property
    def schema(self) -> pa.Schema:
        return self.files.schema

    @property
    def threads(self) -> bool:
        return self.files.source.threads

    def resharded(self) -> Stage:
        parts = self.files.source.parts(self.number) if self.part is None else []
        return Chain(tuple(replace(self, part=part) for part in parts)) if len(parts) > 1 else self


def of_view(view: View, num_shards: int) -> Stage:
    """The stage with the rows of a dataset, in shards of adjacent rows."""
    if whole_number("num_shards", num_shards, 1) > max(view.num_rows, 1):
        raise ArgumentError(f"{view.num_rows} rows are too few for {num_shards} shards.")
    data, spans = Data(view), (shard_rows(view.num_rows, num_shards, index, True) for index in range(num_shards))
    return Chain(tuple(Slice((), data, rows.start, rows.stop) for rows in spans))


def of_files(source: FileSource) -> Stage:
    """The stage with a shard for each file."""
    files = Files(source)
    by_file = groupby(range(len(source.weights())), key=lambda piece: id(source.file_of(piece)))
    shards = [tuple(Piece((), files, number) for number in numbers) for _, numbers in by_file]
    if not shards:
        return Slice((), Data(without_rows(source.declared or pa.schema([]))), 0, 0)
    return Chain(tuple(pieces[0] if len(pieces) == 1 else Whole(pieces) for pieces in shards))


@dataclass(frozen=True, eq=False)
class LazyFrame(Origin):
    """A query of polars."""

    frame: Any

    def run(self, mark: Any, demand: Demand) -> Batches:
        done = mark or 0
        for batch in (self.frame.slice(done) if done else self.frame).collect_batches():
            done += len(batch)
            yield View.from_table(encode_columns(batch, narrow=False)), done
