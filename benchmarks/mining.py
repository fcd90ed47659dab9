"""The cost of learning a site, of keeping up with it, and of an idle daemon.

python -m benchmarks.mining [--pages 100000]     # with ten sessions of four views for each page
"""

import argparse
import json
import threading
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager

from agents.runtime.host import ALERT_S
from benchmarks.rig import Rig, bare_server, running

IDLE_S = 20


@contextmanager
def memory_samples(rig: Rig) -> Iterator[list[float]]:
    """Megabytes: at the start, every second, and at the end."""
    samples, done = [rig.memory_mb()], threading.Event()

    def watch() -> None:
        while not done.wait(1):
            samples.append(rig.memory_mb())

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield samples
    finally:
        done.set()
    samples.append(rig.memory_mb())


@contextmanager
def measured(rig: Rig, what: str) -> Iterator[None]:
    with memory_samples(rig) as memory_mb:
        before, began = rig.cpu(), time.monotonic()
        yield
        spent, took = {name: now - before[name] for name, now in rig.cpu().items()}, time.monotonic() - began
    busiest = max(spent, key=spent.__getitem__)
    cpu = f"{sum(spent.values()):.2f} s of CPU ({busiest} {spent[busiest]:.2f})"
    print(f"{what}: {took:.1f} s, {cpu}, {max(memory_mb):.0f} MB at most", flush=True)


def pause(rig: Rig, *, paused: bool) -> None:
    for agent in ("W3", "D2"):
        rig.api.post("agent/pause", agent=agent, paused=paused)


def idle(rig: Rig, what: str) -> None:
    rig.drain()
    time.sleep(ALERT_S + 2)  # until the agents have tidied up
    with measured(rig, what):
        time.sleep(IDLE_S)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pages", type=int, default=100_000)
    pages = parser.parse_args().pages
    sessions = 10 * pages
    with bare_server() as (site, _), running(site) as rig:
        pause(rig, paused=True)  # so that the clustering is measured once, and alone
        with measured(rig, f"Taking in {pages:,} pages"):
            rig.supply(range(pages))
            rig.api.post("crawl")
        log = rig.write_log(pages, range(sessions), 4)
        with measured(rig, f"Importing {sessions:,} sessions"):
            rig.command("import", log)
        with measured(rig, "Mining them"):
            pause(rig, paused=False)
            rig.api.post("mine")
        with measured(rig, "100 more pages"):
            rig.supply(range(pages, pages + 100))
            rig.drain()
        with measured(rig, "1,000 more sessions"):
            rig.command("import", rig.write_log(pages, range(sessions, sessions + 1000), 4))
            rig.drain()

        rig.sell(1000, pages)
        idle(rig, "Idle, after all that")
        rig.command("stop")
        began = time.monotonic()
        rig.start()
        body = json.dumps({"url": f"{site}/p/1", "slots": [{"id": "side"}]}).encode()
        with urllib.request.urlopen(f"{rig.url}/v1/decide", body) as response:
            assert json.load(response)["slots"][0]["ad"]
        print(f"Start to first ad: {time.monotonic() - began:.1f} s")
        rig.drain()
        began = time.monotonic()
        rig.command("status")
        print(f"status: {time.monotonic() - began:.2f} s")
        idle(rig, "Idle, since a restart")


if __name__ == "__main__":
    main()
