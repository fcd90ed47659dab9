"""What the public endpoints are sent: their bodies, and what the headers say of the sender."""

import re
from decimal import Decimal
from functools import lru_cache
from typing import Annotated, NamedTuple

import maxminddb
import msgspec
from aiohttp import web
from msgspec import Meta

from core.delivery.eligibility import Slot
from core.errors import Refusal
from core.network import MAX_AGENT_LENGTH, TrustedProxies, is_bot
from core.settings import ServerSettings

MAX_BODY_BYTES = 65_536
MAX_SLOTS = 50

Id = Annotated[str, Meta(min_length=1, max_length=200)]
_Value = str | int | float | bool | None
Values = Annotated[dict[str, _Value | list[_Value]], Meta(max_length=100)]

_TABLET = re.compile(r"iPad|Tablet|Kindle|Silk/|Android(?!.*Mobi)")
_PHONE = re.compile(r"Mobi|iPhone|iPod|Opera Mini")
_MAX_FORWARDED = 1000  # characters, from the end: the hops that are nearest
_PREFETCH_HEADERS = ("Sec-Purpose", "Purpose", "X-Purpose", "X-Moz")


class SlotRequest(msgspec.Struct, frozen=True):
    id: Id
    placement: Annotated[str, Meta(max_length=200)] | None = None
    sizes: Annotated[tuple[Id, ...], Meta(max_length=50)] = ()
    values: Values = {}

    def slot(self, page_values: Values, position: int = 0) -> Slot:
        values = {
            name.lower(): tuple(
                str(one).lower() for one in (value if isinstance(value, list) else [value]) if one is not None
            )
            for name, value in (page_values | self.values).items()
        }
        return Slot(
            placement=(self.placement or "").lower(),
            position=position,
            sizes=frozenset(self.sizes),
            values=values,
        )


class DecideRequest(msgspec.Struct, frozen=True):
    url: str
    slots: Annotated[tuple[SlotRequest, ...], Meta(max_length=MAX_SLOTS)] = ()
    page_view: str | None = None
    visitor: Annotated[str, Meta(max_length=200)] | None = None
    consent: bool | None = None
    search: str | None = None
    previous_dwell_s: Annotated[float, Meta(ge=0)] | None = None
    referrer: str | None = None
    title: str | None = None
    language: str | None = None
    values: Values = {}


class ConvertRequest(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A misspelt `refund` must not be billed as a sale."""

    click_id: str
    order_id: Id | int
    value: Decimal | None = None
    refund: bool = False


class ForgetRequest(msgspec.Struct, frozen=True):
    visitor: Id


class Sender(NamedTuple):
    """Only weekly counts by device, language and country are stored of this."""

    address: str
    bot: bool
    gpc: bool
    device: str = "desktop"
    language: str = ""
    country: str = ""


@lru_cache(maxsize=4096)
def _device(user_agent: str) -> str:
    return "tablet" if _TABLET.search(user_agent) else "mobile" if _PHONE.search(user_agent) else "desktop"


def is_speculative(request: web.Request) -> bool:
    """Whether nobody has really seen or clicked anything."""
    purposes = "".join(request.headers.get(name, "") for name in _PREFETCH_HEADERS).lower()
    return request.method != "GET" or any(word in purposes for word in ("prefetch", "prerender", "preview"))


def open_geography(file: str) -> maxminddb.Reader | None:
    try:
        return maxminddb.open_database(file) if file else None
    except (OSError, ValueError, maxminddb.InvalidDatabaseError) as error:
        raise Refusal(f"geoip_file: {file} is not a readable MaxMind database ({error})") from None


class Senders:
    def __init__(self, settings: ServerSettings) -> None:
        self._proxies = TrustedProxies(settings.trusted_proxies)
        self._client = lru_cache(maxsize=1024)(self._find_client)
        self._country_header = settings.country_header
        self._geography = open_geography(settings.geoip_file)

    def _find_client(self, forwarded: str, peer: str) -> str:
        return self._proxies.client([*filter(None, map(str.strip, forwarded.split(","))), peer])

    def of(self, request: web.Request) -> Sender:
        headers, peer = request.headers, request.remote or ""
        forwarded = ",".join(headers.getall("X-Forwarded-For", ()))
        address = self._client(forwarded[-_MAX_FORWARDED:], peer)
        user_agent = headers.get("User-Agent", "")[:MAX_AGENT_LENGTH]
        country = headers.get(self._country_header, "") if self._proxies.trusts(peer) else ""
        return Sender(
            address=address,
            bot=not user_agent or is_bot(user_agent),
            gpc="1" in headers.getall("Sec-GPC", ()),
            device=_device(user_agent),
            language=headers.get("Accept-Language", "").partition(",")[0].partition(";")[0].strip().lower(),
            country=(country or self._country_of(address)).upper(),
        )

    def _country_of(self, address: str) -> str:
        try:
            record = self._geography.get(address) if self._geography else None
        except ValueError:  # a proxy may forward anything
            return ""
        match record:
            case {"country": {"iso_code": str(code)}}:
                return code
        return ""
