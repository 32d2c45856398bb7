import os
import time

import pytest
from click.testing import CliRunner

from arrowset import Dataset
from arrowset.cli.cache import cache
from arrowset.errors import ArgumentError
from tests.scripts import start, write


def command(*arguments):
    return CliRunner().invoke(cache, arguments, catch_exceptions=False).output


@pytest.fixture
def results(cache_dir):
    """Results of 100 kB that were last used 1, 10 and 20 days ago."""
    for days in (1, 10, 20):
        dataset = Dataset.from_generator(lambda days=days: iter([{"x": days}]))
        dataset.map(lambda row: {"y": "y" * 100_000}, desc=f"aged {days}\x1b[2J")
        for folder in cache_dir.glob("results/*/*"):
            if folder.stat().st_mtime > time.time() - 1000:
                os.utime(folder, (time.time() - days * 86_400,) * 2)


def test_the_list_gives_size_age_and_origin(results):
    lines = [line.split() for line in command().splitlines()]
    assert [lines[-1][-4], *(line[1:] for line in lines if "10\\x1b[2J" in line)] == [
        "6",
        ["kB", "1w", "ago", "1", "aged", "10\\x1b[2J"],
    ]


@pytest.mark.parametrize(
    ("limit", "left"), [("--older-than=5d", 1), ("--older-than=2w", 2), ("--max-size=250kB", 2), ("--max-size=0", 0)]
)
def test_pruning_takes_the_least_recently_used(results, limit, left):
    command("prune", limit)
    assert [f"aged {days}\\" in command() for days in (1, 10, 20)] == [True] * left + [False] * (3 - left)


def test_a_result_in_use_stays_until_its_reader_dies(tmp_path, cache_dir):
    own = Dataset.from_generator(lambda: iter([{"x": 1}]))
    source = """
        import arrowset, time
        dataset = arrowset.Dataset.from_generator(lambda: iter([{"x": 2}]))
        print(flush=True)
        time.sleep(100)
    """
    with start(write(tmp_path / "main.py", source)) as reader:
        reader.stdout.readline()
        listed, pruned = command(), command("prune", "--older-than=0s")
        reader.kill()
    assert listed.count("(in use)") == 2 and "Removed 0 results" in pruned
    assert "Removed 1 result " in command("prune", "--older-than=0s")
    assert os.path.exists(own.cache_files[0]["filename"])
    del own
    command("prune", "--max-size=0")
    assert not list(cache_dir.glob("results/*"))


def test_the_users_own_files_in_the_cache_folder_stay(results, cache_dir):
    own = [write(cache_dir / name, "") for name in ("results/trial/1/model", "results/notes", "digests/monday")]
    assert "Removed 6 results" in command("prune", "--max-size=0")
    assert all(path.exists() for path in own)


@pytest.mark.parametrize("arguments", [["prune"], ["--max-size=1GB"], ["prune", "--older-than=soon"]])
def test_unclear_requests_remove_nothing(results, arguments):
    with pytest.raises(ArgumentError):
        command(*arguments)
    assert "6 results" in command()
