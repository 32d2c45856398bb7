"""The fixed part of a tokenizer: its `tokenizers` pipeline, and all that is costly to derive from it.

A `Pipeline` never changes, so tokenizers, results and operations share it, and it derives each thing on first use. The
last few are kept by their JSON: a worker that is sent the same tokenizer with every task builds it once.
"""

import json
from collections.abc import Callable
from functools import cache, cached_property, lru_cache
from typing import TYPE_CHECKING, Any

import xxhash

from arrowset.tokenizer.backends import Snapshot, twin
from arrowset.tokenizer.template import read_template

if TYPE_CHECKING:
    import tokenizers

    from arrowset.tokenizer.engine import Engine


class Pipeline:
    """Takes over `backend`, which nobody may change afterwards."""

    def __init__(self, backend: "tokenizers.Tokenizer") -> None:
        backend.no_padding()
        backend.no_truncation()
        processor, model = backend.post_processor, backend.model
        self.backend = backend
        self.template = read_template(processor and json.loads(processor.__getstate__()))
        self.token_of: Callable[[int], Any] = cache(backend.id_to_token)
        self.repeatable = not (getattr(model, "dropout", None) or getattr(model, "alpha", None))
        self.splits_special_tokens: bool = backend.encode_special_tokens
        sides = [piece.side for piece in self.template.single]
        ids = [piece.token_id for piece in self.template.single]
        self._before, self._after = ids[: sides.index(0)], ids[sides.index(0) + 1 :]

    @staticmethod
    def of(backend: "tokenizers.Tokenizer", borrow: bool) -> "Pipeline":
        """A pipeline that later changes to `backend` do not reach; or, to `borrow`, one that is good until then."""
        return _restore(Snapshot.of(backend), backend if borrow else None)

    @cached_property
    def snapshot(self) -> Snapshot:
        return Snapshot.of(self.backend)

    @cached_property
    def digest(self) -> str:
        return xxhash.xxh3_128_hexdigest(self.snapshot.text.encode())

    @cached_property
    def engine(self) -> "Engine":
        from arrowset.tokenizer.engine import Engine

        return Engine(self.backend)

    @cached_property
    def vocab(self) -> dict[str, int]:
        """The id of every token. Do not change it."""
        vocab: dict[str, int] = self.backend.get_vocab()
        return vocab

    @cached_property
    def irregular_ids(self) -> frozenset[int]:
        """The ids whose token is the text that they matched, and so need not be that of `token_of`."""
        added = self.backend.get_added_tokens_decoder().items()
        ids = {token_id for token_id, token in added if token.lstrip or token.rstrip or token.normalized}
        if type(self.backend.model).__name__ == "Unigram":
            ids.add(json.loads(self.backend.model.__getstate__().partition(b',"vocab":')[0] + b"}")["unk_id"])
        return frozenset(ids)

    def splitting_special_tokens(self, split: bool) -> "Pipeline":
        """This pipeline, with special tokens in the text treated as plain text, or not."""
        return self if split == self.splits_special_tokens else self._opposite

    @cached_property
    def _opposite(self) -> "Pipeline":
        backend = twin(self.backend)
        backend.encode_special_tokens = not self.splits_special_tokens
        return Pipeline(backend)

    def encode_one(self, text: str, add_special_tokens: bool) -> list[int]:
        """The ids of one text, neither truncated nor padded."""
        ids = self.engine.encode_one(text)
        return [*self._before, *ids, *self._after] if add_special_tokens else ids

    def spell(self, text: str | list[str]) -> list[str]:
        """The tokens of one text or list of words, as `tokenizers` spells them."""
        return list(self.backend.encode(text, is_pretokenized=isinstance(text, list), add_special_tokens=False).tokens)

    def __fingerprint__(self) -> object:
        return self.digest, self.splits_special_tokens, *self.snapshot.sampling

    def __deepcopy__(self, memo: object) -> "Pipeline":
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (self.snapshot, None)


@lru_cache(maxsize=4)
def _restore(snapshot: Snapshot, lender: "tokenizers.Tokenizer | None") -> Pipeline:
    """The pipeline of a snapshot. A `lender` that is in that state spares parsing, which takes up to a second."""
    pipeline = Pipeline(snapshot.backend() if lender is None else twin(lender))
    pipeline.snapshot = snapshot
    return pipeline
