"""What a caller hands to the tokenizer, as Arrow strings for the engine."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from arrowset.errors import TokenizerError
from arrowset.schema.arrays import list_parts
from arrowset.table.buffers import validity
from arrowset.tokenizer.runs import Ints

if TYPE_CHECKING:
    from arrowset.tokenizer.engine import Encoded, Engine

_WORDS = pa.large_list(pa.large_string())


class Texts:
    """A batch of texts, or of lists of words, in which case row `i` has `strings[groups[i]:groups[i + 1]]`."""

    def __init__(self, values: Any, words_given: bool) -> None:
        array = _as_arrow(values, words_given)
        self.nulls: NDArray[np.bool_] | None = ~valid[0 : len(array)] if (valid := validity(array)) else None
        self.groups: Ints | None = None
        self.strings = array
        self._rows = array
        if words_given:
            self.groups, self.strings = list_parts(array)

    def __len__(self) -> int:
        return len(self._rows)

    def row(self, row: int) -> Any:
        """One text, or one list of words."""
        return self._rows[row].as_py()

    def encode(self, engine: "Engine", *, offsets: bool, words: bool) -> "Encoded":
        """The tokens of each string. Given words keep their own numbers, however the tokenizer splits them."""
        encoded = engine.encode(self.strings, offsets=offsets, words=words and self.groups is None)
        if self.groups is None or not words:
            return encoded
        numbers = np.arange(len(self.strings)) - self.groups[:-1].repeat(np.diff(self.groups))
        each_token = numbers.astype(np.int32).repeat(np.diff(encoded.bounds))
        return type(encoded)(encoded.ids, encoded.bounds, encoded.offsets, each_token)

    def row_bounds(self, encoded: "Encoded") -> Ints:
        """Where the tokens of each row lie in `encoded`."""
        return encoded.bounds if self.groups is None else encoded.bounds[self.groups]


def holds_text(kind: pa.DataType, words_given: bool) -> bool:
    """Whether a column of this type can be tokenized."""
    if pa.types.is_null(kind):
        return True
    if words_given:
        is_list = pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind)
        return bool(is_list) and holds_text(kind.value_type, False)
    if pa.types.is_dictionary(kind):
        return holds_text(kind.value_type, False)
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def _as_arrow(values: Any, words_given: bool) -> pa.Array:
    wanted = _WORDS if words_given else pa.large_string()
    expected = "lists of words, since is_split_into_words=True" if words_given else "strings"
    if hasattr(values, "__arrow_array__"):
        values = values.__arrow_array__()
    if not isinstance(values, pa.Array | pa.ChunkedArray):
        if words_given and any(isinstance(row, str) for row in values):  # Arrow would split it into characters.
            raise TokenizerError(f"The tokenizer takes {expected}, but one row is a string.")
        try:
            return pa.array(values, wanted)
        except (pa.ArrowException, UnicodeError, TypeError) as error:
            raise TokenizerError(f"The tokenizer takes {expected}, but the input holds other values: {error}") from None
    if not holds_text(values.type, words_given):
        raise TokenizerError(f"The tokenizer takes {expected}, but the input has the type {values.type}.")
    if isinstance(values, pa.ChunkedArray):
        values = values.chunk(0) if values.num_chunks == 1 else values.cast(wanted).combine_chunks()
    return values if values.type in (wanted, pa.string()) else values.cast(wanted)
