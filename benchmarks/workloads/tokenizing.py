"""Tokenizing: W1, W4, each family of tokenizers, the fast libraries, packing, and `arrowset prepare`.

Every run of a tokenizer with a word cache, ours or a peer's, starts with a new tokenizer. It has seen only a short
made-up text, so that its tables are built and its code is loaded, but its cache knows nothing of the corpus.
"""

import csv
import os
import subprocess
import sys
import threading
import time
from dataclasses import replace
from functools import partial
from itertools import chain, cycle, islice, product
from unittest import mock

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from benchmarks.harness import Timing, workload

GPT2, BERT, T5 = "openai-community/gpt2", "distilbert/distilbert-base-uncased", "google-t5/t5-small"
FAMILIES = {
    "GPT-2": GPT2,
    "BERT": BERT,
    "ModernBERT": "answerdotai/ModernBERT-base",
    "T5": T5,
    "XLM-R": "FacebookAI/xlm-roberta-base",
}
QUESTION_OPTIONS = {
    "padding": "max_length", "truncation": "only_second", "max_length": 160, "stride": 32,
    "return_overflowing_tokens": True, "return_offsets_mapping": True,
}  # fmt: skip
WARM_UP = ["zq xj"] * 4
# transformers gets about this much of a corpus, and its time is scaled up: the whole would take minutes.
PEER_BYTES = 6e6


def auto(name):
    from transformers import AutoTokenizer

    return AutoTokenizer.from_pretrained(name, model_max_length=int(1e30))


def cold(bench, make, run, check):
    """The best of three timings of `run(make())`, each with a new tokenizer."""
    return min((bench.time(partial(run, make()), check, runs=1) for _ in range(3)), key=lambda timing: timing.seconds)


def forget_tokenizers():
    """Drop the tokenizers that arrowset keeps for reuse, as a new process would."""
    from arrowset.tokenizer import pipeline

    pipeline._restore.cache_clear()


def new_tokenizer(source, **options):
    """A tokenizer that shares no engine with an earlier one."""
    from arrowset import Tokenizer

    forget_tokenizers()
    with mock.patch.dict(os.environ, ARROWSET_KERNELS="always"):
        tokenizer = Tokenizer(source)
        tokenizer(pa.array(WARM_UP), **options).arrow_columns()  # So short a list would not reach the engine.
    return tokenizer


def on_disk(bench, name, columns):
    """The same saved dataset, opened by arrowset and by `datasets`."""
    arrowset, datasets = bench.libraries
    arrowset.Dataset.from_dict(columns).save_to_disk(bench.folder / name)
    return arrowset.load_from_disk(bench.folder / name), datasets.load_from_disk(str(bench.folder / name))


def digest(dataset, columns=("input_ids", "attention_mask")):
    """A hash of the lists in some columns, whatever their integer type."""
    table, found = dataset.with_format("arrow")[:], xxhash.xxh3_64()
    for values in table.select(columns).columns:
        while pa.types.is_list(values.type) or pa.types.is_large_list(values.type):
            found.update(pc.list_value_length(values).to_numpy().astype(np.int64))
            values = pc.list_flatten(values)
        found.update(values.to_numpy().astype(np.int64))
    return found.hexdigest()


def with_transformers(dataset, tokenizer):
    """The fingerprint spares `datasets` hashing the tokenizer, a fixed cost that must not be scaled up."""
    return dataset.map(lambda batch: tokenizer(batch["text"]), batched=True, new_fingerprint="peer")


def stand_ins(lines):
    """The pipelines of the families that have no small, open file, with vocabularies trained on `lines`."""
    from transformers import PreTrainedTokenizerFast

    from tests.tokenizer.samples import train

    names = {"Llama 3": "llama3", "o200k": "o200k", "Llama 2": "llama2"}
    trained = {f"{name} stand-in": train(family, lines, 16_000) for name, family in names.items()}
    return {name: PreTrainedTokenizerFast(tokenizer_object=backend) for name, backend in trained.items()}


@workload("tokenize")
def families(bench):
    def check(result, step):
        return digest(result.select(range(0, len(result), step)))

    tokenizers = {family: auto(name) for family, name in FAMILIES.items()} | stand_ins(bench.lines("mixed", 2))
    for corpus, target in (("english", 25), ("mixed", 15)):
        lines = bench.lines(corpus)
        size = sum(len(line.encode()) for line in lines)
        step = max(round(size / PEER_BYTES), 1)
        ours, _ = on_disk(bench, corpus, {"text": lines})
        _, theirs = on_disk(bench, f"{corpus}-part", {"text": lines[::step]})
        for family, tokenizer in tokenizers.items():
            mine = cold(bench, partial(new_tokenizer, tokenizer), ours.tokenize, partial(check, step=step))
            peer = bench.time(partial(with_transformers, theirs, tokenizer), digest)
            assert mine.result == peer.result, family
            peer = replace(peer, seconds=peer.seconds * size / sum(len(line.encode()) for line in lines[::step]))
            note = f"{size / mine.seconds / 1e6:.0f} MB/s" + f"; the peer was timed on 1/{step}" * (step > 1)
            bench.record(f"{family}, {corpus}", mine, peer, target=target, note=note)


