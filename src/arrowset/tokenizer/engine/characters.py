"""What the kernels know of Unicode, learnt from `tokenizers` one block of code points at a time.

The parts of `tokenizers` are built on several versions of Unicode, none of them Python's, so each property is read
from the part that uses it. A block is probed when a kernel first meets one of its characters.
"""

import functools
import json
import threading
import unicodedata
from collections.abc import Callable
from itertools import pairwise

import numpy as np
import tokenizers
from numpy.typing import NDArray
from tokenizers import normalizers, pre_tokenizers

from arrowset.errors import TokenizerError
from arrowset.tokenizer.engine import abi
from arrowset.tokenizer.engine.recipe import Recipe

Mask = NDArray[np.bool_]

LOCK = threading.RLock()
"""Held while anything that threads share is built."""

_BLOCK = 512
_REPLACEMENT_ITEMS = 1 << 24  # Address space: only what is written takes memory.
_SEPARATOR = "|"
_VIRAMA = 9
_LONGEST_CLUSTER = 1 << 23  # The index of a character shares an int32 with a byte.
_NOT_UTF8 = "The text is not valid UTF-8. Decode its file with the right encoding."
_CONTEXT_FREE = {"Lowercase", "Nmt", "StripAccents"}
# These two may be too wide, which only makes clusters longer. They cover composition, the order of marks, and the
# graphemes of the Precompiled normalizer: marks, format characters, what is not yet assigned, jamo and some others.
_ATTACHES = (
    r"[\p{M}\p{Cf}\p{Cn}\x{0E33}\x{0EB3}\x{1160}-\x{11FF}\x{D7B0}-\x{D7FF}\x{3131}-\x{318E}\x{FF9E}-\x{FFDC}"
    r"\x{16D63}-\x{16D6A}\x{1F3FB}-\x{1F3FF}]"
)
_LEADS = (
    r"[\r\p{Cf}\p{Cn}\x{0D4E}\x{1100}-\x{115F}\x{A960}-\x{A97F}\x{111C2}\x{111C3}\x{113D1}\x{1193F}\x{11941}"
    r"\x{11A3A}\x{11A84}-\x{11A89}\x{11D46}\x{11F02}]"
)
_FLAGS_OF_SPLITS = {
    abi.AT_PUNCTUATION: abi.PUNCTUATION,
    abi.AT_WORD_EDGES: abi.WORD,
    abi.AT_DIGITS: abi.DIGIT,
    abi.AT_DIGIT_RUNS: abi.DIGIT,
    abi.GPT2: abi.LETTER | abi.NUMBER,
    abi.GPT4: abi.LETTER | abi.NUMBER,
    abi.O200K: abi.LETTER | abi.NUMBER | abi.UPPER | abi.LOWER,
}


def code_points(text: str) -> NDArray[np.int32]:
    """The code points of `text`."""
    return np.frombuffer(text.encode("utf-32-le"), np.int32)


@functools.cache
def _remover(character_class: str) -> normalizers.Normalizer:
    return normalizers.Replace(tokenizers.Regex(f"{character_class}+"), "")


def _matching(character_class: str, block: str) -> Mask:
    """Which characters of a block are in a class of the regular expressions of `tokenizers`."""
    mask = np.ones(_BLOCK, np.bool_)
    mask[code_points(_remover(character_class).normalize_str(block)) % _BLOCK] = False
    return mask


