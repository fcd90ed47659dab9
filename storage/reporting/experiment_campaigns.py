"""Each campaign's impressions and clicks in each arm, by random group of units. They hold no identifier."""

from collections import defaultdict
from collections.abc import Collection, Sequence

import numpy as np
from sqlalchemy import BigInteger, Column, Connection, Integer, Table, Text, func, select

from core.campaigns.rules import Rules
from core.common.arrays import Ints
from core.common.events import AdEvent
from core.experiments.campaigns import GROUPS, Counts, group_of
from core.experiments.units import Outcome, arm_number
from storage.billing import billing_terms
from storage.db.schema import metadata, upsert

counts = Table(
    "experiment_campaigns",
    metadata,
    Column("arm", BigInteger, primary_key=True),
    Column("campaign", Text, primary_key=True),
    Column("unit_group", Integer, primary_key=True),
    Column("impressions", BigInteger, nullable=False),
    Column("clicks", BigInteger, nullable=False),
    sqlite_with_rowid=False,
)
bookings = Table(
    "experiment_bookings",
    metadata,
    Column("run", Integer, primary_key=True),
    Column("campaign", Text, primary_key=True),
    Column("advertiser", Text, primary_key=True),
    sqlite_with_rowid=False,
)


def note_bookings(connection: Connection, rules: Rules) -> None:
    """A run's results must outlast the campaigns' place in the rules."""
    booked = (each for each in rules.live if each.is_booking)
    if rows := [{"run": rules.experiment_run, "campaign": c.id, "advertiser": c.advertiser} for c in booked]:
        connection.execute(upsert(bookings).on_conflict_do_nothing(), rows)


def add(connection: Connection, events: Sequence[tuple[int, AdEvent]]) -> None:
    """Each event comes with its unit."""
    owners = billing_terms.owners(connection, {event.terms_id for _, event in events if event.terms_id})
    added = defaultdict[tuple[int | None, str, int], Outcome](Outcome)
    for unit, event in events:
        outcome = Outcome.of(event)
        if (outcome.impressions or outcome.clicks) and (owner := owners.get(event.terms_id or 0)):
            key = event.arm, owner[1], group_of(unit)
            added[key] = added[key].plus(outcome)
    if added:
        statement, names = upsert(counts), counts.c.keys()
        summed = {name: counts.c[name] + statement.excluded[name] for name in names[3:]}
        rows = [dict(zip(names, (*key, o.impressions, o.clicks), strict=True)) for key, o in added.items()]
        connection.execute(statement.on_conflict_do_update(index_elements=names[:3], set_=summed), rows)


def of_arm(connection: Connection, arm: int, only: Collection[str] | None = None) -> Counts:
    query = select(counts).where(counts.c.arm == arm)
    found = defaultdict[str, Ints](lambda: np.zeros((2, GROUPS), np.int64))
    for row in connection.execute(query if only is None else query.where(counts.c.campaign.in_(only))):
        found[row.campaign][:, row.unit_group] = row.impressions, row.clicks
    return dict(found)


def booked(connection: Connection, run: int) -> set[str]:
    return set(connection.scalars(select(bookings.c.campaign).where(bookings.c.run == run)))


def booked_impressions(connection: Connection, run: int, place: int) -> int:
    ids = select(bookings.c.campaign).where(bookings.c.run == run)
    own = counts.c.arm == arm_number(run, place), counts.c.campaign.in_(ids)
    return int(connection.scalar(select(func.sum(counts.c.impressions)).where(*own)) or 0)


def booked_by(connection: Connection, advertiser: str) -> dict[int, set[str]]:
    """By run. A campaign that changed hands during a run is nobody's, since its counts are mixed."""
    c, found = bookings.c, defaultdict[int, set[str]](set)
    query = select(c.run, c.campaign).group_by(c.run, c.campaign)
    for run, id in connection.execute(query.having(func.count() == 1, func.min(c.advertiser) == advertiser)):
        found[run].add(id)
    return dict(found)
