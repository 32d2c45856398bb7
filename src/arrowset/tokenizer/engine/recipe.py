"""Reading a tokenizer's pipeline into a recipe, one of the few shapes that the kernels run.

A recipe is: added tokens, normalizing steps, an outer split, markers for blanks, an inner split, and a model.
Anything else raises `Unsupported`, whose message tells the user why `tokenizers` does the work.
"""

import json
from dataclasses import dataclass
from typing import Any

import tokenizers
from tokenizers import models

from arrowset.tokenizer.engine import abi

Part = dict[str, Any]

_CONTRACTIONS = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
_OPENER, _UPPER, _LOWER = r"[^\r\n\p{L}\p{N}]?", r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_SYMBOLS, _SPACES = r" ?[^\s\p{L}\p{N}]+", r"\s*[\r\n]+|\s+(?!\S)|\s+"
_GPT2 = rf"'s|'t|'re|'ve|'m|'ll|'d| ?\p{{L}}+| ?\p{{N}}+|{_SYMBOLS}|\s+(?!\S)|\s+"
_NUMBERS = {r"\p{N}": 1, r"\p{N}{1,3}": 3}
_CHARACTER_MAPS = {"BertNormalizer", "Lowercase", "NFC", "NFD", "NFKC", "NFKD", "Nmt", "Precompiled", "StripAccents"}
_SPLITS_AT_SPACES = {
    "WhitespaceSplit": abi.AT_SPACES,
    "BertPreTokenizer": abi.AT_PUNCTUATION,
    "Whitespace": abi.AT_WORD_EDGES,
}
_PREFIXES = {"never": abi.NEVER, "first": abi.FIRST, "always": abi.ALWAYS}
_MODEL_NAMES = {
    abi.BYTE_BPE: "byte-level BPE",
    abi.CHARACTER_BPE: "BPE",
    abi.WORDPIECE: "WordPiece",
    abi.UNIGRAM: "Unigram",
}


class Unsupported(Exception):
    """The kernels cannot be proved equal to `tokenizers` on this pipeline."""


@dataclass(frozen=True)
class Pattern:
    """A way to split, with the longest run of numbers in a word and whether contractions join the word before."""

    split: int
    number_run: int = 0
    contractions: bool = False


@dataclass(frozen=True)
class Splitting:
    """What the pre-tokenizer does. Blanks become `marker`, if there is one."""

    outer: int = abi.WHOLE
    marker: str = ""
    prefix: int = abi.NEVER
    inner: Pattern = Pattern(abi.WHOLE)
    byte_level: bool = False


@dataclass(frozen=True)
class Added:
    """An added token. `text` is what is matched, below the `root` of the trie."""

    text: str
    token: int
    root: int
    flags: int


@dataclass(frozen=True)
class Recipe:
    """A pipeline that the kernels run. `maps` are the normalizers behind the MAP step."""

    maps: list[Part]
    steps: list[tuple[int, str]]
    splitting: Splitting
    model: int
    added: list[Added]

    @property
    def name(self) -> str:
        """The family, for people."""
        return _MODEL_NAMES[self.model]

    @property
    def joined(self) -> bool:
        """Whether all the text between added tokens is one word."""
        return self.splitting.outer == self.splitting.inner.split == abi.WHOLE

    @property
    def anchored(self) -> bool:
        """Whether a chunk can encode differently at the start of a row."""
        prefixes = self.splitting.prefix != abi.NEVER and self.splitting.outer == abi.WHOLE
        return self.joined or prefixes or any(step in (abi.PREPEND, abi.STRIP_LEFT) for step, _ in self.steps)

    @property
    def blank(self) -> str:
        """What a single blank has become when the model sees it."""
        replaced = [text for step, text in self.steps if step == abi.REPLACE_BLANK]
        return replaced[0] if replaced else self.splitting.marker or " "


