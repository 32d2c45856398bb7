"""Handing the spans of a job to workers as they free up.

Tasks begin at one unit and grow to about a second of work, then shrink again so that the workers finish together.
"""

import time
from collections import deque
from collections.abc import Callable
from contextlib import closing
from typing import Any, Protocol

from arrowset.run.job import Job
from arrowset.run.options import RunOptions
from arrowset.run.parts import Part
from arrowset.run.task import Task

_TASK_SECONDS = 1.0
_SHORTEST_TASK_SECONDS = 0.03


class Crew(Protocol):
    """Workers that each hold a copy of one callable, and run one call of it at a time."""

    def __len__(self) -> int: ...

    def submit(self, rank: int, *arguments: Any) -> None: ...

    def receive(self) -> tuple[int, Any]:
        """Wait for a call to end. Returns its worker and its result, or raises its exception."""

    def close(self) -> None:
        """Stop the calls that still run."""


def run_on_workers(task: Task, spans: list[range], options: RunOptions, advance: Callable[[int], None]) -> list[Part]:
    """Run `spans` on the workers that `options` asks for."""
    queue = _Queue(task.job, spans)
    parts: list[Part] = []
    with closing(_crew(task, options, queue.units_left)) as crew:
        idle = deque(range(len(crew)))
        running: dict[int, tuple[range, float]] = {}
        while queue.units_left or running:
            while idle and queue.units_left:
                rank, span = idle.popleft(), queue.take(len(crew))
                running[rank] = (span, time.perf_counter())
                crew.submit(rank, span)
            rank, committed = crew.receive()
            span, began = running.pop(rank)
            queue.note_speed(span, time.perf_counter() - began)
            rows = sum(extent["num_rows"] for part in committed for extent in part["extents"])
            advance(task.job.weight(span) if task.job.weight(range(task.job.total)) else rows)
            parts += committed
            idle.append(rank)
    return parts


def _crew(task: Task, options: RunOptions, most: int) -> Crew:
    if options.executor == "ray":
        from arrowset.run.cluster import ray_crew

        return ray_crew(task, options, most)
    from arrowset.run.pool import Workers

    return Workers(task, min(options.processes, most))


class _Queue:
    def __init__(self, job: Job, spans: list[range]) -> None:
        self._job = job
        self._spans = deque(spans)
        self.units_left = sum(map(self._units_in, spans))
        self._units_a_second = 0.0
        self._weight_a_second = 0.0

    def _units_in(self, span: range) -> int:
        return -(-span.stop // self._job.step) - span.start // self._job.step

    def note_speed(self, span: range, seconds: float) -> None:
        self._units_a_second = self._units_in(span) / max(seconds, 1e-6)
        self._weight_a_second = self._job.weight(span) / max(seconds, 1e-6)

    def take(self, workers: int) -> range:
        share = max(self.units_left / (2 * workers), self._units_a_second * _SHORTEST_TASK_SECONDS)
        count = max(int(min(share, self._units_a_second * _TASK_SECONDS, -(-self.units_left // workers))), 1)
        whole, step = self._spans.popleft(), self._job.step
        while True:
            size = count * step - whole.start % step
            if count == 1 or self._job.weight(whole[:size]) <= self._weight_a_second * _TASK_SECONDS * 2:
                break
            count //= 2  # The pieces of a source may differ greatly in size.
        if whole[size:]:
            self._spans.appendleft(whole[size:])
        self.units_left -= self._units_in(whole[:size])
        return whole[:size]
