"""The source whose rows come from a user's generator."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import pyarrow as pa

from arrowset.errors import ArgumentError, listed
from arrowset.ops.function.snapshots import snapshot
from arrowset.schema.encode import encode_rows

_FIRST_ROWS = 64
_MOST_ROWS = 2000
_BATCH_BYTES = 16 << 20


def shards_of(arguments: Mapping[str, Any]) -> list[dict[str, Any]]:
    """The arguments of each call of a generator. Lists are shards: each call gets a list of one item from each."""
    lengths = {name: len(value) for name, value in arguments.items() if isinstance(value, list)}
    if len(set(lengths.values())) > 1:
        raise ArgumentError(
            f"The lists in gen_kwargs are split into shards, so they must be equally long, unlike {listed(lengths)}. "
            "Pass the ones that are not shards as tuples."
        )
    count = max(next(iter(lengths.values()), 1), 1)
    return [{**arguments, **{name: arguments[name][at : at + 1] for name in lengths}} for at in range(count)]


def tables_of(rows: Iterable[Mapping[str, Any]], schema: pa.Schema | None) -> Iterator[pa.Table]:
    """`rows` in tables of bounded size."""
    done, size = 0, _FIRST_ROWS
    rows = _copied(rows)
    while batch := list(islice(rows, size)):
        table = encode_rows(batch, declared=schema, first_row=done)
        yield table
        done += len(batch)
        size = max(min(_MOST_ROWS, _BATCH_BYTES * len(batch) // max(table.get_total_buffer_size(), 1)), 1)
    if not done and schema is not None:
        yield pa.Table.from_batches([], schema)


def _copied(rows: Iterable[Mapping[str, Any]]) -> Iterator[Mapping[str, Any]]:
    """Copies of `rows` as they come, since a generator may fill one dict, list or array again and again."""
    count = 0
    try:
        for count, row in enumerate(rows, 1):  # noqa: B007
            yield snapshot(row)
    except Exception as error:
        error.add_note(f"This happened in the generator, at row {count} of this call.")
        raise


@dataclass(frozen=True)
class Generate:
    """Calls `generator` once for each of `shards`."""

    generator: Callable[..., Iterable[Mapping[str, Any]]]
    shards: Sequence[Mapping[str, Any]]
    schema: pa.Schema | None
    threads = False

    def weights(self) -> Sequence[int]:
        return [0] * len(self.shards)

    def read(self, piece: int) -> Iterator[pa.Table]:
        for table in tables_of(self.generator(**self.shards[piece]), self.schema):
            yield table if self.schema is None else table.select(self.schema.names)
