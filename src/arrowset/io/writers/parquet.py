"""Parquet, with the features in its metadata as `datasets` records them."""

from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from arrowset.schema.arrays import chunks_of, from_numpy, list_parts, struct_parts
from arrowset.schema.fields import export, export_schema
from arrowset.table import buffers
from arrowset.table.gather import join

_SAMPLED_VALUES, _SAMPLED_BYTES = 2048, 1 << 20


def write_parquet(tables: Iterator[pa.Table], schema: pa.Schema, file: Any, options: dict[str, Any]) -> int:
    """Write a row group a table, and return the size of the data in memory. `options` are those of `ParquetWriter`."""
    size, first = 0, list(islice(tables, 1))
    if first and not options.keys() & {"use_dictionary", "dictionary_pagesize_limit", "column_encoding"}:
        columns = zip(first[0].column_names, first[0].columns, strict=True)
        paths = [path for name, column in columns for path in _repeating(name, chunks_of(join([column]))[0])]
        options = {"use_dictionary": paths, **options}
    with pq.ParquetWriter(file, export_schema(schema), **options) as writer:
        for table in chain(first, tables):
            writer.write_table(export(table), row_group_size=len(table))
            size += table.nbytes
    return size


def _repeating(path: str, values: pa.Array) -> Iterator[str]:
    """The paths of the leaves whose values may repeat. For any other, a dictionary costs time and space."""
    if values.type.id == buffers.STRUCT:
        for name, field in struct_parts(values).items():
            yield from _repeating(f"{path}.{name}", field)
    elif values.type.id in buffers.LISTS:
        yield from _repeating(f"{path}.list.element", list_parts(values)[1])
    elif _may_repeat(values.drop_null() if values.null_count else values):
        yield path


def _may_repeat(values: pa.Array) -> bool:
    """A sample with hardly a repeat stands for some fifty times as many values, which no dictionary page holds."""
    if len(values) < _SAMPLED_VALUES and values.nbytes < _SAMPLED_BYTES:
        return True
    count = min(_SAMPLED_VALUES, len(values), len(values) * _SAMPLED_BYTES // (values.nbytes + 1) + 1)
    rows = np.random.default_rng(0).choice(len(values), count, replace=False, shuffle=False)
    return len(pc.unique(values.take(from_numpy(rows)))) <= 0.99 * count
