"""The fixed part of a tokenizer: its `tokenizers` pipeline, and all that is costly to derive from it.

A `Pipeline` never changes, so tokenizers, results and operations share it. It is named by the hash of its JSON, and
the last few are kept by that name: a worker that is sent the same tokenizer with every task builds it once.
"""

import json
from collections.abc import Callable, Iterable
from functools import cache, cached_property, lru_cache
from typing import TYPE_CHECKING, Any

import xxhash

from arrowset.errors import TokenizerError
from arrowset.tokenizer.template import read_template

if TYPE_CHECKING:
    import tokenizers

_HEAD = '{"version":"1.0","truncation":null,"padding":null,'


class Pipeline:
    """Takes over `backend`, which nobody may change afterwards."""

    def __init__(self, backend: "tokenizers.Tokenizer", text: str | None = None) -> None:
        from arrowset.tokenizer.engine import Engine

        backend.no_padding()
        backend.no_truncation()
        processor = backend.post_processor
        self.backend = backend
        self.text = text or _to_json(backend)
        self.digest = xxhash.xxh3_128_hexdigest(self.text.encode())
        self.template = read_template(processor and json.loads(processor.__getstate__()))
        self.engine = Engine(backend)
        self.token_of: Callable[[int], Any] = cache(backend.id_to_token)
        self.repeatable = not getattr(backend.model, "dropout", None)
        self.splits_special_tokens: bool = backend.encode_special_tokens
        sides = [piece.side for piece in self.template.single]
        ids = [piece.token_id for piece in self.template.single]
        self._before, self._after = ids[: sides.index(0)], ids[sides.index(0) + 1 :]

    @staticmethod
    def copy_of(backend: "tokenizers.Tokenizer") -> "Pipeline":
        """A pipeline that later changes to `backend` do not reach."""
        return _restore(_to_json(backend), backend.encode_special_tokens)

    def splitting_special_tokens(self, split: bool) -> "Pipeline":
        """This pipeline, with special tokens in the text treated as plain text, or not."""
        return self if split == self.splits_special_tokens else _restore(self.text, split)

    def editable(self) -> "tokenizers.Tokenizer":
        """A copy of the backend."""
        backend = parse_backend(self.text)
        backend.encode_special_tokens = self.splits_special_tokens
        return backend

    def encode_one(self, text: str, add_special_tokens: bool) -> list[int]:
        """The ids of one text, neither truncated nor padded."""
        ids = self.engine.encode_one(text)
        return [*self._before, *ids, *self._after] if add_special_tokens else ids

    def spell(self, text: str | list[str]) -> list[str]:
        """The tokens of one text or list of words, as `tokenizers` spells them."""
        return list(self.backend.encode(text, is_pretokenized=isinstance(text, list), add_special_tokens=False).tokens)

    @cached_property
    def irregular_ids(self) -> frozenset[int]:
        """The ids whose token is the text that they matched, and so need not be that of `token_of`."""
        added = self.backend.get_added_tokens_decoder().items()
        ids = {token_id for token_id, token in added if token.lstrip or token.rstrip or token.normalized}
        if type(self.backend.model).__name__ == "Unigram":
            ids.add(json.loads(self.backend.model.__getstate__())["unk_id"])
        return frozenset(ids)

    def __fingerprint__(self) -> object:
        return self.digest, self.splits_special_tokens

    def __deepcopy__(self, memo: object) -> "Pipeline":
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (self.text, self.splits_special_tokens)


def _to_json(backend: "tokenizers.Tokenizer") -> str:
    """The pipeline as JSON, less padding and truncation: transformers sets those anew on every call."""
    try:
        text: str = backend.to_str()
    except Exception as error:  # `tokenizers` raises nothing more specific.
        raise TokenizerError(f"This tokenizer cannot be copied ({error}). Call it in `map` instead.") from error
    return _HEAD + text[text.index('"added_tokens":') :]


@lru_cache(maxsize=4)
def _restore(text: str, split_special_tokens: bool) -> Pipeline:
    backend = parse_backend(text)
    backend.encode_special_tokens = split_special_tokens
    return Pipeline(backend, text)


def parse_backend(text: str) -> "tokenizers.Tokenizer":
    """The tokenizer that a tokenizer.json describes, with the scores of a Unigram model exactly as written.

    The JSON parser of `tokenizers` can be off in a float's last bit, which is enough to break a tie the other way.
    """
    import tokenizers

    if '"unk_id"' not in text or "unk_id" not in (spec := json.loads(text))["model"]:
        return tokenizers.Tokenizer.from_str(text)
    model = spec["model"]
    empty = {"type": "WordLevel", "vocab": {}, "unk_token": ""}
    backend = tokenizers.Tokenizer.from_str(json.dumps({**spec, "model": empty, "added_tokens": []}))
    scores = [(piece, score) for piece, score in model["vocab"]]
    backend.model = tokenizers.models.Unigram(scores, model["unk_id"], model.get("byte_fallback", False))
    backend.add_tokens(added_tokens(spec["added_tokens"]))
    return backend


def added_tokens(entries: Iterable[dict[str, Any]]) -> "list[tokenizers.AddedToken]":
    """The added tokens that JSON entries describe."""
    from tokenizers import AddedToken

    flags = ("single_word", "lstrip", "rstrip", "normalized", "special")
    return [AddedToken(entry["content"], **{flag: entry[flag] for flag in flags if flag in entry}) for entry in entries]
