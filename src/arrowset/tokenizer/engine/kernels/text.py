"""Reading and writing the UTF-8 in `job.text`. A position is the index of a byte there."""

from arrowset.tokenizer.engine.abi import PROBE, Bytes, Job
from arrowset.tokenizer.engine.kernels.buffers import ask
from arrowset.tokenizer.engine.kernels.jit import kernel
from arrowset.tokenizer.engine.kernels.machine import copy

TAB, NEWLINE, RETURN, BLANK, APOSTROPHE, SLASH = map(ord, "\t\n\r '/")
LOWER_CASE_BIT = 0x20


@kernel
def decode(text: Bytes, at: int) -> tuple[int, int]:
    """The code point at `at`, and the position after it."""
    first = text[at] & 0xFF
    if first < 0x80:
        return first, at + 1
    second = text[at + 1] & 0x3F
    if first < 0xE0:
        return (first & 0x1F) << 6 | second, at + 2
    rest = second << 6 | text[at + 2] & 0x3F
    if first < 0xF0:
        return (first & 0x0F) << 12 | rest, at + 3
    return (first & 0x07) << 18 | rest << 6 | text[at + 3] & 0x3F, at + 4


@kernel
def is_continuation(byte: int) -> bool:
    """Whether `byte` is not the first of its character."""
    return byte & 0xC0 == 0x80


@kernel
def previous(job: Job, at: int) -> int:
    """Where the character that ends at `at` starts."""
    start = at - 1
    while is_continuation(job.text[start]) and start > at - 4:
        start -= 1
    return start


@kernel
def is_inside_word(job: Job, cut: int) -> bool:
    """Whether a cut is one of the `inner_cuts`, which split what the model sees as one word."""
    return job.inner_cuts != 0 and job.text[cut] > BLANK and not job.row_starts[cut]


@kernel
def flags_of(job: Job, code: int) -> int:
    """The flags of a code point, probed first if need be."""
    if not job.flags[code]:
        ask(job, PROBE, code, 0)
    flags: int = job.flags[code]
    return flags


@kernel
def classify(job: Job, at: int, end: int) -> tuple[int, int]:
    """The flags of the character at `at`, and the position after it. At `end` there are no flags."""
    if at >= end:
        return 0, end
    code, after = decode(job.text, at)
    return flags_of(job, code), min(after, end)


@kernel
def skip(job: Job, at: int, end: int, mask: int, wanted: int) -> int:
    """The end of the run of characters whose flags under `mask` are `wanted`."""
    while at < end:
        code, after = decode(job.text, at)
        if flags_of(job, code) & mask != wanted:
            return at
        at = after
    return end


@kernel
def skip_back(job: Job, begin: int, at: int, flag: int) -> int:
    """The start of the run of characters with `flag` that ends at `at`."""
    while at > begin:
        start = max(previous(job, at), begin)
        if not classify(job, start, at)[0] & flag:
            break
        at = start
    return at


@kernel
def put_byte(job: Job, byte: int, origin: int) -> None:
    """Write a byte at `job.top`. It comes from the same character of the row as the byte at `origin`."""
    top = job.top
    job.text[top] = byte
    job.top = top + 1
    if job.details:
        job.origins[top] = job.origins[origin]


@kernel
def put_range(job: Job, begin: int, end: int) -> None:
    """Write `text[begin:end]` again at `job.top`."""
    copy(job.text, job.top, job.text, begin, end - begin)
    if job.details:
        copy(job.origins, job.top, job.origins, begin, 4 * (end - begin))
    job.top += end - begin


@kernel
def put_packed(job: Job, packed: int, origin: int) -> None:
    """Write the character whose UTF-8 is `packed`, lowest byte first."""
    while packed:
        put_byte(job, packed & 0xFF, origin)
        packed >>= 8
