"""Byte-pair encoding: merge the neighbours with the lowest rank, leftmost first, until no pair has one.

A word's symbols are a linked list in `symbols[1:count + 1]`, between two sentinels that merge with nothing.
`starts` gives the byte of the word where each begins, and `ranks` the rank of the pair that each begins.
A long word is merged in parts, which end at gaps that no merge spans.
"""

from arrowset.tokenizer.engine.abi import ABSENT, BYTE_BPE, KEY_LIMIT, NO_TOKEN, VOCABULARY, Int64s, Job
from arrowset.tokenizer.engine.kernels.buffers import doubt, emit
from arrowset.tokenizer.engine.kernels.jit import kernel
from arrowset.tokenizer.engine.kernels.machine import LANES, smallest, unsigned_min
from arrowset.tokenizer.engine.kernels.pairs import child, find, first_node, join_place, spelling_place, value_of
from arrowset.tokenizer.engine.kernels.premerge import next_symbol
from arrowset.tokenizer.engine.kernels.text import decode

_SENTINEL = KEY_LIMIT
_SCAN_BITS = 8  # Up to this many bits of symbols, scanning for the best pair beats a heap.
_SCAN_MASK = (1 << _SCAN_BITS) - 1
_HEAP_BITS = 32
_HEAP_MASK = (1 << _HEAP_BITS) - 1
_SHORTEST_PART = 8


@kernel
def _merge(job: Job, left: int, symbol: int) -> tuple[int, int]:
    """Make `symbol` of symbol `left` and the next. Returns the index of the one that is gone, and of the one after."""
    right: int = job.after[left]
    following = job.after[right]
    job.symbols[left], job.after[left], job.before[following] = symbol, following, left
    return right, following


@kernel
def _least_rank(job: Job, count: int) -> int:
    least, index = smallest(job.ranks, 0), LANES
    while index < count:
        least = min(least, smallest(job.ranks, index))
        index += LANES
    return least


@kernel
def _merge_by_scanning(job: Job, count: int) -> None:
    """Here a rank carries its index in the low bits, so that one minimum gives both."""
    ranks, symbols, merges, shift, merged = job.ranks, job.symbols, job.merges, job.merge_shift, job.merged
    for index in range(LANES):
        ranks[count + index] = ABSENT << _SCAN_BITS
    ranks[0] = best = ABSENT << _SCAN_BITS
    for index in range(1, count):
        ranks[index] = entry = find(merges, shift, symbols[index], symbols[index + 1]) << _SCAN_BITS | index
        best = unsigned_min(best, entry)
    while best >> _SCAN_BITS != ABSENT:
        left, symbol = best & _SCAN_MASK, merged[best >> _SCAN_BITS]
        earlier = job.before[left]
        right, following = _merge(job, left, symbol)
        ranks[right] = ranks[left] = ranks[earlier] = ABSENT << _SCAN_BITS
        # The scan leaves out the two new pairs, so that it runs while their ranks are on the way from memory.
        first = find(merges, shift, symbols[earlier], symbol) << _SCAN_BITS | earlier
        second = find(merges, shift, symbol, symbols[following]) << _SCAN_BITS | left
        best = unsigned_min(unsigned_min(first, second), _least_rank(job, count))
        ranks[earlier], ranks[left] = first, second


@kernel
def _sift_up(heap: Int64s, place: int, entry: int) -> None:
    while place and heap[(place - 1) >> 1] > entry:
        heap[place] = heap[(place - 1) >> 1]
        place = (place - 1) >> 1
    heap[place] = entry


@kernel
def _pop(heap: Int64s, size: int) -> int:
    """Take the least entry from a heap, which then has `size` entries."""
    least: int = heap[0]
    place = 0
    while 2 * place + 1 < size:
        lesser = 2 * place + 1 + (heap[2 * place + 2] < heap[2 * place + 1])
        heap[place] = heap[lesser]
        place = lesser
    if place < size:
        _sift_up(heap, place, heap[size])
    return least


@kernel
def _offer(job: Job, left: int, size: int) -> int:
    """Rank the pair at `left`, push it if it can merge, and return the size of the heap."""
    rank = find(job.merges, job.merge_shift, job.symbols[left], job.symbols[job.after[left]])
    job.ranks[left] = rank
    if rank == ABSENT:
        return size
    _sift_up(job.heap, size, rank << _HEAP_BITS | left)
    return size + 1


@kernel
def _merge_by_heap(job: Job, count: int) -> None:
    size = 0
    for index in range(1, count):
        size = _offer(job, index, size)
    while size:
        size -= 1
        entry = _pop(job.heap, size)
        rank, left = entry >> _HEAP_BITS, entry & _HEAP_MASK
        if job.ranks[left] == rank:
            job.ranks[_merge(job, left, job.merged[rank])[0]] = ABSENT
            size = _offer(job, left, _offer(job, job.before[left], size))


