"""Cutting text into chunks that encode independently, 62 bytes at a time and without a branch for each byte.

Bit k of a mask speaks of `text[base + k]`, and a cut at k comes before that byte. So `mask << 1` says something of
the byte before a cut, and `mask >> 1` of the byte after the next. Bits 0 and 63 only serve as neighbours.
Leaving a cut out is always safe: the chunk is then longer. `engine.cutting` decides which rules hold.
"""

from arrowset.tokenizer.engine.abi import (
    ATTACHES,
    BLOCK,
    CUT_AFTER_LETTERS,
    CUT_AFTER_LINES,
    CUT_AFTER_LONE_NEWLINES,
    CUT_AT_LETTERED_DIGITS,
    CUT_AT_PUNCTUATED_DIGITS,
    CUT_BEFORE_BLANKS,
    CUT_BEFORE_LAST_BLANK,
    CUT_BEFORE_LETTERS,
    CUT_BEFORE_NEWLINES,
    PADDING,
    SHIELDED,
    SOLID,
    SPACE,
    WINDOW,
    Job,
)
from arrowset.tokenizer.engine.kernels.jit import kernel
from arrowset.tokenizer.engine.kernels.machine import between, bit_count, lowest_bit
from arrowset.tokenizer.engine.kernels.pairs import longest_match
from arrowset.tokenizer.engine.kernels.text import (
    BLANK,
    NEWLINE,
    RETURN,
    SLASH,
    classify,
    is_continuation,
    is_inside_word,
    previous,
    skip,
)

_UPPER_A, _UPPER_Z, _LOWER_A, _LOWER_Z, _ZERO, _NINE, _FIRST_GRAPHIC, _LAST_GRAPHIC = map(ord, "AZaz09!~")
_INNER_BITS = ((1 << BLOCK) - 1) << 1
_MOST_MARKS = 4
_UNROLLED = 8


@kernel
def _below(bit: int) -> int:
    """The mask of the bits below `bit`, which may be out of range."""
    return -1 if bit > 63 else (1 << max(bit, 0)) - 1


@kernel
def _ends_solid(job: Job, at: int) -> bool:
    """Whether the cluster that ends at `at` is all solid."""
    for _ in range(_MOST_MARKS):
        start = previous(job, at)
        flags = classify(job, start, at)[0]
        if flags & (SOLID | ATTACHES) != SOLID | ATTACHES:
            return flags & SOLID != 0
        at = start
    return False


@kernel
def _solid_beyond_ascii(job: Job, base: int, lasts: int, firsts: int) -> int:
    """Those of the given last and first bytes of characters that belong to solid ones."""
    solid = 0
    while lasts:
        solid |= _ends_solid(job, base + lowest_bit(lasts) + 1) << lowest_bit(lasts)
        lasts &= lasts - 1
    while firsts:
        at = base + lowest_bit(firsts)
        if not is_continuation(job.text[at]) and classify(job, at, at + 1)[0] & (SOLID | ATTACHES) == SOLID:
            solid |= firsts & -firsts
        firsts &= firsts - 1
    return solid


@kernel
def _shield(job: Job, base: int, end: int) -> int:
    """The mask of the cuts that would fall in or beside an added token, or another string that must stay whole."""
    shield = _below(job.shielded_until - base + 1)
    starts = 0
    for index in range(job.opener_count):
        first, low, high = job.openers[3 * index], job.openers[3 * index + 1], job.openers[3 * index + 2]
        starts |= between(job.text, base, first, first) & between(job.text, base + 1, low, high)
    while starts:
        bit = lowest_bit(starts)
        starts &= starts - 1
        value, stop = longest_match(job, SHIELDED, base + bit, end)
        if value >= 0:
            stop = skip(job, stop, end, SPACE, SPACE) if job.swallows_right else stop
            job.shielded_until = max(job.shielded_until, stop)
            shield |= _below(stop - base + 1) & ~_below(bit - 1)
    return shield


