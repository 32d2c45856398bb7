"""Tokenizers loaded, trained and saved by us, against what transformers makes of the same files."""

import json
import random
import subprocess
import sys

import pytest
import tokenizers
from tokenizers import decoders, models, normalizers, pre_tokenizers, trainers

from arrowset.errors import TokenizerError
from arrowset.tokenizer.tokenizer import Tokenizer, as_tokenizer
from tests.tokenizer.oracles import BERT, GPT2, MODELS, ROBERTA, ours, random_text, theirs

TEXTS = [random_text(random.Random(seed)) for seed in range(300)]
ATTRIBUTES = (
    "special_tokens_map", "all_special_tokens", "all_special_ids", "model_input_names", "model_max_length",
    "padding_side", "truncation_side", "clean_up_tokenization_spaces", "chat_template", "vocab_size", "pad_token_id",
    "eos_token_id",
)  # fmt: skip


def auto(path, **overrides):
    from transformers import AutoTokenizer

    return AutoTokenizer.from_pretrained(path, **overrides)


def assert_same(mine, expected):
    for name in ATTRIBUTES:
        assert getattr(mine, name) == getattr(expected, name), name
    assert mine.get_added_vocab() == expected.get_added_vocab()
    assert len(mine) == len(expected)
    options = {"return_offsets_mapping": True, "return_token_type_ids": True}
    assert dict(mine(TEXTS, TEXTS[::-1], **options)) == dict(expected(TEXTS, TEXTS[::-1], **options))
    ids = expected(TEXTS)["input_ids"]
    assert mine(TEXTS)["input_ids"] == ids
    for skip in (False, True):
        assert mine.batch_decode(ids, skip) == expected.batch_decode(ids, skip)
        assert mine.batch_decode(ids[0], skip) == expected.batch_decode(ids[0], skip)


@pytest.mark.parametrize("name", MODELS)
def test_from_pretrained_equals_auto_tokenizer(name):
    assert_same(ours(name), theirs(name))
    mine, expected = (json.loads(each(name).backend_tokenizer.to_str()) for each in (ours, theirs))
    assert mine["added_tokens"] == expected["added_tokens"]
    assert mine["model"]["vocab"] == expected["model"]["vocab"]


@pytest.mark.parametrize(
    ("name", "overrides"),
    [
        (ROBERTA, {"add_prefix_space": True, "padding_side": "left"}),
        (GPT2, {"pad_token": "<pad>", "add_bos_token": True, "model_max_length": 77}),
        (BERT, {"do_lower_case": False, "additional_special_tokens": ["quick"]}),
    ],
)
def test_overrides(name, overrides):
    assert_same(Tokenizer.from_pretrained(name, **overrides), auto(name, **overrides))


@pytest.mark.parametrize("overrides", [{}, {"add_bos_token": True}])
def test_assigning_the_flags_for_the_ends_of_a_row(overrides):
    oracle = auto(GPT2, **overrides)
    mine = Tokenizer.from_pretrained(GPT2, **overrides), Tokenizer(oracle)
    for flag, value in (("add_eos_token", True), ("add_bos_token", False)):
        setattr(oracle, flag, value)
        for tokenizer in mine:
            setattr(tokenizer, flag, value)
            assert (tokenizer.add_bos_token, tokenizer.add_eos_token) == (oracle.add_bos_token, True)
            assert tokenizer.encode("a") == oracle.encode("a")
            assert tokenizer(TEXTS, TEXTS).input_ids == oracle(TEXTS, TEXTS).input_ids


