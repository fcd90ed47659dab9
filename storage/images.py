"""Uploaded images. A name includes a hash of the content, so an image never changes under its name."""

import hashlib
import re
from collections.abc import Iterable
from pathlib import PurePath

from core.delivery.rules import UPLOADED_IMAGE, Campaign
from core.errors import Refusal
from core.forms import Misplaced, Mistake
from storage.blobs import Blob
from storage.database import Database

MAX_BYTES = 2_000_000
CONTENT_TYPES = {"png": "image/png", "jpg": "image/jpeg", "gif": "image/gif", "webp": "image/webp"}

_SIGNATURES = {
    "png": rb"\x89PNG\r\n\x1a\n",
    "jpg": rb"\xff\xd8\xff",
    "gif": rb"GIF8[79]a",
    "webp": rb"RIFF.{4}WEBP",
}


def blob(name: str) -> Blob[bytes]:
    return Blob(f"image-{name}", bytes)


def add(database: Database, file_name: str, data: bytes) -> str:
    """Store an image, and return the name for a rules file."""
    if len(data) > MAX_BYTES:
        raise Refusal(f"{file_name} is over {MAX_BYTES // 10**6} MB. Make it smaller.")
    kind = next((kind for kind, start in _SIGNATURES.items() if re.match(start, data, re.DOTALL)), None)
    if kind is None:  # SVG can carry scripts
        raise Refusal(f"{file_name} is not a PNG, JPEG, GIF or WebP image. Save it as one of those.")
    stem = re.sub(r"[^a-z0-9]+", "-", PurePath(file_name).stem.lower()).strip("-")[:40] or "image"
    name = f"{stem}-{hashlib.sha256(data).hexdigest()[:16]}.{kind}"
    if blob(name).load(database) is None:
        blob(name).publish(database, data)
    return name


def check(database: Database, campaigns: Iterable[Campaign], file: str) -> None:
    with database.read() as connection:
        for campaign, ad in ((each, ad) for each in campaigns for ad in each.ads):
            if ad.image and UPLOADED_IMAGE.fullmatch(ad.image) and not blob(ad.image).version(connection):
                place = f"{file}: campaign {campaign.id}, ad {ad.id}"
                raise Misplaced(
                    f"{place}: {ad.image} is not uploaded. Run: smarttarget image add FILE",
                    Mistake(("ads", campaign.ads.index(ad), "image"), "no image has this name."),
                )
