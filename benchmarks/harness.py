"""Times one call beside its peer, checks that the results are equal, and records the ratio and the peak memory.

    @workload("W3")
    def boolean_filter(bench):
        bench.both("filter, function", target=5, setup=open_flags, run=lambda ds: len(ds.filter(is_set)))

Each side runs up to five times, or for about a second, and a brief call up to 25 times. The best time counts.
Whatever a run leaves in the scratch folder is removed before the next, so every run starts with an empty cache. A run
must read what it produces, if that is lazy.
"""

import gc
import os
import re
import shutil
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

_MOST_RUNS = 5
_BRIEF_RUNS, _BRIEF_SECONDS = 25, 0.1
_ENOUGH_SECONDS = 1.0
_MEMORY_POLL_SECONDS = 0.02

Workload = Callable[["Bench"], None]


def workload(group: str) -> Callable[[Workload], Workload]:
    """Mark a function as a workload. Its rows are listed, and can be chosen, under `group`."""

    def mark(function: Workload) -> Workload:
        function.group = group
        return function

    return mark


@dataclass
class Settings:
    corpora: dict[str, Path]  # "english" and "mixed": text files with one document a line.
    scale: float
    only: str  # A regular expression that the name of a row must hold.


@dataclass
class Timing:
    seconds: float
    megabytes: float  # The peak growth of this process's memory that is not file-backed.
    result: Any


@dataclass
class Row:
    group: str
    name: str
    peer: str
    seconds: float
    peer_seconds: float
    megabytes: float
    peer_megabytes: float
    target: float
    note: str = ""

    @property
    def ratio(self) -> float:
        return self.peer_seconds / self.seconds


class Bench:
    """What a workload gets: a scratch `folder` that also holds both caches, text, and the ways to add a row."""

    def __init__(self, group: str, folder: Path, settings: Settings, report: Callable[[Row], None]) -> None:
        self.group = group
        self.folder = folder
        self.corpora = settings.corpora
        self.scale = settings.scale
        self.least_runs = 1
        self._only = settings.only
        self._report = report
        os.environ["ARROWSET_CACHE"] = str(folder / "arrowset")

    @cached_property
    def libraries(self) -> tuple[Any, Any]:
        """arrowset and `datasets`."""
        import datasets

        import arrowset

        datasets.config.HF_DATASETS_CACHE = self.folder / "datasets"
        return arrowset, datasets

    def wants(self, name: str) -> bool:
        """Whether `--only` leaves this row in."""
        return re.search(self._only, name) is not None

    def scaled(self, size: int) -> int:
        """`size` times `--scale`."""
        return max(int(size * self.scale), 1)

    def lines(self, corpus: str = "english", megabytes: float = 30) -> list[str]:
        """The first documents of a corpus, up to a size that is scaled."""
        with self.corpora[corpus].open(encoding="utf-8") as file:
            return [line.rstrip("\n") for line in file.readlines(self.scaled(int(megabytes * 1e6)))]

    def both(
        self,
        name: str,
        run: Callable[[Any], Any],
        *,
        setup: Callable[[Any], Any] = lambda library: library,
        target: float = 1,
        check: Callable[[Any], Any] = lambda result: result,
    ) -> None:
        """Time `run(setup(library))` with each library. Only `run` is timed."""
        if self.wants(name):
            ours, peer = (partial(run, setup(library)) for library in self.libraries)
            self.compare(name, ours, peer, target=target, check=check)

    def compare(
        self,
        name: str,
        ours: Callable[[], Any],
        peer: Callable[[], Any] | Timing,
        *,
        target: float = 1,
        check: Callable[[Any], Any] = lambda result: result,
        peer_name: str = "datasets",
        note: str = "",
    ) -> None:
        """Time two calls, whose results must be equal after `check`. A `Timing` lets rows share one run of a peer."""
        if not self.wants(name):
            return
        mine = self.time(ours, check)
        theirs = peer if isinstance(peer, Timing) else self.time(peer, check)
        if mine.result != theirs.result:
            raise AssertionError(f"{name}: {str(mine.result)[:300]} differs from {str(theirs.result)[:300]}")
        self.record(name, mine, theirs, target=target, peer_name=peer_name, note=note)

    def record(
        self, name: str, ours: Timing, peer: Timing, *, target: float = 1, peer_name: str = "datasets", note: str = ""
    ) -> None:
        """Add a row for timings whose results the workload has checked itself."""
        figures = ours.seconds, peer.seconds, ours.megabytes, peer.megabytes
        if self.wants(name):
            self._report(Row(self.group, name, peer_name, *figures, target, note))

    def time(
        self, call: Callable[[], Any], check: Callable[[Any], Any] = lambda result: result, runs: int = _MOST_RUNS
    ) -> Timing:
        """The best time of `call`, with its peak memory, and `check` of its result."""
        inputs = set(self.folder.rglob("*"))
        samples: list[float] = []
        gc.collect()
        timing = Timing(0, 0, None)
        while len(samples) < self.least_runs or _needs_more(samples, runs):
            with MemoryWatch() as memory:
                started = time.perf_counter()
                result = call()
                samples.append(time.perf_counter() - started)
            if len(samples) == 1:
                timing.result = check(result)
            del result
            timing.megabytes = max(timing.megabytes, memory.peak / 1e6)
            for path in set(self.folder.rglob("*")) - inputs:
                shutil.rmtree(path, ignore_errors=True) if path.is_dir() else path.unlink(missing_ok=True)
        timing.seconds = min(samples)
        return timing


def _needs_more(samples: list[float], runs: int) -> bool:
    if runs == _MOST_RUNS and len(samples) < _BRIEF_RUNS and sum(samples) < _BRIEF_SECONDS:
        return True
    return len(samples) < runs and sum(samples) < _ENOUGH_SECONDS


class MemoryWatch:
    """Notes the `peak` growth of the memory that is not file-backed, while its `with` block runs."""

    def __enter__(self) -> "MemoryWatch":
        self.peak = 0
        self._base = anonymous_bytes()
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._watch)
        self._thread.start()
        return self

    def _watch(self) -> None:
        stopped = False
        while not stopped:
            stopped = self._stop.wait(_MEMORY_POLL_SECONDS)
            self.peak = max(self.peak, anonymous_bytes() - self._base)

    def __exit__(self, *exception: object) -> None:
        self._stop.set()
        self._thread.join()


def anonymous_bytes(process: int | str = "self") -> int:
    """The resident memory of a process that is not file-backed."""
    _, resident, shared, *_ = Path(f"/proc/{process}/statm").read_text().split()
    return (int(resident) - int(shared)) * os.sysconf("SC_PAGE_SIZE")
