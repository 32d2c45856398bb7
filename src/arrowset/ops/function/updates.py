"""From what a `map` function returned, assigned and changed in place, to the columns that must be written."""

from collections import UserDict
from collections.abc import Collection, Mapping, Sequence
from itertools import chain
from typing import Any

from arrowset.ops.function.call import Outcome
from arrowset.ops.function.lazy import DELETED, Cells, LazyRow, are_identical

_NOTHING: Mapping[str, Any] = {}


def updated_columns(outcome: Outcome, removed: Collection[str], reuse: bool) -> dict[str, Any]:
    """The new values of each column that has any, one a call. A column that the function deleted is `DELETED`.

    With `reuse`, a column that came back untouched is None: it stays, even if it is among the `removed`.
    """
    cells = outcome.cells
    updates = _updates(outcome, removed)
    columns: dict[str, Any] = {}
    for name in dict.fromkeys(chain.from_iterable(updates)):
        values = _values(name, updates, cells, removed)
        if cells.deleted and any(value is DELETED for value in values):
            gone = all(value is DELETED for value in values)
            columns[name] = DELETED if gone else [None if value is DELETED else value for value in values]
        elif reuse and name in cells.read and are_identical(values, cells[name]) and cells.is_intact(name):
            columns[name] = None
        else:
            columns[name] = values
    if outcome.kept is not None:
        for name in cells.read:
            if name not in columns and name not in removed and not cells.is_intact(name):
                columns[name] = _values(name, updates, cells, removed)
    return columns


def _values(name: str, updates: Sequence[Mapping[str, Any]], cells: Cells, removed: Collection[str]) -> list[Any]:
    try:
        return [update[name] for update in updates]
    except KeyError:
        old = cells[name] if name in cells.batch and name not in removed else [None] * len(updates)
        return [update.get(name, value) for update, value in zip(updates, old, strict=True)]


def _updates(outcome: Outcome, removed: Collection[str]) -> Sequence[Mapping[str, Any]]:
    """For each call, the values that replace or join those of its row."""
    cells, results, kept = outcome.cells, outcome.results, outcome.kept or {}
    kinds = set(map(type, results))
    if kinds == {dict} and not cells.assigned:
        return results
    if kinds == {LazyRow} and not removed and are_identical(results, list(kept.values())):
        return [row.changes or _NOTHING for row in results] if cells.assigned else [_NOTHING] * len(results)
    stored = {name: cells.convert(name) for name in {*cells.read, *removed}} if type(None) in kinds else {}
    updates = []
    for index, result in enumerate(results):
        argument = kept.get(index)
        if result is None:  # The row stays as it is stored, whatever was done to it.
            updates.append({name: values[index] for name, values in stored.items()})
            continue
        assigned = (argument is not None and argument.changes) or {}
        is_lazy = type(result) is LazyRow and result.cells is cells and result.index == index
        if is_lazy:  # The argument itself, or a copy such as `row | {...}` makes. Neither keeps a removed column.
            assigned = assigned | (result.changes or {})
        if removed and assigned:
            assigned = {name: value for name, value in assigned.items() if name not in removed}
        updates.append(assigned if is_lazy else assigned | as_dict(result))
    return updates


def as_dict(result: Any, batched: bool = True) -> dict[str, Any]:
    """A mapping that a function returned. The columns of a batch from our tokenizer stay Arrow data."""
    if batched and hasattr(result, "arrow_columns"):
        return dict(result.arrow_columns())
    return dict(result.data if isinstance(result, UserDict) else result)
