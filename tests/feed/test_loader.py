import itertools
import json
import random
import threading
from datetime import date

import numpy as np
import pytest

from arrowset import Dataset, concatenate_datasets
from arrowset.errors import ArgumentError, CastError, ColumnError


def numbered(count):
    return Dataset.from_dict({"id": list(range(count)), "ids": [[k] * (k * 7 % 11) for k in range(count)]})


def ranks(dataset, global_batch, world_size, **options):
    size = global_batch // world_size
    return [dataset.loader(size, rank=rank, world_size=world_size, **options) for rank in range(world_size)]


def steps(loaders, count=None):
    """The ids of each step, as a list a rank."""
    together = itertools.islice(zip(*loaders, strict=True), count)
    return [[batch["id"] for batch in step] for step in together]


def flat(taken):
    return [row for step in taken for batch in step for row in batch]


def random_options(rng):
    shuffle = rng.random() < 0.8
    return {
        "shuffle": shuffle,
        "seed": rng.randrange(100),
        "drop_last": rng.random() < 0.3,
        "shuffle_block_size": rng.choice([None, 1, 3]) if shuffle else None,
        "group_by_length": rng.choice([None, "ids"]),
    }


def test_one_process_gets_the_batches_that_slicing_gives():
    dataset = numbered(9)
    loader = dataset.loader(4)
    assert len(loader) == 3
    assert list(loader) == list(loader) == [dataset[0:4], dataset[4:8], dataset[8:9]]
    assert list(dataset.loader(4, drop_last=True)) == [dataset[0:4], dataset[4:8]]
    assert list(dataset.select([]).loader(4, shuffle=True, shuffle_block_size=2, group_by_length="ids")) == []


@pytest.mark.parametrize("seed", range(60))
def test_every_row_once_in_equal_steps_and_one_order_for_any_world_size(seed):
    rng = random.Random(seed)
    count, options = rng.choice([rng.randint(6, 40), rng.randint(600, 700)]), random_options(rng)
    dataset = numbered(count)
    (alone,) = ranks(dataset, 12, 1, **options)
    order = flat(steps([alone]))
    assert len(set(order)) == len(order) == (count - count % 12 if options["drop_last"] else count)
    for world_size in (2, 6):
        loaders = ranks(dataset, 12, world_size, **options)
        taken = steps(loaders)
        assert flat(taken) == order
        assert {len(loader) for loader in loaders} == {len(taken)} == {len(alone)}
        for step in taken:
            sizes = [len(batch) for batch in step]
            assert 1 <= min(sizes) >= max(sizes) - 1
            assert max(sizes) <= 12 // world_size


@pytest.mark.parametrize(("count", "size", "expected"), [(2, 8, [0, 1, 0, 1]), (5, 4, [0, 1, 2, 3, 4, 0, 1, 2])])
def test_rows_repeat_only_when_a_rank_would_have_none(count, size, expected):
    assert flat(steps(ranks(numbered(count), size, 4))) == expected


@pytest.mark.parametrize("seed", range(40))
def test_resumes_exactly_on_any_world_size(seed):
    rng = random.Random(seed)
    dataset, options = numbered(rng.choice([12, 30, 54, 642])), random_options(rng)
    (whole,) = ranks(dataset, 12, 1, **options)
    expected = [flat(steps([whole])) for _ in range(3)]

    before = ranks(dataset, 12, rng.choice([1, 2, 4]), **options)
    assert flat(steps(before)) == expected[0]
    seen = flat(steps(before, rng.randint(0, len(whole))))
    (state,) = {json.dumps(loader.state_dict()) for loader in before}
    assert len(state) < 300

    after = ranks(dataset, 12, rng.choice([1, 3, 6]), **options | {"seed": None})
    for loader in after:
        loader.load_state_dict(json.loads(state))
        loader.set_epoch(1)
    assert seen + flat(steps(after)) == expected[1]
    assert flat(steps(after)) == expected[2]


def test_epochs_differ_and_can_be_chosen():
    loader = numbered(50).loader(7, shuffle=True, seed=0)
    first, second = list(loader), list(itertools.islice(loader, len(loader)))
    third = list(loader)
    assert first != second != third != first
    assert loader.epoch == 3
    loader.set_epoch(1)
    assert next(iter(loader)) == second[0]
    assert list(loader) == second


