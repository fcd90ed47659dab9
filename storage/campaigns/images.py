"""Uploaded images. A name includes a hash of the content, so an image never changes under its name."""

import hashlib
from collections.abc import Iterable, Mapping
from contextlib import suppress

from sqlalchemy import Column, Connection, Integer, Table, Text, select

from core.campaigns.image_files import read_image
from core.campaigns.media_names import stored_name
from core.campaigns.rules import UPLOADED_IMAGE, Campaign
from core.campaigns.sizes import Size
from core.common.errors import UserError
from storage.db.blobs import Blob
from storage.db.database import Database, Unavailable
from storage.db.schema import metadata, upsert

CONTENT_TYPES = {"png": "image/png", "jpg": "image/jpeg", "gif": "image/gif", "webp": "image/webp"}

image_sizes = Table(
    "image_sizes",
    metadata,
    Column("name", Text, primary_key=True),
    Column("width", Integer, nullable=False),  # in pixels; 0 if the file is damaged
    Column("height", Integer, nullable=False),
)

_DAMAGED = Size(0, 0)


def blob(name: str) -> Blob[bytes]:
    return Blob(f"image-{name}", bytes)


def note(connection: Connection, sizes: Mapping[str, Size]) -> None:
    rows = [{"name": name, **size._asdict()} for name, size in sizes.items()]
    connection.execute(upsert(image_sizes).on_conflict_do_nothing(), rows)


def add(database: Database, file_name: str, data: bytes) -> tuple[str, Size]:
    """Store an image, and return its name for a rules file, and its pixels."""
    extension, pixels = read_image(file_name, data)
    name = stored_name(file_name, "image", hashlib.sha256(data).hexdigest(), extension)
    if blob(name).load(database) is None:
        blob(name).publish(database, data, lambda connection: note(connection, {name: pixels}))
    return name, pixels


def _measured(name: str, data: bytes) -> Size:
    try:
        return read_image(name, data).pixels
    except UserError:
        return _DAMAGED


def pixels(database: Database, campaigns: Iterable[Campaign]) -> dict[str, Size | None]:
    """Of the images and zips that the campaigns use. None for an image that release 0.1 took in damaged."""
    names = {ad.image for c in campaigns for ad in c.ads if ad.image and UPLOADED_IMAGE.fullmatch(ad.image)}
    names |= {ad.bundle for c in campaigns for ad in c.ads if ad.bundle}
    if not names:
        return {}
    with database.read() as connection:
        known = {
            name: Size(*size) for name, *size in connection.execute(select(image_sizes)) if name in names
        }
    found = {}
    with suppress(Unavailable):  # they are measured again next time
        for name in names - known.keys():
            if stored := blob(name).load(database):
                found[name] = _measured(name, stored.value)
        if found:
            with database.write() as connection:
                note(connection, found)
    return {name: None if size == _DAMAGED else size for name, size in (known | found).items()}
