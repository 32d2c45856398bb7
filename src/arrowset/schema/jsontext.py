"""Python values as JSON text and back, for the `Json` feature. Numbers stay exact, NaN and huge integers too."""

import json
import os
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any

from arrowset.errors import CastError
from arrowset.schema.base import SUSPECT_DEPTH, check_depth

_SCALARS = {str, int, float, bool, type(None)}


class JsonText(str):
    """A string that is already JSON, and is stored without further quotes."""

    __slots__ = ()


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, set | frozenset | range):
        return list(value)
    if hasattr(value, "tolist") and getattr(getattr(value, "dtype", None), "kind", "") not in ("M", "m"):
        return value.tolist()
    raise CastError(
        f"Values that differ in type, and dicts that differ in keys, are stored as Json, which cannot hold a "
        f"{type(value).__name__}. Give them all one type, or declare one with `features`."
    )


_write = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), check_circular=False, default=_plain).encode
_scan = json.JSONDecoder().raw_decode


def check_keys(keys: Any) -> None:
    """Refuse dict keys that are not strings: neither a struct nor JSON would give them back."""
    for key in keys:
        if not isinstance(key, str):
            raise CastError(f"The keys of a dict must be strings, but one is {key!r}. Convert them with str().")


def check_containers(level: Sequence[Any], depth: int) -> None:
    """Check the depth and the keys of all lists and dicts in values that lie `depth` deep."""
    while not (kinds := set(map(type, level))) <= _SCALARS:
        depth += 1
        if depth > SUSPECT_DEPTH:
            level = list({id(value): value for value in level}.values())
        dicts, lists = _of_kind(level, kinds, Mapping), _of_kind(level, kinds, list | tuple)
        if dicts or lists:
            check_depth(depth)
        check_keys(set(chain.from_iterable(dicts)))
        level = [*chain.from_iterable(lists), *chain.from_iterable(value.values() for value in dicts)]


def _of_kind(values: Sequence[Any], kinds: set[type], base: Any) -> Sequence[Any]:
    wanted = {kind for kind in kinds if issubclass(kind, base)}
    return values if wanted == kinds else [value for value in values if type(value) in wanted] if wanted else ()


def dump_all(values: Sequence[Any], depth: int = 0) -> list[str | None]:
    """The JSON text of each value. None stays None."""
    check_containers(values, depth)
    # A call of the encoder costs more than a small dict, so all are written as one list, with marks to cut at.
    mark = os.urandom(8).hex()
    marked = [mark] * (2 * len(values) + 1)
    marked[1::2] = values
    texts = f",{_write(marked)[1:-1]},".split(f',"{mark}",')[1:-1]
    return [
        value if value is None or type(value) is JsonText else text for value, text in zip(values, texts, strict=True)
    ]


def load(text: str) -> Any:
    """The value that `text` spells."""
    if text[:1] in '{["' and text[-1:] in '}]"':  # Twice as fast as `json.loads`, which looks for spaces.
        value, end = _scan(text)
        if end == len(text):
            return value
    return json.loads(text)


def as_text(value: Any) -> Any:
    """Mark `value` as JSON text if it is a string that parses."""
    if not isinstance(value, str):
        return value
    try:
        load(value)
    except (ValueError, RecursionError):
        return value
    return JsonText(value)
