"""The tokens of many texts, in flat arrays."""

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
