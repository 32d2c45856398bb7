"""Every way of tokenizing, on tiny inputs and on awkward large ones, to find the cases that nobody tuned for.

The peer is transformers for `Tokenizer`, and a batched `map` of `datasets` for `tokenize` and `pack`. Unlike those of
`tokenizing`, the tokenizers here are reused from run to run, unless the row says "new".
"""

import copy
import pickle
from dataclasses import replace
from functools import partial
from itertools import chain, count

import numpy as np

from benchmarks.harness import workload
from benchmarks.shapes import Shape, shapes
from benchmarks.workloads.tokenizing import BERT, GPT2, T5, auto, digest, forget_tokenizers

GROUP = "sweep of tokenizing"
FAMILIES = {"BERT": BERT, "RoBERTa": "FacebookAI/roberta-base", "T5": T5}
WINDOWS = {"truncation": True, "max_length": 64, "stride": 8, "return_overflowing_tokens": True}
# A call that takes microseconds is repeated, so that the clock can tell.
REPEATS = 200
# On a large shape `datasets` gets this much text, counting each row as 50 bytes more, and its time is scaled up.
PEER_BYTES = 2e6


def plain(result):
    """A result of either library as lists and dicts. Of a mapping, this reads every value."""
    if hasattr(result, "items"):
        return {key: plain(value) for key, value in result.items()}
    return result.tolist() if hasattr(result, "tolist") else result


def small_calls(source, lines):
    """Calls on one text or row."""
    text, other = (" ".join(line.split()[:12]) for line in lines[:2])
    ids, tokens, words = source.encode(text), source.tokenize(text), text.split()
    return {
        "call": lambda t: {**t(text)},
        "call, a pair cut and padded": lambda t: {
            **t(text, other, truncation=True, max_length=16, padding="max_length")
        },
        "call to torch": lambda t: t(text, return_tensors="pt"),
        "call with offsets": lambda t: {**t(text, return_offsets_mapping=True)},
        "call with length": lambda t: {**t(text, return_length=True)},
        "call with windows": lambda t: {**t(lines[0], **WINDOWS)},
        "call with a target": lambda t: {**t(text, text_target=other)},
        "call on words, word_ids": lambda t: t(words, is_split_into_words=True).word_ids(),
        "call, tokens": lambda t: t(text).tokens(),
        "call, truncated, word_ids": lambda t: t(text, truncation=True, max_length=8).word_ids(),
        "call on a batch of one": lambda t: {**t([text])},
        "call on a batch of two, padded": lambda t: t([text, other], padding=True, return_tensors="pt"),
        "encode": lambda t: t.encode(text),
        "tokenize": lambda t: t.tokenize(text),
        "decode": lambda t: t.decode(ids),
        "decode one id": lambda t: t.decode(ids[1]),
        "pad one row": lambda t: t.pad({"input_ids": ids}, "max_length", 64),
        "convert_tokens_to_ids": lambda t: t.convert_tokens_to_ids(tokens),
        "convert_ids_to_tokens": lambda t: t.convert_ids_to_tokens(ids),
        "convert_tokens_to_string": lambda t: t.convert_tokens_to_string(tokens),
        "get_special_tokens_mask": lambda t: t.get_special_tokens_mask(ids, already_has_special_tokens=True),
        "sizes and special ids": lambda t: (len(t), t.vocab_size, t.pad_token_id, t.num_special_tokens_to_add()),
    }


def each_row(result, ask):
    return [ask(result, row) for row in range(len(result["input_ids"]))]


def batch_calls(source, texts):
    """Calls on a batch."""
    ids, words = source(texts)["input_ids"], [text.split() for text in texts]
    rows = [{"input_ids": row, "attention_mask": [1] * len(row)} for row in ids]
    arrays = [{key: np.array(values) for key, values in row.items()} for row in rows]
    matrix = source(texts, padding=True, truncation=True, max_length=128, return_tensors="pt")["input_ids"]

    def answers(result, row):
        return [(result.char_to_token(row, at), result.word_to_tokens(row, at)) for at in (3, 20)]

    return {
        "call": lambda t: {**t(texts)},
        "call to torch": lambda t: t(texts, padding=True, truncation=True, max_length=128, return_tensors="pt"),
        "call with windows and offsets": lambda t: {**t(texts, return_offsets_mapping=True, **WINDOWS)},
        "call on words, word_ids": lambda t: each_row(t(words, is_split_into_words=True), lambda r, k: r.word_ids(k)),
        "call on pairs, sequence_ids": lambda t: each_row(t(texts, texts[::-1]), lambda r, k: r.sequence_ids(k)),
        "call, tokens": lambda t: each_row(t(texts), lambda r, k: r.tokens(k)),
        "call, char_to_token and word_to_tokens": lambda t: each_row(t(texts), answers),
        "batch_decode": lambda t: t.batch_decode(ids, skip_special_tokens=True),
        "batch_decode a tensor": lambda t: t.batch_decode(matrix),
        "pad": lambda t: t.pad(rows),
        "pad to torch": lambda t: t.pad(rows, return_tensors="pt"),
        "pad arrays": lambda t: t.pad(arrays),
    }


