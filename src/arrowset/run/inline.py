"""Running the units of a job in this process: in turn, or on threads that work ahead of whoever takes the results."""

import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from queue import SimpleQueue
from typing import TypeAlias

from arrowset.config import cpu_count
from arrowset.run.change import Change
from arrowset.run.job import Job

Outcome: TypeAlias = tuple[range, Iterator[Change]]

_MOST_THREADS = 8
_WAITING_BYTES = 256 << 20
_CHANGE_BYTES = 4096  # What even an empty table costs.


def outcomes(job: Job, span: range, may_thread: bool = True) -> Generator[Outcome, None, None]:
    """Each unit of `span` in order, with its changes. Close the generator to stop the threads."""
    threads = min(cpu_count(), _MOST_THREADS, -(-len(span) // job.step)) if may_thread and job.work.threads else 1
    if threads > 1:
        yield from _on_threads(job, job.units(span), threads)
    else:
        yield from ((unit, job.run(unit)) for unit in job.units(span))


def with_progress(job: Job, outcome: Outcome, advance: Callable[[int], None]) -> Iterator[Change]:
    """The changes of one unit, counted as they pass."""
    unit, changes = outcome
    weight, counted = job.weight(unit), 0
    for change in changes:
        yield change
        amount = job.progress_of(change)
        amount = min(amount, weight - counted) if weight else amount
        counted += amount
        advance(amount)
    advance(max(weight - counted, 0))


class _Channel:
    """Hands the changes of one unit from the thread that makes them to the one that takes them.

    Until its turn comes, the maker works `budget` bytes ahead. After that it stays two changes ahead.
    """

    def __init__(self, budget: int) -> None:
        self._items: SimpleQueue[Change | BaseException | None] = SimpleQueue()
        self._room = threading.Semaphore(0)
        self._budget = budget
        self._abandoned = False

    def fill(self, changes: Iterable[Change]) -> None:
        try:
            for change in changes:
                self._items.put(change)
                self._budget -= change.new.get_total_buffer_size() + _CHANGE_BYTES
                while self._budget < 0 and self._items.qsize() > 1 and not self._abandoned:
                    self._room.acquire()
                if self._abandoned:
                    return
            self._items.put(None)
        except BaseException as error:
            self._items.put(error)

    def drain(self) -> Iterator[Change]:
        self._budget = 0
        while (item := self._items.get()) is not None:
            if isinstance(item, BaseException):
                raise item
            self._room.release()
            yield item

    def abandon(self) -> None:
        self._abandoned = True
        self._room.release()


def _on_threads(job: Job, units: Iterator[range], threads: int) -> Iterator[Outcome]:
    ahead: deque[tuple[range, _Channel]] = deque()
    pool = ThreadPoolExecutor(threads, "arrowset")
    try:
        while True:
            for unit in islice(units, threads + 1 - len(ahead)):
                ahead.append((unit, _Channel(_WAITING_BYTES // threads)))
                pool.submit(ahead[-1][1].fill, job.run(unit))
            if not ahead:
                return
            yield ahead[0][0], ahead[0][1].drain()
            ahead.popleft()
    finally:
        for _, channel in ahead:
            channel.abandon()
        pool.shutdown(cancel_futures=True)
