"""`map` and `filter` with Arrow expressions, which never make a Python object of a row."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from arrowset.errors import ArgumentTypeError, ColumnError, listed
from arrowset.ops.cast import declare
from arrowset.ops.filter import keeping
from arrowset.run.change import NO_COLUMNS, Change
from arrowset.schema.encode import encode_columns
from arrowset.table.buffers import mask_of
from arrowset.table.gather import join
from arrowset.table.view import View

_BATCH_BYTES = 8 << 20


def is_expression(value: object) -> bool:
    """Whether `value` is a `pyarrow.compute.Expression`."""
    compute = sys.modules.get("pyarrow.compute")
    return compute is not None and isinstance(value, compute.Expression)


@dataclass(frozen=True)
class Formulas:
    """Named expressions, and the columns that they refer to."""

    expressions: Mapping[str, Any]
    columns: tuple[str, ...]

    @classmethod
    def of(cls, expressions: Mapping[str, Any], schema: pa.Schema) -> "Formulas":
        """Check `expressions` against `schema`."""
        if wrong := [name for name, value in expressions.items() if not is_expression(value)]:
            raise ArgumentTypeError(f"The values for {listed(wrong)} must be Arrow expressions, such as pc.field('a').")
        if not expressions:
            return cls({}, ())
        empty = pa.Table.from_batches([], schema)
        text = ", ".join(map(str, expressions.values()))
        try:
            _project(empty, expressions)
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError, pa.ArrowTypeError) as error:
            kind = ColumnError if "No match for" in str(error) else ArgumentTypeError
            reason = str(error).partition(" in ")[0] if kind is ColumnError else error
            raise kind(f"Cannot compute {text}: {reason}. The columns are: {listed(schema.names)}.") from None
        if "FieldPath" in text:  # A reference by position needs every column in its place.
            return cls(dict(expressions), tuple(schema.names))
        # Arrow does not list an expression's references, so try leaving out each column whose name is in its text.
        named = empty.select([name for name in schema.names if name in text])
        needed = [name for name in named.column_names if not _binds(named.drop_columns(name), expressions)]
        return cls(dict(expressions), tuple(needed or schema.names[:1]))

    def batch_rows(self, source: View) -> int:
        return source.project(self.columns).rows_in(_BATCH_BYTES)

    def compute(self, batch: View) -> pa.Table:
        return _project(batch.project(self.columns).table(), self.expressions) if self.expressions else NO_COLUMNS


def _project(table: pa.Table, expressions: Mapping[str, Any]) -> pa.Table:
    from pyarrow import acero

    source = acero.Declaration("table_source", acero.TableSourceNodeOptions(table))
    options = acero.ProjectNodeOptions(list(expressions.values()), list(expressions))
    return acero.Declaration("project", options, [source]).to_table(use_threads=False)  # Threads would reorder rows.


def _binds(table: pa.Table, expressions: Mapping[str, Any]) -> bool:
    try:
        _project(table, expressions)
    except pa.ArrowInvalid:
        return False
    return True


@dataclass(frozen=True)
class Where:
    """Keeps the rows where the one expression of `formulas` is true, and so not those where it is null."""

    formulas: Formulas
    threads = True

    def reads(self, source: View) -> Sequence[str]:
        return self.formulas.columns

    def batch_rows(self, source: View) -> int:
        return self.formulas.batch_rows(source)

    def __call__(self, batch: View, start: int) -> Change:
        flags = self.formulas.compute(batch).column(0)
        if flags.type not in (pa.bool_(), pa.null()):
            raise ArgumentTypeError(f"A filter must be true or false, but this expression gives {flags.type}.")
        return keeping(batch, mask_of(flags.cast(pa.bool_())))


@dataclass(frozen=True)
class Compute:
    """Writes a column for each expression of `formulas`."""

    formulas: Formulas
    remove_columns: tuple[str, ...] = ()
    features: pa.Schema | None = None
    threads = True

    def reads(self, source: View) -> Sequence[str]:
        source.project(self.remove_columns)
        return self.formulas.columns if self.features is None else source.names

    def batch_rows(self, source: View) -> int:
        return self.formulas.batch_rows(source)

    def __call__(self, batch: View, start: int) -> Change:
        computed = self.formulas.compute(batch)
        new = encode_columns({name: join([computed.column(name)]) for name in computed.column_names}, narrow=False)
        stay = [name for name in batch.names if name in self.formulas.expressions or name not in self.remove_columns]
        names = tuple(dict.fromkeys([*stay, *new.column_names]))
        change = Change(new, names, batch.num_rows if names else 0)
        return change if self.features is None else declare(change, batch, self.features, start)
