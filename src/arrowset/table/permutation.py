"""A keyed permutation of any number of rows, computed on demand in constant memory.

A Feistel network permutes the numbers below the next power of two. A result that lies past the end is fed through
again until it does not (cycle walking), which takes fewer than two passes on average. The order depends on the key
and the length alone, and not on the version of NumPy, so a checkpoint may rely on it.
"""

from functools import cached_property
from typing import Any

import numpy as np
import xxhash
from numpy.typing import NDArray

from arrowset.table.selection import Rows, Selection, as_array

_ROUNDS = 4
_WORD = (1 << 64) - 1
# A network over few bits reaches only some of the orders, and unevenly, so short permutations are tabulated.
_TABULATED_ROWS = 1 << 14
# Each step of the network is one pass over an array, so the array should stay in the processor's cache.
_BLOCK_ROWS = 1 << 13
# Up to this many positions, Python's integers are faster than the fixed costs of NumPy.
_FEW_ROWS = 12


class Permutation(Selection):
    """The rows `0..length` in a random order. `key` is an integer or a tuple of them, such as (seed, epoch)."""

    def __init__(self, length: int, key: int | tuple[int, ...]) -> None:
        self.length = length
        self.key = tuple(map(int, key)) if isinstance(key, tuple) else (int(key),)
        self._round_keys = [xxhash.xxh3_64_intdigest(self.token().encode(), seed) for seed in range(_ROUNDS)]
        bits = max(length - 1, 1).bit_length()
        self._low_bits, self._high_bits = bits // 2, bits - bits // 2

    def __len__(self) -> int:
        return self.length

    def at(self, position: int) -> int:
        if self.length <= _TABULATED_ROWS:
            return self._table.item(position)
        row: int = self._network(int(position))
        while row >= self.length:
            row = self._network(row)
        return row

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
        return _scramble(np.arange(self.length, dtype=np.uint64), self._round_keys[0]).argsort()  # type: ignore[no-any-return]

    def _walk(self, block: NDArray[np.uint64]) -> None:
        pending = np.arange(len(block))
        while len(pending) > _FEW_ROWS:
            block[pending] = rows = self._network(block[pending])
            pending = pending[rows >= self.length]
        block[pending] = [self.at(row) for row in block[pending].tolist()]

    def _network(self, rows: Any) -> Any:
        """One pass, over a Python integer or an array of uint64."""
        changed_bits, other_bits = self._high_bits, self._low_bits
        changed, other = rows >> other_bits, rows & (1 << other_bits) - 1
        for key in self._round_keys:
            changed, other = other, changed ^ _scramble(other, key) >> 64 - changed_bits
            changed_bits, other_bits = other_bits, changed_bits
        return changed << other_bits | other


def _scramble(values: Any, key: int) -> Any:
    """A bijection of 64-bit words, in which every input bit reaches every high output bit."""
    values = (values ^ key) * 0xBF58476D1CE4E5B9 & _WORD
    return (values ^ values >> 29) * 0x94D049BB133111EB & _WORD
