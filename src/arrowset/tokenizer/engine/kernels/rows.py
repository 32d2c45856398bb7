"""The entry points of encoding: from an Arrow string buffer to flat ids and the bounds of each row.

Rows are copied a slab at a time into `job.text`, between two stretches of padding, so that wide loads never leave the
buffer. A slab is then cut and encoded a window at a time, straight across its rows: `borders[k:k + 2]` is the range
of chunk k, and `counts[position - start]` the number of tokens before a cut at `position`.
"""

from arrowset.tokenizer.engine.abi import PADDING, WINDOW, Bytes, Int64s, Job
from arrowset.tokenizer.engine.kernels.buffers import reserve_output, reserve_text
from arrowset.tokenizer.engine.kernels.cuts import cut_window
from arrowset.tokenizer.engine.kernels.front import encode_by_front
from arrowset.tokenizer.engine.kernels.jit import kernel
from arrowset.tokenizer.engine.kernels.machine import copy
from arrowset.tokenizer.engine.kernels.recall import encode_by_memo

_SLAB_BYTES = 1 << 14


@kernel
def _load(job: Job, source: Bytes, begin: int, end: int) -> int:
    """Copy `source[begin:end]` into the text, and return where it ends there."""
    job.top = job.shielded_until = 0
    job.source_shift = begin - PADDING
    stop = PADDING + end - begin
    reserve_text(job, stop + PADDING)
    copy(job.text, PADDING, source, begin, end - begin)
    copy(job.text, stop, job.text, 0, PADDING)
    job.top = stop + PADDING
    job.borders[0] = PADDING
    return stop


@kernel
def _encode_window(job: Job, start: int, end: int) -> None:
    chunks = cut_window(job, start, end)
    job.counts[0] = job.count
    reserve_output(job, 0)
    if job.details:
        for index in range(chunks):
            begin, stop = job.borders[index], job.borders[index + 1]
            if job.row_starts[begin]:
                job.character, job.word = 0, -1
            encode_by_memo(job, begin, stop)
            job.counts[stop - start] = job.count
    else:
        encode_by_front(job, chunks, start)
    job.borders[0] = job.borders[chunks]


@kernel
def _encode_slab(job: Job, source: Bytes, offsets: Int64s, first: int, last: int, bounds: Int64s) -> None:
    start, end = PADDING, _load(job, source, offsets[first], offsets[last])
    shift = job.source_shift
    for row in range(first, last + 1):
        job.row_starts[offsets[row] - shift] = 1
    done = first
    while done < last:
        _encode_window(job, start, end)
        while done < last and offsets[done + 1] - shift < start + WINDOW:
            done += 1
            bounds[done] = job.counts[offsets[done] - shift - start]
        start += WINDOW
    for row in range(first, last + 1):
        job.row_starts[offsets[row] - shift] = 0


@kernel
def encode_rows(job: Job, source: Bytes, offsets: Int64s, rows: int, bounds: Int64s) -> int:
    """Encode `source[offsets[row]:offsets[row + 1]]` for each row. Returns the number of tokens."""
    job.count = bounds[0] = first = 0
    while first < rows:
        last = first + 1
        while last < rows and offsets[last + 1] - offsets[first] <= _SLAB_BYTES:
            last += 1
        _encode_slab(job, source, offsets, first, last, bounds)
        first = last
    count: int = job.count
    return count


@kernel
def encode_text(job: Job, source: Bytes, size: int) -> int:
    """Encode one text. Returns the number of tokens."""
    job.one_row[1] = size
    return encode_rows(job, source, job.one_row, 1, job.one_bounds)
