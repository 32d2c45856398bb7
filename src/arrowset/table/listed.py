"""A selection whose row numbers are themselves a stored column, and so need not fit in memory."""

from arrowset.schema.arrays import to_numpy
from arrowset.table.gather import join
from arrowset.table.selection import Rows, Selection, as_array
from arrowset.table.view import View


class ListedRows(Selection):
    """The rows that the only column of `view` lists. Its files must carry tokens, as those of the cache do."""

    def __init__(self, view: View) -> None:
        self._view = view

    def __len__(self) -> int:
        return self._view.num_rows

    def at(self, position: int) -> int:
        return int(as_array(self.resolve(range(position, position + 1)))[0])

    def resolve(self, rows: Rows) -> Rows:
        return to_numpy(join([self._view.column(self._view.names[0], rows)]))

    def token(self) -> str:
        return self._view.digest(lambda file: str(file.token))

    def held_bytes(self) -> int:
        return 0 if self._view.files else 8 * len(self)
