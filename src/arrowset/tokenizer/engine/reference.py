"""The route through `tokenizers`, which defines what is correct."""

from collections.abc import Iterable
from itertools import chain

import numpy as np
import tokenizers
from numpy.typing import NDArray

from arrowset.tokenizer.engine.encoded import Encoded


def encode(backend: tokenizers.Tokenizer, texts: list[str], *, offsets: bool, words: bool) -> Encoded:
    """Encode `texts` with a `backend` that neither pads, truncates nor post-processes."""
    encode_batch = backend.encode_batch if offsets or words else backend.encode_batch_fast
    encodings = encode_batch(texts, add_special_tokens=False)
    bounds = np.zeros(len(texts) + 1, np.int64)
    np.cumsum(np.fromiter(map(len, encodings), np.int64, len(texts)), out=bounds[1:])
    return Encoded(
        _flat(each.ids for each in encodings),
        bounds,
        _flat(chain.from_iterable(each.offsets) for each in encodings).reshape(-1, 2) if offsets else None,
        _flat(each.word_ids for each in encodings) if words else None,
    )


def _flat(rows: Iterable[Iterable[int | None]]) -> NDArray[np.int32]:
    return np.fromiter(chain.from_iterable(rows), np.int32)


def encode_one(backend: tokenizers.Tokenizer, text: str) -> list[int]:
    """The ids of one text."""
    ids: list[int] = backend.encode(text, add_special_tokens=False).ids
    return ids
