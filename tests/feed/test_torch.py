import json
import os
import signal
import subprocess
import sys

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader

import arrowset
from arrowset.feed.pinning import pin

DDP_SCRIPT = """
import os, signal, sys
from pathlib import Path
import torch
import torch.distributed as dist
import arrowset

folder, rank, run = Path(sys.argv[1]), int(sys.argv[2]), sys.argv[3]
dist.init_process_group("gloo", init_method=(folder / f"meeting-{run}").as_uri(), rank=rank, world_size=2)
torch.manual_seed(0)
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(3, 1))
loader = arrowset.Dataset.load_from_disk(folder / "data").with_format("torch").loader(4, shuffle=True, seed=5)
seen = []
if run == "resumed":
    saved = torch.load(folder / f"checkpoint-{rank}")
    model.load_state_dict(saved["model"])
    loader.load_state_dict(saved["loader"])
    seen = saved["seen"]
for step, batch in enumerate(loader):
    model.zero_grad()
    ((model(batch["x"])[:, 0] - batch["y"]) ** 2).mean().backward()
    for parameter in model.parameters():
        parameter.data -= 0.1 * parameter.grad
    seen += batch["id"].tolist()
    if run == "killed" and step == 3:
        saved = {"model": model.state_dict(), "loader": loader.state_dict(), "seen": seen}
        torch.save(saved, folder / f"checkpoint-{rank}")
    if run == "killed" and step == 5:
        os.kill(os.getpid(), signal.SIGKILL)
print([seen, model.module.weight[0].tolist()])
dist.destroy_process_group()
"""


def regression_data(count):
    x = np.random.default_rng(0).normal(size=(count, 3)).astype(np.float32)
    return {"id": np.arange(count), "x": x, "y": x @ np.float32([1, -2, 3])}


def test_ddp_killed_mid_epoch_and_resumed_sees_each_row_once(tmp_path):
    arrowset.Dataset.from_dict(regression_data(161)).save_to_disk(tmp_path / "data")
    environment = {**os.environ, "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}

    def run(name):
        commands = [[sys.executable, "-c", DDP_SCRIPT, str(tmp_path), str(rank), name] for rank in range(2)]
        ranks = [subprocess.Popen(command, env=environment, stdout=subprocess.PIPE) for command in commands]
        try:
            return [(rank.communicate(timeout=240)[0], rank.returncode) for rank in ranks]
        finally:
            for rank in ranks:
                rank.kill()

    assert -signal.SIGKILL in [status for _, status in run("killed")]
    states = [torch.load(tmp_path / f"checkpoint-{rank}")["loader"] for rank in range(2)]
    assert states[0] == states[1]
    (first, weights), (second, other_weights) = (json.loads(output) for output, _ in run("resumed"))
    assert sorted(first + second) == list(range(161))
    assert weights == other_weights == pytest.approx([1, -2, 3], abs=0.5)


@pytest.mark.parametrize("context", [None, "fork", "spawn"])
@pytest.mark.filterwarnings("ignore:.*fork")
def test_torchs_own_loader_gives_what_it_gives_with_datasets(hf, tmp_path, context):
    data = regression_data(30) | {"text": [f"row {k}" for k in range(30)]}
    arrowset.Dataset.from_dict(data).save_to_disk(tmp_path / "data")

    def batches(library, **options):
        dataset = library.Dataset.load_from_disk(tmp_path / "data").with_format("torch")
        assert dataset[0]["id"] == 0
        loader = DataLoader(dataset, 8, shuffle=True, generator=torch.Generator().manual_seed(0), **options)
        return [repr(batch) for batch in loader]

    assert batches(arrowset, num_workers=int(bool(context)), multiprocessing_context=context) == batches(hf)


def test_pinning_reaches_every_tensor_of_a_batch():
    class Pinnable:
        def pin_memory(self):
            return "pinned"

    batch = {"a": Pinnable(), "b": [Pinnable(), "text"], "c": ({"d": Pinnable()}, 1)}
    assert pin(batch) == {"a": "pinned", "b": ["pinned", "text"], "c": ({"d": "pinned"}, 1)}


def test_pin_memory():
    dataset = arrowset.Dataset.from_dict(regression_data(4)).with_format("torch")
    if torch.accelerator.is_available():
        assert next(iter(dataset.loader(2, pin_memory=True)))["x"].is_pinned()
    else:
        with pytest.warns(UserWarning, match="no accelerator"):
            assert len(list(dataset.loader(2, pin_memory=True))) == 2
