"""Giving memory back after a large job."""

import ctypes
import gc

_TRIM = getattr(ctypes.CDLL(None), "malloc_trim", None)


def release_freed_memory() -> None:
    """A few cycles can hold large arrays, and glibc keeps what is freed: a miner would stay at its peak."""
    gc.collect()
    if _TRIM:
        _TRIM(0)
