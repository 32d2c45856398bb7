"""What a function can reach by name: globals, closure cells, members of the user's modules, and its own imports.

Fingerprints and the shipping of functions both start here, so what is hashed is what a worker gets.
"""

import dis
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from importlib import import_module
from importlib.util import resolve_name
from types import CodeType, FunctionType, ModuleType
from typing import Any

from arrowset.cache.packages import is_users, is_users_package

_ATTRIBUTE_OPS = frozenset({"LOAD_ATTR", "LOAD_METHOD", "STORE_ATTR"})
_GLOBAL_OPS = frozenset({"LOAD_GLOBAL", "LOAD_NAME", "DELETE_GLOBAL"})
_LOAD_OPS = frozenset({"LOAD_GLOBAL", "LOAD_NAME", "LOAD_DEREF", "LOAD_CLASSDEREF", "LOAD_ATTR", "LOAD_METHOD"})
_SEE_ALL_GLOBALS = frozenset({"globals", "eval", "exec"})
_IMPORT_BY_NAME = frozenset({"import_module", "__import__"})
_NOTEBOOK_NAMES = frozenset({"In", "Out", "exit", "quit", "get_ipython", "_", "_i", "_ii", "_iii", "_ih", "_oh", "_dh"})


@dataclass
class _Names:
    """The names in a code object and in those nested in it. `whole` are used other than to get at an attribute."""

    globals: set[str] = field(default_factory=set)
    attributes: set[str] = field(default_factory=set)
    whole: set[str] = field(default_factory=set)
    imports: list[tuple[str, tuple[str, ...]]] = field(default_factory=list)


@dataclass(frozen=True)
class Members:
    """A module of the user's, narrowed to the members that a function names."""

    module: ModuleType
    values: dict[str, Any]


@dataclass(frozen=True)
class Reach:
    """`modules` are the user's modules that the function imports when it runs, and `packages` the installed ones."""

    globals: dict[str, Any]
    cells: dict[str, Any]
    modules: dict[str, Any]
    packages: list[str]
    imports_by_name: bool


def reach(function: FunctionType) -> Reach:
    """What `function` names. The globals of an installed package's function are left to its version."""
    names = _names_in(function.__code__)
    cells = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # The cell is still empty.
            cells[name] = _narrow(name, cell.cell_contents, names)
    namespace = function.__globals__
    if not is_users(namespace):
        return Reach({}, cells, {}, [], False)
    found = {name: _narrow(name, namespace[name], names) for name in sorted(names.globals) if name in namespace}
    if names.globals & _SEE_ALL_GLOBALS or ("__name__" in names.globals and "modules" in names.attributes):
        found = members_of(namespace)
    if "argv" in names.attributes:
        found["sys.argv"] = sys.argv
    by_name = bool(_IMPORT_BY_NAME & (names.globals | names.attributes))
    return Reach(found, cells, *_imported(names, namespace.get("__package__")), by_name)


def loaded_packages(function: FunctionType, found: Reach) -> list[str]:
    """The installed modules that `function` uses and that are loaded here, with the submodules that it names."""
    values = (*found.globals.values(), *found.cells.values())
    names = [value.__name__ for value in values if isinstance(value, ModuleType) and not is_users(vars(value))]
    names = [name for name in (*names, *found.packages) if name in sys.modules]
    attributes = sorted(_names_in(function.__code__).attributes)
    for name in names:  # Grows as it goes.
        names += [inner for attribute in attributes if (inner := f"{name}.{attribute}") in sys.modules]
    return names


def members_of(namespace: dict[str, Any]) -> dict[str, Any]:
    """All that a module defines, without the bookkeeping of the import system and of notebooks."""
    return {name: namespace[name] for name in sorted(namespace) if not _is_bookkeeping(name)}


def _is_bookkeeping(name: str) -> bool:
    is_history = name.startswith("_") and name.lstrip("_i").isdigit()
    return is_history or name in _NOTEBOOK_NAMES or (name.startswith("__") and name != "__getattr__")


def _narrow(name: str, value: Any, names: _Names, within: tuple[ModuleType, ...] = ()) -> Any:
    if not isinstance(value, ModuleType) or name in names.whole or not is_users(vars(value)):
        return value
    if value in within:
        return Members(value, {})
    return Members(value, _named_members(value, names.attributes | {"__getattr__"}, names, (*within, value)))


def _named_members(module: ModuleType, wanted: set[str], names: _Names, within: tuple[Any, ...]) -> dict[str, Any]:
    namespace = vars(module)
    if "__dict__" in wanted:
        return members_of(namespace)
    return {name: _narrow(name, namespace[name], names, within) for name in sorted(wanted) if name in namespace}


def _imported(names: _Names, package: str | None) -> tuple[dict[str, Any], list[str]]:
    modules: dict[str, Any] = {}
    packages = []
    for relative, members in names.imports:
        try:
            name = resolve_name(relative, package)
            if not is_users_package(name.partition(".")[0]):
                packages.append(name)
                continue
            module = __import__(name, fromlist=members) if members else import_module(name)
        except ImportError:  # The function meets the same error, if it gets that far.
            continue
        parents = [name.rsplit(".", depth)[0] for depth in range(name.count("."), 0, -1)]
        for parent in parents:
            modules.setdefault(parent, Members(sys.modules[parent], {}))
        if not members:
            modules.update({whole: sys.modules[whole] for whole in (*parents, name)})
        elif isinstance(known := modules.setdefault(name, Members(module, {})), Members):
            known.values.update({member: getattr(module, member) for member in members if hasattr(module, member)})
    return modules, packages


@lru_cache(maxsize=4096)
def _names_in(code: CodeType) -> _Names:
    names = _Names()
    for nested in _with_nested(code):
        steps = [step for step in dis.get_instructions(nested) if step.opname != "EXTENDED_ARG"]
        for index, step in enumerate(steps):
            if step.opname in _GLOBAL_OPS:
                names.globals.add(step.argval)
            elif step.opname in _ATTRIBUTE_OPS:
                names.attributes.add(step.argval)
            elif step.opname == "IMPORT_NAME":
                level, members = steps[index - 2].argval, steps[index - 1].argval
                names.imports.append(("." * level + step.argval, members or ()))
            if step.opname in _LOAD_OPS and steps[index + 1].opname not in _ATTRIBUTE_OPS:
                names.whole.add(step.argval)
    return names


def _with_nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _with_nested(constant)
