"""The actor: it gives the lanes what is due, lets them run for a slice, and stores what they found."""

import time
from collections import deque
from typing import Any

from yarl import URL

from agents.crawler.lanes import MAX_FOREIGN_HOSTS, Lanes
from agents.crawler.outages import Outages
from agents.crawler.page_store import ROWS_A_COMMIT, PageStore
from agents.crawler.panel_sites import PanelSites
from agents.crawler.report import Summary, summarise
from agents.crawler.survey import Survey
from agents.runtime.agent import Agent
from agents.runtime.calls import Call, Renew
from agents.runtime.messages import News
from core.common.clock import SKEW_S, apart
from core.common.errors import UserError
from core.common.urls import host_name
from core.crawl.bounds import is_misfiled
from core.crawl.outcome import FetchResult
from core.crawl.page import retry_delay
from storage.content import frontier, pages, sightings
from storage.db.database import Connection
from storage.db.schema import chunked
from storage.visitors import panel

SLICE_S = 0.2
PAGES_A_SLICE = 200  # for one lane
LISTED_A_SLICE = 1000  # URLs from sitemaps
SWEPT_A_SLICE = 5000  # pages whose counts of readers have lapsed
RECENT_S = 60  # what a site's first pass fetched this shortly before `crawl` isn't fetched again
SWEEP_EVERY_S = 60
LARGE_CRAWL = 1000  # pages
CATCH_UP_S = 60  # the longest that `mine` waits for new pages


