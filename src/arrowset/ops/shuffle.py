"""Random orders, equal to those that `datasets` draws from the same seed."""

from __future__ import annotations  # So that the signatures do not import numpy.random.

import os

import numpy as np

from arrowset.errors import ArgumentError, LimitError
from arrowset.table.selection import IndexArray

_STATE_WORDS = 624


def generator_for(seed: int | None, generator: np.random.Generator | None) -> np.random.Generator:
    """The generator to shuffle with. Given neither argument, it follows NumPy's global state, and advances it."""
    if generator is not None:
        if seed is not None or not isinstance(generator, np.random.Generator):
            raise ArgumentError("Pass either `seed`, or a numpy.random.Generator as `generator`.")
        return generator
    if seed is None:
        state = np.random.get_state(legacy=False)["state"]
        seed = int(state["key"][state["pos"] % _STATE_WORDS])
        np.random.random()
    return np.random.default_rng(seed)


def permutation(count: int, generator: np.random.Generator) -> IndexArray:
    """A random order of `count` rows, held in memory."""
    needed, installed = 8 * count, os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    if needed > installed // 2:
        raise LimitError(
            f"Shuffling {count:,} rows needs {needed / 1e9:,.0f} GB of memory, over half of this machine's. "
            "Use shuffle(lazy=True), which needs none."
        )
    return generator.permutation(count)
