"""Fingerprints: a hash of an object and all that it reaches, which is the same in every process.

A pickle will not do. Its bytes depend on the order of sets and on which strings happen to be one object, and it
names the user's functions without looking inside them.
"""

import gc
import marshal
from collections import ChainMap
from collections.abc import Callable, Collection, Iterator, MutableMapping
from dataclasses import dataclass, field
from itertools import compress, islice, pairwise, repeat
from operator import is_
from pathlib import PurePath
from typing import Any

import xxhash

from arrowset.cache.canonical import is_inert, parts_of
from arrowset.cache.randomness import global_name, is_generator
from arrowset.errors import ArrowsetError

_PLAIN = frozenset({str, bytes, int, float, complex, bool, type(None), type(Ellipsis)})
_MUTABLE = frozenset({list, dict})
_IN_TREES = _PLAIN | _MUTABLE | {tuple}
_FEWEST_IN_A_TREE = 64
_MAX_TREE_DEPTH = 16
_MARSHAL_VERSION = 2  # The last that writes equal values alike, whether or not they are one object.
_MAX_DEPTH = 100_000
_SEARCHED_ITEMS = 100_000

# Files that compiled libraries read, out of the sight of the audit hook.
_DATA_SUFFIXES = (
    *(".parquet", ".arrow", ".feather", ".orc", ".csv", ".tsv", ".json", ".jsonl", ".h5", ".hdf5"),
    *(".db", ".sqlite", ".duckdb", ".safetensors", ".onnx", ".gguf", ".bin", ".model"),
)


class UnhashableError(ArrowsetError, TypeError):
    """An object has no content that could be hashed, as a connection or a running generator has not."""


@dataclass
class Survey:
    """A fingerprint, and what was met on the way: random generators, and strings that may name data files.

    If an object could not be hashed, `problem` names it and the digest means nothing.
    """

    digest: str = ""
    generators: list[Any] = field(default_factory=list)
    paths: set[str] = field(default_factory=set)
    problem: str | None = None


def fingerprint(value: object) -> str:
    """The hash of `value`. An object with a `__fingerprint__` method is hashed as what that returns."""
    found = survey(value)
    if found.problem:
        raise UnhashableError(found.problem)
    return found.digest


def survey(value: object) -> Survey:
    """Hash `value` as far as that is possible."""
    found = Survey()
    found.digest = _Walk(found, {}).digest(value)
    return found


def state_digest(value: object) -> str:
    """A hash of the Python state in `value`, without models, data, memoized results and random generators."""
    return _Walk(Survey(), {}, skips=lambda item: is_generator(item) or is_inert(item)).digest(value)


