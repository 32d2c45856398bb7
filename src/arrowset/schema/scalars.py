"""The features that hold one value a row: `Value`, `ClassLabel` and `Json`."""

import functools
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

import pyarrow as pa

from arrowset.errors import ArgumentError, CastError, listed
from arrowset.schema import jsontext
from arrowset.schema.base import Feature
from arrowset.schema.dtypes import dtype_name, family, parse_dtype

_PYTHON_TYPES = {"bool": bool, "int": int, "float": float, "string": str}


@dataclass(eq=False, repr=False)
class Value(Feature):
    """A scalar of an Arrow type, such as `Value("int32")`, `Value("string")` or `Value("timestamp[us, tz=UTC]")`."""

    dtype: str
    id: str | None = None

    def __post_init__(self) -> None:
        self.dtype = {"double": "float64", "float": "float32"}.get(self.dtype, self.dtype)
        parse_dtype(self.dtype)

    def __call__(self) -> pa.DataType:
        return parse_dtype(self.dtype)

    def __eq__(self, other: object) -> bool:
        if type(other) is Value:
            return self.dtype == other.dtype and self.id == other.id
        return super().__eq__(other)

    def __repr__(self) -> str:
        return f"Value({self.dtype!r})"

    def encode_example(self, value: Any) -> Any:
        """`value` as the Python type that goes with the dtype."""
        convert = _PYTHON_TYPES.get(family(self.dtype))
        return convert(value) if convert else value


@dataclass(eq=False, init=False)
class ClassLabel(Feature):
    """An integer that stands for one of the given names. -1 marks a row without a label.

    Give the `names`, a `names_file` with one name a line, or just `num_classes`.
    """

    names: list[str]
    id: str | None = field(default=None, repr=False)
    dtype: ClassVar[str] = "int64"

    def __init__(
        self,
        num_classes: int | None = None,
        names: Iterable[str] | None = None,
        names_file: str | None = None,
        id: str | None = None,
    ) -> None:
        if names_file is not None:
            if names is not None:
                raise ArgumentError("ClassLabel takes `names` or `names_file`, not both.")
            names = filter(None, map(str.strip, Path(names_file).read_text(encoding="utf-8-sig").split("\n")))
        if names is None:
            if num_classes is None:
                raise ArgumentError("ClassLabel needs one of `num_classes`, `names` and `names_file`.")
            names = map(str, range(num_classes))
        self.names = [name.item() if hasattr(name, "item") else name for name in names]
        self.num_classes = len(self.names)
        self.names_file = names_file
        self.id = id
        self._int2str = [str(name) for name in self.names]
        self._str2int = {name: label for label, name in enumerate(self._int2str)}
        if num_classes not in (None, self.num_classes):
            raise ArgumentError(f"ClassLabel got {self.num_classes} names, but num_classes={num_classes}.")
        if len(self._str2int) != self.num_classes:
            twice = [name for label, name in enumerate(self._int2str) if self._str2int[name] != label]
            raise ArgumentError(f"The names of a ClassLabel must differ, but these repeat: {listed(twice)}.")

    def __call__(self) -> pa.DataType:
        return pa.int64()

    def str2int(self, values: str | Iterable[str]) -> Any:
        """The label of a name, or the list of labels of several."""
        if isinstance(values, str):
            return self._label(values)
        if not isinstance(values, Iterable):
            raise ArgumentError(f"str2int takes a name or several, not {values!r}.")
        return [self._label(str(name)) for name in values]

    def int2str(self, values: int | Iterable[int]) -> Any:
        """The name of a label, or the list of names of several."""
        if isinstance(values, Iterable) and getattr(values, "shape", None) != ():
            return [self._name(label) for label in values]
        return self._name(values)

    def encode_example(self, example_data: int | str) -> int:
        """The label to store for a name or a label."""
        label = self._label(example_data) if isinstance(example_data, str) else example_data
        if not -1 <= label < self.num_classes:
            raise self._unknown(label)
        return label

    def _label(self, name: str) -> int:
        label = self._str2int.get(name, self._str2int.get(name.strip()))
        if label is not None:
            return label
        if name.strip().removeprefix("-").isdecimal() and -1 <= int(name) < self.num_classes:
            return int(name)
        raise self._unknown(name)

    def _name(self, label: Any) -> str:
        if not 0 <= label < self.num_classes:
            raise self._unknown(label)
        return self._int2str[int(label)]

    def _unknown(self, label: object) -> CastError:
        return CastError(
            f"{label!r} is not a class label here. The {self.num_classes} classes, counted from 0, "
            f"are: {listed(self.names)}."
        )


@dataclass(eq=False)
class Json(Feature):
    """Any value that JSON can spell, stored as its text. With `decode=False` the text itself is read and written."""

    decode: bool = True
    id: str | None = field(default=None, repr=False)

    def __call__(self) -> pa.DataType:
        return pa.string()

    def encode_example(self, example_data: Any) -> str | None:
        """The text to store for a value."""
        (text,) = jsontext.dump_all([example_data if self.decode else jsontext.as_text(example_data)])
        return None if text is None else jsontext.JsonText(text)

    def decode_example(self, example_data: str, token_per_repo_id: dict[str, Any] | None = None) -> Any:
        """The value of a stored text."""
        return jsontext.load(example_data)


NULL = Value("null")


@functools.lru_cache(256)
def scalar_feature(arrow_type: pa.DataType) -> Value:
    """The `Value` for a scalar Arrow type. It is shared between callers."""
    return Value(dtype_name(arrow_type))


def family_of(feature: object) -> str | None:
    """The family of a `Value`'s dtype, and None for any other feature."""
    return family(feature.dtype) if isinstance(feature, Value) else None
