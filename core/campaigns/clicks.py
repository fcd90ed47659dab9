"""Where a click leads. An address appended to our link is followed only to a host that the ad names."""

import re
from functools import lru_cache
from string import punctuation
from urllib.parse import quote, unquote

import msgspec
from msgspec.structs import replace

from core.campaigns.macros import MacroValues, expand, names_in
from core.campaigns.records import HOST
from core.campaigns.rules import Ad

_SIGNED = re.compile(r"\d+\.[\w-]+\.[\w-]{20}", re.ASCII)
_NAMED = re.compile(rf"(?:https?:|(?<=[\"'=(]))//({HOST.pattern})", re.IGNORECASE)
# No user name, backslash or escape before the path: browsers and libraries read those differently.
_ADDRESS = re.compile(rf"(?:https?:)?//({HOST.pattern})(?:[/?#]|\Z)", re.IGNORECASE)
_MERGED = re.compile(r"(https?:/)(?!/)", re.IGNORECASE)


def _host(text: str) -> str:
    """As a browser spells it, less what it shares with its www and https variants."""
    name, _, port = text.lower().partition(":")
    try:
        name = name.encode("idna").decode().removeprefix("www.")
    except UnicodeError:
        return ""
    return name if port in ("", "80", "443") else f"{name}:{port}"


def host_of(address: str) -> str:
    """Empty unless it is a plain web address."""
    return _host(found[1]) if (found := _ADDRESS.match(address)) else ""


@lru_cache(maxsize=1024)
def named_hosts(url: str, markup: str = "", listed: tuple[str, ...] = ()) -> frozenset[str]:
    """Addresses may stand escaped within others, or in a script's strings."""
    text = unquote(unquote(f"{url} {markup}")).replace("\\/", "/")
    return frozenset(map(_host, (*_NAMED.findall(text), *listed))) - {""}


def split_link(tail: str) -> tuple[str, str]:
    """The end of a click link, undecoded, as its token and the address that was appended to it, if any."""
    if not (signed := _SIGNED.match(tail)):
        return tail, ""
    appended = tail[signed.end() :].removeprefix("/click")  # as a preview's link ends
    if appended.startswith(("?", "&")):
        appended = appended[1:]
    for _ in range(2):
        if re.match(r"(?:https?)?%", appended, re.IGNORECASE):
            appended = unquote(appended, errors="surrogateescape")
    if merged := _MERGED.match(appended):  # by a proxy, which has then decoded all but the query's mark
        rest = appended[merged.end() :]
        appended = f"{merged[1]}/{rest if '?' in rest else unquote(rest, errors='surrogateescape')}"
    return signed[0], appended


def _spelt(address: str) -> str:
    return quote(address, safe=punctuation, errors="surrogateescape")


def _with_click_id(url: str, click_id: str) -> str:
    address, mark, fragment = url.partition("#")
    return f"{address}{'&' if '?' in address else '?'}click_id={click_id}{mark}{fragment}"


class Landing(msgspec.Struct, frozen=True, array_like=True):
    """All that decides where an ad's clicks go."""

    url: str
    tracks_conversions: bool
    hosts: frozenset[str] = frozenset()

    @classmethod
    def of_ad(cls, ad: Ad, tracks_conversions: bool) -> "Landing":
        url = ad.url.strip()
        return cls(url, tracks_conversions, named_hosts(url, ad.html or "", ad.click_hosts))

    def own(self, values: MacroValues) -> str:
        """The ad's `url`. The click's id goes where that says, or else at the end."""
        url = _spelt(expand(self.url, values))
        is_placed = "{{click_id}}" in names_in(self.url)
        adds_id = self.tracks_conversions and not is_placed and url.lower().startswith("http")
        return _with_click_id(url, values.click_id) if adds_id else url

    def follows(self, appended: str) -> bool:
        return host_of(appended) in self.hosts

    def destination(self, appended: str, values: MacroValues) -> str:
        if not self.follows(appended):
            return self.own(values)
        url = _spelt(appended)
        if url.startswith("//"):
            url = ("http:" if self.url.startswith("http:") else "https:") + url
        lacks_id = self.tracks_conversions and host_of(url) == host_of(self.url) and not _SIGNED.search(url)
        return _with_click_id(url, values.click_id) if lacks_id else url

    def filled(self, values: MacroValues) -> MacroValues:
        """With the landing address, for markup and trackers that name it."""
        return replace(values, landing=self.own(values))