def test_the_default_seed_follows_numpy_and_agrees_across_ranks():
    def first_batch(global_seed, **options):
        np.random.seed(global_seed)
        return next(iter(numbered(100).loader(10, shuffle=True, **options)))

    assert first_batch(1) == first_batch(1) != first_batch(2)
    assert first_batch(1, rank=1, world_size=2) == first_batch(2, rank=1, world_size=2)


def test_resuming_deep_in_a_huge_dataset_reads_only_what_follows():
    loader = numbered(1000).repeat(10**8).loader(8, shuffle=True, seed=0)
    loader.load_state_dict(loader.state_dict() | {"position": 10**11 - 16})
    assert sum(1 for _ in loader) == 2


def test_a_state_survives_saving_and_is_refused_for_other_data_or_settings(tmp_path):
    dataset = numbered(40).shuffle(seed=0)
    loader = dataset.loader(4, shuffle=True)
    batches = iter(loader)
    next(batches)
    state = loader.state_dict()
    dataset.save_to_disk(tmp_path / "copy", num_shards=3)
    resumed = Dataset.load_from_disk(tmp_path / "copy").loader(4, shuffle=True)
    resumed.load_state_dict(state)
    assert list(resumed) == list(batches)

    for other in (numbered(40), dataset.select(range(39)), dataset.rename_column("id", "key")):
        with pytest.raises(ArgumentError, match="other data"):
            other.loader(4, shuffle=True).load_state_dict(state)
    with pytest.raises(ArgumentError, match="global_batch_size=4"):
        dataset.loader(8, shuffle=True).load_state_dict(state)
    with pytest.raises(ArgumentError, match="shuffle=True"):
        dataset.loader(4).load_state_dict(state)
    for damaged in ({}, None, state | {"position": 41}, state | {"epoch": "1"}):
        with pytest.raises(ArgumentError, match="state"):
            loader.load_state_dict(damaged)


@pytest.mark.parametrize(
    "value",
    [int, str, bool, lambda n: [n] * (n % 3) or None, lambda n: [{"a": b"%d" % n, "b": n / 2}], date.fromordinal],
)
def test_a_state_holds_for_other_chunks_but_not_for_one_edited_row(value):
    values = [None if n % 7 == 6 else value(n + 1) for n in range(1000)]
    dataset = Dataset.from_dict({"v": values})
    state = dataset.loader(4).state_dict()
    backwards = Dataset.from_dict({"v": values[::-1]})
    for same in (
        backwards.select(range(999, -1, -1)),
        concatenate_datasets([dataset.take(333), backwards.select(range(666, -1, -1))]).flatten_indices(),
    ):
        same.loader(4).load_state_dict(state)
    values[1] = False if value is bool else value(5)
    with pytest.raises(ArgumentError, match="other data"):
        Dataset.from_dict({"v": values}).loader(4).load_state_dict(state)


def test_block_shuffle_reads_few_places_at_a_time():
    dataset = Dataset.from_dict({"id": np.arange(20_003)})
    loader = dataset.loader(640, shuffle=True, seed=0, shuffle_block_size=10)
    first, second = ([batch["id"] for batch in loader] for _ in range(2))
    assert sorted(itertools.chain(*first)) == list(range(20_003))
    assert set(first[-1]) != set(second[-1])
    for window in first[:-1]:
        assert 50 <= np.count_nonzero(np.diff(sorted(window)) > 1) <= 65
        assert np.count_nonzero(np.diff(window) == 1) < 10


@pytest.mark.parametrize("column", ["ids", "text", "length"])
def test_grouping_by_length_saves_padding(column):
    lengths = np.random.default_rng(0).integers(1, 100, 1000).tolist()
    data = {"ids": [[1] * n for n in lengths], "text": ["x" * n for n in lengths], "length": lengths}
    dataset = Dataset.from_dict(data).shuffle(seed=0).with_format("numpy", columns=["ids"])
    widths = [batch["ids"].shape[1] for batch in dataset.loader(10, True, 0, padding=True, group_by_length=column)]
    assert sum(widths) * 10 < 1.05 * sum(lengths)
    assert widths[:50] != sorted(widths[:50], reverse=True)


