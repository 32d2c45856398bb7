"""The decorator of kernels, which compiles a function for the types in its annotations."""

import functools
import typing
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba import types

from arrowset.tokenizer.engine.layout import Job

Function = TypeVar("Function", bound=Callable[..., Any])

# No reference counting, no checks for division by zero, and none of the work that only Python callers need.
_OPTIONS: dict[str, Any] = {
    "_nrt": False,
    "error_model": "numpy",
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
}


@functools.cache
def _job_type() -> Any:
    # A record reads and writes pointers well, but refuses to be built with them, as NumPy has no such type.
    record = types.Record.make_c_struct([(name, types.int64) for name in Job.__annotations__])
    record.name = "Job"
    for name, annotation in Job.__annotations__.items():
        record.fields[name] = record.fields[name]._replace(type=_numba_type(annotation))
    return record


def _numba_type(annotation: Any) -> Any:
    if typing.get_origin(annotation) is typing.Annotated:
        return types.CPointer(getattr(types, annotation.__metadata__[0]))
    if typing.get_origin(annotation) is tuple:
        return types.Tuple([_numba_type(item) for item in typing.get_args(annotation)])
    if annotation is Job:
        return _job_type()
    return {int: types.int64, float: types.float64, bool: types.boolean, None: types.none}[annotation]


def kernel(function: Function) -> Function:
    """Compile `function` to code that needs neither Python nor Numba's runtime. Its callees must come before it."""
    *arguments, result = map(_numba_type, function.__annotations__.values())
    return cast(Function, numba.njit(result(*arguments), **_OPTIONS)(function))
