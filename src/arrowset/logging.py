"""The switches for arrowset's log, which is the standard logger called "arrowset"."""

import logging
from logging import CRITICAL, DEBUG, ERROR, FATAL, INFO, NOTSET, WARN, WARNING

from arrowset.progress import disable_progress_bars as disable_progress_bar
from arrowset.progress import enable_progress_bars as enable_progress_bar
from arrowset.progress import is_progress_bar_enabled

__all__ = [
    "CRITICAL", "DEBUG", "ERROR", "FATAL", "INFO", "NOTSET", "WARN", "WARNING", "disable_progress_bar",
    "disable_propagation", "enable_progress_bar", "enable_propagation", "get_logger", "get_verbosity",
    "is_progress_bar_enabled", "set_verbosity", "set_verbosity_debug", "set_verbosity_error", "set_verbosity_info",
    "set_verbosity_warning",
]  # fmt: skip

_root = logging.getLogger("arrowset")


def get_logger(name: str | None = None) -> logging.Logger:
    """The logger with this name, by default arrowset's."""
    return logging.getLogger(name) if name else _root


def get_verbosity() -> int:
    """The level below which messages are dropped."""
    return _root.getEffectiveLevel()


def set_verbosity(verbosity: int) -> None:
    """Drop the messages below this level."""
    _root.setLevel(verbosity)


def set_verbosity_debug() -> None:
    """Log everything."""
    set_verbosity(DEBUG)


def set_verbosity_info() -> None:
    """Log information, warnings and errors."""
    set_verbosity(INFO)


def set_verbosity_warning() -> None:
    """Log warnings and errors."""
    set_verbosity(WARNING)


def set_verbosity_error() -> None:
    """Log only errors."""
    set_verbosity(ERROR)


def enable_propagation() -> None:
    """Pass messages on to the root logger's handlers. This is the default."""
    _root.propagate = True


def disable_propagation() -> None:
    """Keep messages from the root logger's handlers."""
    _root.propagate = False
