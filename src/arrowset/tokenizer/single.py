"""One text or one pair, as Python lists. For so few tokens, NumPy's cost for each call would outweigh the work.

Ids and masks come from the engine's route for one text. Offsets and words come from `tokenizers`, which is quick enough
on a short text. Whatever needs more, such as windows, is left to the general route.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

from arrowset.tokenizer.alignment import Alignment
from arrowset.tokenizer.batch_encoding import BatchEncoding
from arrowset.tokenizer.layout import PADDING, Layout
from arrowset.tokenizer.pipeline import Pipeline
from arrowset.tokenizer.plan import Plan
from arrowset.tokenizer.template import Piece, count_special
from arrowset.tokenizer.texts import Texts

_MASKS: dict[str, Callable[[Piece], int]] = {
    "token_type_ids": lambda piece: piece.type_id,
    "attention_mask": lambda piece: int(piece.side != PADDING),
    "special_tokens_mask": lambda piece: int(piece.side < 0),
}
_ATTRIBUTES = {
    "input_ids": "ids",
    "token_type_ids": "type_ids",
    "attention_mask": "attention_mask",
    "special_tokens_mask": "special_tokens_mask",
    "offset_mapping": "offsets",
}
# Past this many characters, or words, the general route is the faster one.
_SHORT = 1000


class Single:
    """A plan, prepared for one text, or with `pair` for two. `encode` gives None where the general route is needed."""

    def __init__(self, pipeline: Pipeline, plan: Plan, pair: bool) -> None:
        self._pipeline, self._plan = pipeline, plan
        pieces = pipeline.template.pieces(pair, plan.add_special_tokens)
        self._n_special = count_special(pieces)
        self._pieces = [(piece.side, [piece.token_id]) for piece in pieces]
        pad = Piece(PADDING, plan.padding.type_id if plan.padding else 0, 0)
        self._masks = [
            (key, [value(piece) for piece in pieces], len({value(piece) for piece in pieces}) == 1, value(pad))
            for key, value in _MASKS.items()
            if key in plan.keys
        ]
        ids_suffice = pipeline.repeatable and not plan.words_given and set(plan.keys) <= {"input_ids", *_MASKS}
        self.encode = self._from_ids if ids_suffice else self._from_encoding

    def _from_ids(self, *texts: str) -> BatchEncoding | None:
        sides = list(map(self._pipeline.engine.encode_one, texts))
        if self._plan.truncation and not self._truncate(sides):
            return None
        runs = [sides[side] if side >= 0 else token for side, token in self._pieces]
        ids: list[int] = []
        for run in runs:
            ids += run
        values = {"input_ids": ids}
        for key, fills, uniform, _ in self._masks:
            if uniform:
                values[key] = fills[:1] * len(ids)
            else:
                mask = values[key] = []
                for fill, run in zip(fills, runs, strict=True):
                    mask += [fill] * len(run)
        if self._plan.padding:
            self._pad(values)
        return BatchEncoding(values, partial(self._rows, texts))

    def _truncate(self, sides: list[list[int]]) -> bool:
        """Make the texts fit, and say whether that was simple."""
        truncation = self._plan.truncation
        assert truncation is not None
        excess = sum(map(len, sides)) + self._n_special - truncation.max_length
        if excess <= 0:
            return True
        longest = max(sides, key=len)
        cut = {"only_first": sides[0], "only_second": sides[-1]}.get(truncation.strategy, longest)
        # With "longest_first" it is simple while the text that is cut stays the longer one.
        least = sum(map(len, sides)) - len(cut) if truncation.strategy == "longest_first" else 0
        if len(cut) - excess <= least or (truncation.strategy == "only_second" and len(sides) == 1):
            return False
        del cut[slice(excess) if truncation.left else slice(-excess, None)]
        return True

    def _pad(self, values: dict[str, list[int]]) -> None:
        padding, length = self._plan.padding, len(values["input_ids"])
        assert padding is not None
        missing = padding.width(length) - length
        at = 0 if padding.left else length
        values["input_ids"][at:at] = [padding.token_id] * missing
        for key, _, _, fill in self._masks:
            values[key][at:at] = [fill] * missing

    def _from_encoding(self, *texts: Any) -> BatchEncoding | None:
        encoding = self._encoding(texts) if set(self._plan.keys) <= _ATTRIBUTES.keys() else None
        if encoding is None:
            return None
        return BatchEncoding({key: getattr(encoding, _ATTRIBUTES[key]) for key in self._plan.keys}, lambda: [encoding])

    def _rows(self, texts: tuple[str, ...]) -> Any:
        if (encoding := self._encoding(texts)) is not None:
            return [encoding]
        return Alignment(Layout(self._pipeline, self._plan, [Texts([text], False) for text in texts]))

    def _encoding(self, texts: tuple[Any, ...]) -> Any:
        """The `Encoding` of `tokenizers`, if the texts are short and need no truncation."""
        _, add_special_tokens, words_given, truncation, padding = self._plan
        if sum(map(len, texts)) > _SHORT:
            return None
        pair = texts[1] if len(texts) == 2 else None
        try:
            encoding = self._pipeline.backend.encode(texts[0], pair, words_given, add_special_tokens)
        except TypeError:  # The general route says what is wrong with the input.
            return None
        if truncation and len(encoding) > truncation.max_length:
            return None
        if padding:
            token, side = self._pipeline.token_of(padding.token_id), "left" if padding.left else "right"
            options = {"pad_id": padding.token_id, "pad_type_id": padding.type_id, "pad_token": token}
            encoding.pad(padding.width(len(encoding)), direction=side, **options)
        return encoding
