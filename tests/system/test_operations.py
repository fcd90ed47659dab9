"""What goes wrong around a running daemon: disks, crashes, a late P1, GeoIP files and missing packages."""

import csv
import io
import os
import signal
import sys
from urllib.parse import urlsplit

import psutil
import pytest

from tests.support import panel, until
from tests.support.daemon import Daemon, command
from tests.support.dashboard import Dashboard
from tests.support.geography import countries, maxmind_file
from tests.support.magazine import campaign

INCOMPLETE = "These figures are incomplete."


@pytest.fixture(scope="module")
def geoip_file(tmp_path_factory):
    file = tmp_path_factory.mktemp("geoip") / "countries.mmdb"
    file.write_bytes(countries("FR", "DE"))
    return file


@pytest.fixture(scope="module")
def own(tmp_path_factory, geoip_file):
    with Daemon(tmp_path_factory.mktemp("home"), settings=f'[server]\ngeoip_file = "{geoip_file}"') as daemon:
        yield daemon


def country(daemon, header=None):
    """Of a new reader, whose address is in the upper half."""
    ad = daemon.ad(headers={"CF-IPCountry": header} if header else None)
    return ad and ad["campaign"]


def apply_countries(daemon):
    daemon.apply(*(campaign(code, target={"countries": [code]}) for code in ("AT", "DE", "PL")))


def test_the_file_gives_the_country_when_the_header_names_none(own):
    apply_countries(own)
    found = [country(own, header) for header in ("at", None, "XX", "xx", "T1", "unknown")]
    assert found == ["AT", "DE", "DE", "DE", "DE", "DE"]


def test_the_geoip_file_can_be_overwritten_in_place(own, geoip_file):
    apply_countries(own)
    pid = own.processes()["M"]["pid"]
    geoip_file.write_bytes(b"")
    assert (country(own), own.processes()["M"]["pid"]) == ("DE", pid)
    own.api.post("agent/restart", agent="M")
    assert country(own) == "DE"
    assert "is not a whole MaxMind database" in own.home.log_file.read_text()
    geoip_file.write_bytes(countries("FR", "PL"))
    own.api.post("agent/restart", agent="M")
    assert country(own) == "PL"
    geoip_file.write_bytes(countries("FR", "DE"))
    own.api.post("agent/restart", agent="M")


def test_a_geoip_file_without_countries_is_refused(tmp_path):
    file, record = tmp_path / "asn.mmdb", {"autonomous_system_number": (32, 7)}
    file.write_bytes(maxmind_file("GeoLite2-ASN", record, record))
    result = Daemon(tmp_path / "home", settings=f'[server]\ngeoip_file = "{file}"').run(
        "run", "--detach", "--port", 0, "--admin-port", 0
    )
    assert result.returncode == 1
    assert "(GeoLite2-ASN) names no countries" in result.stderr


def test_whatever_shows_totals_says_so_while_they_are_behind(own):
    own.apply(campaign("late"), experiment={"id": "trial", "arms": [{"id": "a"}, {"id": "b"}]})
    dashboard, link = (
        Dashboard(own),
        urlsplit(own.api.post("links/create", advertiser="late shop")["url"]).path,
    )
    pages = [link, "/", "/reports", "/campaigns/show?campaign=late", "/topics", "/experiments"]

    def check(impressions, complete):
        assert [page for page in pages if INCOMPLETE in dashboard.get(page).text] == (
            [] if complete else pages
        )
        printed = own.run("report", "--csv", "--campaign", "late")
        assert ("not in this report yet" not in printed.stderr) == complete
        files = [dashboard.get(path, format="csv", campaign="late").response for path in (link, "/reports")]
        for file in files:
            assert file.headers["X-Smarttarget-Complete"] == str(complete).lower()
            assert ("incomplete" not in file.headers["Content-Disposition"]) == complete
        for text in (printed.stdout, *(file.body.decode() for file in files)):
            assert [row["impressions"] for row in csv.DictReader(io.StringIO(text))] == [str(impressions)]

    own.show()
    assert own.totals("late")["impressions"] == 1
    own.api.post("agent/pause", agent="P1", paused=True)
    try:
        own.show()
        check(1, complete=False)
        assert own.api.get("statement", advertiser="late shop")["lines"][0]["impressions"] == 2
    finally:
        own.api.post("agent/pause", agent="P1", paused=False)
    until(lambda: own.totals("late")["impressions"] == 2)
    check(2, complete=True)


