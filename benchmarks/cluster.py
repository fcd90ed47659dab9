"""CPU for each served ad on some nodes, with PostgreSQL and NATS counted in, against that on one machine.

python -m benchmarks.cluster [--nodes 2] [--served 20000]     # starts both servers itself, with TLS
"""

import argparse
import random
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack, closing

import psycopg

from agents.monitor.requests import Client
from agents.monitor.tracking import counting
from agents.monitor.tracking.counting import Beacon
from agents.monitor.tracking.sketches import SKETCHES
from benchmarks.rig import Rig, bare_server, running
from benchmarks.serving import VIEWS_A_VISITOR, Meter, Readers, compare, prepare
from core.billing.tokens import WORKER_IDS, Serials, TrackingToken
from core.common.events import AdEvent, Kind, PageView
from core.common.settings import BillingSettings
from core.reporting.tallies import no_tallies
from storage.billing import billing_terms
from storage.db.engines.postgres import COUNTING, MINING, Postgres
from storage.events import ad_events, page_views
from storage.visitors import visitors
from tests.support.servers import NatsServer, PostgresServer

ADS, PAGES, BULK = 1000, 2000, 1000

_IS_TAKEN = """
    SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND granted
    AND (classid::bigint << 32 | objid::bigint) = hashtextextended('public' || %s, 0)
"""


def commit_in_bulk(url: str, ads: int) -> None:
    """As M does when it has long waited for its turn, but with no requests to share the interpreter with."""
    rng, counter = random.Random(0), counting.Counter(BillingSettings(), SKETCHES)
    SKETCHES.renew_keys()
    serials = Serials(rng, WORKER_IDS - 1)

    def again(event: AdEvent, visitor: int, now: float) -> Beacon:
        cell = event.site, event.placement, event.topic, event.pattern
        token = TrackingToken(
            serials.next(now), now, event.terms_id, event.page, visitor, *cell, False, event.evidence
        )
        return Beacon(Kind.IMPRESSION, token, terms[event.terms_id], Client(str(visitor)))

    with closing(Postgres(url)) as database:
        with database.read() as connection:
            served = ad_events.LOG.read(connection, 0, BULK)[0]
            terms = billing_terms.by_id(connection)
        for _ in range(ads // BULK):
            now, who = time.time(), [visitors.new_surrogate() for _ in range(BULK // VIEWS_A_VISITOR)]
            views = [PageView(now, event.page, rng.choice(who), consented=True) for event in served]
            beacons = [again(event, view.visitor, now) for event, view in zip(served, views, strict=True)]
            with database.counting() as connection:
                visitors.enrol(connection, {id: id for id in who}, now)
                visitors.existing(connection, who)
                page_views.append(connection, views, now)
                assert not any(counter.count(connection, beacons, no_tallies(), now).verdicts)
            time.sleep(0.1)


def write_lock(rig: Rig, url: str, ads: int) -> None:
    """How long each lock is held for an ad."""
    held_s = {COUNTING: 0.0, MINING: 0.0}
    with ProcessPoolExecutor(1) as writer, ThreadPoolExecutor(1) as waiter:
        writing = writer.submit(commit_in_bulk, url, ads)
        done = waiter.submit(lambda: (writing.result(), rig.drain()))
        with psycopg.connect(url, autocommit=True) as connection:
            while not done.done():
                began = time.monotonic()
                time.sleep(0.005)
                taken = [lock for lock in held_s if connection.execute(_IS_TAKEN, [lock]).fetchone() == (1,)]
                for lock in taken:
                    held_s[lock] += time.monotonic() - began
        done.result()
    for name, lock in (("counting", COUNTING), ("mining", MINING)):
        print(f"In commits of {BULK:,} ads, the {name} lock is held {1e6 * held_s[lock] / ads:.0f} µs an ad")


def rule_changes(rig: Rig, readers: Readers, rate: float) -> None:
    took = []
    with ThreadPoolExecutor(1) as pool:
        load = pool.submit(readers.run, int(15 * rate), rate)
        while not load.done():
            began = time.monotonic()
            rig.sell(ADS, PAGES, (31 + len(took)) / 100)  # returns once every M serves it
            took.append(time.monotonic() - began)
            time.sleep(1)
        load.result()
    print(f"{len(took)} rule changes at {rate:.0f}/s: at every M in {min(took):.1f} to {max(took):.1f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--served", type=int, default=20_000)
    parser.add_argument("--nodes", type=int, default=2)
    given = parser.parse_args()
    served = given.served
    with bare_server() as (site, _), PostgresServer() as postgres, NatsServer() as nats:
        url = postgres.url(postgres.new_database())
        options = "--database", url, "--broker", nats.url
        with running(site) as alone, ExitStack() as stack:
            first, *peers = nodes = [stack.enter_context(running(site, *options)) for _ in range(given.nodes)]

            def cpu() -> dict[str, float]:
                servers = Counter(PostgreSQL=postgres.cpu_seconds(), NATS=nats.cpu_seconds())
                for node in nodes:
                    servers.update(node.cpu())
                return servers

            one_machine = Meter(prepare(alone, ADS, PAGES), alone.cpu, alone)
            readers = prepare(first, ADS, PAGES, *peers)
            compare({"One machine": one_machine, "The nodes": (meter := Meter(readers, cpu, first))}, served)
            rule_changes(first, readers, meter.rate / 2)
            write_lock(first, url, served)


if __name__ == "__main__":
    main()
