"""Comparing the kernels with `tokenizers`."""

from functools import cache

import pyarrow as pa
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

from arrowset.tokenizer.engine import Engine
from tests.tokenizer import samples


@cache
def backend_of(name):
    """A tokenizer from the Hub or a stand-in, without its post-processor. Do not leave it changed."""
    if name in samples.STAND_INS:
        return samples.stand_in(name)
    backend = Tokenizer.from_file(hf_hub_download(name, "tokenizer.json"))
    backend.post_processor = None
    return backend


@cache
def engine_of(name):
    """An engine that uses the kernels for any amount of text."""
    return Engine(backend_of(name), kernels=True)


def rows_of(values, bounds):
    values, bounds = values.tolist(), bounds.tolist()
    return [values[bounds[row] : bounds[row + 1]] for row in range(len(bounds) - 1)]


def assert_same(engine, backend, texts):
    """The ids, offsets and words are those of `backend`, both from cold caches and from warm ones."""
    expected = backend.encode_batch(texts, add_special_tokens=False)
    wanted = [(each.ids, each.ids, [list(pair) for pair in each.offsets], each.word_ids) for each in expected]
    array = pa.array(texts, pa.string())
    for _ in range(2):
        plain, full = engine.encode(array), engine.encode(array, offsets=True, words=True)
        assert engine.path != "tokenizers", engine.reason
        columns = [rows_of(each, full.bounds) for each in (full.ids, full.offsets, full.words)]
        for text, right, *found in zip(texts, wanted, rows_of(plain.ids, plain.bounds), *columns, strict=True):
            if tuple(found) != right:
                raise AssertionError(f"{text[:500]!a}\n{str(found)[:2000]}\n{str(list(right))[:2000]}")
    for text, each in zip(texts[:100], expected, strict=False):
        assert engine.encode_one(text) == each.ids, ascii(text)
