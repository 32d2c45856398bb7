"""The ids and masks of one text or one pair, as Python lists, straight from the engine's route for one text."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from arrowset.tokenizer.batch_encoding import BatchEncoding
from arrowset.tokenizer.pipeline import Pipeline
from arrowset.tokenizer.plan import Plan, Truncation
from arrowset.tokenizer.template import Piece, count_special
from arrowset.tokenizer.windows import fitting

_MASKS: dict[str, Callable[[Piece], int]] = {
    "token_type_ids": lambda piece: piece.type_id,
    "attention_mask": lambda piece: 1,
    "special_tokens_mask": lambda piece: int(piece.side < 0),
}


class Single:
    """A plan, prepared for one text, or with `pair` for two. `find_rows` encodes texts again, for words and offsets."""

    def __init__(self, pipeline: Pipeline, plan: Plan, pair: bool, find_rows: Callable[[Any], Any]) -> None:
        self._pipeline, self._plan, self._find_rows = pipeline, plan, find_rows
        pieces = pipeline.template.pieces(pair, plan.add_special_tokens)
        self._n_special = count_special(pieces)
        self._pieces = [(piece.side, [piece.token_id]) for piece in pieces]
        self._masks = [
            (key, [value(piece) for piece in pieces], len({value(piece) for piece in pieces}) == 1)
            for key, value in _MASKS.items()
            if key in plan.keys
        ]
        self._fills = plan.padding.fills if plan.padding else {}
        self._suffices = pipeline.repeatable and not plan.words_given and set(plan.keys) <= {"input_ids", *_MASKS}

    def encode(self, *texts: str) -> BatchEncoding | None:
        """The result, or None if it takes more than ids, such as offsets or windows."""
        if not self._suffices:
            return None
        sides = list(map(self._pipeline.engine.encode_one, texts))
        truncation = self._plan.truncation
        if truncation and sum(map(len, sides)) + self._n_special > truncation.max_length:
            self._truncate(sides, truncation)
        runs = [sides[side] if side >= 0 else token for side, token in self._pieces]
        ids: list[int] = []
        for run in runs:
            ids += run
        values = {"input_ids": ids}
        for key, fills, uniform in self._masks:
            if uniform:
                values[key] = fills[:1] * len(ids)
            else:
                mask = values[key] = []
                for fill, run in zip(fills, runs, strict=True):
                    mask += [fill] * len(run)
        if self._plan.padding:
            self._pad(values)
        return BatchEncoding(values, partial(self._find_rows, texts))

    def _truncate(self, sides: list[list[int]], truncation: Truncation) -> None:
        sizes = fitting([np.array([len(side)]) for side in sides], truncation, self._n_special, 0)
        for side, (size,) in zip(sides, sizes, strict=True):
            del side[slice(len(side) - size) if truncation.left else slice(size, None)]

    def _pad(self, values: dict[str, list[int]]) -> None:
        padding, length = self._plan.padding, len(values["input_ids"])
        assert padding is not None
        missing = padding.width(length) - length
        at = 0 if padding.left else length
        for key, row in values.items():
            row[at:at] = [self._fills[key]] * missing
