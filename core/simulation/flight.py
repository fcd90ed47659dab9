"""A book of priced bookings, delivered by the production planner and decision to simulated readers."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

import msgspec
import numpy as np

from core.campaigns.rules import CLICK_VALUE, RankingPolicy, Rules
from core.common.settings import Settings
from core.ranking.decision import Decision
from core.simulation.bookings import START, bookings, on_the_clock, priced, usual_hours
from core.simulation.server import Outcome, Server
from core.simulation.world import DAY_S, Behaviour, Stage, World
from core.usage.patterns import Patterns

_SPARE_DAYS = 3  # of page views, for a surge and for chance


@dataclass(frozen=True)
class Scenario:
    bookings: int = 24
    days: int = 7
    sold: float = 0.7  # of the usual traffic
    daily: int = 4000
    rival_cpm: float = 0  # of a campaign with no goal
    hours: tuple[int, int, float] = (0, 0, 1)  # traffic in these hours is this many times the usual
    planner_down: tuple[int, int] = (0, 0)  # hours
    floors: bool = False
    click_value: float = CLICK_VALUE
    days_before: int = 7  # of traffic, with no ads and so no clicks

    @property
    def ads(self) -> int:
        """That the stage must have: one for each booking, and then the rival's."""
        return self.bookings + bool(self.rival_cpm)


class BookingResult(msgspec.Struct, frozen=True, kw_only=True):
    id: str
    cpm: float
    goal: int
    delivered: int
    by_day: list[int]
    worst_day: float  # how far it was from an even share of the goal, as a part of that share
    lift: float | None  # None if nothing was delivered


class FlightResult(msgspec.Struct, frozen=True, kw_only=True):
    """Clicks are sums of true click rates, so they carry no luck."""

    days: int
    sold: float
    campaigns: list[BookingResult]
    least_delivered: float  # as a share of the booking's goal
    worst_day: float
    expected_clicks: float
    untargeted_clicks: float  # of as many impressions of each ad, on any page views, and never worn out
    lift: float | None


class Flight:
    def __init__(
        self,
        stage: Stage,
        behaviour: Behaviour,
        patterns: Patterns,
        settings: Settings,
        scenario: Scenario,
        seed: int,
    ) -> None:
        self._scenario, rng, daily = scenario, np.random.default_rng([seed, 4]), scenario.daily
        self.bookings = bookings(scenario.bookings, scenario.sold * daily * scenario.days, scenario.days, rng)
        rivals = [priced(scenario.bookings, scenario.rival_cpm)] if scenario.rival_cpm else []
        targeting = RankingPolicy(click_value=scenario.click_value)
        rules = Rules(targeting=targeting, campaigns=(*self.bookings, *rivals))

        days = scenario.days_before + scenario.days + _SPARE_DAYS
        self._world = World(stage, behaviour, days, daily, np.random.default_rng([seed, 1]))
        hourly, (first, last, factor) = usual_hours(daily, scenario.days), scenario.hours
        hourly[first:last] *= factor
        hourly = np.append(usual_hours(daily, scenario.days_before), hourly)
        views = on_the_clock(self._world.views, hourly, START - scenario.days_before * DAY_S, rng)
        if scenario.floors:
            views = [view._replace(floor=1000 * rng.lognormal(0.7, 0.8)) for view in views]

        self._server = Server(self._world, patterns, settings, np.random.default_rng([seed, 2]), rules)
        self._server.recall([view for view in views if view.at < START])
        self.views = [view for view in views if view.at >= START]
        self._hours = ((np.array([view.at for view in self.views]) - START) // 3600).astype(int)

    def run(self, watch: Callable[[int, Decision], object] | None = None) -> Outcome:
        """`watch` sees each decision, with its place in `views`."""
        turns, (down, up) = enumerate(self._hours.tolist()), self._scenario.planner_down

        def after(decision: Decision) -> None:
            turn, hour = next(turns)
            self._server.delivery.is_planning = not down <= hour < up
            if watch:
                watch(turn, decision)

        return self._server.serve(self.views, "learned", watch=after)

    def result(self, outcome: Outcome) -> FlightResult:
        count, days = len(self.bookings), self._scenario.days
        is_booked = (outcome.ads >= 0) & (outcome.ads < count)
        ads, by_day = outcome.ads[is_booked], np.zeros((count, days), int)
        np.add.at(by_day, (ads, self._hours[is_booked] // 24), 1)
        goals = np.array([each.goal.impressions for each in self.bookings])
        delivered, worst_days = by_day.sum(axis=1), abs(by_day * days / goals[:, None] - 1).max(axis=1)
        clicks = np.bincount(ads, outcome.expected[is_booked], count)
        anywhere = np.mean([self._world.click_rates(view, Counter())[:count] for view in self.views], axis=0)
        untargeted = anywhere * delivered
        return FlightResult(
            days=days,
            sold=self._scenario.sold,
            campaigns=[
                BookingResult(
                    id=booking.id,
                    cpm=float(booking.pricing.price if booking.pricing else 0),
                    goal=goals.item(place),
                    delivered=delivered.item(place),
                    by_day=by_day[place].tolist(),
                    worst_day=worst_days.item(place),
                    lift=_ratio(clicks[place], untargeted[place]),
                )
                for place, booking in enumerate(self.bookings)
            ],
            least_delivered=float((delivered / goals).min()),
            worst_day=float(worst_days.max()),
            expected_clicks=float(clicks.sum()),
            untargeted_clicks=float(untargeted.sum()),
            lift=_ratio(clicks.sum(), untargeted.sum()),
        )


def _ratio(clicks: float, untargeted: float) -> float | None:
    return float(clicks / untargeted) if untargeted else None