def token_table(table, ids, lengths):
    offsets = np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)]).astype(np.int32)
    return table.append_column("input_ids", pa.ListArray.from_arrays(offsets, ids.view(np.int32)))


def gigatoken_batch(tokenizer, table):
    import awkward

    ids = tokenizer.encode_batch(awkward.from_arrow(table["text"].cast(pa.large_string()))).layout
    return token_table(table, np.asarray(ids.content.data), np.diff(ids.offsets.data))


def tokie_batch(tokenizer, table):
    return token_table(table, *tokenizer.encode_batch_flat(table["text"].to_pylist(), add_special_tokens=True))


@workload("tokenize")
def fast_libraries(bench):
    """`datasets` with the fastest tokenizer for each model, from Arrow to Arrow, and without a mask."""
    import gigatoken
    import tokie

    def new_gigatoken(path):
        tokenizer = gigatoken.Tokenizer(path)
        tokenizer.encode_batch(WARM_UP)
        return tokenizer

    def run_peer(encode, tokenizer):
        as_arrow = theirs.with_format("arrow")
        return as_arrow.map(partial(encode, tokenizer), batched=True, batch_size=10_000, new_fingerprint="peer")

    ours, theirs = on_disk(bench, "english", {"text": bench.lines(megabytes=60)})
    check = partial(digest, columns=["input_ids"])
    for family, library, load, encode in (
        ("GPT-2", "gigatoken", new_gigatoken, gigatoken_batch),
        ("BERT", "tokie", tokie.Tokenizer.from_json, tokie_batch),
        ("T5", "tokie", tokie.Tokenizer.from_json, tokie_batch),
    ):
        source, path = auto(FAMILIES[family]), str(bench.folder / "tokenizer.json")
        source.backend_tokenizer.save(path)
        mine = cold(bench, partial(new_tokenizer, source), partial(ours.tokenize, return_attention_mask=False), check)
        peer = cold(bench, partial(load, path), partial(run_peer, encode), check)
        note = "" if mine.result == peer.result else f"the ids of {library} differ from those of tokenizers"
        bench.record(f"{family} beside {library}", mine, peer, target=2, peer_name=f"datasets + {library}", note=note)


def questions(bench):
    contexts = [line for line in bench.lines(megabytes=60) if 500 <= len(line) <= 1500]
    contexts = list(islice(cycle(contexts), bench.scaled(10_000)))
    asked = [" ".join(context.split()[-8:])[:60] + "?" for context in reversed(contexts)]
    return on_disk(bench, "questions", {"question": asked, "context": contexts})


@workload("W1")
def question_answering(bench):
    ours, theirs = questions(bench)
    source, names = auto(BERT), ours.column_names
    make = partial(new_tokenizer, source, return_offsets_mapping=True)
    check = partial(digest, columns=["input_ids", "token_type_ids", "attention_mask", "offset_mapping"])

    def by_map(dataset, tokenizer):
        def encode(batch):
            return tokenizer(batch["question"], batch["context"], **QUESTION_OPTIONS)

        return dataset.map(encode, batched=True, remove_columns=names)

    def by_tokenize(tokenizer):
        return ours.tokenize(tokenizer, *names, remove_columns=names, **QUESTION_OPTIONS)

    peer = bench.time(partial(by_map, theirs, source), check)
    for name, run, target in (("tokenize", by_tokenize, 20), ("map with Tokenizer", partial(by_map, ours), 10)):
        mine = cold(bench, make, run, check)
        assert mine.result == peer.result, name
        bench.record(name, mine, peer, target=target)


@workload("W1")
def share_beside_transformers(bench):
    """The time of a `map` outside its function, which calls the transformers tokenizer, against the whole."""
    dataset, _ = questions(bench)
    dataset, tokenizer, inside, last = dataset.shard(2, 0), auto(BERT), [], threading.local()

    def encode(batch, kind):
        started = time.perf_counter()
        tensors = kind if kind in ("np", "pt") else None
        result = tokenizer(batch["question"], batch["context"], return_tensors=tensors, **QUESTION_OPTIONS)
        if kind == "tuples":
            result = {
                key: tuple(tuple(row) if isinstance(row, list) else row for row in rows) for key, rows in result.items()
            }
        # Freeing the objects of the batch before is a cost of the tokenizer, whoever calls it. They are held in a
        # thread-local, which a fingerprint does not take for state of the function.
        last.result = result
        inside.append(time.perf_counter() - started)
        return result

    for kind in ("lists", "tuples", "np", "pt"):
        run = partial(dataset.map, partial(encode, kind=kind), batched=True, remove_columns=dataset.column_names)
        for _ in range(2):  # The first run pays for imports.
            inside.clear()
            last.result = None
            whole = bench.time(run, len, runs=1)
        share = Timing(whole.seconds - sum(inside), whole.megabytes, None)
        note = f"{share.seconds / whole.seconds:.0%} of the time"
        bench.record(f"our share, returning {kind}", share, whole, target=4, peer_name="the whole map", note=note)