class _Walk:
    """Feeds objects to one hash, depth first. An object that comes again is fed as its number in `seen`."""

    def __init__(
        self,
        found: Survey,
        seen: MutableMapping[int, tuple[int, object]],
        count: int = 0,
        skips: Callable[[Any], bool] | None = None,
    ) -> None:
        self._skips = skips
        self._found = found
        self._seen = seen
        self._count = count
        self._hasher = xxhash.xxh3_128()

    def digest(self, root: object) -> str:
        feed = self._hasher.update
        stack: list[tuple[object, Iterator[Any]]] = [(None, iter((root,)))]
        while stack:
            for value in stack[-1][1]:
                try:
                    children = self._enter(value, len(stack))
                except Exception as error:
                    if isinstance(error, ArrowsetError | FileNotFoundError) and not isinstance(error, UnhashableError):
                        raise
                    self._found.problem = self._found.problem or _describe([*(item for item, _ in stack), value], error)
                    continue
                if children is not None:
                    stack.append((value, iter(children)))
                    break
            else:
                stack.pop()
                feed(b"\xff")
        return self._hasher.hexdigest()

    def _enter(self, value: Any, depth: int) -> Collection[Any] | None:
        """Feed what `value` itself holds, and return the objects that remain to be fed for it."""
        kind, feed = type(value), self._hasher.update
        if kind in _PLAIN:
            self._feed_plain((value,))
            return None
        if kind is not tuple and kind is not frozenset:
            if id(value) in self._seen:
                feed(b"\xfe%d;" % self._seen[id(value)][0])
                return None
            self._count += 1
            self._seen[id(value)] = (self._count, value)
        if depth > _MAX_DEPTH:
            raise UnhashableError("it is nested without end")
        feed(b"\xfd%b;" % kind.__name__.encode())
        if kind is tuple or kind is list:
            return self._items(value)
        if kind is dict:
            return (*(self._items(list(value)) or ()), *(self._items(list(value.values())) or ()))
        if kind is set or kind is frozenset:
            return self._items(self._in_order(value))
        if kind is memoryview or kind is bytearray:
            view = memoryview(value)
            feed(xxhash.xxh3_128_digest(view if view.c_contiguous else view.tobytes()))
            return (view.format, view.shape)
        return self._parts(value)

    def _parts(self, value: Any) -> Collection[Any]:
        if self._skips and self._skips(value):
            return ()
        if is_generator(value):
            if name := global_name(value):
                return (name,)
            self._found.generators.append(value)
        elif isinstance(value, PurePath):
            return (str(value),)
        return parts_of(value)

    def _items(self, items: Any) -> Collection[Any] | None:
        if _PLAIN.issuperset(map(type, items)):
            self._feed_plain(items)
            return None
        if len(items) >= _FEWEST_IN_A_TREE and self._feed_tree(items):
            return None
        self._hasher.update(b"\xfc%d;" % len(items))
        return tuple(items)

    def _feed_tree(self, items: Any) -> bool:
        """Feed data such as JSON gives at once, if that is all it holds, and no list or dict in it comes twice."""
        level, met, texts = items, dict[int, Any](), list[str]()
        for _ in range(_MAX_TREE_DEPTH):
            kinds = list(map(type, level))
            if not _IN_TREES.issuperset(kinds):
                return False
            mutable = list(compress(level, map(_MUTABLE.__contains__, kinds)))
            expected = len(met) + len(mutable)
            met.update(zip(map(id, mutable), mutable, strict=True))
            if len(met) < expected:
                return False
            texts += compress(level, map(is_, kinds, repeat(str)))
            level = gc.get_referents(*level)  # Their items, without a Python step for each.
        if level or any(map(self._seen.__contains__, met)):
            return False
        self._seen.update(zip(met, enumerate(met.values(), self._count + 1), strict=True))
        self._count += len(met)
        self._hasher.update(b"\xfb%d;" % len(items))
        for at in range(0, len(items), _FEWEST_IN_A_TREE):  # A little at a time, or all of it would be copied.
            self._hasher.update(marshal.dumps(items[at : at + _FEWEST_IN_A_TREE], _MARSHAL_VERSION))
        self._found.paths.update(compress(texts, map(str.endswith, texts, repeat(_DATA_SUFFIXES))))
        return True

    def _feed_plain(self, items: Any) -> None:
        self._hasher.update(marshal.dumps(items, _MARSHAL_VERSION))
        if len(items) <= _SEARCHED_ITEMS and any(map(_is_data_path, islice(items, 64))):
            self._found.paths.update(filter(_is_data_path, items))

    def _in_order(self, items: Collection[Any]) -> list[Any]:
        if set(map(type, items)) in ({str}, {int}, {bytes}):
            return sorted(items)
        if _PLAIN.issuperset(map(type, items)):
            return sorted(items, key=lambda item: marshal.dumps(item, _MARSHAL_VERSION))
        return sorted(items, key=self._digest_apart)

    def _digest_apart(self, item: object) -> str:
        return _Walk(Survey(), ChainMap({}, self._seen), self._count, self._skips).digest(item)


def _is_data_path(value: object) -> bool:
    return type(value) is str and value.endswith(_DATA_SUFFIXES)


def _describe(trail: list[Any], error: Exception) -> str:
    """Name the last object of `trail` by the variables and attributes that lead to it."""
    steps: list[str] = []
    for parent, child in pairwise(trail):
        if type(parent).__module__.startswith("arrowset."):
            steps.clear()
        elif type(parent) is dict:
            steps += [key for key, value in parent.items() if value is child and isinstance(key, str)][:1]
    kind = type(trail[-1])
    place = f" in {' -> '.join(steps[-6:])}" if steps else ""
    return f"the {kind.__module__}.{kind.__qualname__} object{place} cannot be hashed ({error})"
