"""When to plan again, and from what. Agent R and the simulator both plan here."""

import math
from collections.abc import Callable, Mapping

from core.billing.accounts import Account
from core.common.clock import apart
from core.planning.book import Book
from core.planning.market import Market
from core.planning.timeline import expected_views, hours_between
from core.planning.traffic import Recent, Traffic
from core.ranking.plan import NO_PLAN, DeliveryPlan
from core.ranking.snapshot import Snapshot

SURVEY_LASTS_S, EARLY_SURVEY_LASTS_S, SURVEY_OUTLASTS_MODEL_S = 4 * 3600, 3600, 900
LEVEL_CHANGE = 1.2  # of traffic, that is worth new prices

_NEW_VIEWS, _NEW_SHARE = 50, 0.5  # since the rules changed: they are worth a new survey
_FEW_VIEWS = 10


class Planner:
    def __init__(self, plan: DeliveryPlan = NO_PLAN) -> None:
        self.plan = plan
        self.book: Book | None = None
        self._surveyed_at = 0.0
        self._first_position = self._position = 0  # in the log of page views
        self._level: float | None = None

    def is_due(self, snapshot: Snapshot, recent: Recent, now: float) -> bool:
        book = self.book
        if (
            book is None
            or self._needs_survey(book, snapshot, recent, now)
            or not book.now <= now < book.prices_end
        ):
            return True
        level = _level(book, recent, now)
        return level is not None and abs(math.log(level / (self._level or 1e-9))) > math.log(LEVEL_CHANGE)

    def replan(
        self,
        snapshot: Snapshot,
        traffic: Callable[[], Traffic],
        accounts: Mapping[str, Account],
        recent: Recent,
        now: float,
        *,
        afresh: bool = False,
    ) -> DeliveryPlan:
        """`traffic` is asked only when the last survey of it will not do, or for a plan made `afresh`."""
        last = self.book
        if last and not afresh and not self._needs_survey(last, snapshot, recent, now):
            market = last.market
        else:
            market = Market.survey(snapshot, traffic(), accounts)
            if not last or last.catalogue is not snapshot.catalogue:
                self._first_position = recent.position
            self._surveyed_at, self._position = now, recent.position
        self.book = Book(market, accounts, now)
        self._level = _level(self.book, recent, now)
        self.plan = self.book.plan(self.plan, self._level)
        return self.plan

    def _needs_survey(self, book: Book, snapshot: Snapshot, recent: Recent, now: float) -> bool:
        lasts_s = SURVEY_LASTS_S if book.traffic.has_daily_curve else EARLY_SURVEY_LASTS_S
        if book.sample.snapshot.models is not snapshot.models:
            lasts_s = SURVEY_OUTLASTS_MODEL_S
        enough = max(_NEW_VIEWS, _NEW_SHARE * (self._position - self._first_position))
        return (
            book.catalogue is not snapshot.catalogue
            or apart(self._surveyed_at, now) >= lasts_s
            or recent.position - self._position >= enough
        )


def _level(book: Book, recent: Recent, now: float) -> float | None:
    """The latest page views against those that were expected, less what chance could explain."""
    if recent.views < _FEW_VIEWS or recent.since >= now:
        return 1.0 if any(book.traffic.hourly.values()) else None
    expected = expected_views(book.market.week, book.zone, hours_between(recent.since, now)).sum()
    change = math.log(recent.views * book.traffic.asking / expected)
    return math.exp(math.copysign(max(0.0, abs(change) - recent.views**-0.5), change))
