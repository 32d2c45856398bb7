"""Tokenizers of every family, and seeded text that is hard to tokenize."""

import base64
import json
import random
from functools import cache
from pydoc_data.topics import topics

from huggingface_hub import hf_hub_download
from tokenizers import Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers, trainers

from tests.tokenizer.oracles import T5

CONTRACTIONS = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
LLAMA3 = CONTRACTIONS + r"|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
QWEN = LLAMA3.replace("{1,3}", "")
O200K = (
    r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+" + CONTRACTIONS + "?|"
    r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*" + CONTRACTIONS + "?|"
    r"\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
TEKKEN = O200K.replace(CONTRACTIONS + "?", "").replace("{1,3}", "")
BYTE_TOKENS = [f"<0x{byte:02X}>" for byte in range(256)]
STAND_INS = ["llama3", "qwen", "o200k", "llama2", "llama2-legacy", "gemma", "whitespace-bpe", "unigram"]

_SPACES = [" "] * 12 + ["\n"] * 4 + ["  ", "   ", "\r\n", "\n\n", *"\t\r\v\f\x85\xa0\u1680\u2003\u2028\u202f\u3000"]
_ASCII = "the The camelCase unbelievably a b s I 1 23 4567 's 'T 're 'LL 've 'd 'm ' _ / . , ... = < > ?! -- ## ; ` |"
_SCRIPTS = (
    "naïve e\u0301 É İ ı ß ſ 'ſ ǅ ʰ ª º ² ½ ① ٣ Ⅷ ﬁ ﷺ ㈱ Ａ ｶﾞ ™ © … — “ ” « ´ ¨ Ġ ▁ ▁▁ "
    "\u212a \u037e Σ ς привет Мир 日本語 中 文字 。 ， "
    "が か\u3099 한국어 \u1112\u1161\u11ab \u1100 \u1161 ㄱ ㅏ "
    "हिन्दी क\u093c \u0958 ्र কো ক\u09c7\u09be ไทย น้ำ \u0e33 مَرْحَبًا \u0600 "
    "🙂 👩\u200d👧 👍🏽 ❤\ufe0f 🇫🇷 \U000e0041 \U0001d160 \U0002f800 \U0010ffff \ue000 \u0378"
)
_ODD = "\x00\x01\x04\x1c\x7f\x9f\xad\u200b\u200c\u200d\ufeff\ufffd\u0301\u0323\u0338\u0344\u0f73"
_ODD += "\u094d\u0941\u302e\U0001d165"
_WORDS = [*_ASCII.split(" ") * 4, *_SCRIPTS.split(" "), *_ODD]


def tricky_text(rng, extra=()):
    """Words, odd spaces, marks, controls, code points from all of Unicode, and some of the strings in `extra`."""
    pieces = []
    for _ in range(rng.choice([0, 1, 2, 3, 5, 8, 20, 60])):
        draw = rng.random()
        if draw < 0.33:
            pieces.append(rng.choice(_SPACES))
        elif draw < 0.43 and extra:
            pieces.append(rng.choice(extra))
        elif draw < 0.97:
            pieces.append(rng.choice(_WORDS))
        else:
            code = rng.randrange(rng.choice([0x800, 0x3400, 0x11000, 0x110000]))
            pieces.append("" if 0xD800 <= code < 0xE000 else chr(code))
    return "".join(pieces)


def tricky_texts(seed, count, tokenizer=None):
    """`count` texts, with the added tokens of `tokenizer` inside them."""
    rng = random.Random(seed)
    added = [token.content for token in tokenizer.get_added_tokens_decoder().values()] if tokenizer else []
    return [tricky_text(rng, added + [token[:-1] for token in added[:3]]) for _ in range(count)]


def training_text():
    """Some of Python's own manual, and some tricky text."""
    return [*"\n".join(topics.values())[:60_000].split("\n\n"), *tricky_texts(0, 600)]


def precompiled():
    """The normalizer of T5."""
    with open(hf_hub_download(T5, "tokenizer.json"), encoding="utf-8") as file:
        return normalizers.Precompiled(base64.b64decode(json.load(file)["normalizer"]["precompiled_charsmap"]))


def by_pattern(pattern):
    """The pre-tokenizer of a byte-level BPE that brings its own regular expression."""
    split = pre_tokenizers.Split(Regex(pattern), "isolated")
    return pre_tokenizers.Sequence([split, pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)])


@cache
def stand_in(family):
    """A small tokenizer with the pipeline of a family in STAND_INS. Do not leave it changed."""
    return train(family, training_text(), 1500)


def train(family, texts, size):
    """A tokenizer of `size` tokens with the pipeline of a family in STAND_INS."""
    options = {"vocab_size": size, "show_progress": False, "special_tokens": ["<unk>", "<s>", "</s>", "<pad>"]}
    if family in ("llama3", "qwen", "o200k"):
        tokenizer = Tokenizer(models.BPE(ignore_merges=family != "qwen"))
        tokenizer.normalizer = normalizers.NFC() if family == "qwen" else None
        tokenizer.pre_tokenizer = by_pattern({"llama3": LLAMA3, "qwen": QWEN, "o200k": O200K}[family])
        tokenizer.decoder = decoders.ByteLevel()
        trainer = trainers.BpeTrainer(initial_alphabet=pre_tokenizers.ByteLevel.alphabet(), **options)
    elif family == "unigram":
        tokenizer = Tokenizer(models.Unigram())
        tokenizer.normalizer, tokenizer.pre_tokenizer = normalizers.NFKC(), pre_tokenizers.Metaspace()
        tokenizer.decoder = decoders.Metaspace()
        trainer = trainers.UnigramTrainer(unk_token="<unk>", **options)
    elif family == "whitespace-bpe":
        tokenizer = Tokenizer(models.BPE(unk_token="<unk>"))
        tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
        trainer = trainers.BpeTrainer(**options)
    else:
        return _sentencepiece(family, texts, options)
    tokenizer.train_from_iterator(texts, trainer)
    return tokenizer


def _sentencepiece(family, texts, options):
    """It is trained on words and used on whole texts, as SentencePiece's are."""
    tokenizer = Tokenizer(models.BPE(unk_token="<unk>", fuse_unk=True, byte_fallback=True))
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
    tokenizer.train_from_iterator(texts, trainers.BpeTrainer(limit_alphabet=options["vocab_size"] // 8, **options))
    state = json.loads(tokenizer.to_str())
    vocabulary = state["model"]["vocab"]
    for token in [*BYTE_TOKENS, "▁▁", "▁▁▁▁"]:
        vocabulary.setdefault(token, len(vocabulary))
    state["model"]["merges"] += [["▁", "▁"], ["▁▁", "▁▁"]]
    tokenizer = Tokenizer.from_str(json.dumps(state))
    blanks = normalizers.Replace(" ", "▁")
    tokenizer.normalizer, tokenizer.pre_tokenizer = {
        "llama2": (None, pre_tokenizers.Metaspace(prepend_scheme="first", split=False)),
        "llama2-legacy": (normalizers.Sequence([normalizers.Prepend("▁"), blanks]), None),
        "gemma": (blanks, pre_tokenizers.Split(" ", "merged_with_previous")),
    }[family]
    tokenizer.decoder = decoders.Sequence([decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse()])
    return tokenizer
