"""Sending functions to other processes.

The user's own functions, classes and modules go by value, with the globals that they name as they are now. So a
worker imports nothing of the user's: it needs no main guard, no copy of the code, and never runs an old version.
"""

import io
import os
import pickle
import random
import sys
import threading
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from importlib import import_module
from types import CellType, FunctionType, ModuleType
from typing import Any

import cloudpickle

from arrowset.cache.canonical import LOCKS, LRU_WRAPPER, is_importable
from arrowset.cache.fingerprint import survey
from arrowset.cache.packages import is_users, is_users_module
from arrowset.cache.randomness import global_generator, global_name, is_generator
from arrowset.cache.reach import Members, loaded_packages, members_of, reach
from arrowset.errors import ArgumentTypeError, ArrowsetError

_MODULE_FIELDS = ("__name__", "__file__", "__package__", "__path__")
_FUNCTION_FIELDS = ("__name__", "__qualname__", "__module__", "__doc__", "__defaults__", "__kwdefaults__")

_registry_lock = threading.Lock()


@dataclass(frozen=True)
class Parcel:
    """A pickled object. `classes` are those in it that went by value, which exceptions refer to on their way back."""

    data: bytes
    classes: list[type]


def pack(value: object) -> Parcel:
    """Pickle `value` for `unpack` in another process."""
    stream = io.BytesIO()
    packer = _Packer(stream)
    try:
        packer.dump(value)
        packer.dump(list(packer.classes))
    except (TypeError, ValueError, AttributeError, NotImplementedError, pickle.PicklingError) as error:
        if isinstance(error, ArrowsetError):
            raise
        cause = (survey(value).problem or str(error)).replace("cannot be hashed", "cannot be pickled")
        raise ArgumentTypeError(
            f"The function cannot be sent to workers: {cause}. "
            "Create that object inside the function, or use no workers."
        ) from error
    return Parcel(stream.getvalue(), packer.classes)


def unpack(data: bytes) -> tuple[Any, list[type]]:
    """The object in a parcel's data, and this process's copies of the parcel's classes."""
    unpickler = pickle.Unpickler(io.BytesIO(data))
    return unpickler.load(), unpickler.load()


def forget_users_modules() -> dict[str, ModuleType]:
    """Make the next import of any of the user's modules a fresh one. Returns those that were loaded."""
    names = [name for name in list(sys.modules) if name != "__main__" and is_users_module(name)]
    return {name: sys.modules.pop(name) for name in names if vars(sys.modules[name]).keys() & {"__file__", "__path__"}}


class Made:
    """Pickles as a call, once however often it is met."""

    def __init__(self, make: Callable[..., Any], *arguments: Any) -> None:
        self._call = (make, arguments)

    def __reduce__(self) -> tuple[Any, ...]:
        return self._call


class _Packer(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, stream: io.BytesIO) -> None:
        super().__init__(stream, protocol=5)
        self.classes: list[type] = []
        self._shared: dict[int, Made] = {}

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, FunctionType) and is_users(value.__globals__):
            return self._function(value)
        if isinstance(value, Members):
            return _same, (self._module(vars(value.module)),), value.values, None, None, _fill_module
        if isinstance(value, ModuleType) and is_users(vars(value)):
            return _same, (self._module(vars(value)),), members_of(vars(value)), None, None, _fill_module
        if isinstance(value, type | FunctionType) and (is_users_module(value.__module__) or not is_importable(value)):
            if isinstance(value, type):
                self.classes.append(value)
            return self._by_value(value)
        return _special(value) or super().reducer_override(value)

    def _module(self, namespace: dict[str, Any]) -> Made:
        fields = {name: namespace[name] for name in _MODULE_FIELDS if name in namespace}
        if "__path__" in fields:
            fields["__path__"] = list(fields["__path__"])
        return self._shared.setdefault(id(namespace), Made(_new_module, fields))

    def _function(self, function: FunctionType) -> tuple[Any, ...]:
        found = reach(function)
        cells = [self._shared.setdefault(id(cell), Made(_new_cell)) for cell in function.__closure__ or ()]
        fields = {name: getattr(function, name) for name in (*_FUNCTION_FIELDS, "__annotations__")} | vars(function)
        imports = loaded_packages(function, found)
        state = (fields, found.globals, found.cells, found.modules, imports)
        arguments = (function.__code__, self._module(function.__globals__), cells)
        return _new_function, arguments, state, None, None, _fill_function

    def _by_value(self, value: Any) -> Any:
        with _registry_lock:
            module = sys.modules.get(value.__module__) if is_users_module(value.__module__) else None
            if module is None or module.__name__ in cloudpickle.list_registry_pickle_by_value():
                return super().reducer_override(value)
            cloudpickle.register_pickle_by_value(module)
            try:
                return super().reducer_override(value)
            finally:
                cloudpickle.unregister_pickle_by_value(module)


def _special(value: Any) -> tuple[Any, ...] | None:
    """How to rebuild what `pickle` refuses, or would name only."""
    if isinstance(value, LRU_WRAPPER) and is_users_module(value.__module__):
        return _new_memoized, (value.__wrapped__, value.cache_parameters())  # type: ignore[attr-defined]
    if isinstance(value, LOCKS):
        return _new_lock, (type(value) is LOCKS[1],)
    if type(value) in (threading.local, weakref.WeakKeyDictionary, random.SystemRandom):
        return type(value), (dict(value),) if isinstance(value, weakref.WeakKeyDictionary) else ()
    if value is os.environ:
        return getattr, (os, "environ")
    if is_generator(value) and (name := global_name(value)):
        return global_generator, (name,)
    return None


def _same(value: Any) -> Any:
    return value


def _new_module(fields: dict[str, Any]) -> ModuleType:
    module = ModuleType(fields.get("__name__", ""))
    vars(module).update(fields, __builtins__=__builtins__)
    return module


def _fill_module(module: ModuleType, members: dict[str, Any]) -> None:
    vars(module).update(members)


def _new_cell() -> CellType:
    return CellType()


def _new_lock(reentrant: bool) -> Any:
    return threading.RLock() if reentrant else threading.Lock()


def _new_memoized(function: Any, parameters: dict[str, Any]) -> Any:
    return lru_cache(**parameters)(function)


def _new_function(code: Any, module: ModuleType, cells: list[CellType]) -> FunctionType:
    return FunctionType(code, vars(module), closure=tuple(cells) or None)


def _fill_function(function: FunctionType, state: tuple[Any, ...]) -> None:
    fields, named, cells, modules, imports = state
    for name, value in fields.items():
        setattr(function, name, value)
    function.__globals__.update(named)
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        if name in cells:
            cell.cell_contents = cells[name]
    sys.modules.update(modules)  # Where the function's own import statements will find them.
    for name in imports:
        import_module(name)
