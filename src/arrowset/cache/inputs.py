"""The inputs that no fingerprint shows: the files, folders and environment variables that a function reads as it runs.

They are noted during the run and stored with its result, which is reused only while they are unchanged. An input is
a key such as "file:/a/b" or "env:HOME" with a hash of its value. None marks a file that the run read and then wrote.
"""

import hashlib
import os
import stat
import sys
import threading
from collections.abc import Callable, Iterable, Mapping
from functools import cache, wraps
from pathlib import PurePath
from types import FrameType
from typing import Any, Self, TypeAlias

import xxhash

from arrowset.cache.contents import file_digest, hashing_for, have_changed, is_settled, signature
from arrowset.cache.packages import is_library_path, is_users
from arrowset.cache.store import is_cache_path
from arrowset.table.files import READ_EVENT

Inputs: TypeAlias = dict[str, str | None]

_ABSENT = "absent"
_MENTION_EVENT = "arrowset.mention"
_ENVIRONMENT_EVENT = "arrowset.environment"
_KINDS = {
    "open": "file",
    "os.listdir": "folder",
    "os.scandir": "folder",
    "sqlite3.connect": "mention",
    "tempfile.mkdtemp": "scratch",
    READ_EVENT: "file",
    _MENTION_EVENT: "mention",
    _ENVIRONMENT_EVENT: "env",
}
_SYSTEM_FOLDERS = ("/proc/", "/sys/", "/dev/null")
# What these read is code or a cache of it, and no input.
_MACHINERY = frozenset({"importlib", "_frozen_importlib", "_frozen_importlib_external", "linecache", "tempfile"})

_watches: list["Watch"] = []
_busy = threading.local()


def merge_inputs(into: Inputs, more: Mapping[str, str | None]) -> None:
    """Add `more` to `into`. An input that was seen with two values will never count as unchanged."""
    for key, value in more.items():
        known = into.setdefault(key, value)
        if known is None or value is None:
            into[key] = None
        elif known.partition(" ")[0] != value.partition(" ")[0]:
            into[key] = "varied"


def as_left(inputs: Inputs) -> Inputs:
    """`inputs` at the end of a run. A file that the run changed counts as it was left."""
    return {key: value or _file_value(key.partition(":")[2]) for key, value in inputs.items()}


def first_changed(inputs: Mapping[str, str | None], known: Mapping[str, str]) -> str | None:
    """The key of an input that has another value by now. `known` holds the present values of the caller's own kinds."""
    for key, value in inputs.items():
        if value is None:
            continue
        kind, _, name = key.partition(":")
        digest, _, remembered = value.partition(" ")
        if kind in _READERS:
            sys.audit(_READERS[kind][0], name)  # An input of a result is an input of the run that reuses it.
            if remembered and not have_changed({name: remembered}):
                continue
        if digest != (_READERS[kind][1](name).partition(" ")[0] if kind in _READERS else known.get(key)):
            return key
    return None


def _file_value(path: str) -> str:
    try:
        found = os.stat(path)
        if not stat.S_ISREG(found.st_mode):
            # A pipe gives other bytes each time, and hashing it would use them up.
            return "folder" if stat.S_ISDIR(found.st_mode) else os.urandom(8).hex()
        suffix = f" {signature(found)}" if is_settled(found) else ""
        return _concealed(file_digest(path)) + suffix
    except (OSError, ValueError):
        return _ABSENT


def _folder_value(path: str) -> str:
    try:
        return xxhash.xxh3_128_hexdigest(os.fsencode("/".join(sorted(os.listdir(path)))))
    except (OSError, ValueError):
        return _ABSENT


def _variable_value(name: str) -> str:
    return _concealed(f"{name}={os.environ[name]}") if name in os.environ else _ABSENT


def _concealed(text: str) -> str:
    """A variable or a small file may hold a secret, which only a cryptographic hash hides."""
    return hashlib.blake2b(os.fsencode(text), digest_size=16).hexdigest()


_READERS: dict[str, tuple[str, Callable[[str], str]]] = {
    "file": (READ_EVENT, _file_value),
    "folder": ("os.listdir", _folder_value),
    "env": (_ENVIRONMENT_EVENT, _variable_value),
}


