"""An operator keeps control, and erasures hold, while brokers, clocks, nodes and databases go wrong."""

import signal
import tarfile
from contextlib import contextmanager

import psutil
import pytest

from console.cli.client import AdminClient
from core.common.errors import UserError
from core.learning.model import FEATURES
from storage.db import home_copies, keys
from storage.db.engines.sqlite import Sqlite
from storage.visitors import forgetting
from tests.support import FIXTURES, until
from tests.support.clock import Clock
from tests.support.daemon import Daemon, request
from tests.support.dashboard import Dashboard
from tests.support.magazine import PATHS, campaign
from tests.support.servers import NatsServer, PostgresServer

SITE = "https://example.org"
FEW = "--agents", "M,R,P1"


@contextmanager
def frozen(*pids):
    processes = [psutil.Process(pid) for pid in pids]
    for process in processes:
        process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        for process in processes:
            process.send_signal(signal.SIGCONT)


def frozen_node(daemon):
    return frozen(daemon.pid, *(child.pid for child in psutil.Process(daemon.pid).children()))


def node(folder, name, url, broker, agents, settings="", **options):
    words = "--database", url, "--broker", broker.url, "--agents", agents
    return Daemon(folder / name, settings=f'{settings}\n[cluster]\nnode = "{name}"', options=words, **options)


def views(daemon, visitor):
    return len(daemon.api.post("visitor/export", visitor=visitor)["page_views"])


def changes(daemon, action):
    return [each["details"] for each in daemon.api.get("audit")["changes"] if each["action"] == action]


def problems(daemon):
    return " ".join(daemon.api.get("status")["problems"])


def steer(daemon, server):
    """Each change holds at `server` by the time that `daemon` answers."""
    assert daemon.apply(campaign("steered"))["warnings"] == []
    assert server.show(visitor="ann")["campaign"] == "steered"
    daemon.json("rules", "pause", "steered")
    assert server.ad() is None
    daemon.api.post("rules/pause", campaign="steered", paused=False)
    assert daemon.json("agent", "pause", "M")["warnings"] == []
    assert server.ad() is None
    assert changes(daemon, "agent/pause") == [{"agent": "M", "paused": True}]
    daemon.api.post("agent/pause", agent="M", paused=False)
    assert server.ad()
    assert daemon.json("visitor", "forget", "ann")["was_known"]
    assert views(daemon, "ann") == 0


def test_one_machine_is_steered_while_its_broker_hangs(tmp_path):
    with Daemon(tmp_path, options=FEW) as daemon, frozen(daemon.processes()["broker"]["pid"]):
        daemon.apply(campaign("steered"))
        daemon.api.post("rules/pause", campaign="steered", paused=True)
        assert daemon.ad() is None
        assert daemon.processes()["broker"]["restarts"] == 0


def test_nodes_are_steered_without_a_broker_and_say_what_is_wrong(tmp_path):
    clock = Clock(tmp_path)
    clock.step(60)
    with PostgresServer("fsync=off") as postgres, NatsServer() as nats, NatsServer() as other:
        url = postgres.url(postgres.new_database())
        first, second = (
            node(tmp_path, "a", url, nats, "M,R"),
            node(tmp_path, "b", url, other, "M", clock=clock),
        )
        with first, second:
            until(lambda: "The clock of the node b is 60 s ahead of that of a" in problems(first))
            assert [each["state"] for each in first.api.get("status")["nodes"]] == ["running"] * 2
            clock.step(-60)
            nats.crash()
            until(lambda: "clock" not in problems(first) and "broker" in problems(first))
            steer(first, second)
            first.api.post("agent/restart", agent="R")
            assert first.processes()["R"]["restarts"] == 1
            assert f"its broker is tls://127.0.0.1:{nats.port}" in until(lambda: problems(second))

            assert second.get("/healthz").status == 200
            postgres.crash()
            until(lambda: second.get("/healthz").status == 503)
            assert second.get("/livez").status == 200
            assert second.ad()
            postgres.start()
            until(lambda: second.get("/healthz").json == {"status": "ok"})


def test_a_frozen_node_stops_a_restore_and_catches_up_before_it_serves(tmp_path, postgres_server):
    name, file = postgres_server.new_database(), tmp_path / "site.zip"
    url, price = postgres_server.url(name), {"model": "cpi", "price": 1}
    with NatsServer() as nats:
        first, second = node(tmp_path, "a", url, nats, "R"), node(tmp_path, "b", url, nats, "M")
        with first, second:
            first.apply(campaign("saved", pricing=price))
            first.json("backup", file, "--database", url)
            with frozen_node(second):
                first.apply(campaign("vanishing", pricing=price))  # returns once b has fallen silent
            assert second.ad()["campaign"] == "vanishing"

            with frozen_node(second):
                until(lambda: "b has been silent" in problems(first))
                first.stop()
                assert "Stop these nodes: b." in first.run("restore", file, "--database", url).stderr
                sessions = f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '{name}'"
                postgres_server.execute(sessions)  # as when it has been cut off
                first.json("restore", file, "--database", url)
                assert first.start().apply(campaign("successor", pricing=price))["version"] == 2

            def served():
                try:
                    return second.ad()
                except OSError:  # M is being replaced
                    return None

            assert until(served)["campaign"] == "successor"


