"""Living inside torch's `DataLoader` without importing torch."""

import multiprocessing
import sys
import threading
from collections.abc import Iterator
from multiprocessing.context import get_spawning_popen
from typing import Any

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


class Epoch:
    """A number in shared memory, so that `set_epoch` reaches persistent workers. Any other copy has its own."""

    def __init__(self, shared: Any = 0) -> None:
        self.shared = multiprocessing.RawValue("q", shared) if isinstance(shared, int) else shared

    def __reduce__(self) -> tuple[Any, ...]:
        return Epoch, (self.shared if get_spawning_popen() else self.shared.value,)
