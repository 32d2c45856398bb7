"""A cache of fixed size from a stretch of text to int32 values: the tokens of a chunk, or a normalized cluster.

`job.memo` holds records one after another: the key's size and kind, the number of values, the key's bytes in whole
words of eight, then the values. A slot holds half of a key's hash above the place of its record. When the records
fill their buffer, all are forgotten.
"""

from arrowset.tokenizer.engine.abi import MEMO_BITS, MEMO_ITEMS, Job
from arrowset.tokenizer.engine.kernels.jit import kernel
from arrowset.tokenizer.engine.kernels.machine import load_word, shift_down
from arrowset.tokenizer.engine.kernels.pairs import MIXER

INNER_CHUNK, FIRST_CHUNK, CLUSTER = range(3)
LONGEST_KEY = 128
MOST_VALUES = 4096
_HEADER = 2
_PLACE_MASK = (1 << 32) - 1


@kernel
def _key_word(job: Job, at: int, end: int) -> int:
    """Up to eight bytes of a key, moved up so that what lies past `end` falls off."""
    word: int = load_word(job.text, at)
    return word << 8 * max(at + 8 - end, 0)


@kernel
def hash_key(job: Job, begin: int, end: int, kind: int) -> int:
    """The hash of `text[begin:end]` as a key of some kind."""
    mixed = (end - begin) << 2 | kind
    while begin < end:
        mixed = (mixed ^ _key_word(job, begin, end)) * MIXER
        mixed ^= shift_down(mixed, 32)
        begin += 8
    return mixed * MIXER


@kernel
def recall(job: Job, begin: int, end: int, kind: int, hashed: int) -> tuple[int, int]:
    """The place in `job.memo` and the number of a key's values. The place is 0 if the key is not there."""
    slot = job.memo_slots[shift_down(hashed, 64 - MEMO_BITS)]
    record = slot & _PLACE_MASK
    if (slot ^ hashed << MEMO_BITS) & ~_PLACE_MASK or not slot or job.memo[record] != (end - begin) << 2 | kind:
        return 0, 0
    place = record + _HEADER
    while begin < end:
        if load_word(job.memo, place) != _key_word(job, begin, end):
            return 0, 0
        begin += 8
        place += 2
    return place, job.memo[record + 1]


@kernel
def remember(job: Job, begin: int, end: int, kind: int, hashed: int, count: int) -> int:
    """Add a key, and return the place where the caller must write its `count` values."""
    if job.memo_top + _HEADER + LONGEST_KEY + count > MEMO_ITEMS:
        job.memo_top = 0
        for slot in range(1 << MEMO_BITS):
            job.memo_slots[slot] = 0
    record = job.memo_top
    job.memo_slots[shift_down(hashed, 64 - MEMO_BITS)] = hashed << MEMO_BITS & ~_PLACE_MASK | record
    job.memo[record], job.memo[record + 1] = (end - begin) << 2 | kind, count
    place: int = record + _HEADER
    while begin < end:
        word = _key_word(job, begin, end)
        job.memo[place], job.memo[place + 1] = word, word >> 32
        begin += 8
        place += 2
    job.memo_top = place + count
    return place
