"""The kernels give the ids, offsets and words of `tokenizers` for the common tokenizers."""

import json
import os
import random
from pathlib import Path

import pytest

from arrowset.tokenizer.backends import twin
from arrowset.tokenizer.engine import Engine
from tests.tokenizer import samples
from tests.tokenizer.engine.checks import assert_same, backend_of, engine_of
from tests.tokenizer.oracles import BERT, GPT2, MODELS, T5, theirs

FAMILIES = MODELS + samples.STAND_INS
LONG = pytest.mark.long


@pytest.mark.parametrize("count", [600, pytest.param(30_000, marks=LONG)])
@pytest.mark.parametrize("name", FAMILIES)
def test_tricky_text(name, count):
    assert_same(engine_of(name), backend_of(name), samples.tricky_texts(1, count, backend_of(name)))


@pytest.mark.parametrize("name", MODELS)
def test_the_pipelines_that_transformers_builds(name):
    backend = theirs(name).backend_tokenizer
    bare = twin(backend)
    bare.post_processor = None
    assert_same(Engine(backend, kernels=True), bare, samples.tricky_texts(2, 200, backend))


@pytest.mark.parametrize("step", [8, pytest.param(1, marks=LONG)])
@pytest.mark.parametrize("name", FAMILIES)
def test_xquad(name, step):
    if "XQUAD_DIR" not in os.environ:
        pytest.skip("XQUAD_DIR is not set")
    texts = []
    for file in sorted(Path(os.environ["XQUAD_DIR"]).glob("*.json")):
        for article in json.loads(file.read_text(encoding="utf-8"))["data"][::step]:
            for paragraph in article["paragraphs"]:
                texts += [paragraph["context"], *(each["question"] for each in paragraph["qas"])]
    assert texts
    assert_same(engine_of(name), backend_of(name), texts)


@pytest.mark.parametrize("step", [397, pytest.param(1, marks=LONG)])
@pytest.mark.parametrize("name", [BERT, MODELS[1], GPT2, MODELS[5], T5, "qwen", "o200k", "whitespace-bpe", "unigram"])
def test_every_code_point(name, step):
    codes = [code for code in range(0, 0x110000, step) if not 0xD800 <= code < 0xE000]
    codes = [code for code in codes if code < 0x32400 or 0xE0000 <= code < 0xE0200 or code % 64 == 0]
    for start in range(0, len(codes), 8192):
        # Beside letters of both cases, blanks, an apostrophe, a mark, and a character that normalizers replace.
        lines = [
            f"{c}a{c}A{c} {c}{c} '{c}ª\u0301ª{c}\u0323\u302e{c}\U0001d165"
            for c in map(chr, codes[start : start + 8192])
        ]
        assert_same(
            engine_of(name), backend_of(name), ["\n".join(lines[at : at + 4]) for at in range(0, len(lines), 4)]
        )


@pytest.mark.parametrize("name", [T5, MODELS[-1]])
def test_unigram_ties_inside_words(name):
    rng = random.Random(0)

    def word():
        return "".join(rng.choice("-.=*_aXo") * rng.randint(1, 9) for _ in range(rng.choice([1, 3, 6, 500])))

    assert_same(engine_of(name), backend_of(name), [" ".join(word() for _ in range(3)) for _ in range(40)])
