"""Deciding where a pipeline's input may be cut.

A cut is sound if encoding the two sides apart gives the same as encoding them together. Only then may chunks be
cached by their raw bytes. Each rule is enabled only for the pipelines on which it is sound; with no rule, a chunk is
a whole row, which is slower and just as exact.
"""

import string
from collections.abc import Callable
from dataclasses import dataclass
from itertools import product

from arrowset.tokenizer.engine import abi
from arrowset.tokenizer.engine.recipe import Added, Recipe

_AT_BLANKS = abi.CUT_BEFORE_BLANKS | abi.CUT_BEFORE_LAST_BLANK
_AT_SPACES = _AT_BLANKS | abi.CUT_BEFORE_NEWLINES | abi.CUT_AFTER_LONE_NEWLINES
_AFTER_ALPHANUMERICS = abi.CUT_AFTER_LETTERS | abi.CUT_AT_PUNCTUATED_DIGITS
_AT_PUNCTUATION = _AFTER_ALPHANUMERICS | abi.CUT_BEFORE_LETTERS
_AT_LINES = _AT_BLANKS | abi.CUT_AFTER_LINES | _AFTER_ALPHANUMERICS | abi.CUT_AT_LETTERED_DIGITS
# For each split: its rules, and a punctuation character that it joins to letters.
_RULES = {
    abi.AT_SPACES: (_AT_SPACES, " "),
    abi.AT_PUNCTUATION: (_AT_SPACES | _AT_PUNCTUATION, " "),
    abi.AT_WORD_EDGES: (_AT_SPACES | _AT_PUNCTUATION, "_"),
    abi.AT_MARKERS: (_AT_BLANKS, " "),
    abi.GPT2: (_AT_SPACES | _AT_PUNCTUATION | abi.CUT_AT_LETTERED_DIGITS, "'"),
    abi.GPT4: (_AT_LINES, "'"),
    abi.O200K: (_AT_LINES, "'"),
}
_DIGIT_SPLITS = (abi.AT_DIGITS, abi.AT_DIGIT_RUNS)
_GRAPHIC = string.ascii_letters + string.digits + string.punctuation
_INNER_RULES = {
    abi.CUT_AFTER_LETTERS: (string.ascii_letters, string.punctuation),
    abi.CUT_BEFORE_LETTERS: (string.punctuation, string.ascii_letters),
}
_MOST_GLUED = 24  # For each rule. Every pair that is shielded slows the search for cuts.
_MADE_BY_NFC = set("K;`")  # The only ASCII characters that another character composes to.


@dataclass(frozen=True)
class Cutting:
    """The rules that hold, the punctuation character that they leave alone, and the strings that are never cut.

    `inner_rules` cut inside the model's words, where no token spans the gap. They keep the ids, but not the word ids.
    """

    rules: int
    inner_rules: int
    sticky: str
    shielded: list[str]
    hidden: bool  # Whether some added token is not among `shielded`, as it shows only in normalized text.


def plan_cuts(recipe: Recipe, normalize: Callable[[str], str], glued: set[str] | None) -> Cutting:
    """`glued` has the pairs that a token can span, of two ASCII characters or ending in a blank. None is every pair."""
    splitting = recipe.splitting
    by_digits = splitting.outer in _DIGIT_SPLITS
    split = splitting.inner.split if by_digits or splitting.outer == abi.WHOLE else splitting.outer
    rules, sticky = _RULES.get(split, (0, " "))
    hidden = [added for added in recipe.added if not _shows_in_raw_text(added, recipe)]
    shielded = [added.text for added in recipe.added if _shows_in_raw_text(added, recipe)]
    if recipe.joined and glued is not None and not hidden:
        before_blanks = [f"{pair[0]} " for pair in glued if pair[1] == recipe.blank]
        if len(before_blanks) <= (0 if recipe.maps else _MOST_GLUED):
            rules, shielded = abi.CUT_BEFORE_BLANKS, shielded + before_blanks
    if hidden:
        rules &= abi.CUT_BEFORE_BLANKS if all(_fits_between_blanks(added, recipe) for added in hidden) else 0
    if by_digits and splitting.prefix != abi.NEVER:
        rules = 0
    if splitting.marker and splitting.outer != abi.WHOLE and not by_digits:
        rules &= _AT_SPACES
    rules &= _rules_under_edits(recipe) & _rules_under_maps(normalize, split)
    inner_rules = 0
    if rules and glued is not None and not hidden and splitting.outer in (abi.WHOLE, abi.AT_SPACES):
        inner_rules, spanned = _inner_rules(normalize, glued)
        shielded += spanned
    if inner_rules:
        rules &= ~abi.CUT_AFTER_LONE_NEWLINES  # Only then does a chunk's first byte tell that it is inside a word.
    return Cutting(rules, inner_rules, sticky, shielded, bool(hidden))


def _inner_rules(normalize: Callable[[str], str], glued: set[str]) -> tuple[int, list[str]]:
    """The rules that few tokens reach across, and the pairs at which those do."""
    rules = 0
    shielded: list[str] = []
    normalized = {character: normalize(character) for character in _GRAPHIC}
    for rule, sides in _INNER_RULES.items():
        spanned = [left + right for left, right in product(*sides) if normalized[left] + normalized[right] in glued]
        if len(spanned) <= _MOST_GLUED:
            rules, shielded = rules | rule, shielded + spanned
    return rules, shielded


def _shows_in_raw_text(added: Added, recipe: Recipe) -> bool:
    """Whether the token can only match where the raw text spells it."""
    if added.root == abi.RAW_TOKENS or not recipe.steps:
        return True
    only_nfc = len(recipe.steps) == 1 and recipe.maps == [{"type": "NFC"}]
    return only_nfc and added.text.isascii() and not _MADE_BY_NFC & set(added.text)


def _fits_between_blanks(added: Added, recipe: Recipe) -> bool:
    """Whether neither the token nor what it looks at can reach across a cut before a blank."""
    body = added.text.lstrip(" " + recipe.blank)
    if added.flags & abi.SWALLOWS_RIGHT or (added.flags & abi.SINGLE_WORD and body != added.text):
        return False
    return not any(character.isspace() or character == recipe.blank for character in body)


def _rules_under_edits(recipe: Recipe) -> int:
    """Steps that work on the ends of the text, or on runs of blanks, need a solid character before each cut."""
    edits = [(step, text) for step, text in recipe.steps if step != abi.MAP]
    if not edits:
        return -1
    splitting = recipe.splitting
    replacements = {text for step, text in edits if step in (abi.REPLACE_BLANK, abi.REPLACE_BLANK_RUN)} - {" "}
    blank_still_parts = replacements <= {recipe.blank if recipe.joined else splitting.marker}
    if replacements and splitting.outer != abi.WHOLE:
        blank_still_parts &= splitting.outer == abi.AT_SPACES and splitting.inner.split == abi.AT_MARKERS
    return abi.CUT_BEFORE_BLANKS if blank_still_parts and not splitting.byte_level else 0


def _rules_under_maps(normalize: Callable[[str], str], split: int) -> int:
    """The rules read raw ASCII, so the normalizer must keep its kinds of character."""
    if normalize(" ") != " " or any(normalize(each) not in (each, each.lower()) for each in _GRAPHIC):
        return 0
    drops_spaces = split in (abi.AT_SPACES, abi.AT_PUNCTUATION, abi.AT_WORD_EDGES)
    if all(normalize(end).isspace() if drops_spaces else normalize(end) == end for end in ("\n", "\r", "\r\n")):
        return -1
    return _AT_BLANKS
