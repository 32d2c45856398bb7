"""How the tokens of a result line up with its texts: the `Encoding` of `tokenizers`, over a `Layout`.

Most callers never ask, so words and offsets are found on the first question, for the whole batch at once.
"""

from typing import Any

from numpy.typing import NDArray

from arrowset.tokenizer.layout import Layout


class Alignment:
    """The rows of a layout. Each column is made once, for all of them to read."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self._columns: dict[str, NDArray[Any]] = {}

    def __len__(self) -> int:
        return len(self.layout)

    def __getitem__(self, row: int) -> "Encoding":
        return Encoding(self, range(len(self))[row])

    def values(self, key: str, row: int) -> list[Any]:
        """One row of a column, or of "words"."""
        if key not in self._columns:
            self._columns[key] = self.layout.words() if key == "words" else self.layout.column(key).values
        values: list[Any] = self._columns[key][self.layout.bounds[row] : self.layout.bounds[row + 1]].tolist()
        return values


class Encoding:
    """One row of a result. A question that has no answer, such as the word of a special token, gives None."""

    def __init__(self, alignment: Alignment, row: int) -> None:
        self._alignment = alignment
        self._layout = alignment.layout
        self._row = row

    def __len__(self) -> int:
        return int(self._layout.runs[self._row].sum())

    def __repr__(self) -> str:
        return f"Encoding(num_tokens={len(self)})"

    @property
    def n_sequences(self) -> int:
        """1 for a single text, 2 for a pair."""
        return len(self._layout.sides)

    @property
    def ids(self) -> list[int]:
        """The id of each token."""
        return self._alignment.values("input_ids", self._row)

    @property
    def type_ids(self) -> list[int]:
        """The type id of each token."""
        return self._alignment.values("token_type_ids", self._row)

    @property
    def attention_mask(self) -> list[int]:
        """0 for padding, 1 for the rest."""
        return self._alignment.values("attention_mask", self._row)

    @property
    def special_tokens_mask(self) -> list[int]:
        """0 for the tokens of the texts, 1 for the rest."""
        return self._alignment.values("special_tokens_mask", self._row)

    @property
    def offsets(self) -> list[tuple[int, int]]:
        """The characters of each token."""
        return [(start, end) for start, end in self._alignment.values("offset_mapping", self._row)]

    @property
    def word_ids(self) -> list[int | None]:
        """The word of each token."""
        return [None if word < 0 else word for word in self._alignment.values("words", self._row)]

    @property
    def sequence_ids(self) -> list[int | None]:
        """The text of each token: 0 for the first, 1 for its pair."""
        sides: list[int | None] = []
        for piece, length in zip(self._layout.pieces, self._layout.runs[self._row].tolist(), strict=True):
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
                text = self._layout.sides[side].row(self._layout.samples[self._row])
                start = self._layout.windows[side].starts[self._row]
                tokens[span.start : span.stop] = pipeline.spell(text)[start : start + len(span)]
        return tokens

    def token_to_sequence(self, token_index: int) -> int | None:
        """Which text a token comes from."""
        return self.sequence_ids[token_index] if token_index < len(self) else None

    def token_to_word(self, token_index: int) -> int | None:
        """The word that a token is part of."""
        return self.word_ids[token_index] if token_index < len(self) else None

    def token_to_chars(self, token_index: int) -> tuple[int, int] | None:
        """The characters of a token."""
        return None if self.token_to_sequence(token_index) is None else self.offsets[token_index]

    def word_to_tokens(self, word_index: int, sequence_index: int = 0) -> tuple[int, int] | None:
        """The tokens of a word."""
        words = self._alignment.values("words", self._row)
        found = [token for token in self._span(sequence_index) if words[token] == word_index]
        return (found[0], found[-1] + 1) if found else None

    def word_to_chars(self, word_index: int, sequence_index: int = 0) -> tuple[int, int] | None:
        """The characters of a word."""
        tokens, offsets = self.word_to_tokens(word_index, sequence_index), self.offsets
        return tokens and (offsets[tokens[0]][0], offsets[tokens[1] - 1][1])

    def char_to_token(self, char_pos: int, sequence_index: int = 0) -> int | None:
        """The first token that covers a character."""
        offsets = self._alignment.values("offset_mapping", self._row)
        covering = (token for token in self._span(sequence_index) if offsets[token][0] <= char_pos < offsets[token][1])
        return next(covering, None)

    def char_to_word(self, char_pos: int, sequence_index: int = 0) -> int | None:
        """The word that covers a character."""
        token = self.char_to_token(char_pos, sequence_index)
        return None if token is None else self.token_to_word(token)

    def _span(self, side: int) -> range:
        """The positions of one text's tokens."""
        start = 0
        for piece, length in zip(self._layout.pieces, self._layout.runs[self._row].tolist(), strict=True):
            if piece.side == side:
                return range(start, start + length)
            start += length
        return range(0)
