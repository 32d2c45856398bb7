"""A task: run one span of a job and commit it as parts. It is the same in the caller's process and on any worker."""

from collections.abc import Callable
from contextlib import closing, nullcontext
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from arrowset.cache.fingerprint import Survey
from arrowset.cache.randomness import Draws
from arrowset.run.inline import outcomes, with_progress
from arrowset.run.job import Job
from arrowset.run.parts import Part, PartWriter
from arrowset.run.witness import Witness


@dataclass
class Task:
    """`found` is what the job's fingerprint met, and `known` is for the witness.

    In the caller's process, a task draws from the caller's `draws`. On a worker, each batch draws from streams of its
    own, which `seeds` give.
    """

    job: Job
    root: str
    folder: str
    found: Survey
    known: dict[str, str]
    draws: Draws | None = None
    seeds: dict[str, str] | None = None

    @cached_property
    def _witness(self) -> Witness | None:
        if self.job.work.threads:  # It runs none of the user's code.
            return None
        draws = self.draws or Draws(self.found.generators)
        return Witness(self.job.work, draws, self.root, self.found.paths, self.known, self.seeds is not None)

    def __call__(self, span: range, advance: Callable[[int], None] = lambda _: None) -> list[Part]:
        witness = self._witness
        writer = PartWriter(self.folder, span.start, self.job.dtype, self._notes)
        try:
            with witness.watch if witness else nullcontext():
                self._run(span, writer, advance)
            writer.commit()
        except BaseException:
            try:
                # The failed unit has moved the generators past the point from which it would resume.
                if writer.is_whole and not (witness and witness.draws.drawn()):
                    writer.commit()
            finally:
                writer.abort()
            raise
        return writer.parts

    def _run(self, span: range, writer: PartWriter, advance: Callable[[int], None]) -> None:
        job, witness = self.job, self._witness
        with closing(outcomes(job, span, may_thread=self.seeds is None)) as units:
            for unit, changes in units:
                if witness and self.seeds and (unit.start == span.start or unit.start % job.step == 0):
                    witness.draws.reseed(self.seeds, unit.start // job.step)
                for change in with_progress(job, (unit, changes), advance):
                    writer.add(change, unit.start)
                if witness:
                    witness.end_unit()
                writer.reach(unit.stop)
                if writer.is_due() and self._may_commit(unit.stop):
                    writer.commit()

    def _may_commit(self, position: int) -> bool:
        if self._witness is None:
            return True
        if self.seeds is None:
            return self._witness.is_ready()
        return position % self.job.step == 0 or not self._witness.draws.drawn()  # A stream cannot resume halfway.

    def _notes(self, position: int) -> dict[str, Any]:
        return self._witness.notes(position == self.job.total) if self._witness else {"inputs": {}}
