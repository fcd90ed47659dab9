"""A few numbers that tell whether two pages say much the same: a bottom-k sketch (Broder, 1997)."""

import re
from array import array
from heapq import nsmallest
from zlib import crc32

SKETCH_SIZE = 32
EDITED = 0.6  # the least share of its words that a page keeps through an ordinary edit
COPIED = 0.8

_WORD = re.compile(r"\b[^\W\d]+\b")  # with no digits, which tell the time or number the request


def gist_of(title: str, text: str, path: str) -> bytes:
    """The title's hash, then the least hashes of the text's words. Error pages often repeat the `path`."""
    words = set(_WORD.findall(text.lower())) - set(_WORD.findall(path.lower()))
    least = nsmallest(SKETCH_SIZE, {_hash(word) for word in words})
    return array("I", [_hash(title.replace(path, "")), *least]).tobytes()


def _hash(text: str) -> int:
    return crc32(text.encode(errors="replace"))


def same_title(one: bytes, other: bytes) -> bool:
    return one[:4] == other[:4]


def likeness(one: bytes, other: bytes) -> float:
    """An estimate of the share of their words that both have."""
    ours, theirs = set(array("I", one[4:])), set(array("I", other[4:]))
    sample = nsmallest(SKETCH_SIZE, ours | theirs)
    return len((ours & theirs).intersection(sample)) / len(sample) if sample else 1.0
