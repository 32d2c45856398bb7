"""Whose code a module is. Installed code is named by its version; the user's own is hashed and shipped by value."""

import os
import sys
from collections.abc import Mapping
from functools import cache
from importlib.machinery import EXTENSION_SUFFIXES
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any

import xxhash

from arrowset.cache.contents import file_digest

_OWN_FOLDER = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
_LIBRARY_FOLDERS = (_OWN_FOLDER + os.sep, os.path.dirname(os.__file__) + os.sep)
_SITE_FOLDERS = (f"{os.sep}site-packages{os.sep}", f"{os.sep}dist-packages{os.sep}")


def is_library_path(path: str) -> bool:
    """Whether `path` lies in the standard library, in an installed package or in arrowset."""
    return path.startswith(_LIBRARY_FOLDERS) or any(folder in path for folder in _SITE_FOLDERS)


def is_users(namespace: Mapping[str, Any]) -> bool:
    """Whether the module with these globals is the user's own Python code."""
    name = namespace.get("__name__")
    if not isinstance(name, str) or name == "__main__":
        return True
    top = name.partition(".")[0]
    package = getattr(sys.modules.get(top), "__dict__", {}) if top != name else {}
    if package.get("__file__") and not is_users(package):
        return False
    location = namespace.get("__file__") or next(iter(namespace.get("__path__") or ()), None)
    return _is_users_location(top, location) if isinstance(location, str) else top not in sys.stdlib_module_names


def is_users_module(name: object) -> bool:
    """Whether the loaded module called `name` is the user's own."""
    module = sys.modules.get(name) if isinstance(name, str) else None
    return isinstance(module, ModuleType) and is_users(vars(module))


def is_users_package(top: str) -> bool:
    """Whether importing the top-level name `top` would run the user's own code. Imports nothing."""
    if top in sys.modules:
        return is_users_module(top)
    location = _locate(top)
    return location is not None and _is_users_location(top, location)


@cache
def _is_users_location(top: str, location: str) -> bool:
    if is_library_path(location) or location.endswith(tuple(EXTENSION_SUFFIXES)):
        return False
    return not _distributions(top, location)  # `pip install --target` installs outside site-packages.


def _locate(top: str) -> str | None:
    try:
        spec = find_spec(top)
    except ValueError:  # A module that was made by hand.
        return None
    if spec is None:
        return None
    return spec.origin if spec.has_location else next(iter(spec.submodule_search_locations or ()), None)


def version_of(module_name: str) -> str:
    """What identifies the installed code of a module, whether or not it has been imported."""
    top = module_name.partition(".")[0]
    if top in sys.stdlib_module_names or top == "arrowset":
        return ""  # Every cache key holds `own_version`.
    if is_users_module(top) and top != module_name and (file := getattr(sys.modules.get(module_name), "__file__", 0)):
        return file_digest(str(file))  # The user's own compiled extension.
    location = _locate(top)
    return "missing" if location is None else _installed_version(top, location)


@cache
def _installed_version(top: str, location: str) -> str:
    found = _distributions(top, location)
    if not found:
        return file_digest(location) if os.path.isfile(location) else ""
    origins = [Path(folder, "direct_url.json") for folder in found]  # Holds the commit of an install from git.
    return repr([(path.parent.name, path.exists() and file_digest(path)) for path in origins])


def _distributions(top: str, location: str) -> list[str]:
    """The metadata folders of the distributions that provide `top`. `importlib.metadata` would take 0.5 s."""
    path = Path(location)
    site = next((part.parent for part in (path, *path.parents) if part.name.partition(".")[0] == top), path.parent)
    if site.name == top:  # A package that holds a module of the same name.
        site = site.parent
    folders = _metadata_folders(str(site))
    named = [folder for folder in folders if os.path.basename(folder).partition("-")[0].lower() == top.lower()]
    return named or [folder for folder in folders if top in _top_levels(folder)]


@cache
def _metadata_folders(site: str) -> list[str]:
    names = os.listdir(site) if os.path.isdir(site) else []
    suffixes = (".dist-info", ".egg-info") if is_library_path(site + os.sep) else (".dist-info",)
    return sorted(os.path.join(site, name) for name in names if name.endswith(suffixes))


@cache
def _top_levels(folder: str) -> frozenset[str]:
    for name in ("top_level.txt", "RECORD"):
        listing = Path(folder, name)
        if listing.is_file():
            lines = listing.read_text("utf-8", "replace").splitlines()
            return frozenset(line.partition("/")[0].partition(".")[0] for line in lines)
    return frozenset()


@cache
def own_version() -> str:
    """What every result depends on: arrowset's source, and the versions of Python, pyarrow and NumPy."""
    return repr((own_source(), sys.version_info[:2], version_of("pyarrow"), version_of("numpy")))


@cache
def own_source() -> str:
    """The hash of arrowset's own source."""
    hasher = xxhash.xxh3_128()
    for folder, subfolders, names in os.walk(_OWN_FOLDER):
        subfolders[:] = sorted(set(subfolders) - {"__pycache__"})
        for name in sorted(name for name in names if name.endswith(".py")):
            with open(os.path.join(folder, name), "rb", buffering=0) as file:
                hasher.update(file.readall())
    return hasher.hexdigest()