class Crawler(Agent):
    name = "W1"
    job = "Downloads and renews the sites' pages and the ads' landing pages"
    wakes_on = (News.WANTED, News.PANEL)

    def prepare(self) -> None:
        self._sites = self.settings.scope()
        self._own_hosts = {host_name(URL(site.origin)) for site in self._sites.all}
        self._page_store = PageStore(self.database, self._sites, self.settings.crawl)
        self._lanes = Lanes(self._sites, self.settings.crawl)
        self._outages = Outages(self.database, self._sites.all, self._lanes.forget_robots)
        self._panel_sites = PanelSites(self.database, self._sites, self.settings.crawl)
        self._settings_adopted = False
        self._survey_due = dict.fromkeys(self._sites.all, 0.0)
        self._survey_misses = dict.fromkeys(self._sites.all, 0)
        self._dates_checked_at = self._sweep_at = 0.0
        self._listed: deque[list[str]] = deque()  # from sitemaps, and not yet stored
        self._in_first_pass: set[str] = set()
        self._fetched = 0

    def is_replaceable(self) -> bool:
        """A new process surveys the sites again, so only a large crawl is worth that."""
        is_idle = not (self._lanes.busy or self._listed or self._outages.unsettled)
        return is_idle and self._fetched >= LARGE_CRAWL

    def on_stop(self) -> None:
        self._lanes.close()
        self._panel_sites.close()

    def work(self) -> bool:
        self._adopt_settings()
        now = time.time()
        if apart(self._dates_checked_at, now) > SKEW_S:
            self._redate(now)
        self._sweep_sightings(now)
        self._review_outages(now)
        self._dispatch(now)
        more = self._panel_sites.step(SLICE_S)
        if not self._lanes.busy and not self._listed:
            return more or self._outages.unsettled
        visits, surveys = self._lanes.run(SLICE_S / 4 if self._listed else SLICE_S)
        for survey in surveys:
            self._take_survey(survey)
        if self._listed:
            self._page_store.discover(dict.fromkeys(self._listed[0], 0))
            self._listed.popleft()
        if visits:
            self._store(self._outages.screen(visits))
        self._end_first_passes()
        return True

    def _store(self, outcomes: list[FetchResult]) -> None:
        self._fetched += len(outcomes)
        if outcomes and self._page_store.store(outcomes):
            self.announce(News.FETCHES)

    def _review_outages(self, now: float) -> None:
        busy = self._own_hosts
        if self._outages.unsettled and not self._listed:
            with self.database.read() as connection:
                busy = frontier.hosts_due(connection, now)
        self._store(self._outages.review(busy))

    def _sweep_sightings(self, now: float) -> None:
        if time.monotonic() < self._sweep_at:
            return
        with self.database.read() as connection:
            lapsed = sightings.lapsed(connection, now, SWEPT_A_SLICE)
        if lapsed:
            with self.database.write() as connection:
                sightings.drop(connection, lapsed)
        else:
            self._sweep_at = time.monotonic() + SWEEP_EVERY_S

    def _adopt_settings(self) -> None:
        """Once after each start: take up the configured sites, and let go of any that were removed."""
        if self._settings_adopted:
            return
        with self.database.write() as connection:
            frontier.set_sites(connection, {site.name for site in self._sites.all})
        with self.database.read() as connection:
            misfiled = [page.id for page in frontier.everything(connection) if is_misfiled(self._sites, page)]
            self._in_first_pass = {
                site for site, at in frontier.first_pass_ends(connection).items() if not at
            }
        for ids in chunked(misfiled, ROWS_A_COMMIT):
            with self.database.write() as connection:
                frontier.fetch_afresh(connection, ids)
        self._page_store.discover(dict.fromkeys(self._page_store.start_urls.values(), 0))
        self._settings_adopted = True

    def _redate(self, now: float) -> None:
        """What was done at a time that is yet to come, before the clock went back, is due again."""
        latest, interval = now + SKEW_S, self.settings.crawl.survey_minutes * 60
        self._survey_due |= {site: 0.0 for site, at in self._survey_due.items() if at > latest + interval}
        with self.database.read() as connection:
            ahead = frontier.dated_after(connection, latest)
        for ids in chunked(ahead, ROWS_A_COMMIT):
            with self.database.write() as connection:
                frontier.redate(connection, ids, now - RECENT_S)
        self._dates_checked_at = now

    def _dispatch(self, now: float) -> None:
        for site, due_at in self._survey_due.items():
            if due_at <= now and not self._lanes.surveying(site):
                self._lanes.start_survey(site)
        with self.database.read() as connection:
            due, active = frontier.hosts_due(connection, now), self._lanes.hosts()
            foreign = sorted(due - self._own_hosts, key=lambda host: host not in active)
            for host in [*due & self._own_hosts, *foreign[:MAX_FOREIGN_HOSTS]]:
                self._lanes.terms(host, frontier.urgent(connection, host, PAGES_A_SLICE), urgent=True)
                self._lanes.terms(host, frontier.due(connection, host, now, PAGES_A_SLICE), urgent=False)

    def _take_survey(self, survey: Survey) -> None:
        site, interval = survey.site, self.settings.crawl.survey_minutes * 60
        self._listed += chunked(survey.urls, LISTED_A_SLICE)
        misses = self._survey_misses[site] = 0 if survey.complete else self._survey_misses[site] + 1
        self._survey_due[site] = time.time() + (min(retry_delay(misses), interval) if misses else interval)
        with self.database.write() as connection:
            frontier.set_warnings(connection, site.name, survey.warnings)

    def _end_first_passes(self) -> None:
        for site in self._sites.all:
            if site.name in self._in_first_pass and not self._listed and not self._lanes.surveying(site):
                with self.database.read() as connection:
                    if frontier.any_waiting(connection, site.name):
                        continue
                with self.database.write() as connection:
                    frontier.end_first_pass(connection, site.name, time.time())
                self._in_first_pass.remove(site.name)

    def catch_up(self) -> None:
        """Wait for landing pages and visitors' pages that were never tried, but not for a whole crawl."""
        began, deadline = time.time(), time.monotonic() + CATCH_UP_S

        def step() -> bool:
            with self.database.read() as connection:
                waiting = frontier.urgent_untried(connection, began)
            return waiting and time.monotonic() < deadline and self.work()

        self.repeat(step)

    def answer(self, call: Call) -> object:
        return self._renew(call.since) if isinstance(call, Renew) else super().answer(call)

    def _renew(self, since: float) -> Summary:
        if not self._sites.all:
            raise UserError(
                "No site is configured. Stop, then run: smarttarget run --site https://example.org"
            )
        self._adopt_settings()
        self._lanes.reset()  # an answer that is on its way may be older than `since`
        self._outages.look_again()
        self._survey_due = dict.fromkeys(self._sites.all, 0.0)
        self._redate(time.time())
        counted_from = self._make_all_due(since)

        def step() -> bool:
            self.work()
            due_by = min(since, time.time())  # the clock may go back meanwhile
            if self._listed or self._outages.unsettled or min(self._survey_due.values()) <= due_by:
                return True
            with self.database.read() as connection:
                return frontier.renewing(connection, due_by)

        self.repeat(step)
        with self.database.read() as connection:
            return summarise(
                connection, counted_from, self._page_store.start_urls, self.settings.crawl.max_pages
            )

    def _make_all_due(self, since: float) -> float:
        """Returns the time from which tries count as part of this renewal."""
        with self.database.read() as connection:
            ends = frontier.first_pass_ends(connection)
            finished = [site for site in self._sites.all if (ends[site.name] or float("inf")) <= since]
            young = self._own_hosts - {host_name(URL(site.origin)) for site in finished}
            stale = [
                id
                for host in frontier.hosts(connection)
                for id in frontier.untried(connection, since, host, since - RECENT_S * (host in young))
            ]
        for ids in chunked(stale, ROWS_A_COMMIT):
            with self.database.write() as connection:
                frontier.make_due(connection, ids, since)
        return since - RECENT_S if young else since

    @classmethod
    def backlog(cls, connection: Connection) -> int:
        return frontier.count_due(connection, time.time()) + panel.count_due(connection)

    @classmethod
    def describe(cls, connection: Connection) -> dict[str, Any]:
        return {
            "pages": pages.count_held(connection),
            "urls": frontier.count_by_state(connection),
            "warnings": frontier.warnings(connection),
            "problems": [
                {"url": page.url, "problem": page.problem, "tried_at": page.tried_at}
                for page in frontier.latest_problems(connection, 10)
            ],
        }

    def gauges(self) -> dict[str, Any]:
        return {"in_flight": self._lanes.in_flight}
