"""The engine: picks the kernels or `tokenizers` for each call."""

import pyarrow as pa
import tokenizers

from arrowset.tokenizer.engine import reference
from arrowset.tokenizer.engine.encoded import Encoded


class Engine:
    """Encodes as `backend.encode(text, add_special_tokens=False)` does, with no padding, truncation or trimming."""

    def __init__(self, backend: tokenizers.Tokenizer) -> None:
        self._backend = reference.bare(backend)
        self.path = "tokenizers"
        self.reason = "no kernel covers this pipeline"

    def expect(self, n_bytes: int) -> None:
        """Say how large the whole job is."""

    def encode(self, texts: pa.Array, *, offsets: bool = False, words: bool = False) -> Encoded:
        """Encode an Arrow array of strings. A null has no tokens."""
        return reference.encode(self._backend, [text or "" for text in texts.to_pylist()], offsets=offsets, words=words)

    def encode_one(self, text: str) -> list[int]:
        """The ids of one text."""
        ids: list[int] = self._backend.encode(text, add_special_tokens=False).ids
        return ids
