"""Building the model's tables straight from its JSON, with no Python object for any token.

Strings are code points in `codes`: string k is `codes[bounds[k]:bounds[k + 1]]`.
"""

from arrowset.tokenizer.engine.abi import ABSENT, COMMON_CODES, VOCABULARY, Bytes, Int32s, Job
from arrowset.tokenizer.engine.kernels.jit import kernel
from arrowset.tokenizer.engine.kernels.pairs import child, join_place, spelling_place, store, value_of
from arrowset.tokenizer.engine.kernels.text import LOWER_CASE_BIT, decode

_QUOTE, _BACKSLASH, _COMMA, _COLON, _ZERO, _NINE, _A, _U = map(ord, '"\\,:09au')
_OPEN_LIST, _CLOSE_LIST, _OPEN_OBJECT, _CLOSE_OBJECT = map(ord, "[]{}")
_ESCAPES = tuple(map(ord, "bfnrt"))
_ESCAPED = tuple(map(ord, "\b\f\n\r\t"))


@kernel
def _unescape(json: Bytes, at: int) -> tuple[int, int]:
    """Read the escape whose backslash is just before `at`. `tokenizers` writes only control characters as \\u."""
    code = json[at] & 0xFF
    if code == _U:
        code = 0
        for place in range(at + 1, at + 5):
            digit = json[place] | LOWER_CASE_BIT
            code = code << 4 | (digit - _ZERO if digit <= _NINE else digit - _A + 10)
        return code, at + 5
    for index in range(len(_ESCAPES)):
        if code == _ESCAPES[index]:
            return _ESCAPED[index], at + 1
    return code, at + 1


@kernel
def _is_structure(byte: int) -> bool:
    is_bracket = (byte == _OPEN_LIST) | (byte == _CLOSE_LIST) | (byte == _OPEN_OBJECT) | (byte == _CLOSE_OBJECT)
    return is_bracket | (byte == _COMMA) | (byte == _COLON)


@kernel
def scan_json(json: Bytes, size: int, codes: Int32s, bounds: Int32s, digits: Bytes, digit_bounds: Int32s) -> int:
    """Collect the strings of compact JSON, and as text the number that follows each. Returns how many there are."""
    at = count = code_count = digit_count = 0
    while at < size:
        byte = json[at]
        at += 1
        if byte == _QUOTE:
            bounds[count], digit_bounds[count] = code_count, digit_count
            count += 1
            while json[at] != _QUOTE:
                code, at = _unescape(json, at + 1) if json[at] == _BACKSLASH else decode(json, at)
                codes[code_count] = code
                code_count += 1
            at += 1
        elif not _is_structure(byte):
            digits[digit_count] = byte
            digit_count += 1
    bounds[count], digit_bounds[count] = code_count, digit_count
    return count


@kernel
def add_strings(job: Job, root: int, codes: Int32s, bounds: Int32s, values: Int32s, count: int) -> int:
    """Put `count` strings into the trie below `root`. Returns 0 if they do not fit."""
    for index in range(count):
        node, spelling = root, 0
        for at in range(bounds[index], bounds[index + 1]):
            spelling = spelling_place(spelling, codes[at])
            parent, node = node, child(job, node, codes[at])
            if node == ABSENT:
                node = job.node_count
                job.node_count += 1
                if node >= job.node_room:
                    return 0
                store(job.edges, job.edge_shift, parent, codes[at], node)
                if parent == VOCABULARY and codes[at] < COMMON_CODES:
                    job.first_nodes[codes[at]] = node
        job.node_values[node], job.spellings[spelling] = values[index], 1
    return 1


@kernel
def descend(job: Job, node: int, codes: Int32s, begin: int, end: int) -> int:
    """The node that `codes[begin:end]` lead to from `node`, or ABSENT."""
    while begin < end and node != ABSENT:
        node = child(job, node, codes[begin])
        begin += 1
    return node


@kernel
def add_merges(job: Job, codes: Int32s, bounds: Int32s, count: int, operands: Int32s) -> int:
    """Enter `count` merges, two strings each, and write their ids to `operands`. Returns `count`."""
    for rank in range(count):
        begin, middle, end = bounds[2 * rank], bounds[2 * rank + 1], bounds[2 * rank + 2]
        node = descend(job, VOCABULARY, codes, begin, middle)
        left, right = value_of(job, node), value_of(job, descend(job, VOCABULARY, codes, middle, end))
        operands[2 * rank], operands[2 * rank + 1] = left, right
        job.merged[rank] = value_of(job, descend(job, node, codes, middle, end))
        store(job.merges, job.merge_shift, left, right, rank)
        last = value_of(job, child(job, VOCABULARY, codes[middle - 1]))
        job.joins[join_place(last, value_of(job, child(job, VOCABULARY, codes[middle])))] = 1
    return count
