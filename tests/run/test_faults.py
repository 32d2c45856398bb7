"""Kills, exceptions, full disks and rivals, with real processes."""

import contextlib
import errno
import os
import random
import resource
import shutil
import signal
import subprocess
import time

import pytest

from arrowset import load_from_disk
from arrowset.run import parts, witness
from tests.scripts import finish, garbage, run, start, write

SLOW_MAP = """
    import os, sys, time
    import arrowset

    def slow(row):
        os.write(1, b"%d\\n" % row["x"])
        time.sleep(0.01)
        return {"y": row["x"] * 2}

    dataset = arrowset.Dataset.from_generator(lambda: ({"x": x} for x in range(int(sys.argv[1]))))
    assert dataset.map(slow, num_proc=int(sys.argv[2]))["y"] == [x * 2 for x in range(len(dataset))]
"""


@pytest.mark.parametrize("num_proc", [0, 2])
def test_a_killed_map_resumes(tmp_path, cache_dir, num_proc):
    script, rows = write(tmp_path / "main.py", SLOW_MAP), 250 * max(num_proc, 1)
    with start(script, rows, num_proc) as process:
        seen = {process.stdout.readline().strip() for _ in range(rows - 20)}
        process.kill()
    repeated = seen & set(run(script, rows, num_proc).split())
    assert len(repeated) <= 130 * max(num_proc, 1)  # A row takes 10 ms or more.
    assert not garbage(cache_dir)


@pytest.mark.parametrize("num_proc", [None, 1])
def test_a_failed_map_resumes_at_the_batch_that_failed(numbers, log, tmp_path, cache_dir, num_proc):
    broken = write(tmp_path / "broken", "")

    def function(batch):
        log(batch["x"][0])
        if batch["x"][0] == 80 and broken.exists():
            raise ConnectionError
        return {"y": batch["x"]}

    with pytest.raises(ConnectionError):
        numbers(100).map(function, batched=True, batch_size=10, num_proc=num_proc)
    broken.unlink(), log.take()
    assert numbers(100).map(function, batched=True, batch_size=10)["y"] == list(range(100))
    assert log.take() == ["80", "90"]
    assert not garbage(cache_dir)


@pytest.mark.parametrize("event", ["nothing", "input edited", "part cut short"])
def test_a_resumed_map_gives_what_an_unbroken_one_would(numbers, tmp_path, monkeypatch, cache_dir, log, event):
    monkeypatch.setattr(parts, "_COMMIT_SECONDS", 0)
    monkeypatch.setattr(witness, "_WORK_PER_CHECK", 0)
    broken, word = write(tmp_path / "broken", ""), write(tmp_path / "word", "a")

    def function(batch):
        drawn = log() or f"{word.read_text()} {random.random()}"
        if batch["x"] == [8] and broken.exists():
            raise ConnectionError
        return {"y": [drawn]}

    def compute(**options):
        random.seed(0)
        return numbers().map(function, batched=True, batch_size=1, **options)["y"][:]

    with pytest.raises(ConnectionError):
        compute()
    broken.unlink(), log.take()
    if event == "input edited":
        word.write_text("b")
    if event == "part cut short":
        os.truncate(next(next(cache_dir.glob("results/*/*/*.part.json")).parent.glob("*.arrow")), 100)
    resumed = compute()
    assert len(log.take()) == (2 if event == "nothing" else 10)
    assert resumed == compute(load_from_cache_file=False)


def test_mending_the_file_that_stopped_a_map_keeps_its_work(numbers, tmp_path, log):
    for x in range(10):
        write(tmp_path / f"{x}.txt", "broken" if x == 8 else str(x))

    def parse(batch):
        return log() or {"y": [int((tmp_path / f"{batch['x'][0]}.txt").read_text())]}

    with pytest.raises(ValueError, match="broken"):
        numbers().map(parse, batched=True, batch_size=1)
    write(tmp_path / "8.txt", "8"), log.take()
    assert numbers().map(parse, batched=True, batch_size=1)["y"] == list(range(10))
    assert len(log.take()) == 2


def test_a_function_with_state_resumes_with_that_state(numbers, tmp_path, monkeypatch, log):
    monkeypatch.setattr(parts, "_COMMIT_SECONDS", 0)
    monkeypatch.setattr(witness, "_WORK_PER_CHECK", 0)
    broken = write(tmp_path / "broken", "")

    def distinct(**options):
        seen = set()

        def is_new(batch):
            [x] = batch["x"]
            if x == 8 and broken.exists():
                raise ConnectionError
            return log(x) or {"x": [x] if x % 3 not in seen and not seen.add(x % 3) else []}

        return numbers().map(is_new, batched=True, batch_size=1, **options)["x"]

    with pytest.raises(ConnectionError):
        distinct()
    broken.unlink(), log.take()
    assert distinct() == [0, 1, 2]
    assert log.take() == ["0", "1", "2", "8", "9"]
    assert len(distinct(num_proc=2, load_from_cache_file=False)) > 3  # Each worker has a set of its own.
    assert distinct() == [0, 1, 2]


