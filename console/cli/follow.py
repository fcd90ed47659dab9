"""Following a live log, through rotation by renaming or by truncation."""

import os
import secrets
import time
from collections import deque
from collections.abc import Iterator
from pathlib import Path

from agents.runtime.calls import ImportChunk
from core.weblogs.hit import MAX_LINE_BYTES

POLL_S = 0.5
SETTLE_S = 4  # a line waits this long, so that the tag's record of the same view is there to be found
LINGER_S = 5  # a server may go on writing to a renamed file until it is told to reopen
KEEP_ALIVE_S = 600

_HEAD_BYTES = 256
_BLOCK_BYTES = 768 * 1024  # even of short lines, no more than one piece should hold


def follow(path: str, site: str | None) -> Iterator[ImportChunk]:
    """Pieces for ever. Each file that the name stands for is read from its start: no line counts twice."""
    Path(path).stat()
    while True:
        try:
            descriptor = os.open(path, os.O_RDONLY)
        except FileNotFoundError:  # between the rename and the new file
            time.sleep(POLL_S)
            continue
        try:
            upload, number, sent_at = secrets.token_hex(16), 0, time.monotonic()
            for data, last in _runs_of_lines(descriptor, Path(path)):
                if data or (number and (last or time.monotonic() - sent_at > KEEP_ALIVE_S)):
                    yield ImportChunk(
                        upload=upload,
                        number=number,
                        name=path,
                        data=data,
                        last=last,
                        modified_at=time.time(),
                        site=site,
                        live=True,
                    )
                    number, sent_at = number + 1, time.monotonic()
        finally:
            os.close(descriptor)


def _was_renamed(descriptor: int, path: Path) -> bool:
    try:
        return not os.path.samestat(os.fstat(descriptor), path.stat())
    except FileNotFoundError:
        return False  # with no new file yet, the server is still writing to this one


def _runs_of_lines(descriptor: int, path: Path) -> Iterator[tuple[bytes, bool]]:
    """Whole lines, read at once and held to settle, and whether the file has ended."""
    position, head, unended, grew_at = 0, b"", b"", time.monotonic()
    held: deque[tuple[float, bytes]] = deque()
    while True:
        now = time.monotonic()
        truncated = os.fstat(descriptor).st_size < position or os.pread(descriptor, len(head), 0) != head
        block = b"" if truncated else os.pread(descriptor, _BLOCK_BYTES, position)
        if block:
            position, grew_at, head = position + len(block), now, (head + block)[:_HEAD_BYTES]
            lines, newline, rest = (unended + block.strip(b"\0")).rpartition(b"\n")
            unended = rest[: MAX_LINE_BYTES + 1]
            held.append((now, lines + newline))
        elif truncated or (now - grew_at > LINGER_S and _was_renamed(descriptor, path)):
            yield b"".join(lines for _, lines in held) + unended, True
            return
        behind = len(block) == _BLOCK_BYTES
        ripe = []
        while held and (behind or now - held[0][0] >= SETTLE_S):
            ripe.append(held.popleft()[1])
        yield b"".join(ripe), False
        if not behind:
            time.sleep(POLL_S)