def document_calls(source, text):
    """Calls on one long text."""
    ids, tokens = source.encode(text), source.tokenize(text)

    def spans(result):
        places = range(1, len(ids) - 1, 10)
        return [(result.token_to_chars(at), result.token_to_word(at), result.token_to_sequence(at)) for at in places]

    return {
        "call": lambda t: {**t(text)},
        "call, truncated": lambda t: {**t(text, truncation=True, max_length=512)},
        "call with windows and offsets": lambda t: {**t(text, return_offsets_mapping=True, **WINDOWS)},
        "call with windows, tokens": lambda t: each_row(t(text, **WINDOWS), lambda r, k: r.tokens(k)),
        "call, token_to_chars and its kin": lambda t: spans(t(text)),
        "tokenize": lambda t: t.tokenize(text),
        "decode": lambda t: t.decode(ids),
        "convert_tokens_to_ids": lambda t: t.convert_tokens_to_ids(tokens),
        "convert_ids_to_tokens": lambda t: t.convert_ids_to_tokens(ids),
    }


def repeated(call, repeats, tokenizer):
    for _ in range(repeats):
        result = call(tokenizer)
    return result


@workload(GROUP)
def calls(bench):
    from transformers import AutoTokenizer

    lines = bench.lines(megabytes=2)
    for family, name in FAMILIES.items():
        options = {"model_max_length": int(1e30), "add_prefix_space": True}
        ours = bench.libraries[0].Tokenizer.from_pretrained(name, **options)
        theirs = AutoTokenizer.from_pretrained(name, **options)
        for size, repeats, named in (
            ("one text", REPEATS, small_calls(theirs, lines)),
            ("8 texts", 10, batch_calls(theirs, lines[:8])),
            ("500 texts", 1, batch_calls(theirs, lines[:500])),
            ("a long text", 1, document_calls(theirs, " ".join(lines[: bench.scaled(400)]))),
        ):
            for label, call in named.items():
                sides = (partial(repeated, call, repeats, tokenizer) for tokenizer in (ours, theirs))
                bench.compare(f"{family}, {size}: {label}", *sides, check=plain, peer_name="transformers")


@workload(GROUP)
def whole_tokenizers(bench):
    """Loading, copying and changing. Each new tokenizer encodes a text, so that nothing is left undone."""
    from transformers import AutoTokenizer

    def new(make):
        forget_tokenizers()
        return make().encode("a new text")

    def grow(tokenizer, numbers):
        for _ in range(10):
            tokenizer.add_tokens(f"<new {next(numbers)}>")
            tokenizer.add_special_tokens({"mask_token": f"<mask {next(numbers)}>"})
        return tokenizer.encode("a <new 0> and a <mask 1>")

    for family, name in FAMILIES.items():
        folder = bench.folder / family
        auto(name).save_pretrained(folder)
        sides = []
        for library in (bench.libraries[0].Tokenizer, AutoTokenizer):
            load = partial(library.from_pretrained, folder)
            tokenizer = load()
            sides.append({
                "from_pretrained": partial(new, load),
                "pickle": lambda t=tokenizer: new(lambda: pickle.loads(pickle.dumps(t))),
                "deepcopy": partial(new, partial(copy.deepcopy, tokenizer)),
                "save_pretrained": lambda t=tokenizer: t.save_pretrained(bench.folder / "saved") and None,
                "get_vocab": tokenizer.get_vocab,
                "add 20 tokens one by one": partial(grow, load(), count()),
            })  # fmt: skip
        for label in sides[0]:
            bench.compare(f"{family}: {label}", *(side[label] for side in sides), peer_name="transformers")


def by_map(dataset, tokenizer, column, options, **more):
    removed = dataset.column_names if "stride" in options else None
    return dataset.map(
        lambda texts: tokenizer(texts, **options), batched=True, input_columns=column, remove_columns=removed, **more
    )


