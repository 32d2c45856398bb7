"""The names that `Value` uses for Arrow's scalar types."""

import functools
import re

import pyarrow as pa

from arrowset.errors import ArgumentError, listed

_NAMES = {
    **{name: pa.type_for_alias(name) for name in ("null", "bool", "float16", "float32", "float64", "date32", "date64")},
    **{f"{sign}int{bits}": pa.type_for_alias(f"{sign}int{bits}") for sign in ("", "u") for bits in (8, 16, 32, 64)},
    **{name: getattr(pa, name)() for kind in ("string", "binary") for name in (kind, f"large_{kind}", f"{kind}_view")},
}
_ALIASES = {"bool_": pa.bool_(), "utf8": pa.string(), "large_utf8": pa.large_string()}
_NAME_OF = {arrow_type: name for name, arrow_type in _NAMES.items()}
_EXAMPLES = ("timestamp[us]", "timestamp[us, tz=UTC]", "time64[us]", "duration[s]", "decimal128(10, 2)")


@functools.cache
def parse_dtype(name: str) -> pa.DataType:
    """The Arrow type called `name`."""
    if known := _NAMES.get(name) or _ALIASES.get(name):
        return known
    if found := re.fullmatch(r"timestamp\[(s|ms|us|ns)(?:,\s*tz=(.+))?\]", name):
        return pa.timestamp(*found.groups())
    if re.fullmatch(r"time32\[m?s\]|time64\[[un]s\]|duration\[[mun]?s\]", name):
        return pa.type_for_alias(name)
    if found := re.fullmatch(r"(decimal(?:32|64|128|256))\((\d+),\s*(-?\d+)\)", name):
        return getattr(pa, found[1])(int(found[2]), int(found[3]))
    if found := re.fullmatch(r"fixed_size_binary\[(\d+)\]", name):
        return pa.binary(int(found[1]))
    raise ArgumentError(f"{name!r} is not a type that Value knows. Choose from: {listed([*_NAMES, *_EXAMPLES])}.")


def dtype_name(arrow_type: pa.DataType) -> str:
    """The name of a scalar Arrow type."""
    return _NAME_OF.get(arrow_type) or str(arrow_type)


@functools.cache
def family(name: str) -> str:
    """The kind of a dtype, whatever its width or unit: "int", "float", "string", "binary", "timestamp" and so on."""
    found = re.search(
        r"null|bool|int|float|string|binary|timestamp|date|time|duration|decimal", dtype_name(parse_dtype(name))
    )
    return found[0] if found else name
