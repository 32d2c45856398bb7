"""Living inside torch's `DataLoader` without importing torch."""

import multiprocessing
import os
import sys
import threading
from collections.abc import Iterator, Mapping
from multiprocessing.context import get_spawning_popen
from typing import Any
from weakref import WeakSet

ALONE = (0, 1)
_inside = threading.local()


def register_with_torch(kind: type) -> None:
    """Make `kind` count as torch's `IterableDataset`, if torch has been imported."""
    if base := getattr(sys.modules.get("torch.utils.data"), "IterableDataset", None):
        base.register(kind)


def current_worker() -> tuple[int, int]:
    """The number of this loader worker, and how many there are.

    A stream that another one reads, from its generator or a function, is not split a second time.
    """
    get_info = getattr(sys.modules.get("torch.utils.data"), "get_worker_info", None)
    info = get_info() if get_info and not getattr(_inside, "stream", False) else None
    return ALONE if info is None else (info.id, info.num_workers)


def as_outermost(items: Iterator[Any]) -> Iterator[Any]:
    """`items`, during whose making `current_worker` sees no workers."""
    while True:
        _inside.stream = True
        try:
            item = next(items, _inside)
        finally:
            _inside.stream = False
        if item is _inside:
            return
        yield item


class Shared:
    """A number that a process shares with its loader workers. Any other copy has its own."""

    def __init__(self, shared: Any = 0) -> None:
        self.shared = multiprocessing.RawValue("q", shared) if isinstance(shared, int) else shared

    def __reduce__(self) -> tuple[Any, ...]:
        return Shared, (self.shared if get_spawning_popen() else self.shared.value,)


class Loaded:
    """A state that waits for its one pass. Workers get copies, so the one that finishes the pass tells the others.

    The workers of a pass must agree on whether it is theirs, however late one starts. So they never look at
    `finished` themselves: `settle` does, before any of them is forked or spawned.
    """

    def __init__(self, state: Mapping[str, Any] | None, finished: Shared | None = None) -> None:
        self.state, self.finished = state, finished or Shared()
        _waiting.add(self)

    def settle(self) -> Mapping[str, Any] | None:
        """The state, which is dropped if a worker has finished its pass."""
        if self.finished.shared.value:
            self.state = None
        return self.state

    def serving(self, items: Iterator[Any], has_rows: bool) -> Iterator[Any]:
        """The pass. The state lasts until an item is asked for, since frameworks make iterators and never read them."""
        self.state = None
        yield from items
        if has_rows:
            self.finished.shared.value = 1

    def __reduce__(self) -> tuple[Any, ...]:
        return Loaded, (self.settle(), self.finished)


_waiting: WeakSet[Loaded] = WeakSet()
os.register_at_fork(before=lambda: [each.settle() for each in _waiting])