def test_padding():
    dataset = Dataset.from_dict(
        {
            "input_ids": [[5], [6, 7, 8], [], [9]],
            "labels": [[1], [2, None, 3], [], [4]],
            "offsets": [[[0, 1]], [[0, 1], [1, 2], [2, 3]], [], [[4, 5]]],
            "flags": [[True], [True] * 3, [], [True]],
            "words": [["a"], ["b", "c", "d"], [], ["e"]],
        }
    )
    first, second = dataset.loader(2, padding={"input_ids": 99})
    assert first["input_ids"] == [[5, 99, 99], [6, 7, 8]]
    assert first["labels"] == [[1, -100, -100], [2, None, 3]]
    assert first["words"] == dataset[:2]["words"]
    assert second["offsets"] == [[[0, 0]], [[4, 5]]]
    assert second["flags"] == [[False], [True]]
    _, second = dataset.loader(2, padding={"words": "-"}, padding_side="left", pad_to_multiple_of=2)
    assert second["input_ids"] == [[0, 0], [0, 9]]
    assert second["words"] == [["-", "-"], ["-", "e"]]


@pytest.mark.parametrize("seed", range(8))
def test_padding_equals_that_of_torch(seed):
    from torch.nn.utils.rnn import pad_sequence

    side = ("left", "right")[seed % 2]
    dataset = numbered(300).with_format("torch")
    for batch in dataset.loader(1 + seed * 3, shuffle=seed > 1, seed=seed, padding={"ids": -1}, padding_side=side):
        rows = [dataset[row]["ids"] for row in batch["id"].tolist()]
        assert batch["ids"].equal(pad_sequence(rows, True, -1, side))


def test_what_cannot_be_padded_is_an_error():
    with pytest.raises(CastError, match="'ids' has a null"):
        list(Dataset.from_dict({"ids": [[1], None]}).loader(2, padding=True))
    with pytest.raises(CastError, match="cannot be padded with"):
        list(numbered(4).loader(2, padding={"ids": 0.5}))
    with pytest.raises(ArgumentError, match="before the transform"):
        numbered(4).with_transform(dict, columns=["id"]).loader(2, padding=True)


@pytest.mark.parametrize("format", [None, "numpy", "torch", "pandas", "polars", "arrow"])
def test_batches_have_the_format_of_the_dataset(format):
    dataset = numbered(5).with_format(format, columns=["id"])
    for start, batch in zip((0, 3), dataset.loader(3), strict=True):
        assert repr(batch) == repr(dataset[start : start + 3])


def test_user_code_runs_in_the_callers_thread_when_its_batch_is_due():
    calls = []

    def transform(batch):
        calls.append(threading.current_thread())
        return {"double": [2 * value for value in batch["id"]]}

    batches = iter(numbered(50).with_transform(transform).loader(2, collate_fn=lambda rows: rows[::-1]))
    assert [next(batches), next(batches)] == [[{"double": 2}, {"double": 0}], [{"double": 6}, {"double": 4}]]
    assert calls == [threading.current_thread()] * 2


def test_a_batch_that_failed_is_not_counted_and_stop_iteration_does_not_end_the_epoch():
    def collate(rows):
        return next(iter(rows[0]["ids"]))

    loader = numbered(20).select(range(1, 20)).loader(1, collate_fn=collate)
    with pytest.raises(RuntimeError, match="StopIteration"):
        list(loader)
    assert loader.state_dict()["position"] == 10


def test_leaving_early_leaves_no_thread():
    before = set(threading.enumerate())
    for _ in Dataset.from_dict({"id": np.arange(100_000)}).loader(2, shuffle=True):
        assert set(threading.enumerate()) > before
        break
    assert set(threading.enumerate()) == before


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"batch_size": 0}, ValueError, "1 or more"),
        ({"batch_size": 2.0}, ValueError, "batch_size must be a whole number"),
        ({"rank": 2, "world_size": 2}, ValueError, "rank must be below"),
        ({"world_size": 2}, ValueError, "rank"),
        ({"seed": "x"}, ValueError, "seed"),
        ({"num_workers": -1}, ValueError, "num_workers"),
        ({"shuffle_block_size": 4}, ValueError, "shuffle=True"),
        ({"group_by_length": "size"}, ColumnError, "'id', 'ids'"),
        ({"padding": {"id": 0}}, ValueError, "cannot be padded"),
        ({"padding": {"other": 0}}, ColumnError, "'other'"),
        ({"padding": "max_length"}, TypeError, "padding must be"),
        ({"padding": True, "padding_side": "top"}, ValueError, "'left' or 'right'"),
        ({"padding": {"ids": None}}, ValueError, "is None"),
        ({"pad_to_multiple_of": 8}, ValueError, "padding=True"),
    ],
)
def test_bad_arguments_are_named(options, error, message):
    with pytest.raises(error, match=message):
        numbered(4).loader(**{"batch_size": 2} | options)
