"""`trim_offsets` of the byte-level post-processors: a token's offsets leave out the spaces at its ends."""

from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from arrowset.tokenizer.pipeline import Pipeline
from arrowset.tokenizer.runs import Ints
from arrowset.tokenizer.texts import Texts

if TYPE_CHECKING:
    from arrowset.tokenizer.engine import Encoded

# The byte-level spelling of a space, then Unicode's White_Space. `str.isspace` takes in four controls more.
_SPACES = "Ġ\t\n\v\f\r \x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))


def space_counts(pipeline: Pipeline, texts: Texts, encoded: "Encoded") -> NDArray[np.int32]:
    """How many spaces each token begins and ends with, as [tokens, 2]."""
    assert encoded.offsets is not None
    table, stripping = _tables(pipeline)
    counts = table.take(encoded.ids, axis=0)
    matches = stripping.take(encoded.ids).nonzero()[0]
    current, text = -1, ""
    for token, row in zip(matches, encoded.bounds.searchsorted(matches, "right") - 1, strict=True):
        if row != current:
            current, text = row, texts.strings[row].as_py()
        counts[token] = _count(text[slice(*encoded.offsets[token])])
    return counts


def trim(offsets: Ints, spaces: NDArray[np.int32], run_bounds: Ints, add_prefix_space: bool) -> None:
    """Trim `offsets` in place. With `add_prefix_space`, one space that opens a text or a window stays."""
    starts, ends, leading, trailing = offsets[:, 0], offsets[:, 1], spaces[:, 0], spaces[:, 1]
    if add_prefix_space:
        opening = starts == 0
        opening[run_bounds[run_bounds < len(starts)]] = True
        leading = np.where(opening & (leading == 1), 0, leading)
    np.minimum(starts + leading, ends, out=starts)
    np.maximum(ends - np.where(ends >= trailing, trailing, 0), starts, out=ends)


def _count(token: str) -> tuple[int, int]:
    return len(token) - len(token.lstrip(_SPACES)), len(token) - len(token.rstrip(_SPACES))


@lru_cache(maxsize=4)
def _tables(pipeline: Pipeline) -> tuple[NDArray[np.int32], NDArray[np.bool_]]:
    """The counts of each id, and which ids are added tokens that swallow the spaces beside them."""
    vocab = pipeline.vocab
    counts = np.zeros((max(vocab.values()) + 1, 2), np.int32)
    counts[list(vocab.values())] = list(map(_count, vocab))
    stripping = np.zeros(len(counts), np.bool_)
    for token_id, token in pipeline.backend.get_added_tokens_decoder().items():
        stripping[token_id] = token.lstrip or token.rstrip
    return counts, stripping
