"""A Ray cluster of two nodes for tests and benchmarks, which can reach nothing but itself.

Ray's head probes cloud metadata addresses by default. So it starts only inside a network namespace that has loopback
alone, and with a configuration that names its provider, which leaves it nothing to probe for.
"""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

_UNSHARE = ["unshare", "-n", *(["-r"] if os.geteuid() else [])]
_SETTINGS = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
_CONFIG = "ray_bootstrap_config.yaml"


def can_seal() -> bool:
    """Whether this machine lets us make a network namespace."""
    if not (shutil.which("unshare") and shutil.which("ip")):
        return False
    return subprocess.run([*_UNSHARE, "ip", "link", "set", "lo", "up"], capture_output=True).returncode == 0


def run_sealed(*arguments: str, timeout: float) -> str:
    """Run Python with these arguments in a new namespace, from the root of the repository. Returns its output."""
    with tempfile.TemporaryDirectory(prefix="ray", dir="/tmp") as home:  # Short, since Ray puts sockets in it.
        Path(home, _CONFIG).write_text("provider: {type: local}\n")
        environment = {name: value for name, value in os.environ.items() if name != "RAY_ADDRESS"}
        done = subprocess.run(
            [*_UNSHARE, "sh", "-c", 'ip link set lo up && exec "$@"', "sh", sys.executable, *arguments],
            env=environment | _SETTINGS | {"HOME": home, "RAY_TMPDIR": home},
            cwd=Path(__file__).parents[1],
            capture_output=True,
            text=True,
            timeout=timeout,
        )
    if done.returncode:
        raise RuntimeError(f"{done.stdout[-8000:]}\n{done.stderr[-4000:]}")
    return done.stdout


def require_sealed() -> None:
    """Raise unless this process was started by `run_sealed`."""
    is_alone = [name for _, name in socket.if_nameindex()] == ["lo"]
    if not (is_alone and _SETTINGS.items() <= os.environ.items() and (Path.home() / _CONFIG).exists()):
        raise RuntimeError("Ray may only be started through run_sealed.")


@contextmanager
def two_nodes(**second_node: Any) -> Iterator[Any]:
    """A `ray.cluster_utils.Cluster` whose head and second node have one CPU each."""
    require_sealed()
    import ray
    from ray.cluster_utils import Cluster

    quick_to_notice = {"health_check_initial_delay_ms": 0, "health_check_period_ms": 500}
    size = {"num_cpus": 1, "object_store_memory": 500_000_000}
    cluster = Cluster()
    try:
        cluster.add_node(**size, include_dashboard=False, _system_config=quick_to_notice)
        cluster.add_node(**size, **second_node)
        os.environ["RAY_ADDRESS"] = cluster.address
        yield cluster
    finally:
        ray.shutdown()
        cluster.shutdown()
