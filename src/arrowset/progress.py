"""Progress bars, and their switch."""

import os
import time
from typing import Any, Self

# Most calls finish sooner than this, and are spared both the noise and the import of tqdm.
_DELAY_SECONDS = 0.3

_enabled = os.environ.get("HF_DATASETS_DISABLE_PROGRESS_BARS", "").lower() not in ("1", "true", "yes", "on")


def enable_progress_bars() -> None:
    """Show a progress bar for calls that take a while. This is the default."""
    global _enabled
    _enabled = True


def disable_progress_bars() -> None:
    """Show no progress bars."""
    global _enabled
    _enabled = False


def is_progress_bar_enabled() -> bool:
    """Whether progress bars are shown."""
    return _enabled


def are_progress_bars_disabled() -> bool:
    """Whether progress bars are hidden."""
    return not _enabled


class Progress:
    """A bar on standard error with the rate and the time left. `unit` is "rows" or "B"."""

    def __init__(self, description: str, total: int | None, unit: str = "rows", done: int = 0) -> None:
        self._options = {"desc": description, "total": total, "unit": unit if unit == "B" else f" {unit}"}
        self._resumed = done
        self._pending = 0
        self._started = time.time()
        self._bar: Any = None

    def advance(self, amount: int) -> None:
        """Count `amount` more units as done."""
        self._pending += amount
        if self._bar is None:
            if not _enabled or time.time() - self._started < _DELAY_SECONDS:
                return
            from tqdm.auto import tqdm

            self._bar = tqdm(**self._options, initial=self._resumed, unit_scale=True)
            self._bar.start_t = self._bar.last_print_t = self._started
        self._bar.update(self._pending)
        self._pending = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._bar is not None:
            self._bar.close()
