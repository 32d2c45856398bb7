"""The operations that only rearrange columns. Each takes a view to a view, and copies nothing."""

from collections.abc import Iterator, Mapping, Sequence

from arrowset.errors import ArgumentError, listed
from arrowset.schema.base import FeatureType
from arrowset.schema.features import fields_of
from arrowset.schema.fields import feature_of, field_of
from arrowset.table.selection import Selection
from arrowset.table.stored import ChildColumn, Stored
from arrowset.table.view import Placed, View


def keep(view: View, names: Sequence[str]) -> View:
    """The given columns, in that order. Without columns there are no rows."""
    return view.project(names) if names else View.of([], 0)


def remove(view: View, names: Sequence[str]) -> View:
    """All columns but the given ones."""
    removed = view.project(list(dict.fromkeys(names)))
    return keep(view, [name for name in view.names if name not in removed])


def rename(view: View, new_names: Mapping[str, str]) -> View:
    """The columns under new names, which may be swapped."""
    view.project(list(new_names))
    if not all(name and isinstance(name, str) for name in new_names.values()):
        raise ArgumentError(f"A column's name must be a string that is not empty, unlike {listed(new_names.values())}.")
    return view.rename(new_names)


def beside(views: Sequence[View]) -> View:
    """The columns of all `views`, side by side."""
    views = [view for view in views if view.names] or views
    if len({view.num_rows for view in views}) > 1:
        sizes = ", ".join(f"{view.num_rows} in {listed(view.names, 3)}" for view in views)
        raise ArgumentError(f"Columns must have the same number of rows, but there are {sizes}.")
    return View.of([view.placed(name) for view in views for name in view.names], views[0].num_rows)


def flatten(view: View, max_depth: int) -> View:
    """A column called "parent.child" for each field of each struct, down to `max_depth` levels."""
    placed: list[Placed] = []
    for field, stored, selection in map(view.placed, view.names):
        placed += _leaves(field.name, feature_of(field), stored, selection, max_depth)
    return View.of(placed, view.num_rows)


def _leaves(name: str, feature: FeatureType, stored: Stored, selection: Selection, depth: int) -> Iterator[Placed]:
    children = fields_of(feature) if depth > 1 else None
    if children is None:
        yield field_of(name, feature), stored, selection
        return
    for index, (child, child_feature) in enumerate(children.items()):
        yield from _leaves(f"{name}.{child}", child_feature, ChildColumn(stored, index), selection, depth - 1)
