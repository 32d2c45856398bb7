"""The rest of `Tokenizer` and its result: look-ups, padding, changes, copies, threads and forks."""

import copy
import multiprocessing
import pickle
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pytest
import tokenizers

from arrowset.cache.fingerprint import fingerprint
from arrowset.errors import TokenizerError
from arrowset.tokenizer import ragged
from arrowset.tokenizer.tokenizer import Tokenizer
from tests.tokenizer.oracles import BERT, GPT2, MODELS, ROBERTA, T5, ours, random_text, theirs

TEXTS = [random_text(random.Random(seed)) for seed in range(60)]


@pytest.mark.parametrize("name", MODELS)
def test_single_texts(name):
    mine, oracle = ours(name), theirs(name)
    for text in TEXTS:
        for options in ({}, {"add_special_tokens": False}, {"text_pair": "b", "truncation": True, "max_length": 9}):
            assert mine.encode(text, **options) == oracle.encode(text, **options)
        tokens, ids = oracle.tokenize(text), oracle.encode(text)
        assert mine.tokenize(text) == tokens
        assert mine.tokenize(text, "b", True) == oracle.tokenize(text, "b", True)
        assert mine.convert_tokens_to_ids(tokens) == oracle.convert_tokens_to_ids(tokens)
        assert mine.convert_tokens_to_string(tokens) == oracle.convert_tokens_to_string(tokens)
        assert mine.convert_ids_to_tokens(ids, True) == oracle.convert_ids_to_tokens(ids, True)
        assert mine.decode(np.array(ids, int), clean_up_tokenization_spaces=True) == oracle.decode(
            ids, clean_up_tokenization_spaces=True
        )
    assert mine.num_special_tokens_to_add(True) == oracle.num_special_tokens_to_add(True)


def test_decoding_takes_one_id_a_row_or_rows():
    for ids in (1037, [], [1037, 1038], [[1037], [1038, 1039]], np.array([[1037], [1038]])):
        assert ours(BERT).decode(ids) == theirs(BERT).decode(ids)
    with pytest.raises(TokenizerError, match="-100"):
        ours(BERT).decode([1037, -100])


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"padding": "max_length", "max_length": 30, "padding_side": "left"},
        {"pad_to_multiple_of": 8, "return_tensors": "np"},
        {"padding": False},
        {"return_attention_mask": False, "return_tensors": "pt"},
    ],
)
def test_pad(options):
    def lists(result):
        return {
            key: (type(value), value if isinstance(value, list | int) else value.tolist())
            for key, value in result.items()
        }

    batch = dict(theirs(BERT)(TEXTS[:5], return_special_tokens_mask=True, return_attention_mask=False), label=[0] * 5)
    rows = [{key: values[row] for key, values in batch.items()} for row in range(5)]
    for inputs in (batch, rows, dict(theirs(BERT)(TEXTS[0]))):
        assert lists(ours(BERT).pad(inputs, **options)) == lists(theirs(BERT).pad(copy.deepcopy(inputs), **options))


@pytest.mark.parametrize(
    ("collator", "labels"),
    [
        ("DataCollatorWithPadding", lambda ids: {"label": 0.5}),
        ("DataCollatorForLanguageModeling", lambda ids: {}),
        ("DataCollatorForTokenClassification", lambda ids: {"labels": [1] * len(ids)}),
        ("DataCollatorForSeq2Seq", lambda ids: {"labels": ids[:3]}),
    ],
)
def test_the_collators_of_transformers(collator, labels):
    import torch
    import transformers

    batches = []
    for tokenizer in (ours(BERT), theirs(BERT)):
        torch.manual_seed(0)
        rows = [{**row, **labels(row["input_ids"])} for row in map(tokenizer, TEXTS[:8])]
        batch = getattr(transformers, collator)(tokenizer)(rows).to("cpu")
        batches.append({key: (value.dtype, value.tolist()) for key, value in batch.items()})
    assert batches[0] == batches[1]


def test_the_result_is_a_mapping_that_stays_arrow_until_read():
    result = ours(BERT)(pa.array(["a b", "c"]), return_offsets_mapping=True)
    assert result.pop("offset_mapping") == [[(0, 0), (0, 1), (2, 3), (0, 0)], [(0, 0), (0, 1), (0, 0)]]
    result["label"] = [0, 1]
    result.input_ids[0][0] = 7
    columns = result.arrow_columns()
    assert list(columns) == ["input_ids", "token_type_ids", "attention_mask", "label"]
    assert columns["input_ids"] == [[7, 1037, 1038, 102], [101, 1039, 102]]
    assert columns["attention_mask"] == pa.array([[1] * 4, [1] * 3], pa.list_(pa.int8()))
    assert {**result} == result.data == result.copy() == pickle.loads(pickle.dumps(result))
    assert list({"x": 1} | result | {"y": 2}) == ["x", *result, "y"]
    assert result.word_ids(-1) == [None, 0, None]
    assert not hasattr(result, "length")


