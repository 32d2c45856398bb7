"""The bare engine, from text in memory to flat ids, beside `tokenizers`, gigatoken and tokie.

Each library gets the text in the form that it reads fastest, has built its tables, and starts with empty word caches.
"""

from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa
import xxhash

from benchmarks.harness import workload
from benchmarks.workloads.tokenizing import BERT, GPT2, T5, WARM_UP, cold

# `tokenizers` gets this part of the text, and its time is scaled up.
PEER_PART = 16


def digest(ids):
    return xxhash.xxh3_64_hexdigest(np.asarray(ids).astype(np.int32))


def new_engine(backend):
    from arrowset.tokenizer.engine import Engine

    engine = Engine(backend, kernels=True)
    engine.encode(pa.array(WARM_UP))
    return engine


def time_gigatoken(bench, path, lines):
    import awkward
    import gigatoken

    def make():
        tokenizer = gigatoken.Tokenizer(path)
        tokenizer.encode_batch(WARM_UP)
        return tokenizer

    texts = awkward.from_arrow(pa.array(lines, pa.large_string()))
    return cold(bench, make, lambda each: each.encode_batch(texts), lambda ids: digest(ids.layout.content.data))


def time_tokie(bench, path, lines):
    import tokie

    def run(tokenizer):
        return tokenizer.encode_batch_flat(lines, add_special_tokens=False)

    return cold(bench, partial(tokie.Tokenizer.from_json, path), run, lambda result: digest(result[0]))


def compare(bench, family, name, library, time_peer):
    from tokenizers import Tokenizer

    backend, path = Tokenizer.from_pretrained(name), str(bench.folder / "tokenizer.json")
    backend.save(path)
    lines = bench.lines(megabytes=60)
    texts, part = pa.array(lines), lines[::PEER_PART]

    def check(encoded):
        rows = range(0, len(lines), PEER_PART)
        return digest(encoded.ids), [encoded.rows(row, row + 1).ids.tolist() for row in rows]

    ours = cold(bench, partial(new_engine, backend), lambda engine: engine.encode(texts), check)
    speed = f"{texts.nbytes / ours.seconds / 1e6:.0f} MB/s"

    encode_part = partial(backend.encode_batch_fast, part, add_special_tokens=False)
    reference = bench.time(encode_part, lambda encodings: [each.ids for each in encodings], runs=1)
    assert reference.result == ours.result[1], family
    reference = replace(reference, seconds=reference.seconds * texts.nbytes / pa.array(part).nbytes)
    note = f"{speed}; the peer was timed on every {PEER_PART}th row"
    bench.record(f"{family} beside tokenizers", ours, reference, target=25, peer_name="tokenizers", note=note)

    peer = time_peer(bench, path, lines)
    note = speed if peer.result == ours.result[0] else f"{speed}; the ids of {library} differ from those of tokenizers"
    bench.record(f"{family} beside {library}", ours, peer, target=2, peer_name=library, note=note)


@workload("bare kernel")
def byte_level_bpe(bench):
    compare(bench, "GPT-2", GPT2, "gigatoken", time_gigatoken)


@workload("bare kernel")
def wordpiece(bench):
    compare(bench, "BERT", BERT, "tokie", time_tokie)


@workload("bare kernel")
def unigram(bench):
    compare(bench, "T5", T5, "tokie", time_tokie)
