"""Finding and counting bytes in a block of text, on arrays."""

from collections.abc import Callable

import numpy as np

_CACHED_BYTES = 1 << 18


def positions_in(text: np.ndarray, test: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """The positions of the bytes that pass `test`. Working in stretches keeps its temporaries in the CPU's cache."""
    starts = range(0, max(len(text), 1), _CACHED_BYTES)
    return np.concatenate([test(text[start : start + _CACHED_BYTES]).nonzero()[0] + start for start in starts])


def counts_in(text: np.ndarray, test: Callable[[np.ndarray], np.ndarray], bounds: np.ndarray) -> np.ndarray:
    """How many bytes pass `test` between each two `bounds`, once those are widened to multiples of 64."""
    bits = [np.packbits(test(text[start : start + _CACHED_BYTES])) for start in range(0, len(text), _CACHED_BYTES)]
    packed = np.concatenate([np.zeros(8, np.uint8), *bits, np.zeros(-len(text) % 64 // 8, np.uint8)])
    before = np.bitwise_count(packed.view(np.uint64)).cumsum(dtype=np.int64)
    counts: np.ndarray = before[-(-bounds[1:] // 64)] - before[bounds[:-1] // 64]
    return counts


def line_bounds(data: bytes | memoryview) -> np.ndarray:
    """Where each line starts, and where the last one ends."""
    ends = positions_in(np.frombuffer(data, np.uint8), lambda text: text == ord("\n")) + 1
    return np.concatenate([[0], ends] if data[-1] == ord("\n") else [[0], ends, [len(data)]])
