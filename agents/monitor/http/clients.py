"""What a request's headers say of its client."""

import re
from functools import lru_cache

from aiohttp import web

from agents.monitor.http.geography import Geography, Place
from agents.monitor.requests import Client
from core.campaigns.dimensions import facts_of
from core.common.network import MAX_AGENT_LENGTH, TrustedProxies, is_bot, network_of
from core.common.settings import ServerSettings
from core.common.urls import host_name, parse_url
from core.weblogs.background import SPECULATIVE

_TABLET = re.compile(r"iPad|Tablet|Kindle|Silk/|Android(?!.*Mobi)")
_PHONE = re.compile(r"Mobi|iPhone|iPod|Opera Mini")
_MAX_FORWARDED = 1000  # characters, from the end: the hops that are nearest
_MAX_CODE = 100  # characters of a language, or of a place's name
_MAX_ORIGIN = 300
_PREFETCH_HEADERS = ("Sec-Purpose", "Purpose", "X-Purpose", "X-Moz")


@lru_cache(maxsize=4096)
def _device(user_agent: str) -> str:
    return "tablet" if _TABLET.search(user_agent) else "mobile" if _PHONE.search(user_agent) else "desktop"


def is_speculative(request: web.BaseRequest) -> bool:
    """Whether nobody has really seen or clicked anything."""
    return request.method == "HEAD" or is_prefetch(request)


def is_prefetch(request: web.BaseRequest) -> bool:
    headers = request.headers
    for name in _PREFETCH_HEADERS:  # noqa: SIM110  (a generator costs more than the look-ups)
        if name in headers and SPECULATIVE.search(headers[name]):
            return True
    return False


class Clients:
    def __init__(self, settings: ServerSettings) -> None:
        self._proxies = TrustedProxies(settings.trusted_proxies)
        self._place_headers = settings.country_header, settings.region_header, settings.city_header
        self._geography = Geography(settings.geoip_file)
        self._read = lru_cache(maxsize=1024)(self._read_headers)

    def forget(self) -> None:
        """The addresses that were kept to save reading them again."""
        self._read.cache_clear()

    def of(self, request: web.BaseRequest) -> Client:
        headers, (country, region, city) = request.headers, self._place_headers
        return self._read(
            request.remote or "",
            ",".join(headers.getall("X-Forwarded-For", ()))[-_MAX_FORWARDED:],
            headers.get("User-Agent", "")[:MAX_AGENT_LENGTH],
            headers.get("Accept-Language", "")[:_MAX_CODE],
            headers.get(country, "")[:_MAX_CODE],
            headers.get(region, "")[:_MAX_CODE],
            headers.get(city, "")[:_MAX_CODE],
            "1" in headers.getall("Sec-GPC", ()),
            headers.get("Origin", "")[:_MAX_ORIGIN],
        )

    def _read_headers(
        self,
        peer: str,
        forwarded: str,
        user_agent: str,
        languages: str,
        country: str,
        region: str,
        city: str,
        gpc: bool,
        origin: str,
    ) -> Client:
        address = self._proxies.client([*filter(None, map(str.strip, forwarded.split(","))), peer])
        network, is_trusted = network_of(address), self._proxies.trusts(peer)
        place = self._geography.place_of(address, Place(country, region, city) if is_trusted else Place())
        page = parse_url(origin) if origin else None
        return Client(
            address=network,
            reader=f"{network} {user_agent}".encode(errors="replace"),
            bot=not user_agent or is_bot(user_agent),
            gpc=gpc,
            facts=facts_of(
                device=_device(user_agent),
                language=languages.partition(",")[0].partition(";")[0].strip(),
                **place._asdict(),
            ),
            origin=host_name(page) if page else "",
            untrusted_proxy=peer if forwarded and not is_trusted else "",
        )
