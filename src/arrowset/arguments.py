"""Reading the kinds of argument that many calls share."""

from collections.abc import Iterable
from numbers import Integral

from arrowset.errors import ArgumentError


def as_names(names: str | Iterable[str] | None) -> tuple[str, ...]:
    """An argument that names no column, one, or several."""
    return () if names is None else (names,) if isinstance(names, str) else tuple(names)


def whole_number(name: str, value: object, least: int) -> int:
    """The argument `name` as an int, which must be `least` or more."""
    if not isinstance(value, Integral) or int(value) < least:
        raise ArgumentError(f"{name} must be a whole number, {least} or more, but it is {value!r}.")
    return int(value)
