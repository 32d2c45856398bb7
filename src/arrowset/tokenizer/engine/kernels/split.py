"""Finding words: the pre-tokenizers of `tokenizers`, and the regular expressions of byte-level BPE, by hand.

Each function takes the position where a word starts and the end of the text, and returns where the word ends.
"""

from arrowset.tokenizer.engine.abi import (
    AT_DIGIT_RUNS,
    AT_DIGITS,
    AT_MARKERS,
    AT_PUNCTUATION,
    AT_SPACES,
    AT_WORD_EDGES,
    DIGIT,
    GPT2,
    LETTER,
    LOWER,
    NUMBER,
    O200K,
    PUNCTUATION,
    SPACE,
    UPPER,
    WHOLE,
    WORD,
    Job,
)
from arrowset.tokenizer.engine.kernels.jit import kernel
from arrowset.tokenizer.engine.kernels.text import (
    APOSTROPHE,
    BLANK,
    LOWER_CASE_BIT,
    NEWLINE,
    RETURN,
    SLASH,
    classify,
    decode,
    previous,
    skip,
)

_KIND = LETTER | NUMBER | SPACE
_D, _E, _L, _M, _R, _S, _T, _V = map(ord, "delmrstv")
_LONG_S = ord("ſ")  # Without regard to case, it is an s.


@kernel
def _contraction_end(job: Job, at: int, end: int, any_case: bool) -> int:
    """The end of 's, 't, 'm, 'd, 're, 've or 'll at `at`; else `at`."""
    if job.text[at] != APOSTROPHE or at + 1 >= end:
        return at
    fold = LOWER_CASE_BIT if any_case else 0
    code, after = decode(job.text, at + 1)
    first = code | fold
    if (first == _S) | (first == _T) | (first == _M) | (first == _D) | (any_case & (code == _LONG_S)):
        return min(after, end)
    second = job.text[after] | fold if after < end else 0
    is_long = (((first == _R) | (first == _V)) & (second == _E)) | ((first == _L) & (second == _L))
    return after + 1 if is_long else at


@kernel
def _is_line_break(byte: int) -> bool:
    return (byte == NEWLINE) | (byte == RETURN)


@kernel
def _spaces_end(job: Job, at: int, end: int, by_lines: bool) -> int:
    """White space ends after its last line break if `by_lines`, and else leaves one character to the next word."""
    stop = skip(job, at, end, SPACE, SPACE)
    place = stop
    while by_lines and place > at:
        if _is_line_break(job.text[place - 1]):
            return place
        place -= 1
    last = previous(job, stop)
    return last if stop < end and last > at else stop


@kernel
def _gpt2_end(job: Job, at: int, end: int) -> int:
    stop = _contraction_end(job, at, end, False)
    if stop > at:
        return stop
    flags, after = classify(job, at + (job.text[at] == BLANK), end)
    if not flags or flags & SPACE:
        return _spaces_end(job, at, end, False)
    return skip(job, after, end, _KIND, flags & _KIND)


@kernel
def _cased_ends(job: Job, at: int, end: int) -> tuple[int, int]:
    """The end of upper* lower+ at `at`, and that of upper+. One that does not match is 0."""
    start, lower_end = at, 0
    flags, after = classify(job, at, end)
    while flags & UPPER:
        at = after
        if flags & LOWER:
            lower_end = at
        flags, after = classify(job, at, end)
    if flags & LOWER:
        lower_end = skip(job, after, end, LOWER, LOWER)
    return lower_end, at if at > start else 0


@kernel
def _o200k_letters_end(job: Job, at: int, letters: int, end: int) -> int:
    """The end of a word whose letters start at `letters`, or at `at` if that is a mark; else 0."""
    lower_end, upper_end = _cased_ends(job, letters, end)
    if not lower_end and letters > at:
        lower_end = _cased_ends(job, at, end)[0]
    stop = lower_end if lower_end else upper_end
    return _contraction_end(job, stop, end, True) if stop and job.contractions else stop


@kernel
def _gpt4_letters_end(job: Job, at: int, letters: int, end: int) -> int:
    """The end of a contraction at `at`, or of the letters at `letters`; else 0."""
    stop = _contraction_end(job, at, end, True)
    if stop > at:
        return stop
    stop = skip(job, letters, end, LETTER, LETTER)
    return stop if stop > letters else 0


@kernel
def _number_end(job: Job, at: int, end: int) -> int:
    for _ in range(job.number_run):
        flags, after = classify(job, at, end)
        if not flags & NUMBER:
            break
        at = after
    return at


@kernel
def _gpt4_end(job: Job, at: int, end: int, cased: bool) -> int:
    """The patterns of Llama 3 and Qwen, or with `cased` that of o200k."""
    flags, after = classify(job, at, end)
    if flags & NUMBER:
        return _number_end(job, at, end)
    letters = at if flags & LETTER or _is_line_break(job.text[at]) else after
    stop = _o200k_letters_end(job, at, letters, end) if cased else _gpt4_letters_end(job, at, letters, end)
    if stop:
        return stop
    symbols = at + (job.text[at] == BLANK)
    stop = skip(job, symbols, end, _KIND, 0)
    if stop == symbols:
        return _spaces_end(job, at, end, True)
    while stop < end and (_is_line_break(job.text[stop]) or (cased and job.text[stop] == SLASH)):
        stop += 1
    return stop


@kernel
def starts_with_marker(job: Job, at: int) -> bool:
    """Whether the character at `at` is the one that stands for a blank."""
    packed = job.marker
    while packed and job.text[at] == packed & 0xFF:
        packed >>= 8
        at += 1
    return not packed


@kernel
def drops_spaces(split: int) -> bool:
    """Whether white space belongs to no word."""
    return (split == AT_SPACES) | (split == AT_PUNCTUATION) | (split == AT_WORD_EDGES)


@kernel
def _run_end(job: Job, split: int, at: int, end: int) -> int:
    """The splits in which a word is a run of characters of one class, or one character that stands alone."""
    mask, alone = SPACE, 0
    if split == AT_PUNCTUATION:
        mask, alone = SPACE | PUNCTUATION, PUNCTUATION
    elif split == AT_WORD_EDGES:
        mask = SPACE | WORD
    elif split == AT_DIGITS:
        mask, alone = DIGIT, DIGIT
    elif split == AT_DIGIT_RUNS:
        mask = DIGIT
    flags, after = classify(job, at, end)
    return after if flags & alone else skip(job, after, end, mask, flags & mask)


@kernel
def next_word(job: Job, split: int, at: int, end: int) -> tuple[int, int]:
    """The range of the first word in `text[at:end]`. It is empty if there is none."""
    if drops_spaces(split):
        at = skip(job, at, end, SPACE, SPACE)
    if at >= end or split == WHOLE:
        return at, end
    if split == AT_MARKERS:
        stop = at + 1
        while stop < end and not starts_with_marker(job, stop):
            stop += 1
        return at, stop
    if split == GPT2:
        return at, _gpt2_end(job, at, end)
    if split > GPT2:
        return at, _gpt4_end(job, at, end, split == O200K)
    return at, _run_end(job, split, at, end)
