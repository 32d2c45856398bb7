"""Every option of a call, in seeded combinations, against transformers."""

import itertools
import random

import pytest
from tokenizers import processors

from arrowset.errors import ArgumentError, TokenizerError
from arrowset.tokenizer import short
from arrowset.tokenizer.tokenizer import Tokenizer
from tests.tokenizer.oracles import BERT, GPT2, MODELS, ours, random_options, random_text, random_words, theirs

pytestmark = pytest.mark.filterwarnings("ignore:`max_length` is ignored")


@pytest.fixture(autouse=True, params=[0, 10**6], ids=["by layout", "by tokenizers"])
def route(request, monkeypatch):
    monkeypatch.setattr(short, "_MOST_CHARACTERS", request.param)


def random_inputs(rng, options):
    make = random_words if options.get("is_split_into_words") else random_text
    count = rng.choice([None, None, 1, 3, 5])
    sides = rng.choice([1, 2])
    return [make(rng) if count is None else [make(rng) for _ in range(count)] for _ in range(sides)]


def assert_same_rows(mine, expected, rng):
    for row, encoding in enumerate(expected.encodings):
        assert mine.word_ids(row) == encoding.word_ids
        assert mine.sequence_ids(row) == encoding.sequence_ids
        assert mine.tokens(row) == encoding.tokens
        assert mine[row].offsets == encoding.offsets
        index, side = rng.randrange(12), rng.randrange(encoding.n_sequences)
        for question in ("token_to_word", "token_to_chars"):
            assert getattr(mine, question)(row, index) == getattr(expected, question)(row, index), question
        for question in ("char_to_token", "char_to_word", "word_to_tokens"):
            assert getattr(mine, question)(row, index, side) == getattr(expected, question)(row, index, side), question
        assert mine[row].word_to_chars(index, side) == encoding.word_to_chars(index, side)


def compare_calls(mine, oracle, seeds):
    compared = 0
    for seed in seeds:
        rng = random.Random(seed)
        options = random_options(rng)
        inputs = random_inputs(rng, options)
        mine.truncation_side = oracle.truncation_side = rng.choice(["right", "right", "left"])
        try:
            expected = oracle(*inputs, **options, verbose=False)
        except BaseException as error:  # A panic in `tokenizers` is not an Exception.
            if "stride" not in str(error) or options.get("return_overflowing_tokens"):
                with pytest.raises((ArgumentError, TokenizerError)):
                    mine(*inputs, **options)
            continue
        else:
            result = mine(*inputs, **options)
            assert list(result.items()) == list(expected.items()), (seed, inputs, options)
            assert_same_rows(result, expected, rng)
            compared += 1
        finally:
            mine.truncation_side = oracle.truncation_side = "right"
    assert compared > len(seeds) / 2


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("cases", [150, pytest.param(3000, marks=pytest.mark.long)])
def test_calls_equal_those_of_transformers(name, cases):
    compare_calls(ours(name), theirs(name), range(cases))


@pytest.mark.parametrize("strategy", ["longest_first", "only_first", "only_second"])
def test_one_pair_is_truncated_as_in_a_batch(strategy):
    for first, second, max_length in itertools.product(range(1, 7), range(1, 7), range(10, 14)):
        texts, options = ("a " * first, "b " * second), {"truncation": strategy, "max_length": max_length}
        assert ours(BERT).encode(*texts, **options) == theirs(BERT).encode(*texts, **options)


END = [("<|endoftext|>", 50256), ("!", 0)]
PROCESSORS = {
    "bert": lambda: processors.BertProcessing(*END),
    "roberta with a prefix space": lambda: processors.RobertaProcessing(*END, add_prefix_space=True),
    "trimming": lambda: processors.ByteLevel(trim_offsets=True),
    "trimming, then a template": lambda: processors.Sequence(
        [processors.ByteLevel(trim_offsets=True), processors.TemplateProcessing("! $A", "! $A !:1 $B:1", END)]
    ),
    "a template with its own type ids": lambda: processors.TemplateProcessing(
        "$A:3 two:2", "$A:1 ! $B:0 two:2", [*END, {"id": "two", "ids": [1, 2], "tokens": ['"', "#"]}]
    ),
}


@pytest.mark.parametrize("kind", PROCESSORS)
def test_post_processors(kind):
    oracle = theirs(GPT2)
    original, oracle.backend_tokenizer.post_processor = oracle.backend_tokenizer.post_processor, PROCESSORS[kind]()
    try:
        compare_calls(Tokenizer(oracle), oracle, range(150))
    finally:
        oracle.backend_tokenizer.post_processor = original


