"""Names of splits, and expressions such as `train[:5%]+test` that pick rows from them."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

from arrowset.errors import ArgumentError, ArgumentTypeError, listed

_NAME = r"\w+(?:\.\w+)*"
_BOUND = r"(?:(-?\d[\d_]*)(%)?)?"
_TERM = re.compile(rf"({_NAME})(?:\[{_BOUND}:{_BOUND}\])?(?:\((\w*)\))?")
_ROUNDINGS = ("closest", "pct1_dropremainder")


def check_split_name(name: object) -> str:
    """Return `name` as a string, if an expression could refer to it."""
    if not re.fullmatch(_NAME, str(name)):
        raise ArgumentError(f"{str(name)!r} cannot name a split. Use letters, digits, underscores and inner dots.")
    return str(name)


class NamedSplit:
    """The name of a split, or the expression that a dataset was loaded with. It equals its string."""

    def __init__(self, name: str) -> None:
        self._name = str(name)
        for term in self._name.split("+"):
            check_split_name(term.partition("[")[0].strip())

    def __str__(self) -> str:
        return self._name

    def __repr__(self) -> str:
        return f"NamedSplit({self._name!r})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, NamedSplit | str) and self._name == str(other)

    def __lt__(self, other: object) -> bool:
        return self._name < str(other)

    def __hash__(self) -> int:
        return hash(self._name)

    def __add__(self, other: "NamedSplit | str") -> "NamedSplit":
        return NamedSplit(f"{self}+{other}")


class Split(NamedSplit):
    """The usual split names. `Split.ALL` stands for every split, one after another."""

    TRAIN = NamedSplit("train")
    TEST = NamedSplit("test")
    VALIDATION = NamedSplit("validation")
    ALL = NamedSplit("all")


@dataclass
class SplitInfo:
    """The size of one split."""

    name: str = ""
    num_bytes: int = 0
    num_examples: int = 0
    shard_lengths: list[int] | None = field(default=None, repr=False)
    original_shard_lengths: list[int] | None = field(default=None, repr=False)
    dataset_name: str | None = None


class SplitDict(dict[str, SplitInfo]):
    """The `SplitInfo` of each split, by name."""

    def add(self, split_info: SplitInfo) -> None:
        """Add a split that is not yet present."""
        if split_info.name in self:
            raise ArgumentError(f"Split {split_info.name!r} is already present.")
        self[split_info.name] = split_info

    @property
    def total_num_examples(self) -> int:
        """The rows of all splits together."""
        return sum(split.num_examples for split in self.values())

    @classmethod
    def from_split_dict(cls, split_infos: Mapping[str, Any] | Iterable[Any]) -> Self:
        """Build one from a list or mapping of `SplitInfo` objects, or of their fields."""
        splits = cls()
        for entry in split_infos.values() if isinstance(split_infos, Mapping) else split_infos:
            given = entry if isinstance(entry, Mapping) else vars(entry)
            splits.add(SplitInfo(**{key: given[key] for key in SplitInfo.__dataclass_fields__ if key in given}))
        return splits


@dataclass(frozen=True)
class _Term:
    """One slice of one split."""

    split: str
    start: int | None
    stop: int | None
    percent: bool
    rounding: str | None

    def __post_init__(self) -> None:
        if self.rounding not in (None, *_ROUNDINGS):
            raise ArgumentError(f"rounding is {self.rounding!r}, but must be one of: {listed(_ROUNDINGS)}.")
        if self.rounding and not self.percent:
            raise ArgumentError(f"Rounding applies only to percentages, and {self} has none.")
        if self.percent and max(abs(self.start or 0), abs(self.stop or 0)) > 100:
            raise ArgumentError(f"The percentages in {self} must lie between -100 and 100.")

    def __str__(self) -> str:
        if self.start is None and self.stop is None:
            return self.split
        unit = "%" if self.percent else ""
        start, stop = ("" if bound is None else f"{bound}{unit}" for bound in (self.start, self.stop))
        rounding = f"({self.rounding})" if self.rounding == "pct1_dropremainder" else ""
        return f"{self.split}[{start}:{stop}]{rounding}"

    def rows(self, total: int) -> range:
        return range(total)[self._row(self.start, total) : self._row(self.stop, total)]

    def _row(self, bound: int | None, total: int) -> int | None:
        if bound is None or not self.percent:
            return bound
        if self.rounding != "pct1_dropremainder":
            return round(bound * total / 100)
        if total < 100:
            raise ArgumentError(f"{self} is always empty, because the split has only {total} rows. It needs 100.")
        return bound * (total // 100)


def _parse(text: str) -> _Term:
    match = _TERM.fullmatch(text.strip())
    if not match:
        raise ArgumentError(f"{text!r} is not a split expression. Examples: train, train[:100], train[-5%:]+test.")
    split, start, start_percent, stop, stop_percent, rounding = match.groups()
    bounds = [None if bound is None else int(bound) for bound in (start, stop)]
    return _Term(split, bounds[0], bounds[1], bool(start_percent or stop_percent), rounding or None)


class ReadInstruction:
    """Rows to read from one or more splits: `ReadInstruction("train", to=5, unit="%") + "test"`."""

    def __init__(
        self,
        split_name: str | NamedSplit,
        rounding: str | None = None,
        from_: int | None = None,
        to: int | None = None,
        unit: str | None = None,
    ) -> None:
        if unit not in (None, "abs", "%"):
            raise ArgumentError(f"unit is {unit!r}, but must be 'abs' or '%'.")
        self._terms: tuple[_Term, ...] = (_Term(check_split_name(split_name), from_, to, unit == "%", rounding),)

    @classmethod
    def _of(cls, terms: Iterable[_Term]) -> Self:
        instruction = cls.__new__(cls)
        instruction._terms = tuple(terms)
        return instruction

    @classmethod
    def from_spec(cls, spec: "SplitLike") -> Self:
        """Parse an expression such as `train[:5%]+test`."""
        return cls._of(map(_parse, str(spec).split("+")))

    def to_spec(self) -> str:
        """The expression that `from_spec` would parse into this."""
        return "+".join(map(str, self._terms))

    __str__ = to_spec

    def __repr__(self) -> str:
        return f"ReadInstruction.from_spec({self.to_spec()!r})"

    def __add__(self, other: "SplitLike") -> Self:
        if not isinstance(other, str | NamedSplit | ReadInstruction):
            raise ArgumentTypeError(f"Only a split or an expression can be added to {self}, not {other!r}.")
        return self._of(self._terms + self.from_spec(other)._terms)

    def bind(self, available: Iterable[str]) -> Self:
        """Check the names against the `available` splits, and spell out `all`."""
        names = list(available)
        terms: list[_Term] = []
        for term in self._terms:
            if term.split in names:
                terms.append(term)
            elif str(term) == "all":
                terms.extend(replace(term, split=name) for name in names)
            else:
                raise ArgumentError(f"Unknown split {term.split!r}. The splits are: {listed(names)}.")
        return self._of(terms)

    @property
    def split_names(self) -> list[str]:
        """The split behind each term, in order."""
        return [term.split for term in self._terms]

    def to_absolute(self, name2len: Mapping[str, int]) -> list[tuple[str, range]]:
        """The split and the rows of each term, given the length of each split."""
        return [(term.split, term.rows(name2len[term.split])) for term in self.bind(name2len)._terms]


SplitLike = str | NamedSplit | ReadInstruction
