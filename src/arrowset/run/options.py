"""How and where an operation runs. None of this changes the rows that it gives."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Literal

from arrowset.config import cpu_count
from arrowset.errors import ArgumentError, listed

_EXECUTORS = (None, "ray")


@dataclass(frozen=True)
class RunOptions:
    """`load_from_cache_file=None` follows `disable_caching`, and True uses the cache in spite of it."""

    desc: str | None = None
    num_proc: int | Literal["auto"] | None = None
    executor: str | None = None
    resources: Mapping[str, float] | None = None
    cache_dir: str | os.PathLike[str] | None = None
    keep_in_memory: bool = False
    load_from_cache_file: bool | None = None
    cache_file_name: str | os.PathLike[str] | None = None
    new_fingerprint: str | None = None

    def __post_init__(self) -> None:
        count: object = self.num_proc
        if count not in (None, "auto") and not (isinstance(count, Integral) and int(count) >= 0):
            raise ArgumentError(f'num_proc must be a number of workers, "auto" or None, but it is {count!r}.')
        if self.executor not in _EXECUTORS:
            raise ArgumentError(f"There is no executor {self.executor!r}. The choices are: {listed(_EXECUTORS)}.")
        if self.resources is not None and self.executor != "ray":
            raise ArgumentError('resources are what a task asks of a cluster, so they need executor="ray".')
        if self.keep_in_memory and self.cache_file_name is not None:
            raise ArgumentError("keep_in_memory writes no file, so it cannot go with cache_file_name. Pass only one.")
        name: object = self.new_fingerprint
        if name is not None and not (isinstance(name, str) and name):
            raise ArgumentError(f"new_fingerprint must be a string that is not empty, but it is {name!r}.")

    @property
    def processes(self) -> int:
        """The number of worker processes to use, or 0 for none."""
        return cpu_count() if self.num_proc == "auto" else int(self.num_proc or 0)

    @property
    def on_workers(self) -> bool:
        """Whether the work leaves this process."""
        return bool(self.processes or self.executor)
