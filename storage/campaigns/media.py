"""Uploaded zips, videos and audio files. Each is kept as blobs of a few megabytes, so that it is never whole
in memory, and goes wherever the other blobs go: to every node, into backups and between databases."""

import hashlib
import io
import threading
from collections.abc import Iterable, Iterator
from typing import IO

import msgspec

from core.campaigns import clips, image_files
from core.campaigns.bundles import read_bundle
from core.campaigns.media_names import UPLOADED, MediaKind, stored_name
from core.campaigns.rules import Campaign
from core.campaigns.sizes import Size, size_of_image
from core.common.errors import UserError
from core.common.forms import Misplaced, Mistake
from storage.campaigns import images
from storage.db.blobs import Blob
from storage.db.database import Connection, Database, Unavailable

PART_BYTES = 4_000_000

_STORING = threading.Lock()  # a blob has one publisher at a time, even if a file is sent twice at once


class Media(msgspec.Struct, frozen=True):
    name: str
    kind: MediaKind
    bytes: int
    size: Size | None = None  # of a banner, or of a video's picture
    duration: float | None = None
    page: str = ""  # these two as in `Bundle`
    paths: tuple[str, ...] = ()
    part_bytes: int = PART_BYTES


def _record(name: str) -> Blob[Media]:
    return Blob(f"media-{name}", Media)


def _part(name: str, start: int) -> Blob[bytes]:
    return Blob(f"media-{start}-of-{name}", bytes)


def _described(file_name: str, file: IO[bytes], length: int) -> Media | None:
    file.seek(0)
    is_zip, digest = file.read(2) == b"PK", hashlib.sha256()
    file.seek(0)
    while block := file.read(2**20):
        digest.update(block)
    if is_zip:
        bundle, name = (
            read_bundle(file_name, file),
            stored_name(file_name, "bundle", digest.hexdigest(), "zip"),
        )
        return Media(name, "bundle", length, bundle.size, page=bundle.page, paths=bundle.paths)
    if clip := clips.read_clip(file_name, file):
        name = stored_name(file_name, clip.kind, digest.hexdigest(), clip.extension)
        return Media(name, clip.kind, length, clip.frame, clip.duration)
    return None


def add(database: Database, file_name: str, file: IO[bytes]) -> Media:
    """Its content says what it is. Its record is stored last, so it is there whole or not at all."""
    if (length := file.seek(0, io.SEEK_END)) > clips.MAX_BYTES:
        raise UserError(f"{file_name} is over {clips.MAX_BYTES // 10**6} MB. Make it smaller.")
    media = _described(file_name, file, length)
    file.seek(0)
    if media is None:
        if not image_files.is_image(file_name, data := file.read(image_files.MAX_BYTES + 1)):
            raise UserError(
                f"{file_name} is not a kind of file that ads can use. Give a PNG, JPEG, GIF or WebP image, "
                "an HTML5 zip, a video (MP4 or WebM) or audio (MP3, M4A, Ogg or WAV)."
            )
        name, pixels = images.add(database, file_name, data)
        return Media(name, "image", length, size_of_image(pixels))

    def note_size(connection: Connection) -> None:
        if media.kind == "bundle" and media.size:
            images.note(connection, {media.name: media.size})

    with _STORING:
        if find(database, media.name) is None:
            for start in range(0, length, media.part_bytes):
                _part(media.name, start).publish(database, file.read(media.part_bytes))
            _record(media.name).publish(database, media, note_size)
    return media


def find(database: Database, name: str) -> Media | None:
    found = _record(name).load(database)
    return found.value if found else None


def parts(database: Database, media: Media) -> Iterator[bytes]:
    for start in range(0, media.bytes, media.part_bytes):
        if (part := _part(media.name, start).load(database)) is None:
            raise Unavailable(f"A part of {media.name} is missing. Restore a backup.")
        yield part.value


def check(database: Database, campaigns: Iterable[Campaign], file: str) -> None:
    """That the ads' files are uploaded, and that each zip has a size."""
    for campaign in campaigns:
        for number, ad in enumerate(campaign.ads):
            place = f"{file}: campaign {campaign.id}, ad {ad.id}"
            for key in ("image", "bundle", "video", "audio"):
                if not ((name := getattr(ad, key)) and UPLOADED[key].fullmatch(name)):
                    continue
                with database.read() as connection:
                    is_stored = (images.blob(name) if key == "image" else _record(name)).version(connection)
                if not is_stored:
                    raise Misplaced(
                        f"{place}: {name} is not uploaded. Run: smarttarget media add FILE",
                        Mistake(("ads", number, key), f"no {key} has this name."),
                    )
            if ad.bundle and not ad.size and (found := find(database, ad.bundle)) and not found.size:
                problem = "its zip has no `ad.size`, so the ad needs a `size`, like 300x250."
                raise Misplaced(f"{place}: {problem}", Mistake(("ads", number, "size"), problem))
