"""`arrowset show`: the columns, size and first rows of a dataset, and how long its texts or lists are."""

import reprlib
from collections.abc import Iterator
from typing import Any

import click
import numpy as np
import pyarrow as pa

from arrowset.api.load import load_dataset, load_from_disk
from arrowset.cli.terminal import harmless
from arrowset.errors import ArgumentError, listed
from arrowset.io.saved.read import is_saved
from arrowset.schema.decode import decoder
from arrowset.schema.features import Json
from arrowset.schema.fields import feature_of
from arrowset.table.view import View

_WIDTH = 100
_BINS = 10
_BAR = 40
_SAMPLED_ROWS = 100_000
_SAMPLED_BYTES = 64 << 20


@click.command()
@click.argument("path")
@click.option("--name", help="The config, for a dataset that has several.")
@click.option("--split", help="Show only this split.")
@click.option("--rows", default=5, type=click.IntRange(min=0), show_default=True, help="How many rows to print.")
@click.option("--column", help="The column whose lengths are drawn. By default, the largest of text or lists.")
def show(path: str, name: str | None, split: str | None, rows: int, column: str | None) -> None:
    """Describe the saved dataset, data file, folder or Hub dataset at PATH."""
    opened = load_from_disk(path) if is_saved(path) else load_dataset(path, name)
    splits = opened if isinstance(opened, dict) else {str(opened.split or "dataset"): opened}
    if split is not None and split not in splits:
        raise ArgumentError(f"Unknown split {split!r}. The splits are: {listed(splits)}.")
    for index, title in enumerate([split] if split else splits):
        for line in [""] * (index > 0) + list(_describe(title, splits[title]._view, rows, column)):
            click.echo(harmless(line))


def _describe(title: str, view: View, rows: int, column: str | None) -> Iterator[str]:
    from tqdm import tqdm

    yield f"{title}: {view.num_rows:,} rows, about {tqdm.format_sizeof(view.row_bytes() * view.num_rows, 'B')}"
    width = min(max(map(len, view.names), default=0), _WIDTH // 3)
    for field in view.schema:
        yield f"  {field.name:<{width}}  {_shorten(repr(feature_of(field)))}"
    for row in range(min(rows, view.num_rows)):
        yield ""
        yield f"row {row}"
        for field in view.schema:
            yield f"  {field.name:<{width}}  {_cell(field, view.column(field.name, range(row, row + 1))[0].as_py())}"
    measurable = [field.name for field in view.schema if _length_unit(field.type)]
    if column is not None and column not in measurable:
        raise ArgumentError(f"Column {column!r} has no lengths to draw. These have: {listed(measurable)}.")
    if measurable and view.num_rows:
        yield ""
        yield from _histogram(view, column or max(measurable, key=lambda name: view.locate(name)[0].row_bytes))


def _cell(field: pa.Field, value: Any) -> str:
    feature = feature_of(field)
    if isinstance(feature, Json) and value is not None and (decode := decoder(feature)):
        value = decode(value)
    brief = reprlib.Repr()
    brief.maxlist = brief.maxdict = 20
    brief.maxstring = brief.maxother = _WIDTH
    return _shorten(repr(value[: _WIDTH + 1]) if isinstance(value, str | bytes) else brief.repr(value))


def _shorten(text: str) -> str:
    return text if len(text) <= _WIDTH else text[: _WIDTH - 3] + "..."


def _length_unit(type: pa.DataType) -> str | None:
    if type in (pa.string(), pa.large_string()):
        return "characters"
    return "items" if pa.types.is_list(type) or pa.types.is_large_list(type) else None


def _histogram(view: View, name: str) -> Iterator[str]:
    import pyarrow.compute as pc

    column = view.project([name])
    column = column.select(
        range(0, view.num_rows, -(-view.num_rows // min(_SAMPLED_ROWS, column.rows_in(_SAMPLED_BYTES))))
    )
    unit = _length_unit(view.schema.field(name).type)
    measure = pc.utf8_length if unit == "characters" else pc.list_value_length
    lengths = np.array(measure(column.column(name)).drop_null().to_pylist(), np.int64)
    sample = f", in a sample of {column.num_rows:,} rows" if column.num_rows < view.num_rows else ""
    if not len(lengths):
        yield f"{name} is always null{sample}"
        return
    low, high = int(lengths.min()), int(lengths.max())
    yield f"{name}: {low:,} to {high:,} {unit}, median {np.median(lengths):,.0f}{sample}"
    step = (high - low) // _BINS + 1
    counts = np.bincount((lengths - low) // step).tolist()
    for index, count in enumerate(counts):
        bar = "#" * -(-count * _BAR // max(counts))
        yield f"  {low + index * step:>9,} to {low + (index + 1) * step - 1:>9,}  {count:>7,}  {bar}".rstrip()
