"""Time for each page of the dashboard, and for the main commands, with many campaigns and a year of reports.

python -m benchmarks.dashboard [--campaigns 1000] [--days 365] [--pages 2000]

Each campaign has five ads, and half are bookings. The CPU is that of all the daemon's processes, and of the
command. Each figure is the best of three.
"""

import argparse
import json
import math
import resource
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from urllib.request import Request, urlopen

from benchmarks.reports import fill
from benchmarks.rig import Rig, bare_server
from benchmarks.serving import Readers
from console.dashboard.reports import ROWS
from storage.db.engines.sqlite import Sqlite
from storage.db.migrate import migrate

PAGES = """
    / /attention /setup /campaigns /campaigns?q=bo /campaigns/show?campaign=c0
    /campaigns/show?campaign={booking} /campaigns/ad?campaign=c0&ad=ad0 /campaigns/new
    /campaigns/edit?campaign=c0 /campaigns/launch?campaign=draft /campaigns/archive /forecast
    /forecast?pricing.model=cpm&pricing.price=5 /plan /calendar /placements /placements/show?placement=side
    /placements/owed /placements/backfill /advertisers /advertisers/show?advertiser=a1 /statements
    /statements/show?advertiser=a1 /reports /reports?by=ad /reports?by=day /reports?by=ad&then=day
    /reports?by=ad&then=day&sort=clicks /reports?by=ad&then=day&page={last_page} /reports?by=ad&sort=reach
    /reports?by=advertiser&then=day /reports?by=country&then=campaign /topics /patterns /audience
    /experiments /experiments/edit /explorer?url={site}/p/1 /history /history/version?version=2
    /history/undo?version=3 /import /mail /access /agents /agents/M
"""
COMMANDS = (
    "status",
    "report",
    "report --by day",
    "rules show",
    "plan",
    "calendar",
    "placements",
    "statement",
    "topics",
    "explain --url {site}/p/1",
)


def prepare(rig: Rig, campaigns: int, pages: int) -> None:
    rig.supply(range(pages))
    rig.command("import", rig.write_log(pages, range(5000), 4))
    rig.api.post("mine")
    rig.sell(5 * campaigns, pages, booked=0.5)
    draft = {
        "id": "draft",
        "advertiser": "a1",
        "draft": True,
        "pricing": {"model": "cpm", "price": 8},
        "goal": {"impressions": 10_000},
        "end": str(datetime.now(UTC).date() + timedelta(30)),
        "ads": [{"id": "ad", "title": "A draft", "url": f"{rig.site}/p/1"}],
    }
    rig.api.post("rules/apply", name="draft.json", data=json.dumps({"campaigns": [draft]}).encode())
    Readers([rig.url], rig.site, pages).run(2000)
    rig.drain()


def load(rig: Rig, path: str) -> None:
    daemon = rig.home.daemon()
    assert daemon
    request = Request(
        daemon["admin_url"] + path, headers={"Authorization": f"Bearer {rig.home.admin_token()}"}
    )
    with urlopen(request) as response:
        response.read()


def timed(rig: Rig, name: str, run: Callable[[], object]) -> None:
    def cpu() -> float:
        return sum(rig.cpu().values()) + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    times = []
    for _ in range(3):
        used, began = cpu(), time.monotonic()
        run()
        times.append((time.monotonic() - began, cpu() - used))
    seconds, cpu_s = map(min, zip(*times, strict=True))
    print(f"{seconds:5.2f} s {cpu_s:5.2f} CPU-s  {name}", flush=True)


def measure(rig: Rig, campaigns: int) -> None:
    last_page = math.ceil(rig.api.get("report", by="ad,day", limit=1)["row_count"] / ROWS)
    for path in PAGES.format(site=rig.site, booking=f"c{campaigns - 1}", last_page=last_page).split():
        timed(rig, path, partial(load, rig, path))
    for command in (each.format(site=rig.site) for each in COMMANDS):
        timed(rig, f"smarttarget {command}", partial(rig.command, *command.split()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--campaigns", type=int, default=1000)
    parser.add_argument("--days", type=int, default=365)
    parser.add_argument("--pages", type=int, default=2000)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, bare_server() as (site, _):
        rig = Rig(Path(folder), site)
        with closing(Sqlite(rig.home.path)) as database:
            migrate(database)
            fill(database, given.campaigns, given.days, datetime.now(UTC).date() - timedelta(1))
        rig.start()
        try:
            prepare(rig, given.campaigns, given.pages)
            measure(rig, given.campaigns)
        finally:
            rig.command("stop")


if __name__ == "__main__":
    main()