@pytest.mark.parametrize("max_length", [3, 4, 5])
def test_a_pair_with_almost_no_room(max_length):
    texts = ["a b c", "a", ""], ["d e", "d e f", "d"]
    options = {"truncation": True, "max_length": max_length, "return_overflowing_tokens": True, "padding": True}
    assert dict(ours(BERT)(*texts, **options)) == dict(theirs(BERT)(*texts, **options))


@pytest.mark.parametrize("kind", ["np", "pt"])
@pytest.mark.parametrize("text", ["one text", ["a short one", "and a rather longer one"]])
@pytest.mark.parametrize("extra", ["return_attention_mask", "return_offsets_mapping", "return_length"])
def test_tensors(kind, text, extra):
    options = {"padding": True, extra: True, "return_tensors": kind}
    mine, expected = ours(BERT)(text, **options), theirs(BERT)(text, **options)
    assert list(mine) == list(expected)
    for key, value in expected.items():
        assert (type(mine[key]), mine[key].dtype, mine[key].tolist()) == (type(value), value.dtype, value.tolist())


def test_uneven_rows_are_an_array_of_arrays_but_no_tensor():
    rows = ours(BERT)(["a", "b c"], return_tensors="np")["input_ids"]
    assert rows.dtype == object
    assert [row.tolist() for row in rows] == theirs(BERT)(["a", "b c"])["input_ids"]
    with pytest.raises(ValueError, match="padding=True"):
        ours(BERT)(["a", "b c"], return_tensors="pt")


@pytest.mark.parametrize(
    "arguments",
    [
        {"text": [("a b", "c"), ("d", "e f")]},
        {"text": [(["a", "b"], ["c"])], "is_split_into_words": True},
        {"text": ("a", "b")},
        {"text": ["a b c d"], "text_target": ["e f g h"], "truncation": True, "max_length": 4},
        {"text": "a b c d", "text_target": "e f g h", "truncation": True, "max_length": 4, "max_target_length": 3},
        {"text_target": "e f"},
        {"text": ["a [SEP] b"], "split_special_tokens": True},
        {"text": "a b c " * 300, "truncation": True},
        {"text": "a", "padding": "max_length", "max_length": 8},
    ],
)
def test_other_forms_of_a_call(arguments):
    assert dict(ours(BERT)(**arguments)) == dict(theirs(BERT)(**arguments))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"text": None}, "no text"),
        ({"text": 7}, "got int"),
        ({"text": ["a", 7]}, "takes strings"),
        ({"text": "a", "text_pair": ["b"]}, "takes strings"),
        ({"text": ["a", 7], "is_split_into_words": True}, "lists of words"),
        ({"text": [["a", "b", "c"]]}, "takes strings"),
        ({"text": [["a"], "b"], "is_split_into_words": True}, "lists of words"),
        ({"text": ["a"], "text_pair": ["b", "c"]}, "has 1 rows"),
        ({"text": "a", "padding": "yes"}, "'longest', 'max_length'"),
        ({"text": "a", "truncation": "left"}, "'only_first'"),
        ({"text": "a", "padding": True, "padding_side": "up"}, "'left', 'right'"),
        ({"text": "a", "max_length": -1}, "whole number"),
        ({"text": "a", "max_length": 1}, "2 special tokens"),
        ({"text": "a", "return_tensors": "torch"}, "'np', 'pt'"),
        ({"text": ["a", None], "return_tensors": "np"}, "Text 1 is None"),
        ({"text": ["a", "a b c d"], "text_pair": ["a", "b"], "truncation": "only_second", "max_length": 6}, "Row 1"),
        ({"text": "a b c d", "max_length": 4, "stride": 2, "return_overflowing_tokens": True}, "never advance"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(ValueError, match=message):
        ours(BERT)(**arguments)


def test_none_in_a_batch_gives_none():
    result = ours(BERT)(["a", None, "b c"], padding=True, return_offsets_mapping=True, return_length=True)
    expected = theirs(BERT)(["a", "b c"], padding=True, return_offsets_mapping=True, return_length=True)
    assert dict(result) == {key: [rows[0], None, rows[1]] for key, rows in expected.items()}
    assert ours(BERT)(["a", "a"], ["b", None])["input_ids"] == [theirs(BERT).encode("a", "b"), None]


def test_an_empty_batch():
    result = ours(BERT)([], padding=True, truncation=True, return_overflowing_tokens=True)
    assert list(result.values()) == [[]] * 4
