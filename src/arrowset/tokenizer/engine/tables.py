"""The read-only tables of one tokenizer, built by the kernels from the JSON of its model."""

import json
import string
from collections.abc import Sequence
from ctypes import addressof
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import tokenizers
from numpy.typing import NDArray

from arrowset.schema.arrays import to_numpy
from arrowset.tokenizer.engine import abi
from arrowset.tokenizer.engine.characters import characters_of, code_points
from arrowset.tokenizer.engine.cutting import Cutting, plan_cuts
from arrowset.tokenizer.engine.native import Kernels
from arrowset.tokenizer.engine.recipe import Recipe, Unsupported

Array = NDArray[Any]

_UNKNOWN_PENALTY = 10.0
_TIE_MARGIN = 2.0**-16  # Of the largest score: far more than rounding can add up to in a word.
_SHIELDED_NODES = 256
# Byte-level BPE spells a printable byte as itself, and the others in order from U+0100.
_HIDDEN_BYTES = [*range(0x21), *range(0x7F, 0xA1), 0xAD]
_ALPHABET = "".join(chr(0x100 + _HIDDEN_BYTES.index(byte) if byte in _HIDDEN_BYTES else byte) for byte in range(256))
_BYTE_TOKENS = [f"<0x{byte:02X}>" for byte in range(256)]


class Bound:
    """A `Job`, and the arrays that its pointers keep alive."""

    def __init__(self, job: abi.Job) -> None:
        self.job = job
        self.address = addressof(job)
        self.arrays: dict[str, Array] = {}

    def bind(self, **arrays: Array) -> None:
        """Point the fields with these names at these arrays."""
        for name, array in arrays.items():
            setattr(self.job, name, array.ctypes.data)
        self.arrays.update(arrays)


@dataclass(frozen=True)
class _Strings:
    """String k is `codes[bounds[k]:bounds[k + 1]]`."""

    codes: Array
    bounds: Array

    @classmethod
    def of(cls, texts: Sequence[str]) -> "_Strings":
        return cls(code_points("".join(texts)), np.cumsum([0, *map(len, texts)], dtype=np.int32))

    def __len__(self) -> int:
        return len(self.bounds) - 1

    def gaps(self) -> Array:
        """The index of each code point that is not the first of its string."""
        inner = np.ones(self.bounds[-1] + 1, np.bool_)
        inner[self.bounds] = False
        return np.flatnonzero(inner)


