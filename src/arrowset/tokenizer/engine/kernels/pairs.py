"""Maps from a pair of numbers to a number, which hold the merges of BPE and the edges of the trie.

A map is an array of int64 entries, `first | second | value` from the top bit down, with -1 for an empty one. They lie
in `2 ** (64 - shift)` buckets, each a line of the processor's cache that is searched at once. A full bucket spills
into the next, which is rare enough to be predicted: a lookup is one load, and no branch depends on its result.
"""

from arrowset.tokenizer.engine.abi import (
    ABSENT,
    BUCKET,
    COMMON_CODES,
    JOIN_BITS,
    KEY_BITS,
    SPELLING_BITS,
    VALUE_BITS,
    VOCABULARY,
    Int64s,
    Job,
)
from arrowset.tokenizer.engine.kernels.jit import kernel
from arrowset.tokenizer.engine.kernels.machine import lowest_bit, matching, shift_down, unsigned_min
from arrowset.tokenizer.engine.kernels.text import decode

MIXER = 0x9E3779B97F4A7C15 - (1 << 64)
_SPELLING_MIXER = 0x9E377
_EMPTY = -1


@kernel
def _search(table: Int64s, shift: int, key: int) -> tuple[int, int]:
    """The bucket that holds `key` or has room for it, and the mask of the entries there that match."""
    bucket = shift_down(key * MIXER, shift)
    while True:
        matches = matching(table, BUCKET * bucket, VALUE_BITS, key)
        if matches | (table[BUCKET * bucket + BUCKET - 1] == _EMPTY):
            return BUCKET * bucket, matches
        bucket = (bucket + 1) & shift_down(-1, shift)


@kernel
def find(table: Int64s, shift: int, first: int, second: int) -> int:
    """The value of a pair, or ABSENT."""
    key = first << KEY_BITS | second
    bucket, matches = _search(table, shift, key)
    return unsigned_min(table[bucket + lowest_bit(matches) % BUCKET] ^ key << VALUE_BITS, ABSENT)


@kernel
def store(table: Int64s, shift: int, first: int, second: int, value: int) -> None:
    """Set the value of a pair. The table must not be full."""
    key = first << KEY_BITS | second
    bucket, matches = _search(table, shift, key)
    free = matching(table, bucket, 0, _EMPTY)
    table[bucket + lowest_bit(matches | free)] = key << VALUE_BITS | value


@kernel
def child(job: Job, node: int, code: int) -> int:
    """The node of the trie that `code` leads to from `node`, or ABSENT."""
    return find(job.edges, job.edge_shift, node, code)


@kernel
def first_node(job: Job, code: int) -> int:
    """The child of the vocabulary's root, which is the lookup most often made."""
    return job.first_nodes[code] if code < COMMON_CODES else child(job, VOCABULARY, code)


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
def spelling_place(place: int, code: int) -> int:
    """Extend the hash of a string, which starts at 0. `job.spellings` is 1 at that of every string in the trie."""
    return (place * _SPELLING_MIXER + code) & ((1 << SPELLING_BITS) - 1)


@kernel
def join_place(left: int, right: int) -> int:
    """Where `job.joins` tells whether some merge may span the gap between two unmerged symbols."""
    return shift_down((left << KEY_BITS | right) * MIXER, 64 - JOIN_BITS)
