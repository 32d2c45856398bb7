"""The exceptions of arrowset. Each also inherits the built-in that a script written for `datasets` catches."""

from collections.abc import Iterable

import pyarrow as pa


class ArrowsetError(Exception):
    """The base of every error that arrowset raises on purpose."""


class ArgumentError(ArrowsetError, ValueError):
    """An argument has a value that the call cannot use."""


class ArgumentTypeError(ArrowsetError, TypeError):
    """An argument, or what a user's function returned, has a type that the call cannot use."""


class RowIndexError(ArrowsetError, IndexError):
    """A row number lies outside the dataset."""


class NegativeIndexError(RowIndexError, OverflowError):
    """A row number is negative where counting from the end is not allowed."""


class ColumnError(ArrowsetError, ValueError, KeyError):
    """A column does not exist."""

    __str__ = Exception.__str__  # KeyError would print the message in quotes.


class CastError(ArrowsetError, pa.ArrowInvalid, pa.ArrowTypeError):  # type: ignore[misc]
    """A value does not fit the type that its column must have. It is a ValueError and a TypeError."""


class DatasetGenerationError(ArrowsetError):
    """A dataset could not be built from its source."""


class ParseError(DatasetGenerationError, ValueError):
    """An input file is malformed. The message names the file, the place and the remedy."""


class LimitError(ArrowsetError, ValueError):
    """The input is past a documented limit."""


class DatasetNotFoundError(ArrowsetError, FileNotFoundError):
    """There is no dataset at the given path or Hub id."""


class DataFilesNotFoundError(ArrowsetError, FileNotFoundError):
    """No data file matches."""


class DamagedDataError(ArrowsetError, OSError, ValueError):
    """A stored file is cut short, altered or replaced."""


class TokenizerError(ArrowsetError, ValueError):
    """A tokenizer cannot be loaded, or cannot do what was asked."""


class WorkerError(ArrowsetError, RuntimeError):
    """A worker process or cluster failed for a reason other than an exception in the user's code."""


class RemoteError(ArrowsetError, ConnectionError):
    """A server could not be reached, or refused."""


class ScriptError(ArrowsetError, RuntimeError):
    """A dataset needs a loading script, which is never run."""


class MissingExtraError(ArrowsetError, ImportError):
    """An optional dependency is not installed."""


def listed(choices: Iterable[object], most: int = 30) -> str:
    """Spell out the valid choices for an error message, cut short when there are many."""
    names = [repr(choice) for choice in choices]
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest if names else "none"


def missing_column(name: object, columns: Iterable[str]) -> ColumnError:
    """The error for a column that is not among `columns`."""
    return ColumnError(f"Column {name!r} is not in the dataset. Its columns are: {listed(columns)}.")
