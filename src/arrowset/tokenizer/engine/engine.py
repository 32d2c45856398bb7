"""The engine, which sends each call to the kernels or to `tokenizers`. The results are the same."""

import os
import threading
from contextlib import suppress
from typing import TYPE_CHECKING

import pyarrow as pa
import tokenizers

from arrowset.errors import ArgumentError, ArgumentTypeError, TokenizerError
from arrowset.table import buffers
from arrowset.tokenizer.backends import twin
from arrowset.tokenizer.engine import reference
from arrowset.tokenizer.engine.characters import LOCK
from arrowset.tokenizer.engine.encoded import Encoded
from arrowset.tokenizer.engine.recipe import Recipe, Unsupported, read_recipe

if TYPE_CHECKING:
    from arrowset.tokenizer.engine.compiled import Compiled

# `tokenizers` serves until this much text has come or is expected: loading the kernels would take longer.
_LOAD_BYTES = 1 << 17
_COMPILE_BYTES = 1 << 22  # The same, on an installation that has never compiled them.
_BYTES_PER_TEXT = 48  # What one more text costs `tokenizers`.
_BYTES_PER_TOKEN = 3  # What one more token of the vocabulary costs the tables.
_SWITCH = {"auto": None, "always": True, "never": False}

# A child must not inherit something half built.
os.register_at_fork(before=LOCK.acquire, after_in_parent=LOCK.release, after_in_child=LOCK.release)


class Engine:
    """Encodes as `backend.encode(text, add_special_tokens=False)` does, with no padding, truncation or trimming.

    `path` names the family of kernels that serves large jobs, or is "tokenizers", and `reason` says why.
    `kernels=True` uses them for any amount of text and False for none; the default comes from ARROWSET_KERNELS.
    Later changes to `backend` need a new engine.
    """

    def __init__(self, backend: tokenizers.Tokenizer, *, kernels: bool | None = None) -> None:
        self._backend = twin(backend)
        self._backend.post_processor = None
        self._compiled: Compiled | None = None
        self._recipe: Recipe | None = None
        self._seen = self._expected = 0
        kernels = _switch() if kernels is None else kernels
        vocabulary = backend.get_vocab_size(with_added_tokens=False)
        self._threshold = 0 if kernels else _LOAD_BYTES + _BYTES_PER_TOKEN * vocabulary
        try:
            if kernels is False:
                raise Unsupported("the kernels are switched off")
            self._recipe = read_recipe(self._backend)
            self.path, self.reason = self._recipe.name, "the kernels cover every step of this pipeline"
        except Unsupported as refusal:
            self._give_up(refusal)

    def expect(self, n_bytes: int) -> None:
        """Say how large the whole job is. If it repays the kernels, they start to load in the background."""
        if n_bytes > self._expected:
            self._expected = n_bytes
            if self._compiled is None and self._recipe is not None and n_bytes >= self._threshold:
                threading.Thread(target=self._load_early, daemon=True).start()

    def encode(self, texts: pa.Array, *, offsets: bool = False, words: bool = False) -> Encoded:
        """Encode an Arrow array of strings. A null has no tokens."""
        if texts.type.id not in buffers.STRINGS:
            raise ArgumentTypeError(f"Only strings can be tokenized, not {texts.type}.")
        if texts.null_count:
            texts = texts.fill_null("")
        starts = buffers.offsets(texts)
        if compiled := self._route(starts[-1] - starts[0] + _BYTES_PER_TEXT * len(texts)):
            return compiled.encode(texts, offsets=offsets, words=words)
        return reference.encode(self._backend, texts.to_pylist(), offsets=offsets, words=words)

    def encode_one(self, text: str) -> list[int]:
        """The ids of one text."""
        if compiled := self._compiled or self._route(len(text) + _BYTES_PER_TEXT):
            return compiled.encode_one(text)
        return reference.encode_one(self._backend, text)

    def _route(self, n_bytes: int) -> "Compiled | None":
        """Count some text, and return the kernels if they should encode it."""
        self._seen += n_bytes
        if self._compiled is None and self._recipe is not None and max(self._seen, self._expected) >= self._threshold:
            self._load()
        return self._compiled

    def _load(self) -> None:
        with LOCK:
            from arrowset.tokenizer.engine import native
            from arrowset.tokenizer.engine.compiled import Compiled

            if self._compiled is not None or self._recipe is None:
                return
            if self._threshold and max(self._seen, self._expected) < _COMPILE_BYTES and not native.is_compiled():
                self._threshold = _COMPILE_BYTES
                return
            try:
                self._compiled = Compiled(self._backend, self._recipe)
            except Unsupported as refusal:
                self._give_up(refusal)

    def _load_early(self) -> None:
        with suppress(TokenizerError):  # The first call to need the kernels meets the error again, and raises it.
            self._load()

    def _give_up(self, refusal: Unsupported) -> None:
        self._recipe = None
        self.path, self.reason = "tokenizers", str(refusal)


def _switch() -> bool | None:
    setting = os.environ.get("ARROWSET_KERNELS") or "auto"
    if setting not in _SWITCH:
        raise ArgumentError(f"ARROWSET_KERNELS is {setting!r}. It must be 'auto', 'always' or 'never'.")
    return _SWITCH[setting]
