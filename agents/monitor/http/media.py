"""Serving uploaded videos, audio and the files of HTML5 zips. Each node keeps plain copies in its home."""

import asyncio
import mimetypes
import os
import shutil
import tempfile
import unicodedata
import zipfile
from functools import lru_cache
from pathlib import Path
from urllib.parse import quote

from aiohttp import web

from agents.monitor.http.server import headers
from core.campaigns.bundles import files_of, page_text, with_base
from core.campaigns.media_names import UPLOADED, content_type
from storage.campaigns import media
from storage.campaigns.media import Media
from storage.db.database import Database, Unavailable

FOLDER = "media-cache"

_WHOLE = "whole"
_TYPES = mimetypes.MimeTypes()  # Python's own table, which is the same on every machine
_NEWER_TYPES = {
    "js": "text/javascript",
    "mjs": "text/javascript",
    "webp": "image/webp",
    "m4a": "audio/mp4",
    "ogg": "audio/ogg",
    **{font: f"font/{font}" for font in ("woff", "woff2", "ttf", "otf")},
}
_HEADERS = {
    "Cache-Control": "public, max-age=31536000, immutable",
    "Access-Control-Expose-Headers": "Accept-Ranges, Content-Length, Content-Range",
    "Cross-Origin-Resource-Policy": "cross-origin",
}
# A page or an SVG that is opened directly has no origin either: no cookies, no storage, nothing of ours.
_CONFINED = {"Content-Security-Policy": "sandbox allow-scripts", "Referrer-Policy": "no-referrer"}


def _type_of(path: str) -> str:
    extension = path.lower().rpartition(".")[2]
    known = _NEWER_TYPES.get(extension) or _TYPES.types_map[True].get(f".{extension}")
    return known or "application/octet-stream"


def _place(paths: tuple[str, ...], asked: str) -> int | None:
    """Ads are made on systems that ignore case, and how an accent is encoded."""
    if asked in paths:
        return paths.index(asked)
    loose = [unicodedata.normalize("NFC", path).casefold() for path in (*paths, asked)]
    return place if (place := loose.index(loose[-1])) < len(paths) else None


class MediaFiles:
    def __init__(self, database: Database, home: Path | None, public_url: str) -> None:
        assert home is not None
        self._database, self._folder, self._public_url = database, home / FOLDER, public_url
        self._known: dict[str, Media] = {}
        self._copying = asyncio.Lock()
        self._markup = lru_cache(maxsize=32)(self._read_markup)

    def url(self, name: str) -> str:
        return f"{self._public_url}/v1/media/{name}"

    async def find(self, name: str, *kinds: str) -> Media:
        is_name = any(UPLOADED[kind].fullmatch(name) for kind in kinds)
        if is_name and (
            found := self._known.get(name) or await asyncio.to_thread(media.find, self._database, name)
        ):
            return self._known.setdefault(name, found)
        raise web.HTTPNotFound(text="There is no such file.")

    async def clip(self, request: web.BaseRequest, name: str) -> web.StreamResponse:
        file = await self._copy(await self.find(name, "video", "audio"), _WHOLE)
        return web.FileResponse(file, headers=headers(content_type(name), _HEADERS))

    async def in_bundle(self, request: web.BaseRequest, name: str) -> web.StreamResponse:
        bundle, path = await self.find(name, "bundle"), request.path.split("/", 4)[4]
        if (place := _place(bundle.paths, path)) is None:
            raise web.HTTPNotFound(text="The zip has no such file.")
        file = await self._copy(bundle, str(place))
        return web.FileResponse(file, headers=headers(_type_of(path), _HEADERS | _CONFINED))

    async def markup(self, name: str) -> str:
        """A zip's first page, for a frame at any address."""
        bundle = await self.find(name, "bundle")
        file = await self._copy(bundle, str(bundle.paths.index(bundle.page)))
        return await asyncio.to_thread(self._markup, file, f"{self.url(name)}/{quote(bundle.page)}")

    @staticmethod
    def _read_markup(file: Path, url: str) -> str:
        return with_base(page_text(file.read_bytes()), url)

    async def _copy(self, stored: Media, part: str) -> Path:
        if not (file := self._folder / stored.name / part).exists():
            async with self._copying:
                try:
                    if not file.exists():
                        await asyncio.to_thread(self._write_out, stored)
                except OSError as error:
                    raise Unavailable(f"{self._folder} can't be written: {error.strerror}") from error
        return file

    def _write_out(self, stored: Media) -> None:
        """A zip's files are named by their numbers. Each appears whole, as other workers may look."""
        (folder := self._folder / stored.name).mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self._folder) as name:
            whole = Path(name, _WHOLE)
            with whole.open("wb") as file:
                file.writelines(media.parts(self._database, stored))
            if stored.kind == "bundle":
                with zipfile.ZipFile(whole) as archive:
                    for place, entry in enumerate(files_of(archive).values()):
                        with archive.open(entry) as packed, Path(name, str(place)).open("wb") as file:
                            shutil.copyfileobj(packed, file)
                whole.unlink()
            for made in Path(name).iterdir():
                with made.open("rb") as written:
                    os.fsync(written.fileno())
                made.replace(folder / made.name)