def read_recipe(backend: tokenizers.Tokenizer) -> Recipe:
    """The recipe of `backend`. This does not look at the vocabulary, so it is quick."""
    maps, steps = _read_normalizers(_parts(backend.normalizer, "normalizers"))
    blanks_gone = any(step == abi.REPLACE_BLANK for step, _ in steps[-1:])
    splitting = _read_pre_tokenizers(_parts(backend.pre_tokenizer, "pretokenizers"), blanks_gone)
    if splitting.prefix == abi.FIRST and (steps or splitting.outer != abi.WHOLE):
        raise Unsupported("Metaspace with prepend_scheme='first' after another step depends on alignments")
    return Recipe(maps, steps, splitting, _read_model(backend.model, splitting), _read_added(backend))


def _parts(component: Any, key: str) -> list[Part]:
    """The members of a normalizer or pre-tokenizer, with nested sequences laid flat."""

    def flatten(part: Part) -> list[Part]:
        return [leaf for member in part[key] for leaf in flatten(member)] if part["type"] == "Sequence" else [part]

    try:
        return [] if component is None else flatten(json.loads(component.__getstate__()))
    except Exception as error:  # `tokenizers` raises nothing narrower.
        raise Unsupported("a part of the pipeline is written in Python") from error


def _read_normalizers(parts: list[Part]) -> tuple[list[Part], list[tuple[int, str]]]:
    maps: list[Part] = []
    steps: list[tuple[int, str]] = []
    for part in parts:
        if part["type"] not in _CHARACTER_MAPS:
            steps += _read_edit(part)
        elif not maps and all(step in (abi.STRIP_LEFT, abi.STRIP_RIGHT) for step, _ in steps):
            maps, steps = [part], [*steps, (abi.MAP, "")]
        elif maps and steps[-1][0] == abi.MAP and part["type"] != "Precompiled":
            maps.append(part)
        else:
            raise Unsupported(f"no kernel covers the normalizer {part['type']} after those before it")
    return maps, steps


def _read_edit(part: Part) -> list[tuple[int, str]]:
    match part:
        case {"type": "Strip", "strip_left": left, "strip_right": right}:
            return [(abi.STRIP_LEFT, "")] * left + [(abi.STRIP_RIGHT, "")] * right
        case {"type": "Prepend", "prepend": text} if _is_marker(text):
            return [(abi.PREPEND, text)]
        case {"type": "Replace", "pattern": {"String": " "}, "content": text} if _is_marker(text):
            return [(abi.REPLACE_BLANK, text)]
        case {"type": "Replace", "pattern": {"Regex": " {2,}"}, "content": text} if text == " " or _is_marker(text):
            return [(abi.REPLACE_BLANK_RUN, text)]
    raise Unsupported(f"no kernel covers this {part['type']} normalizer")


def _is_marker(text: str) -> bool:
    return len(text) == 1 and not text.isascii() and not text.isspace()


def _read_pre_tokenizers(parts: list[Part], blanks_gone: bool) -> Splitting:
    outer, rest = abi.WHOLE, parts
    if parts and parts[0]["type"] in _SPLITS_AT_SPACES:
        outer, rest = _SPLITS_AT_SPACES[parts[0]["type"]], parts[1:]
    elif parts and parts[0]["type"] == "Digits":
        outer, rest = abi.AT_DIGITS if parts[0]["individual_digits"] else abi.AT_DIGIT_RUNS, parts[1:]
    match rest:
        case []:
            return Splitting(outer)
        case [{"type": "Split", "pattern": {"String": " "}, "invert": False}] if blanks_gone:
            return Splitting(outer)
        case [{"type": "Metaspace", "replacement": marker, "prepend_scheme": scheme, "split": split}]:
            inner = Pattern(abi.AT_MARKERS if split else abi.WHOLE)
            if _is_marker(marker):
                return Splitting(outer, marker, _PREFIXES[scheme], inner)
        case [{"type": "ByteLevel", "add_prefix_space": prefixed, "use_regex": splits}]:
            marker, prefix = (" ", abi.ALWAYS) if prefixed else ("", abi.NEVER)
            return Splitting(outer, marker, prefix, Pattern(abi.GPT2 if splits else abi.WHOLE), True)
        case [{"type": "Split"} as split, {"type": "ByteLevel", "add_prefix_space": False, "use_regex": False}]:
            return Splitting(outer, inner=_read_pattern(split), byte_level=True)
    raise Unsupported(f"no kernel covers the pre-tokenizer {' + '.join(part['type'] for part in parts)}")


