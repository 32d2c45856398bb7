"""Maps from a pair of numbers to a number, which hold the merges of BPE and the edges of the trie.

A map is a cuckoo table of int64 entries, `first | second | value` from the top bit down, with -1 for an empty one.
It has `2 ** (64 - shift)` entries. A key has two possible places, so a lookup is two loads and no branch: with
linear probing, the mispredicted branches cost more than the second load.
"""

from arrowset.tokenizer.engine.kernels.jit import kernel
from arrowset.tokenizer.engine.kernels.machine import shift_down, unsigned_min
from arrowset.tokenizer.engine.kernels.text import decode
from arrowset.tokenizer.engine.layout import ABSENT, JOIN_BITS, KEY_BITS, VALUE_BITS, Int64s, Job

MIXER = 0x9E3779B97F4A7C15 - (1 << 64)
OTHER_MIXER = 0x2545F4914F6CDD1D
_EMPTY = -1
_MOST_EVICTIONS = 500


@kernel
def _places(key: int, shift: int) -> tuple[int, int]:
    mixed = key * MIXER
    return shift_down(mixed, shift), shift_down((mixed ^ shift_down(mixed, 32)) * OTHER_MIXER, shift)


@kernel
def find(table: Int64s, shift: int, first: int, second: int) -> int:
    """The value of a pair, or ABSENT."""
    key = first << KEY_BITS | second
    one, other = _places(key, shift)
    value: int = unsigned_min(table[one] ^ key << VALUE_BITS, table[other] ^ key << VALUE_BITS)
    return unsigned_min(value, ABSENT)


@kernel
def store(table: Int64s, shift: int, first: int, second: int, value: int) -> bool:
    """Set the value of a pair. False means that the table is too full, and now unusable."""
    key = first << KEY_BITS | second
    entry = key << VALUE_BITS | value
    one, other = _places(key, shift)
    for place in (one, other):
        if not shift_down(table[place] ^ entry, VALUE_BITS):
            table[place] = entry
            return True
    place = one if table[one] == _EMPTY else other
    for _ in range(_MOST_EVICTIONS):
        entry, table[place] = table[place], entry
        if entry == _EMPTY:
            return True
        one, other = _places(shift_down(entry, VALUE_BITS), shift)
        place ^= one ^ other
    return False


@kernel
def child(job: Job, node: int, code: int) -> int:
    """The node of the trie that `code` leads to from `node`, or ABSENT."""
    return find(job.edges, job.edge_shift, node, code)


@kernel
def value_of(job: Job, node: int) -> int:
    """The value of the string that ends at `node`, or -1."""
    return -1 if node == ABSENT else job.node_values[node]


@kernel
def longest_match(job: Job, node: int, at: int, end: int) -> tuple[int, int]:
    """The value and end of the longest string below `node` that starts `text[at:end]`; else -1 and `at`."""
    found, stop = -1, at
    while at < end and node != ABSENT:
        code, at = decode(job.text, at)
        node = child(job, node, code)
        value = value_of(job, node)
        if value >= 0:
            found, stop = value, min(at, end)
    return found, stop


@kernel
def join_place(left: int, right: int) -> int:
    """Where `job.joins` tells whether some merge may span the gap between two unmerged symbols."""
    return shift_down((left << KEY_BITS | right) * MIXER, 64 - JOIN_BITS)
