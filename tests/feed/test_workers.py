import os
import random
import signal
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

from arrowset import Dataset
from arrowset.errors import WorkerError
from arrowset.run.pool import stop_idle_workers


class Pair(NamedTuple):
    ids: list
    process: int


def pair_up(rows):
    return Pair([row["id"] for row in rows], os.getpid())


@pytest.fixture
def dataset():
    yield Dataset.from_dict({"id": list(range(40))})
    stop_idle_workers()


def test_workers_give_the_same_batches_and_the_users_own_classes(dataset):
    loader = dataset.loader(3, shuffle=True, seed=0, collate_fn=pair_up, num_workers=2)
    alone = dataset.loader(3, shuffle=True, seed=0)
    processes = set()
    for _ in range(2):
        batches = list(loader)
        assert [batch.ids for batch in batches] == [batch["id"] for batch in alone]
        assert {type(batch) for batch in batches} == {Pair}
        processes.update(batch.process for batch in batches)
    assert len(processes - {os.getpid()}) == 2


def test_random_transforms_are_distinct_and_resume_on_any_number_of_workers(dataset):
    captured = np.random.default_rng()

    def augment(batch):
        return {"draws": [(random.random(), np.random.random(), captured.random()) for _ in batch["id"]]}

    def loader(num_workers):
        return dataset.with_transform(augment).loader(4, seed=1, num_workers=num_workers)

    first, resumed = loader(2), loader(1)
    batches = iter(first)
    head = [next(batches) for _ in range(3)]
    resumed.load_state_dict(first.state_dict())
    tail = list(batches)
    assert list(resumed) == tail
    draws = [draw for batch in head + tail + list(first) for row in batch["draws"] for draw in row]
    assert len(set(draws)) == 2 * 40 * 3


def test_an_exception_in_a_worker_is_raised_at_its_step(dataset):
    loader = dataset.loader(4, collate_fn=lambda rows: 1 / (rows[0]["id"] - 12), num_workers=1)
    with pytest.raises(ZeroDivisionError):
        list(loader)
    assert loader.state_dict()["position"] == 12


def test_a_killed_worker_raises(dataset):
    with pytest.raises(WorkerError, match="SIGKILL"):
        for step, batch in enumerate(dataset.loader(1, collate_fn=pair_up, num_workers=1)):
            if step == 0:
                os.kill(batch.process, signal.SIGKILL)


def test_leaving_early_ends_even_a_stuck_worker(dataset):
    import threading

    def stall(rows):
        if rows[0]["id"] > 1:
            signal.pause()
        return os.getpid()

    threads, processes = set(threading.enumerate()), []
    for process in dataset.loader(1, collate_fn=stall, num_workers=2):
        processes.append(process)
        if len(processes) == 2:
            break
    assert set(threading.enumerate()) == threads
    assert not any(Path(f"/proc/{process}").exists() for process in processes)
