"""Chunks through the memo: those that are long or have many tokens, and all of them when details are wanted.

The values of a chunk are its ids. With details they are the characters and words that it covers, then for each token
the id, start, end and word, counted from the start of the chunk.
"""

from arrowset.tokenizer.engine.abi import Job
from arrowset.tokenizer.engine.kernels.buffers import reserve_output
from arrowset.tokenizer.engine.kernels.chunk import encode_chunk
from arrowset.tokenizer.engine.kernels.jit import kernel
from arrowset.tokenizer.engine.kernels.machine import copy
from arrowset.tokenizer.engine.kernels.memo import (
    FIRST_CHUNK,
    INNER_CHUNK,
    LONGEST_KEY,
    MOST_VALUES,
    hash_key,
    recall,
    remember,
)

_TOTALS = 2
_DETAILS = 4


@kernel
def _replay(job: Job, place: int, size: int) -> None:
    reserve_output(job, size)
    memo, count = job.memo, job.count
    if not job.details:
        copy(job.ids, count, memo, place, 4 * size)
        job.count += size
        return
    character, word, stop = job.character, job.word, place + size
    job.character, job.word = character + memo[place], word + memo[place + 1]
    place += _TOTALS
    while place < stop:
        job.ids[count], job.words[count] = memo[place], word + memo[place + 3]
        job.spans[2 * count], job.spans[2 * count + 1] = character + memo[place + 1], character + memo[place + 2]
        place += _DETAILS
        count += 1
    job.count = count


@kernel
def _record(job: Job, place: int, count: int, character: int, word: int) -> None:
    """Write the values of the chunk that began at the given token, character and word."""
    memo = job.memo
    if not job.details:
        copy(memo, place, job.ids, count, 4 * (job.count - count))
        return
    memo[place], memo[place + 1] = job.character - character, job.word - word
    place += _TOTALS
    while count < job.count:
        memo[place], memo[place + 3] = job.ids[count], job.words[count] - word
        memo[place + 1], memo[place + 2] = job.spans[2 * count] - character, job.spans[2 * count + 1] - character
        place += _DETAILS
        count += 1


@kernel
def encode_by_memo(job: Job, begin: int, end: int) -> None:
    """Emit the tokens of a chunk, from the memo if they are there."""
    if end - begin > LONGEST_KEY:
        encode_chunk(job, begin, end)
        return
    kind = FIRST_CHUNK if job.row_starts[begin] & job.anchored else INNER_CHUNK
    hashed = hash_key(job, begin, end, kind)
    place, size = recall(job, begin, end, kind, hashed)
    if place:
        _replay(job, place, size)
        return
    count, character, word, doubts = job.count, job.character, job.word, job.doubts
    encode_chunk(job, begin, end)
    size = _TOTALS + _DETAILS * (job.count - count) if job.details else job.count - count
    if size <= MOST_VALUES and job.doubts == doubts:
        _record(job, remember(job, begin, end, kind, hashed, size), count, character, word)
