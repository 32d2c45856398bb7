"""The arguments of `map` and `filter` as operations, for datasets and streams alike."""

from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow as pa

from arrowset.arguments import as_names
from arrowset.errors import ArgumentError, ArgumentTypeError
from arrowset.ops.expression import Compute, Formulas, Where, is_expression
from arrowset.ops.filter import Filter
from arrowset.ops.function.call import Call
from arrowset.ops.map import Map
from arrowset.run.change import Op
from arrowset.schema.features import Features
from arrowset.schema.fields import schema_of


def map_op(
    call: Call,
    schema: pa.Schema,
    remove_columns: str | Sequence[str] | None,
    features: Features | None,
    keep_types: bool,
) -> Op:
    """`map` over rows with `schema`. The function of `call` may be None, or a dict of expressions."""
    declared = None if features is None else schema_of(features)
    removed = tuple(dict.fromkeys(as_names(remove_columns)))
    if call.function is None or isinstance(call.function, Mapping):
        return Compute(_formulas(call, call.function or {}, schema), removed, declared)
    return Map(checked(call), removed, declared, keep_types)


def filter_op(call: Call, schema: pa.Schema) -> Op:
    """`filter` over rows with `schema`. The function of `call` may be an expression."""
    if is_expression(call.function):
        return Where(_formulas(call, {"keep": call.function}, schema))
    return Filter(checked(call))


def checked(call: Call) -> Call:
    """`call`, whose function must be one."""
    if not callable(call.function):
        raise ArgumentTypeError(
            f"`function` cannot be {call.function!r}. Pass a function, an Arrow expression to `filter`, "
            'or a dict of them to `map`, as in {"total": pc.field("a") + pc.field("b")}.'
        )
    return call


def _formulas(call: Call, expressions: Mapping[str, Any], schema: pa.Schema) -> Formulas:
    if expressions and (call.with_indices or call.with_rank or call.input_columns or call.fn_kwargs):
        raise ArgumentError("with_indices, with_rank, input_columns and fn_kwargs need a function, not an expression.")
    return Formulas.of(expressions, schema)
