"""A format as a value: which kind of object a read returns, and for which columns."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from arrowset.arguments import as_names
from arrowset.errors import ArgumentError, ArgumentTypeError, listed, missing_column
from arrowset.extras import require

_ALIASES = {
    "python": None,
    "np": "numpy",
    "pt": "torch",
    "pytorch": "torch",
    "tf": "tensorflow",
    "pd": "pandas",
    "pl": "polars",
    "pa": "arrow",
    "pyarrow": "arrow",
}
_FROM_EXTRAS = ("torch", "tensorflow", "jax", "pandas", "polars")
_TYPES = (None, "numpy", *_FROM_EXTRAS, "arrow", "custom")


@dataclass(frozen=True)
class Format:
    """How rows are returned. `columns=None` stands for all of them; "custom" applies `kwargs["transform"]`."""

    type: str | None = None
    columns: tuple[str, ...] | None = None
    output_all_columns: bool = False
    kwargs: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        type: str | None = None,
        columns: str | Iterable[str] | None = None,
        output_all_columns: bool = False,
        **kwargs: Any,
    ) -> Self:
        """The format that the arguments of `set_format` describe."""
        kind = _ALIASES.get(type, type) if isinstance(type, str) else type
        if kind not in _TYPES:
            raise ArgumentError(f"There is no format {type!r}. The formats are: {listed(_TYPES)}.")
        if kind in _FROM_EXTRAS:
            require(kind)
        if kind == "custom" and not callable(kwargs.get("transform")):
            raise ArgumentTypeError(f"A transform must be a function of a batch, not {kwargs.get('transform')!r}.")
        if kind in (None, "pandas", "polars", "arrow") and kwargs:
            raise ArgumentTypeError(f"The format {type!r} takes no options, but got {listed(kwargs)}.")
        names = None if columns is None else as_names(columns)
        return cls(kind, names, output_all_columns, kwargs)

    def check(self, names: Sequence[str]) -> None:
        """Raise unless each of the format's columns is among `names`."""
        known = set(names)
        for name in self.columns or ():
            if name not in known:
                raise missing_column(name, names)

    def shown(self, names: Sequence[str]) -> list[str]:
        """Of `names`, those that a read returns, in that order."""
        formatted, plain = self.split(names)
        return formatted + plain

    def split(self, names: Sequence[str]) -> tuple[list[str], list[str]]:
        """Of `names`, those that are formatted and those that follow them as plain Python."""
        if self.columns is None:
            return list(names), []
        chosen = set(self.columns)
        plain = [name for name in names if name not in chosen] if self.output_all_columns else []
        return [name for name in names if name in chosen], plain


PLAIN = Format()
