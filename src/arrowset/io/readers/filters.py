"""The `filters` argument: an Arrow expression, or conditions such as `[("year", ">", 2000)]`."""

from typing import Any

import pyarrow as pa

from arrowset.errors import ArgumentError, listed


def as_expression(filters: Any) -> Any:
    """`filters` as an Arrow expression, or None."""
    if filters is None:
        return None
    from pyarrow.parquet import filters_to_expression

    try:
        return filters_to_expression(filters)
    except (TypeError, ValueError, IndexError) as error:
        raise ArgumentError(
            f'filters must be an Arrow expression or a list such as [("year", ">", 2000)]: {error}'
        ) from None


def filtered(table: pa.Table, filters: Any) -> pa.Table:
    """The rows of `table` that pass `filters`."""
    try:
        return table if filters is None else table.filter(as_expression(filters))
    except pa.ArrowException as error:
        problem = str(error).partition("\n")[0]
        raise ArgumentError(f"Cannot apply filters to the columns {listed(table.column_names)}: {problem}") from None
