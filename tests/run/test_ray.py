from pathlib import Path

import pytest

from benchmarks.sealed_ray import can_seal, run_sealed


@pytest.mark.skipif(not can_seal(), reason="Ray is only started in a network namespace, and none can be made here")
def test_on_a_cluster_of_two_nodes():
    assert "passed" in run_sealed("-m", "pytest", "-q", "-x", str(Path(__file__).with_name("on_ray.py")), timeout=600)
