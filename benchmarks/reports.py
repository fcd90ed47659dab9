"""Time for a month's report over many events.

python -m benchmarks.reports [--events 10000000]

Reports read only the roll-ups. One day's events go through the code that makes those; other days are copies.
"""

import argparse
import random
import time
from contextlib import closing
from datetime import UTC, datetime

from benchmarks.rig import bare_server, running
from core.common.events import AdEvent, Kind
from storage.billing import billing_terms
from storage.db.engines.sqlite import Sqlite
from storage.reporting import rollups

DAYS = 30
FIRST = datetime(2026, 6, 1, tzinfo=UTC)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=10_000_000)
    daily, rng = parser.parse_args().events // DAYS, random.Random(0)
    with bare_server() as (site, _), running(site) as rig, closing(Sqlite(rig.home.path)) as database:
        rig.sell(1000, 2000)
        with database.write() as connection:
            ids = list(billing_terms.by_id(connection))
            events = [
                AdEvent(
                    Kind.IMPRESSION,
                    FIRST.timestamp() + 86_400 * n / daily,
                    ad=0,
                    terms_id=rng.choice(ids),
                    visitor=rng.getrandbits(63),
                    consented=True,
                    site=site,
                    placement=rng.choice(["top", "side", "below"]),
                    topic=rng.randrange(40),
                    pattern=rng.randrange(40),
                )
                for n in range(daily)
            ]
            rows = rollups.additions(connection, events, [], "UTC")
            for day in (f"2026-06-{number:02}" for number in range(1, DAYS + 1)):
                copies = [
                    (*row[:2], day, *row[3:5], row[5].replace("2026-06-01", day), *row[6:]) for row in rows
                ]
                rollups.add(connection, copies)
        for by in ("campaign", "advertiser", "ad", "day", "hour", "topic", "placement"):
            times = []
            for _ in range(3):
                began = time.monotonic()
                answer = rig.api.get("report", by=by, first="2026-06-01", last="2026-06-30")
                times.append(time.monotonic() - began)
            assert answer["totals"]["impressions"] == daily * DAYS
            print(f"By {by}: {1000 * sorted(times)[1]:.0f} ms, {len(answer['rows']):,} rows")


if __name__ == "__main__":
    main()