def test_repeated_crashes_need_attention_and_restarts_on_request_do_not(own):
    def faults():
        return [each for each in own.api.get("attention")["concerns"] if each["severity"] == "fault"]

    own.apply(campaign("steady"))
    own.show()
    for _ in range(3):
        own.api.post("agent/restart", agent="D2")
    assert faults() == []
    for _ in range(4):
        own.kill("M")
    assert [fault["agent"] for fault in faults()] == ["M"]
    overview = Dashboard(own).get("/").text
    assert "Agent M died and was restarted 4 times" in overview
    assert "All clear" not in overview


def test_with_no_room_for_a_new_file_the_daemon_starts_is_found_and_stops(tmp_path):
    (tmp_path / "daemon.json").write_text('{"left": "by the last run"}')
    (tmp_path / "daemon.json.new").mkdir()  # fails each draft, as a full disk does
    with Daemon(tmp_path) as daemon:
        daemon.kill("D2")
        assert {agent["state"] for agent in daemon.json("status")["agents"]} == {"running"}
    assert not daemon.home.is_running()


@pytest.mark.skipif(not hasattr(psutil, "RLIMIT_FSIZE"), reason="only Linux can limit another process")
def test_what_the_supervisor_could_not_write_is_written_once_it_can(own):
    supervisor, pid = psutil.Process(own.pid), own.processes()["admin"]["pid"]
    children = set(supervisor.children())
    supervisor.rlimit(psutil.RLIMIT_FSIZE, (0, psutil.RLIM_INFINITY))
    try:
        os.kill(pid, signal.SIGKILL)
        [successor] = until(lambda: set(supervisor.children()) - children)
        successor.rlimit(psutil.RLIMIT_FSIZE, (psutil.RLIM_INFINITY, psutil.RLIM_INFINITY))
        assert own.api.get("status")["services"][-1]["pid"] == pid
    finally:
        supervisor.rlimit(psutil.RLIMIT_FSIZE, (psutil.RLIM_INFINITY, psutil.RLIM_INFINITY))
    until(lambda: own.processes()["admin"]["pid"] == successor.pid)


def launcher(*statements):
    return [sys.executable, "-c", "; ".join([*statements, "from console.cli.main import main", "main()"])]


def test_a_start_that_can_write_nothing_says_why_and_harms_no_file(tmp_path):
    daemon = Daemon(tmp_path, settings='sites = ["https://example.org"]')
    limited = launcher("import resource", "resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))")
    result = command("run", "--home", tmp_path, "--detach", "--site", "other.example", program=limited)
    assert (result.returncode, "Traceback" in result.stderr) == (1, False)
    assert "can't be written: File too large" in result.stderr
    assert daemon.home.settings_file.read_text() == 'sites = ["https://example.org"]'
    assert not daemon.home.is_running()


def test_an_audience_is_learned_without_the_packages_that_some_machines_lack(tmp_path):
    """As on macOS with Python 3.14. Whether macOS's own libraries survive a fork can't be tested on Linux."""
    program = launcher(
        "import sys, types",
        "sys.modules.update(dict.fromkeys(['gensim', 'setproctitle', 'tokenizers', 'wordllama']))",
        "from agents.runtime import supervisor",
        "supervisor.sys = types.SimpleNamespace(platform='darwin', stdout=sys.stdout)",
    )
    files = panel.generate()
    with Daemon(tmp_path, program=program) as daemon:
        daemon.api.upload("audience/import", **panel.uploads(files))
        daemon.api.post("audience/train")
        assert daemon.api.get("inspect", agent="D3")["classes"].keys() == {"gender", "age"}
