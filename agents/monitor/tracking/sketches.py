"""What M remembers of addresses, in sketches that can't be listed and are never written to a file.

Their memory is mapped on import, which is before the supervisor forks. So all of a machine's ad servers share
it, it outlasts any one of them, and it is gone when the daemon stops.
"""

import secrets
import time
from mmap import mmap

from core.common.sketch import KEY_BYTES, SessionStarts, Sketch

KEY_LASTS_S = 86_400


class Sketches:
    def __init__(self) -> None:
        self.caps = Sketch(mmap(-1, Sketch.size(2**23)))
        self.impressions = Sketch(mmap(-1, Sketch.size(2**20)))
        self.clicks = Sketch(mmap(-1, Sketch.size(2**19)))
        self.sessions = SessionStarts(mmap(-1, SessionStarts.size(2**17)))
        self._next_key_at = memoryview(mmap(-1, 8)).cast("d")  # by the clock that is never set

    def renew_keys(self) -> None:
        """If a day has passed."""
        if (now := time.monotonic()) >= self._next_key_at[0]:
            self._next_key_at[0] = now + KEY_LASTS_S
            for each in (self.caps, self.impressions, self.clicks, self.sessions):
                each.turn(secrets.token_bytes(KEY_BYTES))


SKETCHES = Sketches()
