"""CPU for each served ad, against two requests to a bare aiohttp handler, and decision latency under stress.

python -m benchmarks.serving [--ads 1000] [--pages 2000] [--served 20000] [--latency] [--viewable]
                             [--soak MINUTES] [--booked 0.5] [--tag] [--before CHECKOUT]

`--tag` reads as the tag does: three slots, then a call for their impressions and one for the viewable ones.
`--before` names a checkout of an earlier release, whose daemon takes turns with this one.
"""

import argparse
import asyncio
import gc
import itertools
import math
import multiprocessing
import os
import random
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

import aiohttp
import numpy as np

from benchmarks.rig import BROWSER, CHECKOUT, SUBJECTS, Rig, bare_server, cpu_seconds, reading_path, running

CONNECTIONS = 32
ROUNDS = 4  # the two sides of a ratio take turns, since a machine's speed drifts
VIEWS_A_VISITOR = 8
KNOWN_VISITORS = 10_000
CLICK_RATE = 0.02
LATENCY_S, SETTLING_S = 30, 15
DISTURBANCES, NEW_PAGES = 4, 10


class Readers:
    """Consenting visitors, each on one visit. A view asks for an ad, checks that it got one, and shows it.

    Every other visitor has a stored history, until those run out. Each request goes to any of the servers.
    """

    def __init__(self, servers: Sequence[str], site: str, pages: int) -> None:
        self._servers, self._site, self._pages = servers, site, pages
        self._rng, self._visitors = random.Random(0), itertools.count()
        self.reports_viewability, self.consents = False, True
        self.slots, self.batches = ["side"], False
        self.latencies: list[float] = []

    def _url(self, link: str) -> str:
        return self._rng.choice(self._servers) + link[link.index("/v1/") :]

    async def _read(
        self, session: aiohttp.ClientSession, turns: Iterator[float], beacons: asyncio.TaskGroup | None
    ) -> None:
        while True:
            number = next(self._visitors)
            visitor = f"known{number // 2}" if number % 2 else f"new{number}"
            headers = {"User-Agent": BROWSER, "X-Forwarded-For": f"198.18.{number >> 8 & 255}.{number & 255}"}
            for path in reading_path(self._pages, VIEWS_A_VISITOR, self._rng):
                if (due := next(turns, None)) is None:
                    return
                if due > time.monotonic():
                    await asyncio.sleep(due - time.monotonic())
                body: dict[str, object] = {
                    "url": self._site + path,
                    "slots": [{"id": id} for id in self.slots],
                }
                body |= {"visitor": visitor, "consent": True} if self.consents else {}
                async with session.post(self._url("/v1/decide"), json=body, headers=headers) as response:
                    ads = [slot["ad"] for slot in (await response.json())["slots"]]
                self.latencies.append(time.monotonic() - due)
                showing = self._show(session, ads, headers)
                if beacons:
                    beacons.create_task(showing)
                else:
                    await showing

    async def _show(
        self, session: aiohttp.ClientSession, ads: list[dict[str, str]], headers: dict[str, str]
    ) -> None:
        singly = []
        for ending in ["", "/viewable"][: 1 + self.reports_viewability]:
            links = [ad["impression_url"] + ending for ad in ads]
            if self.batches:
                url = self._url("/v1/impressions")
                async with session.post(url, json={"links": links}, headers=headers) as response:
                    assert (await response.json())["outcomes"] == ["counted"] * len(links)
            else:
                singly += links
        for link in singly + [ad["click_url"] for ad in ads if self._rng.random() < CLICK_RATE]:
            async with session.get(self._url(link), headers=headers, allow_redirects=False) as response:
                await response.read()
                assert response.headers.get("X-Smarttarget-Outcome", "counted") == "counted"
                assert response.status < 400

    def run(self, views: int, rate: float = float("inf")) -> float:
        """Returns the rate reached.

        At a fixed `rate`, latency counts from when a decision was due, and none waits for another's beacon.
        """

        async def everyone() -> None:
            turns = (began + view / rate for view in range(views))
            async with (
                aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session,
                asyncio.TaskGroup() as group,
            ):
                beacons = group if math.isfinite(rate) else None
                await asyncio.gather(*(self._read(session, turns, beacons) for _ in range(CONNECTIONS)))

        self.latencies, began = [], time.monotonic()
        asyncio.run(everyone())
        return views / (time.monotonic() - began)


def disturb(rig: Rig, options: argparse.Namespace) -> None:
    """New pages, new rules and new models, again and again."""
    os.nice(10)  # the operator's commands would run on another machine
    for step in range(DISTURBANCES):
        time.sleep(2)
        first = options.pages + NEW_PAGES * step
        rig.supply(range(first, first + NEW_PAGES))
        rig.sell(options.ads, options.pages, (31 + step) / 100, options.booked)
        rig.api.post("mine")


def latency(rig: Rig, readers: Readers, rate: float, options: argparse.Namespace) -> None:
    # In a process of its own, so that it doesn't hold up the readers' thread and count as latency.
    operator = multiprocessing.get_context("fork").Process(target=disturb, args=(rig, options))
    gc.freeze()  # nor does collecting what this process has imported
    for name in ("at rest", "rebuilding"):
        if name == "rebuilding":
            operator.start()
        readers.run(int(LATENCY_S * rate), rate)
        p50, p99 = 1000 * np.percentile(readers.latencies, [50, 99])
        print(f"Latency at {rate:.0f}/s, {name}: median {p50:.1f} ms, p99 {p99:.1f} ms")
    operator.join()
    assert operator.exitcode == 0


