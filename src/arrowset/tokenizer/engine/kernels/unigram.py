"""Unigram: the tokens with the highest total score, by the Viterbi algorithm.

For each byte of the word, `best` is the score of the best path that ends there, `symbols` the trie node of its last
token, and `before` where that token starts. The walks down the trie that are under way, `start << 32 | node` in
`heap`, all take each character together: their loads overlap, and none needs a branch. Wherever no token spans a gap,
the path so far is emitted and the arrays start again. The score carries over, as ties depend on how its sums round.
"""

from arrowset.tokenizer.engine.abi import ABSENT, VOCABULARY, Job
from arrowset.tokenizer.engine.kernels.bpe import has_byte_tokens
from arrowset.tokenizer.engine.kernels.buffers import doubt, emit
from arrowset.tokenizer.engine.kernels.jit import kernel
from arrowset.tokenizer.engine.kernels.machine import choose
from arrowset.tokenizer.engine.kernels.pairs import child, first_node, longest_match, value_of
from arrowset.tokenizer.engine.kernels.text import decode

_NODE_BITS = 32
_NODE_MASK = (1 << _NODE_BITS) - 1
_NO_PATH = float("-inf")
_SHORTEST_PART = 256


@kernel
def _advance(job: Job, walks: int, code: int, start: int, stop: int) -> int:
    """Take the character from `start` to `stop`, and return how many walks go on. The last starts at it."""
    heap, best, node_scores = job.heap, job.best, job.node_scores
    heap[walks] = start << _NODE_BITS | VOCABULARY
    winner, top, score, alive, near_ties = 0, _NO_PATH, _NO_PATH, 0, 0
    for index in range(walks + 1):
        walk = heap[index]
        node = child(job, walk & _NODE_MASK, code) if index < walks else first_node(job, code)
        # The root scores as no token does, and stands in for a walk that fell off the trie.
        walk = walk & ~_NODE_MASK | choose(node != ABSENT, node, VOCABULARY)
        score = node_scores[walk & _NODE_MASK]
        total = score + best[walk >> _NODE_BITS]
        near_ties += abs(total - top) <= job.tie_margin
        winner, top = choose(total > top, walk, winner), max(top, total)
        heap[alive] = walk
        alive += node != ABSENT
    if score == _NO_PATH:
        total = job.unknown_score + best[start]
        near_ties += abs(total - top) <= job.tie_margin
        if total > top:
            winner, top = start << _NODE_BITS | VOCABULARY, total
            if job.unknown < 0:
                doubt(job)
    job.near_ties += near_ties
    best[stop], job.before[stop], job.symbols[stop] = top, winner >> _NODE_BITS, winner & _NODE_MASK
    return alive


@kernel
def _token(job: Job, stop: int) -> int:
    """The last token of the best path to `stop`."""
    return job.unknown if job.symbols[stop] == VOCABULARY else value_of(job, job.symbols[stop])


@kernel
def _emit_unknown(job: Job, begin: int, end: int) -> None:
    """A run of unknown tokens is looked up as one, then spelled in bytes, and only then unknown."""
    token, stop = longest_match(job, VOCABULARY, begin, end)
    if stop == end:
        emit(job, token, begin, end)
    elif has_byte_tokens(job, begin, end):
        for at in range(begin, end):
            emit(job, job.byte_tokens[job.text[at]], begin, end)
    else:
        emit(job, job.unknown, begin, end)


@kernel
def _emit_path(job: Job, base: int, size: int) -> None:
    place = size
    while place:
        job.after[job.before[place]] = place
        place = job.before[place]
    while place < size:
        stop = job.after[place]
        if _token(job, stop) == job.unknown:
            while stop < size and _token(job, job.after[stop]) == job.unknown:
                stop = job.after[stop]
            _emit_unknown(job, base + place, base + stop)
        else:
            emit(job, _token(job, stop), base + place, base + stop)
        place = stop


@kernel
def encode_unigram(job: Job, base: int, end: int) -> None:
    """Emit the tokens of the word `text[base:end]`."""
    at, walks = base, 0
    job.best[0] = 0.0
    while at < end:
        code, stop = decode(job.text, at)
        stop = min(stop, end)
        walks = _advance(job, walks, code, at - base, stop - base)
        size = at - base
        is_gap = size > _SHORTEST_PART and (not walks or job.heap[0] >> _NODE_BITS == size)
        if is_gap and _token(job, size) != job.unknown:
            _emit_path(job, base, size)
            job.best[0] = job.best[size]
            base, walks = at, 0
        else:
            at = stop
    _emit_path(job, base, end - base)
