"""Steady load that keeps a record of what was acknowledged."""

import http.client
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from tests.support import until

DROPPED = (OSError, http.client.HTTPException)


class Readers:
    """Connections that ask for ads and fire their beacons, repeating each beacon until it is answered.

    Each request goes to any of the daemons, as through a load balancer.
    """

    def __init__(self, *daemons, clicking):
        self.daemons, self.clicking, self.rng = daemons, clicking, random.Random(0)
        self.shown, self.impressions, self.clicks = [], [], []
        self.done = threading.Event()

    def _fire(self, url, counted):
        def answered():
            try:
                response = self.rng.choice(self.daemons).get(url)
            except DROPPED:
                return None
            return response.status != 503 and response.outcome != "not_stored" and response.outcome

        if until(answered, timeout=90) in ("counted", "duplicate"):  # a duplicate: the first answer was lost
            counted.append(url)

    def _read(self, reader):
        for view in range(20_000):
            try:
                ad = self.rng.choice(self.daemons).ad(visitor=f"{reader}-{view // 5}")
            except DROPPED:
                ad = None
            if ad:
                self.shown.append(ad)
                self._fire(ad["impression_url"], self.impressions)
                if self.clicking and view % 5 == 0:
                    self._fire(ad["click_url"], self.clicks)
            if self.done.wait(0.01 if ad else 0.1):
                return

    @contextmanager
    def reading(self, connections):
        with ThreadPoolExecutor(connections) as pool:
            readers = [pool.submit(self._read, reader) for reader in range(connections)]
            try:
                yield self
            finally:
                self.done.set()
            for reader in readers:
                reader.result()
