"""The features that hold others: lists, arrays of a fixed shape, and translations."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

import pyarrow as pa

from arrowset.errors import ArgumentError, CastError, listed
from arrowset.schema.base import Feature, FeatureType, as_feature, storage_type
from arrowset.schema.scalars import Value


class Sequence(Feature):
    """The older way to write a `List`. A `Sequence` of a dict is a dict of lists."""

    def __new__(cls, feature: FeatureType = None, length: int = -1, id: str | None = None) -> Any:
        if cls is not Sequence:
            return super().__new__(cls)
        if isinstance(feature, Mapping):
            return {name: List(child, length, id) for name, child in feature.items()}
        return super().__new__(List)  # Python goes on to call List.__init__.


@dataclass(eq=False, repr=False)
class List(Sequence):
    """A list of `feature`, of any length unless `length` fixes it."""

    feature: FeatureType
    length: int = -1
    id: str | None = None

    def __post_init__(self) -> None:
        self.feature = as_feature(self.feature)

    def __call__(self) -> pa.DataType:
        return pa.list_(storage_type(self.feature), self.length)

    def __repr__(self) -> str:
        return f"List({self.feature!r})" if self.length == -1 else f"List({self.feature!r}, length={self.length})"


@dataclass(eq=False, repr=False)
class LargeList(Feature):
    """A list of `feature` with 64-bit offsets, for a single row of more than 2**31 items."""

    feature: FeatureType
    id: str | None = None
    length: ClassVar[int] = -1

    def __post_init__(self) -> None:
        self.feature = as_feature(self.feature)

    def __call__(self) -> pa.DataType:
        return pa.large_list(storage_type(self.feature))

    def __repr__(self) -> str:
        return f"LargeList({self.feature!r})"


AnyList = List | LargeList


class Shaped(Feature):
    """A feature that gives a meaning to plain lists or dicts, and is stored as they are."""

    def layout(self) -> FeatureType:
        """The plain feature that has the same storage."""
        raise NotImplementedError

    def __call__(self) -> pa.DataType:
        return storage_type(self.layout())


@dataclass(eq=False)
class ArrayND(Shaped):
    """The base of `Array2D` to `Array5D`. The first size of `shape` may be None, and then varies by row."""

    shape: tuple[Any, ...]
    dtype: str
    id: str | None = field(default=None, repr=False)
    ndim: ClassVar[int]

    def __post_init__(self) -> None:
        self.shape = tuple(None if size is None else int(size) for size in self.shape)
        if len(self.shape) != self.ndim or None in self.shape[1:]:
            raise ArgumentError(
                f"{self._type} takes a shape of {self.ndim} sizes, of which only the first may be None, "
                f"not {self.shape}."
            )
        Value(self.dtype)

    def layout(self) -> FeatureType:
        nested: FeatureType = Value(self.dtype)
        for _ in self.shape:
            nested = List(nested)
        return nested

    def encode_example(self, value: Any) -> Any:
        """The array as it is: it is converted with its whole column."""
        return value


class Array2D(ArrayND):
    """A matrix a row, such as `Array2D(shape=(28, 28), dtype="uint8")`."""

    ndim = 2


class Array3D(ArrayND):
    """An array of three dimensions a row."""

    ndim = 3


class Array4D(ArrayND):
    """An array of four dimensions a row."""

    ndim = 4


class Array5D(ArrayND):
    """An array of five dimensions a row."""

    ndim = 5


@dataclass(eq=False)
class Translation(Shaped):
    """A dict with one text for each of the `languages`."""

    languages: list[str]
    id: str | None = field(default=None, repr=False)
    dtype: ClassVar[str] = "dict"

    def __post_init__(self) -> None:
        self.languages = list(self.languages)

    def layout(self) -> FeatureType:
        return {language: Value("string") for language in sorted(self.languages)}

    def flatten(self) -> FeatureType:
        """One string feature a language."""
        return self.layout()


@dataclass(eq=False)
class TranslationVariableLanguages(Shaped):
    """Any number of texts in any of the `languages`, stored as two lists: `language` and `translation`."""

    languages: list[str] | None = None
    num_languages: int | None = None
    id: str | None = field(default=None, repr=False)
    dtype: ClassVar[str] = "dict"

    def __post_init__(self) -> None:
        self.languages = sorted(set(self.languages)) if self.languages else None
        self.num_languages = len(self.languages) if self.languages else None

    def layout(self) -> FeatureType:
        return {"language": List(Value("string")), "translation": List(Value("string"))}

    def flatten(self) -> FeatureType:
        """The features of the two lists."""
        return self.layout()

    def encode_example(self, translation_dict: Mapping[str, Any]) -> Any:
        """The two sorted lists for a dict from each language to a text or several."""
        if set(translation_dict) == {"language", "translation"}:
            return translation_dict
        if self.languages and (unknown := sorted(set(translation_dict) - set(self.languages))):
            raise CastError(f"The languages {listed(unknown)} are not among: {listed(self.languages)}.")
        pairs = sorted(
            (language, text)
            for language, texts in translation_dict.items()
            for text in ([texts] if isinstance(texts, str) else texts)
        )
        return {"language": tuple(pair[0] for pair in pairs), "translation": tuple(pair[1] for pair in pairs)}


def layout_of(feature: FeatureType) -> FeatureType:
    """`feature` itself, or the lists or dict that store it if it is an array or a translation."""
    return feature.layout() if isinstance(feature, Shaped) else feature


def leaves(feature: FeatureType) -> Iterator[Feature]:
    """The features inside the lists and dicts of `feature`."""
    if isinstance(feature, dict):
        for child in feature.values():
            yield from leaves(child)
    elif isinstance(feature, AnyList):
        yield from leaves(feature.feature)
    else:
        yield feature


def map_leaves(feature: FeatureType, change: Callable[[Any], FeatureType]) -> FeatureType:
    """`feature` with `change` applied to each of its leaves."""
    if isinstance(feature, dict):
        return {name: map_leaves(child, change) for name, child in feature.items()}
    if isinstance(feature, AnyList):
        return replace(feature, feature=map_leaves(feature.feature, change))
    return change(feature)
