"""Giving memory back after a large job. glibc keeps what is freed, so an agent would stay at its peak."""

import ctypes
import gc
import mmap
import time
from pathlib import Path

_LIBC = ctypes.CDLL(None)
_IS_GLIBC = hasattr(_LIBC, "gnu_get_libc_version")
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8
_LARGE_BYTES = 2**20
_FILLINGS, _MOST_HOLES = (32_000, 4000, 500, 100, 24), 10_000  # in bytes; of each size

WORN_BYTES = 8_000_000  # of growth
QUIET_S = 10.0
_QUIET_CPU = 0.05  # of a core


def share_one_heap() -> None:
    """Call this before starting threads. Each would get a heap of its own, whose end can't be released."""
    if _IS_GLIBC:
        _LIBC.mallopt(_M_ARENA_MAX, 1)


def keep_no_large_blocks() -> None:
    """For a process with a heap for each thread. Those would each stay at the size of their largest job."""
    if _IS_GLIBC:
        _LIBC.mallopt(_M_MMAP_THRESHOLD, _LARGE_BYTES)
        _LIBC.mallopt(_M_TRIM_THRESHOLD, 2 * _LARGE_BYTES)


def release_freed_memory() -> None:
    if _IS_GLIBC:
        _LIBC.malloc_trim(0)


def prepare_to_fork() -> None:
    """Shrink the heap and fill its holes. A child that used a hole would have to copy the page around it."""
    gc.collect()
    release_freed_memory()
    if _IS_GLIBC:
        _LIBC.malloc.restype = _LIBC.sbrk.restype = ctypes.c_size_t
        end = _LIBC.sbrk(ctypes.c_ssize_t(0))
        for size in _FILLINGS:
            for _ in range(_MOST_HOLES):
                if _LIBC.malloc(ctypes.c_size_t(size)) >= end:
                    break
    gc.freeze()  # or the collector would touch, and so copy, every shared page


def _heap_bytes() -> int:
    if not _IS_GLIBC:
        return 0
    _, resident, of_files, *_ = Path("/proc/self/statm").read_text().split()
    return (int(resident) - int(of_files)) * mmap.PAGESIZE


class Wear:
    """What a process has gathered since its fork. Only its end frees libraries and a fragmented heap."""

    def __init__(self) -> None:
        self._fresh_bytes, self._cpu_s = _heap_bytes(), time.process_time()
        self._looked_at = self._worked_at = time.monotonic()

    def is_due(self, now: float) -> bool:
        """Whether the process has grown, and has since had next to nothing to do. Ask every few seconds."""
        cpu_s = time.process_time()
        if cpu_s - self._cpu_s > _QUIET_CPU * (now - self._looked_at):
            self._worked_at = now
        self._cpu_s, self._looked_at = cpu_s, now
        return now - self._worked_at >= QUIET_S and _heap_bytes() - self._fresh_bytes > WORN_BYTES
