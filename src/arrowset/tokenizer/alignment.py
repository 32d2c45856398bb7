"""How the tokens of a result line up with its texts: the `Encoding` of `tokenizers`, over a `Layout`.

Most callers never ask, so words and offsets are found on the first question, for the whole batch at once.
"""

from bisect import bisect_left, bisect_right
from functools import lru_cache
from typing import Any

from numpy.typing import NDArray

from arrowset.tokenizer.layout import Layout


class Alignment:
    """The rows of a layout. Each column is made once, for all of them to read."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self._columns: dict[str, NDArray[Any]] = {"runs": layout.runs}
        self._last: dict[str, tuple[int, list[Any]]] = {}
        # The windows of a text come together, and each of them needs all of its tokens.
        self.spelled = lru_cache(2)(lambda side, sample: layout.pipeline.spell(layout.sides[side].row(sample)))

    def __len__(self) -> int:
        return len(self.layout)

    def __getitem__(self, row: int) -> "Encoding":
        return Encoding(self, range(len(self))[row])

    def array(self, key: str, row: int) -> NDArray[Any]:
        """One row of a column, of "words" or of "runs"."""
        if key not in self._columns:
            self._columns[key] = self.layout.words() if key == "words" else self.layout.column(key).values
        bounds = self.layout.bounds
        return self._columns[key][row if key == "runs" else slice(bounds[row], bounds[row + 1])]

    def values(self, key: str, row: int) -> list[Any]:
        """`array` as a list that must not be changed: it is kept for the next question, likely on the same row."""
        last = self._last.get(key)
        if last is None or last[0] != row:
            last = self._last[key] = row, self.array(key, row).tolist()
        return last[1]


class Encoding:
    """One row of a result. A question that has no answer, such as the word of a special token, gives None."""

    def __init__(self, alignment: Alignment, row: int) -> None:
        self._alignment = alignment
        self._layout = alignment.layout
        self._row = row

    def __len__(self) -> int:
        return sum(self._values("runs"))

    def __repr__(self) -> str:
        return f"Encoding(num_tokens={len(self)})"

    @property
    def n_sequences(self) -> int:
        """1 for a single text, 2 for a pair."""
        return len(self._layout.sides)

    @property
    def ids(self) -> list[int]:
        """The id of each token."""
        return self._values("input_ids").copy()

    @property
    def type_ids(self) -> list[int]:
        """The type id of each token."""
        return self._values("token_type_ids").copy()

    @property
    def attention_mask(self) -> list[int]:
        """0 for padding, 1 for the rest."""
        return self._values("attention_mask").copy()

    @property
    def special_tokens_mask(self) -> list[int]:
        """0 for the tokens of the texts, 1 for the rest."""
        return self._values("special_tokens_mask").copy()

    @property
    def offsets(self) -> list[tuple[int, int]]:
        """The characters of each token."""
        return [(start, end) for start, end in self._values("offset_mapping")]

    @property
    def word_ids(self) -> list[int | None]:
        """The word of each token."""
        return [None if word < 0 else word for word in self._values("words")]

    @property
    def sequence_ids(self) -> list[int | None]:
        """The text of each token: 0 for the first, 1 for its pair."""
        sides: list[int | None] = []
        for piece, length in zip(self._layout.pieces, self._values("runs"), strict=True):
            sides += [None if piece.side < 0 else piece.side] * length
        return sides

    @property
    def tokens(self) -> list[str]:
        """The string of each token."""
        ids, pipeline = self.ids, self._layout.pipeline
        tokens = list(map(pipeline.token_of, ids))
        for side in range(self.n_sequences if pipeline.repeatable else 0):
            span = self._span(side)
            if not pipeline.irregular_ids.isdisjoint(ids[span.start : span.stop]):
                spelled = self._alignment.spelled(side, self._layout.samples[self._row])
                start = self._layout.windows[side].starts[self._row]
                tokens[span.start : span.stop] = spelled[start : start + len(span)]
        return tokens

    def token_to_sequence(self, token_index: int) -> int | None:
        """Which text a token comes from."""
        rest = token_index if token_index >= 0 else range(len(self))[token_index]
        for piece, length in zip(self._layout.pieces, self._values("runs"), strict=True):
            if (rest := rest - length) < 0:
                return None if piece.side < 0 else piece.side
        return None

    def token_to_word(self, token_index: int) -> int | None:
        """The word that a token is part of."""
        words = self._values("words")
        return words[token_index] if token_index < len(words) and words[token_index] >= 0 else None

    def token_to_chars(self, token_index: int) -> tuple[int, int] | None:
        """The characters of a token."""
        if self.token_to_sequence(token_index) is None:
            return None
        start, end = self._values("offset_mapping")[token_index]
        return start, end

    def word_to_tokens(self, word_index: int, sequence_index: int = 0) -> tuple[int, int] | None:
        """The tokens of a word."""
        words, span = self._values("words"), self._span(sequence_index)
        start = bisect_left(words, word_index, span.start, span.stop)
        end = bisect_right(words, word_index, start, span.stop)
        return (start, end) if start < end else None

    def word_to_chars(self, word_index: int, sequence_index: int = 0) -> tuple[int, int] | None:
        """The characters of a word."""
        tokens, offsets = self.word_to_tokens(word_index, sequence_index), self._values("offset_mapping")
        return tokens and (offsets[tokens[0]][0], offsets[tokens[1] - 1][1])

    def char_to_token(self, char_pos: int, sequence_index: int = 0) -> int | None:
        """The first token that covers a character."""
        span = self._span(sequence_index)
        offsets = self._alignment.array("offset_mapping", self._row)[span.start : span.stop]
        (covering,) = ((offsets[:, 0] <= char_pos) & (offsets[:, 1] > char_pos)).nonzero()
        return span[covering[0]] if len(covering) else None

    def char_to_word(self, char_pos: int, sequence_index: int = 0) -> int | None:
        """The word that covers a character."""
        token = self.char_to_token(char_pos, sequence_index)
        return None if token is None else self.token_to_word(token)

    def _values(self, key: str) -> list[Any]:
        return self._alignment.values(key, self._row)

    def _span(self, side: int) -> range:
        """The positions of one text's tokens."""
        start = 0
        for piece, length in zip(self._layout.pieces, self._values("runs"), strict=True):
            if piece.side == side:
                return range(start, start + length)
            start += length
        return range(0)
