"""A call of the tokenizer once its options are settled: tell one text from a batch, and take the route that suits."""

from typing import Any

from arrowset.errors import ArgumentError, ArgumentTypeError, TokenizerError
from arrowset.tokenizer.encoding import BatchEncoding, Pending
from arrowset.tokenizer.layout import Layout
from arrowset.tokenizer.pipeline import Pipeline
from arrowset.tokenizer.plan import SAMPLES, Plan
from arrowset.tokenizer.single import Single
from arrowset.tokenizer.texts import Texts


class Call:
    """A pipeline and a plan, ready for texts."""

    def __init__(self, pipeline: Pipeline, plan: Plan) -> None:
        self.pipeline, self.plan = pipeline, plan
        self._one, self._two = Single(pipeline, plan, False), Single(pipeline, plan, True)

    def __call__(self, text: Any, pair: Any, tensors: str | None) -> BatchEncoding:
        if type(text) is str and tensors is None and (pair is None or type(pair) is str):
            # As in transformers, an empty second text makes a pair only in a batch.
            result = self._two(text, pair) if pair else self._one(text)
            if result is not None:
                return result
        if not hasattr(text, "__len__") or isinstance(text, bytes | dict):
            raise TokenizerError(f"The tokenizer takes a string or a batch of them, but got {type(text).__name__}.")
        batched = self._is_batch(text)
        sides = self._batch_sides(text, pair) if batched else [[text], [pair]] if pair else [[text]]
        layout = Layout(self.pipeline, self.plan, [Texts(side, self.plan.words_given) for side in sides])
        result = BatchEncoding({key: Pending(layout, key) for key in self.plan.keys}, lambda: layout)
        if not (batched or tensors or SAMPLES in result):
            result.update({key: result[key][0] for key in result if key != "length"})
        return result.convert_to_tensors(tensors)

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
