"""Giving memory back after a large job."""

import ctypes

_TRIM = getattr(ctypes.CDLL(None), "malloc_trim", None)


def release_freed_memory() -> None:
    """glibc keeps what a process has freed, so an agent would stay at its peak."""
    if _TRIM:
        _TRIM(0)
