"""Blobs as files in a folder. A file is named `NAME.RANDOM`, and never changes once it has that name."""

import mmap
import os
from contextlib import suppress
from pathlib import Path

from storage.db.codec import Contents
from storage.db.database import Unavailable


def write(path: Path, data: bytes) -> None:
    unfinished = path.with_name(f"{path.name}.{os.getpid()}")
    try:
        path.parent.mkdir(exist_ok=True)
        with unfinished.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        unfinished.replace(path)
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
    except OSError as error:
        with suppress(OSError):
            unfinished.unlink()
        raise Unavailable(f"{path.parent} can't be written: {error.strerror}") from error


def drop_others(path: Path) -> None:
    """The blob's last version, and what a crash left. A process that has one mapped can go on using it."""
    for other in path.parent.glob(f"{path.stem}.*"):
        if other != path:
            other.unlink(missing_ok=True)


def mapped(path: Path) -> Contents | None:
    """A page of it that a process changes becomes that process's own."""
    try:
        with path.open("rb") as file:
            return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY) if file.peek(1) else b""
    except FileNotFoundError:
        return None
