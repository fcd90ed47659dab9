"""When enough unrelated readers have been on an address to show that it is no one person's."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple
from urllib.parse import unquote

from core.common.ids import stable_id

READERS = 3  # one person has a phone and a laptop
READERS_OF_TOKEN = 8  # a mailed link is also opened by scanners that pass for browsers
TOGETHER_S = 6 * 3600
SPREAD_OUT = 3  # times as many readers are needed over a longer time, in which one person's address changes
MAX_MARKS = 64  # for one page

_MARK_VALUES = 4096  # so few that a million IPv4 addresses share each

_EMAIL = re.compile(r"[\w+-]@[\w-]{1,63}\.[a-z0-9]")
_ACTION = re.compile(
    r"[/=](?:(?:my|user|e?mail|newsletter|account|password)[-_]?)?"
    r"(?:unsub(?:scribe)?|opt[-_]?out|reset|forgot|recover|verify|confirm(?:ation)?|activate|invit(?:e|ation)"
    r"|magic|log[-_]?(?:in|out)|sign[-_]?(?:in|out)|accounts?|preferences|checkout|abmelden)"
    r"(?:[-_]?(?:password|e?mail|account|link))?(?:\.\w+)?"
    r"(?:/?[?&]|/(?![a-z]+(?:-[a-z]+){2,}(?:/|\.html)?$)).+"  # a headline is no secret
)
_RUN = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}|[A-Za-z0-9]{16,}")


class Sighting(NamedTuple):
    """A reader on a page. It is never stored."""

    at: float
    network: str  # an IPv4 address or an IPv6 /64
    visitor: int | None  # the key of their id, where they have one


class Mark(NamedTuple):
    """What is kept of a sighting: enough to tell one page's readers apart, and too little to name any."""

    at: int
    network: int
    visitor: int | None


def _local_part(url: str) -> str:
    return unquote(unquote(url if url.startswith("/") else "/" + url.split("/", 3)[-1]))


def is_personal(url: str) -> bool:
    """Whether a canonical URL holds an email address, or acts on an account, as `/unsubscribe?id=7` does."""
    text = _local_part(url).lower()
    return bool(_EMAIL.search(text) or _ACTION.search(text))


def has_token(url: str) -> bool:
    """Whether part of it may be a secret. Some sites name their articles in the same way."""
    runs = _RUN.findall(_local_part(url))
    return any(not run.isalpha() or sum(map(str.isupper, run)) * 3 > len(run) for run in runs)


def tally(url: str, marks: Sequence[Mark], sightings: Iterable[Sighting], key: bytes) -> list[Mark] | None:
    """The page's marks with those of the sightings, or None once they show enough readers."""
    needed = READERS_OF_TOKEN if has_token(url) else READERS

    def hashed(value: object) -> int:
        return stable_id("reader", url, str(value), key=key) % _MARK_VALUES

    latest = {(mark.network, mark.visitor): mark for mark in marks}
    for at, network, visitor in sightings:
        mark = Mark(int(at), hashed(network), None if visitor is None else hashed(visitor))
        if len(latest) < MAX_MARKS or mark[1:] in latest:
            latest[mark[1:]] = mark
        if len(latest) >= needed:
            readers = _readers(latest.values())
            together = sum(any(abs(at - each.at) <= TOGETHER_S for each in reader) for reader in readers)
            if together >= needed or len(readers) >= SPREAD_OUT * needed:
                return None
    return list(latest.values())


def _readers(marks: Iterable[Mark]) -> list[list[Mark]]:
    """Marks are one reader's if a chain of shared networks and ids joins them."""
    readers: list[list[Mark]] = []
    for mark in marks:
        joined, others = [mark], []
        for reader in readers:
            if any(_related(mark, each) for each in reader):
                joined += reader
            else:
                others.append(reader)
        readers = [*others, joined]
    return readers


def _related(one: Mark, other: Mark) -> bool:
    return one.network == other.network or (one.visitor is not None and one.visitor == other.visitor)
