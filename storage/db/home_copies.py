"""What a restore must not take back, copied into each node's home so that it outlives the database: who has
been erased, which tokens, links and order keys are valid, and which campaigns are paused. The files name
people and secrets only by hashes."""

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import msgspec
from sqlalchemy import Connection

from core.common.ids import stable_id
from storage.admin import access
from storage.campaigns import pauses
from storage.db import keys
from storage.visitors import forgetting


def _file(home: Path, kind: str, hashing_key: bytes) -> Path:
    """The name tells this site's file from that of another that has lived in the same home."""
    return home / f"{kind}.{stable_id(kind, key=hashing_key):016x}"


def _write(file: Path, mode: str, data: bytes) -> None:
    with file.open(mode) as opened:
        opened.write(data)
        opened.flush()
        os.fsync(opened.fileno())


def add_erasures(home: Path, hashing_key: bytes, erased: Mapping[int, float]) -> None:
    """Each begins a new line, so that one that a full disk cut short spoils no other."""
    lines = b"".join(b"\n" + msgspec.json.encode(each) for each in erased.items())
    _write(_file(home, "erasures", hashing_key), "ab", lines)


def erasures(home: Path, hashing_key: bytes) -> dict[int, float] | None:
    """When each key was last forgotten. None if the home has no copy."""
    try:
        lines = _file(home, "erasures", hashing_key).read_bytes().splitlines()
    except FileNotFoundError:
        return None
    found: dict[int, float] = {}
    for line in lines:
        with suppress(msgspec.DecodeError):
            key, at = msgspec.json.decode(line, type=tuple[int, float])
            found[key] = max(at, found.get(key, at))
    return found


class ErasureCopier:
    """It compares the whole file with the database once, and then follows the database."""

    def __init__(self) -> None:
        self._copied_to: float | None = None

    def keep(self, connection: Connection, home: Path) -> None:
        if (latest := forgetting.latest(connection)) == self._copied_to:
            return
        key = keys.hashing_key(connection)
        if self._copied_to is None:
            copied = erasures(home, key) or {}
            missing = dict(forgetting.requests(connection).items() - copied.items())
        else:
            missing = forgetting.requests(connection, self._copied_to)
        add_erasures(home, key, missing)
        self._copied_to = latest


def grants(home: Path, hashing_key: bytes) -> set[bytes] | None:
    """Their digests. None if the home has no copy that can be read."""
    try:
        return msgspec.json.decode(_file(home, "grants", hashing_key).read_bytes(), type=set[bytes])
    except (FileNotFoundError, msgspec.DecodeError):
        return None


def keep_grants(connection: Connection, home: Path) -> None:
    """Written in place: if that fails, no copy is better than one that lists a revoked token."""
    key, granted = keys.hashing_key(connection), access.granted(connection)
    if grants(home, key) != granted:
        _write(_file(home, "grants", key), "wb", msgspec.json.encode(granted))


class Pauses(msgspec.Struct, frozen=True):
    as_of: float = 0.0  # the latest change of the rules
    campaigns: dict[str, float] = {}  # when each was paused


def paused(home: Path, hashing_key: bytes) -> Pauses:
    try:
        return msgspec.json.decode(_file(home, "pauses", hashing_key).read_bytes(), type=Pauses)
    except (FileNotFoundError, msgspec.DecodeError):
        return Pauses()


def keep_pauses(connection: Connection, home: Path) -> None:
    key, as_of = keys.hashing_key(connection), pauses.last_change(connection)
    if paused(home, key).as_of != as_of:
        copy = Pauses(as_of, pauses.in_force(connection))
        _write(_file(home, "pauses", key), "wb", msgspec.json.encode(copy))
