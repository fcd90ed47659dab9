import os
import random
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from tests.support import BROWSER, until
from tests.support.daemon import Daemon, request
from tests.support.magazine import PATHS, campaign
from tests.support.readers import Readers


def test_a_goal_of_100_bills_exactly_100_through_a_crash(tmp_path):
    with Daemon(tmp_path) as daemon:
        daemon.apply(campaign("booked", pricing={"model": "cpm", "price": 10}, goal={"impressions": 100}))
        with Readers(daemon, clicking=False).reading(32) as readers:
            until(lambda: len(readers.impressions) >= 40, interval=0.001)
            daemon.kill("M")
            until(lambda: len(readers.impressions) >= 100, timeout=60)
        totals = daemon.totals()
        assert (totals["impressions"], totals["spend"]) == (100, 1)
        assert len(readers.shown) <= 105
        assert daemon.ad() is None


def test_fifty_kills_under_load_lose_nothing_acknowledged_and_double_nothing(tmp_path):
    rng = random.Random(3)
    with Daemon(tmp_path) as daemon:
        daemon.apply(campaign("storm", pricing={"model": "cpc", "price": 0.25}))
        victims = [*daemon.processes(), *["M"] * 8, *["P1"] * 4, "supervisor", "everything"]
        victims += rng.choices(list(daemon.processes()), k=50 - len(victims))
        with Readers(daemon, clicking=True).reading(4) as readers:
            for victim in rng.sample(victims, 50):
                enough = len(readers.impressions) + rng.randint(1, 20)
                until(lambda enough=enough: len(readers.impressions) >= enough, interval=0.001)
                if victim == "supervisor":
                    os.kill(daemon.pid, signal.SIGKILL)
                elif victim == "everything":
                    daemon.kill_everything()
                daemon.start() if victim in ("supervisor", "everything") else daemon.kill(victim)
        daemon.api.post("mine")
        totals = daemon.totals()
        assert (totals["impressions"], totals["clicks"]) == (len(readers.impressions), len(readers.clicks))
        assert totals["spend"] == daemon.json("statement", "storm shop")["total"] == len(readers.clicks) / 4


def test_kills_in_the_middle_of_an_import_and_mining_leave_the_same_counts(tmp_path, site):
    paths = [path for subject in PATHS.values() for path in subject]
    lines = (
        f"198.18.{n // 800}.{n // 4 % 200} - - [{time.strftime('%d/%b/%Y:%T', time.gmtime(1e9 + n))} +0000] "
        f'"GET {paths[n % len(paths)]} HTTP/1.1" 200 5 "-" "{BROWSER}"\n'
        for n in range(60_000)
    )
    (tmp_path / "access.log").write_text("".join(lines))
    with Daemon(tmp_path / "home", site.url) as daemon, ThreadPoolExecutor(1) as pool:
        daemon.apply(campaign("steady"))
        importing = pool.submit(daemon.json, "import", tmp_path / "access.log")
        until(lambda: daemon.api.get("inspect", agent="C")["records"])
        for victim in ("C", "broker", "P2", "admin", "C", "W1", "W2", "W3", "D2", "D1", "P1", "R"):
            daemon.kill(victim)
            assert daemon.ad()
        assert importing.result()["records"] == 60_000
        assert daemon.learn()["pages"] >= len(paths) + 1
        assert daemon.json("inspect", "P2")["sessions"] == 15_000


@pytest.mark.skipif(not hasattr(psutil, "RLIMIT_FSIZE"), reason="only Linux can limit another process")
def test_when_nothing_can_be_written_only_free_ads_serve_and_nothing_is_acknowledged(tmp_path):
    with Daemon(tmp_path) as daemon:
        daemon.apply(campaign("paid", pricing={"model": "cpi", "price": 1}), campaign("free", tier="house"))
        seen, pending = daemon.show(), daemon.ad()
        monitor = psutil.Process(daemon.processes()["M"]["pid"])
        monitor.rlimit(psutil.RLIMIT_FSIZE, (0, psutil.RLIM_INFINITY))

        assert request(pending["impression_url"]).status == 503
        clicks = [request(seen["click_url"], address="198.19.9.9") for _ in range(5)]
        assert {(click.status, click.outcome) for click in clicks} == {(302, "not_stored")}
        assert {daemon.ad()["campaign"] for _ in range(20)} == {"free"}
        [problem] = until(lambda: daemon.api.get("status")["problems"])
        assert "Only free ads are served" in problem
        assert daemon.ad()["campaign"] == "free"

        monitor.rlimit(psutil.RLIMIT_FSIZE, (psutil.RLIM_INFINITY, psutil.RLIM_INFINITY))
        until(lambda: daemon.ad()["campaign"] == "paid")
        assert request(pending["impression_url"]).outcome == "counted"
        assert (daemon.totals()["spend"], daemon.totals()["clicks"]) == (2, 1)
        assert request(seen["click_url"]).outcome == "duplicate"
