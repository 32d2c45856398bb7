"""The canonical content of one object: the parts that decide how it behaves, and none that vary between processes.

Most objects are taken apart as `pickle` would. Those here are the exceptions: code, and objects whose pickles hold
addresses, caches or only a name.
"""

import copyreg
import enum
import gc
import io
import logging
import os
import pickle
import sys
import threading
import types
import weakref
from collections.abc import Callable
from contextvars import ContextVar
from functools import lru_cache, singledispatch
from inspect import CO_NESTED
from typing import Any, TypeAlias

import numpy as np

from arrowset.cache.contents import file_digest, mapped_digest
from arrowset.cache.packages import is_users, is_users_module, version_of
from arrowset.cache.reach import Members, members_of, reach
from arrowset.table.view import View

Parts: TypeAlias = tuple[Any, ...]

LRU_WRAPPER: type = type(lru_cache(len))
LOCKS: tuple[type, ...] = (type(threading.Lock()), type(threading.RLock()))

_MUTABLE_CLASS_MASK, _MUTABLE_CLASS = 0x300, 0x200  # The type flags HEAPTYPE and not IMMUTABLETYPE.
_CLASS_BOOKKEEPING = frozenset(
    [
        "__dict__",
        "__weakref__",
        "__slotnames__",
        "__firstlineno__",
        "__static_attributes__",
        "_abc_impl",
        "__signature__",
        "__pydantic_core_schema__",
        "__pydantic_validator__",
        "__pydantic_serializer__",
        "__pydantic_parent_namespace__",
        "__pydantic_setattr_handlers__",
    ]
)
_TOKENIZER_SCRATCH = frozenset({"_tokenizer", "cache", "deprecation_warnings", "_in_target_context_manager"})


def parts_of(value: Any) -> Parts:
    """What to hash in place of `value`. Raises if it cannot be taken apart."""
    kind: type = type(value)
    if hasattr(kind, "__fingerprint__"):
        return kind, value.__fingerprint__()
    return (_foreign_rule(kind) or _parts)(value)


def is_inert(value: Any) -> bool:
    """Whether `value` is costly to hash or only remembers results, and so holds no state from row to row."""
    kind: type = type(value)
    return _foreign_rule(kind) is not None or isinstance(value, (View, LRU_WRAPPER, weakref.WeakKeyDictionary))


def is_importable(value: Any) -> bool:
    """Whether a function or class is what its module holds under its name."""
    found: Any = sys.modules.get(value.__module__)
    for name in value.__qualname__.split("."):
        found = getattr(found, name, None)
    return found is value


def _reference(module: str | None, name: str) -> Parts:
    module = module or "builtins"
    top = sys.modules.get(module.partition(".")[0])
    loaded = top and top.__name__ != "arrowset" and vars(top).get("__version__")  # May lag behind what is on disk.
    return module, name, version_of(module), str(loaded)


@singledispatch
def _parts(value: Any) -> Parts:
    reducer = copyreg.dispatch_table.get(type(value))
    reduced = reducer(value) if reducer else value.__reduce_ex__(5)
    if isinstance(reduced, str):  # Pickled by name alone, as decorated functions and singletons are.
        module = getattr(value, "__module__", None) or type(value).__module__
        state = getattr(value, "__dict__", None) if is_users_module(module) else None
        return type(value), _reference(module, reduced), state
    items = [None if part is None else list(part) for part in reduced[3:5]]
    return type(value), *reduced[:3], *items


@_parts.register(types.FunctionType)
def _function(function: types.FunctionType) -> Parts:
    origin: Parts = ()
    if not is_users(function.__globals__):
        if not is_users_module(function.__module__) and is_importable(function):
            return _reference(function.__module__, function.__qualname__)
        origin = _reference(function.__globals__["__name__"], "")
    found = reach(function)
    versions = [(name, version_of(name)) for name in found.packages]
    sources = _users_sources() if found.imports_by_name else None
    signature = (function.__name__, function.__defaults__, function.__kwdefaults__, function.__annotations__)
    named = (found.globals, found.cells, found.modules, versions, sources)
    return origin, function.__code__, function.__doc__, signature, vars(function), *named


def _users_sources() -> list[tuple[str, str]]:
    """A function that imports by a computed name may get any module of the user's that is loaded."""
    files = {name: getattr(sys.modules[name], "__file__", None) for name in list(sys.modules) if is_users_module(name)}
    return sorted((name, file_digest(file)) for name, file in files.items() if file and name != "__main__")


@_parts.register(types.CodeType)
def _code(code: types.CodeType) -> Parts:
    """Without its file and line numbers, so that code may move."""
    arguments = (code.co_argcount, code.co_posonlyargcount, code.co_kwonlyargcount, code.co_flags & ~CO_NESTED)
    names = (code.co_names, code.co_varnames, code.co_freevars, code.co_cellvars)
    return code.co_code, code.co_exceptiontable, code.co_consts, arguments, *names


@_parts.register(type)
def _class(kind: type) -> Parts:
    is_mutable = kind.__flags__ & _MUTABLE_CLASS_MASK == _MUTABLE_CLASS
    if not is_mutable or (not is_users_module(kind.__module__) and is_importable(kind)):
        return _reference(kind.__module__, kind.__qualname__)
    members = {name: member for name, member in sorted(vars(kind).items()) if name not in _CLASS_BOOKKEEPING}
    if not members.get("__annotations__"):  # Appears when first asked for.
        members.pop("__annotations__", None)
    if "__dataclass_fields__" in members and (kind.__doc__ or "").startswith(f"{kind.__name__}("):
        del members["__doc__"]  # Generated, with the addresses of default values.
    return kind.__name__, type(kind), kind.__bases__, members


