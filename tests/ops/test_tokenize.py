"""`Dataset.tokenize`, and `map` with our tokenizer, against `datasets` with transformers."""

import json
import os
import random
from pathlib import Path

import pyarrow as pa
import pytest

import arrowset
from arrowset import Dataset
from arrowset.errors import TokenizerError
from arrowset.ops import tokenize
from arrowset.table.view import View
from arrowset.tokenizer.plan import Options
from tests.tokenizer.oracles import BERT, GPT2, ROBERTA, T5, ours, random_options, random_text, random_words, theirs

pytestmark = pytest.mark.filterwarnings("ignore:`max_length` is ignored")

TEXTS = [random_text(random.Random(seed)) for seed in range(50)]


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(tokenize, "_BATCH_BYTES", 800)


def on_disk(columns, folder):
    Dataset.from_dict(columns).save_to_disk(folder)
    return arrowset.load_from_disk(folder)


@pytest.mark.parametrize("name", [BERT, ROBERTA])
@pytest.mark.parametrize("seed", range(25))
def test_many_batches_give_what_one_call_of_transformers_gives(name, seed, small_batches, tmp_path):
    rng = random.Random(seed)
    options = random_options(rng) | {"stride": 1, "max_length": 24}
    options["truncation"] = bool(options.get("truncation"))
    make = random_words if options.get("is_split_into_words") else random_text
    columns = {"a": [make(rng) for _ in range(40)], "id": list(range(40)), "b": [make(rng) for _ in range(40)]}
    dataset = (on_disk(columns, tmp_path) if seed % 2 else Dataset.from_dict(columns)).shuffle(seed)
    source, names = dataset[:], ["a", "b"][: rng.choice([1, 2])]
    try:
        expected = dict(theirs(name)(*(source[each] for each in names), **options))
    except BaseException as error:  # A panic in `tokenizers` is not an Exception.
        assert "stride" in str(error)
        expected = dict(theirs(name)(*(source[each] for each in names), **(options := options | {"stride": 0})))
    if "offset_mapping" in expected:
        expected["offset_mapping"] = [list(map(list, row)) for row in expected["offset_mapping"]]
    rows = expected.get("overflow_to_sample_mapping", range(40))
    kept = {key: [source[key][row] for row in rows] for key in ("id", "b")}

    result = dataset.tokenize(ours(name), *names, remove_columns="a", **options)
    assert list(result[:].items()) == list((kept | expected).items())


@pytest.mark.skipif("XQUAD_DIR" not in os.environ, reason="XQUAD_DIR does not name the folder of XQuAD")
@pytest.mark.parametrize("name", [BERT, ROBERTA, T5])
def test_question_answering_on_xquad(name):
    files = sorted(Path(os.environ["XQUAD_DIR"]).glob("xquad.*.json"))
    articles = [article for file in files for article in json.loads(file.read_bytes())["data"][::3]]
    paragraphs = [paragraph for article in articles for paragraph in article["paragraphs"]]
    columns = {
        "q": [each["qas"][0]["question"][:60] for each in paragraphs],
        "c": [each["context"] for each in paragraphs],
    }
    options = {"padding": "max_length", "truncation": "only_second", "max_length": 256, "stride": 32}
    options |= {"return_overflowing_tokens": True, "return_offsets_mapping": True}
    expected = theirs(name)(*columns.values(), **options, return_tensors="np")
    result = Dataset.from_dict(columns).tokenize(ours(name), "q", "c", remove_columns=["q", "c"], **options)
    assert result[:] == {key: values.tolist() for key, values in expected.items()}


def test_features_are_those_of_datasets(hf):
    options = {"return_offsets_mapping": True, "return_special_tokens_mask": True, "return_length": True}
    options["return_overflowing_tokens"] = True
    expected = hf.Dataset.from_dict({"text": TEXTS}).map(lambda b: theirs(BERT)(b["text"], **options), batched=True)
    dataset = Dataset.from_dict({"text": TEXTS})
    mapped = dataset.map(lambda batch: ours(BERT)(batch["text"], **options), batched=True)
    in_pairs = dataset.map(lambda batch: ours(BERT)(batch["text"], **options), batched=True, batch_size=2)
    assert in_pairs.features == mapped.features
    for result in (dataset.tokenize(BERT, **options), mapped):
        assert result.features.to_dict() == expected.features.to_dict()
        assert result[:] == expected[:]
    assert dataset.select([]).tokenize(BERT, **options).features == mapped.features


