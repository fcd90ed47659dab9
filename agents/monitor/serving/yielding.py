"""Keeping a background thread out of the requests' way."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

WORK_S, REST_S = 0.0003, 0.0012


@contextmanager
def giving_way(is_busy: Callable[[], bool]) -> Iterator[None]:
    """While `is_busy`, this thread works in short stretches and rests between them.

    Threads share one interpreter, which has no priorities: beside a thread that never rests, a request waits
    anew after each of its calls into numpy. The profiling hook is the one place that all code passes.
    """
    rest_at = 0.0

    def rest_now_and_then(*_: object) -> None:
        nonlocal rest_at
        if time.monotonic() > rest_at:
            if is_busy():
                time.sleep(REST_S)
            rest_at = time.monotonic() + WORK_S

    sys.setprofile(rest_now_and_then if is_busy() else None)
    try:
        yield
    finally:
        sys.setprofile(None)
