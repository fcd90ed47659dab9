"""Three nodes in homes of their own, on a PostgreSQL and a NATS server of their own."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import psutil

from tests.support import until
from tests.support.clock import Clock
from tests.support.daemon import PROGRAM, Daemon, request
from tests.support.magazine import PATHS, campaign, subject_campaigns
from tests.support.publisher import png
from tests.support.readers import Readers
from tests.support.servers import NatsServer, PostgresServer

PNG = png(300, 250)
CPM = {"model": "cpm", "price": 10}


@contextmanager
def nodes(folder, database, broker, site, *agents, program=None, clock=None):
    """They start together on an empty database. Only the first is told of the site."""
    options = "--database", database, "--broker", broker
    daemons = [
        Daemon(
            folder / f"node{n}",
            None if n else site,
            f'[cluster]\nnode = "node{n}"',
            (*options, "--agents", some),
            program=program,
            clock=clock,
        )
        for n, some in enumerate(agents)
    ]
    with ExitStack() as stack, ThreadPoolExecutor() as pool:
        list(pool.map(stack.enter_context, daemons))
        until(lambda: len(daemons[0].api.get("status")["nodes"]) == len(daemons))
        yield daemons


def agent(daemon, name):
    return next(each for each in daemon.api.get("status")["agents"] if each["name"] == name)


def burst(calls, *daemons):
    """How many ads so many calls get, 32 at a time. Each impression goes to the next of the daemons."""

    def show(number):
        if ad := daemons[number % len(daemons)].ad():
            daemons[(number + 1) % len(daemons)].get(ad["impression_url"])
        return bool(ad)

    with ThreadPoolExecutor(32) as pool:
        return sum(pool.map(show, range(calls)))


def test_three_nodes_lose_and_double_nothing_while_nodes_and_servers_die(tmp_path):
    everywhere = "M,R,P1,P2"
    with (
        PostgresServer() as postgres,
        NatsServer() as nats,
        nodes(tmp_path, postgres.url(postgres.new_database()), nats.url, None, *[everywhere] * 3) as daemons,
    ):
        daemons[0].apply(
            campaign("capped", pricing=CPM, budget={"total": 3}, priority=1000),
            campaign("open", pricing={"model": "cpc", "price": 0.25}),
            campaign("free", tier="house"),
        )
        with Readers(*daemons, clicking=True).reading(6) as readers:

            def goes_on(impressions=60):
                enough = len(readers.impressions) + impressions
                until(lambda: len(readers.impressions) >= enough, timeout=60)

            goes_on()
            miner = until(lambda: agent(daemons[0], "P1")["node"])
            victim = daemons[int(miner[-1])]
            watcher = next(daemon for daemon in daemons if daemon is not victim)
            victim.kill_everything()
            until(
                lambda: (now := agent(watcher, "P1"))["state"] == "running" and now["node"] != miner,
                timeout=15,
            )
            goes_on()

            nats.crash()
            until(lambda: any("broker" in problem for problem in watcher.api.get("status")["problems"]))
            goes_on()
            victim.start()
            nats.start()

            pending = watcher.ad()
            postgres.crash()
            for daemon in daemons:
                until(lambda daemon=daemon: daemon.ad()["campaign"] == "free")
                assert daemon.get(pending["impression_url"]).status == 503
            assert len(watcher.api.get("status")["nodes"]) == 3
            postgres.start()
            goes_on(300)
            until(lambda: watcher.totals("capped")["impressions"] == 300, timeout=60)

        def settled():
            status = watcher.api.get("status")
            states = {each["state"] for each in status["agents"] if each["name"] in everywhere.split(",")}
            return states == {"running"} and not status["problems"] and not agent(watcher, "P1")["backlog"]

        until(settled)
        totals, shown = watcher.totals(), Counter(ad["campaign"] for ad in readers.shown)
        assert (totals["impressions"], totals["clicks"]) == (len(readers.impressions), len(readers.clicks))
        assert watcher.totals("capped")["spend"] == 3
        assert 300 <= shown["capped"] <= 310
        active = [
            p["name"]
            for n in watcher.api.get("status")["nodes"]
            for p in n["processes"]
            if p["state"] == "running"
        ]
        assert Counter(active) == {"admin": 3, "M": 3, "R": 1, "P1": 1, "P2": 1}


def test_nodes_share_one_site_its_models_images_visitors_and_rules(tmp_path, postgres_server, site):
    url = postgres_server.url(postgres_server.new_database())
    miners = "W1,W2,W3,C,P1,P2,D1,D2,D3,R"
    program = ["env", "-i", "OPENBLAS_NUM_THREADS=4", *PROGRAM]  # the command replaces its first variable
    with (
        NatsServer() as nats,
        # Only a new interpreter has the passwords in its command line, which must not stay there.
        nodes(tmp_path, url, nats.url, site.url, miners, "M", "M", program=program) as (back, *servers),
    ):
        for server in servers:
            server.site = site.url
            if not server.api.get("status")["sites"]:  # it was up before the first node said so
                assert any("Restart it" in problem for problem in server.api.get("status")["problems"])
                server.stop()
                server.site = None
                server.start().site = site.url
        first, second = servers

        # Models and images.
        image = back.api.post("images", name="logo.png", data=PNG)["image"]
        first.apply(*subject_campaigns())
        assert second.learn()["topics"] > 1
        assert [server.ad(PATHS["cycling"][0])["campaign"] for server in servers] == ["cycling"] * 2
        assert request(f"{second.url}/v1/images/{image}").body == PNG

        # A token counts once, anywhere.
        ad = first.ad()
        assert [node.get(ad["impression_url"]).outcome for node in (second, first)] == [
            "counted",
            "duplicate",
        ]

        # A visitor's reading follows them, until they are forgotten.
        for subject in ("astronomy", "cooking"):
            second.decide(visitor=subject)  # so that its memory of them is behind
            for path in PATHS[subject][:4]:
                first.decide(path, visitor=subject)
            back.totals()  # which has each M store what is waiting
            assert second.ad("/unread", visitor=subject)["campaign"] == subject
        for path in PATHS["astronomy"][:4]:
            first.get(first.ad(path, visitor="ann")["impression_url"])
        second.ad(PATHS["astronomy"][4], visitor="ann")
        assert len(back.api.post("visitor/export", visitor="ann")["page_views"]) == 5
        assert request(f"{first.url}/v1/forget", {"visitor": "ann"}).status == 200
        second.get(second.ad(visitor="ann")["impression_url"])
        assert len(back.api.post("visitor/export", visitor="ann")["page_views"]) == 1

        # So do caps, and a page view.
        back.apply(campaign("twice", caps={"per_session": 2}), campaign("once", caps={"per_day": 1}))
        seen = []
        for asked, told in [servers, servers[::-1]] * 3:
            if ad := asked.ad(visitor="bob"):
                seen.append(ad["campaign"])
                assert told.get(ad["impression_url"]).outcome == "counted"
        assert sorted(seen) == ["once", "twice", "twice"]
        begun = first.decide()
        continued = second.decide(page_view=begun["page_view"])
        assert {answer["slots"][0]["ad"]["campaign"] for answer in (begun, continued)} == {"once", "twice"}
        assert first.ad(page_view=continued["page_view"]) is None

        # An instance that gets no calls leaves the whole of a goal to the other.
        back.apply(campaign("booked", pricing=CPM, goal={"impressions": 40}))
        assert first.show()
        for _ in range(39):
            until(second.show)
        assert [server.ad() for server in servers] == [None, None]

        # A burst, which is over before the leases' next turn to be renewed, fills a goal.
        back.apply(campaign("rushed", pricing=CPM, goal={"impressions": 200}))
        assert 200 <= burst(2000, *servers) <= 210
        assert back.totals("rushed")["impressions"] == 200

        # A pause and a restart reach every instance.
        back.apply(campaign("free"))
        back.json("agent", "pause", "M")
        assert [server.ad() for server in servers] == [None, None]
        back.json("agent", "resume", "M")
        back.json("agent", "restart", "M")
        assert all(server.ad() and server.processes()["M"]["restarts"] == 1 for server in servers)

        shown = second.run("status").stdout
        assert all(f"node{number}" in shown for number in range(3))
        for daemon in (back, *servers):
            supervisor = psutil.Process(daemon.pid)
            lines = [" ".join(each.cmdline()) for each in (supervisor, *supervisor.children())]
            assert "s3cr3t" not in str([shown, daemon.json("status"), lines, daemon.stored_bytes()])


def test_two_nodes_deliver_a_booking_in_full_beside_a_dearer_campaign(tmp_path, postgres_server):
    url, clock = postgres_server.url(postgres_server.new_database()), Clock(tmp_path)
    clock.set("2027-03-01T23:00:00+00:00")
    with NatsServer() as nats, nodes(tmp_path, url, nats.url, None, "M,R,P1", "M", clock=clock) as daemons:
        daemons[0].apply(
            campaign("booked", pricing=CPM, goal={"impressions": 40}, end="2027-03-01"),
            campaign("dearer", pricing={"model": "cpm", "price": 40}),
        )
        by_node, so_far = Counter(), []
        for minute in range(4, 60, 4):
            clock.set(f"2027-03-01T23:{minute:02}:00+00:00")
            for daemon in daemons * 6:
                ad = until(daemon.ad)  # a node holds back until it has caught up with the clock
                assert daemon.get(ad["impression_url"]).outcome == "counted"
                by_node[daemon] += ad["campaign"] == "booked"
            so_far.append(by_node.total())
        assert so_far[-1] == daemons[0].totals("booked")["impressions"] == 40
        assert 12 < so_far[len(so_far) // 2] < 38
        assert min(by_node.values()) >= 5


def test_a_site_moves_to_postgresql_and_back_with_the_same_reports(tmp_path, postgres_server, site):
    url = postgres_server.url(postgres_server.new_database())
    daemon = Daemon(tmp_path / "home", site.url, '[billing]\ncurrency = "EUR"')

    def reports():
        by = "campaign", "ad", "day", "hour", "site", "placement", "topic"
        asked = [daemon.api.get("report", by=each) for each in by]
        return asked, daemon.json("statement", "paid shop"), daemon.api.get("topics"), daemon.api.get("rules")

    with daemon:
        daemon.apply(campaign("paid", 3, pricing={"model": "cpc", "price": 0.25}), *subject_campaigns())
        daemon.learn()
        shown = [daemon.show(path, visitor=f"v{n % 5}") for n, path in enumerate(PATHS["music"] * 3)]
        assert all(request(ad["click_url"]).outcome == "counted" for ad in shown[::4])
        daemon.api.post("mine")
        before = reports()
        daemon.json("backup", tmp_path / "site.zip")

    assert "Move them first" in daemon.run("run", "--port", 0, "--admin-port", 0, "--database", url).stderr
    daemon.json("restore", tmp_path / "site.zip", "--database", url)
    daemon.options = "--database", url
    with daemon:
        assert reports() == before
        assert daemon.get(shown[0]["impression_url"]).outcome == "duplicate"
        assert daemon.show(PATHS["music"][0], visitor="v0")
        assert daemon.totals()["impressions"] == len(shown) + 1
        elsewhere = Daemon(tmp_path / "elsewhere")
        assert "in use" in elsewhere.run("restore", tmp_path / "site.zip", "--database", url).stderr
        after = reports()
        daemon.json("backup", tmp_path / "again.zip", "--database", url)

    elsewhere.json("restore", tmp_path / "again.zip")
    with (daemon := elsewhere):
        assert reports() == after


def test_workers_share_a_port_and_a_goal_on_sqlite(tmp_path):
    with Daemon(tmp_path, options=("--workers", 3)) as daemon:
        daemon.apply(campaign("booked", pricing=CPM, goal={"impressions": 200}, caps={"per_session": 2}))
        with Readers(daemon, clicking=False).reading(12) as readers:
            until(lambda: len(readers.impressions) >= 200, timeout=60)
        assert (daemon.totals()["impressions"], daemon.totals()["spend"]) == (200, 2)
        assert len(readers.shown) <= 205
        assert "M, M.2, M.3" in daemon.run("status").stdout

        # A burst outruns the renewals of the leases.
        daemon.apply(campaign("rushed", pricing=CPM, goal={"impressions": 200}))
        assert 200 <= burst(2000, daemon) <= 210
        assert daemon.totals("rushed")["impressions"] == 200
