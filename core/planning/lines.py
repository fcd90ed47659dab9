"""Each planned campaign's line: how much it should have been billed by each time of its flight."""

import math
from functools import cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np

from core.campaigns.catalogue import Catalogue
from core.campaigns.limits import Limits
from core.campaigns.schedule import Schedule, day_at
from core.common.arrays import Floats, Ints
from core.common.ids import stable_id
from core.planning.demand import Demand
from core.planning.timeline import DAY_S, EXACT_DAYS, Timeline, flight_of
from core.ranking.pacer import AHEAD, BEHIND
from core.ranking.plan import DeliveryPlan, Lines

TOLERANCE = 0.02  # of a day's delivery
LEEWAY_GAINED, LEEWAY_KEPT = 1.2, 0.35  # the lesser of these shares of the day's past, and of its rest
# The last day aims this much high, so that a quiet evening can't leave a goal short. Where the day's curve is
# not known, that is for a whole day, and less for a part of one.
HURRY, HURRY_WITHOUT_CURVE = 0.1, 0.45
KEPT_DAYS = 14  # for which the ad servers can go on without a new plan


class _Earlier(NamedTuple):
    """What the last plan said of a campaign whose terms have not changed since."""

    due: float
    leeway: float
    tolerance: float
    aim: float
    missed: float
    is_of_today: bool


class _Line(NamedTuple):
    due: float  # now
    by_day: Floats
    tolerance: float
    aim: float
    daily: float


def left_until(left: float, schedule: Schedule, now: float, horizon: float) -> float:
    """Of what a paced campaign has left, the part that is due before the horizon."""
    start, end = flight_of(schedule)
    if end <= horizon or math.inf in (left, end):
        return left
    return left * max(0.0, horizon - max(start, now)) / (end - max(start, now))


def _line(
    demand: Demand,
    place: int,
    left: float,
    shares: Floats,
    last_day: int | None,
    earlier: _Earlier | None,
    hurry: float,
) -> _Line:
    """`shares` has each day's part of the flight, from today."""
    used, unit = demand.used[place], demand.units[place]
    caps = np.where(shares > 0, demand.daily[place], 0.0)
    caps[0] = min(caps[0], demand.today[place])
    quotas = caps if left == math.inf else np.minimum(left * shares, caps)
    a_day = quotas[quotas > 0][:2].max(initial=0)
    tolerance = max(TOLERANCE * a_day, unit / 2 * (a_day > 0), 1e-9)

    # A lag stands for the rest of its day. Overnight, most of it is spread over the rest of the flight.
    due = used
    if earlier:
        tolerance = max(tolerance, earlier.tolerance * earlier.is_of_today)
        most_lag = math.inf if earlier.is_of_today else -BEHIND * tolerance
        most_lead = AHEAD * (tolerance + earlier.leeway) + 2 * unit  # whole events overshoot the ceiling
        due += min(max(earlier.due - used, -most_lead), most_lag)
    caps[0] = max(0.0, caps[0] + used - due)
    caps *= 1 + hurry / 3  # the budget guard stops it at the day's budget
    if left == math.inf:
        return _Line(due, caps, tolerance, 0.0, a_day)

    aim, by_day = used + left, shares * max(0.0, used + left - due)
    if last_day is not None and left > 0:
        extra = max(hurry * left * shares[last_day], -BEHIND * tolerance + unit)
        aim = earlier.aim if earlier and earlier.is_of_today and last_day == 0 else aim + extra
        by_day[last_day] = max(0.0, aim - due - by_day[:last_day].sum())
    return _Line(due, np.minimum(by_day, caps), tolerance, aim, a_day)


def _leeway(since_now: Floats, by_day: Floats, days: Ints, at_first: float, spare: float) -> Floats:
    """It opens as a day begins, and closes toward its end."""
    rest = (by_day.cumsum()[days] - since_now).clip(0)
    gained = LEEWAY_GAINED * (by_day[days] - rest).clip(0) + at_first * (days == 0)
    leeway: Floats = np.minimum(gained, LEEWAY_KEPT * spare * rest)
    return leeway


def draw_lines(
    catalogue: Catalogue,
    places: Ints,
    demand: Demand,
    timeline: Timeline,
    shapes: Floats,
    spare: Floats,
    previous: DeliveryPlan,
    *,
    has_curve: bool,
) -> Lines:
    """`shapes` says, by period and campaign, in what proportion to deliver on each page view. A campaign
    with little `spare` traffic could not make up a lag, and so has little leeway."""
    now, horizon, starts = timeline.edges[0], timeline.edges[-1], timeline.edges[:-1]
    is_knot = (starts < now + (EXACT_DAYS - 1) * DAY_S) | (np.diff(timeline.days, prepend=-1) > 0)
    times = np.append(starts[is_knot], horizon)
    steps = timeline.views_by(is_knot.cumsum() - 1, len(times) - 1) @ shapes[:, places]
    columns = {id: column for column, id in enumerate(previous.campaigns) if previous.made_at <= now}
    old, were_due = previous.lines, previous.lines.at(now)
    had_leeway = old.tolerance_at(now) - old.tolerances

    @cache
    def dates_in(zone: ZoneInfo) -> Ints:
        return np.array([day_at(at, zone).toordinal() for at in times[:-1].tolist()])

    (amounts, leeway), rows = np.zeros((2, len(times), len(places))), []
    for column, place in enumerate(places.tolist()):
        campaign, schedule = catalogue.campaigns[place], catalogue.flights[place]
        today = int(dates_in(schedule.zone)[0])
        days = dates_in(schedule.zone) - today
        by_day = np.bincount(days, steps[:, column])
        basis = stable_id(str((Limits.of(campaign, schedule.zone.key), schedule, demand.measures[place])))
        earlier = None
        was = None if campaign.id in catalogue.rules.paused else columns.get(campaign.id)
        if was is not None and old.basis[was] == basis:
            is_of_today = old.days[was] == today
            leeway_now = had_leeway[was] * is_of_today
            lag = (were_due[was] - demand.used[place]) / max(old.dailies[was], old.tolerances[was] * 4)
            missed = old.missed[was] if is_of_today else min(max(lag, 0.0), 1.0)
            earlier = _Earlier(
                were_due[was], leeway_now, old.tolerances[was], old.aims[was], missed, is_of_today
            )
        ends = by_day.any() and flight_of(schedule)[1] <= horizon
        line = _line(
            demand,
            place,
            left_until(demand.left[place], schedule, now, horizon) if campaign.end else math.inf,
            by_day / max(by_day.sum(), 1e-300),
            int(np.flatnonzero(by_day)[-1]) if ends else None,
            earlier,
            max(
                HURRY,
                0 if has_curve else HURRY_WITHOUT_CURVE * min(1, (flight_of(schedule)[1] - now) / DAY_S),
            ),
        )
        within_days = steps[:, column] / by_day.clip(1e-300)[days]
        since_now = np.append(0, (within_days * line.by_day[days]).cumsum())
        amounts[:, column] = line.due + since_now
        leeway[:-1, column] = _leeway(
            since_now[:-1], line.by_day, days, earlier.leeway if earlier else 0.0, spare[place]
        )
        rows.append((line.tolerance, basis, today, line.aim, line.daily, earlier.missed if earlier else 0.0))
    tolerances, *carried = map(np.array, zip(*rows, strict=True))
    kept = times <= now + KEPT_DAYS * DAY_S
    measures = demand.measures[places]
    return Lines(times[kept], amounts[kept], measures, tolerances, leeway[kept], *carried)
