"""Uploaded images. A name includes a hash of the content, so an image never changes under its name."""

import hashlib
import re
from pathlib import PurePath

from core.errors import Refusal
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
