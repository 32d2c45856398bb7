"""Random combinations of normalizers, pre-tokenizers, models and added tokens are exact, or are refused."""

import json
import random
from functools import cache

import pytest
from tokenizers import AddedToken, Regex, Tokenizer, models, normalizers, pre_tokenizers, trainers

from arrowset.tokenizer.engine import Engine
from tests.tokenizer import samples
from tests.tokenizer.engine.checks import assert_same, backend_of
from tests.tokenizer.oracles import BERT, T5

_ADDED = [
    "<mask>",
    "<s>",
    "<s> <s>",
    "[X]",
    "The",
    "a.b",
    "b s",
    "  ",
    "\n",
    "\n\n",
    "1",
    "é",
    "中",
    "▁a",
    " a",
    "s'",
    "K;",
]
precompiled = cache(samples.precompiled)


def random_normalizer(rng):
    flags = [rng.random() < 0.6 for _ in range(4)]
    maps = [
        *[[]] * 5,
        [normalizers.NFC()],
        [normalizers.NFKC()],
        [normalizers.NFKD()],
        [normalizers.Lowercase()],
        [normalizers.NFD(), normalizers.StripAccents(), normalizers.Lowercase()],
        [normalizers.Nmt(), normalizers.NFKC()],
        [normalizers.BertNormalizer(*flags)],
        [precompiled()],
        [precompiled(), normalizers.Lowercase()],
    ]
    edits = [
        *[[]] * 8,
        [normalizers.Replace(" ", "▁")],
        [normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")],
        [normalizers.Prepend("▁")],
        [normalizers.Replace(Regex(" {2,}"), " ")],
        [normalizers.Strip(left=False, right=True), normalizers.Replace(Regex(" {2,}"), "▁")],
        [normalizers.Strip()],
    ]
    parts = [normalizers.Strip()] * (rng.random() < 0.05) + rng.choice(maps) + rng.choice(edits)
    return normalizers.Sequence(parts) if parts else None


def random_pre_tokenizer(rng, byte_level):
    outer = [
        *[[]] * 8,
        [pre_tokenizers.WhitespaceSplit()],
        [pre_tokenizers.Whitespace()],
        [pre_tokenizers.BertPreTokenizer()],
        [pre_tokenizers.Digits(individual_digits=rng.random() < 0.5)],
    ]
    if byte_level:
        patterns = [samples.LLAMA3, samples.QWEN, samples.O200K, samples.TEKKEN]
        plain = pre_tokenizers.ByteLevel(add_prefix_space=rng.random() < 0.5, use_regex=rng.random() < 0.9)
        inner = list(samples.by_pattern(rng.choice(patterns))) if rng.random() < 0.6 else [plain]
    else:
        scheme = rng.choice(["always", "always", "first", "never"])
        inner = [pre_tokenizers.Metaspace(prepend_scheme=scheme, split=rng.random() < 0.6)] * (rng.random() < 0.6)
    return pre_tokenizers.Sequence(rng.choice(outer) + inner)


@cache
def merging_anything(byte_level):
    """A BPE trained on unsplit text, whose merges cross any cut that is not sound."""
    tokenizer = Tokenizer(models.BPE())
    whole = pre_tokenizers.ByteLevel(use_regex=False) if byte_level else pre_tokenizers.Metaspace(split=False)
    tokenizer.pre_tokenizer = whole
    trainer = trainers.BpeTrainer(vocab_size=1200, show_progress=False, special_tokens=["<unk>"], limit_alphabet=240)
    tokenizer.train_from_iterator(samples.tricky_texts(3, 1500), trainer)
    return json.loads(tokenizer.to_str())["model"]


@cache
def state_of(family):
    return json.loads(samples.stand_in(family).to_str())["model"]


def random_model(rng, byte_level):
    kind = "bpe" if byte_level else rng.choice(["bpe", "bpe", "unigram", "wordpiece"])
    if kind == "wordpiece":
        return backend_of(BERT).model
    some_bytes = rng.choice([[], samples.BYTE_TOKENS, samples.BYTE_TOKENS[:0xC4]])
    if kind == "unigram" and rng.random() < 0.4:
        return backend_of(T5).model
    if kind == "unigram":
        vocabulary = [tuple(entry) for entry in state_of("unigram")["vocab"]] + [(t, -20.0) for t in some_bytes]
        return models.Unigram(vocabulary, 0, rng.random() < 0.5)
    state = merging_anything(byte_level) if rng.random() < 0.6 else state_of("llama3" if byte_level else "llama2")
    if not byte_level and rng.random() < 0.6:  # As in SentencePiece, few merges join letters to punctuation.
        merges = [
            pair for pair in state["merges"] if pair[0][-1].isalpha() == pair[1][0].isalpha() or rng.random() < 0.1
        ]
        state = state | {"merges": merges}
    vocabulary = dict(state["vocab"])
    for token in some_bytes:
        vocabulary.setdefault(token, len(vocabulary))
    options = {"unk_token": "<unk>"} if rng.random() < 0.7 else {}
    options |= {name: not byte_level and rng.random() < 0.5 for name in ("fuse_unk", "byte_fallback")}
    return models.BPE(vocabulary, list(map(tuple, state["merges"])), ignore_merges=rng.random() < 0.2, **options)


def random_tokenizer(rng):
    byte_level = rng.random() < 0.45
    tokenizer = Tokenizer(random_model(rng, byte_level))
    tokenizer.normalizer = random_normalizer(rng)
    tokenizer.pre_tokenizer = random_pre_tokenizer(rng, byte_level)
    for content in rng.sample(_ADDED, rng.choice([0, 1, 1, 2, 4])):
        flags = {name: rng.random() < 0.3 for name in ("lstrip", "rstrip", "single_word", "normalized", "special")}
        flags["normalized"] &= not content.isspace()
        tokenizer.add_tokens([AddedToken(content, **flags)])
    tokenizer.encode_special_tokens = rng.random() < 0.2
    return tokenizer


@pytest.mark.parametrize("seeds", [range(100), pytest.param(range(100, 4000), marks=pytest.mark.long)])
def test_random_pipelines(seeds):
    covered = 0
    for seed in seeds:
        tokenizer = random_tokenizer(random.Random(seed))
        engine = Engine(tokenizer, kernels=True)
        if engine.path != "tokenizers":
            covered += 1
            assert_same(engine, tokenizer, samples.tricky_texts(seed, 120, tokenizer))
    assert covered > 0.7 * len(seeds)
