"""What the public endpoints are sent: their bodies, and who the client is."""

from typing import Annotated

import msgspec
from msgspec import Meta

from core.campaigns.dimensions import Device, Facts
from core.campaigns.macros import Reader
from core.campaigns.placements import Channel
from core.common.money import MILLION
from core.targeting.eligibility import Slot

MAX_SLOTS = 50
MAX_FLOOR = 10**7

_UNKNOWN = Reader()

Id = Annotated[str, Meta(min_length=1, max_length=200)]
Pixels = Annotated[float, Meta(ge=0, le=10**9)]
_Value = str | int | float | bool | None
Values = Annotated[dict[str, _Value | list[_Value]], Meta(max_length=100)]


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
    floor: Annotated[float, Meta(ge=0, le=MAX_FLOOR)] | None = None  # what other demand pays for a thousand

    @property
    def named(self) -> str:
        """Its placement."""
        return (self.id if self.placement is None else self.placement).lower()

    @property
    def channel(self) -> Channel:
        return "web"

    def slot(self, page_values: Values, position: int = 0) -> Slot:
        values = _lowered(page_values | self.values) if page_values or self.values else {}
        return Slot(
            placement=self.named,
            channel=self.channel,
            position=position,
            sizes=frozenset(self.sizes),
            width=None if self.width is None else round(self.width),
            height=None if self.height is None else round(self.height),
            values=values,
            floor=(self.floor or 0) * MILLION / 1000,
        )


class ChannelSlot(SlotRequest, frozen=True):
    """A slot of any channel. Only the server makes these: what `/v1/decide` is sent is for the web."""

    channel: Channel = "web"


class DecideRequest(msgspec.Struct, frozen=True):
    url: str
    slots: Annotated[tuple[SlotRequest, ...], Meta(max_length=MAX_SLOTS)] = ()
    page_view: str | None = None
    request_id: Id | None = None
    ads_nearby: tuple[tuple[str, str], ...] | None = None  # each one's campaign and id
    visitor: Annotated[str, Meta(max_length=200)] | None = None
    consent: bool | None = None
    privacy: object = None  # the consent tools' strings, for macros
    search: str | None = None
    previous_dwell_s: Annotated[float, Meta(ge=0)] | None = None
    referrer: str | None = None
    title: str | None = None
    language: str | None = None
    device: Device | None = None  # where the user agent misleads, as an iPad's does
    values: Values = {}

    @property
    def reader(self) -> Reader:
        """A consent tool's odd answer must not cost the page its ads."""
        try:
            return msgspec.convert(self.privacy, Reader, strict=False) if self.privacy else _UNKNOWN
        except msgspec.ValidationError:
            return _UNKNOWN


class Copy(msgspec.Struct, frozen=True):
    """One recipient's copy of one issue, in keyed hashes."""

    placement: str
    id: int
    issue: int
    recipient: int | None  # None where the link names nobody, and so is shared by all
    has_issue: bool

    @property
    def is_tagged(self) -> bool:
        return self.has_issue and self.recipient is not None


class MailRequest(DecideRequest, frozen=True):
    """For one copy of a newsletter. Only the server makes these."""

    given: dict[str, list[float]] = {}  # when its recipient had each capped campaign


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
