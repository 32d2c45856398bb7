"""The order of `interleave_datasets`, equal to that of `datasets` for the same seed."""

from collections.abc import Sequence

import numpy as np

from arrowset.errors import ArgumentError, listed
from arrowset.table.selection import IndexArray

STRATEGIES = ("first_exhausted", "all_exhausted", "all_exhausted_without_replacement")
_DRAWS = 1 << 16


def check_mixture(count: int, probabilities: Sequence[float] | None, strategy: str) -> None:
    """Raise unless the arguments describe a way to mix `count` datasets that comes to an end."""
    if strategy not in STRATEGIES:
        raise ArgumentError(f"stopping_strategy must be one of {listed(STRATEGIES)}, not {strategy!r}.")
    if probabilities is None:
        return
    if len(probabilities) != count or min(probabilities) < 0 or not np.isclose(sum(probabilities), 1):
        raise ArgumentError(f"Give {count} probabilities, one for each dataset, that sum to 1, not {probabilities}.")
    if strategy != "first_exhausted" and min(probabilities) == 0:
        raise ArgumentError(f"With {strategy!r}, a dataset with probability 0 would never end. Leave it out.")


def interleaved_rows(
    sizes: Sequence[int], probabilities: Sequence[float] | None, seed: int | None, strategy: str
) -> IndexArray:
    """The mixed order, as rows of the datasets laid end to end."""
    lengths = np.array(sizes)
    starts = lengths.cumsum() - lengths
    if not lengths.any() or (strategy == "first_exhausted" and not lengths.all()):
        return np.empty(0, np.int64)
    once = strategy == "all_exhausted_without_replacement"
    if probabilities is None:
        rounds = np.arange(lengths.min() if strategy == "first_exhausted" else lengths.max())[:, None]
        wanted = (rounds < lengths) if once else np.broadcast_to(lengths > 0, (len(rounds), len(lengths)))
        rows: IndexArray = (starts + rounds % np.maximum(lengths, 1))[wanted]
        return rows
    generator = np.random.default_rng(seed)
    taken = np.zeros(len(lengths), np.int64)
    parts = []
    while True:
        sources = generator.choice(len(lengths), size=min(_DRAWS, 2 * lengths.sum()), p=probabilities)
        turns = _turns(sources, taken)
        size = lengths[sources]
        last = np.flatnonzero(turns == size - 1)  # The draws that take a dataset's last row for the first time.
        taken += np.bincount(sources, minlength=len(lengths))
        finished = len(last) > 0 if strategy == "first_exhausted" else (taken >= lengths).all()
        stop = last[0 if strategy == "first_exhausted" else -1] + 1 if finished else len(sources)
        usable = (turns < size if once else size > 0)[:stop]
        parts.append((starts[sources] + turns % np.maximum(size, 1))[:stop][usable])
        if finished:
            return np.concatenate(parts)


def _turns(sources: IndexArray, taken: IndexArray) -> IndexArray:
    """For each draw, how often its dataset was drawn before."""
    order = sources.astype(np.min_scalar_type(len(taken))).argsort(kind="stable")
    counts = np.bincount(sources, minlength=len(taken))
    turns = np.empty(len(sources), np.int64)
    turns[order] = np.arange(len(sources)) + np.repeat(taken - (counts.cumsum() - counts), counts)
    return turns
