"""Signed tokens. One carries all that counting needs, so no decision has to be stored or looked up."""

import hmac
from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Mapping
from hashlib import blake2b
from random import Random
from typing import Literal, TypeVar

import msgspec

from core.campaigns.macros import Reader

T = TypeVar("T")

Purpose = Literal["impression", "click", "conversion", "open page", "preview", "click trial"]

_TAIL_BITS, _WORKER_BITS = 31, 10
WORKER_IDS = 2**_WORKER_BITS


class TrackingToken(msgspec.Struct, frozen=True, array_like=True):
    """One choice of an ad for one slot."""

    serial: int
    at: float
    terms_id: int
    page: int
    visitor: int | None
    site: str
    placement: str
    topic: int | None
    pattern: int | None
    bot: bool
    evidence: bytes
    arm: int | None = None
    page_view: int | None = None
    country: str = ""
    device: str = ""
    reader: Reader | None = None  # what the macros in its ad's markup and landing address ask for


class ClickId(msgspec.Struct, frozen=True, array_like=True):
    """What the advertiser gets to see: nothing of the visitor or the page."""

    serial: int
    terms_id: int
    at: float


class Serials:
    """They begin with the time, so that the index of counted events grows only at its end. Where several
    servers make them, a worker id follows. The rest is random, to hide how busy the site is."""

    def __init__(self, random: Random, worker_id: int | None = None) -> None:
        self._random = random
        self._random_bits = _TAIL_BITS if worker_id is None else _TAIL_BITS - _WORKER_BITS
        self._worker_id = (worker_id or 0) << self._random_bits
        self._second = 0
        self._used: set[int] = set()

    def next(self, now: float) -> int:
        if int(now) != self._second:
            self._second, self._used = int(now), set()
        while (tail := self._random.getrandbits(self._random_bits)) in self._used:
            pass
        self._used.add(tail)
        return self._second << _TAIL_BITS | self._worker_id | tail


def _text(data: bytes) -> str:
    return urlsafe_b64encode(data).rstrip(b"=").decode()


class Signer:
    """Tokens read `key number.payload.signature`. The highest key signs, and all verify."""

    def __init__(self, keys: Mapping[int, bytes]) -> None:
        self._keys = {str(number): key for number, key in keys.items()}
        self._newest = str(max(keys))

    def _signature(self, purpose: Purpose, number: str, payload: str) -> str:
        mac = blake2b(payload.encode(), key=self._keys[number], person=purpose.encode(), digest_size=15)
        return _text(mac.digest())

    def sign(self, content: msgspec.Struct, *purposes: Purpose) -> list[str]:
        payload, number = _text(msgspec.msgpack.encode(content)), self._newest
        return [f"{number}.{payload}.{self._signature(purpose, number, payload)}" for purpose in purposes]

    def verify(self, token: str, purpose: Purpose, kind: type[T]) -> T | None:
        parts = token.split(".")
        if len(parts) != 3 or parts[0] not in self._keys or not token.isascii():
            return None
        number, payload, signature = parts
        if not hmac.compare_digest(signature, self._signature(purpose, number, payload)):
            return None
        return msgspec.msgpack.decode(urlsafe_b64decode(payload + "=="), type=kind)
