"""Giving memory back after a large job. glibc keeps what is freed, so an agent would stay at its peak."""

import ctypes

_LIBC = ctypes.CDLL(None)
_IS_GLIBC = hasattr(_LIBC, "gnu_get_libc_version")
_M_ARENA_MAX = -8


def share_one_heap() -> None:
    """Call this before starting threads. Each would get a heap of its own, whose end can't be released."""
    if _IS_GLIBC:
        _LIBC.mallopt(_M_ARENA_MAX, 1)


def release_freed_memory() -> None:
    if _IS_GLIBC:
        _LIBC.malloc_trim(0)
