"""Messages as they cross a network: in parts that a broker will take, each signed.

Whoever can publish on the broker could otherwise change rules in the owner's name.
"""

import hmac
import secrets
import struct
from collections.abc import Iterator
from hashlib import blake2b

_HEADER = struct.Struct("<8sII")  # the message's id, the part's number, and how many there are
_SIGNATURE_BYTES = 16
_MOST_UNFINISHED = 8


class Envelopes:
    def __init__(self, key: bytes) -> None:
        self._key = key
        self._unfinished: dict[bytes, list[bytes]] = {}

    def _signature(self, subject: str, part: bytes) -> bytes:
        mac = blake2b(f"{subject}\0".encode(), key=self._key, person=b"bus", digest_size=_SIGNATURE_BYTES)
        mac.update(part)
        return mac.digest()

    def seal(self, subject: str, message: bytes, most_bytes: int) -> Iterator[bytes]:
        id, room = secrets.token_bytes(8), most_bytes - _SIGNATURE_BYTES - _HEADER.size
        starts = range(0, len(message), room)
        for number, start in enumerate(starts):
            part = _HEADER.pack(id, number, len(starts)) + message[start : start + room]
            yield self._signature(subject, part) + part

    def open(self, subject: str, sealed: bytes) -> bytes | None:
        """The whole message, once its last part has come. One that has lost a part never is."""
        signature, part = sealed[:_SIGNATURE_BYTES], sealed[_SIGNATURE_BYTES:]
        if not hmac.compare_digest(signature, self._signature(subject, part)):
            return None
        id, number, count = _HEADER.unpack_from(part)
        parts = self._unfinished.pop(id, [])
        if number != len(parts):
            return None
        parts.append(part[_HEADER.size :])
        if len(parts) == count:
            return b"".join(parts)
        self._unfinished[id] = parts
        if len(self._unfinished) > _MOST_UNFINISHED:
            del self._unfinished[next(iter(self._unfinished))]
        return None
