"""The whole pipeline, on one chunk that no cache holds.

Added tokens are taken out, the rest is normalized, normalized added tokens are taken out, and what is left is split,
given markers, split again and passed to the model. `fresh` says that a range does not continue the chunk before.
"""

from arrowset.tokenizer.engine.abi import (
    ALWAYS,
    FIRST,
    IGNORED,
    NORMALIZED_TOKENS,
    RAW_TOKENS,
    SINGLE_WORD,
    SPACE,
    SWALLOWS_LEFT,
    SWALLOWS_RIGHT,
    TOKEN_FLAG_BITS,
    UNIGRAM,
    WHOLE,
    WORD,
    WORDPIECE,
    Job,
)
from arrowset.tokenizer.engine.kernels.bpe import encode_bpe
from arrowset.tokenizer.engine.kernels.buffers import emit, reserve_output, reserve_text, reserve_word
from arrowset.tokenizer.engine.kernels.jit import kernel
from arrowset.tokenizer.engine.kernels.normalize import normalize, replace_blanks
from arrowset.tokenizer.engine.kernels.pairs import longest_match
from arrowset.tokenizer.engine.kernels.split import next_word, starts_with_marker
from arrowset.tokenizer.engine.kernels.text import (
    BLANK,
    classify,
    is_continuation,
    is_inside_word,
    previous,
    put_packed,
    skip,
    skip_back,
)
from arrowset.tokenizer.engine.kernels.unigram import encode_unigram
from arrowset.tokenizer.engine.kernels.wordpiece import encode_wordpiece


@kernel
def _encode_word(job: Job, begin: int, end: int) -> None:
    reserve_output(job, end - begin)
    if job.model == WORDPIECE:
        encode_wordpiece(job, begin, end)
        return
    reserve_word(job, end - begin)
    if job.model == UNIGRAM:
        encode_unigram(job, begin, end)
    else:
        encode_bpe(job, begin, end)


@kernel
def _mark(job: Job, begin: int, end: int, prefixed: bool) -> tuple[int, int]:
    """Turn blanks into markers, and see that a `prefixed` range starts with one."""
    top = job.top
    if prefixed and job.text[begin] != BLANK and not starts_with_marker(job, begin):
        reserve_text(job, 0)
        put_packed(job, job.marker, begin)
    elif job.marker == BLANK:
        return begin, end
    replace_blanks(job, begin, end, job.marker, False)
    return top, job.top


@kernel
def _encode_plain(job: Job, at: int, end: int, fresh: bool, first: bool) -> None:
    """Encode normalized text that holds no added token. It is the `first` thing in its row, or not."""
    top = job.top
    prefixed = (job.prefix == ALWAYS and (fresh or job.outer_split != WHOLE)) or (job.prefix == FIRST and first)
    if job.joined and not fresh and at < end:
        job.word -= 1
    inside = at if job.inner_cuts and not fresh else -1
    while at < end:
        begin, at = next_word(job, job.outer_split, at, end)
        begin, stop = _mark(job, begin, at, prefixed and begin != inside) if job.marker and begin < at else (begin, at)
        while begin < stop:
            start, begin = (begin, stop) if job.inner_split == WHOLE else next_word(job, job.inner_split, begin, stop)
            job.word += 1
            _encode_word(job, start, begin)
        job.top = top


@kernel
def _stands_alone(job: Job, begin: int, start: int, stop: int, end: int) -> bool:
    before = classify(job, previous(job, start), start)[0] if start > begin else 0
    return not (before | classify(job, stop, end)[0]) & WORD


@kernel
def _next_added(job: Job, root: int, begin: int, done: int, end: int) -> tuple[int, int, int]:
    """The id and range of the first added token in `text[done:end]`; else -1 and the empty range at `end`."""
    at = done if job.shielded_until > job.chunk or job.hidden_tokens else end
    while at < end:
        value, stop = longest_match(job, root, at, end) if job.first_bytes[job.text[at]] >> root & 1 else (-1, at)
        if value < 0:
            at += 1
        elif value & IGNORED or (value & SINGLE_WORD and not _stands_alone(job, begin, at, stop, end)):
            at = stop
        else:
            start = skip_back(job, done, at, SPACE) if value & SWALLOWS_LEFT else at
            stop = skip(job, stop, end, SPACE, SPACE) if value & SWALLOWS_RIGHT else stop
            return value >> TOKEN_FLAG_BITS, start, stop
    return -1, end, end


@kernel
def _emit_added(job: Job, token: int, begin: int, end: int) -> None:
    if token >= 0:
        reserve_output(job, 1)
        job.word += 1
        emit(job, token, begin, end)


@kernel
def _encode_segment(job: Job, begin: int, end: int, fresh: bool, first: bool) -> None:
    """Encode raw text that holds no raw added token."""
    top = job.top
    begin, end = normalize(job, begin, end, fresh)
    at = begin
    while at < end:
        token, start, stop = _next_added(job, NORMALIZED_TOKENS, begin, at, end)
        _encode_plain(job, at, start, fresh or at > begin, first and at == begin)
        _emit_added(job, token, start, stop)
        at = stop
    job.top = top


@kernel
def encode_chunk(job: Job, begin: int, end: int) -> None:
    """Emit the tokens of `text[begin:end]`, and move `job.character` and `job.word` past it."""
    job.chunk = at = begin
    job.near_ties = 0
    first = job.row_starts[begin] != 0
    if job.details:
        for place in range(begin, end):
            job.character += not is_continuation(job.text[place])
            job.origins[place] = job.character - 1
    while at < end:
        token, start, stop = _next_added(job, RAW_TOKENS, begin, at, end)
        _encode_segment(job, at, start, first or at > begin, first and at == begin)
        _emit_added(job, token, start, stop)
        at = stop
    # Inside a word, the score so far is not known, and its rounding could break a tie. The caller starts again.
    if not is_inside_word(job, begin):
        job.near_ties = 0
    job.doubts += job.near_ties