@kernel
def _when(job: Job, rule: int, mask: int) -> int:
    return mask if (job.cuts | job.inner_cuts) & rule else 0


@kernel
def _cuts_in_ascii(job: Job, base: int, graphic: int, letters: int, digits: int) -> int:
    """Cuts between printable ASCII characters. No rule takes the sticky character for punctuation."""
    punctuation = graphic & ~(letters | digits) & ~between(job.text, base, job.sticky, job.sticky)
    return (
        _when(job, CUT_AFTER_LETTERS, letters << 1 & punctuation)
        | _when(job, CUT_AT_PUNCTUATED_DIGITS, digits << 1 & punctuation | punctuation << 1 & digits)
        | _when(job, CUT_BEFORE_LETTERS, punctuation << 1 & letters)
        | _when(job, CUT_AT_LETTERED_DIGITS, letters << 1 & digits | digits << 1 & letters)
    )


@kernel
def _cut_block(job: Job, base: int, end: int) -> int:
    text = job.text
    rows = between(job.row_starts, base, 1, 1)
    graphic = between(text, base, _FIRST_GRAPHIC, _LAST_GRAPHIC)
    letters = between(text, base, _UPPER_A, _UPPER_Z) | between(text, base, _LOWER_A, _LOWER_Z)
    digits = between(text, base, _ZERO, _NINE)
    blanks, newlines = between(text, base, BLANK, BLANK), between(text, base, NEWLINE, NEWLINE)
    line_ends = newlines | between(text, base, RETURN, RETURN)
    spaces, wide = blanks | line_ends, between(text, base, 0x80, 0xFF)

    solid = graphic
    if wide:
        lasts, firsts = wide & spaces >> 1 & _below(63), wide & (newlines | blanks & spaces << 1) << 1
        solid |= _solid_beyond_ascii(job, base, lasts, firsts)
    # What comes next counts only in the same row, and only if it is not split off before the pattern can see it.
    opens = solid & ~rows & ~(digits if job.digits_split else 0)
    cuts = (
        # A mark that follows could turn a character into another kind.
        _cuts_in_ascii(job, base, graphic, letters, digits) & (graphic | spaces | rows) >> 1
        | _when(job, CUT_BEFORE_BLANKS, solid << 1 & blanks)
        | _when(job, CUT_BEFORE_LAST_BLANK, blanks & opens >> 1)
        | _when(job, CUT_BEFORE_NEWLINES, solid << 1 & line_ends | newlines & opens >> 1)
    )
    if job.cuts & CUT_AFTER_LINES:
        cuts |= (letters | digits) << 1 & line_ends | newlines << 1 & opens & ~between(text, base, SLASH, SLASH)
    allowed = _INNER_BITS & ~_shield(job, base, end)
    cuts &= allowed
    cuts |= _when(job, CUT_AFTER_LONE_NEWLINES, (cuts & newlines & ~rows) << 1 & opens & allowed)
    return cuts | rows & _INNER_BITS


@kernel
def cut_window(job: Job, start: int, end: int) -> int:
    """Write the cuts of the window at `start` to `borders[1:]`, and return their number. `end` is the last cut.

    A window ends between words, so that it can encode any of its words again as a whole.
    """
    borders, count = job.borders, 0
    base, stop = start - 1, min(start + WINDOW - 1, end)
    while base < stop:
        cuts = _cut_block(job, base, end)
        if base < PADDING:
            cuts &= ~2  # No chunk ends where the text starts.
        total = count + bit_count(cuts)
        while count < total:
            # Writing too many is cheaper than a branch for each.
            for _ in range(_UNROLLED):
                count += 1
                borders[count] = base + lowest_bit(cuts)
                cuts &= cuts - 1
        count = total
        base += BLOCK
    while count and (borders[count] > end or is_inside_word(job, borders[count])):
        count -= 1
    return count
