"""The decorator of kernels, and their translation to LLVM IR for the types in their annotations.

A call from one kernel to another becomes only a declaration. Numba would otherwise link and compile each callee again
inside every caller, and could not translate the kernels side by side.
"""

import functools
import typing
from collections.abc import Callable
from typing import Any, TypeVar

import llvmlite.binding as llvm
import numba
from numba import types
from numba.core import cgutils
from numba.core.typing import templates
from numba.extending import lower_builtin

from arrowset.tokenizer.engine.abi import Job

Function = TypeVar("Function", bound=Callable[..., Any])

KERNELS: list[Callable[..., Any]] = []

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


def _signature(function: Callable[..., Any]) -> Any:
    *arguments, result = map(_numba_type, function.__annotations__.values())
    return result(*arguments)


def symbol_of(function: Callable[..., Any]) -> str:
    """The name of a kernel in the object file."""
    return f"{function.__module__.rpartition('.')[2]}.{function.__name__}"


def kernel(function: Function) -> Function:
    """Make `function` a kernel: code that needs neither Python nor Numba's runtime, and that other kernels can call."""
    signature = _signature(function)
    template = templates.make_concrete_template(symbol_of(function), function, [signature])
    templates.infer_global(function, types.Function(template))

    def call(context: Any, builder: Any, _: Any, values: Any) -> Any:
        convention, kinds = context.call_conv, (signature.return_type, signature.args)
        callee_type = convention.get_function_type(*kinds)
        callee = cgutils.get_or_insert_function(builder.module, callee_type, symbol_of(function))
        status, result = convention.call_function(builder, callee, *kinds, values)
        with cgutils.if_unlikely(builder, status.is_error):
            convention.return_status_propagate(builder, status)
        return result

    lower_builtin(function, *signature.args)(call)
    llvm.add_symbol(symbol_of(function), 1)  # Numba resolves the symbols of what it compiles, which never runs here.
    KERNELS.append(function)
    return function


def translate(index: int) -> bytes:
    """The LLVM bitcode of `KERNELS[index]`."""
    function = KERNELS[index]
    (compiled,) = numba.njit(_signature(function), **_OPTIONS)(function).overloads.values()
    # Numba promises LLVM "no signed wrap". Hashes do wrap, and LLVM discards a product that it can prove to overflow.
    module = llvm.parse_assembly(compiled.library.get_llvm_str().replace(" nsw ", " "))
    for symbol in [*module.functions, *module.global_variables]:
        if symbol.name == compiled.fndesc.mangled_name:
            symbol.name, symbol.linkage = symbol_of(function), "external"
        elif not symbol.is_declaration:
            symbol.linkage = "internal"
    bitcode: bytes = module.as_bitcode()
    return bitcode
