"""The names of uploaded files. One includes a hash of the content, and its extension says what it is."""

import re
from pathlib import PurePath
from typing import Literal

MediaKind = Literal["image", "bundle", "video", "audio"]  # each is also the key under which an ad names it

_TYPES: dict[str, dict[str, str]] = {
    "image": {"png": "image/png", "jpg": "image/jpeg", "gif": "image/gif", "webp": "image/webp"},
    "bundle": {"zip": "application/zip"},
    "video": {"mp4": "video/mp4", "webm": "video/webm"},
    "audio": {"mp3": "audio/mpeg", "m4a": "audio/mp4", "ogg": "audio/ogg", "wav": "audio/wav"},
}

CONTENT_TYPES = {extension: type for types in _TYPES.values() for extension, type in types.items()}
UPLOADED = {
    kind: re.compile(rf"[\w-]+-[0-9a-f]{{16}}\.(?:{'|'.join(types)})", re.ASCII)
    for kind, types in _TYPES.items()
}


def stored_name(file_name: str, kind: MediaKind, digest: str, extension: str) -> str:
    stem = re.sub(r"[^a-z0-9]+", "-", PurePath(file_name).stem.lower()).strip("-")[:40] or kind
    return f"{stem}-{digest[:16]}.{extension}"


def content_type(name: str) -> str:
    return CONTENT_TYPES[name.rpartition(".")[2]]
