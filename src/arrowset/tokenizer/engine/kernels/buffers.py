"""Room in the buffers, writing tokens, and requests to Python.

Python owns every buffer and may move it to make it larger, so a pointer is read from the job again after any call
that can reserve room.
"""

from arrowset.tokenizer.engine.abi import DOUBT, GROW_OUTPUT, GROW_TEXT, GROW_WORD, PADDING, WINDOW, Job
from arrowset.tokenizer.engine.kernels.jit import kernel
from arrowset.tokenizer.engine.kernels.machine import call

INLINE_IDS = 4
# A window's worth of cache hits is written without any check for room.
_OUTPUT_MARGIN = INLINE_IDS * (WINDOW + 1)


@kernel
def ask(job: Job, request: int, first: int, second: int) -> None:
    """Have Python serve a request. If it fails, unwind to the caller, which holds the exception."""
    job.answered = 0
    call(job.callback, request, first, second)
    if not job.answered:
        raise RuntimeError


@kernel
def doubt(job: Job) -> None:
    """Hand the row of the current chunk to `tokenizers`, and keep the chunk out of the caches."""
    ask(job, DOUBT, 0, 0)


@kernel
def reserve_text(job: Job, size: int) -> None:
    """Make room for `size` more bytes above `job.top`."""
    if job.top + size + PADDING > job.text_room:
        ask(job, GROW_TEXT, job.top + size + PADDING, 0)


@kernel
def reserve_output(job: Job, size: int) -> None:
    """Make room for `size` more tokens."""
    if job.count + size + _OUTPUT_MARGIN > job.output_room:
        ask(job, GROW_OUTPUT, job.count + size + _OUTPUT_MARGIN, 0)


@kernel
def reserve_word(job: Job, size: int) -> None:
    """Make room for the model to work on a word of `size` bytes."""
    if size + PADDING > job.word_room:
        ask(job, GROW_WORD, size + PADDING, 0)


@kernel
def emit(job: Job, token: int, begin: int, end: int) -> None:
    """Append the token that stands for `text[begin:end]`. Room for it is already reserved."""
    count = job.count
    job.ids[count] = token
    job.count = count + 1
    if job.details:
        job.spans[2 * count] = job.origins[begin]
        job.spans[2 * count + 1] = job.origins[end - 1] + 1
        job.words[count] = job.word
