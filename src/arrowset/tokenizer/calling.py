"""A call of the tokenizer once its options are settled: tell one text from a batch, and take the route that suits."""

from collections.abc import Callable
from functools import partial
from typing import Any

from arrowset.errors import ArgumentError, ArgumentTypeError, TokenizerError
from arrowset.tokenizer.alignment import Alignment
from arrowset.tokenizer.batch_encoding import BatchEncoding, Pending
from arrowset.tokenizer.layout import Layout
from arrowset.tokenizer.pipeline import Pipeline
from arrowset.tokenizer.plan import SAMPLES, Plan
from arrowset.tokenizer.short import Short
from arrowset.tokenizer.single import Single
from arrowset.tokenizer.texts import Texts

_NOT_TEXTS = (bytes, dict)


class Call:
    """A pipeline and a plan, ready for texts."""

    def __init__(self, pipeline: Pipeline, plan: Plan) -> None:
        self.plan = plan
        self._batch = partial(_encode_batch, pipeline, plan, Short(pipeline, plan))
        find_rows = partial(_rows_of, self._batch)
        self._one, self._two = (Single(pipeline, plan, pair, find_rows).encode for pair in (False, True))

    def __call__(self, text: Any, pair: Any, tensors: str | None) -> BatchEncoding:
        if not hasattr(text, "__len__") or isinstance(text, _NOT_TEXTS):
            raise TokenizerError(f"The tokenizer takes a string or a batch of them, but got {type(text).__name__}.")
        if type(text) is not str and self._is_batch(text):
            return self._batch(self._batch_sides(text, pair)).convert_to_tensors(tensors)
        # As in transformers, an empty second text makes a pair only in a batch.
        result = self._one(text) if not pair else self._two(text, pair) if type(pair) is type(text) else None
        if result is None:
            result = self._batch([[text], [pair]] if pair else [[text]])
            if not (tensors or SAMPLES in result):
                result.update({key: rows[0] for key, rows in result.items() if key != "length"})
        elif tensors:
            result.update({key: [value] for key, value in result.items()})
        return result.convert_to_tensors(tensors) if tensors else result

    def _is_batch(self, text: Any) -> bool:
        if self.plan.words_given and isinstance(text, list | tuple):
            return bool(text) and not isinstance(text[0], str)
        return not isinstance(text, str)

    def _batch_sides(self, texts: Any, pairs: Any) -> list[Any]:
        if pairs is None:
            return list(zip(*texts, strict=True)) if self._holds_pairs(texts) else [texts]
        if isinstance(pairs, str):
            raise ArgumentTypeError("`text` is a batch, so `text_pair` must be a batch of the same length.")
        if len(texts) != len(pairs):
            raise ArgumentError(f"`text` has {len(texts)} rows, but `text_pair` has {len(pairs)}.")
        return [texts, pairs]

    def _holds_pairs(self, texts: Any) -> bool:
        if not isinstance(texts, list | tuple) or not texts:
            return False
        side = list | tuple if self.plan.words_given else str
        return all(isinstance(row, list | tuple) and len(row) == 2 and isinstance(row[0], side) for row in texts)


def _encode_batch(pipeline: Pipeline, plan: Plan, short: Short, sides: list[Any]) -> BatchEncoding:
    if (result := short.encode(sides)) is not None:
        return result
    layout = Layout(pipeline, plan, [Texts(side, plan.words_given) for side in sides])
    return BatchEncoding({key: Pending(layout, key) for key in plan.keys}, partial(Alignment, layout))


def _rows_of(encode_batch: Callable[[list[Any]], BatchEncoding], texts: tuple[str, ...]) -> list[Any]:
    return encode_batch([[text] for text in texts]).encodings
