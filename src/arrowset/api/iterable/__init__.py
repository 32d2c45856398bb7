"""`IterableDataset`, put together from its topics, and `IterableColumn`."""

from collections.abc import Iterable, Iterator
from typing import Any

from arrowset.api.iterable.constructors import StreamConstructors
from arrowset.api.iterable.exports import StreamExports
from arrowset.api.iterable.rows import StreamRows
from arrowset.api.iterable.transforms import StreamTransforms
from arrowset.errors import ArgumentTypeError


class IterableDataset(StreamConstructors, StreamRows, StreamTransforms, StreamExports):
    """Rows that are read, and transformed, only as they are iterated over. There may be no end to them."""

    def __getitem__(self, column_name: str) -> "IterableColumn":
        if not isinstance(column_name, str):
            raise ArgumentTypeError(f"A stream has no row {column_name!r} to look up. Iterate, or use skip and take.")
        return IterableColumn(self, column_name)

    def __repr__(self) -> str:
        columns = "Unknown" if self.column_names is None else self.column_names
        return f"IterableDataset({{\n    features: {columns},\n    num_shards: {self.num_shards}\n}})"


class IterableColumn(Iterable[Any]):
    """What `stream[name]` gives: the values of one column. `column[name]` is a field of a struct."""

    def __init__(self, source: "IterableDataset | IterableColumn", column_name: str) -> None:
        self.source, self.column_name = source, column_name

    def __iter__(self) -> Iterator[Any]:
        source, name = self.source, self.column_name
        rows = source._iterate(columns=(name,)) if isinstance(source, IterableDataset) else source
        return (row[name] for row in rows)

    def __getitem__(self, column_name: str) -> "IterableColumn":
        return IterableColumn(self, column_name)
