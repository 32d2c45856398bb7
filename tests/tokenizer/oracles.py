"""The transformers tokenizers that ours are compared with, and seeded texts and options to compare them on."""

from functools import cache

from arrowset.tokenizer.tokenizer import Tokenizer

BERT = "distilbert/distilbert-base-uncased"
GPT2 = "openai-community/gpt2"
ROBERTA = "FacebookAI/roberta-base"
T5 = "google-t5/t5-small"
MODELS = [
    BERT,
    "google-bert/bert-base-cased",
    "google-bert/bert-base-multilingual-cased",
    GPT2,
    ROBERTA,
    "HuggingFaceTB/SmolLM2-135M-Instruct",
    "answerdotai/ModernBERT-base",
    T5,
    "FacebookAI/xlm-roberta-base",
]

_SAMPLE = (
    "the quick brown foxes aren't unbelievably 12345 3.14 ... ?! (a) Hello WORLD naïve e\u0301 İ ß ﬁ ① Ġ ▁ "
    "日本語 中文字 हिन्दी ไทยไทย 🙂 👩\u200d👧 \U000e0041 \ufffd \x00 \x1c \u200b "
    "<mask> [MASK] [SEP] </s> <|endoftext|> <extra_id_1> <|im_end|>"
)
_WORDS = _SAMPLE.split(" ")
_GAPS = [" "] * 8 + ["", "", "  ", "\n", "\t ", "\xa0", "\u3000", "     "]


@cache
def theirs(name):
    """The transformers tokenizer, with a padding token. Do not leave it changed."""
    from transformers import AutoTokenizer

    return _with_pad_token(AutoTokenizer.from_pretrained(name))


@cache
def ours(name):
    """Our tokenizer, with a padding token. Do not leave it changed."""
    return _with_pad_token(Tokenizer.from_pretrained(name))


def _with_pad_token(tokenizer):
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    return tokenizer


def random_words(rng):
    return rng.choices(_WORDS, k=rng.choice([0, 1, 2, 4, 7, 12]))


def random_text(rng):
    return rng.choice(["", "", " "]) + "".join(word + rng.choice(_GAPS) for word in random_words(rng))


def random_options(rng):
    """Options of a call, each left out about half the time."""
    choices = {
        "add_special_tokens": [False, True],
        "padding": [True, "longest", "max_length", False],
        "truncation": [True, True, "longest_first", "only_first", "only_second", False],
        "stride": [0, 1, 2],
        "is_split_into_words": [False, True],
        "pad_to_multiple_of": [None, 2, 4],
        "padding_side": ["left", "right"],
        "return_token_type_ids": [False, True, True],
        "return_attention_mask": [False, True],
        "return_overflowing_tokens": [True],
        "return_special_tokens_mask": [True],
        "return_offsets_mapping": [True],
        "return_length": [False, True],
    }
    options = {name: rng.choice(values) for name, values in choices.items() if rng.random() < 0.5}
    return options | ({"max_length": rng.choice([12, 13, 16, 24, 40])} if rng.random() < 0.85 else {})
