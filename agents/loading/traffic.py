"""Gathering what is known of recent traffic, for the planner and the forecast."""

import random
from collections import Counter
from collections.abc import Mapping
from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

from core.campaigns import mailers
from core.campaigns.schedule import day_at
from core.common.ids import page_id
from core.planning.places import located
from core.planning.traffic import ReadPage, Traffic
from core.ranking.snapshot import Snapshot
from core.targeting.eligibility import TargetingContext
from core.targeting.page_context import ContextReader
from storage.content import pages
from storage.db.database import Connection
from storage.events import page_views
from storage.reporting import rollups
from storage.reporting import traffic as stored

DAYS = 28
MAX_PAGES = 5000  # of more, a sample is read

_PRIOR_VIEWS = 100  # with which a share is drawn toward what is assumed without figures
_PRIOR_ORDERS = 3


def gather(connection: Connection, snapshot: Snapshot, now: float) -> Traffic:
    """Imported logs serve until the tag has run for as long as they cover, or for a week."""
    first_day = day_at(now, ZoneInfo(snapshot.settings.billing.timezone)) - timedelta(DAYS)
    kinds = stored.kinds(connection)
    slots_a_view = sum(len(kind.slots) * n for kind, n in kinds.items()) / sum(kinds.values()) if kinds else 1
    by_hour = rollups.totals(connection, ["hour"], first_day)
    views = {
        datetime.fromisoformat(hour).timestamp(): sums["requests"] / slots_a_view
        for (hour,), sums in by_hour.items()
        if sums["requests"]
    }
    live = Traffic(Traffic.whole_hours(views, stored.first_live_at(connection) or 0.0, now, kinds), ())
    logged = Traffic(Traffic.since_last_step(page_views.imported_by_hour(connection, DAYS)), ())
    is_imported = live.days < min(7, logged.days)
    hourly = (logged if is_imported else live).hourly
    by_page = stored.by_page(connection, min(hourly, default=0.0), imported=is_imported)
    by_page.pop(page_id(mailers.PAGE), None)
    shown, served = (sum(sums[name] for sums in by_hour.values()) for name in ("impressions", "served"))
    return Traffic(
        hourly,
        _read(connection, by_page, snapshot),
        located(kinds, stored.places(connection), snapshot.catalogue.campaigns),
        is_imported=is_imported,
        asking=_asking(connection, views, now),
        shown=min(1, (shown + _PRIOR_VIEWS) / (served + _PRIOR_VIEWS)),
        floors=stored.floors(connection),
        viewability=_viewability(connection, first_day, snapshot),
        order_rates=_order_rates(connection, first_day, snapshot),
    )


def _read(connection: Connection, views: Mapping[int, int], snapshot: Snapshot) -> list[ReadPage]:
    """With no views yet, the crawled pages stand in for them."""
    table, reader = snapshot.models.pages, ContextReader(snapshot.settings)
    views = views or {page.id: 1 for page in table.some()}
    if len(views) > MAX_PAGES:
        views = Counter(random.Random(0).choices(list(views), list(views.values()), k=MAX_PAGES))
    urls, unknown = pages.urls_of(connection, views), table.blank()

    def read(id: int) -> ReadPage:
        if id not in urls:
            return ReadPage(views[id], unknown, TargetingContext())
        context = reader.read(table, urls[id])
        address = context.address
        facts = TargetingContext(
            url=address.url, sites=(address.site, address.host), note=context.note, title=context.title
        )
        return ReadPage(views[id], context.page, facts)

    return [read(id) for id in views] or [ReadPage(1, unknown, TargetingContext())]


def _asking(connection: Connection, views: Mapping[float, float], now: float) -> float:
    """Over the last day's whole hours."""
    hours = [at for at in views if now - 86_400 <= at <= now - 3600]
    if not hours:
        return 1.0
    every = stored.count_live(connection, min(hours), max(hours) + 3600)
    return min(1, (sum(views[at] for at in hours) + _PRIOR_VIEWS) / (every + _PRIOR_VIEWS))


def _viewability(connection: Connection, first_day: date, snapshot: Snapshot) -> dict[str, float]:
    if "viewability" not in snapshot.catalogue.aims.values():
        return {}
    rows = rollups.totals(connection, ["placement"], first_day)
    seen, shown = (
        sum(sums[name] for sums in rows.values()) for name in ("viewable_impressions", "impressions")
    )
    usual = (seen + 1) / (shown + 1)
    return {
        placement: round(
            (sums["viewable_impressions"] / usual + _PRIOR_VIEWS) / (sums["impressions"] + _PRIOR_VIEWS), 2
        )
        for (placement,), sums in rows.items()
    }


def _order_rates(connection: Connection, first_day: date, snapshot: Snapshot) -> dict[str, dict[int, float]]:
    catalogue, found = snapshot.catalogue, {}
    for id in (
        catalogue.campaigns[place].id for place, aim in catalogue.aims.items() if aim == "conversions"
    ):
        rows = rollups.totals(connection, ["topic"], first_day, only={"campaign": id})
        orders, clicks = (sum(sums[name] for sums in rows.values()) for name in ("conversions", "clicks"))
        if orders > 0 and clicks:
            found[id] = {
                int(topic): (max(0, sums["conversions"]) + _PRIOR_ORDERS)
                / (sums["clicks"] * orders / clicks + _PRIOR_ORDERS)
                for (topic,), sums in rows.items()
                if topic
            }
    return found
