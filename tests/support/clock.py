"""A wall clock that a test can set, for all the processes of a real daemon: `Daemon(home, clock=clock)`."""

import mmap
import struct
import sys
import time
from datetime import datetime
from pathlib import Path

_OFFSET = struct.Struct("d")


def _mapped(file):
    with Path(file).open("r+b") as opened:
        return mmap.mmap(opened.fileno(), _OFFSET.size)


class Clock:
    """It goes on ticking from wherever it is put. The monotonic clock is left alone, as on a real machine."""

    def __init__(self, folder):
        self.file = file = folder / "clock"
        file.write_bytes(_OFFSET.pack(0))
        self._shared = _mapped(file)
        self.program = [sys.executable, "-P", __file__, str(file)]

    def now(self):
        return time.time() + _OFFSET.unpack(self._shared)[0]

    def step(self, seconds):
        self._shared[:] = _OFFSET.pack(_OFFSET.unpack(self._shared)[0] + seconds)

    def set(self, moment):
        """Such as "2027-03-31T23:59:00+00:00"."""
        self.step(datetime.fromisoformat(moment).timestamp() - self.now())


def obey(file):
    """Put this process, and those that it forks, on a `Clock`."""
    shared, real = _mapped(file), time.time
    time.time = lambda: real() + _OFFSET.unpack(shared)[0]


if __name__ == "__main__":
    obey(sys.argv.pop(1))
    sys.path.insert(0, str(Path(__file__).parents[2]))

    from console.cli.main import main

    main()
