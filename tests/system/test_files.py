"""Logs, pages and exports, through the real daemon."""

import gzip
import json
import os
import signal
import subprocess
import time
from functools import partial

import pytest

from tests.support import BROWSER, until
from tests.support.daemon import PROGRAM, Daemon, request
from tests.support.magazine import PATHS, campaign, subject_campaigns
from tests.support.site import Answer, FakeSite


def line(path, at, client="192.0.2.1"):
    stamp = time.strftime("%d/%b/%Y:%T", time.gmtime(at))
    return f'{client} - - [{stamp} +0000] "GET {path} HTTP/1.1" 200 5 "-" "{BROWSER}"\n'


def sessions(daemon, agent="P2"):
    daemon.api.post("mine")
    return daemon.api.get("inspect", agent=agent)["sessions"]


@pytest.fixture
def fresh(tmp_path, site):
    with Daemon(tmp_path / "home", site.url) as daemon:
        yield daemon


def test_a_live_log_is_followed_through_renaming_and_truncation(fresh, tmp_path):
    log, lines = tmp_path / "access.log", [line(f"/p{n}", 1e9 + n) for n in range(6)]

    def records(count):
        until(lambda: fresh.api.get("inspect", agent="C")["records"] == count)

    log.write_text(lines[0] + lines[1][:40])
    words = [*PROGRAM, "import", "--follow", log, "--home", fresh.home.path, "--json"]
    heed_ctrl_c = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a shell's background jobs ignore it
    with (
        subprocess.Popen(words, stdout=subprocess.PIPE, preexec_fn=heed_ctrl_c) as follower,
        log.open("a", buffering=1) as old,
    ):
        try:
            records(1)
            old.write(lines[1][40:])
            log.rename(tmp_path / "access.log.1")
            log.write_text(lines[3])
            old.write(lines[2])
            records(4)
            log.write_text(lines[4] + lines[5])
            records(6)
        finally:
            os.kill(follower.pid, signal.SIGINT)
        totals = json.load(follower.stdout)
    assert (follower.returncode, totals["rejected"]) == (0, 0)
    assert fresh.json("import", log, tmp_path / "access.log.1")["records"] == 0


def test_a_view_that_the_tag_and_the_log_both_saw_is_mined_once_and_exports_import_back(fresh, tmp_path):
    fresh.apply(campaign('odd "name" here'))
    fresh.learn()
    first, second, third = PATHS["music"][:3]
    now = time.time()
    request(fresh.show(first, visitor="both", search="jazz guitar")["click_url"])
    fresh.show(second)
    fresh.api.get("report")
    logged = line(first, now) + line(second, now, "192.0.2.2") + line(third, now - 90_000, "192.0.2.3")
    assert "no request in standard input" in fresh.run("import", "-", stdin="").stderr
    assert fresh.run("import", "-", stdin=logged).returncode == 0
    assert sessions(fresh) == 3

    files = tmp_path / "pages.log", tmp_path / "ads.log"
    assert [fresh.json("export", file.stem, file)["records"] for file in files] == [3, 3]
    assert "192.0.2." not in files[0].read_text()
    assert fresh.json("import", *files)["records"] == 0
    with Daemon(tmp_path / "other", fresh.site) as other:
        totals = other.json("import", *files)
        assert (totals["page_views"], totals["ad_events"], totals["rejected"]) == (3, 3, 0)
        assert (sessions(other), sessions(other, "P1")) == (3, 1)
        other.api.post("crawl")
        for file in files:

            def without_pseudonyms(text):
                return [row.split(" ", 4)[::4] for row in text.splitlines() if not row.startswith("#")]

            assert without_pseudonyms(other.run("export", file.stem).stdout) == without_pseudonyms(
                file.read_text()
            )


def test_a_site_that_blocks_us_is_reported_and_its_pages_can_be_supplied(tmp_path):
    pages = [
        {"url": "/sky", "title": "Telescopes", "text": "The moon, stars and planets at night."},
        {"URL": "/oven", "html": "<title>Bread</title><p>Bake the dough with flour and butter.</p>"},
        {"url": "https://elsewhere.example/", "text": "Not ours"},
    ]
    file = tmp_path / "pages.jsonl.gz"
    file.write_bytes(gzip.compress("\n\n".join(map(json.dumps, pages)).encode()))
    with FakeSite() as site, Daemon(tmp_path / "home", site.url) as daemon:
        site.otherwise = Answer(status=403)
        assert "import --pages" in daemon.run("crawl").stderr
        result = daemon.json("import", "--pages", file)
        assert (result["pages"], [problem["line"] for problem in result["problems"]]) == (2, [5])
        daemon.apply(*subject_campaigns())
        assert daemon.learn()["pages"] == 2
        assert daemon.api.post("explain", url=f"{site.url}/oven")["ads"][0]["campaign"] == "cooking"
        assert site.hits("/sky") == 0
        daemon.run("import", "--pages", "-", stdin='{"url": "/sky", "gone": true}')
        assert daemon.learn()["pages"] == 1


def test_a_mistyped_site_does_not_use_up_a_log(tmp_path, site):
    with Daemon(tmp_path, f"{site.url}/typo/") as daemon:
        assert "outside" in daemon.run("import", "-", stdin=line("/a", 1e9)).stderr
        assert daemon.api.get("inspect", agent="C")["records"] == 0
