"""Keeping the C allocator from handing each block of a large file back to the system."""

import functools

_LARGEST_ADAPTED_BYTES = 31 << 20


@functools.cache
def reuse_freed_blocks() -> None:
    """Make glibc keep freed blocks of some megabytes, so that the next one is not faulted in page by page.

    Its thresholds follow the largest block freed so far, up to 32 MiB. This one is never touched, and so costs nothing.
    """
    bytes(_LARGEST_ADAPTED_BYTES)