@_parts.register(types.ModuleType)
def _module(module: types.ModuleType) -> Parts:
    return (members_of(vars(module)),) if is_users(vars(module)) else _reference(module.__name__, "")


@_parts.register(np.ndarray)
def _array(array: Any) -> Parts:
    if type(array) not in (np.ndarray, np.memmap):
        return _parts.dispatch(object)(array)
    content = array.tolist() if array.dtype.hasobject else np.ascontiguousarray(array).reshape(-1).view(np.uint8).data
    return repr(array.dtype), array.shape, content


@_parts.register(LRU_WRAPPER)
def _memoized(wrapper: Any) -> Parts:
    """With the results that it holds, which may stem from files that will not be opened again."""
    if not is_users_module(wrapper.__module__):
        return (wrapper.__wrapped__,)
    held = [item for item in gc.get_referents(wrapper) if not isinstance(item, type) and item is not vars(wrapper)]
    if wrapper.cache_parameters()["maxsize"] is not None:  # Its keys and results are listed beside its table.
        held = [item for item in held if not _is_lru_table(item)]
    return (held,)


def _is_lru_table(item: object) -> bool:
    return type(item) is dict and type(next(iter(item.values()), None)).__name__ == "_lru_list_elem"


@_parts.register(io.IOBase)
def _stream(stream: Any) -> Parts:
    if any(stream is standard for standard in (sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__)):
        return ("console",)
    return _parts.dispatch(object)(stream)


_SIMPLE_RULES: dict[type, Callable[[Any], Parts]] = {
    View: lambda view: (view.digest(mapped_digest),),
    Members: lambda members: (members.values,),
    enum.Enum: lambda member: (type(member), member._name_, member._value_),
    types.MethodType: lambda method: (method.__func__, method.__self__),
    types.MappingProxyType: lambda proxy: (dict(proxy),),
    types.GetSetDescriptorType: lambda descriptor: (descriptor.__name__,),
    types.MemberDescriptorType: lambda descriptor: (descriptor.__name__,),
    classmethod: lambda method: ("classmethod", method.__func__),
    staticmethod: lambda method: ("staticmethod", method.__func__),
    property: lambda member: (member.fget, member.fset, member.fdel),
    pickle.PickleBuffer: lambda buffer: (buffer.raw(),),
    os._Environ: lambda _: ("environment",),  # The variables that are read are noted in the run.
    logging.Logger: lambda logger: ("logger", logger.name),
    ContextVar: lambda variable: (variable.name, variable.get(None)),
    threading.local: lambda local: (type(local),),
    weakref.ref: lambda reference: (reference(),),
    weakref.WeakKeyDictionary: lambda mapping: (dict(mapping),),
    weakref.WeakValueDictionary: lambda mapping: (dict(mapping),),
    weakref.WeakSet: lambda items: (set(items),),
    **dict.fromkeys((type({}.keys()), type({}.values()), type({}.items())), lambda view: (type(view), list(view))),
    **dict.fromkeys((set, frozenset), lambda items: (type(items), set(items), getattr(items, "__dict__", None))),
    **dict.fromkeys(LOCKS, lambda _: ("lock",)),
}
for _kind, _rule in _SIMPLE_RULES.items():
    _parts.register(_kind, _rule)


def _tensor(tensor: Any) -> Parts:
    torch = sys.modules["torch"]
    if tensor.is_quantized or tensor.layout != torch.strided or type(tensor) not in (torch.Tensor, torch.nn.Parameter):
        return _parts(tensor)
    flat = tensor.detach().cpu().resolve_conj().resolve_neg().reshape(-1)
    content = flat.clone(memory_format=torch.contiguous_format) if flat.stride(0) != 1 else flat
    return str(tensor.dtype), tensor.device.type, tuple(tensor.shape), content.view(torch.uint8).numpy()


def _transformers_tokenizer(tokenizer: Any) -> Parts:
    """Without the truncation and padding of its backend, which each call sets anew."""
    state = tokenizer.__reduce_ex__(5)[2]
    backend = state.get("_tokenizer")
    pipeline = None if backend is None else (type(backend), backend.to_str().partition('"added_tokens":')[2])
    return type(tokenizer), {name: state[name] for name in sorted(state.keys() - _TOKENIZER_SCRATCH)}, pipeline


# By name, so that none of these libraries is imported.
_FOREIGN_RULES: dict[tuple[str, str], Callable[[Any], Parts]] = {
    ("torch", "Tensor"): _tensor,
    ("transformers", "PreTrainedTokenizerBase"): _transformers_tokenizer,
    ("tokenizers", "Tokenizer"): lambda backend: (type(backend), backend.to_str(), backend.encode_special_tokens),
    ("pydantic", "Decorator"): lambda validator: (validator.cls_var_name, validator.func, validator.info),
    ("numba", "Dispatcher"): lambda compiled: (type(compiled), compiled.py_func, compiled.targetoptions),
}


@lru_cache(maxsize=1024)
def _foreign_rule(kind: type) -> Callable[[Any], Parts] | None:
    names = ((str(base.__module__).partition(".")[0], base.__name__) for base in kind.__mro__)
    return next((_FOREIGN_RULES[name] for name in names if name in _FOREIGN_RULES), None)
