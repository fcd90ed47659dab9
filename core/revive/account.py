"""What is read from Revive's database. The fields have the names of its columns."""

from collections.abc import Mapping
from datetime import datetime
from decimal import Decimal
from typing import NamedTuple

from msgspec import Struct


class Capped(Struct, frozen=True, kw_only=True):
    """Limits for each viewer, of which 0 is none."""

    capping: int = 0
    session_capping: int = 0
    block: int = 0  # seconds until the counts begin again


class Client(Struct, frozen=True, kw_only=True):
    clientid: int
    clientname: str = ""
    email: str = ""
    advertiser_limitation: int = 0  # one of its banners on a page
    suspended: bool = False  # its manager's account is


class Campaign(Capped, frozen=True, kw_only=True):
    campaignid: int
    campaignname: str = ""
    clientid: int
    comments: str = ""
    status: int = 0
    priority: int = 0  # 1 to 10 for a contract, -1 for an override, and 0 or -2 for a remnant
    weight: int = 1
    revenue: Decimal = Decimal(0)
    revenue_type: int = 0
    views: int = -1  # these three are goals, of which -1 is none
    clicks: int = -1
    conversions: int = -1
    target_impression: int = 0  # these three are for each day
    target_click: int = 0
    target_conversion: int = 0
    activate_time: datetime | None = None  # in UTC
    expire_time: datetime | None = None
    companion: int = 0


class Banner(Capped, frozen=True, kw_only=True):
    bannerid: int
    campaignid: int
    description: str = ""  # its name, which readers never see
    status: int = 0
    weight: int = 1
    storagetype: str = ""
    ext_bannertype: str = ""
    width: int = 0
    height: int = 0
    url: str = ""
    alt: str = ""
    filename: str = ""
    imageurl: str = ""
    htmltemplate: str = ""
    bannertext: str = ""
    prepend: str = ""
    append: str = ""


class Zone(Capped, frozen=True, kw_only=True):
    zoneid: int
    zonename: str = ""
    delivery: int = 0  # its type
    width: int = 0  # -1 is any
    height: int = 0
    chain: str = ""
    prepend: str = ""
    append: str = ""


class Rule(Struct, frozen=True, kw_only=True):
    logical: str  # how it is joined to the rule before
    type: str
    comparison: str
    data: str = ""


class Delivered(NamedTuple):
    impressions: int = 0
    clicks: int = 0
    conversions: int = 0


class Account(Struct, frozen=True, kw_only=True):
    clients: list[Client]
    campaigns: list[Campaign]
    banners: list[Banner]
    zones: list[Zone]
    timezones: Mapping[int, str]  # by client
    links: Mapping[int, list[int]]  # this and the next two are by banner
    rules: Mapping[int, list[Rule]]
    delivered: Mapping[int, Delivered]
    rule_sets: Mapping[int, list[Rule]]
    images: Mapping[str, bytes]  # those that are kept in the database, by file name


class NoEquivalent(Exception):
    """Its text names what can't be carried over."""
