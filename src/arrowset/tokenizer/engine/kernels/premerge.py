"""Byte-level BPE starts from whole characters wherever that cannot change its result.

Alone, a character's bytes become one token by merges of rank R at most. They do the same inside a word if every
merge that could join a fragment of the character to its surroundings ranks above R, since one of its own merges is
always on offer until then. If every merge that takes the token ranks above R too, making it early reorders nothing.

`premerged[2 * code]` is a character's token, or 0 if it has none, and R follows it. For two bytes,
`fragment_ranks[left << 8 | right]` is the lowest rank of a merge between them that has a fragment on either side.
"""

from arrowset.tokenizer.engine.abi import ABSENT, COMMON_CODES, Int32s, Job
from arrowset.tokenizer.engine.kernels.jit import kernel
from arrowset.tokenizer.engine.kernels.pairs import find
from arrowset.tokenizer.engine.kernels.text import decode


@kernel
def _merges_of(job: Job, code: int) -> tuple[int, int]:
    """The ranks of the first and last merge of a character of two or three bytes. The last may be ABSENT."""
    merges, shift, tokens = job.merges, job.merge_shift, job.byte_tokens
    last = tokens[0x80 | code & 0x3F]
    if code < 0x800:
        rank = find(merges, shift, tokens[0xC0 | code >> 6], last)
        return rank, rank
    first, middle = tokens[0xE0 | code >> 12], tokens[0x80 | code >> 6 & 0x3F]
    left, right = find(merges, shift, first, middle), find(merges, shift, middle, last)
    if right < left:
        return right, find(merges, shift, first, job.merged[right])
    return left, ABSENT if left == ABSENT else find(merges, shift, job.merged[left], last)


@kernel
def add_premerged(job: Job, first_uses: Int32s) -> int:
    """Fill in `job.premerged`, given the lowest rank of a merge that takes each token. Returns 0."""
    for code in range(0x80, COMMON_CODES):
        first, last = _merges_of(job, code)
        if last != ABSENT and max(first, last) < first_uses[job.merged[last]]:
            job.premerged[2 * code], job.premerged[2 * code + 1] = job.merged[last], max(first, last)
    return 0


@kernel
def _fragment_rank(job: Job, gap: int) -> int:
    rank: int = job.fragment_ranks[job.text[gap - 1] << 8 | job.text[gap]]
    return rank


@kernel
def next_symbol(job: Job, at: int, end: int) -> tuple[int, int]:
    """The token of the character at `at` if it may be merged early, else that of the byte; and where it ends."""
    byte = job.text[at]
    if byte >= 0xC0:
        code, after = decode(job.text, at)
        token = job.premerged[2 * code] if code < COMMON_CODES and after <= end else 0
        if token and job.premerged[2 * code + 1] < min(_fragment_rank(job, at), _fragment_rank(job, after)):
            return token, after
    return job.byte_tokens[byte], at + 1
