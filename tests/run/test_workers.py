import dataclasses
import enum
import functools
import os
import random
import signal
import socket
import threading
import time
import xml.dom.minidom

import jinja2
import numpy as np
import pytest

from arrowset import Dataset
from arrowset.errors import ArgumentTypeError, WorkerError
from arrowset.run.pool import Workers
from tests.scripts import is_running, run, start, wait_until, write

FRESH = {"load_from_cache_file": False}
LOCK = threading.Lock()
CALLS = 0


class Colour(enum.Enum):
    RED = 1


@dataclasses.dataclass
class Scaler:
    factor: int
    colour: Colour = Colour.RED

    def __call__(self, x):
        return fibonacci(x) * self.factor * self.colour.value


@functools.cache
def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


class RowError(Exception):
    def __init__(self, row, reason):
        super().__init__(f"{reason} in {row}")
        self.row = row


def count_call():
    global CALLS
    CALLS += 1


def test_ordinary_python_travels():
    scale = Scaler(2)

    def function(x):
        with LOCK:
            count_call()
        return (
            scale(x),
            dataclasses.asdict(scale)["factor"],
            CALLS,
            (lambda: xml.dom.minidom.parseString("<a/>"))().firstChild.tagName,
        )

    with Workers(function, 1) as workers:
        workers.submit(0, 10)
        workers.submit(0, 11)
        assert [workers.receive(0)[1] for _ in range(2)] == [(110, 2, 1, "a"), (178, 2, 2, "a")]


@pytest.mark.parametrize("num_proc", [1, 3, "auto"])
def test_the_result_is_that_of_one_process(numbers, num_proc):
    def pipeline(**options):
        dataset = numbers(503).shuffle(seed=0).filter(lambda row: row["x"] % 3, **options)
        dataset = dataset.map(lambda row, i: {"y": None if i < 200 else i / 2}, with_indices=True, **options)
        return dataset.map(lambda batch: {"x": batch["x"][::-1]}, batched=True, batch_size=7, **options)

    ours, alone = pipeline(num_proc=num_proc, **FRESH), pipeline(**FRESH)
    assert (ours[:], ours.features) == (alone[:], alone.features)


def test_a_generator_is_split_by_its_lists():
    def rows(shards):
        yield from ({"shard": shard, "process": os.getpid()} for shard in shards)

    dataset = Dataset.from_generator(rows, gen_kwargs={"shards": list(range(6))}, num_proc=2)
    assert dataset["shard"] == list(range(6))
    assert len(set(dataset["process"]) - {os.getpid()}) == 2


def test_workers_are_reused_and_keep_their_ranks(numbers):
    def places(num_proc):
        mapped = numbers(6).map(lambda _, rank: {"place": [rank, os.getpid()]}, with_rank=True, num_proc=num_proc)
        return dict(mapped["place"])

    two = places(2)
    assert two.keys() == {0, 1}
    assert places(1) == {0: two[0]}


def test_warm_workers_follow_the_working_folder(numbers, tmp_path, monkeypatch):
    numbers().map(dict, num_proc=2)
    monkeypatch.chdir(tmp_path)
    assert set(numbers().map(lambda _: {"y": os.getcwd()}, num_proc=2)["y"]) == {str(tmp_path)}


def test_draws_are_distinct_and_follow_the_seed(numbers):
    import torch

    def draws(seed, num_proc, **options):
        random.seed(seed), np.random.seed(seed), torch.manual_seed(seed)
        own = random.Random(seed), np.random.default_rng(seed), np.random.RandomState(seed)
        generator, bound = torch.Generator().manual_seed(seed), random.random

        def draw(row):
            tensors = [torch.rand(1, dtype=torch.float64, generator=each).item() for each in (None, generator)]
            return {"y": [bound(), np.random.normal(), *(each.random() for each in own), *tensors]}

        return np.array([numbers(40).map(draw, num_proc=num_proc, **options)["y"][:] for _ in range(2)])

    first = draws(0, 2)
    assert all(len(np.unique(first[..., kind])) == 80 for kind in range(first.shape[-1]))
    assert not np.argwhere(first != draws(0, 2)).tolist()
    assert not np.argwhere(first != draws(0, 1, **FRESH)).tolist()
    assert (first != draws(1, 2)).all()


def test_an_error_keeps_its_class_names_its_row_and_stops_the_rest(numbers, log):
    def function(row):
        if row["x"] == 0:
            log(os.getpid())
            time.sleep(1000)
        if row["x"] == 7:
            wait_until(log.read)
            raise RowError(7, "no good")

    with pytest.raises(RowError, match="no good in 7") as caught:
        numbers().map(function, num_proc=2)
    assert caught.value.row == 7 and "row 7" in " ".join(caught.value.__notes__)
    assert "in function" in str(caught.value.__cause__)
    assert not is_running(log.read()[0])


def test_an_error_that_cannot_be_pickled_keeps_its_class(numbers):
    def function(row):
        raise ValueError("no good", (item for item in ()))

    with pytest.raises(ValueError, match="no good"):
        numbers().map(function, num_proc=1)


@pytest.mark.parametrize(
    ("die", "message"),
    [(lambda: os.kill(os.getpid(), signal.SIGKILL), "killed by SIGKILL"), (lambda: os._exit(3), "status 3")],
)
def test_a_dead_worker_is_named_and_replaced(numbers, die, message):
    with pytest.raises(WorkerError, match=rf"Worker \d \(process \d+\).*{message}"):
        numbers().map(lambda row: die() if row["x"] == 5 else None, num_proc=2)
    assert numbers().map(lambda row: {"y": 1}, num_proc=2)["y"] == [1] * 10


def test_what_cannot_be_sent_is_named(numbers):
    with (
        socket.socket() as connection,
        pytest.raises(ArgumentTypeError, match="socket object in function -> connection"),
    ):
        numbers().map(lambda row: {"y": connection.fileno()}, num_proc=2)


def test_what_a_worker_cannot_rebuild_is_explained(numbers):
    template = jinja2.Template("{{ x }}!")
    with pytest.raises(WorkerError, match=r"could not rebuild.*Template.*inside the function"):
        numbers().map(lambda row: {"y": template.render(row)}, num_proc=2)


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_workers_die_with_their_parent_though_they_hold_the_gil(tmp_path, how):
    script = write(
        tmp_path / "main.py",
        """
        import os, signal, arrowset
        signal.signal(signal.SIGINT, signal.default_int_handler)

        def spin(row):
            os.write(1, b"%d\\n" % os.getpid())
            return {"y": sum(range(10**12))}

        arrowset.Dataset.from_dict({"x": [1, 2]}).map(spin, num_proc=2)
        """,
    )
    with start(script) as parent:
        workers = [int(parent.stdout.readline()) for _ in range(2)]
        parent.send_signal(how)
        wait_until(lambda: not any(map(is_running, workers)), 20)


def test_workers_start_during_an_import_after_threaded_torch_and_without_a_main_guard(tmp_path):
    write(
        tmp_path / "pipeline.py",
        """
        import arrowset, torch
        torch.set_num_threads(2)
        torch.ones(500, 500) @ torch.ones(500, 500)

        def function(row):
            return {"y": int((torch.ones(500, 500) @ torch.ones(500, 500))[0, 0]) + row["x"]}

        RESULT = arrowset.Dataset.from_dict({"x": [1, 2]}).map(function, num_proc=1)
        """,
    )
    assert (
        run(write(tmp_path / "main.py", "print('once')\nimport pipeline\nprint(*pipeline.RESULT['y'])"))
        == "once\n501 502"
    )
