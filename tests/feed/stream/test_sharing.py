"""Shuffles, epochs, nodes and loader workers: every row comes exactly once."""

import subprocess
import sys
import time
from itertools import islice

import numpy as np
import pytest
from torch.utils.data import DataLoader

import arrowset
from arrowset import Dataset, IterableDataset
from arrowset.api.iterable import base
from arrowset.distributed import split_dataset_by_node
from arrowset.errors import ArgumentError
from tests.feed.stream.chains import by_row, recipe, shuffling, unordered

pytestmark = pytest.mark.filterwarnings("ignore:This DataLoader will create", "ignore:.*fork")


def numbers(size=100, shards=4):
    return Dataset.from_dict({"n": list(range(size))}).to_iterable_dataset(shards)


def values(rows):
    return [int(row["n"]) for row in rows]


def cutting(rng):
    n = rng.randint(0, 12)
    return rng.choice([lambda lib, ds: ds.take(n + 5), lambda lib, ds: ds.skip(n)])


def joining(rng):
    once = {"stopping_strategy": "all_exhausted_without_replacement"}
    return rng.choice(
        [
            lambda lib, ds: lib.concatenate_datasets([ds, ds]),
            lambda lib, ds: lib.interleave_datasets([ds, lib.concatenate_datasets([ds, ds])], [0.3, 0.7], 0, **once),
        ]
    )


@pytest.mark.parametrize("seed", [*range(120), *(pytest.param(n, marks=pytest.mark.long) for n in range(120, 1500))])
def test_nodes_and_workers_share_the_rows_in_every_epoch(seed, monkeypatch):
    build = recipe(seed, [by_row, shuffling, cutting, joining])
    expected, rows = unordered(build(arrowset)), []
    nodes, workers = seed % 3 + 1, seed % 4 + 1
    for rank in range(nodes):
        part = split_dataset_by_node(build(arrowset), rank, nodes)
        part = part.shuffle(rank) if seed % 5 < 2 else part
        part.set_epoch(seed % 7 // 3)
        for worker in range(workers):
            monkeypatch.setattr(base, "current_worker", lambda worker=worker: (worker, workers))
            rows += part
    assert unordered(rows) == expected


def test_a_shuffle_mixes_shards_and_rows():
    order = np.array(values(numbers(20_000, 20).shuffle(0)))
    assert sorted(order) == list(range(20_000))
    assert len(set(order[:200] // 1000)) == 10
    moved = np.abs(np.array(values(numbers(20_000, 1).shuffle(0))) - np.arange(20_000))
    assert 400 < moved.mean() < 1000
    firsts = [values(numbers(4, 1).shuffle(seed).take(1))[0] for seed in range(400)]
    assert np.bincount(firsts).min() > 70


def test_seeds_and_epochs_give_their_own_orders():
    stream = numbers().shuffle(0)
    orders = [values(stream), values(numbers().shuffle(1)), values(numbers().shuffle())]
    assert orders[0] == values(stream) == values(numbers().shuffle(generator=np.random.default_rng(0)))
    stream.set_epoch(1)
    assert len({*map(tuple, orders), tuple(values(stream))}) == 4


def test_take_and_skip_stay_apart_in_every_epoch():
    shuffled = numbers().shuffle(0, buffer_size=10)
    held_out, train = values(shuffled.take(20)), shuffled.skip(20)
    first = values(train)
    train.set_epoch(1)
    assert values(train) != first
    assert sorted(values(train) + held_out) == sorted(values(train.shuffle(5)) + held_out) == list(range(100))


def test_an_added_column_stays_with_its_rows():
    stream = numbers().add_column("same", range(100)).shuffle(0).shard(2, 1)
    stream.set_epoch(1)
    assert {row["n"] - row["same"] for row in stream} == {0}


def test_nodes_that_would_disagree_are_refused():
    with pytest.raises(ArgumentError, match="same `seed`"):
        split_dataset_by_node(numbers().shuffle(), 0, 3)
    with pytest.raises(ArgumentError, match="too few"):
        split_dataset_by_node(numbers(), 0, 5, "shards")
    assert sorted(values(split_dataset_by_node(numbers().shuffle(), 0, 4))) == list(range(25))


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_persistent_workers_follow_set_epoch(method):
    stream = numbers().map(lambda x: {"n": x["n"] + 1}).shuffle(0)
    loader = DataLoader(stream, None, num_workers=2, persistent_workers=True, multiprocessing_context=method)
    orders = []
    for epoch in (0, 1, 0):
        stream.set_epoch(epoch)
        orders.append(values(loader))
        assert sorted(orders[-1]) == list(range(1, 101))
    assert orders[0] == orders[2] != orders[1]


def test_workers_with_a_stream_inside_a_stream_and_with_a_loaded_state():
    stream = IterableDataset.from_generator(lambda: iter(numbers()))
    assert values(DataLoader(stream, None, num_workers=2)) == list(range(100))
    stream = numbers()
    list(islice(stream, 30))
    stream.load_state_dict(stream.state_dict())
    assert values(DataLoader(stream, None, num_workers=2)) == list(range(30, 100))


@pytest.mark.parametrize(("method", "persistent"), [("fork", False), ("fork", True), ("spawn", False)])
def test_a_loaded_state_serves_one_pass_of_workers(method, persistent):
    stream = numbers()
    list(islice(stream, 99))
    stream.load_state_dict(stream.state_dict())
    options = {"persistent_workers": persistent, "multiprocessing_context": method}
    loader = DataLoader(stream, None, num_workers=2, **options)
    assert values(loader) == [99]
    assert sorted(values(loader)) == values(stream) == list(range(100))


def test_workers_that_start_late_or_are_never_read_do_not_spend_a_state():
    stream = numbers()
    list(islice(stream, 30))
    stream.load_state_dict(stream.state_dict())
    loader = DataLoader(stream, None, num_workers=2, worker_init_fn=lambda number: time.sleep(0.3 * number))
    iter(loader)
    assert values(loader) == list(range(30, 100))


def test_a_worker_resumes_from_its_own_state(monkeypatch):
    monkeypatch.setattr(base, "current_worker", lambda: (1, 2))
    stream, again = numbers().shuffle(0), numbers().shuffle(0)
    rows = iter(stream)
    list(islice(rows, 10))
    again.load_state_dict(state := stream.state_dict())
    assert list(again) == list(rows)
    monkeypatch.setattr(base, "current_worker", lambda: (0, 2))
    again.load_state_dict(state)
    with pytest.raises(ArgumentError, match="worker 1 of 2"):
        list(again)


def test_torch_is_not_imported_but_knows_a_stream_made_before_it():
    script = """
import sys, arrowset
stream = arrowset.IterableDataset.from_dict({"n": [1, 2, 3]})
assert len(list(stream)) == 3 and "torch" not in sys.modules
from torch.utils.data import DataLoader
assert [batch["n"].tolist() for batch in DataLoader(stream, 2)] == [[1, 2], [3]]
"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=120)
