"""Time for a page of a report over a year of many campaigns, and the memory that a CSV of it takes.

python -m benchmarks.reports [--campaigns 1000] [--days 365] [--database postgresql://...]

Reports read only the roll-ups. One day's events go through the code that makes those; other days are copies.
Every campaign delivers on every day. Times are multiples of that for a report of one day, in the same run.
"""

import argparse
import random
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from datetime import UTC, date, datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
import psutil
from sqlalchemy import literal, select

from console.admin.report_csv import pieces
from console.admin.reports import Query, Reading
from core.campaigns.rules import Rules
from core.common.events import AdEvent, Kind
from core.common.settings import BillingSettings
from storage.billing import billing_terms
from storage.campaigns import rules
from storage.db.database import Database
from storage.db.engines.postgres import Postgres
from storage.db.engines.sqlite import Sqlite
from storage.db.migrate import migrate
from storage.reporting import month_sums, rollups

LAST = date(2026, 6, 30)  # so the open month is at its longest
PAGES: list[dict[str, Any]] = [
    {"by": "campaign"},
    {"by": "ad", "sort": "ctr"},
    {"by": "ad", "sort": "reach"},
    {"by": "ad", "first": LAST - timedelta(335), "last": LAST - timedelta(1)},
    {"by": "ad,placement", "sort": "spend", "offset": 1000},
    {"by": "country"},
    {"by": "campaign,device"},
    {"by": "day"},
    {"by": "day", "advertiser": "a1"},
    {"by": "ad,day"},
    {"by": "ad,day", "sort": "clicks"},
]


def fill(database: Database, campaigns: int, days: int, last: date = LAST) -> None:
    rng, c = random.Random(0), rollups.rollups.c
    listed = [
        {
            "id": f"c{n}",
            "advertiser": f"a{n % 50}",
            "pricing": {"model": "cpm", "price": 2},
            "ads": [{"id": "ad", "title": f"Ad {n}", "url": "https://shop.example/"}],
        }
        for n in range(campaigns)
    ]
    sold = msgspec.convert({"campaigns": listed}, Rules)
    terms = [campaign.terms(campaign.ads[0]) for campaign in sold.campaigns]
    events = [
        AdEvent(
            rng.choice([Kind.IMPRESSION] * 9 + [Kind.CLICK]),
            datetime(last.year, last.month, last.day, tzinfo=UTC).timestamp(),
            each.ad,
            visitor=rng.getrandbits(63),
            terms_id=each.id,
            cost=2000,
            site="example.org",
            placement=rng.choice(["top", "side"]),
            country=rng.choice(["DE", "AT"]),
            device=rng.choice(["mobile", "desktop"]),
        )
        for each in terms
        for _ in range(rng.randint(10, 50))
    ]
    with database.overhaul() as connection:
        rules.add(connection, rules.Version(1, sold), rules.Change("benchmark", "apply", {}), 0)
        billing_terms.add(connection, terms)
        rows = rollups.additions(connection, events, [], "UTC")
        unread = ("hour", "topic", "pattern", "placement")  # by campaign, in these pages
        rollups.add(connection, [row for row in rows if row[0] == "no" or row[1] not in unread])
        one_day = c.per_campaign.in_(("yes", "no")), c.dimension.in_(rollups.DIMENSIONS), c.day == str(last)
        for back in range(days - 1, 0, -1):
            copy = (literal(str(last - timedelta(back))) if column is c.day else column for column in c)
            connection.execute(rollups.rollups.insert().from_select(list(c), select(*copy).where(*one_day)))
        connection.exec_driver_sql("ANALYZE" if database.is_shared else "SELECT 1")
        due = month_sums.due(connection, f"{last:%Y-%m}")
    for month, dimension in due:
        month_sums.make(database, month, dimension)


def one_page(database: Database, query: dict[str, Any]) -> int:
    with database.read() as connection:
        reading = Reading(connection, Query(**query, limit=50), BillingSettings())
        assert list(reading.rows())
        list(reading.notes())
        return reading.count()


def timed(run: Callable[[], int]) -> tuple[float, float, int]:
    """By the clock and in this process's CPU time, each the better of two."""
    times = []
    for _ in range(2):
        began, used = time.monotonic(), time.process_time()
        count = run()
        times.append((time.monotonic() - began, time.process_time() - used))
    seconds, cpu = map(min, zip(*times, strict=True))
    return seconds, cpu, count


def measure(database: Database) -> None:
    unit, _, _ = timed(partial(one_page, database, {"by": "ad", "first": LAST}))
    print(f"By ad, for one day: {1000 * unit:.0f} ms")
    for query in PAGES:
        seconds, cpu, count = timed(partial(one_page, database, query))
        asked = ", ".join(f"{name} {value}" for name, value in query.items())
        print(
            f"{asked}: {seconds / unit:.1f} times that, {cpu:.2f} CPU-s, of {count:,} rows",
            flush=True,
        )
    process, began, lines = psutil.Process(), time.monotonic(), 0
    before = most = process.memory_info().rss
    with database.read() as connection:
        for piece in pieces(Reading(connection, Query(by="ad,day"), BillingSettings())):
            lines, most = lines + piece.count("\n"), max(most, process.memory_info().rss)
    print(
        f"CSV of {lines:,} lines: {time.monotonic() - began:.0f} s, "
        f"and memory {most / before:.2f} times the {before / 2**20:.0f} MB before it"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--campaigns", type=int, default=1000)
    parser.add_argument("--days", type=int, default=365)
    parser.add_argument("--database", help="An empty PostgreSQL database, in place of SQLite.")
    given = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(Postgres(given.database) if given.database else Sqlite(Path(folder))) as database,
    ):
        migrate(database)
        fill(database, given.campaigns, given.days)
        measure(database)


if __name__ == "__main__":
    main()
