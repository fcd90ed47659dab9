import os
import signal
import socket
import stat
import subprocess

import psutil

from console.daemon import settings_file
from core.common.connection_urls import without_secrets
from storage.admin import site_settings
from tests.support import until
from tests.support.daemon import PROGRAM, Daemon, command, request
from tests.support.magazine import PATHS, campaign
from tests.support.site import FakeSite

AGENTS = {"P1", "P2", "D1", "D2", "M", "C", "W1", "W2", "W3", "R"}


def error(result):
    assert result.returncode == 1
    assert "Traceback" not in result.stderr
    return result.stderr


def test_each_agent_runs_in_a_process_of_its_own(daemon):
    agents = daemon.json("status")["agents"]
    assert {agent["name"] for agent in agents} >= AGENTS
    assert {agent["state"] for agent in agents} == {"running"}
    assert len({agent["pid"] for agent in agents}) == len(agents)
    assert {psutil.Process(agent["pid"]).ppid() for agent in agents} == {daemon.pid}


def test_only_the_owner_can_enter_the_home(daemon):
    assert stat.S_IMODE(daemon.home.path.stat().st_mode) == 0o700


def test_a_second_run_on_the_same_home_is_refused(daemon):
    assert "already running" in error(daemon.run("run", "--port", 0, "--admin-port", 0))


def test_a_port_in_use_is_named(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        result = command("run", "--home", tmp_path, "--port", 0, "--admin-port", port)
    assert f"Port {port} is already in use" in error(result)
    assert "--admin-port" in result.stderr


def test_a_command_without_a_daemon_says_how_to_start_one(tmp_path):
    assert "smarttarget run" in error(command("status", "--home", tmp_path))


def test_the_admin_api_needs_the_token(daemon):
    assert request(f"{daemon.admin_url}/api/status").status == 401
    assert "token" in error(command("status", "--server", daemon.admin_url, "--token", "wrong"))
    assert (
        command("status", "--server", daemon.admin_url, "--token", daemon.home.admin_token()).returncode == 0
    )


def test_sigterm_stores_what_is_waiting_and_ends_every_process_even_in_a_deep_home(tmp_path):
    daemon = Daemon(tmp_path / ("deep" * 20) / ("deeper" * 20))
    arguments = [*PROGRAM, "run", "--home", daemon.home.path, "--port", "0", "--admin-port", "0"]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True) as process:
        try:
            greeting = "".join(iter(process.stdout.readline, "Next:\n"))
            daemon.url = daemon.home.daemon()["public_url"]
            children = psutil.Process(process.pid).children()
            daemon.decide(visitor="last")
        finally:
            process.terminate()
        assert process.wait(30) == 0
    assert daemon.url in greeting
    assert not any(child.is_running() for child in children)
    with daemon:
        assert len(daemon.json("visitor", "export", "last")["page_views"]) == 1


def test_the_children_end_when_the_supervisor_is_killed_and_sites_last_until_they_are_deleted(tmp_path, site):
    with FakeSite() as second, Daemon(tmp_path, site.url, program=PROGRAM) as daemon:
        daemon.api.post("crawl")
        held = daemon.api.get("checklist")["pages"]
        os.kill(daemon.pid, signal.SIGKILL)
        assert daemon.home.wait_until_stopped(20)
        daemon.site = second.url
        assert daemon.start().api.get("status")["sites"] == [site.url, second.url]
        daemon.api.post("mine")
        assert daemon.api.get("checklist")["pages"] == held > 0
        daemon.stop()
        settings_file.save_sites(daemon.home.settings_file, [second.url])
        daemon.site = None
        assert daemon.start().api.get("status")["sites"] == [second.url]


def test_a_site_given_to_one_node_joins_those_in_a_shared_database(tmp_path, site, postgres, postgres_url):
    with postgres.write() as connection:
        site_settings.save(connection, {"sites": [site.url]})
    options = "--database", postgres_url, "--agents", "R"
    with FakeSite() as second:
        daemon = Daemon(tmp_path, second.url, options=options)
        daemon.home.remember({"database": without_secrets(postgres_url), "stated": {}})  # it has run there
        with daemon:
            assert daemon.api.get("status")["sites"] == [site.url, second.url]


def test_a_process_that_hangs_is_replaced_while_ads_are_served(tmp_path):
    with Daemon(tmp_path) as daemon:
        daemon.apply(campaign("steady"))
        daemon.kill("P1", signal.SIGSTOP, timeout=60)
        assert daemon.show()
        until(lambda: daemon.totals()["impressions"] == 1)


def test_the_console_pauses_resumes_and_restarts_an_agent(daemon):
    before = daemon.processes()["D2"]["pid"]
    result = daemon.run(
        "console", stdin="pause d2\nmine\nrestart D2\ninspect D2\nnonsense\nresume D2\nexit\n"
    )
    assert "Agent D2 is paused. Run: smarttarget agent resume D2" in result.stderr
    assert "No such command 'nonsense'" in result.stderr
    assert result.stdout.count("paused") == 3  # the pause outlasted the restart
    state = daemon.json("inspect", "D2")
    assert state["state"] == "running"
    assert state["pid"] != before


def test_every_agent_can_be_inspected(daemon):
    result = daemon.run("console", stdin="".join(f"inspect {name}\n" for name in AGENTS))
    assert result.stderr == ""
    assert result.stdout.count("restarts") == len(AGENTS)


def test_the_demo_learns_its_site_and_serves_simulated_visitors_away_from_real_data(tmp_path):
    real = Daemon(tmp_path / "home", settings="sites = []")
    assert real.run("demo", "--detach", "--port", 0, "--admin-port", 0).returncode == 0
    demo = Daemon(tmp_path / "home-demo")
    try:
        until(lambda: demo.json("report")["totals"]["clicks"], timeout=60, interval=0.5)
        assert len(demo.json("topics")["topics"]) >= 5
        assert "Overbooked" not in str(demo.json("status")["problems"])
        status = demo.json("status")
        demo.url, [demo.site] = status["public_url"], status["sites"]
        suited = [demo.ad(path)["campaign"].startswith(name) for name in PATHS for path in PATHS[name]]
        assert sum(suited) >= 0.8 * len(suited)
        until(lambda: demo.json("report")["totals"]["impressions"] > 900, timeout=60, interval=0.5)
        followed = []
        for n, name in enumerate([*PATHS] * 4):
            for path in PATHS[name][n // 6 :][:3]:
                demo.show(path, visitor=f"reader-{n}")
            followed.append(demo.ad("/", visitor=f"reader-{n}")["campaign"].startswith(name))
        assert sum(followed) >= 22
        sale, *weeks = demo.json("plan")["campaigns"]
        assert [each["state"] for each in weeks] == ["on_track"] * 3
        assert sum(each["delivered"] for each in weeks)  # each is due only one every few seconds
        assert "more impressions match it" in sale["cause"]
        assert not real.home.has_data
    finally:
        demo.stop()
