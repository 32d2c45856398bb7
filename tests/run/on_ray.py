"""Tests on a real Ray cluster, in this order. test_ray.py runs them in a network namespace."""

import os
import threading
import time

import pytest
import ray
from click.testing import CliRunner
from tokenizers import Tokenizer, models, pre_tokenizers, trainers

from arrowset import ClassLabel, Dataset, load_dataset, load_from_disk
from arrowset.cli.prepare import prepare
from arrowset.errors import ArgumentError, WorkerError
from benchmarks.sealed_ray import require_sealed, two_nodes
from tests.scripts import garbage, wait_until, write


@pytest.fixture(scope="module")
def cluster():
    with two_nodes(num_gpus=1, resources={"special": 1}) as nodes:
        yield nodes


def node_id():
    return ray.get_runtime_context().get_node_id()


def test_no_cluster_is_started(numbers):
    require_sealed()
    with pytest.raises(WorkerError, match="no Ray cluster"):
        numbers().map(dict, executor="ray")
    assert not ray.is_initialized()


def test_the_results_are_the_local_ones(cluster, tmp_path):
    for file in range(4):
        rows = (f'{{"x": {file * 300 + x}, "text": "row {x} of file {file}"}}\n' for x in range(300))
        write(tmp_path / "input" / f"{file}.jsonl", "".join(rows))
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel()
    tokenizer.train([str(tmp_path / "input" / "0.jsonl")], trainers.BpeTrainer(show_progress=False))
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    files = str(tmp_path / "input" / "*.jsonl")

    def pipeline(cache, **options):
        dataset = load_dataset("json", data_files=files, split="train", cache_dir=str(tmp_path / cache), **options)
        dataset = dataset.shuffle(seed=0).filter(lambda row: row["x"] % 3, **options)
        return dataset.map(lambda row: {"y": row["x"] / 2}, **options).tokenize(tokenizer, "text", **options)[:]

    local = pipeline("local")
    assert pipeline("shared", executor="ray") == local
    arguments = [files, "--tokenizer", str(tmp_path / "tokenizer.json"), "--out", str(tmp_path / "out")]
    assert CliRunner().invoke(prepare, [*arguments, "--executor", "ray"], catch_exceptions=False).exit_code == 0
    assert load_from_disk(tmp_path / "out")[local["x"]]["input_ids"] == local["input_ids"]


def test_resources_place_a_worker_which_is_set_up_once(cluster, numbers, log):
    class Model:
        device = None

        def __call__(self, row):
            if self.device is None:
                self.device = log() or os.environ["CUDA_VISIBLE_DEVICES"]
            return {"device": self.device, "node": node_id()}

    result = numbers(50).map(Model(), executor="ray", resources={"GPU": 1, "special": 0.5})
    assert (set(result["device"]), set(result["node"])) == ({"0"}, {node.node_id for node in cluster.worker_nodes})
    assert len(log.take()) == 1
    with pytest.raises(ArgumentError, match="No node"):
        numbers().map(dict, executor="ray", resources={"GPU": 2})


def test_an_error_keeps_its_class_and_row(cluster, numbers):
    with pytest.raises(ZeroDivisionError) as caught:
        numbers().map(lambda row: {"y": 1 / (row["x"] - 7)}, executor="ray")
    assert "row 7" in caught.value.__notes__[0]


def test_a_folder_that_is_not_shared_is_refused_before_any_work(cluster, tmp_path, monkeypatch, log):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ARROWSET_CACHE", "/proc/self/cwd/cache")  # Another folder in every other process.
    with pytest.raises(WorkerError, match="folder that all nodes share"):
        Dataset.from_dict({"x": [1]}).map(lambda row: log(), executor="ray")
    assert not log.read()


def test_to_ray_and_back(cluster, numbers):
    dataset = numbers(500).map(lambda row: {"label": row["x"] % 2, "list": [row["x"]] * (row["x"] % 3)})
    dataset = dataset.cast_column("label", ClassLabel(names=["even", "odd"])).shuffle(seed=0)
    on_ray = dataset.to_ray()
    assert on_ray.count() == 500
    back = Dataset.from_ray(on_ray)
    assert (back[:], back.features) == (dataset[:], dataset.features)
    assert Dataset.from_ray(ray.data.range(9, override_num_blocks=3))["id"] == list(range(9))
    assert Dataset.from_ray(dataset.select([]).to_ray()).features == dataset.features


@pytest.mark.parametrize("resources", [None, {"CPU": 1}], ids=["tasks", "actors"])
def test_a_killed_node_loses_nothing(cluster, numbers, log, cache_dir, resources):
    [doomed] = cluster.worker_nodes or [cluster.add_node(num_cpus=1, object_store_memory=100_000_000)]
    doomed_id = doomed.node_id

    def slow(row):
        log(node_id())
        wait_until(lambda: len(set(log.read())) == 2)
        time.sleep(1000 if node_id() == doomed_id and log.read().count(doomed_id) > 10 else 0.02)
        return {"y": row["x"] * 2}

    def kill_mid_job():
        wait_until(lambda: log.read().count(doomed_id) > 10)
        cluster.remove_node(doomed, allow_graceful=False)

    killer = threading.Thread(target=kill_mid_job)
    killer.start()
    result = numbers(200).map(slow, executor="ray", resources=resources)
    killer.join()
    assert result["y"] == list(range(0, 400, 2))
    assert len(log.read()) > 200 and not garbage(cache_dir)
