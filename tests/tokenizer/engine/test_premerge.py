"""Starting byte-level BPE from whole characters changes nothing, whatever the merges and their order."""

import random

import pytest
from tokenizers import Tokenizer, models, pre_tokenizers

from arrowset.tokenizer.engine import Engine
from tests.tokenizer.engine.checks import assert_same

_CHARACTERS = "a éжзกขเ中丸🙂"
_SPELLER = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)


def random_merges(rng, texts):
    """Merges of neighbours picked at random, so that many take parts of characters. Some are then out of order."""
    spelled = [" " + " ".join(_SPELLER.pre_tokenize_str(text)[0][0]) + " " for text in texts]
    merges = []
    for _ in range(rng.choice([20, 60, 150])):
        symbols = rng.choice(spelled).split()
        if len(symbols) > 1:
            at = rng.randrange(len(symbols) - 1)
            left, right = symbols[at : at + 2]
            merges.append((left, right))
            spelled = [text.replace(f" {left} {right} ", f" {left}{right} ") for text in spelled]
    for _ in range(rng.choice([0, 3, 30])):
        merges.insert(rng.randrange(len(merges)), merges.pop(rng.randrange(len(merges))))
    return list(dict.fromkeys(merges))


@pytest.mark.parametrize("seeds", [range(60), pytest.param(range(60, 1000), marks=pytest.mark.long)])
def test_random_merges(seeds):
    for seed in seeds:
        rng = random.Random(seed)
        characters = rng.sample(_CHARACTERS, rng.randint(2, 6))
        texts = ["".join(rng.choices(characters, k=rng.randint(1, 20))) for _ in range(60)]
        merges = random_merges(rng, texts)
        tokens = dict.fromkeys([*sorted(_SPELLER.alphabet()), *map("".join, merges)])
        tokenizer = Tokenizer(models.BPE({token: index for index, token in enumerate(tokens)}, merges))
        tokenizer.pre_tokenizer = _SPELLER
        assert_same(Engine(tokenizer, kernels=True), tokenizer, texts)
