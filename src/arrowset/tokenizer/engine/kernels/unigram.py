"""Unigram: the tokens with the highest total score, by the Viterbi algorithm.

For each byte of the word, `best` is the score of the best path that ends there, `symbols` its last token, and
`before` where that token starts. Wherever no token spans a gap, the path so far is emitted and the arrays start
again. The score carries over, because ties are decided by how its sums round.
"""

from arrowset.tokenizer.engine.kernels.bpe import has_byte_tokens
from arrowset.tokenizer.engine.kernels.buffers import doubt, emit
from arrowset.tokenizer.engine.kernels.jit import kernel
from arrowset.tokenizer.engine.kernels.pairs import child, longest_match, value_of
from arrowset.tokenizer.engine.kernels.text import decode
from arrowset.tokenizer.engine.layout import ABSENT, VOCABULARY, Job

_UNREACHED = -1


@kernel
def _offer(job: Job, start: int, stop: int, token: int, score: float, reach: int) -> int:
    """Let a token compete for the path to `stop`, and return the furthest place that any token reaches."""
    while reach < stop:
        reach += 1
        job.before[reach] = _UNREACHED
    total = score + job.best[start]
    if job.before[stop] == _UNREACHED or total > job.best[stop]:
        job.best[stop], job.before[stop], job.symbols[stop] = total, start, token
        if token < 0:
            doubt(job)
    return reach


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
        if job.symbols[stop] == job.unknown:
            while stop < size and job.symbols[job.after[stop]] == job.unknown:
                stop = job.after[stop]
            _emit_unknown(job, base + place, base + stop)
        else:
            emit(job, job.symbols[stop], base + place, base + stop)
        place = stop


@kernel
def encode_unigram(job: Job, base: int, end: int) -> None:
    """Emit the tokens of the word `text[base:end]`."""
    at, reach = base, 0
    job.best[0] = 0.0
    while at < end:
        code, first_stop = decode(job.text, at)
        stop = first_stop = min(first_stop, end)
        node = child(job, VOCABULARY, code)
        if value_of(job, node) < 0:
            reach = _offer(job, at - base, stop - base, job.unknown, job.unknown_score, reach)
        while node != ABSENT and stop <= end:
            token = job.node_values[node]
            if token >= 0:
                reach = _offer(job, at - base, stop - base, token, job.scores[token], reach)
            code, stop = decode(job.text, stop)
            node = child(job, node, code)
        at = first_stop
        if at == end or (at - base == reach and job.symbols[reach] != job.unknown):
            _emit_path(job, base, at - base)
            job.best[0] = job.best[reach]
            base, reach = at, 0