class Tables(Bound):
    """The job that every workspace of a tokenizer starts as a copy of."""

    def __init__(self, kernels: Kernels, backend: tokenizers.Tokenizer, recipe: Recipe) -> None:
        super().__init__(abi.Job())
        self.kernels = kernels
        self.characters = characters = characters_of(recipe)
        self.bind(
            flags=characters.flags,
            replacements=characters.replacements,
            replacement_bytes=characters.replacement_bytes,
        )
        self._set_recipe(recipe)
        glued = self._set_model(backend, recipe)
        self._set_added(recipe)
        self._set_cutting(plan_cuts(recipe, characters.normalize, glued))

    def _set_recipe(self, recipe: Recipe) -> None:
        job, splitting = self.job, recipe.splitting
        self.bind(steps=np.array([(step, _packed(text)) for step, text in recipe.steps], np.int64))
        job.step_count = len(recipe.steps)
        job.outer_split, job.marker, job.prefix = splitting.outer, _packed(splitting.marker), splitting.prefix
        job.inner_split, job.number_run = splitting.inner.split, splitting.inner.number_run
        job.contractions = splitting.inner.contractions
        job.model, job.joined, job.anchored = recipe.model, recipe.joined, recipe.anchored
        job.digits_split = splitting.outer in (abi.AT_DIGITS, abi.AT_DIGIT_RUNS)

    def _set_model(self, backend: tokenizers.Tokenizer, recipe: Recipe) -> set[str] | None:
        """Returns what `plan_cuts` needs to know of the model."""
        head, _, body = backend.model.__getstate__().partition(b'"vocab":')
        next_field = b'],"byte_fallback":' if recipe.model == abi.UNIGRAM else b'},"merges":['
        vocabulary, found, tail = body.rpartition(next_field)
        tokens, values = self._scan(vocabulary if found else body)
        if len(tokens) != backend.get_vocab_size(with_added_tokens=False):
            raise Unsupported("two tokens of the vocabulary have the same id")
        options = json.loads(head + b'"vocab":0}')
        spare = 2 * sum(len(added.text) for added in recipe.added) + _SHIELDED_NODES
        if recipe.model == abi.UNIGRAM:
            self._set_vocabulary(tokens, np.arange(len(tokens), dtype=np.int32), spare)
            self._set_unigram(options["unk_id"], values, tail.startswith(b"true"))
            # Scores add up along a word, and ties depend on the sum, so a word that spans blanks is never cut.
            return None if recipe.joined else self._glued(tokens, tokens.gaps(), recipe)
        self._set_vocabulary(tokens, to_numpy(values.cast(pa.int64())), spare)
        unknown = abi.NO_TOKEN if options["unk_token"] is None else self._ids([options["unk_token"]])[0]
        self.job.unknown = abi.MISSING_TOKEN if unknown < 0 and options["unk_token"] is not None else unknown
        if recipe.model == abi.WORDPIECE:
            self.job.continuation = self._nodes([options["continuing_subword_prefix"]])[0]
            self.job.longest_word = min(options["max_input_chars_per_word"], 1 << 62)
            return None
        return self._set_bpe(options, self._scan(tail)[0], recipe)

    def _scan(self, text: bytes) -> tuple[_Strings, pa.Array]:
        """The strings in some JSON, and the text of the number that follows each."""
        codes, digits = np.empty(len(text), np.int32), np.empty(len(text), np.uint8)
        bounds, digit_bounds = np.empty((2, len(text) // 2 + 1), np.int32)
        count = self.kernels.scan_json(text, len(text), *(a.ctypes.data for a in (codes, bounds, digits, digit_bounds)))
        values = pa.Array.from_buffers(pa.string(), count, [None, pa.py_buffer(digit_bounds), pa.py_buffer(digits)])
        return _Strings(codes, bounds[: count + 1]), values

    def _set_vocabulary(self, tokens: _Strings, ids: Array, spare: int) -> None:
        """Start the trie, with room for `spare` more nodes."""
        if ids.max(initial=0) >= abi.KEY_LIMIT:
            raise Unsupported(f"the vocabulary has ids past {abi.KEY_LIMIT}")
        self.bind(spellings=np.zeros(1 << abi.SPELLING_BITS, np.uint8))
        # Shared prefixes usually leave a node for every two or three characters.
        for room in (int(tokens.bounds[-1]) // 3, int(tokens.bounds[-1]) + 2 * len(tokens)):
            edges, self.job.edge_shift = _pair_map(room + spare)
            self.job.node_count, self.job.node_room = abi.ROOTS, min(len(edges) * 3 // 4, abi.KEY_LIMIT)
            self.bind(edges=edges, node_values=np.full(self.job.node_room, -1, np.int32))
            self.bind(first_nodes=np.full(abi.COMMON_CODES, abi.ABSENT, np.int32))
            if self._add(abi.VOCABULARY, tokens, ids) and self.job.node_count + spare < self.job.node_room:
                return
        raise Unsupported("the vocabulary is too large for the tables")

    def _add(self, root: int, strings: _Strings, values: Sequence[int] | Array) -> bool:
        arrays = strings.codes, strings.bounds, np.ascontiguousarray(values, np.int32)
        return bool(self.kernels.add_strings(self.address, root, *(a.ctypes.data for a in arrays), len(strings)))

    def _add_all(self, root: int, values: dict[str, int]) -> None:
        if not self._add(root, _Strings.of(list(values)), list(values.values())):
            raise Unsupported("the added tokens do not fit the tables")

    def _nodes(self, texts: Sequence[str]) -> list[int]:
        strings = _Strings.of(texts)
        codes, bounds = strings.codes.ctypes.data, strings.bounds.tolist()
        descend = self.kernels.descend
        return [descend(self.address, abi.VOCABULARY, codes, *bounds[k : k + 2]) for k in range(len(texts))]

    def _ids(self, texts: Sequence[str]) -> list[int]:
        values = self.arrays["node_values"]
        return [-1 if node == abi.ABSENT else int(values[node]) for node in self._nodes(texts)]

    def _set_byte_tokens(self, texts: Sequence[str] | None) -> Array:
        self.bind(byte_tokens=np.array(self._ids(texts) if texts else [-1] * 256, np.int32))
        return self.arrays["byte_tokens"]

    def _set_unigram(self, unknown: int | None, values: pa.Array, byte_fallback: bool) -> None:
        try:
            scores = to_numpy(values.cast(pa.float64()))
        except pa.ArrowInvalid as error:
            raise Unsupported("a score of the vocabulary is not finite") from error
        self.job.unknown = abi.MISSING_TOKEN if unknown is None else unknown
        self.job.unknown_score = scores.min(initial=np.inf) - _UNKNOWN_PENALTY
        self.job.tie_margin = (abs(scores).max(initial=0) + _UNKNOWN_PENALTY) * _TIE_MARGIN
        # A node that ends no token has the value -1, which picks the last score.
        node_scores = np.append(scores, -np.inf)[self.arrays["node_values"][: self.job.node_count]]
        node_scores[abi.VOCABULARY] = -np.inf
        self.bind(node_scores=node_scores)
        self._set_byte_tokens(_BYTE_TOKENS if byte_fallback else None)

    def _set_bpe(self, options: dict[str, Any], merges: _Strings, recipe: Recipe) -> set[str] | None:
        job, is_bytes = self.job, recipe.model == abi.BYTE_BPE
        job.fuse_unknown, job.whole_words_first = options["fuse_unk"], options["ignore_merges"]
        self.bind(alphabet=code_points(_ALPHABET))
        byte_tokens = self._set_byte_tokens(_ALPHABET if is_bytes else options["byte_fallback"] and _BYTE_TOKENS)
        if is_bytes and byte_tokens.min() < 0 and (options["byte_fallback"] or options["fuse_unk"]):
            raise Unsupported("no kernel covers byte-level BPE that lacks some bytes and falls back or fuses for them")
        has_all_bytes = byte_tokens.min() >= 0
        if is_bytes and job.unknown >= 0:
            byte_tokens[byte_tokens < 0] = job.unknown
        operands = self._set_merges(merges)
        self.bind(premerged=np.zeros(2 * abi.COMMON_CODES * is_bytes, np.int32))
        if is_bytes and has_all_bytes:
            self._set_premerged(merges, operands)
        # Where a merge takes a token that stands in for other text, its spelling does not tell what it spans.
        if np.isin(operands, [job.unknown, *(() if is_bytes else byte_tokens)]).any():
            self.arrays["joins"][:] = 1
            return None
        return None if is_bytes or job.whole_words_first else self._glued(merges, merges.bounds[1::2], recipe)

    def _glued(self, strings: _Strings, gaps: Array, recipe: Recipe) -> set[str] | None:
        """The pairs of characters around `gaps` that cuts could part; None if unknown characters could fuse there."""
        known = string.ascii_lowercase + "".join(map(self.characters.normalize, string.ascii_uppercase))
        if self.job.unknown < 0 or min(self._ids(known + recipe.blank * recipe.joined)) < 0:
            return None
        lefts, rights = strings.codes[gaps - 1], strings.codes[gaps]
        in_ascii = np.flatnonzero(np.bincount((lefts << 7 | rights)[(lefts | rights) < 1 << 7]))
        pairs = {chr(pair >> 7) + chr(pair & 0x7F) for pair in in_ascii.tolist()}
        return pairs | {chr(left) + recipe.blank for left in lefts[rights == ord(recipe.blank)].tolist()}

    def _set_merges(self, merges: _Strings) -> Array:
        """Returns the ids of the two sides of each merge."""
        count = len(merges) // 2
        if count >= abi.ABSENT or (np.diff(merges.bounds) == 0).any():
            raise Unsupported("the merges are too many, or one has an empty side")
        operands = np.empty(2 * count, np.int32)
        table, self.job.merge_shift = _pair_map(count)
        self.bind(merges=table, merged=np.empty(count, np.int32), joins=np.zeros(1 << abi.JOIN_BITS, np.uint8))
        strings = merges.codes.ctypes.data, merges.bounds.ctypes.data
        self.kernels.add_merges(self.address, *strings, count, operands.ctypes.data)
        return operands

    def _set_premerged(self, merges: _Strings, operands: Array) -> None:
        """See `kernels.premerge`."""
        self.bind(fragment_ranks=_fragment_ranks(merges))
        first_uses = np.full(self.arrays["node_values"].max() + 1, abi.ABSENT, np.int32)
        np.minimum.at(first_uses, operands, np.arange(len(operands), dtype=np.int32) // 2)
        self.kernels.add_premerged(self.address, first_uses.ctypes.data)

    def _set_added(self, recipe: Recipe) -> None:
        first_bytes = np.zeros(256, np.uint8)
        for root in (abi.RAW_TOKENS, abi.NORMALIZED_TOKENS):
            added = [each for each in recipe.added if each.root == root]
            self._add_all(root, {each.text: each.token << abi.TOKEN_FLAG_BITS | each.flags for each in added})
            first_bytes[[each.text.encode()[0] for each in added]] |= 1 << root
        self.bind(first_bytes=first_bytes)
        self.job.swallows_right = any(each.flags & abi.SWALLOWS_RIGHT for each in recipe.added)

    def _set_cutting(self, cutting: Cutting) -> None:
        self._add_all(abi.SHIELDED, dict.fromkeys(cutting.shielded, 0))
        seconds: dict[int, list[int]] = {}
        for encoded in map(str.encode, cutting.shielded):
            seconds.setdefault(encoded[0], []).extend(encoded[1:2] or (0, 0xFF))
        self.bind(openers=np.array([(first, min(each), max(each)) for first, each in seconds.items()], np.uint8))
        self.job.opener_count, self.job.cuts, self.job.sticky = len(seconds), cutting.rules, ord(cutting.sticky)
        self.job.hidden_tokens, self.job.inner_cuts = cutting.hidden, cutting.inner_rules
        self.job.anchored |= bool(cutting.inner_rules)


def _fragment_ranks(merges: _Strings) -> Array:
    """For each pair of bytes, the lowest rank of a merge between them that may take part of a character."""
    alphabet = code_points(_ALPHABET)
    byte_of = np.zeros(alphabet.max() + 1, np.int32)
    byte_of[alphabet] = np.arange(256)
    begins, gaps, ends = merges.bounds[:-1:2], merges.bounds[1::2], merges.bounds[2::2]
    first, before, after = (byte_of.take(merges.codes[at], mode="clip") for at in (begins, gaps - 1, gaps))
    takes_tail = (first & 0xC0 == 0x80) & (gaps - begins < 3)
    takes_head = (after >= 0xC0) & (ends - gaps < 2 + (after >= 0xE0))
    ranks = np.flatnonzero(takes_tail | takes_head)
    lowest = np.full(1 << 16, abi.ABSENT, np.int32)
    np.minimum.at(lowest, before[ranks] << 8 | after[ranks], ranks.astype(np.int32))
    return lowest


def _packed(text: str) -> int:
    return int.from_bytes(text.encode(), "little")


def _pair_map(pairs: int) -> tuple[Array, int]:
    """An empty map that `pairs` fill at most by half, and its shift."""
    bits = max(2 * pairs // abi.BUCKET, 1).bit_length()
    table = aligned_zeros(abi.BUCKET << bits)
    table[:] = -1
    return table, 64 - bits


def aligned_zeros(size: int) -> Array:
    """`size` int64 that start on a line of the processor's cache."""
    block = np.zeros(size + abi.BUCKET, np.int64)
    return block[-block.ctypes.data // block.itemsize % abi.BUCKET :][:size]
