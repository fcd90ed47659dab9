"""Experiments and their sums.

Each unit has a row only so that its next event can revise its arm's sums of squares. Results are read from
the arms and their days, which hold no identifier and don't change when a unit's row goes.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import date
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import msgspec
from sqlalchemy import JSON, BigInteger, Column, Connection, Date, Double, Integer, Table, select

from core.campaigns.rules import Experiment, Rules
from core.campaigns.schedule import day_at
from core.common.events import AdEvent, Kind
from core.common.money import MILLION
from core.common.settings import BillingSettings
from core.experiments.units import Moments, Outcome, arm_number, page_view_number, run_and_place
from storage.db import clock
from storage.db.schema import Id, chunked, metadata, upsert
from storage.events import ad_events
from storage.reporting import experiment_campaigns
from storage.visitors import visitors

_EXPIRED_AT_ONCE = 2000

_Key = tuple[Any, int]  # a visitor, a page view or a day, and an arm
_Change = tuple[Outcome | None, Outcome]


def _outcomes(name: str, key: Column[Any]) -> Table:
    arm = Column("arm", BigInteger, primary_key=True)
    measures = (Column(measure, BigInteger, nullable=False) for measure in Outcome._fields)
    return Table(name, metadata, key, arm, *measures, sqlite_with_rowid=False)


runs = Table(
    "experiment_runs",
    metadata,
    Column("run", Integer, primary_key=True, autoincrement=False),
    Column("experiment", JSON, nullable=False),
    Column("started_at", Double, nullable=False),
    Column("ended_at", Double),
)
arms = Table(
    "experiment_arms",
    metadata,
    Column("arm", Id, primary_key=True, autoincrement=False),
    Column("moments", JSON, nullable=False),  # squares of millionths pass 64 bits
)
by_day = _outcomes("experiment_days", Column("day", Date, primary_key=True))
by_visitor = _outcomes("experiment_visitors", visitors.owner_column(primary_key=True))
by_page_view = _outcomes("experiment_page_views", Column("page_view", BigInteger, primary_key=True))


class Run(NamedTuple):
    number: int
    experiment: Experiment
    started_at: float
    ended_at: float | None


def follow(connection: Connection, rules: Rules, now: float) -> None:
    """End and start runs, as a new version of the rules has it."""
    over = runs.c.ended_at.is_(None) & (runs.c.run != rules.experiment_run)
    connection.execute(runs.update().where(over).values(ended_at=now))
    if rules.experiment.arms:
        row = {"run": rules.experiment_run, "experiment": msgspec.to_builtins(rules.experiment)}
        connection.execute(upsert(runs).values(**row, started_at=now).on_conflict_do_nothing())
        experiment_campaigns.note_bookings(connection, rules)


def history(connection: Connection) -> list[Run]:
    return [
        Run(number, msgspec.convert(experiment, Experiment), started_at, ended_at)
        for number, experiment, started_at, ended_at in connection.execute(select(runs).order_by(runs.c.run))
    ]


def moments(connection: Connection, arm: int) -> Moments:
    stored = connection.scalar(select(arms.c.moments).where(arms.c.arm == arm))
    return Moments(stored[0], Outcome(*stored[1]), tuple(stored[2])) if stored else Moments()


def days(connection: Connection, arm: int) -> dict[date, Outcome]:
    rows = connection.execute(select(by_day).where(by_day.c.arm == arm))
    return {row.day: Outcome(*row[2:]) for row in rows}


def of_visitor(connection: Connection, visitor: int) -> list[dict[str, Any]]:
    names = {
        arm_number(run.number, place): {"experiment": run.experiment.id, "arm": arm.id}
        for run in history(connection)
        for place, arm in enumerate(run.experiment.arms)
    }
    return [
        {"run": run_and_place(row.arm)[0], **names[row.arm], **Outcome(*row[2:])._asdict()}
        | {"spend": row.spend / MILLION}
        for row in connection.execute(select(by_visitor).where(by_visitor.c.visitor == visitor))
    ]


def add_events(connection: Connection, events: Sequence[AdEvent], billing: BillingSettings) -> None:
    """An event of no known unit counts in its day alone: taken as a unit, it would look independent."""
    zone = ZoneInfo(billing.timezone)
    daily, viewed, visited = (defaultdict[_Key, Outcome](Outcome) for _ in range(3))
    of_units = []
    for event in events:
        if event.arm is None:
            continue
        outcome, key = Outcome.of(event), (day_at(event.at, zone), event.arm)
        daily[key] = daily[key].plus(outcome)
        units, unit = (viewed, event.page_view) if event.page_view else (visited, _visitor(connection, event))
        if unit:
            units[unit, event.arm] = units[unit, event.arm].plus(outcome)
            of_units.append((unit, event))
    experiment_campaigns.add(connection, of_units)
    _add(connection, by_day, daily, _held(connection, by_day, daily))
    remembered = visitors.existing(connection, {visitor for visitor, _ in visited})
    changes = defaultdict[int, list[_Change]](list)
    for table, added in (
        (by_page_view, viewed),
        (by_visitor, {key: outcome for key, outcome in visited.items() if key[0] in remembered}),
    ):
        held = _held(connection, table, added)
        known = {key: outcome for key, outcome in added.items() if key in held or outcome.impressions}
        for key, after in _add(connection, table, known, held).items():
            changes[key[1]].append((held.get(key), after))
    for arm, some in changes.items():
        revised = {"moments": moments(connection, arm).revised(some)}
        connection.execute(
            upsert(arms)
            .values(arm=arm, **revised)
            .on_conflict_do_update(index_elements=["arm"], set_=revised)
        )
    if live := [event.at for event in events if not event.imported]:
        now = clock.no_later_than_trusted(connection, min(live))
        _expire(connection, now - billing.click_expiry_s - billing.conversion_window_days * 86_400)


def _visitor(connection: Connection, event: AdEvent) -> int | None:
    """An order names nobody, but its click may."""
    source = event if event.click is None else ad_events.find(connection, event.click, Kind.CLICK)
    return source.visitor if source else None


def _held(connection: Connection, table: Table, wanted: Mapping[_Key, Outcome]) -> dict[_Key, Outcome]:
    return {
        (row[0], row[1]): Outcome(*row[2:])
        for some in chunked({first for first, _ in wanted})
        for row in connection.execute(select(table).where(table.c[0].in_(some))).all()
    }


def _add(
    connection: Connection, table: Table, added: Mapping[_Key, Outcome], held: Mapping[_Key, Outcome]
) -> dict[_Key, Outcome]:
    """The rows as they now stand."""
    after = {key: held[key].plus(outcome) if key in held else outcome for key, outcome in added.items()}
    if after:
        statement, names = upsert(table), table.c.keys()
        replaced = {measure: statement.excluded[measure] for measure in Outcome._fields}
        rows = [dict(zip(names, (*key, *outcome), strict=True)) for key, outcome in after.items()]
        connection.execute(statement.on_conflict_do_update(index_elements=names[:2], set_=replaced), rows)
    return after


def _expire(connection: Connection, before: float) -> None:
    """Page views that are too old to get an order."""
    number = by_page_view.c.page_view
    old = select(number).where(number < page_view_number(before)).limit(_EXPIRED_AT_ONCE)
    connection.execute(by_page_view.delete().where(number.in_(old)))