@pytest.mark.parametrize(
    "make",
    [
        np.array,
        pa.array,
        lambda texts: pa.array(texts).dictionary_encode(),
        lambda texts: pa.array(["x", *texts], pa.string_view())[1:],
        lambda texts: pa.chunked_array([texts[:3], [], texts[3:]], pa.string()),
        lambda texts: pa.array(texts).to_pandas(),
    ],
)
def test_arrays_of_texts(make):
    texts = [text.replace("\0", "") for text in TEXTS]
    assert ours(GPT2)(make(texts)) == ours(GPT2)(texts)


def test_a_column_past_the_reach_of_arrow_offsets_is_chunked(monkeypatch):
    monkeypatch.setattr(ragged, "MAX_OFFSET", 100)
    ids = ours(GPT2)([*TEXTS, None]).arrow_columns()["input_ids"]
    assert ids.num_chunks > 2
    assert ids.to_pylist() == [*theirs(GPT2)(TEXTS)["input_ids"], None]


def test_changes_take_effect_and_reach_no_other_tokenizer():
    mine, oracle = copy.deepcopy(ours(GPT2)), copy.deepcopy(theirs(GPT2))
    texts = ["a newword <x>[PAD]", "b"]
    before = dict(mine(texts, padding=True))
    for tokenizer in (mine, oracle):
        assert tokenizer.add_special_tokens({"pad_token": "[PAD]", "additional_special_tokens": ["<x>"]}) == 2
        assert tokenizer.add_tokens("newword") == 1
        tokenizer.padding_side = "left"
        tokenizer.bos_token_id = 0
    assert dict(mine(texts, padding=True)) == dict(oracle(texts, padding=True))
    assert (mine.all_special_tokens, len(mine)) == (oracle.all_special_tokens, len(oracle))
    assert dict(ours(GPT2)(texts, padding=True)) == before
    mine.pad_token = None
    with pytest.raises(TokenizerError, match="pad_token = "):
        mine(texts, padding=True)


@pytest.mark.parametrize("name", [ROBERTA, T5])
def test_fingerprints_survive_use_and_pickling(name):
    first = Tokenizer(theirs(name))
    before = fingerprint(first)
    for tokenizer in (theirs(name), first):
        tokenizer(TEXTS, padding=True, truncation=True, max_length=8)
    restored = pickle.loads(pickle.dumps(first))
    assert fingerprint(first) == fingerprint(Tokenizer(theirs(name))) == fingerprint(restored) == before
    assert restored.backend_tokenizer.to_str() == first.backend_tokenizer.to_str()
    assert restored(TEXTS) == first(TEXTS)
    restored.padding_side = "left"
    assert fingerprint(restored) != before


def test_with_dropout_words_and_offsets_belong_to_the_ids():
    backend = ours(GPT2).backend_tokenizer
    backend.model.dropout = 0.5
    tokenizer, text = Tokenizer(backend), "unbelievably quick foxes"
    assert tokenizer.path == "tokenizers"
    assert isinstance(tokenizer.backend_tokenizer, tokenizers.Tokenizer)
    for result in [tokenizer(text) for _ in range(10)]:
        assert [text[start:end] for start, end in result[0].offsets] == list(map(tokenizer.decode, result.input_ids))


def test_a_unigram_model_that_samples_still_does_in_every_copy():
    backend = tokenizers.Tokenizer(tokenizers.models.Unigram([("?", 0.0), ("a", -1.0), ("aa", -1.5)], 0, False))
    fixed = Tokenizer(backend)
    backend.model.alpha = 0.1
    tokenizer = Tokenizer(backend)
    assert fingerprint(tokenizer) != fingerprint(fixed)
    for each in (tokenizer, pickle.loads(pickle.dumps(tokenizer)), Tokenizer(tokenizer.backend_tokenizer)):
        result = each(["a" * 8] * 100)
        assert len(set(map(tuple, result.input_ids))) > 1
        assert [[end - start for start, end in row.offsets] for row in result.encodings] == result.input_ids
    assert fixed(["a" * 8] * 100).input_ids == [[2] * 4] * 100


def test_an_answer_may_be_changed_without_changing_the_next():
    result = ours(BERT)(TEXTS)
    result[1].ids.clear()
    result.word_ids(1).clear()
    assert (result[1].ids, result.word_ids(1)) == (result.input_ids[1], theirs(BERT)(TEXTS).word_ids(1))


def _encode(max_length):
    return dict(ours(BERT)(TEXTS, truncation=True, max_length=max_length, padding=True))


@pytest.mark.filterwarnings("ignore:.*fork")
def test_threads_and_forks_share_a_tokenizer():
    lengths = list(range(4, 100))
    expected = list(map(_encode, lengths))
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(_encode, lengths)) == expected
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.map_async(_encode, lengths[:3]).get(60) == expected[:3]
