"""A result is reused exactly when computing it again would give the same."""

import json
import os
import random
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import arrowset
from arrowset import Dataset, load_dataset, load_from_disk
from tests.scripts import run, write


@pytest.fixture(params=[None, 2], ids=["inline", "workers"])
def num_proc(request):
    return request.param


@pytest.fixture
def helpers(tmp_path, monkeypatch):
    """Writes the user's module "helpers", as if a new process were to import it."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def rewrite(source):
        sys.modules.pop("helpers", None)
        write(tmp_path / "helpers.py", source)

    yield rewrite
    sys.modules.pop("helpers", None)


def test_the_same_call_is_a_hit(numbers, log, num_proc):
    for expected in (10, 0):
        assert numbers().map(lambda row: log() or {"y": row["x"]}, num_proc=num_proc)["y"] == list(range(10))
        assert len(log.take()) == expected


@pytest.mark.parametrize("name", ["setting", "setting.json"])
def test_a_relative_path_is_read_again_in_another_folder(numbers, tmp_path, monkeypatch, num_proc, name):
    dataset = numbers()
    for value in "ab":
        write(tmp_path / value / name, value)
        monkeypatch.chdir(tmp_path / value)
        assert dataset.map(lambda row: {"y": Path(name).read_text()}, num_proc=num_proc)[0]["y"] == value


def test_the_command_line_counts_and_reaches_workers(numbers, monkeypatch, num_proc):
    for value in "ab":
        monkeypatch.setattr(sys, "argv", ["script.py", value])
        assert numbers().map(lambda row: {"y": sys.argv[-1]}, num_proc=num_proc)[0]["y"] == value


def test_an_edited_helper_is_computed_again_and_sets_are_not(tmp_path, log):
    script = write(
        tmp_path / "main.py",
        """
        import arrowset, helpers
        STOP = frozenset({"a", "b", "c"})

        def f(row):
            print("called")
            return {"y": helpers.g(row["text"]), "z": row["text"] in {"d", "e", "f"} or row["text"] in STOP}

        print(arrowset.load_dataset("text", data_files="data.txt", split="train").map(f)[0]["y"])
        """,
    )
    write(tmp_path / "data.txt", "a\n")
    write(tmp_path / "helpers.py", "from deeper import h\ndef g(text): return h(text)")
    outputs = []
    for seed, suffix in enumerate("112"):
        write(tmp_path / "deeper.py", f"def h(text): return text + '{suffix}'")
        outputs.append(run(script, env=os.environ | {"PYTHONHASHSEED": str(seed + 1)}).split())
    assert outputs == [["called", "a1"], ["a1"], ["called", "a2"]]


def import_inside(row):
    import helpers

    return {"y": helpers.g()}


def from_import_inside(row):
    from helpers import g

    return {"y": g()}


def import_by_name(row):
    return {"y": __import__("help" + "ers").g()}


@pytest.mark.parametrize("function", [import_inside, from_import_inside, import_by_name])
def test_a_lazily_imported_helper_is_followed(numbers, helpers, num_proc, function):
    for value in (1, 22):
        helpers(f"def g(): return {value}")
        assert numbers().map(function, num_proc=num_proc)[0]["y"] == value


def test_module_globals_set_at_run_time_count(numbers, helpers, num_proc):
    helpers("FACTOR = 0\ndef g(): return FACTOR")
    module = __import__("helpers")
    for module.FACTOR in (1, 2):
        for function in (lambda row: {"y": module.g()}, import_inside, from_import_inside):
            assert numbers().map(function, num_proc=num_proc)[0]["y"] == module.FACTOR


def write_sqlite(path, value):
    with sqlite3.connect(path) as database:
        database.executescript(f"drop table if exists t; create table t as select {value}")


def write_arrow(path, value):
    with pa.ipc.new_file(path, pa.schema({"v": pa.int64()})) as writer:
        writer.write_table(pa.table({"v": [value]}))


def write_json(path, value):
    with open(path, "w") as file:
        json.dump({"v": value}, file)


def read_json(path):
    with open(path) as file:
        return json.load(file)["v"]


def add_file(path, value):
    os.makedirs(os.path.join(path, str(value)))


STORES = {
    "open": ("f", write_json, read_json),
    "listing": ("f", add_file, lambda path: len(os.listdir(path))),
    "parquet": (
        "f",
        lambda path, v: pq.write_table(pa.table({"v": [v]}), path),
        lambda path: pq.read_table(path)[0][0].as_py(),
    ),
    "memory map": ("f.arrow", write_arrow, lambda path: pa.ipc.open_file(pa.memory_map(path)).read_all()[0][0].as_py()),
    "sqlite": ("f", write_sqlite, lambda path: sqlite3.connect(path).execute("select * from t").fetchone()[0]),
    "load_dataset": ("f", write_json, lambda path: load_dataset("json", data_files=path, split="train")[0]["v"]),
    "from_file": ("f", write_arrow, lambda path: Dataset.from_file(path)[0]["v"]),
    "saved": (
        "f",
        lambda path, v: Dataset.from_dict({"v": [v]}).save_to_disk(path),
        lambda path: load_from_disk(path)[0]["v"],
    ),
}


@pytest.mark.parametrize("store", STORES)
def test_what_a_function_reads_counts(numbers, tmp_path, log, num_proc, store):
    name, put, get = STORES[store]
    path = str(tmp_path / name)
    for value in (1, 2):
        put(path, value)
        for calls in (1, 0):
            assert numbers(1).map(lambda row: log() or {"y": get(path)}, num_proc=num_proc)[0]["y"] == value
            assert len(log.take()) == calls


def test_a_file_that_a_generator_opens_counts_and_so_does_its_absence(tmp_path):
    path = tmp_path / "lines"

    def lines():
        try:
            yield {"text": path.read_text()}
        except FileNotFoundError:
            yield {"text": "none"}

    assert Dataset.from_generator(lines)[0] == {"text": "none"}
    for text in "ab":
        path.write_text(text)
        assert Dataset.from_generator(lines)[0] == {"text": text}


def test_a_file_that_is_read_and_rewritten_counts_as_it_was_left(numbers, tmp_path):
    path = tmp_path / "counter"

    def count():
        return numbers(1).map(lambda row: write_json(path, read_json(path) + 1) or {"y": read_json(path)})[0]["y"]

    for start in (0, 10):
        write_json(path, start)
        assert count() == count() == start + 1


def test_a_functions_own_scratch_files_do_not_count(numbers, log):
    def function(row):
        with tempfile.TemporaryDirectory() as folder:
            subprocess.run(["cp", __file__, folder], check=True)
            return log() or {"y": len(Path(folder, *os.listdir(folder)).read_text())}

    assert numbers(1).map(function)[0] == numbers(1).map(function)[0]
    assert len(log.take()) == 1


def test_a_result_that_changes_takes_later_results_with_it(numbers, tmp_path):
    path = tmp_path / "value"
    for value in (1, 2):
        write_json(path, value)
        assert numbers().map(lambda row: {"y": read_json(path)}).map(lambda row: {"z": row["y"]})[0]["z"] == value


def test_a_forced_run_takes_later_results_with_it_and_spares_readers(numbers):
    drawn = [numbers().map(lambda row: {"y": os.urandom(8).hex()}, load_from_cache_file=False) for _ in range(2)]
    assert drawn[0]["y"] != drawn[1]["y"]
    for dataset in drawn:
        assert dataset.map(lambda row: {"z": row["y"]}, num_proc=1)["z"] == dataset["y"]


def test_environment_variables_count_and_stay_out_of_the_cache(numbers, monkeypatch, cache_dir, log, num_proc):
    for value, calls in [("first secret", 1), ("first secret", 0), ("second secret", 1)]:
        monkeypatch.setenv("THE_KEY", value)
        monkeypatch.setenv("UNREAD", str(calls))
        assert numbers(1).map(lambda row: log() or {"y": len(os.getenv("THE_KEY"))}, num_proc=num_proc)[0]["y"] == len(
            value
        )
        assert len(log.take()) == calls
    assert not any(b"secret" in path.read_bytes() for path in cache_dir.glob("results/*/*/*"))
    assert type(os.environ) is os._Environ


def test_a_source_counts_by_content(tmp_path):
    path = tmp_path / "data.txt"
    path.write_text("a\n" * 200_000)
    stat = path.stat()

    def load():
        return load_dataset("text", data_files=str(path), split="train")

    first = load()
    path.touch()
    assert load().cache_files == first.cache_files
    path.write_text("b\n" * 200_000)
    os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert (load()[0], first[0]) == ({"text": "b"}, {"text": "a"})


def test_random_draws_are_those_of_datasets_and_a_hit_changes_nothing(numbers, hf, log):
    def draws(dataset, seed):
        random.seed(seed)
        np.random.seed(seed)
        own = np.random.default_rng(0)
        mapped = dataset.map(lambda row: log() or {"y": [random.random(), np.random.normal(), own.random()]})
        return list(mapped["y"]), random.random(), np.random.normal(), own.random()

    for seed, calls in [(0, 10), (0, 0), (1, 10)]:
        ours = draws(numbers(), seed)
        assert len(log.take()) == calls
        assert ours == draws(hf.Dataset.from_dict({"x": range(10)}), seed)
        log.take()


def test_a_function_that_does_not_draw_ignores_the_seed(numbers, log):
    for seed in (0, 1):
        random.seed(seed)
        numbers().filter(lambda row: log() or True)
    assert len(log.take()) == 10


def test_a_function_that_returns_nothing_runs_every_time(numbers, log):
    for _ in range(2):
        numbers().map(lambda row: log())
    assert len(log.take()) == 20


def test_what_cannot_be_hashed_is_computed_again_and_named(numbers, caplog):
    stream = (number for number in range(100))
    assert [numbers(1).map(lambda row: {"y": next(stream)})[0]["y"] for _ in range(2)] == [0, 1]
    assert "builtins.generator object in function -> stream" in caplog.text


def test_new_fingerprint_stands_for_the_function_but_not_for_the_data(numbers):
    results = [
        numbers(n).map(lambda row, y=y: {"y": y}, new_fingerprint="v1")[0]["y"] for n, y in [(2, 1), (2, 2), (3, 3)]
    ]
    assert results == [1, 1, 3]


@pytest.mark.parametrize("damage", ["cut", "cut at a batch", "removed", "manifest"])
def test_a_damaged_entry_is_built_again(numbers, cache_dir, damage):
    def compute():
        return numbers().map(lambda row: {"y": 1}, remove_columns="x").filter(lambda _, i: i % 2, with_indices=True)

    compute()
    for path in list(cache_dir.glob("results/*/*/manifest.json" if damage == "manifest" else "results/*/*/*.arrow")):
        if damage == "removed":
            path.unlink()
        else:
            os.truncate(path, path.stat().st_size - (8 if damage == "cut at a batch" else 40))
    assert compute()["y"] == [1] * 5


def test_the_cache_may_be_removed_under_an_open_dataset(numbers, cache_dir, num_proc):
    dataset = numbers().filter(lambda row: row["x"] % 2)
    shutil.rmtree(cache_dir)
    assert dataset.map(lambda row: {"y": row["x"]}, num_proc=num_proc)["y"] == [1, 3, 5, 7, 9]


def test_results_stay_in_the_cache_of_their_dataset(tmp_path, cache_dir):
    data = write(tmp_path / "input" / "data.txt", "a\n" * 200_000)
    dataset = load_dataset("text", data_files=str(data), split="train", cache_dir=str(tmp_path / "other"))
    dataset.select(range(5)).map(lambda row: {"y": 1})
    assert len(list(tmp_path.glob("other/results/*/*"))) == 2
    assert not list(cache_dir.iterdir()) and list(data.parent.iterdir()) == [data]


def test_cleaning_up_removes_unused_results_of_this_dataset_alone(numbers, cache_dir):
    dataset = numbers()
    dataset.map(lambda row: {"x": 1}).map(lambda row: {"x": 2})
    numbers(3).map(lambda row: {"x": 1})
    in_use = dataset.map(lambda row: {"x": 3})
    assert dataset.cleanup_cache_files() == 2
    assert len(list(cache_dir.glob("results/*/*"))) == 4 and os.path.exists(in_use.cache_files[0]["filename"])


def test_data_in_memory_stays_there(numbers, cache_dir, num_proc):
    assert not Dataset.from_dict({"x": [1, 2]}).map(lambda row: {"y": 1}, num_proc=num_proc).cache_files
    assert not numbers().map(lambda row: {"x": 1}, keep_in_memory=True, num_proc=num_proc).cache_files
    assert len(list(cache_dir.glob("results/*/*"))) == 1


def test_without_caching_nothing_outlives_the_process(tmp_path, cache_dir):
    script = write(
        tmp_path / "main.py",
        """
        import arrowset
        arrowset.disable_caching()
        dataset = arrowset.Dataset.from_generator(lambda: iter([{"x": 1}]))
        for _ in range(2):
            assert dataset.map(lambda row: print("called") or {"y": 2}).cache_files
        """,
    )
    assert run(script).split() == ["called"] * 2
    assert len(list(cache_dir.glob("results/*/*"))) <= 1


def test_a_named_file_holds_the_whole_result_and_is_never_stale(tmp_path, hf, log, cache_dir):
    path = str(tmp_path / "new" / "result.arrow")
    features = arrowset.Features({"x": arrowset.ClassLabel(names=["a", "b"])})
    for x, y, calls in [(0, 1, 1), (0, 1, 0), (0, 2, 1), (1, 2, 1)]:
        result = Dataset.from_dict({"x": [x]}, features).map(lambda row, y=y: log() or {"y": y}, cache_file_name=path)
        assert (result[0], len(log.take()), result.cache_files) == ({"x": x, "y": y}, calls, [{"filename": path}])
        assert result.map(lambda row: {"z": row["y"]})[0]["z"] == y
    assert hf.Dataset.from_file(path).features["x"].names == result.features["x"].names == ["a", "b"]
    assert os.listdir(tmp_path / "new") == ["result.arrow"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"num_proc": -1}, "num_proc"),
        ({"num_proc": "all"}, "num_proc"),
        ({"executor": "spark"}, "'ray'"),
        ({"resources": {"GPU": 1}}, "executor"),
        ({"keep_in_memory": True, "cache_file_name": "a"}, "only one"),
    ],
)
def test_bad_options_are_named(numbers, options, message):
    with pytest.raises(ValueError, match=message):
        numbers().map(dict, **options)
