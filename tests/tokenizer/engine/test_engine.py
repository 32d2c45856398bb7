"""Choosing a route, the shapes of input, limits of size, threads and forks."""

import os
import random
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pytest
from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers

from arrowset.errors import ArgumentError, ArgumentTypeError, TokenizerError
from arrowset.tokenizer.engine import Engine, compiled, native
from arrowset.tokenizer.engine.characters import Characters
from tests.tokenizer import samples
from tests.tokenizer.engine.checks import assert_same, backend_of, engine_of, rows_of
from tests.tokenizer.oracles import BERT, GPT2, ROBERTA, T5


def ids_of(engine, texts):
    encoded = engine.encode(texts if isinstance(texts, pa.Array) else pa.array(texts, pa.string()))
    return rows_of(encoded.ids, encoded.bounds)


def expected(backend, texts):
    return [each.ids for each in backend.encode_batch_fast(texts, add_special_tokens=False)]


def small_bpe(**options):
    return Tokenizer(models.BPE({"a": 0, "b": 1, "ab": 2}, [("a", "b")], **options))


class Shouting:
    def normalize(self, text):
        text.uppercase()


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda backend: setattr(backend.model, "dropout", 1.0), "dropout"),
        (lambda backend: setattr(backend.model, "end_of_word_suffix", "</w>"), "suffix"),
        (lambda backend: setattr(backend, "model", models.WordLevel({"?": 0}, "?")), "WordLevel"),
        (lambda backend: setattr(backend, "normalizer", normalizers.Replace("b", "a")), "Replace"),
        (lambda backend: setattr(backend, "normalizer", normalizers.Normalizer.custom(Shouting())), "Python"),
        (lambda backend: setattr(backend, "pre_tokenizer", pre_tokenizers.Split(Regex("b"), "removed")), "Split"),
        (lambda backend: setattr(backend, "pre_tokenizer", samples.by_pattern(r"\w+")), "Split"),
    ],
)
def test_other_pipelines_go_to_tokenizers_and_say_why(change, reason):
    backend = small_bpe()
    change(backend)
    engine = Engine(backend, kernels=True)
    assert engine.path == "tokenizers"
    assert reason in engine.reason
    assert ids_of(engine, ["abba", ""]) == expected(backend, ["abba", ""])


def test_paths_and_the_switch(monkeypatch):
    names = [GPT2, "llama2", BERT, T5]
    assert [engine_of(name).path for name in names] == ["byte-level BPE", "BPE", "WordPiece", "Unigram"]
    monkeypatch.setenv("ARROWSET_KERNELS", "never")
    assert Engine(small_bpe()).path == "tokenizers"
    monkeypatch.setenv("ARROWSET_KERNELS", "yes")
    with pytest.raises(ArgumentError, match="'always'"):
        Engine(small_bpe())


@pytest.mark.parametrize("kernels", [True, False])
@pytest.mark.parametrize("kind", [pa.string(), pa.large_string()])
def test_nulls_slices_and_empty_arrays(kind, kernels):
    engine = Engine(small_bpe(), kernels=kernels)
    texts = pa.array(["b", "", "ab", None, "ba", ""], kind)
    assert ids_of(engine, texts[1:]) == [[], [2], [], [1, 0], []]
    assert ids_of(engine, texts[:0]) == []
    assert ids_of(engine, texts[1:2]) == [[]]
    text_under_a_null = pa.Array.from_buffers(kind, 1, [pa.py_buffer(b"\0"), *texts.buffers()[1:]])
    assert ids_of(engine, text_under_a_null) == [[]]
    only_words = engine.encode(texts, words=True)
    assert only_words.offsets is None
    assert only_words.words.tolist() == [0] * 4
    with pytest.raises(ArgumentTypeError, match="int64"):
        engine.encode(pa.array([1]))


@pytest.mark.parametrize("kernels", [True, False])
def test_padding_truncation_and_templates_are_ignored(kernels):
    backend = Tokenizer.from_pretrained(ROBERTA)
    backend.enable_padding(length=9)
    backend.enable_truncation(1)
    encoded = Engine(backend, kernels=kernels).encode(pa.array(["a b"]), offsets=True)
    assert encoded.offsets.tolist() == [[0, 1], [1, 3]]
    assert backend.padding["length"] == 9


@pytest.mark.parametrize(
    "model",
    [
        models.WordPiece({"a": 0}, unk_token="?"),
        models.BPE({"a": 0}, [], unk_token="?"),
        models.Unigram([("a", -1.0)]),
    ],
)
def test_a_missing_unknown_token_raises_as_in_tokenizers(model):
    engine = Engine(Tokenizer(model), kernels=True)
    assert engine.encode_one("a") == [0]
    for call in (lambda: engine.encode_one("b"), lambda: ids_of(engine, ["a", "b"])):
        with pytest.raises(Exception, match=r"(?i)unk"):
            call()