def test_shared_settings_change_only_on_purpose_and_survive_a_restore_with_the_grants(
    tmp_path, postgres_server
):
    url, empty = (postgres_server.url(postgres_server.new_database()) for _ in range(2))
    file, theirs = tmp_path / "site.zip", 'sites = ["https://other.example"]\n[billing]\ncurrency = "EUR"'
    with NatsServer() as nats:
        first = node(tmp_path, "a", url, nats, "M,R", f'sites = ["{SITE}"]\n[privacy]\nconsent = "opt_out"')
        second = node(tmp_path, "b", url, nats, "M", theirs)
        with first:
            first.apply(campaign("kept"))
            first.show(visitor="ann")
            with second:
                assert second.api.get("status")["sites"] == [SITE]
                assert second.api.get("report")["currency"] == "USD"
                assert changes(first, "settings") == []
                kept, gone = (second.api.post("tokens/create", name=n)["token"] for n in ("kept", "gone"))
                second.home.settings_file.write_text(
                    '[privacy]\nconsent = "opt_in"\nsensitive_urls = ["/m/*"]'
                )
                made = second.json("share-settings", "--database", url)["changes"]
                assert made["privacy.sensitive_urls"] == {"from": [], "to": ["/m/*"]}
                assert changes(first, "settings") == [made]
                first.json("backup", file, "--database", url)
                second.api.post("tokens/revoke", name="gone")
                assert request(f"{second.url}/v1/forget", {"visitor": "ann"}).status == 200
        postgres_server.execute(f"DROP DATABASE {url.partition('?')[0].rpartition('/')[2]} WITH (FORCE)")

        assert first.json("restore", file, "--database", empty)["settings_file"] == made
        first.options = "--database", empty, *first.options[2:]
        with first:
            assert AdminClient(first.admin_url, kept).get("status")["sites"] == [SITE]
            with pytest.raises(UserError, match="revoked"):
                AdminClient(first.admin_url, gone).get("status")
            assert views(first, "ann") == 0
            asked = ("/a", True), ("/m/a", True), ("/a", None)
            modes = [first.decide(path, visitor="bob", consent=consent)["mode"] for path, consent in asked]
            assert modes == ["personalised", "contextual", "contextual"]
            assert (changes(first, "settings"), len(changes(first, "restore"))) == ([made], 1)

    used = Daemon(tmp_path / "used", settings=theirs)
    assert used.json("restore", file)["settings_file"]["privacy.sensitive_urls"]["to"] == ["/m/*"]
    assert 'currency = "USD"' in used.home.settings_file.read_text()


def test_erasure_outlasts_a_stepped_clock_and_a_ruined_database(tmp_path):
    clock, file = Clock(tmp_path), tmp_path / "site.zip"
    people = "by command", "by browser", "came back", "twice", "stays"
    with Daemon(tmp_path / "home", options=FEW, clock=clock) as daemon:
        for person in ("came back", "twice"):
            daemon.decide(visitor=person)
            daemon.api.post("visitor/forget", visitor=person)
        for person in people:
            daemon.decide(visitor=person)
        assert [views(daemon, person) for person in people] == [1] * 5
        daemon.json("backup", file)
        clock.step(-120)
        for person in ("by command", "twice"):
            daemon.api.post("visitor/forget", visitor=person)
        assert request(f"{daemon.url}/v1/forget", {"visitor": "by browser"}).status == 200
        assert [views(daemon, person) for person in people] == [0, 0, 1, 0, 1]
        daemon.kill_everything()
    for each in daemon.home.path.glob("central.db*"):
        each.write_bytes(b"ruined" * 1000)
    assert [loss["what"] for loss in daemon.json("restore", file)["lost"]] == ["ledger"]
    with daemon:
        assert [views(daemon, person) for person in people] == [0, 0, 1, 0, 1]


def test_the_erasures_of_a_released_home_outlive_its_database(tmp_path):
    with tarfile.open(min(FIXTURES.glob("releases/*/home.tar.xz"))) as archive:
        archive.extractall(tmp_path)
    with Daemon(tmp_path, options=("--agents", "R")), Sqlite(tmp_path).read() as connection:
        erased, key = forgetting.requests(connection), keys.hashing_key(connection)
        assert until(lambda: home_copies.erasures(tmp_path, key)) == erased


def test_no_part_of_a_password_is_echoed(tmp_path):
    url = "postgresql://127.0.0.1:1/site?password=s3&cr3t"
    refused = Daemon(tmp_path).run("backup", tmp_path / "site.zip", "--database", url)
    assert "%26" in refused.stderr
    assert "cr3t" not in refused.stdout + refused.stderr


def test_a_rollback_whose_preview_is_stale_is_refused(daemon):
    dashboard, first = Dashboard(daemon), daemon.apply(campaign("previewed"))["version"]
    latest = daemon.apply(campaign("previewed", priority=7))["version"]
    preview = dashboard.get("/history/version", version=first, since=latest)
    daemon.apply(campaign("previewed", priority=7), campaign("meanwhile"))
    assert "changed since the preview" in dashboard.press(preview, "Roll back now").text
    assert len(daemon.api.get("rules")["campaigns"]) == 2

    preview = dashboard.get("/history/version", version=first, since=latest)
    assert "meanwhile" in preview.text
    dashboard.press(preview, "Roll back now")
    assert len(daemon.api.get("rules")["campaigns"]) == 1


def test_an_export_has_each_ad_events_placement_topic_and_features(daemon):
    daemon.apply(campaign("exported"))
    daemon.show(PATHS["music"][0], visitor="curious", slots=[{"id": "a", "placement": "top"}])
    [event] = daemon.json("visitor", "export", "curious")["ad_events"]
    [topic] = (each for each in daemon.api.get("topics")["topics"] if each["id"] == event["topic"])
    assert (event["placement"], event["topic_keywords"][0]) == ("top", topic["keywords"][0])
    assert list(event["features"]) == list(FEATURES)
    assert 0 < event["predicted_click_rate"] < 1
    assert "predicted" in daemon.run("visitor", "export", "curious").stdout
