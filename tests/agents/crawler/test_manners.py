import threading
import time

import pytest

from core.common.errors import UserError
from tests.support import until
from tests.support.site import Answer, html, redirect


def test_robots_txt_holds_for_links_requests_and_redirects(rig, site):
    site["/robots.txt"], site["/rules.txt"] = redirect("/rules.txt"), "User-agent: *\nDisallow: /private"
    site["/"], site["/door"] = html("home", "/private/a", "/door"), redirect("/private/b")
    rig.want("/private/c")
    assert rig.crawl().blocked == 3
    assert not [request for request in site.requests if "private" in request.path]


@pytest.mark.parametrize(
    ("robots", "cause"),
    [
        ("User-agent: *\nDisallow: /", "disallowed by robots.txt.*allow SmartTargetBot"),
        (Answer(status=500), "robots.txt answers 500.*200 or 404"),
    ],
)
def test_a_site_closed_by_robots_txt_is_refused_until_it_opens(rig, site, robots, cause):
    site["/robots.txt"], site["/"] = robots, html("home")
    with pytest.raises(UserError, match=cause):
        rig.crawl()
    assert {request.path for request in site.requests} == {"/robots.txt"}
    site["/robots.txt"] = Answer(status=403)  # which allows everything, as any 4xx does
    assert rig.crawl().pages == 1


def test_a_site_that_turns_the_crawler_away_is_reported(rig, site):
    site.otherwise = Answer(status=403)
    with pytest.raises(UserError, match=r"answers 403.*firewall"):
        rig.crawl()


@pytest.mark.parametrize(("robots", "delay_s"), [("User-agent: *\nCrawl-delay: 0.1", 0), ("", 0.1)])
def test_requests_are_spaced_by_crawl_delay_or_by_the_setting(rig, site, robots, delay_s):
    site["/robots.txt"], site["/"] = robots, html("home", "/1", "/2", "/3")
    rig.start(f"http://news.test:{site.port}", delay_s=delay_s)
    began = time.monotonic()
    rig.crawl()
    assert time.monotonic() - began >= 0.1 * (len(site.requests) - 1)


def test_no_more_connections_are_opened_than_allowed(rig, site):
    site["/"] = html("home", *(f"/{n}" for n in range(9)))
    site.routes |= {f"/{n}": site.hang for n in range(9)}
    rig.start(site.url, connections=2)
    until(lambda: rig.agent.work() and site.hits("/1"), interval=0)
    rig.agent.work()
    assert sum(site.hits(f"/{n}") for n in range(9)) == 2


def test_a_short_retry_after_is_waited_out(rig, site):
    site["/"] = [Answer(status=429, headers={"Retry-After": "1"}), html("home")]
    began = time.monotonic()
    assert rig.crawl().pages == 1
    assert time.monotonic() - began >= 1


@pytest.mark.parametrize("value", ["3600", "Fri, 01 Jan 2100 00:00:00 GMT"])
def test_a_long_retry_after_puts_the_whole_host_off(rig, site, value):
    site["/"], site["/a"] = html("home", "/a", "/b"), Answer(status=503, headers={"Retry-After": value})
    rig.start(site.url, connections=1)
    summary = rig.crawl()
    assert (summary.pages, site.hits("/a")) == (1, 1)
    rig.want("/c")
    rig.settle()
    assert site.hits("/c") == 0


def test_a_hiccup_is_retried_and_a_page_that_hangs_is_given_up(rig, site):
    site["/"], site["/slow"] = html("home", "/flaky", "/slow"), site.hang
    site["/flaky"] = [Answer(status=502), Answer("cut", headers={"Content-Length": 99}), html("flaky")]
    rig.start(site.url, timeout_s=1)
    summary = rig.crawl()
    assert (summary.pages, summary.failed) == (2, 1)
    assert "no full answer within 1 s" in summary.warnings[0]


def test_a_server_that_stops_answering_is_not_asked_for_every_page(rig, site):
    stopped = threading.Event()
    site["/"] = html("home", *(f"/{n}" for n in range(100)))
    site["/robots.txt"] = lambda _: None if stopped.is_set() else ""
    site["/sitemap.xml"] = Answer(status=404)
    site.otherwise = lambda _: stopped.set()
    assert rig.crawl().failed == 100
    assert sum(site.hits(f"/{n}") > 0 for n in range(100)) < 20
