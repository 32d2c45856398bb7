"""What a call of `Tokenizer` returns: a mapping like the `BatchEncoding` of transformers, whose values are lazy.

A value becomes Python lists when it is first read. One that nobody read goes to `map`'s writer as Arrow.
"""

from collections.abc import Callable, Iterator, Mapping, MutableMapping
from typing import Any, NamedTuple, Self, cast

from arrowset.errors import TokenizerError
from arrowset.tokenizer.alignment import Encoding
from arrowset.tokenizer.layout import Layout
from arrowset.tokenizer.ragged import as_tensor


class CharSpan(NamedTuple):
    """The characters `start:end` of a text."""

    start: int
    end: int


class TokenSpan(NamedTuple):
    """The tokens `start:end` of a row."""

    start: int
    end: int


class Pending:
    """A column of a layout that has not been made yet."""

    def __init__(self, layout: Layout, key: str) -> None:
        self.layout = layout
        self.key = key


def _entry(key: str) -> property:
    def read(self: "BatchEncoding") -> Any:
        if key not in self:
            raise AttributeError(f"This result has no {key!r}. It holds: {list(self)}.")
        return self[key]

    return property(read, doc=f"The value of {key!r}.")


class BatchEncoding(MutableMapping[str, Any]):
    """The columns of a tokenizer's result. An integer key gives the `Encoding` of that row.

    The methods that take `batch_or_..._index` ask about the first row when given one number, and about the row that
    the first number names when given two.
    """

    __slots__ = ("_find_rows", "_rows", "_values")

    def __init__(self, data: Mapping[str, Any] | None = None, find_rows: Callable[[], Any] | None = None) -> None:
        self._values = dict(data or ())
        self._find_rows = find_rows
        self._rows: Any = None

    input_ids = _entry("input_ids")
    token_type_ids = _entry("token_type_ids")
    attention_mask = _entry("attention_mask")
    special_tokens_mask = _entry("special_tokens_mask")
    offset_mapping = _entry("offset_mapping")
    length = _entry("length")
    overflow_to_sample_mapping = _entry("overflow_to_sample_mapping")
    labels = _entry("labels")

    def __getitem__(self, key: str | int | slice) -> Any:
        if not isinstance(key, str):
            return self.encodings[key] if isinstance(key, slice) else self._row(key)
        value = self._values[key]
        if type(value) is Pending:
            value = self._values[key] = value.layout.column(value.key).lists()
        return value

    def __setitem__(self, key: str, value: Any) -> None:
        self._values[key] = value

    def __delitem__(self, key: str) -> None:
        del self._values[key]

    def __contains__(self, key: object) -> bool:
        return key in self._values

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __repr__(self) -> str:
        return repr(self.data)

    def __or__(self, other: Mapping[str, Any]) -> "BatchEncoding":
        return BatchEncoding({**self._values, **other}, self._find_rows)

    def __ror__(self, other: Mapping[str, Any]) -> "BatchEncoding":
        return BatchEncoding({**other, **self._values}, self._find_rows)

    def __reduce__(self) -> tuple[Any, ...]:
        """Only the values are pickled: the texts and the tokenizer behind `word_ids` would be far larger."""
        return BatchEncoding, (self.data,)

    def copy(self) -> "BatchEncoding":
        """A shallow copy."""
        return self | {}

    __copy__ = copy

    @property
    def data(self) -> dict[str, Any]:
        """The dict behind this mapping, with every value made."""
        self._values.update(self)
        return self._values

    def arrow_columns(self) -> dict[str, Any]:
        """Every value: as Arrow if it was never read, and otherwise as it stands."""
        columns = self._values.copy()
        for key, value in self._values.items():
            if type(value) is Pending:
                columns[key] = value.layout.column(value.key).arrow()
        return columns

    def convert_to_tensors(self, tensor_type: str | None = None) -> Self:
        """Turn every value into a tensor: "np", "pt", "tf" or "jax"."""
        for key, value in self._values.items() if tensor_type else ():
            assert tensor_type is not None
            if type(value) is Pending:
                self._values[key] = value.layout.column(value.key, "int64").tensor(tensor_type)
            elif isinstance(value, list | tuple):
                self._values[key] = as_tensor(value, tensor_type)
        return self

    def to(self, device: Any, *, non_blocking: bool = False) -> Self:
        """Move the torch tensors to `device`."""
        for key, value in self._values.items():
            if hasattr(value, "to"):
                self._values[key] = value.to(device=device, non_blocking=non_blocking)
        return self

    @property
    def is_fast(self) -> bool:
        """Whether the methods on tokens, words and characters work."""
        return self._find_rows is not None

    @property
    def n_sequences(self) -> int | None:
        """1 for single texts, 2 for pairs."""
        return self._row(0).n_sequences if self.is_fast else None

    @property
    def encodings(self) -> list[Encoding]:
        """Every row."""
        return list(self._all_rows())

    def tokens(self, batch_index: int = 0) -> list[str]:
        """The string of each token of a row."""
        return self._row(batch_index).tokens

    def word_ids(self, batch_index: int = 0) -> list[int | None]:
        """The word of each token of a row."""
        return self._row(batch_index).word_ids

    def sequence_ids(self, batch_index: int = 0) -> list[int | None]:
        """The text of each token of a row: 0 for the first, 1 for its pair."""
        return self._row(batch_index).sequence_ids

    def token_to_sequence(self, batch_or_token_index: int, token_index: int | None = None) -> int | None:
        """Which text a token comes from."""
        return cast(int | None, self._ask("token_to_sequence", batch_or_token_index, token_index))

    def token_to_word(self, batch_or_token_index: int, token_index: int | None = None) -> int | None:
        """The word that a token is part of."""
        return cast(int | None, self._ask("token_to_word", batch_or_token_index, token_index))

    def token_to_chars(self, batch_or_token_index: int, token_index: int | None = None) -> CharSpan | None:
        """The characters of a token."""
        span = self._ask("token_to_chars", batch_or_token_index, token_index)
        return None if span is None else CharSpan(*span)

    def word_to_tokens(
        self, batch_or_word_index: int, word_index: int | None = None, sequence_index: int = 0
    ) -> TokenSpan | None:
        """The tokens of a word."""
        span = self._ask("word_to_tokens", batch_or_word_index, word_index, sequence_index)
        return None if span is None else TokenSpan(*span)

    def word_to_chars(
        self, batch_or_word_index: int, word_index: int | None = None, sequence_index: int = 0
    ) -> CharSpan | None:
        """The characters of a word."""
        span = self._ask("word_to_chars", batch_or_word_index, word_index, sequence_index)
        return None if span is None else CharSpan(*span)

    def char_to_token(
        self, batch_or_char_index: int, char_index: int | None = None, sequence_index: int = 0
    ) -> int | None:
        """The first token that covers a character."""
        return cast(int | None, self._ask("char_to_token", batch_or_char_index, char_index, sequence_index))

    def char_to_word(
        self, batch_or_char_index: int, char_index: int | None = None, sequence_index: int = 0
    ) -> int | None:
        """The word that covers a character."""
        return cast(int | None, self._ask("char_to_word", batch_or_char_index, char_index, sequence_index))

    def _ask(self, question: str, first: int, second: int | None, *rest: int) -> Any:
        row, index = (0, first) if second is None else (first, second)
        return getattr(self._row(row), question)(index, *rest)

    def _row(self, row: int) -> Encoding:
        return cast(Encoding, self._all_rows()[row])

    def _all_rows(self) -> Any:
        if self._rows is None:
            if self._find_rows is None:
                raise TokenizerError("This result was padded or pickled, so it no longer knows its texts.")
            self._rows = self._find_rows()
        return self._rows
