"""A call of the tokenizer once its options are settled: tell one text from a batch, and take the route that suits."""

from functools import partial
from typing import Any

from arrowset.errors import ArgumentError, ArgumentTypeError, TokenizerError
from arrowset.tokenizer.alignment import Alignment
from arrowset.tokenizer.batch_encoding import BatchEncoding, Pending
from arrowset.tokenizer.layout import Layout
from arrowset.tokenizer.pipeline import Pipeline
from arrowset.tokenizer.plan import SAMPLES, Plan
from arrowset.tokenizer.single import Single
from arrowset.tokenizer.texts import Texts

_NOT_TEXTS = (bytes, dict)


class Call:
    """A pipeline and a plan, ready for texts."""

    def __init__(self, pipeline: Pipeline, plan: Plan) -> None:
        self.pipeline, self.plan = pipeline, plan
        self._one, self._two = (Single(pipeline, plan, pair).encode for pair in (False, True))

    def __call__(self, text: Any, pair: Any, tensors: str | None) -> BatchEncoding:
        if not hasattr(text, "__len__") or isinstance(text, _NOT_TEXTS):
            raise TokenizerError(f"The tokenizer takes a string or a batch of them, but got {type(text).__name__}.")
        if type(text) is not str and self._is_batch(text):
            return self._general(self._batch_sides(text, pair)).convert_to_tensors(tensors)
        # As in transformers, an empty second text makes a pair only in a batch.
        result = self._one(text) if not pair else self._two(text, pair) if type(pair) is type(text) else None
        if result is None:
            result = self._general([[text], [pair]] if pair else [[text]])
            if not (tensors or SAMPLES in result):
                result.update({key: result[key][0] for key in result if key != "length"})
        elif tensors:
            result.update({key: [value] for key, value in result.items()})
        return result.convert_to_tensors(tensors) if tensors else result

    def _general(self, sides: list[Any]) -> BatchEncoding:
        layout = Layout(self.pipeline, self.plan, [Texts(side, self.plan.words_given) for side in sides])
        return BatchEncoding({key: Pending(layout, key) for key in self.plan.keys}, partial(Alignment, layout))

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