@workload("W4")
def long_lines(bench):
    source, rows = auto(BERT), bench.scaled(50_000)
    pieces = cycle(bench.lines(megabytes=60))
    lines = [f"{next(pieces)} {next(pieces)}" for _ in range(rows)]
    backend = auto(BERT).backend_tokenizer
    backend.enable_truncation(512)
    backend.enable_padding(length=512)

    def ours(tokenizer):
        return tokenizer(lines, padding="max_length", truncation=True, max_length=512).arrow_columns()

    mine = cold(bench, partial(new_tokenizer, source), ours, lambda result: result["input_ids"][::100].to_pylist())
    peer = bench.time(partial(backend.encode_batch_fast, lines), lambda result: [each.ids for each in result[::100]])
    assert mine.result == peer.result
    bench.record("long lines, padded and truncated", mine, peer, target=25, peer_name="tokenizers")


@workload("W4")
def single_texts(bench):
    texts = [" ".join(line.split()[:16]) for line in bench.lines(megabytes=15)]
    calls = {
        "ids": (
            lambda tokenizer: [tokenizer.encode(text) for text in texts],
            lambda backend: [backend.encode(text).ids for text in texts],
        ),
        "tokens": (
            lambda tokenizer: [tokenizer.tokenize(text, add_special_tokens=True) for text in texts],
            lambda backend: [backend.encode(text).tokens for text in texts],
        ),
    }
    for family, (name, (ours, theirs)) in product(("GPT-2", "BERT"), calls.items()):
        source = auto(FAMILIES[family])
        mine = cold(bench, partial(new_tokenizer, source), ours, list)
        peer = bench.time(partial(theirs, source.backend_tokenizer))
        assert mine.result == peer.result
        bench.record(f"single texts to {name}, {family}", mine, peer, target=5, peer_name="tokenizers")


@workload("W4")
def train_then_use(bench):
    from tokenizers import Tokenizer, models, pre_tokenizers, trainers

    arrowset, _ = bench.libraries
    lines, path = bench.lines(megabytes=10), bench.folder / "corpus.txt"
    path.write_text("\n".join(lines), encoding="utf-8")

    def ours():
        return arrowset.Tokenizer.train(path, "bpe", 20_000)(lines).arrow_columns()["input_ids"][:500].to_pylist()

    def peer():
        backend = Tokenizer(models.BPE())
        backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
        options = {
            "special_tokens": ["<|endoftext|>", "<|pad|>"],
            "initial_alphabet": pre_tokenizers.ByteLevel.alphabet(),
        }
        backend.train([str(path)], trainers.BpeTrainer(vocab_size=20_000, show_progress=False, **options))
        return [each.ids for each in backend.encode_batch_fast(lines)[:500]]

    bench.compare("train a BPE tokenizer, then use it", ours, peer, peer_name="tokenizers")


@workload("tokenize")
def packing(bench):
    arrowset, datasets = bench.libraries
    text, _ = on_disk(bench, "text", {"text": bench.lines(megabytes=10)})
    text.tokenize(GPT2, remove_columns="text").save_to_disk(bench.folder / "tokens")
    ours, theirs = (library.load_from_disk(str(bench.folder / "tokens")) for library in (arrowset, datasets))

    def group(batch):
        joined = {key: list(chain.from_iterable(rows)) for key, rows in batch.items()}
        return {key: [ids[at : at + 1024] for at in range(0, len(ids), 1024)] for key, ids in joined.items()}

    peer = partial(theirs.map, group, batched=True, batch_size=None)
    bench.compare("pack", partial(ours.pack, 1024), peer, check=digest)


PEER_SCRIPT = """
import sys
from datasets import load_dataset
from transformers import AutoTokenizer
source, name, out, cache = sys.argv[1:]
tokenizer = AutoTokenizer.from_pretrained(name)
dataset = load_dataset("csv", data_files=source, split="train", cache_dir=cache, keep_default_na=False)
dataset.map(lambda batch: tokenizer(batch["text"]), batched=True, new_fingerprint="peer").save_to_disk(out)
"""


@workload("prepare")
def whole_process(bench):
    _, datasets = bench.libraries
    source, out = bench.folder / "corpus.csv", bench.folder / "out"
    with source.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("id", "text"), *enumerate(bench.lines())])

    def run(*command):
        subprocess.run([sys.executable, *map(str, command)], check=True, capture_output=True)

    command = ("-c", "from arrowset.cli.main import main; main()", "prepare", source, "--tokenizer", GPT2, "--out", out)
    ours, peer = partial(run, *command), partial(run, "-c", PEER_SCRIPT, source, GPT2, out, bench.folder / "datasets")
    bench.least_runs = 2  # The first also reads the packages and the kernels from disk.
    bench.compare(
        "CSV to saved GPT-2 tokens", ours, peer, target=5, check=lambda _: digest(datasets.load_from_disk(out))
    )
