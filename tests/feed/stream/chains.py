"""Random streams. Each is a recipe, which builds the same stream with either library."""

import random

STRATEGIES = ["first_exhausted", "all_exhausted", "all_exhausted_without_replacement"]


def row(number):
    return {"id": number, "text": "w" * (number % 5), "items": list(range(number % 4))}


def rows_of(shards):
    for first, count in shards:
        yield from map(row, range(first, first + count))


def source(rng, first=0):
    shards, size = rng.randint(1, 4), rng.randint(4, 30)
    if rng.random() < 0.5:
        rows = list(map(row, range(first, first + size)))
        return lambda lib: lib.Dataset.from_list(rows).to_iterable_dataset(shards)
    spans = [(first + 10 * shard, rng.randint(4 if shard == 0 else 0, 10)) for shard in range(shards)]
    return lambda lib: lib.IterableDataset.from_generator(rows_of, gen_kwargs={"shards": spans})


def doubled(batch):
    return {name: [value for value in values for _ in range(2)] for name, values in batch.items()}


def marked(example):
    example["text"] += "!"
    return example


def by_row(rng):
    """An operation that looks at one row at a time."""
    k, size = rng.randint(2, 4), rng.randint(1, 7)
    return rng.choice(
        [
            lambda lib, ds: ds.map(lambda x: {"text": x["text"] + str(k)}),
            lambda lib, ds: ds.map(marked),
            lambda lib, ds: ds.map(lambda n, t: {"text": t + str(n % k)}, input_columns=["id", "text"]),
            lambda lib, ds: ds.map(lambda x, k: {"items": [*x["items"], k]}, fn_kwargs={"k": k}),
            lambda lib, ds: ds.map(doubled, batched=True, batch_size=size),
            lambda lib, ds: ds.filter(lambda x: x["id"] % k != 1),
            lambda lib, ds: ds.filter(lambda b: [n % k > 0 for n in b["id"]], batched=True, batch_size=size),
            lambda lib, ds: ds.map(lambda x: {"extra": 1}).remove_columns("extra"),
            lambda lib, ds: ds.map(lambda x: {"t": x["text"]}, remove_columns="text").rename_column("t", "text"),
            lambda lib, ds: ds.select_columns(["items", "text", "id"]),
            lambda lib, ds: ds.repeat(k - 1),
        ]
    )


def by_place(rng):
    """An operation whose result depends on the order of the rows."""
    n, size, drop = rng.randint(0, 25), rng.randint(1, 7), rng.random() < 0.5
    return rng.choice(
        [
            lambda lib, ds: ds.take(n + 5),
            lambda lib, ds: ds.skip(n // 3),
            lambda lib, ds: ds.map(lambda x, at: {"text": str(at)}, with_indices=True),
            lambda lib, ds: ds.filter(lambda x, at: at % 3 > 0, with_indices=True),
            lambda lib, ds: ds.map(
                lambda b: {"text": [str(sum(b["id"]))] * len(b["id"])},
                batched=True,
                batch_size=size,
                drop_last_batch=drop,
            ),
            lambda lib, ds: ds.batch(size, drop_last_batch=drop).map(lambda x: row(sum(x["id"]))),
        ]
    )


def combination(rng, first):
    other, strategy, seed = source(rng, first), rng.choice(STRATEGIES), rng.randrange(100)
    weights = rng.choice([None, [0.5, 0.5], [0.8, 0.2]])
    return rng.choice(
        [
            lambda lib, ds: lib.concatenate_datasets([ds, other(lib)]),
            lambda lib, ds: lib.interleave_datasets([ds, other(lib)], weights, seed, stopping_strategy=strategy),
        ]
    )


def shuffling(rng):
    seed, size, width = rng.randrange(100), rng.choice([1, 2, 3, 8, 20, 1000]), rng.choice([1, 2, 10])
    return lambda lib, ds: ds.shuffle(seed, buffer_size=size, max_buffer_input_shards=width)


def recipe(seed, kinds):
    """A function from a library to a stream of up to five operations of the given kinds."""
    rng = random.Random(seed)
    start, steps = source(rng), []
    for number in range(rng.randint(1, 5)):
        kind = rng.choice(kinds)
        steps.append(kind(rng, 100 * (number + 1)) if kind is combination else kind(rng))

    def build(lib):
        stream = start(lib)
        for step in steps:
            stream = step(lib, stream)
        return stream

    return build


def unordered(rows):
    return sorted((each["id"], each["text"], each["items"]) for each in rows)
