"""Arithmetic on runs: stretches of a flat array, given by their starts and lengths."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from arrowset.schema.arrays import offsets_of

Ints: TypeAlias = NDArray[np.int64]


def positions(starts: Ints | int, lengths: Ints) -> Ints:
    """Every position of every run, in order."""
    bounds = offsets_of(lengths)
    found: Ints = (starts - bounds[:-1]).repeat(lengths)
    found += np.arange(bounds[-1])
    return found


def covered(starts: Ints, lengths: Ints, size: int) -> NDArray[np.bool_]:
    """Which of `size` positions the runs cover. They are in order and do not overlap."""
    counts = np.empty(2 * len(starts) + 1, np.int64)
    counts[:-1:2] = starts
    counts[-1] = size
    counts[2::2] -= starts + lengths
    counts[1::2] = lengths
    flags = np.zeros(len(counts), np.bool_)
    flags[1::2] = True
    return flags.repeat(counts)


def take_runs(values: NDArray[Any], starts: Ints, lengths: Ints) -> NDArray[Any]:
    """The runs of `values`, end to end."""
    if not (starts[1:] >= (starts + lengths)[:-1]).all():
        return values.take(positions(starts, lengths))
    # NumPy copies what a mask selects a stretch at a time, several times faster than by index.
    return values if lengths.sum() == len(values) else values[covered(starts, lengths, len(values))]
