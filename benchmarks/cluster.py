"""CPU for each served ad on two nodes, with PostgreSQL and NATS counted in, against that on one machine.

python -m benchmarks.cluster [--served 20000]     # starts both servers itself, with TLS
"""

import argparse
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import psycopg

from benchmarks.rig import Rig, bare_server, running
from benchmarks.serving import CONNECTIONS, Readers, cost, prepare
from tests.support.servers import NatsServer, PostgresServer

ADS, PAGES = 1000, 2000

_TURN_IS_TAKEN = """
    SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND granted
    AND (classid::bigint << 32 | objid::bigint) = hashtextextended('public.write', 0)
"""


def write_lock(url: str, readers: Readers, served: int) -> None:
    """More readers make larger commits, which shows how much of a turn is spent for each ad."""
    for connections in (*CONNECTIONS, 450):
        samples, done = [], threading.Event()

        def sample(samples: list[int] = samples, done: threading.Event = done) -> None:
            with psycopg.connect(url, autocommit=True) as connection:
                while not done.wait(0.01):
                    samples.extend(connection.execute(_TURN_IS_TAKEN).fetchone() or ())

        threading.Thread(target=sample).start()
        rate = readers.run(served, connections=connections)
        done.set()
        share = sum(samples) / len(samples)
        each = f"{1e6 * share / rate:.0f} µs an ad"
        print(
            f"{connections} connections, {rate:.0f}/s: the write lock is held {share:.0%} of the time, {each}"
        )


def rule_changes(rig: Rig, readers: Readers, rate: float) -> None:
    took = []
    with ThreadPoolExecutor(1) as pool:
        load = pool.submit(readers.run, int(15 * rate), rate)
        while not load.done():
            began = time.monotonic()
            rig.sell(ADS, PAGES, 0.31 + len(took) / 100)  # returns once every M serves it
            took.append(time.monotonic() - began)
            time.sleep(1)
        load.result()
    print(f"{len(took)} rule changes at {rate:.0f}/s: at every M in {min(took):.1f} to {max(took):.1f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--served", type=int, default=20_000)
    served = parser.parse_args().served
    with bare_server() as (site, bare):
        with running(site) as rig:
            print("One machine")
            readers = prepare(rig, ADS, PAGES)
            alone = [cost(rig, readers, bare, served, each, rig.cpu) for each in CONNECTIONS]
        with PostgresServer() as postgres, NatsServer() as nats:
            url = postgres.url(postgres.new_database())
            options = "--database", url, "--broker", nats.url
            with running(site, *options) as first, running(site, *options) as second:

                def cpu() -> dict[str, float]:
                    nodes = Counter(first.cpu()) + Counter(second.cpu())
                    return nodes | Counter(PostgreSQL=postgres.cpu_seconds(), NATS=nats.cpu_seconds())

                print("Two nodes")
                readers = prepare(first, ADS, PAGES, second)
                for connections, single in zip(CONNECTIONS, alone, strict=True):
                    shared = cost(first, readers, bare, served, connections, cpu)
                    print(f"  Ratio to one machine: {shared.microseconds / single.microseconds:.2f}")
                rule_changes(first, readers, shared.rate / 2)
                write_lock(url, readers, served // 4)


if __name__ == "__main__":
    main()
