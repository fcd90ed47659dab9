"""Uploading the files that ads show."""

import asyncio
import io
import time
from contextlib import suppress
from pathlib import Path
from typing import Annotated
from urllib.parse import quote

from msgspec import Meta, Struct

from console.admin.operation import Backend, Params, operation
from core.campaigns.clips import MAX_BYTES
from core.campaigns.media_names import MediaKind
from core.common.errors import UserError
from storage.campaigns import media

_ABANDONED_S = 3600


class Piece(Params, frozen=True):
    """A small file needs only `name` and `data`. A large one's pieces share an `upload` id."""

    name: str
    data: bytes
    upload: Annotated[str, Meta(pattern=r"^[A-Za-z0-9-]{0,64}$")] = ""
    offset: Annotated[int, Meta(ge=0)] = 0
    last: bool = True


class StoredMedia(Struct, frozen=True, omit_defaults=True):
    """Until the last piece, it has only `bytes`."""

    bytes: int
    name: str | None = None
    kind: MediaKind | None = None
    size: str | None = None
    duration: float | None = None
    url: str | None = None


def _gather(folder: Path, piece: Piece) -> Path:
    """A piece that is sent again takes its own place."""
    if not piece.upload:
        raise UserError("The pieces of a file need an `upload` id that they share.")
    folder.mkdir(exist_ok=True)
    for other in folder.iterdir():
        with suppress(FileNotFoundError):
            if time.time() - other.stat().st_mtime > _ABANDONED_S:
                other.unlink()
    with (path := folder / piece.upload).open("ab") as file:
        if file.tell() < piece.offset:
            raise UserError(f"Earlier pieces of {piece.name} are missing. Send it again from the start.")
        file.truncate(piece.offset)
        file.write(piece.data)
    return path


def _store(backend: Backend, piece: Piece) -> media.Media | None:
    if piece.last and not piece.offset:
        return media.add(backend.database, piece.name, io.BytesIO(piece.data))
    try:
        path = _gather(backend.home.path / "uploads", piece)
    except OSError as error:
        raise UserError(f"{piece.name} can't be kept in the home folder: {error.strerror}.") from None
    if not piece.last and path.stat().st_size <= MAX_BYTES:
        return None
    with path.open("rb") as file:
        path.unlink()
        return media.add(backend.database, piece.name, file)


@operation("POST", "media")
async def add_media(backend: Backend, params: Piece) -> StoredMedia:
    """Store an image, an HTML5 zip, a video or an audio file for ads to use."""
    if (stored := await asyncio.to_thread(_store, backend, params)) is None:
        return StoredMedia(params.offset + len(params.data))
    path = f"images/{stored.name}" if stored.kind == "image" else f"media/{stored.name}"
    url = f"{backend.settings.server.public_url}/v1/{path}{quote(stored.page and f'/{stored.page}')}"
    size = str(stored.size) if stored.size else None
    return StoredMedia(stored.bytes, stored.name, stored.kind, size, stored.duration, url)