def stand_in(kind):
    special = ["<pad>", "</s>", "<unk>", "<s>", "<|endoftext|>"]
    options = {"vocab_size": 400, "special_tokens": special, "show_progress": False}
    if kind == "wordpiece":
        backend, trainer = (
            tokenizers.Tokenizer(models.WordPiece(unk_token="<unk>")),
            trainers.WordPieceTrainer(**options),
        )
        backend.pre_tokenizer = pre_tokenizers.Whitespace()
    elif kind == "bytes":
        backend = tokenizers.Tokenizer(models.BPE())
        trainer = trainers.BpeTrainer(initial_alphabet=pre_tokenizers.ByteLevel.alphabet(), **options)
        backend.pre_tokenizer = pre_tokenizers.Sequence([pre_tokenizers.Digits(True), pre_tokenizers.ByteLevel(False)])
        backend.decoder = decoders.ByteLevel()
    else:
        backend, trainer = tokenizers.Tokenizer(models.BPE(unk_token="<unk>")), trainers.BpeTrainer(**options)
        backend.normalizer = normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")])
    backend.train_from_iterator(TEXTS, trainer)
    return backend


@pytest.mark.parametrize(
    ("kind", "model_type", "config"),
    [
        ("pieces", "llama", {"tokenizer_class": "LlamaTokenizer", "add_bos_token": True}),
        ("pieces", "llama", {"tokenizer_class": "LlamaTokenizerFast", "legacy": True}),
        ("pieces", "llama", {"tokenizer_class": "LlamaTokenizer", "add_prefix_space": False}),
        ("pieces", "mistral", {"tokenizer_class": "LlamaTokenizer"}),
        ("pieces", "gemma2", {"tokenizer_class": "GemmaTokenizer"}),
        ("bytes", "llama", {"tokenizer_class": "LlamaTokenizerFast"}),
        ("bytes", "llama", {"tokenizer_class": "PreTrainedTokenizerFast", "eos_token": "</s>"}),
        ("bytes", "qwen2", {"tokenizer_class": "LlamaTokenizerFast"}),
        ("bytes", "qwen3", {"tokenizer_class": "Qwen2Tokenizer"}),
        ("bytes", "gpt_neox", {}),
        ("bytes", "granite", {"tokenizer_class": "GPT2Tokenizer"}),
        ("bytes", "bart", {}),
        ("wordpiece", "mpnet", {"tokenizer_class": "MPNetTokenizer", "unk_token": "<unk>", "mask_token": "<s>"}),
        ("wordpiece", "distilbert", {"tokenizer_class": "DistilBertTokenizer", "unk_token": "<unk>"}),
        ("wordpiece", "electra", {"tokenizer_class": "ElectraTokenizer", "unk_token": "<unk>"}),
    ],
)
def test_each_class_is_rebuilt_as_transformers_rebuilds_it(tmp_path, kind, model_type, config):
    stand_in(kind).save(str(tmp_path / "tokenizer.json"))
    (tmp_path / "config.json").write_text(json.dumps({"model_type": model_type}))
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(config))
    assert_same(Tokenizer.from_pretrained(tmp_path), auto(tmp_path))


@pytest.mark.parametrize(("name", "model_type"), [(BERT, "bert"), (GPT2, "gpt2")])
def test_a_folder_with_plain_vocabulary_files(tmp_path, name, model_type):
    theirs(name).backend_tokenizer.model.save(str(tmp_path))
    (tmp_path / "config.json").write_text(json.dumps({"model_type": model_type}))
    assert_same(Tokenizer.from_pretrained(tmp_path), auto(tmp_path))


def test_an_unknown_class_is_loaded_with_a_warning(tmp_path):
    stand_in("bytes").save(str(tmp_path / "tokenizer.json"))
    (tmp_path / "tokenizer_config.json").write_text('{"tokenizer_class": "NllbTokenizer", "src_lang": null}')
    with pytest.warns(UserWarning, match="NllbTokenizer.*AutoTokenizer"):
        tokenizer = Tokenizer.from_pretrained(tmp_path)
    assert tokenizer.encode("the fox") == stand_in("bytes").encode("the fox").ids
    for each in (tokenizer, Tokenizer(tokenizer)):
        with pytest.raises(TokenizerError, match="marks targets with a language"):
            each(text_target="the fox")


