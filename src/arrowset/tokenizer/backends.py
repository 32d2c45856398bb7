"""Copying a `tokenizers.Tokenizer`, which is called a backend here, and taking it to JSON and back."""

import json
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

from arrowset.errors import TokenizerError

if TYPE_CHECKING:
    from tokenizers import AddedToken, Tokenizer

_HEAD = '{"version":"1.0","truncation":null,"padding":null,'


class Snapshot(NamedTuple):
    """All of a backend but its padding and truncation, which transformers sets anew on every call.

    The JSON in `text` leaves out `encode_special_tokens`, and the `sampling` attributes of a Unigram model.
    """

    text: str
    splits_special_tokens: bool
    sampling: tuple[tuple[str, Any], ...]

    @classmethod
    def of(cls, backend: "Tokenizer") -> "Snapshot":
        try:
            text: str = backend.to_str()
        except Exception as error:  # `tokenizers` raises nothing more specific.
            raise TokenizerError(f"This tokenizer cannot be copied ({error}). Call it in `map` instead.") from error
        names = ("alpha", "nbest_size") if getattr(backend.model, "alpha", None) else ()
        sampling = tuple((name, getattr(backend.model, name)) for name in names)
        return cls(_HEAD + text[text.index('"added_tokens":') :], backend.encode_special_tokens, sampling)

    def backend(self) -> "Tokenizer":
        """A new backend."""
        backend = parse_backend(self.text)
        backend.encode_special_tokens = self.splits_special_tokens
        for name, value in self.sampling:
            setattr(backend.model, name, value)
        return backend


def twin(backend: "Tokenizer") -> "Tokenizer":
    """A backend with the same parts that neither pads nor truncates. The parts are shared, so this is quick."""
    from tokenizers import Tokenizer

    copy = Tokenizer(backend.model)
    copy.normalizer, copy.pre_tokenizer = backend.normalizer, backend.pre_tokenizer
    copy.post_processor, copy.decoder = backend.post_processor, backend.decoder
    copy.encode_special_tokens = backend.encode_special_tokens
    added = sorted(backend.get_added_tokens_decoder().items())
    copy.add_tokens([token for _, token in added])
    return copy if sorted(copy.get_added_tokens_decoder().items()) == added else Snapshot.of(backend).backend()


def parse_backend(text: str) -> "Tokenizer":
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


def added_tokens(entries: Iterable[dict[str, Any]]) -> "list[AddedToken]":
    """The added tokens that JSON entries describe."""
    from tokenizers import AddedToken

    flags = ("single_word", "lstrip", "rstrip", "normalized", "special")
    return [AddedToken(entry["content"], **{flag: entry[flag] for flag in flags if flag in entry}) for entry in entries]
