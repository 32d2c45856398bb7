"""Views end to end, without copying their data."""

from collections.abc import Sequence

import numpy as np

from arrowset.table.selection import Range, Selection, as_array, selection_of
from arrowset.table.stored import JoinedColumn, Stored
from arrowset.table.view import Placed, View


def concat_rows(views: Sequence[View]) -> View:
    """The rows of one or more views that have the same fields, in the column order of the first."""
    first = views[0]
    views = [view for view in views if view.num_rows]
    if len(views) < 2:
        return (views[0] if views else first).project(first.names)
    num_rows = sum(view.num_rows for view in views)
    selections: dict[object, Selection] = {}
    placed: list[Placed] = []
    for field in first.schema:
        located = [view.locate(field.name) for view in views]
        spans = [(stored, span) for stored, selection in located if (span := _span(selection))]
        if len(spans) == len(views):
            placed.append((field, JoinedColumn(spans), Range(range(num_rows))))
            continue
        joined, offsets = _join_whole([stored for stored, _ in located])
        parts = tuple(zip((selection for _, selection in located), offsets, strict=True))
        if parts not in selections:
            selections[parts] = _chain(parts)
        placed.append((field, joined, selections[parts]))
    return View.of(placed, num_rows)


def _span(selection: Selection) -> range | None:
    return selection.rows if isinstance(selection, Range) and selection.rows.step == 1 else None


def _join_whole(columns: Sequence[Stored]) -> tuple[Stored, list[int]]:
    """Each distinct column once, end to end, and the row at which each of `columns` starts there."""
    starts: dict[Stored, int] = {}
    total = 0
    for stored in columns:
        if stored not in starts:
            starts[stored] = total
            total += len(stored)
    joined = columns[0] if len(starts) == 1 else JoinedColumn([(stored, range(len(stored))) for stored in starts])
    return joined, [starts[stored] for stored in columns]


def _chain(parts: Sequence[tuple[Selection, int]]) -> Selection:
    shifted = [np.add(as_array(part.resolve(range(len(part)))), start, dtype=np.int64) for part, start in parts]
    return selection_of(np.concatenate(shifted))
