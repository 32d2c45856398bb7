"""Copying the pipeline and the settings out of another library's tokenizer object."""

import copy
from typing import TYPE_CHECKING, Any

from arrowset.errors import ArgumentTypeError, TokenizerError
from arrowset.tokenizer.pipeline import Pipeline
from arrowset.tokenizer.settings import END_FLAGS, SETTINGS

if TYPE_CHECKING:
    import tokenizers

_GENERIC_CLASSES = ("TokenizersBackend", "PreTrainedTokenizerFast", "PreTrainedTokenizerBase")


def read(tokenizer: Any, borrow: bool = False) -> tuple[Pipeline, dict[str, Any]]:
    """The pipeline and settings of a tokenizer of transformers or `tokenizers`. For `borrow`, see `Pipeline.of`."""
    import tokenizers

    if isinstance(tokenizer, tokenizers.implementations.BaseTokenizer):
        tokenizer = tokenizer._tokenizer
    if isinstance(tokenizer, tokenizers.Tokenizer):
        return Pipeline.of(tokenizer, borrow), settings_of(tokenizer)
    kind = type(tokenizer)
    if not hasattr(kind, "backend_tokenizer"):
        raise ArgumentTypeError(
            f"A {kind.__name__} has no `tokenizers` pipeline. Pass a fast transformers tokenizer or a "
            "tokenizers.Tokenizer, use Tokenizer.from_pretrained for a name, or call the object in `map`."
        )
    for method in (kind.__call__, getattr(kind, "_encode_plus", kind.__call__)):
        if method.__qualname__.partition(".")[0] not in _GENERIC_CLASSES:
            raise TokenizerError(
                f"{kind.__name__} changes how texts are encoded in Python code of its own. Call it in `map`, or pass "
                "its `backend_tokenizer` to do without that code."
            )
    names = SETTINGS + END_FLAGS
    settings = {name: copy.copy(getattr(tokenizer, name)) for name in names if hasattr(tokenizer, name)}
    settings["marks_language"] = hasattr(tokenizer, "src_lang")
    return Pipeline.of(tokenizer.backend_tokenizer, borrow), settings


def settings_of(backend: "tokenizers.Tokenizer") -> dict[str, Any]:
    """The settings that a bare pipeline implies."""
    settings: dict[str, Any] = {"split_special_tokens": backend.encode_special_tokens}
    if padding := backend.padding:
        settings |= {"pad_token": padding["pad_token"], "padding_side": padding["direction"]}
    if truncation := backend.truncation:
        settings["truncation_side"] = truncation["direction"]
    return settings