@kernel
def _flush(job: Job, word: int, count: int) -> None:
    """Merge and emit the symbols so far. Their end becomes the start of the next part."""
    job.symbols[0] = job.symbols[count + 1] = _SENTINEL
    job.after[0] = 1
    if count > _SCAN_MASK:
        _merge_by_heap(job, count)
    elif count > 1:
        _merge_by_scanning(job, count)
    index = 1
    while index <= count:
        following = job.after[index]
        emit(job, job.symbols[index], word + job.starts[index], word + job.starts[following])
        index = following
    job.starts[1] = job.starts[count + 1]


@kernel
def _part(job: Job, word: int, count: int, left: int, right: int) -> int:
    """End the part if no merge spans the gap between two unmerged symbols. Returns the new number of symbols."""
    if count >= _SHORTEST_PART and not job.joins[join_place(left, right)]:
        _flush(job, word, count)
        return 0
    return count


@kernel
def _push(job: Job, count: int, symbol: int, size: int) -> int:
    """Add a symbol of `size` bytes, and return the new number of symbols."""
    if symbol < 0:
        # Offsets after a dropped symbol slip in `tokenizers`, and a missing unknown token is its error to raise.
        if job.details or job.unknown != NO_TOKEN:
            doubt(job)
        return count
    count += 1
    job.symbols[count], job.starts[count + 1] = symbol, job.starts[count] + size
    job.before[count], job.after[count] = count - 1, count + 1
    return count


@kernel
def _append(job: Job, word: int, count: int, symbol: int, size: int) -> int:
    """Add an unmerged symbol after another, in a new part if need be."""
    if symbol >= 0:
        count = _part(job, word, count, job.symbols[count], symbol)
    return _push(job, count, symbol, size)


@kernel
def _append_bytes(job: Job, word: int, end: int) -> int:
    """Gaps are judged by the bytes beside them, even where a symbol is a whole character."""
    at, count, last = word, 0, 0
    while at < end:
        symbol, after = next_symbol(job, at, end)
        if symbol >= 0:
            count = _part(job, word, count, last, job.byte_tokens[job.text[at]])
            last = job.byte_tokens[job.text[after - 1]]
        count, at = _push(job, count, symbol, after - at), after
    return count


@kernel
def has_byte_tokens(job: Job, at: int, end: int) -> bool:
    """Whether every byte of the range has a token to fall back on."""
    while at < end and job.byte_tokens[job.text[at]] >= 0:
        at += 1
    return at == end


@kernel
def _append_characters(job: Job, word: int, end: int) -> int:
    """As in `tokenizers`, an unknown token waits for the next known character, even past bytes that fell back."""
    at, count, unknown_size = word, 0, 0
    while at < end:
        code, after = decode(job.text, at)
        after = min(after, end)
        symbol = value_of(job, first_node(job, code))
        if symbol < 0 and has_byte_tokens(job, at, after):
            for place in range(at, after):
                count = _append(job, word, count, job.byte_tokens[job.text[place]], 1)
        else:
            if unknown_size and (symbol >= 0 or not job.fuse_unknown):
                count, unknown_size = _append(job, word, count, job.unknown, unknown_size), 0
            if symbol >= 0:
                count = _append(job, word, count, symbol, after - at)
            else:
                unknown_size += after - at
        at = after
    return _append(job, word, count, job.unknown, unknown_size) if unknown_size else count


@kernel
def _spell(job: Job, at: int) -> tuple[int, int]:
    """The character that the vocabulary has for what is at `at`, and the position after that."""
    if job.model == BYTE_BPE:
        return job.alphabet[job.text[at]], at + 1
    return decode(job.text, at)


@kernel
def _whole_word(job: Job, begin: int, end: int) -> int:
    """The token that spells the word, or -1. A hash rules most words out sooner than a walk down the trie."""
    spelling, at = 0, begin
    while at < end:
        code, at = _spell(job, at)
        spelling = spelling_place(spelling, code)
    node = VOCABULARY if job.spellings[spelling] else ABSENT
    while begin < end and node != ABSENT:
        code, begin = _spell(job, begin)
        node = child(job, node, code)
    return value_of(job, node)


@kernel
def encode_bpe(job: Job, begin: int, end: int) -> None:
    """Emit the tokens of the word `text[begin:end]`."""
    token = _whole_word(job, begin, end) if job.whole_words_first else -1
    if token >= 0:
        emit(job, token, begin, end)
        return
    job.starts[1] = 0
    count = _append_bytes(job, begin, end) if job.model == BYTE_BPE else _append_characters(job, begin, end)
    _flush(job, begin, count)
