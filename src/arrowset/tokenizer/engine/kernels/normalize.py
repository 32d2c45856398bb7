"""Normalization. Each step reads a range of `job.text` and writes its result above `job.top`.

The kernels know nothing of Unicode. A character that stands alone is replaced from a probed table. Characters that
may affect one another form a cluster, which `tokenizers` normalizes, once for each distinct cluster. Either way a
replacement is a list of int32: a byte, below the index of the character in the cluster that it came from.
"""

from arrowset.tokenizer.engine.abi import (
    ATTACHES,
    CHANGES,
    LEADS,
    MAP,
    NORMALIZE,
    PREPEND,
    REPLACE_BLANK_RUN,
    SPACE,
    STRIP_LEFT,
    STRIP_RIGHT,
    Int32s,
    Job,
)
from arrowset.tokenizer.engine.kernels.buffers import ask, reserve_text
from arrowset.tokenizer.engine.kernels.jit import kernel
from arrowset.tokenizer.engine.kernels.machine import copy
from arrowset.tokenizer.engine.kernels.memo import CLUSTER, LONGEST_KEY, MOST_VALUES, hash_key, recall, remember
from arrowset.tokenizer.engine.kernels.text import (
    BLANK,
    classify,
    decode,
    previous,
    put_packed,
    put_range,
    skip,
    skip_back,
)

_LONGEST_CHARACTER = 4


@kernel
def _put_replacement(job: Job, values: Int32s, place: int, count: int, begin: int, end: int) -> None:
    """Write `count` values for the cluster at `begin`, and keep room for the text up to `end`."""
    reserve_text(job, count + end - begin)
    text, top = job.text, job.top
    job.top = top + count
    for index in range(count):
        text[top + index] = values[place + index]
    if job.details:
        for index in range(count):
            job.origins[top + index] = job.origins[begin] + (values[place + index] >> 8)


@kernel
def _put_cluster(job: Job, begin: int, stop: int, end: int) -> None:
    hashed = hash_key(job, begin, stop, CLUSTER)
    place, count = recall(job, begin, stop, CLUSTER, hashed)
    if place:
        _put_replacement(job, job.memo, place, count, begin, end)
        return
    doubts = job.doubts
    ask(job, NORMALIZE, begin, stop)
    count = job.answer_size
    if stop - begin <= LONGEST_KEY and count <= MOST_VALUES and job.doubts == doubts:
        copy(job.memo, remember(job, begin, stop, CLUSTER, hashed, count), job.answer, 0, 4 * count)
    _put_replacement(job, job.answer, 0, count, begin, end)


@kernel
def _cluster_end(job: Job, flags: int, at: int, end: int) -> int:
    """The end of the cluster whose first character has `flags` and ends at `at`."""
    leads = flags & LEADS
    while True:
        flags, after = classify(job, at, end)
        if not flags or not (leads or flags & ATTACHES):
            return at
        leads = flags & LEADS | (leads if flags & ATTACHES else 0)
        at = after


@kernel
def _map_characters(job: Job, begin: int, end: int) -> tuple[int, int]:
    """Returns the range of the result, which is the range given if no character needs a look."""
    top, at = job.top, begin
    reserve_text(job, end - at)
    while True:
        stop = skip(job, at, end, CHANGES | ATTACHES | LEADS, 0)
        if stop == end and at == begin:
            return begin, end
        flags, after = classify(job, stop, end)
        if flags & ATTACHES and stop > at:
            stop = max(previous(job, stop), at)
            flags, after = classify(job, stop, end)
        if stop > at:
            put_range(job, at, stop)
        if stop == end:
            return top, job.top
        at = _cluster_end(job, flags, after, end)
        if at > after or flags & ATTACHES or not flags & CHANGES:
            _put_cluster(job, stop, at, end)
        else:
            place = job.replacements[decode(job.text, stop)[0]]
            _put_replacement(job, job.replacement_bytes, place + 1, job.replacement_bytes[place], stop, end)


@kernel
def replace_blanks(job: Job, at: int, end: int, packed: int, runs: bool) -> None:
    """Write the range with a character for each blank, or for each run of two or more blanks."""
    reserve_text(job, _LONGEST_CHARACTER * (end - at))
    text = job.text
    while at < end:
        start = at
        while at < end and text[at] != BLANK:
            at += 1
        put_range(job, start, at)
        if at < end:
            start = at
            while runs and at + 1 < end and text[at + 1] == BLANK:
                at += 1
            put_packed(job, BLANK if runs and at == start else packed, at)
            at += 1


@kernel
def normalize(job: Job, begin: int, end: int, fresh: bool) -> tuple[int, int]:
    """Run every step on a range, and return the range of the result. A `fresh` range continues no earlier chunk."""
    for index in range(job.step_count):
        step, packed, top = job.steps[2 * index], job.steps[2 * index + 1], job.top
        if begin == end or (not fresh and (step == STRIP_LEFT) | (step == PREPEND)):
            continue
        if step == STRIP_LEFT:
            begin = skip(job, begin, end, SPACE, SPACE)
        elif step == STRIP_RIGHT:
            end = skip_back(job, begin, end, SPACE)
        elif step == MAP:
            begin, end = _map_characters(job, begin, end)
        else:
            if step == PREPEND:
                reserve_text(job, end - begin)
                put_packed(job, packed, begin)
                put_range(job, begin, end)
            else:
                replace_blanks(job, begin, end, packed, step == REPLACE_BLANK_RUN)
            begin, end = top, job.top
    return begin, end
