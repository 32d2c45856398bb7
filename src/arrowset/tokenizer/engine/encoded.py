"""The tokens of many texts, in flat arrays."""

from collections.abc import Iterable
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


def concatenate(parts: Iterable[Encoded], tokens: int = 0) -> Encoded:
    """The texts of one or more parts, in order. `tokens` is a guess at their total; too high a guess costs nothing.

    Each part is copied as it comes, so that the next can reuse its memory: fresh pages cost more than the copy.
    """
    columns: dict[str, NDArray[np.int32]] = {}
    bounds, total = [np.zeros(1, np.int64)], 0
    for part in parts:
        end = total + len(part.ids)
        for name in ("ids", "offsets", "words"):
            if (values := getattr(part, name)) is not None:
                kept = columns.get(name, values[:0])
                if name not in columns or len(kept) < end:
                    columns[name] = np.empty((max(tokens, 2 * end), *values.shape[1:]), np.int32)
                    columns[name][:total] = kept[:total]
                columns[name][total:end] = values
        bounds.append(part.bounds[1:] + total)
        total = end
    return Encoded(bounds=np.concatenate(bounds), **{name: column[:total] for name, column in columns.items()})
