"""A state resumes exactly, from anywhere, and only on its own stream."""

import json
import pickle
from itertools import count, islice

import pytest

import arrowset
from arrowset import Dataset, IterableDataset
from arrowset.distributed import split_dataset_by_node
from arrowset.errors import ArgumentError
from arrowset.io.readers import limits
from tests.feed.stream.chains import by_place, by_row, combination, recipe, shuffling


def numbers(size=100, shards=4):
    return Dataset.from_dict({"n": list(range(size))}).to_iterable_dataset(shards)


def resumed(build, state):
    stream = build()
    stream.load_state_dict(json.loads(json.dumps(state)))
    return stream


def test_an_iterator_that_is_never_read_leaves_a_loaded_state_in_force():
    stream = numbers()
    list(islice(stream, 30))
    again = resumed(numbers, stream.state_dict())
    iter(again)
    assert [len(list(again)), len(list(again))] == [70, 100]


def check_every_position(build, epoch=0, step=1):
    stream = build()
    stream.set_epoch(epoch)
    rows, states = [], [stream.state_dict()]
    for row in stream:
        rows.append(row)
        states.append(stream.state_dict())
    assert list(resumed(build, stream.state_dict())) == []
    for done, state in list(enumerate(states))[:: step * (len(rows) // 60 + 1)]:
        again = resumed(build, state)
        assert list(islice(again, 2)) == rows[done : done + 2]
        assert list(resumed(build, again.state_dict())) == rows[done + 2 :]
    return rows


@pytest.mark.parametrize("seed", [*range(60), *(pytest.param(n, marks=pytest.mark.long) for n in range(60, 1000))])
def test_random_chains_resume_at_every_position(seed):
    build = recipe(seed, [by_row, by_place, combination, shuffling, shuffling])
    node = seed % 5 == 0
    check_every_position(lambda: split_dataset_by_node(build(arrowset), 1, 2) if node else build(arrowset), seed % 3)


@pytest.mark.parametrize("strategy", ["split", "best_fit"])
def test_packing_resumes_and_equals_that_of_a_dataset(strategy):
    documents = Dataset.from_dict({"input_ids": [list(range(n % 13)) for n in range(50)]})
    options = {"separator": 99, "position_ids": True, "batch_size": 7}

    def build():
        return documents.to_iterable_dataset(3).map(lambda x: {**x, "id": object()}).pack(10, strategy, **options)

    assert check_every_position(build) == documents.pack(10, strategy, **options).to_list()
    check_every_position(lambda: build().shuffle(0, buffer_size=4))


def test_files_in_pieces_resume(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "STREAM_PIECE_BYTES", 100)
    for file in range(2):
        (tmp_path / f"{file}.jsonl").write_text("".join(f'{{"n": {file * 50 + n}}}\n' for n in range(50)))

    def build():
        return arrowset.load_dataset("json", data_dir=tmp_path, split="train", streaming=True)

    assert build().num_shards == 2 < build().reshard().num_shards
    assert check_every_position(build, step=5) == list(numbers())
    shuffled = check_every_position(lambda: build().shuffle(1, buffer_size=20), step=5)
    assert sorted(row["n"] for row in shuffled) == list(range(100))


def test_groups_columns_and_batches_resume():
    def build():
        both = arrowset.concatenate_datasets([numbers(30), numbers(20).rename_column("n", "m")], axis=1)
        return both.add_column("k", [n // 4 for n in range(30)]).batch(by_column="k")

    assert len(check_every_position(build)) == 8
    stream = numbers()
    assert len(list(islice(stream.iter(7), 3))) == 3
    assert next(iter(resumed(numbers, stream.state_dict()))) == {"n": 21}


def test_a_state_is_small_and_does_not_replay_the_stream():
    seen = []

    def build():
        return numbers(100_000, 20).map(lambda x: seen.append(1)).shuffle(0).map(lambda b: b, batched=True)

    stream = build()
    rows = iter(stream)
    next(islice(rows, 90_000, None))
    state, following = stream.state_dict(), next(rows)
    assert len(json.dumps(state)) < 1000
    seen.clear()
    assert next(iter(resumed(build, state))) == following
    assert len(seen) < 8000


def test_a_shuffle_without_a_seed_resumes():
    check_every_position(lambda: numbers(20).shuffle(buffer_size=5).repeat(2))


def test_a_state_serves_one_pass_of_its_own_epoch():
    stream = numbers().shuffle(0)
    stream.set_epoch(2)
    rows = list(stream)
    list(islice(stream, 10))
    again = resumed(lambda: numbers().shuffle(0), stream.state_dict())
    assert again.state_dict() == stream.state_dict()
    assert list(pickle.loads(pickle.dumps(again))) == list(again) == rows[10:]
    assert list(again) == rows
    again.load_state_dict(stream.state_dict())
    again.set_epoch(3)
    assert len(list(again)) == 100


def test_the_rows_before_an_error_come_and_the_state_is_at_the_error():
    broken = {30}

    def build():
        return (
            numbers().filter(lambda x: 1 / (x["n"] not in broken)).map(lambda x: {"m": 1 / (x["n"] + 5 not in broken)})
        )

    stream, rows = build(), []
    with pytest.raises(ZeroDivisionError) as caught:
        rows.extend(stream)
    assert len(rows) == 25 and "row 25" in caught.value.__notes__[0]
    broken.clear()
    assert [row["n"] for row in resumed(build, stream.state_dict())] == list(range(25, 100))


def endless(start):
    return ({"n": n} for n in count(start[0] if isinstance(start, list) else start))


def test_the_state_of_another_stream_is_refused():
    streams = [
        numbers(),
        numbers(101),
        numbers(shards=5),
        Dataset.from_dict({"n": list(range(1, 101))}).to_iterable_dataset(4),
        numbers().shuffle(0),
        numbers().shuffle(1),
        numbers().shuffle(0, buffer_size=5),
        numbers().filter(lambda x: x["n"] > 1),
        numbers().filter(lambda x: x["n"] > 2),
        split_dataset_by_node(numbers(), 0, 2),
        split_dataset_by_node(numbers(), 1, 2),
        *(IterableDataset.from_generator(endless, gen_kwargs={"start": start}) for start in (0, 1, [0], [1])),
    ]
    for stream in streams:
        for other in (each for each in streams if each is not stream):
            with pytest.raises(ArgumentError, match="another stream"):
                other.load_state_dict(stream.state_dict())
    with pytest.raises(ArgumentError, match="changed"):
        numbers().load_state_dict(numbers().state_dict() | {"position": [None, 3]})
    with pytest.raises(ArgumentError, match="not the state of a stream"):
        numbers().load_state_dict({"examples_iterable": {}, "epoch": 0})
