"""The placements, and what is owed for those that were bought."""

import time
from collections import Counter, defaultdict
from datetime import date
from zoneinfo import ZoneInfo

from msgspec import Struct

from agents.monitor.serving.placements import OTHER
from console.admin.operation import Backend, Params, operation
from core.campaigns.changes import by_id
from core.campaigns.placements import Channel, Cost, Placement, web_tag
from core.campaigns.records import SIZE
from core.campaigns.schedule import day_at
from core.common.errors import UserError
from core.common.money import MILLION
from storage.campaigns import rules
from storage.db.database import Connection
from storage.reporting import placements as stored
from storage.reporting import space_costs, traffic
from storage.reporting.placements import Activity

_MOST_SIZES = 6  # of those that its slots have sent


class PlacementRow(Struct, frozen=True, kw_only=True):
    id: str
    name: str | None
    listed: bool  # in the rules. The others are known only from the tag
    channel: Channel
    sizes: list[str]  # its own, or else the commonest that its slots have sent
    floor: float | None
    cost: Cost | None
    requests: int
    impressions: int
    clicks: int
    fill_rate: float | None
    viewability: float | None
    tag: str | None  # for the web


class Placements(Struct, frozen=True):
    version: int  # of the rules
    days: int  # that the figures cover
    placements: list[PlacementRow]


class Period(Params, frozen=True):
    first: date | None = None
    last: date | None = None

    def check(self) -> None:
        if self.first and self.last and self.first > self.last:
            raise UserError(f"The period would start on {self.first}, after it ends. Swap the two dates.")


class OwedLine(Struct, frozen=True):
    placement: str
    model: str
    price: float
    first: date
    last: date
    impressions: int
    revenue: float
    cost: float
    margin: float


class Creditor(Struct, frozen=True):
    owner: str
    currency: str
    owed: float
    lines: list[OwedLine]  # one for each placement and price


class Owed(Struct, frozen=True):
    owners: list[Creditor]


def _sizes_sent(connection: Connection) -> dict[str, Counter[str]]:
    sizes = defaultdict[str, Counter[str]](Counter)
    for kind, views in traffic.kinds(connection).items():
        for slot in kind.slots:
            sizes[slot.placement.lower()].update(dict.fromkeys(filter(SIZE.fullmatch, slot.sizes), views))
    return sizes


def _row(placement: Placement, is_listed: bool, seen: Activity, sent: Counter[str], url: str) -> PlacementRow:
    sizes = list(placement.sizes) or [size for size, _ in sent.most_common(_MOST_SIZES)]
    return PlacementRow(
        id=placement.id,
        name=placement.name,
        listed=is_listed,
        channel=placement.channel,
        sizes=sizes,
        floor=None if placement.floor is None else float(placement.floor),
        cost=placement.cost,
        requests=seen.requests,
        impressions=seen.impressions,
        clicks=seen.clicks,
        fill_rate=seen.served / seen.requests if seen.requests else None,
        viewability=min(1, seen.viewable_impressions / seen.impressions) if seen.impressions else None,
        tag=web_tag(placement, sizes, url) if placement.channel == "web" else None,
    )


@operation("GET", "placements")
async def placements(backend: Backend, params: Params) -> Placements:
    """Those in the rules and then those that pages have asked for, with their recent figures and a tag."""
    settings = backend.settings

    def query(connection: Connection) -> Placements:
        version, current = rules.latest(connection)
        listed, sent = by_id(current, "placements"), _sizes_sent(connection)
        seen = stored.activity(connection, day_at(time.time(), ZoneInfo(settings.billing.timezone)))

        def standing(id: str) -> tuple[bool, int, int, int, str]:
            """A name that was made up lately can't get ahead of one that has been there for days."""
            its = seen.get(id, Activity())
            return id not in listed, -its.days, -its.impressions, -its.requests, id

        rows = [
            _row(
                listed.get(id) or Placement(id=id),
                id in listed,
                seen.get(id, Activity()),
                sent[id],
                settings.server.public_url,
            )
            for id in sorted(listed.keys() | (seen.keys() - {"", OTHER}), key=standing)
        ]
        return Placements(version, stored.DAYS, rows)

    await backend.freshen("M", "P1")
    return await backend.read(query)


def _line(days: list[space_costs.PlacementDay], currency: str) -> OwedLine:
    revenue = sum(sum(each.revenues(currency)) for each in days)
    cost, terms = sum(each.cost(currency) for each in days), days[0].bought.cost
    return OwedLine(
        days[0].placement,
        terms.model,
        float(terms.price),
        days[0].bought.day,
        days[-1].bought.day,
        sum(each.impressions for each in days),
        *(amount / MILLION for amount in (revenue, cost, revenue - cost)),
    )


@operation("GET", "owed")
async def owed(backend: Backend, params: Period) -> Owed:
    """What each site's owner is owed for bought space. Both ends of the period count."""
    params.check()
    zone = ZoneInfo(backend.settings.billing.timezone)

    def query(connection: Connection) -> Owed:
        deals: dict[tuple[str, str], dict[object, list[space_costs.PlacementDay]]] = defaultdict(dict)
        for each in space_costs.days(connection, params.first, params.last, zone, time.time()):
            terms = each.bought.cost
            for currency in each.currencies if terms.model == "share" else [each.bought.currency]:
                of_owner = deals[terms.owner or terms.host or each.placement, currency]
                of_owner.setdefault((each.placement, terms.model, terms.price), []).append(each)
        owners = []
        for (owner, currency), its in sorted(deals.items()):
            lines = [_line(days, currency) for days in its.values()]
            owners.append(Creditor(owner, currency, round(sum(line.cost for line in lines), 6), lines))
        return Owed(owners)

    await backend.freshen("M", "P1")
    return await backend.read(query)