@workload(GROUP)
def small_datasets(bench):
    """100 rows and a transformers object, as in a notebook: the fixed costs are all there is."""
    texts = {"text": bench.lines(megabytes=1)[:100]}
    for family, name in FAMILIES.items():
        source = auto(name)
        for place in ("in memory", "on disk", "a cache hit"):
            ours, theirs = (library.Dataset.from_dict(texts) for library in bench.libraries)
            if place != "in memory":
                ours.save_to_disk(folder := bench.folder / f"{family} {place}")
                ours, theirs = (library.load_from_disk(str(folder)) for library in bench.libraries)

            def mine(ours=ours, source=source):
                forget_tokenizers()
                return ours.tokenize(source)

            peer = partial(by_map, theirs, source, "text", {})
            if place == "a cache hit":
                mine(), peer()
            bench.compare(f"{family}, 100 rows {place}: tokenize, new", mine, peer, check=digest)


@workload(GROUP)
def many_splits(bench):
    from transformers import AutoTokenizer

    texts, folder = {"text": bench.lines(megabytes=1)[:100]}, bench.folder / "tokenizer"
    auto(GPT2).save_pretrained(folder)
    ours, theirs = (
        library.DatasetDict({f"split{number}": library.Dataset.from_dict(texts) for number in range(20)})
        for library in bench.libraries
    )
    bench.compare(
        "GPT-2, 20 splits of 100 rows: load and tokenize",
        partial(ours.tokenize, folder),
        lambda: by_map(theirs, AutoTokenizer.from_pretrained(folder), "text", {}),
        check=lambda splits: list(map(digest, splits.values())),
    )


def grouped(dataset):
    def group(batch):
        joined = {key: list(chain.from_iterable(rows)) for key, rows in batch.items()}
        return {key: [ids[at : at + 1024] for at in range(0, len(ids), 1024)] for key, ids in joined.items()}

    tokens = dataset.select_columns(["input_ids", "attention_mask"])
    return tokens.map(group, batched=True, batch_size=None, new_fingerprint="packed")


def beside_part(bench, name, share, ours, peer, check):
    """Time `ours` on a whole shape and `peer` on its first rows, which are a `share` of it."""
    theirs = bench.time(peer, lambda result: (len(result), check(result)))
    rows = theirs.result[0]
    mine = bench.time(ours, lambda result: (rows, check(result.take(rows))))
    assert mine.result == theirs.result, name
    note = f"the peer was timed on {share:.1%}" * (share < 1)
    bench.record(name, mine, replace(theirs, seconds=theirs.seconds / share), note=note)


def sweep_shape(bench, shape: Shape, sources):
    arrowset, datasets = bench.libraries
    column = "body" if shape.name == "long documents" else "text"

    def opened():
        ours = shape.open(arrowset)
        rows = min(int(PEER_BYTES / (shape.table[column].nbytes / len(shape.table) + 50)), len(ours))
        return ours, rows, rows / len(ours)

    for family, kind, options in (
        ("GPT-2", "", {}),
        ("BERT", ", truncated and padded", {"truncation": True, "max_length": 32, "padding": "max_length"}),
        ("T5", ", windows with offsets", WINDOWS | {"return_offsets_mapping": True}),
    ):
        if bench.wants(name := f"{shape.name}: tokenize, {family}{kind}"):
            (ours, rows, share), source = opened(), sources[family]
            mine = partial(ours.tokenize, arrowset.Tokenizer(source), column, **options)
            peer = partial(by_map, shape.open(datasets).take(rows), source, column, options, new_fingerprint="peer")
            beside_part(bench, name, share, mine, peer, digest)

    def but_last_row(packed):
        """The peer's last row is short, as its part ends there."""
        return digest(packed.take(max(len(packed) - 1, 1)))

    if bench.wants(name := f"{shape.name}: pack"):
        ours, rows, share = opened()
        tokens = ours.tokenize(sources["GPT-2"], column)
        tokens.take(rows).save_to_disk(bench.folder / "tokens")
        theirs = datasets.load_from_disk(str(bench.folder / "tokens"))
        mine = partial(tokens.pack, 1024, columns=["input_ids", "attention_mask"])
        beside_part(bench, name, share, mine, partial(grouped, theirs), but_last_row)


@workload(GROUP)
def shaped_datasets(bench):
    sources = {"GPT-2": auto(GPT2), "BERT": auto(BERT), "T5": auto(T5)}
    for shape in shapes(bench):
        if shape.name not in ("chat messages", "nulls", "images"):  # Their text is like that of any other shape.
            sweep_shape(bench, shape, sources)