def test_rivals_compute_once(tmp_path):
    script = write(tmp_path / "main.py", SLOW_MAP)
    outputs = [finish(process) for process in [start(script, 100, 0) for _ in range(3)]]
    assert sorted(len(output.split()) for output in outputs) == [0, 0, 100]


def test_a_waiter_takes_over_from_a_dead_holder(tmp_path, cache_dir):
    script = write(tmp_path / "main.py", SLOW_MAP)
    with start(script, 50, 0) as holder:
        holder.stdout.readline()
        holder.send_signal(signal.SIGSTOP)
        waiter = start(script, 50, 0)
        message = waiter.stderr.readline()
        holder.kill()
    assert "Waiting for another process" in message
    assert finish(waiter).split()[-1] == "49"
    assert not garbage(cache_dir)


@contextlib.contextmanager
def files_limited_to(size):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize("named", [False, True])
def test_a_full_disk_is_an_error_that_leaves_the_old_result(numbers, tmp_path, cache_dir, log, named):
    dataset = numbers(100).add_column("wide", ["w" * 20_000] * 100)
    options = {"cache_file_name": str(tmp_path / "out" / "result.arrow")} if named else {}

    def compute(**more):
        size = 1 if named else 20_000  # The named file is the first that is too large.
        return dataset.map(lambda row: log() or {"y": "y" * size}, **options, **more)[99]["y"] == "y" * size

    assert compute()
    with files_limited_to(1 << 20), pytest.raises(OSError) as caught:
        compute(load_from_cache_file=False)
    assert caught.value.errno == errno.EFBIG
    log.take()
    assert compute() and not log.take()
    assert not garbage(cache_dir) and not list(tmp_path.glob("out/.*"))


PIPELINE = """
    import sys
    import arrowset
    from arrowset.run import parts

    parts._COMMIT_SECONDS = 0.002  # So that kills fall in and around many commits.
    version, num_proc = map(int, sys.argv[1:])
    arrowset.Dataset.from_dict({"warm": [1]}).map(lambda row: {"up": 1}, num_proc=num_proc)
    print("ready", flush=True)
    dataset = arrowset.load_dataset("json", data_files="input/*.jsonl", split="train", num_proc=num_proc or None)
    dataset = dataset.filter(lambda row: row["x"] % 3, num_proc=num_proc)
    widen = lambda batch: {"y": [x * version + (0.5 if x > 2500 else 0) for x in batch["x"]]}
    dataset.map(widen, batched=True, batch_size=20, num_proc=num_proc).save_to_disk("output")
"""


@pytest.mark.parametrize("kills", [6, pytest.param(200, marks=pytest.mark.long)])
def test_kills_at_random_moments_never_give_a_wrong_result(tmp_path, cache_dir, kills):
    script, chance = write(tmp_path / "main.py", PIPELINE), random.Random(0)
    for file in range(10):
        write(tmp_path / "input" / f"{file}.jsonl", "".join(f'{{"x": {file * 300 + x}}}\n' for x in range(300)))

    def saved_version():
        saved = load_from_disk(tmp_path / "output")[:]
        version, kept = int(saved["y"][0]), [x for x in range(3000) if x % 3]
        assert saved == {"x": kept, "y": [x * version + (0.5 if x > 2500 else 0) for x in kept]}
        return version

    def attempt(version, num_proc, seconds):
        with start(script, version, num_proc) as process:
            assert process.stdout.readline() == "ready\n", process.stderr.read()
            began = time.monotonic()
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(seconds)
            process.kill()
            assert process.wait() in (0, -signal.SIGKILL), process.stderr.read()
            return process.returncode == 0, time.monotonic() - began

    _, whole = attempt(1, 0, None)
    version = 1
    while kills:
        version += 1
        shutil.rmtree(cache_dir)
        for seconds in (chance.uniform(0, whole), chance.uniform(0, whole), chance.uniform(0, whole / 2), None):
            finished, _ = attempt(version, 2 * (chance.random() < 0.2), seconds)
            assert saved_version() in ((version,) if finished else (version - 1, version))
            if finished:
                break
            kills = max(kills - 1, 0)
        assert not garbage(cache_dir)