def _read_pattern(split: Part) -> Pattern:
    known = {_GPT2: Pattern(abi.GPT2)}
    for numbers, run in _NUMBERS.items():
        known[rf"{_CONTRACTIONS}|{_OPENER}\p{{L}}+|{numbers}|{_SYMBOLS}[\r\n]*|{_SPACES}"] = Pattern(abi.GPT4, run)
        for suffix in ("", f"{_CONTRACTIONS}?"):
            words = f"{_OPENER}{_UPPER}*{_LOWER}+{suffix}|{_OPENER}{_UPPER}+{_LOWER}*{suffix}"
            known[rf"{words}|{numbers}|{_SYMBOLS}[\r\n/]*|{_SPACES}"] = Pattern(abi.O200K, run, bool(suffix))
    # These patterns match every character, so isolating the matches and removing the rest come to the same.
    keeps_matches = split["behavior"] == "Isolated" or (split["behavior"] == "Removed" and split["invert"])
    expression = split["pattern"].get("Regex", "").replace("\r", r"\r").replace("\n", r"\n")
    if not keeps_matches or expression not in known:
        raise Unsupported(f"no kernel covers the Split pre-tokenizer with {split['pattern']}")
    return known[expression]


def _read_model(model: Any, splitting: Splitting) -> int:
    if isinstance(model, models.BPE):
        if model.dropout:
            raise Unsupported("BPE dropout is random")
        if model.continuing_subword_prefix or model.end_of_word_suffix:
            raise Unsupported("no kernel covers BPE with a subword prefix or an end-of-word suffix")
        return abi.BYTE_BPE if splitting.byte_level else abi.CHARACTER_BPE
    if splitting.byte_level:
        raise Unsupported(f"no kernel covers a byte-level {type(model).__name__} model")
    if isinstance(model, models.WordPiece):
        return abi.WORDPIECE
    if not isinstance(model, models.Unigram):
        raise Unsupported(f"no kernel covers the {type(model).__name__} model")
    if getattr(model, "alpha", None):
        raise Unsupported("Unigram sampling is random")
    return abi.UNIGRAM


def _read_added(backend: tokenizers.Tokenizer) -> list[Added]:
    added, normalizer = [], backend.normalizer
    for number, token in backend.get_added_tokens_decoder().items():
        flags = (
            abi.SWALLOWS_LEFT * token.lstrip
            | abi.SWALLOWS_RIGHT * token.rstrip
            | abi.SINGLE_WORD * token.single_word
            | abi.IGNORED * (token.special and backend.encode_special_tokens)
        )
        text = normalizer.normalize_str(token.content) if token.normalized and normalizer else token.content
        added.append(Added(text, number, abi.NORMALIZED_TOKENS if token.normalized else abi.RAW_TOKENS, flags))
    if len({(each.text, each.root) for each in added if each.text}) < len(added):
        raise Unsupported("an added token is empty or equal to another once it is normalized")
    for root in (abi.RAW_TOKENS, abi.NORMALIZED_TOKENS):
        rivals = [each for each in added if each.root == root]
        if any(each.flags & abi.SWALLOWS_RIGHT for each in rivals) and any(t.text[0].isspace() for t in rivals):
            raise Unsupported("an added token with rstrip can overlap one that starts with white space")
    return added
