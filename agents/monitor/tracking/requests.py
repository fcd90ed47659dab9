"""What the public endpoints are sent: their bodies, and what the headers say of the sender."""

import re
from functools import lru_cache
from typing import Annotated

import msgspec
from aiohttp import web
from msgspec import Meta

from agents.monitor.tracking.geography import Geography, country_code
from core.campaigns.dimensions import Facts, facts_of
from core.common.network import MAX_AGENT_LENGTH, TrustedProxies, is_bot, network_of
from core.common.settings import ServerSettings
from core.common.urls import host_name, parse_url
from core.targeting.eligibility import Slot

MAX_SLOTS = 50

Id = Annotated[str, Meta(min_length=1, max_length=200)]
Pixels = Annotated[float, Meta(ge=0, le=10**9)]
_Value = str | int | float | bool | None
Values = Annotated[dict[str, _Value | list[_Value]], Meta(max_length=100)]

_TABLET = re.compile(r"iPad|Tablet|Kindle|Silk/|Android(?!.*Mobi)")
_PHONE = re.compile(r"Mobi|iPhone|iPod|Opera Mini")
_MAX_FORWARDED = 1000  # characters, from the end: the hops that are nearest
_MAX_CODE = 100  # characters of a language or a country
_MAX_ORIGIN = 300
_PREFETCH_HEADERS = ("Sec-Purpose", "Purpose", "X-Purpose", "X-Moz")
_PREFETCH = re.compile("prefetch|prerender|preview", re.IGNORECASE)


def _lowered(values: Values) -> dict[str, tuple[str, ...]]:
    listed = ((name, value if isinstance(value, list) else [value]) for name, value in values.items())
    return {name.lower(): tuple(str(one).lower() for one in some if one is not None) for name, some in listed}


class SlotRequest(msgspec.Struct, frozen=True):
    id: Id
    placement: Annotated[str, Meta(max_length=200)] | None = None
    sizes: Annotated[tuple[Id, ...], Meta(max_length=50)] = ()
    width: Pixels | None = None
    height: Pixels | None = None
    values: Values = {}

    def slot(self, page_values: Values, position: int = 0) -> Slot:
        values = _lowered(page_values | self.values) if page_values or self.values else {}
        return Slot(
            placement=(self.placement or "").lower(),
            position=position,
            sizes=frozenset(self.sizes),
            width=None if self.width is None else round(self.width),
            height=None if self.height is None else round(self.height),
            values=values,
        )


class DecideRequest(msgspec.Struct, frozen=True):
    url: str
    slots: Annotated[tuple[SlotRequest, ...], Meta(max_length=MAX_SLOTS)] = ()
    page_view: str | None = None
    request_id: Id | None = None
    ads_nearby: tuple[tuple[str, str], ...] | None = None  # each one's campaign and id
    visitor: Annotated[str, Meta(max_length=200)] | None = None
    consent: bool | None = None
    search: str | None = None
    previous_dwell_s: Annotated[float, Meta(ge=0)] | None = None
    referrer: str | None = None
    title: str | None = None
    language: str | None = None
    values: Values = {}


class ForgetRequest(msgspec.Struct, frozen=True):
    visitor: Id


class Client(msgspec.Struct, frozen=True, gc=False):
    """Only weekly counts by its facts are stored of this."""

    address: str = ""  # for IPv6, its /64 network: one host has all of that to choose from
    reader: bytes = b""  # the address and the user agent
    bot: bool = False
    gpc: bool = False
    facts: Facts = ()
    origin: str = ""  # the host of the page that made the request, where a browser names it
    untrusted_proxy: str = ""  # the peer, if it forwards for others and is not believed


@lru_cache(maxsize=4096)
def _device(user_agent: str) -> str:
    return "tablet" if _TABLET.search(user_agent) else "mobile" if _PHONE.search(user_agent) else "desktop"


def is_speculative(request: web.BaseRequest) -> bool:
    """Whether nobody has really seen or clicked anything."""
    if request.method != "GET":
        return True
    headers = request.headers
    for name in _PREFETCH_HEADERS:  # noqa: SIM110  (a generator costs more than the look-ups)
        if name in headers and _PREFETCH.search(headers[name]):
            return True
    return False


class Clients:
    def __init__(self, settings: ServerSettings) -> None:
        self._proxies = TrustedProxies(settings.trusted_proxies)
        self._country_header = settings.country_header
        self._geography = Geography(settings.geoip_file)
        self._read = lru_cache(maxsize=1024)(self._read_headers)

    def forget(self) -> None:
        """The addresses that were kept to save reading them again."""
        self._read.cache_clear()

    def of(self, request: web.BaseRequest) -> Client:
        headers = request.headers
        return self._read(
            request.remote or "",
            ",".join(headers.getall("X-Forwarded-For", ()))[-_MAX_FORWARDED:],
            headers.get("User-Agent", "")[:MAX_AGENT_LENGTH],
            headers.get("Accept-Language", "")[:_MAX_CODE],
            headers.get(self._country_header, "")[:_MAX_CODE],
            "1" in headers.getall("Sec-GPC", ()),
            headers.get("Origin", "")[:_MAX_ORIGIN],
        )

    def _read_headers(
        self, peer: str, forwarded: str, user_agent: str, languages: str, country: str, gpc: bool, origin: str
    ) -> Client:
        address = self._proxies.client([*filter(None, map(str.strip, forwarded.split(","))), peer])
        network, is_trusted = network_of(address), self._proxies.trusts(peer)
        page = parse_url(origin) if origin else None
        return Client(
            address=network,
            reader=f"{network} {user_agent}".encode(errors="replace"),
            bot=not user_agent or is_bot(user_agent),
            gpc=gpc,
            facts=facts_of(
                device=_device(user_agent),
                language=languages.partition(",")[0].partition(";")[0].strip(),
                country=(country_code(country) if is_trusted else "") or self._geography.country_of(address),
            ),
            origin=host_name(page) if page else "",
            untrusted_proxy=peer if forwarded and not is_trusted else "",
        )
