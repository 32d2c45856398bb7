"""What a run of the user's code did besides giving rows: the inputs that it read, its draws, and changes to itself.

A function may keep state from row to row, as a filter with a set of the rows seen does. A part in which that state
changed is marked, and is run again on resuming, so that the rows after it meet the state that they should.
"""

import time
from collections.abc import Iterable
from typing import Any

from arrowset.cache.fingerprint import state_digest
from arrowset.cache.inputs import Inputs, Watch
from arrowset.cache.randomness import Draws

RANDOM = "random:"
RANKS = "workers:"

_WORK_PER_CHECK = 20

_rank: int | None = None
_rank_reads = 0


def current_rank() -> int | None:
    """The number of the worker that runs this code, or None outside a worker."""
    global _rank_reads
    _rank_reads += 1
    return _rank


def set_rank(rank: int | None) -> None:
    """Give this process its number among the workers."""
    global _rank
    _rank = rank


class Witness:
    """Watches `work` in one process. `known` holds the caller's random states and number of workers, as inputs."""

    def __init__(
        self, work: object, draws: Draws, root: str, paths: Iterable[str], known: dict[str, str], on_worker: bool
    ) -> None:
        self.draws = draws
        self.watch = Watch(root, paths)
        self._work, self._known, self._on_worker = work, known, on_worker
        self._inputs: Inputs = {}
        self._rank_reads = _rank_reads
        self._state = ""
        self._next_check = 0.0
        self._state_changed()
        if on_worker:
            self._next_check = 0.0  # Its first task is always checked.

    def end_unit(self) -> None:
        """Only units that ended count. The broken file that stopped a run may be mended without losing its parts."""
        self._inputs |= self.watch.take()

    def is_ready(self) -> bool:
        """Whether enough time has passed that hashing the function's state again costs little."""
        return time.monotonic() >= self._next_check

    def notes(self, is_last: bool) -> dict[str, Any]:
        """What belongs in the record of the part that ends now."""
        inputs, self._inputs = self._inputs, {}
        drawn = [name for name in self.draws.drawn() if RANDOM + name in self._known]
        inputs |= {RANDOM + name: self._known[RANDOM + name] for name in drawn}
        # With state, the result depends on how the rows were shared among the workers.
        if _rank_reads != self._rank_reads or (self._on_worker and self.is_ready() and self._state_changed()):
            inputs[RANKS] = self._known[RANKS]
        if self._on_worker:
            return {"inputs": inputs}
        return {"inputs": inputs, "random": self.draws.states(drawn), "stateful": not is_last and self._state_changed()}

    def _state_changed(self) -> bool:
        began = time.monotonic()
        before, self._state = self._state, state_digest(self._work)
        self._next_check = began + (time.monotonic() - began) * _WORK_PER_CHECK
        return before != self._state