def _parting(splitter: pre_tokenizers.PreTokenizer, block: str) -> Mask:
    """Which characters of a block make `splitter` end a word when they follow a letter."""
    pieces = splitter.pre_tokenize_str(f"a{'a'.join(block)}a")
    mask = np.zeros(_BLOCK, np.bool_)
    mask[[end // 2 for _, (_, end) in pieces[:-1] if end % 2]] = True
    return mask


_PROBES: dict[int, Callable[[str], Mask]] = {
    abi.SPACE: lambda block: _matching(r"\s", block),
    abi.LETTER: lambda block: _matching(r"\p{L}", block),
    abi.NUMBER: lambda block: _matching(r"\p{N}", block),
    abi.UPPER: lambda block: _matching(r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", block),
    abi.LOWER: lambda block: _matching(r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]", block),
    abi.WORD: lambda block: ~_parting(pre_tokenizers.Whitespace(), block),
    abi.PUNCTUATION: lambda block: _parting(pre_tokenizers.BertPreTokenizer(), block) & ~_matching(r"\s", block),
    abi.DIGIT: lambda block: _parting(pre_tokenizers.Digits(individual_digits=True), block),
}


class Characters:
    """The `wanted` flags of each code point, and what the normalizers in the JSON list `maps` make of it.

    For a character with CHANGES, `replacement_bytes[replacements[code]]` is a count, and that many bytes follow it.
    """

    def __init__(self, maps: str, wanted: int) -> None:
        self.flags = np.zeros(abi.CODE_POINTS, np.int32)
        self.replacements = np.empty(abi.CODE_POINTS, np.int32)
        self.replacement_bytes = np.empty(_REPLACEMENT_ITEMS, np.int32)
        self._used = 0
        self._wanted = wanted
        parts = json.loads(maps)
        self._maps = bool(parts)
        self._precompiled = self._maps and parts[0]["type"] == "Precompiled"
        self._bert_alone = [part["type"] for part in parts] == ["BertNormalizer"]
        self._contextual = any(map(_looks_at_neighbours, parts))
        # Every character is one token of this model, so its offsets show where each normalized character came from.
        model = {"type": "BPE", "vocab": {"?": 0}, "merges": [], "unk_token": "?"}
        normalizer = {"type": "Sequence", "normalizers": parts}
        self._aligner = tokenizers.Tokenizer.from_str(json.dumps({"normalizer": normalizer, "model": model}))
        self.normalize: Callable[[str], str] = self._aligner.normalizer.normalize_str

    def probe(self, code: int) -> None:
        """Fill in the block that holds `code`."""
        first = code - code % _BLOCK
        if first > 0x10FFFF or 0xD800 <= first <= 0xDFFF:
            raise TokenizerError(_NOT_UTF8)
        with LOCK:
            if not self.flags[code]:
                block = np.arange(first, first + _BLOCK, dtype=np.int32).tobytes().decode("utf-32-le")
                self.flags[first : first + _BLOCK] = self._flags(block)  # Last, as it publishes the rest.

    def normalize_cluster(self, encoded: bytes, aligned: bool) -> tuple[NDArray[np.int32], bool]:
        """The bytes that a cluster becomes, each below the index of its source if `aligned`; and whether that holds.

        It does not where `tokenizers` shifts the offsets of all the text that follows. That takes a text whose first
        character is one that attaches, and is deleted or reordered.
        """
        try:
            cluster = encoded.decode()
        except UnicodeDecodeError as error:
            raise TokenizerError(_NOT_UTF8) from error
        normalized = np.frombuffer(self.normalize(cluster).encode(), np.uint8).astype(np.int32)
        is_loose = self.flags.item(ord(cluster[0])) & abi.ATTACHES
        if not (aligned or is_loose):
            return normalized, True
        offsets = self._aligner.encode(cluster).offsets
        sources = np.array([start for start, _ in offsets], np.int32)[np.cumsum(normalized & 0xC0 != 0x80) - 1]
        slips = aligned and is_loose and self._precompiled and not self.normalize(cluster[0])
        is_plain = all(start < end for start, end in offsets) and all(a <= b for a, b in pairwise(offsets))
        return normalized | sources << 8, is_plain and not slips and len(cluster) < _LONGEST_CLUSTER

    def _flags(self, block: str) -> NDArray[np.int32]:
        flags = np.full(_BLOCK, abi.KNOWN, np.int32)
        for flag, probe in _PROBES.items():
            if flag & self._wanted:
                flags[probe(block)] |= flag
        flags[flags & (abi.SPACE | abi.DIGIT) == 0] |= abi.SOLID
        if self._contextual:
            flags[_matching(_ATTACHES, block)] |= abi.ATTACHES
        if self._precompiled:
            leads, marks = _matching(_LEADS, block), np.flatnonzero(flags & abi.ATTACHES).tolist()
            flags[leads] = flags[leads] & ~abi.SOLID | abi.LEADS
            flags[[at for at in marks if unicodedata.combining(block[at]) == _VIRAMA]] |= abi.LEADS
        if self._maps:
            self._add_replacements(block, flags)
        if self._bert_alone:  # It composes nothing, so a mark that is never reordered is a character like any other.
            marks = np.flatnonzero(flags & abi.ATTACHES).tolist()
            flags[[at for at in marks if _is_fixed_mark(block[at])]] &= ~abi.ATTACHES
        return flags

    def _add_replacements(self, block: str, flags: NDArray[np.int32]) -> None:
        together = _SEPARATOR.join(block)
        if (normalized := self.normalize(together)) == together:
            return
        results = normalized.split(_SEPARATOR)
        if len(results) != _BLOCK or flags.any(where=flags & (abi.ATTACHES | abi.LEADS) != 0):
            results = list(map(self.normalize, block))
        changed = [at for at, result in enumerate(results) if result != block[at]]
        texts = [results[at] for at in changed]
        flags[changed] |= abi.CHANGES
        # A letter that stays letters is solid. Anything else is taken not to be, which only costs a cut.
        flags[[at for at in changed if not results[at].isalpha()]] &= ~abi.SOLID
        if self._contextual:
            flags[[at for at in changed if not results[at] or _is_mark(results[at][0])]] |= abi.ATTACHES
        encoded = [text.encode() for text in texts]
        sizes = np.fromiter(map(len, encoded), np.int32, len(encoded))
        places = self._used + np.cumsum(sizes + 1) - sizes - 1
        joined = np.frombuffer(b"\0".join([b"", *encoded]), np.uint8)
        self.replacement_bytes[self._used : self._used + len(joined)] = joined
        self.replacement_bytes[places] = sizes
        self.replacements[code_points(block)[changed]] = places
        self._used += len(joined)


def _is_mark(character: str) -> bool:
    return unicodedata.category(character).startswith("M")


def _is_fixed_mark(character: str) -> bool:
    return _is_mark(character) and not unicodedata.combining(unicodedata.normalize("NFD", character)[0])


def _looks_at_neighbours(part: dict[str, object]) -> bool:
    if part["type"] == "BertNormalizer":
        return bool(part["lowercase"] if part["strip_accents"] is None else part["strip_accents"])
    return part["type"] not in _CONTEXT_FREE


_shared = functools.lru_cache(maxsize=16)(Characters)


def characters_of(recipe: Recipe) -> Characters:
    """The table for a pipeline, shared with others that need the same."""
    splits = recipe.splitting.outer, recipe.splitting.inner.split
    wanted = abi.SPACE | _FLAGS_OF_SPLITS.get(splits[0], 0) | _FLAGS_OF_SPLITS.get(splits[1], 0)
    if any(added.flags & abi.SINGLE_WORD for added in recipe.added):
        wanted |= abi.WORD
    return _shared(json.dumps(recipe.maps), wanted)
