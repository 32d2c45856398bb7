"""Truncation, on lengths alone: which stretch of each text goes into each row of the result."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from arrowset.errors import TokenizerError
from arrowset.tokenizer.plan import Truncation
from arrowset.tokenizer.runs import Ints, positions


class Window(NamedTuple):
    """For each row, the stretch of one side's text that it holds, and how many windows of that text come before."""

    starts: Ints
    lengths: Ints
    numbers: Ints


class Windows(NamedTuple):
    """`samples` gives the input behind each row. `sides` has one entry for single texts, and two for pairs."""

    samples: Ints
    sides: list[Window]


def cut(lengths: list[Ints], truncation: Truncation | None, n_special: int, first_row: int = 0) -> Windows:
    """The rows for texts of these lengths. Errors count the inputs from `first_row`."""
    samples = np.arange(len(lengths[0]))
    zeros = np.zeros_like(samples)
    if truncation is None:
        return Windows(samples, [Window(zeros, side, zeros) for side in lengths])
    sizes = fitting(lengths, truncation, n_special, first_row)
    numbers = [zeros] * len(lengths)
    if truncation.overflow:
        counts = [_count(*side, truncation.stride, first_row) for side in zip(lengths, sizes, strict=True)]
        samples, numbers = _combine(counts)
        lengths, sizes = [side[samples] for side in lengths], [side[samples] for side in sizes]
    return Windows(samples, [_window(*side, truncation) for side in zip(lengths, sizes, numbers, strict=True)])


def fitting(lengths: list[Ints], truncation: Truncation, n_special: int, first_row: int) -> list[Ints]:
    """How many tokens of each text fit in one row."""
    room = truncation.max_length - n_special
    if room < 0:
        raise TokenizerError(f"max_length={truncation.max_length} cannot hold the {n_special} special tokens of a row.")
    if truncation.strategy == "longest_first" or room == 0:
        return _share(lengths[0], lengths[1], room) if len(lengths) == 2 else [np.minimum(lengths[0], room)]
    excess = np.maximum(np.sum(lengths, axis=0) - room, 0)
    side = int(truncation.strategy == "only_second")
    stuck: NDArray[np.bool_] = excess >= np.maximum(lengths[side] if side < len(lengths) else 0, 1)
    if stuck.any():
        raise TokenizerError(
            f"Row {first_row + stuck.argmax()} does not fit in max_length={truncation.max_length} with "
            f"truncation={truncation.strategy!r}: the text that may not be cut leaves no room. Raise max_length, or "
            "pass truncation='longest_first'."
        )
    return [length - excess if index == side else length for index, length in enumerate(lengths)]


def _share(first: Ints, second: Ints, room: int) -> list[Ints]:
    """The shorter text keeps up to half of the room, and the longer one gets the rest."""
    shorter = np.minimum(np.minimum(first, second), room // 2)
    longer = np.minimum(np.maximum(first, second), room - shorter)
    first_is_longer = first > second
    return [np.where(first_is_longer, longer, shorter), np.where(first_is_longer, shorter, longer)]


def _count(lengths: Ints, sizes: Ints, stride: int, first_row: int) -> Ints:
    """The number of windows of each text. One that gets no room has an empty window, and then one with all of it."""
    stuck = (sizes < lengths) & (sizes > 0) & (sizes <= stride)
    if stuck.any():
        row = stuck.argmax()
        raise TokenizerError(
            f"Row {first_row + row} leaves room for windows of {sizes[row]} tokens, so with stride={stride} they would "
            "never advance. Lower the stride, or raise max_length."
        )
    step = np.where(sizes > 0, sizes - stride, lengths)
    counts: Ints = 1 - (sizes - lengths) // np.maximum(step, 1)
    return counts


def _combine(counts: list[Ints]) -> tuple[Ints, list[Ints]]:
    """Each row's input and window numbers. A pair gives every combination, in the order of `tokenizers`.

    That is: both first windows; each later window of the first text with all of the second's; then what remains.
    """
    totals = np.prod(counts, axis=0)
    samples = np.arange(len(totals)).repeat(totals)
    ranks = positions(0, totals)
    if len(counts) == 1:
        return samples, [ranks]
    width, total = counts[1][samples], totals[samples]
    cells = np.where(ranks == 0, 0, (ranks + width - 2) % np.maximum(total - 1, 1) + 1)
    return samples, list(np.divmod(cells, width))


def _window(lengths: Ints, sizes: Ints, numbers: Ints, truncation: Truncation) -> Window:
    roomless = sizes == 0
    starts = np.where(roomless, 0, numbers * (sizes - truncation.stride))
    kept = np.where(roomless, numbers * lengths, np.minimum(sizes, lengths - starts))
    return Window(lengths - starts - kept if truncation.left else starts, kept, numbers)
