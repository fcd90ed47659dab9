"""A file in pieces that each fit into one call of the admin API's `media` operation."""

import secrets
from collections.abc import Iterator
from typing import IO, Any

PIECE_BYTES = 8_000_000


def pieces_of(name: str, file: IO[bytes]) -> Iterator[dict[str, Any]]:
    upload, offset, data = secrets.token_hex(16), 0, file.read(PIECE_BYTES)
    while following := file.read(PIECE_BYTES):
        yield {"name": name, "data": data, "upload": upload, "offset": offset, "last": False}
        offset, data = offset + len(data), following
    yield {"name": name, "data": data, "upload": upload, "offset": offset, "last": True}
