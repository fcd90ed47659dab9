"""What Agent R's planner tells the ad servers. Arrays run over `campaigns`: the paced and the booked."""

import msgspec
import numpy as np

from core.common.arrays import Floats, Ints

CONTROL = ""  # in place of an arm's id, where there is no experiment


class Prices(msgspec.Struct, frozen=True, eq=False):
    """Under one ranking policy. Money is in millionths for an impression."""

    shadow: Floats  # at which each campaign is expected to keep to its line
    steps: Floats  # what its price rises by for each tolerance that it is ahead
    corrections: Floats  # in steps, and part of `shadow`: what past plans' prices have been found to lack
    typical_rate: float  # of clicks, over all ads and page views
    temperature: float  # of the draw: ads whose bids differ by this much are chosen e to 1


class Lines(msgspec.Struct, frozen=True, eq=False):
    """How much each campaign should have been billed in all, at each of some times."""

    times: Floats
    amounts: Floats  # by time and campaign
    measures: Ints  # what each is counted in, as a place in `Amounts`
    tolerances: Floats  # how far it may run ahead at either end of a day
    leeway: Floats  # by time and campaign: how much further in between, so that it can wait for good views
    # A later plan goes on from these, so that planning again neither forgives a lag nor grants a lead.
    basis: Ints  # a hash of its limits and its schedule
    days: Ints
    aims: Floats  # where the line ends
    dailies: Floats  # what a day is to deliver
    missed: Floats  # the share of the day before that was not delivered

    def at(self, now: float) -> Floats:
        return self._between(self.amounts, now)

    def tolerance_at(self, now: float) -> Floats:
        return self.tolerances + self._between(self.leeway, now)

    def _between(self, by_time: Floats, now: float) -> Floats:
        place = min(max(int(self.times.searchsorted(now)), 1), len(self.times) - 1)
        before, after = self.times[place - 1 : place + 1].tolist()
        along = min(max((now - before) / (after - before), 0.0), 1.0)
        found: Floats = (1 - along) * by_time[place - 1] + along * by_time[place]
        return found


class DeliveryPlan(msgspec.Struct, frozen=True, eq=False):
    made_at: float
    campaigns: list[str]
    lines: Lines
    shares: Floats  # of its slots, that a booking takes as they come and not by price; 0 for most
    prices: dict[str, Prices]  # by arm
    viewability: dict[str, float] = {}  # by placement, as a multiple of the site's
    order_rates: dict[str, dict[int, float]] = {}  # by campaign and topic, as a multiple of the campaign's
    on_sites: list[str] = []  # the campaigns that can be delivered with no newsletter


_NONE, _NO_IDS, _NO_ROWS = np.zeros(0), np.zeros(0, np.int64), np.zeros((2, 0))
_NO_LINES = Lines(np.arange(2.0), _NO_ROWS, _NO_IDS, _NONE, _NO_ROWS, _NO_IDS, _NO_IDS, *[_NONE] * 3)
NO_PLAN = DeliveryPlan(0.0, [], _NO_LINES, _NONE, {})
