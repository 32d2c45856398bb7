"""One text or one pair, as Python lists. For so few tokens, NumPy's cost for each call would outweigh the work."""

from collections.abc import Callable
from functools import partial

from arrowset.tokenizer.encoding import BatchEncoding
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


class Single:
    """A plan, prepared for one text, or with `pair` for two."""

    def __init__(self, pipeline: Pipeline, plan: Plan, pair: bool) -> None:
        self._pipeline, self._plan = pipeline, plan
        self._encode = pipeline.engine.encode_one
        pieces = pipeline.template.pieces(pair, plan.add_special_tokens)
        self._n_special = count_special(pieces)
        self._pieces = [(piece.side, [piece.token_id]) for piece in pieces]
        self._usable = pipeline.repeatable and not plan.words_given and set(plan.keys) <= {"input_ids", *_MASKS}
        pad = Piece(PADDING, plan.padding.type_id if plan.padding else 0, 0)
        self._masks = [
            (key, [value(piece) for piece in pieces], len({value(piece) for piece in pieces}) == 1, value(pad))
            for key, value in _MASKS.items()
            if key in plan.keys
        ]

    def __call__(self, *texts: str) -> BatchEncoding | None:
        """The result, or None where it takes the general route."""
        if not self._usable:
            return None
        sides = list(map(self._encode, texts))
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
        return BatchEncoding(values, partial(self._layout, texts))

    def _truncate(self, sides: list[list[int]]) -> bool:
        """Make the texts fit, and say whether that was simple."""
        truncation = self._plan.truncation
        assert truncation is not None
        excess = sum(map(len, sides)) + self._n_special - truncation.max_length
        if excess <= 0:
            return True
        if len(sides) == 2 or truncation.strategy == "only_second" or excess >= len(sides[0]):
            return False
        sides[0] = sides[0][excess:] if truncation.left else sides[0][:-excess]
        return True

    def _pad(self, values: dict[str, list[int]]) -> None:
        padding, length = self._plan.padding, len(values["input_ids"])
        assert padding is not None
        missing = padding.width(length) - length
        at = 0 if padding.left else length
        values["input_ids"][at:at] = [padding.token_id] * missing
        for key, _, _, fill in self._masks:
            values[key][at:at] = [fill] * missing

    def _layout(self, texts: tuple[str, ...]) -> Layout:
        return Layout(self._pipeline, self._plan, [Texts([text], False) for text in texts])
