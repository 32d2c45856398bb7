"""A task: run one span of a job and commit it as parts. It is the same in the caller's process and on any worker."""

from collections.abc import Callable
from contextlib import closing, nullcontext
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from arrowset.cache.inputs import Inputs, Watch
from arrowset.cache.randomness import Draws
from arrowset.run.inline import outcomes, with_progress
from arrowset.run.job import Job
from arrowset.run.parts import Part, PartWriter

RANDOM = "random:"
RANKS = "workers:"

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


@dataclass
class Task:
    """`known` holds the values of the inputs that only the caller knows: its random states and its number of workers.

    `generators` and `paths` are those that the job's fingerprint met. With `seeds`, each batch draws from streams of
    its own. Without, it draws from the generators as they are.
    """

    job: Job
    root: str
    folder: str
    dtype: str
    known: dict[str, str] = field(default_factory=dict)
    generators: list[Any] = field(default_factory=list)
    paths: set[str] = field(default_factory=set)
    seeds: dict[str, str] | None = None

    @cached_property
    def draws(self) -> Draws | None:
        return None if self.job.work.threads else Draws(self.generators)

    @cached_property
    def _watch(self) -> Watch | None:
        return None if self.job.work.threads else Watch(self.root, self.paths)

    def __call__(self, span: range, advance: Callable[[int], None] = lambda _: None) -> list[Part]:
        draws, reads = self.draws, _rank_reads
        writer = PartWriter(self.folder, span.start, self.dtype, lambda: self._notes(_rank_reads != reads))
        try:
            with self._watch or nullcontext():
                self._run(span, writer, advance)
                writer.commit()
        except BaseException:
            try:
                # The failed unit has moved the generators past the point from which it would resume.
                if writer.is_whole and not (draws and draws.drawn()):
                    writer.commit()
            finally:
                writer.abort()
            raise
        return writer.parts

    def _run(self, span: range, writer: PartWriter, advance: Callable[[int], None]) -> None:
        job, draws = self.job, self.draws
        with closing(outcomes(job, span) if self.seeds is None else outcomes(job, span, 1)) as units:
            for unit, changes in units:
                if draws and self.seeds and (unit.start == span.start or unit.start % job.step == 0):
                    draws.reseed(self.seeds, unit.start // job.step)
                for change in with_progress(job, (unit, changes), advance):
                    writer.add(change, unit.start)
                writer.reach(unit.stop)
                if writer.is_due() and not (self.seeds and unit.stop % job.step and draws and draws.drawn()):
                    writer.commit()

    def _notes(self, read_rank: bool) -> dict[str, Any]:
        inputs: Inputs = self._watch.take() if self._watch else {}
        drawn = [name for name in self.draws.drawn() if RANDOM + name in self.known] if self.draws else []
        inputs |= {RANDOM + name: self.known[RANDOM + name] for name in drawn}
        if read_rank:
            inputs[RANKS] = self.known[RANKS]
        return {"inputs": inputs, "random": self.draws.states(drawn) if self.draws and not self.seeds else {}}
