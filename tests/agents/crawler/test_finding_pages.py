import gzip
import re

import pytest

from agents.runtime.messages import News
from tests.support import CASES
from tests.support.site import Answer, html, redirect, sitemap


def test_each_page_is_fetched_once_however_its_links_are_spelled(rig, site):
    site["/"] = html("home", "/a", "a#top", "/%61?utm_source=x", f"{site.url}/b/../a", "/caf%c3%a9", "café")
    site["/a"], site["/caf%C3%A9"] = html("a", "/", "mailto:x@y.example", "/missing"), html("café")
    summary = rig.crawl()
    assert (summary.pages, summary.fetched, summary.gone, summary.warnings) == (3, 3, 1, [])
    assert rig.held()["/caf%C3%A9"].body == html("café").encode()
    assert site.hits("/a") == site.hits("/") == 1
    assert News.FETCHES in rig.announced


def test_the_crawl_runs_by_itself_and_then_rests(rig, site):
    site["/"], site["/a"] = html("home", "/a"), html("a")
    rig.settle()
    asked = len(site.requests)
    assert not rig.agent.work()
    assert (rig.describe()["pages"], rig.describe()["backlog"], len(site.requests)) == (2, 0, asked)


@pytest.mark.parametrize(("times", "encoding"), [(0, "identity"), (0, "gzip"), (1, "gzip"), (1, "identity")])
def test_a_gzipped_sitemap_is_read_however_it_is_served(rig, site, times, encoding):
    plain = gzip.decompress((CASES / "26-gzip.sitemap.xml.gz").read_bytes())
    body = gzip.compress(plain.replace(b"8765", b"%d" % site.port))
    site["/robots.txt"] = (CASES / "23-relative-sitemap.robots.txt").read_bytes()
    site["/maps/main.xml"] = sitemap("/maps/main.xml", f"{site.url}/s.xml.gz", index=True)
    site["/s.xml.gz"] = Answer(gzip.compress(body) if times else body, headers={"Content-Encoding": encoding})
    site["/"], site["/a"], site["/b"] = html("home"), html("a"), html("b")
    assert rig.crawl().pages == 3
    assert site.hits("/maps/main.xml") == 1


def test_an_empty_sitemap_is_a_warning_and_the_crawl_goes_on(rig, site):
    site["/robots.txt"], site["/s.xml"] = "Sitemap: /s.xml", (CASES / "25-empty.sitemap.xml").read_bytes()
    site["/"] = html("home")
    summary = rig.crawl()
    assert summary.pages == 1
    assert "s.xml lists no page" in summary.warnings[0]


@pytest.mark.parametrize("first", ["/", "/index.html"])
def test_a_folder_and_its_index_file_are_one_page_whichever_comes_first(rig, site, first):
    rig.start(site.url + first)
    site["/"] = site["/index.html"] = html("home", "/", "index.html")
    assert rig.crawl().pages == 1
    assert rig.aliases() == {"/index.html": "/"}
    site["/"] = site["/index.html"] = html("changed", "/", "index.html")
    assert rig.crawl().pages == 1
    site["/"] = html("now different")
    assert rig.crawl().pages == 2


def test_a_redirect_makes_an_alias(rig, site):
    site["/"] = html("home", "/old", "/dead", "/loop")
    site["/old"], site["/dir"], site["/dir/"] = redirect("/dir", 302), redirect("dir/"), html("dir", "child")
    site["/dir/child"], site["/dead"], site["/loop"] = html("child"), redirect("/none"), redirect("/loop")
    summary = rig.crawl()
    assert rig.held().keys() == {"/", "/dir/", "/dir/child"}
    assert rig.aliases() == {"/old": "/dir/"}
    assert (summary.gone, summary.failed) == (1, 1)


def test_a_redirect_to_the_www_twin_is_the_same_page_and_is_remembered(rig, site):
    bare, www = f"news.test:{site.port}", f"www.news.test:{site.port}"
    site.otherwise = lambda request: (
        html(request.path, f"http://{www}/a")
        if request.headers["Host"] == www
        else redirect(f"http://{www}{request.path}")
    )
    rig.start(f"http://{bare}")
    rig.crawl()
    assert rig.held().keys() == {f"http://{bare}/", f"http://{bare}/a"}
    assert site.hits("/a") == 1


def test_a_canonical_link_counts_only_when_its_target_bears_it_out(rig, site):
    claims = {"/print": "/a", "/a": "/a", "/abroad": "https://elsewhere.example/", "/broken": "/none"}
    claims |= {"/template": "/", "/ping": "/pong", "/pong": "/ping"}
    site["/"] = html("home", *claims)
    for path, target in claims.items():
        site[path] = html(path, head=f'<link rel="canonical" href="{target}">')
    rig.crawl()
    assert rig.aliases() == {"/print": "/a"}
    assert rig.held().keys() == {"/", *claims} - {"/print"}


def test_noindex_pages_are_passed_through_and_nofollow_pages_end_the_trail(rig, site):
    site["/"] = html("home", "/hidden", "/header")
    site["/hidden"] = html("hidden", "/end", head='<meta name="ROBOTS" content="NoIndex">')
    site["/header"] = Answer(html("header"), headers={"X-Robots-Tag": "noindex"})
    site["/end"] = html("end", "/never", head='<meta name="robots" content="nofollow">')
    rig.crawl()
    assert rig.held().keys() == {"/", "/end"}
    assert site.hits("/never") == 0


def test_what_is_not_html_or_too_large_is_skipped(rig, site):
    site["/"] = html("home", "/data", "/bomb", "/photo.JPG")
    site["/data"] = Answer("{}", headers={"Content-Type": "application/json"})
    site["/bomb"] = Answer(gzip.compress(b" " * 6_000_000), headers={"Content-Encoding": "gzip"})
    summary = rig.crawl()
    assert (summary.pages, site.hits("/photo.JPG")) == (1, 0)
    assert "/bomb is larger than crawl.max_page_bytes" in summary.warnings[0]


def test_an_endless_calendar_and_a_looping_link_end(rig, site):
    def endless(request):
        if found := re.fullmatch(r"/calendar/(\d+)/(\d+)", request.path):
            now = int(found[1]) * 12 + int(found[2]) - 1
            return html(request.path, *(f"/calendar/{m // 12}/{m % 12 + 1}" for m in (now - 1, now + 1)))
        return html(request.path, "deeper/") if request.path.endswith("/") else Answer(status=404)

    site["/"], site.otherwise = html("home", "/calendar/2027/1", "/deeper/"), endless
    assert rig.crawl().pages == 1 + 25 + 3


def test_a_site_stops_at_its_limit_and_goes_on_once_that_is_raised(rig, site):
    home = Answer(html("home", *(f"/{n}" for n in range(30))), headers={"ETag": '"1"'})
    site["/"] = lambda request: Answer(status=304) if request.headers["If-None-Match"] else home
    site.otherwise = lambda request: html(request.path)
    rig.start(site.url, max_pages=10)
    summary = rig.crawl()
    assert summary.pages == 10
    assert "Raise crawl.max_pages" in summary.warnings[0]
    rig.start(site.url)
    assert rig.crawl().pages == 31


def test_a_site_that_needs_javascript_is_reported(rig, site):
    site["/"] = '<html><body><div id="root"></div><script src="/app.js"></script></body></html>'
    assert "without JavaScript" in rig.crawl().warnings[0]
