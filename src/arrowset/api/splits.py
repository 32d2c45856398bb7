"""What `DatasetDict` and `IterableDatasetDict` share: a dict of splits that forwards calls to each of them."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from os import PathLike
from textwrap import indent
from typing import Any, ClassVar, Self

from arrowset.errors import ArgumentTypeError, listed
from arrowset.ops.function.call import Call
from arrowset.schema.base import FeatureType
from arrowset.schema.features import Features


class Splits(dict[Any, Any]):
    """Each method calls the one of the same name on every split."""

    _member: ClassVar[type]

    def _splits(self) -> dict[Any, Any]:
        for name, split in self.items():
            if not isinstance(split, self._member):
                kinds = f"a {self._member.__name__}, not a {type(split).__name__}"
                raise ArgumentTypeError(f"The split {name!r} must be {kinds}.")
        return self

    def _each(self, method: str, arguments: Mapping[str, Any], **per_split: Mapping[Any, Any] | None) -> Self:
        """Call `method` with `arguments`, which are a forwarding method's `locals()`, and each split's own values."""
        shared = without(arguments, "self")
        results = type(self)()
        for name, split in self._splits().items():
            own = {argument: values.get(name) for argument, values in per_split.items() if values is not None}
            results[name] = getattr(split, method)(**shared | own)
        return results

    def _with_split(self, function: Any) -> dict[Any, Callable[..., Any]]:
        """For `map(with_split=True)`: each split's function, which gets the split's name after its other arguments."""
        caller = _pass_split_async if Call(function).is_async else _pass_split
        return {name: partial(caller, function, str(name)) for name in self}

    def __missing__(self, key: object) -> Any:
        hint = "" if isinstance(key, str) else " Choose a split before you index rows."
        raise KeyError(f"There is no split {key!r}. The splits are: {listed(self)}.{hint}")

    @property
    def column_names(self) -> dict[Any, Any]:
        """The column names of each split."""
        return {name: split.column_names for name, split in self._splits().items()}

    @property
    def num_columns(self) -> dict[Any, Any]:
        """The number of columns of each split."""
        return {name: split.num_columns for name, split in self._splits().items()}

    def select_columns(self, column_names: str | Sequence[str]) -> Self:
        """Keep only these columns, in every split."""
        return self._each("select_columns", locals())

    def remove_columns(self, column_names: str | Sequence[str]) -> Self:
        """Drop these columns from every split."""
        return self._each("remove_columns", locals())

    def rename_column(self, original_column_name: str, new_column_name: str) -> Self:
        """Rename a column in every split."""
        return self._each("rename_column", locals())

    def rename_columns(self, column_mapping: Mapping[str, str]) -> Self:
        """Rename several columns in every split."""
        return self._each("rename_columns", locals())

    def cast(self, features: Features) -> Self:
        """Give every split these features."""
        return self._each("cast", locals())

    def cast_column(self, column: str, feature: FeatureType) -> Self:
        """Give a column another type in every split."""
        return self._each("cast_column", locals())

    def tokenize(self, tokenizer: Any, column: str = "text", pair_column: str | None = None, **options: Any) -> Self:
        """Tokenize every split. `options` are those of `Dataset.tokenize`."""
        if isinstance(tokenizer, str | PathLike):
            from arrowset.tokenizer.tokenizer import as_tokenizer

            tokenizer = as_tokenizer(tokenizer)  # Once, for all the splits.
        return self._each("tokenize", {"tokenizer": tokenizer, "column": column, "pair_column": pair_column} | options)

    def pack(self, length: int, strategy: str = "split", **options: Any) -> Self:
        """Pack every split. `options` are those of `Dataset.pack`."""
        return self._each("pack", without(locals(), "options") | options)

    def __repr__(self) -> str:
        splits = indent("\n".join(f"{name}: {split!r}" for name, split in self.items()), "    ")
        return f"{type(self).__name__}({{\n{splits}\n}})"


def without(arguments: Mapping[str, Any], *names: str) -> dict[str, Any]:
    """`arguments`, less those that a dict method does not pass on as they are."""
    return {name: value for name, value in arguments.items() if name not in names}


async def _pass_split_async(function: Callable[..., Any], /, *arguments: Any, **options: Any) -> Any:
    return await _pass_split(function, *arguments, **options)


def _pass_split(function: Callable[..., Any], split: str, /, *arguments: Any, **options: Any) -> Any:
    return function(*arguments, split, **options)
