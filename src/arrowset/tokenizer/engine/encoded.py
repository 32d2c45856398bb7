"""The tokens of many texts, in flat arrays."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Encoded:
    """Text `i` has the tokens `bounds[i]:bounds[i + 1]` of each other array.

    `offsets` ([tokens, 2], in characters, before any post-processor trims them) and `words` are None unless asked for.
    """

    ids: NDArray[np.int32]
    bounds: NDArray[np.int64]
    offsets: NDArray[np.int32] | None = None
    words: NDArray[np.int32] | None = None

    def rows(self, start: int, stop: int) -> "Encoded":
        """The texts from `start` up to `stop`, without a copy of their tokens."""
        tokens = slice(self.bounds[start], self.bounds[stop])
        details = (None if each is None else each[tokens] for each in (self.offsets, self.words))
        return Encoded(self.ids[tokens], self.bounds[start : stop + 1] - tokens.start, *details)


def concatenate(parts: Sequence[Encoded]) -> Encoded:
    """The texts of one or more parts, in order."""
    if len(parts) == 1:
        return parts[0]
    starts = np.cumsum([0, *(len(part.ids) for part in parts)])
    bounds = np.concatenate([starts[:1], *(part.bounds[1:] + starts[index] for index, part in enumerate(parts))])
    offsets = [part.offsets for part in parts if part.offsets is not None]
    words = [part.words for part in parts if part.words is not None]
    details = (np.concatenate(each) if each else None for each in (offsets, words))
    return Encoded(np.concatenate([part.ids for part in parts]), bounds, *details)
