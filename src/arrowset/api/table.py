"""What `Dataset.data` gives."""

from typing import Any

import pyarrow as pa


class Table:
    """Acts as the `pyarrow.Table` that it holds in `table`, as the tables of `datasets` do."""

    def __init__(self, table: pa.Table) -> None:
        self.table = table

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "table"), name)

    def __getitem__(self, key: Any) -> Any:
        return self.table[key]

    def __len__(self) -> int:
        return len(self.table)

    def __eq__(self, other: object) -> bool:
        return bool(self.table == getattr(other, "table", other))

    def __reduce__(self) -> tuple[Any, ...]:
        return Table, (self.table,)

    def __repr__(self) -> str:
        return repr(self.table)