def test_a_cached_tokenizer_needs_neither_transformers_nor_the_hub_client():
    ours(BERT)
    script = f"""
import sys
from arrowset.tokenizer.tokenizer import Tokenizer
ids = Tokenizer.from_pretrained({BERT!r}).encode("hello")
print(ids, {{"transformers", "huggingface_hub.file_download"}} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[101, 7592, 102] set()\n"


def test_a_file_is_taken_as_it_stands(tmp_path):
    backend = stand_in("bytes")
    backend.enable_padding(direction="left", pad_token="<pad>")
    backend.enable_truncation(3)
    backend.save(str(tmp_path / "tokenizer.json"))
    for tokenizer in (as_tokenizer(tmp_path / "tokenizer.json"), Tokenizer(backend)):
        assert (tokenizer.pad_token, tokenizer.padding_side) == ("<pad>", "left")
        assert tokenizer(TEXTS)["input_ids"] == [each.ids for each in stand_in("bytes").encode_batch(TEXTS)]
    assert backend.truncation["max_length"] == 3


def test_what_cannot_be_loaded(tmp_path):
    (tmp_path / "broken.json").write_text("{")
    with pytest.raises(TokenizerError, match=r"broken\.json is not a valid"):
        as_tokenizer(tmp_path / "broken.json")
    with pytest.raises(TokenizerError, match=r"has no tokenizer\.json"):
        as_tokenizer(tmp_path)
    with pytest.raises(TokenizerError, match="There is no tokenizer at"):
        as_tokenizer(tmp_path / "absent")
    with pytest.raises(TokenizerError, match="Found no tokenizer called 'nobody/nothing'"):
        Tokenizer.from_pretrained("nobody/nothing", local_files_only=True)
    with pytest.raises(TypeError, match="'colour' is not an option"):
        Tokenizer.from_pretrained(BERT, colour="red")
    with pytest.raises(TypeError, match="from_pretrained"):
        Tokenizer(BERT)


def test_a_class_with_encoding_code_of_its_own_is_refused():
    from transformers import CodeLlamaTokenizer

    with pytest.raises(TokenizerError, match="CodeLlamaTokenizer changes how"):
        Tokenizer(CodeLlamaTokenizer())


@pytest.mark.parametrize("model", ["bpe", "wordpiece", "unigram"])
def test_a_trained_tokenizer_is_saved_for_us_and_for_transformers(tmp_path, model):
    trained = Tokenizer.train(iter([*TEXTS, None]), model, 400, special_tokens=["<tool>"], lowercase=True)
    assert trained.tokenize("<tool>") == ["<tool>"]
    assert trained.decode(trained.encode("The quick foxes"), skip_special_tokens=True) == "the quick foxes"
    trained.save(tmp_path / "saved")
    loaded = Tokenizer.from_pretrained(tmp_path / "saved")
    assert dict(loaded(TEXTS, padding=True)) == dict(trained(TEXTS, padding=True))
    assert_same(loaded, auto(tmp_path / "saved"))
    trained.save(tmp_path / "alone.json")
    assert Tokenizer.from_file(tmp_path / "alone.json")(TEXTS).input_ids == trained(TEXTS).input_ids


def test_files_and_datasets_train_the_same_tokenizer(tmp_path):
    from arrowset import Dataset

    lines = [text.replace("\n", " ") + "\n" for text in TEXTS]
    (tmp_path / "corpus.txt").write_text("".join(lines), encoding="utf-8")
    from_file = Tokenizer.train(tmp_path / "corpus.txt", vocab_size=400)
    assert Tokenizer.train(Dataset.from_dict({"line": lines}), vocab_size=400, column="line").vocab == from_file.vocab
    with pytest.raises(ValueError, match="'text' is not in the dataset"):
        Tokenizer.train(Dataset.from_dict({"line": lines}))
    with pytest.raises(TokenizerError, match="trained on strings"):
        Tokenizer.train(Dataset.from_dict({"text": [1]}))
    with pytest.raises(FileNotFoundError, match=r"iter\(texts\)"):
        Tokenizer.train(["not a file"])
