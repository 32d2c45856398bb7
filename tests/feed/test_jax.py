import jax
import numpy as np
import pytest

from arrowset import Dataset


def test_a_jitted_step_learns_from_the_loader():
    x = np.random.default_rng(0).normal(size=(128, 3))
    dataset = Dataset.from_dict({"x": x, "y": x @ [1, -2, 3]}).with_format("jax")

    @jax.jit
    def step(weights, batch):
        return weights - 0.1 * jax.grad(lambda w: ((batch["x"] @ w - batch["y"]) ** 2).mean())(weights)

    weights, loader = jax.numpy.zeros(3), dataset.loader(16, shuffle=True, seed=0)
    for _ in range(5):
        for batch in loader:
            weights = step(weights, batch)
    assert weights.tolist() == pytest.approx([1, -2, 3], abs=0.05)
