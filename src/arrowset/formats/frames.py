"""The formats whose batch is one table: Arrow, pandas and polars."""

from collections.abc import Callable
from typing import Any

import pyarrow as pa

from arrowset.extras import require
from arrowset.schema.fields import export


def to_pandas(table: pa.Table) -> Any:
    """A DataFrame that shares no memory with `table`."""
    return table.to_pandas()


def to_polars(table: pa.Table) -> Any:
    """A polars DataFrame."""
    return require("polars").from_arrow(table)


FRAMES: dict[str | None, Callable[[pa.Table], Any]] = {"arrow": export, "pandas": to_pandas, "polars": to_polars}