class Watch:
    """Notes inputs while its `with` block runs, in any thread. `paths` may be read where no hook can see it."""

    def __init__(self, root: str, paths: Iterable[str] = ()) -> None:
        self._root = root
        self._seen: set[str] = set()
        self._written: set[str] = set()
        self._scratch: set[str] = set()
        self._fresh: Inputs = {}
        for path in paths:
            _unwatched(self._note, "mention", path)

    def __enter__(self) -> Self:
        _install_hooks()
        _watches.append(self)
        os.environ.__class__ = _WatchedEnvironment
        return self

    def __exit__(self, *exception: object) -> None:
        _watches.remove(self)
        if not _watches:
            os.environ.__class__ = os._Environ

    def take(self) -> Inputs:
        """The inputs that are new since the last call."""
        fresh, self._fresh = self._fresh, {}
        return fresh

    def _note(self, kind: str, name: str) -> None:
        """A relative path also counts as it stands, for in another working folder it names another file."""
        if kind == "env":
            self._note_one(kind, name)
        elif not self._ignores(path := os.path.abspath(name)):
            for each in (path,) if os.path.isabs(name) else (path, os.path.normpath(name)):
                self._note_one(kind, each)

    def _note_one(self, kind: str, name: str) -> None:
        """A mention is an input if the file exists. What lies in a scratch folder is the run's own."""
        key = f"file:{name}" if kind in ("written", "mention") else f"{kind}:{name}"
        if kind == "scratch":
            self._scratch.add(name)
        elif kind == "written":
            if key in self._seen:
                self._fresh[key] = None
            self._written.add(key)
        elif key not in self._seen and key not in self._written and (kind != "mention" or os.path.isfile(name)):
            self._seen.add(key)
            with hashing_for(self._root):
                self._fresh[key] = _READERS[key.partition(":")[0]][1](name)

    def _ignores(self, path: str) -> bool:
        if path.startswith(_SYSTEM_FOLDERS) or is_cache_path(path) or is_library_path(path):
            return True
        return bool(self._scratch) and not self._scratch.isdisjoint((path, *map(str, PurePath(path).parents)))


def _unwatched(function: Callable[..., None], *arguments: Any) -> None:
    if not getattr(_busy, "value", False):
        _busy.value = True
        try:
            function(*arguments)
        finally:
            _busy.value = False


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if _watches and event in _KINDS:
        _unwatched(_dispatch, event, arguments)


def _dispatch(event: str, arguments: tuple[Any, ...]) -> None:
    target = "." if arguments[0] is None else arguments[0]
    if not isinstance(target, str | bytes | os.PathLike):
        return  # A descriptor.
    kind, name = _KINDS[event], os.fsdecode(target)
    if event == "open" and arguments[2] & (os.O_WRONLY | os.O_TRUNC | os.O_EXCL | os.O_APPEND):
        kind = "written"
    elif event == "open" and arguments[2] & os.O_RDWR:
        kind = "mention"
    if kind in ("file", "folder") and (machinery := _MACHINERY.intersection(_callers(sys._getframe()))):
        if "linecache" in machinery or not name.endswith((".py", ".pyc")):
            return
        name = _source_of(name)  # A module of the user's, imported by a computed name.
    for watch in tuple(_watches):
        watch._note(kind, name)


def _callers(frame: FrameType | None) -> Iterable[str]:
    """The packages on the stack, back to the user's own code."""
    while frame is not None and not is_users(frame.f_globals):
        yield frame.f_globals["__name__"].partition(".")[0]
        frame = frame.f_back


def _source_of(path: str) -> str:
    folder, name = os.path.split(path)
    if os.path.basename(folder) != "__pycache__":
        return path
    return os.path.join(os.path.dirname(folder), name.partition(".")[0] + ".py")


class _WatchedEnvironment(os._Environ):  # type: ignore[type-arg]
    """Reports the variables that the user's own code asks for. Python has no audit event for that."""

    def __getitem__(self, name: str) -> str:
        frame: Any = sys._getframe(1)
        while frame.f_back and frame.f_globals.get("__name__") in ("os", "collections.abc"):
            frame = frame.f_back
        if is_users(frame.f_globals):
            sys.audit(_ENVIRONMENT_EVENT, name)
        return str(super().__getitem__(name))


@cache
def _install_hooks() -> None:
    """An audit hook cannot be removed, so it does nothing between runs. Nor does the one for pyarrow."""
    sys.addaudithook(_audit)
    original = sys.modules["pyarrow.util"]._stringify_path

    @wraps(original)
    def report_path(path: Any) -> Any:  # pyarrow opens files in C++, but passes their paths through here.
        found = original(path)
        sys.audit(_MENTION_EVENT, found)
        return found

    for name, module in list(sys.modules.items()):
        if name.startswith("pyarrow") and vars(module).get("_stringify_path") is original:
            vars(module)["_stringify_path"] = report_path
