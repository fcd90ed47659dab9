"""The cost of bought space: the terms in the rules' history, applied to each day's totals."""

import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from typing import NamedTuple
from zoneinfo import ZoneInfo

import msgspec
from sqlalchemy import Connection, Text, cast, select

from core.billing.space_costs import BoughtDay, Terms, bought_days
from core.campaigns.placements import Placement
from core.campaigns.schedule import day_at
from core.campaigns.terms import DEFAULT_CURRENCY
from core.reporting.shares import shares
from storage.campaigns.rules import rule_versions
from storage.reporting.rollups import rollups

GROUPS = ("placement", "day", "advertiser", "campaign")  # by which cost can be told apart


class _Version(msgspec.Struct):
    """Of the rules. Leaving out the campaigns makes it quick to read."""

    placements: tuple[Placement, ...] = ()
    currency: str = DEFAULT_CURRENCY


class Delivered(NamedTuple):
    advertiser: str
    campaign: str
    currency: str
    impressions: int
    spend: int


class PlacementDay(NamedTuple):
    placement: str
    bought: BoughtDay
    delivered: list[Delivered]

    @property
    def impressions(self) -> int:
        return sum(each.impressions for each in self.delivered)

    @property
    def currencies(self) -> set[str]:
        return {self.bought.currency, *(each.currency for each in self.delivered if each.spend)}

    def revenues(self, currency: str) -> list[int]:
        return [each.spend * (each.currency == currency) for each in self.delivered]

    def cost(self, currency: str) -> int:
        return self.bought.owed(self.impressions, sum(self.revenues(currency)), currency)


def _histories(connection: Connection, zone: ZoneInfo) -> dict[str, list[Terms]]:
    """Of each placement that was ever bought."""
    c, found = rule_versions.c, dict[str, list[Terms]]()
    summary = cast(c.changes, Text)
    query = select(c.at, c.rules).where(summary.contains("placement") | summary.contains("currency"))
    for at, data in connection.execute(query.order_by(c.version)):
        version = msgspec.json.decode(zlib.decompress(data), type=_Version)
        costs = {each.id.lower(): each.cost for each in version.placements if each.cost}
        for id in {*costs, *found}:
            terms = Terms(day_at(at, zone), costs.get(id), version.currency)
            history = found.setdefault(id, [])
            if not history or history[-1][1:] != terms[1:]:
                history.append(terms)
    return found


def days(
    connection: Connection, first: date | None, last: date | None, zone: ZoneInfo, now: float
) -> Iterator[PlacementDay]:
    """Each day of the period on which a placement was bought, up to today."""
    c, first, last = rollups.c, first or date.min, last or date.max
    if not (histories := _histories(connection, zone)):
        return
    query = select(c.value, c.day, *(c[name] for name in Delivered._fields)).where(
        c.per_campaign == "yes",
        c.dimension == "placement",
        c.day.between(first.isoformat(), last.isoformat()),
        c.value.in_(histories),
    )
    delivered = defaultdict(list)
    for placement, day, *figures in connection.execute(query.order_by(c.day, c.advertiser, c.campaign)):
        delivered[placement, day].append(Delivered(*figures))
    for placement, history in sorted(histories.items()):
        for bought in bought_days(history, day_at(now, zone)):
            if first <= bought.day <= last:
                yield PlacementDay(placement, bought, delivered.get((placement, str(bought.day)), []))


def by_group(
    connection: Connection,
    groups: Sequence[str],
    first: date | None,
    last: date | None,
    only: Mapping[str, str],
    currency: str,
    zone: ZoneInfo,
    now: float,
) -> Counter[tuple[str, ...]]:
    """In millionths, grouped and filtered by any of `GROUPS`. Campaigns bear a day's cost by their
    impressions, or by their revenue where it is a share of that. A fee for an unused day is no campaign's."""
    costs = Counter[tuple[str, ...]]()
    for each in days(connection, first, last, zone, now):
        cost, is_share = each.cost(currency), each.bought.cost.model == "share"
        weights = each.revenues(currency) if is_share else [part.impressions for part in each.delivered]
        bearers = [(part.advertiser, part.campaign) for part in each.delivered]
        if not sum(weights):
            bearers, weights = [("", "")], [1]
        for place, part in shares(cost, dict(enumerate(weights))).items():
            values = dict(zip(GROUPS, (each.placement, str(each.bought.day), *bearers[place]), strict=True))
            if part and only.items() <= values.items():
                costs[tuple(values[name] for name in groups)] += part
    return costs