def soak(rig: Rig, readers: Readers, rate: float, minutes: int) -> None:
    stored = rig.stored_bytes()
    for minute in range(1, minutes + 1):
        readers.run(int(60 * rate), rate)
        backlog = sum(agent["backlog"] for agent in rig.api.get("status")["agents"])
        each = (rig.stored_bytes() - stored) / (60 * rate * minute)
        print(
            f"Minute {minute}: {rig.memory_mb():.0f} MB, backlog {backlog:,}, {each:.0f} bytes stored an ad"
        )


def prepare(rig: Rig, ads: int, pages: int, *peers: Rig, booked: float = 0.0) -> Readers:
    rig.supply(range(pages))
    rig.command("import", rig.write_histories(pages, KNOWN_VISITORS))
    rig.sell(ads, pages, booked=booked)
    assert rig.api.get("inspect", agent="P2")["profiles"] == KNOWN_VISITORS
    readers = Readers([each.url for each in (rig, *peers)], rig.site, pages)
    for _ in range(2):  # the second time, there are clicks to learn from
        rig.api.post("mine")
        readers.run(1000)
    rig.drain()
    return readers


class Meter:
    """The CPU that some processes spend on the ads that it asks for."""

    def __init__(
        self, readers: Readers, cpu: Callable[[], Mapping[str, float]], rig: Rig | None = None
    ) -> None:
        self._readers, self._cpu, self._rig = readers, cpu, rig

    def start(self) -> None:
        self._counted, self._ads, self._rates = self._impressions(), 0, list[float]()
        self._before = self._cpu()

    def send(self, ads: int) -> None:
        slots = len(self._readers.slots)
        self._rates.append(slots * self._readers.run(ads // slots))
        self._ads += ads // slots * slots

    def finish(self) -> None:
        if self._rig:
            self._rig.drain()
        self._spent = Counter({name: now - self._before[name] for name, now in self._cpu().items()})
        assert not self._rig or self._impressions() == self._counted + self._ads

    def _impressions(self) -> int:
        return self._rig.api.get("report")["totals"]["impressions"] if self._rig else 0

    @property
    def rate(self) -> float:
        return float(np.mean(self._rates))

    @property
    def microseconds(self) -> float:
        return 1e6 * self._spent.total() / self._ads

    def __str__(self) -> str:
        each = ((name, 1e6 * seconds / self._ads) for name, seconds in self._spent.items())
        parts = ", ".join(f"{name} {spent:.0f}" for name, spent in each if spent >= 1)
        return f"{self.microseconds:.0f} µs an ad at {self.rate:.0f}/s ({parts})"


def compare(meters: Mapping[str, Meter], served: int) -> None:
    """Each as a multiple of the first."""
    for meter in meters.values():
        meter.start()
    for _ in range(ROUNDS):
        for meter in meters.values():
            meter.send(served // ROUNDS)
    for meter in meters.values():
        meter.finish()
    baseline = next(iter(meters.values())).microseconds
    for name, meter in meters.items():
        print(f"{name}: {meter.microseconds / baseline:.2f} times; {meter}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in (("ads", 1000), ("pages", 2000), ("served", 20_000), ("soak", 0)):
        parser.add_argument(f"--{name}", type=int, default=default)
    for name in ("latency", "viewable", "tag"):
        parser.add_argument(f"--{name}", action="store_true")
    parser.add_argument("--booked", type=float, default=0.5, help="the share of the ads in paced bookings")
    parser.add_argument("--before", type=Path, help="a checkout of an earlier release")
    options = parser.parse_args()
    with bare_server() as (site, bare), ExitStack() as stack:
        checkouts = {"Now": CHECKOUT} | ({"Before": options.before} if options.before else {})
        rigs = {name: stack.enter_context(running(site, checkout=path)) for name, path in checkouts.items()}
        readers = {
            name: prepare(rig, options.ads, options.pages, booked=options.booked)
            for name, rig in rigs.items()
        }
        baseline = Meter(Readers([site], site, SUBJECTS), lambda: {"bare handler": cpu_seconds(bare)})
        meters = {name: Meter(readers[name], rig.cpu, rig) for name, rig in rigs.items()}
        for name, each in readers.items():
            each.reports_viewability = options.viewable or options.tag
            if options.tag:
                each.slots, each.batches = ["top", "side", "end"], name == "Now"
        for consents in (False, True):
            for each in readers.values():
                each.consents = consents
            print(f"{options.ads:,} ads, {options.booked:.0%} booked, {'with' if consents else 'no'} consent")
            compare({"Bare": baseline} | meters, options.served)
        for name, rig in rigs.items():
            after_mb = rig.memory_mb()
            time.sleep(SETTLING_S)
            print(
                f"{name}: {after_mb:.0f} MB after the run, and {rig.memory_mb():.0f} MB {SETTLING_S} s later"
            )
            if options.latency:
                latency(rig, readers[name], meters[name].rate / 2 / len(readers[name].slots), options)
        soak(rigs["Now"], readers["Now"], meters["Now"].rate / 2 / len(readers["Now"].slots), options.soak)


if __name__ == "__main__":
    main()
