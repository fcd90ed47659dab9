"""One line of a log, whatever its format."""

import re

import msgspec

MAX_LINE_BYTES = 65_536  # servers stop at 8 kB for the request line, and as much for each header

_STATUSES = {str(status): status for status in range(1000) if status >= 100} | {"000": 0, "0": 0}
_STRAY_BYTE = re.compile("[\udc80-\udcff]")
_ESCAPE = re.compile(rb'\\(?:x([0-9A-Fa-f]{2})|(["\\]))')


class BadLine(Exception):
    """Why a line can't be read. The message is stored, so it never quotes the line."""


class NoRequest(BadLine):
    """A proper line of a log, about a connection that asked for nothing."""

    def __init__(self) -> None:
        super().__init__("there is no request, as when a connection times out")


class Hit(msgspec.Struct, frozen=True, gc=False):
    """A request. It lives only in memory. Text that the log lacks is empty."""

    identity: str  # what, with the time, tells it from other requests; the same in a line cut short
    at: float
    method: str
    target: str  # a path or a whole URL, with its query
    status: int
    client: str = ""  # the peer, or a list of hops that ends with it
    forwarded: str = ""
    host: str = ""
    referrer: str = ""
    agent: str = ""
    uid: str = ""
    sid: str = ""
    ad: tuple[str, str] | None = None  # the campaign and the ad, in an ad log
    click: bool = False
    dated: bool = True  # False where the log gave only the time of day
    shown: bool | None = None  # whether it brought a reader a page, where logged headers tell
    prefix: str = ""  # the last word that a wrapper put before it


WHOLE_URL = re.compile(r"https?://([^/?#]*)(.*)", re.IGNORECASE | re.DOTALL)


def read_status(text: str) -> int:
    try:
        return _STATUSES[text]
    except KeyError:
        raise BadLine("the status is not a number of three digits") from None


def split_request(request: str) -> tuple[str, str]:
    """The method and the target. Old clients send no protocol, and careless ones leave spaces in."""
    method, _, rest = request.partition(" ")
    target = (rest.rpartition(" HTTP/")[0] or rest).strip()
    if not target or not (method == "GET" or method.replace("-", "").isalpha()):
        raise NoRequest
    return method, target


def as_text(data: bytes) -> str:
    """A byte that is not UTF-8 is spelled as in a URL, so that the page is the one that the crawler knows."""
    text = data.decode(errors="surrogateescape")
    return text if text.isascii() else _STRAY_BYTE.sub(lambda byte: f"%{ord(byte[0]) & 0xFF:X}", text)


def unescape(text: str) -> str:
    r"""Undo the `\xHH`, `\"` and `\\` of nginx and Apache."""
    if "\\" not in text:
        return text
    return as_text(_ESCAPE.sub(lambda match: match[2] or bytes([int(match[1], 16)]), text.encode()))
