"""Keeping the published plan, and the bookings' outlooks, in step with the rules and the traffic."""

import time
from collections.abc import Collection

from agents.loading.snapshots import SnapshotLoader
from agents.loading.traffic import gather
from agents.runtime.memory import release_freed_memory
from core.campaigns.rules import Rules
from core.common.clock import apart
from core.common.settings import Settings
from core.planning.outlook import Outlooks, booking_warnings, outlooks
from core.planning.planner import Planner
from core.planning.traffic import Traffic
from core.ranking.plan import NO_PLAN
from core.ranking.snapshot import Snapshot
from storage.billing import ledger
from storage.db.database import Database
from storage.models.plan import OUTLOOKS, PLAN
from storage.reporting import traffic

MOST_OF_CPU = 0.02  # that plans take, apart from those that an operator waits for


class Planning:
    def __init__(self, database: Database, settings: Settings) -> None:
        self._database, self._settings = database, settings
        published = PLAN.load(database)
        self._planner = Planner(published.value if published else NO_PLAN)
        self._published = self._planner.plan
        self._loader: SnapshotLoader | None = None  # the models are in memory only while there is a need
        self._outlooks = Outlooks(0.0)  # of the published plan, once this agent has made one
        self._planned_at = self._rest_s = 0.0

    def keep_up(self, rules: Rules, *, afresh: bool = False) -> bool:
        """Say whether a new plan was published."""
        now, began, planner = time.time(), time.process_time(), self._planner
        if not any(campaign.is_planned for campaign in rules.live):
            self._loader, self._planner = None, Planner()
            return bool(self._published.campaigns) and self._publish(Outlooks(now))
        is_current = planner.book is not None and planner.book.catalogue.rules is rules
        if is_current and not afresh and apart(self._planned_at, now) < self._rest_s:
            return False
        if not self._replan(planner, rules, afresh=afresh or planner.plan is not self._published):
            return False
        assert planner.book
        self._publish(Outlooks(now, outlooks(planner.book, planner.plan)))
        self._planned_at, self._rest_s = now, (time.process_time() - began) / MOST_OF_CPU
        return True

    def warnings(self, rules: Rules, changed: Collection[str]) -> list[str]:
        """Of bookings that these campaigns leave short. Rules not in force are planned on the side."""
        if not any(c.is_booking for c in rules.live) or not any(
            c.id in changed and (c.is_booking or c.tier == "sponsorship") for c in rules.live
        ):
            return []
        planner = self._planner
        if planner.book is None or planner.book.catalogue.rules is not rules:
            self._replan(planner := Planner(planner.plan), rules, afresh=True)
        assert planner.book
        is_published = planner.plan is self._published
        bookings = self._outlooks.campaigns if is_published else outlooks(planner.book, planner.plan)
        return list(booking_warnings(planner.book, bookings, changed))

    def _replan(self, planner: Planner, rules: Rules, *, afresh: bool) -> bool:
        self._loader = self._loader or SnapshotLoader(self._database, self._settings)
        snapshot, now = self._loader.under(rules), time.time()
        with self._database.read() as connection:
            recent = traffic.recent(connection)
            if not (afresh or planner.is_due(snapshot, recent, now)):
                return False
            accounts = ledger.load_accounts(connection)
        planner.replan(snapshot, lambda: self._traffic(snapshot, now), accounts, recent, now, afresh=afresh)
        snapshot.forget_pages()
        release_freed_memory()
        return True

    def _traffic(self, snapshot: Snapshot, now: float) -> Traffic:
        with self._database.read() as connection:
            return gather(connection, snapshot, now)

    def _publish(self, bookings: Outlooks) -> bool:
        OUTLOOKS.publish(self._database, bookings)
        PLAN.publish(self._database, self._planner.plan)
        self._published, self._outlooks = self._planner.plan, bookings
        return True
