"""Process-wide settings: where the cache lives, whether it is used, and how many cores there are."""

import os
import sys
from pathlib import Path

_caching = True


def cache_root(cache_dir: str | os.PathLike[str] | None = None) -> Path:
    """The cache folder: `cache_dir`, else ARROWSET_CACHE, else under the Hugging Face or platform cache."""
    if chosen := cache_dir or os.environ.get("ARROWSET_CACHE"):
        return Path(chosen).expanduser().absolute()
    parent = os.environ.get("HF_DATASETS_CACHE") or os.environ.get("HF_HOME") or _platform_cache()
    return Path(parent).expanduser().absolute() / "arrowset"


def _platform_cache() -> str:
    default = "~/Library/Caches" if sys.platform == "darwin" else "~/.cache"
    return os.environ.get("XDG_CACHE_HOME") or default


def enable_caching() -> None:
    """Keep the results of transforms on disk, and reuse them. This is the default."""
    global _caching
    _caching = True


def disable_caching() -> None:
    """Compute every transform again, into temporary files."""
    global _caching
    _caching = False


def is_caching_enabled() -> bool:
    """Whether the results of transforms are kept and reused."""
    return _caching


def cpu_count() -> int:
    """The number of cores that this process may run on."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
