"""A few short texts, through `tokenizers`. For so few tokens, NumPy's cost for each call would outweigh the work."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from arrowset.tokenizer.backends import twin
from arrowset.tokenizer.batch_encoding import BatchEncoding
from arrowset.tokenizer.pipeline import Pipeline
from arrowset.tokenizer.plan import SAMPLES, Plan
from arrowset.tokenizer.template import count_special

_ATTRIBUTES = {
    "input_ids": "ids",
    "token_type_ids": "type_ids",
    "attention_mask": "attention_mask",
    "special_tokens_mask": "special_tokens_mask",
    "offset_mapping": "offsets",
}
# Past this many characters a layout is faster. Each text costs as much as some characters more, and so does a word.
_MOST_CHARACTERS = 800
_TEXT_COST = 50
_WORD_COST = 12


class Short:
    """A plan, prepared for small inputs. What it cannot serve, such as any error, is left to a layout."""

    def __init__(self, pipeline: Pipeline, plan: Plan) -> None:
        self._pipeline, self._plan = pipeline, plan

    def encode(self, sides: Sequence[Any]) -> BatchEncoding | None:
        """The result for a batch of texts, and perhaps one of their pairs; or None."""
        if not (found := self._encodings(sides)):
            return None
        rows = [each for row in found for each in (row, *row.overflowing)] if SAMPLES in self._plan.keys else found
        values = {}
        for key in self._plan.keys:
            if key == SAMPLES:
                values[key] = [sample for sample, row in enumerate(found) for _ in range(1 + len(row.overflowing))]
            else:
                values[key] = [len(row) if key == "length" else getattr(row, _ATTRIBUTES[key]) for row in rows]
        return BatchEncoding(values, lambda: rows)

    def _encodings(self, sides: Sequence[Any]) -> list[Any] | None:
        """The `Encoding` of each text or pair."""
        _, add_special_tokens, words_given, _, padding = self._plan
        room = _MOST_CHARACTERS - _TEXT_COST * len(sides) * len(sides[0])
        try:
            for side in sides:
                if room < 0 or not isinstance(side, list | tuple):
                    return None
                room -= sum(map(len, side)) * (_WORD_COST if words_given else 1)
            if room < 0 or not self._is_safe(len(sides) == 2):
                return None
            encode, pairs = self._backend.encode, sides[1] if len(sides) == 2 else [None] * len(sides[0])
            found = [encode(*row, words_given, add_special_tokens) for row in zip(sides[0], pairs, strict=True)]
        except Exception:  # `tokenizers` raises nothing more specific, and names no row.
            return None
        if padding and found:
            width, side = padding.width(max(map(len, found))), "left" if padding.left else "right"
            options = {"pad_id": padding.token_id, "pad_type_id": padding.type_id}
            for row in found:
                row.pad(width, direction=side, pad_token=self._pipeline.token_of(padding.token_id), **options)
        return found

    def _is_safe(self, pair: bool) -> bool:
        """Whether each window is sure to have more room than the stride. Else `tokenizers` panics, or cuts nothing."""
        if (truncation := self._plan.truncation) is None:
            return True
        n_special = count_special(self._pipeline.template.pieces(pair, self._plan.add_special_tokens))
        stride = truncation.stride * truncation.overflow
        return truncation.max_length - n_special > stride and not (pair and stride)

    @cached_property
    def _backend(self) -> Any:
        if (truncation := self._plan.truncation) is None:
            return self._pipeline.backend
        backend, side = twin(self._pipeline.backend), "left" if truncation.left else "right"
        stride = truncation.stride * truncation.overflow
        backend.enable_truncation(truncation.max_length, stride=stride, strategy=truncation.strategy, direction=side)
        return backend