def test_malformed_text_stays_inside_the_buffers():
    rng = np.random.default_rng(0)
    data, offsets = rng.integers(0x70, 0x100, 600, np.uint8), np.arange(601, step=3, dtype=np.int32)
    texts = pa.Array.from_buffers(pa.string(), 200, [None, pa.py_buffer(offsets), pa.py_buffer(data)])
    for name in (GPT2, BERT, T5, "llama2", "o200k"):
        for row in range(0, 200, 10):
            try:
                encoded = engine_of(name).encode(texts[row : row + 2], offsets=bool(row % 20))
            except TokenizerError as error:
                assert "UTF-8" in str(error)
            else:
                assert encoded.bounds[-1] == len(encoded.ids)
        assert_same(engine_of(name), backend_of(name), ["still right"])


def test_an_interrupt_inside_a_kernel_reaches_the_caller(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    engine = Engine(backend_of(T5), kernels=True)
    with monkeypatch.context() as patch:
        patch.setattr(Characters, "normalize_cluster", interrupt)
        with pytest.raises(KeyboardInterrupt):
            engine.encode_one("e\u0301")
    assert_same(engine, backend_of(T5), ["e\u0301"])


def long_texts(size):
    rng = random.Random(0)
    alphabets = ["a", " ", "\n", "7", "-", "etaoinshr", "aB中", "中文字。", "\u0301\u0323", "ﷺ", "a <s>"]
    return ["".join(rng.choices(alphabet, k=size // 20 if alphabet == "ﷺ" else size)) for alphabet in alphabets]


@pytest.mark.parametrize("size", [6000, pytest.param(400_000, marks=pytest.mark.long)])
@pytest.mark.parametrize("name", [GPT2, BERT, T5, "o200k", "llama2-legacy", "unigram"])
def test_long_words_and_text_without_spaces(name, size):
    assert_same(engine_of(name), backend_of(name), long_texts(size))


def test_buffers_that_grow_are_given_back():
    engine, backend = Engine(backend_of("llama2"), kernels=True), backend_of("llama2")
    text = "😀a" * 60_000
    engine.encode_one("")
    tracemalloc.start()
    same = engine.encode_one(text) == backend.encode(text).ids
    kept = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert same
    assert kept < 2e6


@pytest.mark.parametrize("details", [False, True])
def test_more_words_than_the_caches_hold(details):
    backend = small_bpe()
    backend.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    bits = np.random.default_rng(0).integers(0, 2, (300_000, 20), np.uint8)
    bits[:, 0] = 1
    words = np.concatenate([bits + ord("a"), np.full((len(bits), 1), ord(" "), np.uint8)], axis=1).tobytes()
    encoded = Engine(backend, kernels=True).encode(pa.array([words.decode()]), offsets=details)
    right = np.frombuffer(words.replace(b"ab", b"c").replace(b" ", b""), np.uint8) - ord("a")
    assert np.array_equal(encoded.ids, right)


def test_threads_inside_a_call(monkeypatch):
    monkeypatch.setattr(compiled, "_THREAD_BYTES", 1000)
    monkeypatch.setattr(compiled, "_PIECE_BYTES", 700)
    monkeypatch.setattr(compiled.config, "cpu_count", lambda: 4)
    assert_same(engine_of(T5), backend_of(T5), ["", *samples.tricky_texts(5, 600), "long " * 1000, ""])


def test_threads_share_an_engine_that_is_still_loading():
    engine, batches = Engine(backend_of(BERT), kernels=True), [samples.tricky_texts(seed, 100) for seed in range(12)]
    engine.expect(10**9)
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda texts: ids_of(engine, texts), batches))
    assert found == [expected(backend_of(BERT), texts) for texts in batches]


_SCRIPT = """
import os, sys, pyarrow as pa, tokenizers
from arrowset.tokenizer.engine import Engine
engine = Engine(tokenizers.Tokenizer(tokenizers.models.BPE({"a": 0, "b": 1, "ab": 2}, [("a", "b")])))
assert engine.encode_one("abb") == [2, 1] and "llvmlite" not in sys.modules
engine.expect(10**9)
child = os.fork()
assert engine.encode(pa.array(["abb"] * 9)).ids.tolist() == [2, 1] * 9
assert "llvmlite" in sys.modules and "numba" not in sys.modules
if child:
    assert os.waitpid(child, 0)[1] == 0
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork")
def test_small_jobs_load_nothing_and_a_fork_during_loading_is_safe(monkeypatch):
    native.load()
    monkeypatch.delenv("ARROWSET_KERNELS", raising=False)
    subprocess.run([sys.executable, "-c", _SCRIPT], check=True, timeout=120)
