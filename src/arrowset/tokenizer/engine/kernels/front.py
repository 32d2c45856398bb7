"""The front cache, which turns nearly every chunk of ordinary text into ids with one load and one store.

A slot is four int64: two of key and two that hold four ids. The key is the chunk's bytes, padded with zeros. Its top
byte holds the size (four bits) and whether the chunk starts a row (one bit); the three bits left give the number of
ids. Two slots make a bucket, which is one line of the processor's cache; a hit in the second moves it to the first.
The keys of a whole window are made and their buckets prefetched before any is read.
"""

from arrowset.tokenizer.engine.abi import FRONT_BITS, KEY_BYTES, Int64s, Job
from arrowset.tokenizer.engine.kernels.buffers import INLINE_IDS
from arrowset.tokenizer.engine.kernels.chunk import encode_chunk
from arrowset.tokenizer.engine.kernels.jit import kernel
from arrowset.tokenizer.engine.kernels.machine import copy, load_word, prefetch, shift_down
from arrowset.tokenizer.engine.kernels.pairs import MIXER
from arrowset.tokenizer.engine.kernels.recall import encode_by_memo
from arrowset.tokenizer.engine.kernels.text import is_inside_word

_OTHER_MIXER = 0x2545F4914F6CDD1D
_SLOT = 4
_ROW_START_SHIFT = 60
_COUNT_SHIFT = 61
_IN_MEMO = INLINE_IDS + 1  # As a number of ids: there are too many for a slot.


@kernel
def _make_keys(job: Job, chunks: int) -> None:
    """Write each chunk's two words of key and its bucket to `job.keys`."""
    text, borders, keys, masks, front = job.text, job.borders, job.keys, job.key_masks, job.front
    row_starts, anchored = job.row_starts, job.anchored
    for index in range(chunks):
        begin = borders[index]
        mask = 4 * min(borders[index + 1] - begin, KEY_BYTES + 1)
        low = load_word(text, begin) & masks[mask]
        high = load_word(text, begin + 8) & masks[mask + 1] | masks[mask + 2]
        if anchored:
            high |= row_starts[begin] << _ROW_START_SHIFT
        bucket = 2 * _SLOT * shift_down(low * MIXER + high * _OTHER_MIXER, 64 - FRONT_BITS)
        prefetch(front, bucket)
        keys[3 * index], keys[3 * index + 1], keys[3 * index + 2] = low, high, bucket


@kernel
def _holds(front: Int64s, slot: int, low: int, high: int) -> bool:
    return not ((front[slot] ^ low) | ((front[slot + 1] ^ high) << (64 - _COUNT_SHIFT)))


@kernel
def _encode_missed(job: Job, index: int) -> None:
    """Emit a chunk whose ids are not in the first slot of its bucket."""
    front, count, doubts = job.front, job.count, job.doubts
    begin, end = job.borders[index], job.borders[index + 1]
    low, high, slot = job.keys[3 * index], job.keys[3 * index + 1], job.keys[3 * index + 2]
    if _holds(front, slot + _SLOT, low, high):
        for place in range(slot, slot + _SLOT):
            front[place], front[place + _SLOT] = front[place + _SLOT], front[place]
    is_held = _holds(front, slot, low, high)
    size = shift_down(front[slot + 1], _COUNT_SHIFT)
    if end - begin > KEY_BYTES or (is_held and size == _IN_MEMO):
        encode_by_memo(job, begin, end)
    elif is_held:
        copy(job.ids, count, front, slot + 2, 4 * INLINE_IDS)
        job.count += size
    else:
        encode_chunk(job, begin, end)
        if job.doubts == doubts:
            slot += _SLOT if front[slot + 1] else 0
            front[slot], front[slot + 1] = low, high | min(job.count - count, _IN_MEMO) << _COUNT_SHIFT
            copy(front, slot + 2, job.ids, count, 4 * INLINE_IDS)


@kernel
def _emit_hits(job: Job, index: int, chunks: int, start: int) -> int:
    """Emit chunks from `index` on while they hit, and return the index of the first that does not."""
    front, keys, borders, counts, ids, count = job.front, job.keys, job.borders, job.counts, job.ids, job.count
    while index < chunks:
        slot = keys[3 * index + 2]
        size = shift_down(front[slot + 1], _COUNT_SHIFT)
        if not _holds(front, slot, keys[3 * index], keys[3 * index + 1]) or size == _IN_MEMO:
            break
        copy(ids, count, front, slot + 2, 4 * INLINE_IDS)
        count += size
        index += 1
        counts[borders[index] - start] = count
    job.count = count
    return index


@kernel
def _encode_whole_word(job: Job, index: int, start: int, first_count: int) -> int:
    """Take back the word that chunk `index` is part of, emit it as one chunk, and return the index of its last part."""
    first = last = index
    while is_inside_word(job, job.borders[first]):
        first -= 1
    while is_inside_word(job, job.borders[last + 1]):
        last += 1
    job.count = job.counts[job.borders[first] - start] if first else first_count
    job.near_ties = 0
    encode_by_memo(job, job.borders[first], job.borders[last + 1])
    return last


@kernel
def encode_by_front(job: Job, chunks: int, start: int) -> None:
    """Emit the ids of the chunks of the window at `start`."""
    _make_keys(job, chunks)
    index, first_count = 0, job.count
    while True:
        index = _emit_hits(job, index, chunks, start)
        if index == chunks:
            return
        _encode_missed(job, index)
        if job.near_ties:
            index = _encode_whole_word(job, index, start, first_count)
        index += 1
        job.counts[job.borders[index] - start] = job.count
