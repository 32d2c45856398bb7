"""WordPiece: take the longest token that starts the rest of the word, or give up on the whole word."""

from arrowset.tokenizer.engine.abi import VOCABULARY, Job
from arrowset.tokenizer.engine.kernels.buffers import doubt, emit
from arrowset.tokenizer.engine.kernels.jit import kernel
from arrowset.tokenizer.engine.kernels.pairs import longest_match
from arrowset.tokenizer.engine.kernels.text import is_continuation


@kernel
def _is_too_long(job: Job, begin: int, end: int) -> bool:
    characters = end - begin
    while characters > job.longest_word and begin < end:
        characters -= is_continuation(job.text[begin])
        begin += 1
    return characters > job.longest_word


@kernel
def _emit_pieces(job: Job, at: int, end: int) -> bool:
    node = VOCABULARY
    while at < end:
        token, stop = longest_match(job, node, at, end)
        if token < 0:
            return False
        emit(job, token, at, stop)
        at, node = stop, job.continuation
    return True


@kernel
def encode_wordpiece(job: Job, begin: int, end: int) -> None:
    """Emit the tokens of the word `text[begin:end]`."""
    count = job.count
    if _is_too_long(job, begin, end) or not _emit_pieces(job, begin, end):
        job.count = count
        emit(job, job.unknown, begin, end)
        if job.unknown < 0:
            doubt(job)
