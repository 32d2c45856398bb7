"""Parquet, with the features in its metadata as `datasets` records them."""

from typing import Any

import pyarrow.parquet as pq

from arrowset.io.writers.batches import Batches
from arrowset.schema.fields import export, export_schema


def write_parquet(batches: Batches, file: Any, options: dict[str, Any]) -> int:
    """Write a row group a batch, and return the size of the data in memory. `options` are those of `ParquetWriter`."""
    size = 0
    with pq.ParquetWriter(file, export_schema(batches.view.schema), **options) as writer:
        for table in batches.render("Writing Parquet", lambda table, _: export(table)):
            writer.write_table(table, row_group_size=len(table))
            size += table.nbytes
    return size