def test_a_row_wise_map_and_a_column():
    dataset, expected = Dataset.from_dict({"text": TEXTS}), dict(theirs(GPT2)(TEXTS))
    assert dataset.map(lambda row: ours(GPT2)(row["text"]), remove_columns="text")[:] == expected
    assert ours(GPT2)(dataset["text"]) == expected


def test_every_kind_of_tokenizer_argument(tmp_path):
    ours(GPT2).save(tmp_path)
    dataset, expected = Dataset.from_dict({"text": TEXTS}), theirs(GPT2)(TEXTS)["input_ids"]
    for tokenizer in (GPT2, tmp_path, str(tmp_path / "tokenizer.json"), theirs(GPT2), theirs(GPT2).backend_tokenizer):
        assert dataset.tokenize(tokenizer)[:]["input_ids"] == expected


def test_changes_to_a_tokenizer_object_between_calls_take_effect(tmp_path):
    backend, dataset = ours(BERT).backend_tokenizer, on_disk({"text": ["Unbelievably quick"]}, tmp_path)
    seen = [dataset.tokenize(backend)[0]["input_ids"]]
    for part, name, value in ((backend.model, "max_input_chars_per_word", 6), (backend.normalizer, "lowercase", False)):
        backend.model.max_input_chars_per_word = 100
        setattr(part, name, value)
        seen.append(dataset.tokenize(backend)[0]["input_ids"])
        assert seen[-1] == backend.encode("Unbelievably quick").ids != seen[0]
    assert dataset.tokenize(ours(BERT).backend_tokenizer, load_from_cache_file=False)[0]["input_ids"] == seen[0]


def test_null_text_gives_null():
    dataset = Dataset.from_dict({"a": ["x", None, "x"], "b": ["y", "y", None], "none": [None] * 3})
    options = {"padding": True, "truncation": "only_second", "return_overflowing_tokens": True, "return_length": True}
    result = dataset.tokenize(ours(BERT), "a", "b", **options)[:]
    assert result["input_ids"] == [theirs(BERT).encode("x", "y"), None, None]
    assert (result["length"], result["overflow_to_sample_mapping"]) == ([5, None, None], [0, 1, 2])
    assert dataset.tokenize(ours(BERT), "none")[:]["attention_mask"] == [None] * 3


def test_errors_name_the_column_or_the_row(small_batches):
    dataset = Dataset.from_dict({"n": [1] * 51, "words": [["a"]] * 51, "text": ["a"] * 50 + ["a b c d e f"]})
    with pytest.raises(TokenizerError, match="Column 'n' holds int64, not text"):
        dataset.tokenize(ours(BERT), "n")
    with pytest.raises(TokenizerError, match="is_split_into_words=True"):
        dataset.tokenize(ours(BERT), "words")
    with pytest.raises(ValueError, match=r"'txt' is not in the dataset.*'text'"):
        dataset.tokenize(ours(BERT), "txt")
    with pytest.raises(TokenizerError, match="Row 50 does not fit"):
        dataset.tokenize(ours(BERT), "text", "text", truncation="only_second", max_length=8)


def test_batches_stay_small_where_long_documents_come_together(monkeypatch):
    monkeypatch.setattr(tokenize, "_MOST_BATCH_BYTES", 50_000)
    texts = pa.chunked_array([["short"] * 100_000, *[["long " * 1000] * 5] * 10, ["short"] * 10])
    op = tokenize.Tokenize.of(ours(BERT), "text", None, None, Options())
    view = View.from_table(pa.table({"text": texts}))
    assert 5 <= op.fitted_to(view).batch_rows(view) <= 10


def test_the_cache_and_workers(tmp_path):
    dataset = on_disk({"text": TEXTS}, tmp_path)
    first = dataset.tokenize(BERT)
    assert dataset.tokenize(BERT).cache_files == first.cache_files
    assert dataset.tokenize(BERT, max_length=5).cache_files != first.cache_files
    assert dataset.tokenize(GPT2).cache_files != first.cache_files
    assert dataset.tokenize(BERT, num_proc=2, load_from_cache_file=False)[:] == first[:]
