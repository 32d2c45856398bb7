"""A keyed permutation of any number of rows, computed on demand in constant memory.

A Feistel network permutes the numbers below the next power of two. A result that lies past the end is fed through
again until it does not (cycle walking), which takes fewer than two passes on average. The order depends on the key
and the length alone, and not on the version of NumPy, so a checkpoint may rely on it.
"""

from functools import cached_property, reduce
from typing import Any

import numpy as np
import xxhash
from numpy.typing import NDArray

from arrowset.table.selection import Rows, Selection, as_array

_ROUNDS = 6  # With four, rows a power of two apart still land measurably alike.
_WORD_BITS = 32
# A network over few bits reaches only some of the orders, and unevenly, so short permutations are tabulated.
_TABULATED_ROWS = 1 << 14
# Each step of the network is one pass over an array, so the array should stay in the processor's cache.
_BLOCK_ROWS = 1 << 15
# Up to this many positions, Python's integers are faster than the fixed costs of NumPy.
_FEW_ROWS = 12


class Permutation(Selection):
    """The rows `0..length` in a random order. `key` is an integer or a tuple of them, such as (seed, epoch)."""

    def __init__(self, length: int, key: int | tuple[int, ...]) -> None:
        self.length = length
        self.key = tuple(map(int, key)) if isinstance(key, tuple) else (int(key),)
        self._round_keys = [xxhash.xxh3_64_intdigest(self.token().encode(), k) >> _WORD_BITS for k in range(_ROUNDS)]
        bits = max(length - 1, 1).bit_length()
        self._low_bits, self._high_bits = bits // 2, bits - bits // 2

    def __len__(self) -> int:
        return self.length

    def at(self, position: int) -> int:
        if self.length <= _TABULATED_ROWS:
            return self._table.item(position)
        high, low = self._halves(int(position))
        while True:
            high, low = self._network(high, low)
            if (row := high << self._low_bits | low) < self.length:
                return int(row)

    def resolve(self, rows: Rows) -> NDArray[np.int64]:
        positions = as_array(rows)
        if self.length <= _TABULATED_ROWS:
            return self._table.take(positions)
        result = positions.astype(np.uint64)
        for start in range(0, len(result), _BLOCK_ROWS):
            self._walk(result[start : start + _BLOCK_ROWS])
        return result.view(np.int64)

    def token(self) -> str:
        return f"permutation({self.length}, {self.key})"

    def __reduce__(self) -> tuple[Any, ...]:
        return Permutation, (self.length, self.key)

    @cached_property
    def _table(self) -> NDArray[np.int64]:
        return reduce(_scramble, self._round_keys, np.arange(self.length, dtype=np.uint32)).argsort()

    def _walk(self, block: NDArray[np.uint64]) -> None:
        pending = np.arange(len(block))
        while len(pending) > _FEW_ROWS:
            # The halves are narrowed because processors multiply many 32-bit words at once, and 64-bit ones singly.
            high, low = self._network(*(half.astype(np.uint32) for half in self._halves(block[pending])))
            block[pending] = rows = high.astype(np.uint64) << self._low_bits | low
            pending = pending[rows >= self.length]
        block[pending] = [self.at(row) for row in block[pending].tolist()]

    def _halves(self, rows: Any) -> tuple[Any, Any]:
        return rows >> self._low_bits, rows & (1 << self._low_bits) - 1

    def _network(self, high: Any, low: Any) -> tuple[Any, Any]:
        """One pass, over Python integers or arrays of uint32."""
        for high_key, low_key in zip(self._round_keys[::2], self._round_keys[1::2], strict=True):
            high ^= _scramble(low, high_key) >> _WORD_BITS - self._high_bits
            low ^= _scramble(high, low_key) >> _WORD_BITS - self._low_bits
        return high, low


def _scramble(words: Any, key: int) -> Any:
    """A bijection of 32-bit words, in which every input bit reaches every high output bit."""
    words = (words ^ key) * 0x7FEB352D & 0xFFFFFFFF
    return (words ^ words >> 15) * 0x846CA68B & 0xFFFFFFFF
