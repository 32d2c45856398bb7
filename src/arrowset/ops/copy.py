"""`flatten_indices`: writing the selected rows out in order, so that they can be read without seeking."""

from collections.abc import Sequence
from dataclasses import dataclass

from arrowset.run.change import Change
from arrowset.table.view import View


@dataclass(frozen=True)
class Copy:
    threads = True

    def reads(self, source: View) -> Sequence[str]:
        return source.names

    def batch_rows(self, source: View) -> int:
        return source.rows_in()

    def __call__(self, batch: View, start: int) -> Change:
        return Change(batch.table(), tuple(batch.names), batch.num_rows)
