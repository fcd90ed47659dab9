"""Gives money that no one impression, click or order earned to the delivery that it paid for.

A day's price, a flat fee or a credit is first totalled under no placement, site or country. It is then
divided by the campaign's impressions on that day, and divided afresh as more of them come. On a day with
none, it is divided by all the earlier ones.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from datetime import date
from typing import Any

from sqlalchemy import Connection, bindparam, select

from core.reporting.shares import shares
from core.reporting.tallies import MEASURES
from storage.reporting import rollups
from storage.reporting.rollups import DIMENSIONS, KEY

_c = rollups.rollups.c
_IMPRESSIONS, _FEES = (len(KEY) + MEASURES.index(measure) for measure in ("impressions", "fees"))
_DROP_IF_EMPTY = rollups.rollups.delete().where(
    *(_c[part] == bindparam(part) for part in KEY), *(_c[measure] == 0 for measure in MEASURES)
)


def days_undivided(connection: Connection) -> list[str]:
    """Such as those from before fees were divided."""
    unplaced = _c.per_campaign == "no", _c.dimension == "placement", _c.value == "", _c.fees != 0
    return list(connection.scalars(select(_c.day).where(*unplaced).distinct()))


def _with_fees(connection: Connection, day: str) -> set[str]:
    chosen = _c.per_campaign == "yes", _c.dimension == "placement", _c.day == day, _c.fees != 0
    return set(connection.scalars(select(_c.campaign).where(*chosen)))


def divide_day(connection: Connection, day: str) -> None:
    _divide(connection, day, _with_fees(connection, day))


def divide_after(connection: Connection, added: Iterable[tuple[Any, ...]]) -> None:
    """For the campaigns that got impressions or fees from these rows of `rollups.add`."""
    shown: defaultdict[str, set[str]] = defaultdict(set)
    charged: defaultdict[str, set[str]] = defaultdict(set)
    for row in added:
        if row[1] == "ad":
            day, campaign = row[KEY.index("day")], row[KEY.index("campaign")]
            if row[_IMPRESSIONS]:
                shown[day].add(campaign)
            if row[_FEES]:
                charged[day].add(campaign)
    for day in shown.keys() | charged.keys():
        _divide(connection, day, charged[day] | shown[day] & _with_fees(connection, day))


def _earlier_impressions(connection: Connection, dimension: str, day: str, campaign: str) -> dict[str, int]:
    if dimension == "hour":  # an hour belongs to its day
        return {}
    earlier = rollups.totals(connection, [dimension], None, date.fromisoformat(day), {"campaign": campaign})
    return {value: sums["impressions"] for (value,), sums in earlier.items() if sums["impressions"]}


def _divide(connection: Connection, day: str, campaigns: Collection[str]) -> None:
    if not campaigns:
        return
    held: defaultdict[tuple[str, ...], Counter[str]] = defaultdict(Counter)
    shown: defaultdict[tuple[str, ...], dict[str, int]] = defaultdict(dict)
    query = select(_c.dimension, _c.advertiser, _c.campaign, _c.currency, _c.value, _c.impressions, _c.fees)
    chosen = _c.per_campaign == "yes", _c.dimension.in_(DIMENSIONS), _c.day == day, _c.campaign.in_(campaigns)
    for *whose, value, impressions, fees in connection.execute(query.where(*chosen)):
        if fees:
            held[tuple(whose)][value] = fees
        if impressions:
            shown[tuple(whose)][value] = impressions

    moved: Counter[tuple[str, ...]] = Counter()
    for owner, before in held.items():
        dimension, advertiser, campaign, currency = owner
        if weights := shown[owner] or _earlier_impressions(connection, dimension, day, campaign):
            change = Counter(shares(before.total(), weights))
            change.subtract(before)
            for value, amount in change.items():
                moved["yes", dimension, day, advertiser, campaign, value, currency] += amount
                if dimension not in rollups.OF_A_CAMPAIGN:
                    moved["no", dimension, day, "", "", value, currency] += amount
    rows = [
        (*key, *(amount if measure in ("spend", "fees") else 0 for measure in MEASURES), b"")
        for key, amount in moved.items()
        if amount
    ]
    rollups.add(connection, rows)
    earning = {(owner[0], owner[2], value) for owner, values in shown.items() for value in values}
    earning |= {(dimension, "", value) for dimension, _, value in earning}
    if left := [dict(zip(KEY, key, strict=True)) for key in moved if (key[1], *key[4:6]) not in earning]:
        connection.execute(_DROP_IF_EMPTY, left)
