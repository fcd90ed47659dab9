import time
from email.utils import formatdate

import pytest

from core.common.errors import UserError
from core.common.ids import page_id
from storage.content import pages
from tests.support import until
from tests.support.site import Answer, html, sitemap


def test_renewal_tells_w2_only_of_what_changed_or_vanished(rig, site):
    site["/"], site["/a"], site["/b"] = html("home", "/a", "/b"), html("a"), html("b")
    rig.settle()
    site["/a"], site["/c"] = html("changed", "/c"), html("c")
    del site["/b"]
    assert (rig.crawl().pages, rig.crawl().gone) == (3, 1)
    news = {(fetch.url.removeprefix(site.url), fetch.body is None) for fetch in rig.news()[3:]}
    assert news == {("/a", False), ("/b", True), ("/c", False)}
    assert len(rig.news()) == 6


@pytest.mark.parametrize(
    ("sent", "echoed", "value"),
    [("ETag", "If-None-Match", '"v1"'), ("Last-Modified", "If-Modified-Since", formatdate(1e9, usegmt=True))],
)
def test_renewal_is_conditional(rig, site, sent, echoed, value):
    site["/"] = [Answer(html("home"), headers={sent: value}), Answer(status=304)]
    rig.crawl()
    assert (rig.crawl().fetched, len(rig.news())) == (1, 1)
    assert [request.headers[echoed] for request in site.requests if request.path == "/"] == [None, value]


def test_a_page_edited_in_the_second_that_it_was_fetched_is_seen_to_change(rig, site):
    site["/"] = lambda _: Answer(html("old"), headers={"Last-Modified": formatdate(usegmt=True)})
    rig.crawl()
    site["/"] = lambda request: Answer(status=304) if request.headers["If-Modified-Since"] else html("new")
    rig.crawl()
    assert b"new" in rig.held()["/"].body


def test_pages_are_renewed_on_schedule(rig, site, monkeypatch):
    site["/"], site["/a"] = html("home", "/a"), html("a")
    rig.settle()
    site["/sitemap.xml"], site["/a"], site["/b"] = sitemap(f"{site.url}/b"), html("new"), html("b")
    real = time.time
    monkeypatch.setattr(time, "time", lambda: real() + 2 * 3600)
    rig.settle()
    assert "/b" in rig.held()
    assert (site.hits("/"), site.hits("/a")) == (2, 1)
    monkeypatch.setattr(time, "time", lambda: real() + 25 * 3600)
    rig.settle()
    assert b"new" in rig.held()["/a"].body


def test_a_crawl_during_the_first_pass_resumes_it_even_after_a_restart(rig, site):
    site["/"], site["/a"] = html("home", "/a", "/slow"), html("a")
    site["/slow"] = [site.hang, html("slow")]
    until(lambda: rig.agent.work() and "/a" in rig.held() and site.hits("/slow"), interval=0)
    rig.start(site.url)
    since = time.time()
    assert rig.crawl(since) == rig.crawl(since)
    assert (rig.describe()["pages"], len(rig.news()), site.hits("/"), site.hits("/a")) == (3, 3, 1, 1)


@pytest.mark.parametrize("trouble", [Answer(status=503), Answer(status=403), None])
def test_passing_trouble_never_drops_a_held_page(rig, site, trouble):
    site["/"], site["/a"] = html("home", "/a"), html("a")
    rig.crawl()
    site["/a"] = trouble
    summary = rig.crawl()
    assert (summary.pages, summary.failed, len(rig.news())) == (2, 1, 2)
    assert rig.describe()["problems"][0]["url"] == f"{site.url}/a"


def test_a_dead_site_is_refused_and_its_pages_stay(rig, site):
    site["/"] = html("home")
    rig.crawl()
    site.close()
    with pytest.raises(UserError, match=r"can't be reached \(connection refused\). Check"):
        rig.crawl()
    assert rig.describe()["pages"] == 1


def test_a_visitors_page_is_fetched_while_the_crawl_is_stuck(rig, site):
    site["/"], site["/new"] = html("home", *(f"/{n}" for n in range(50))), html("new")
    site.routes |= {f"/{n}": site.hang for n in range(50)}
    until(lambda: rig.agent.work() and site.hits("/3"), interval=0)
    rig.want("/new")
    rig.agent.catch_up()
    assert rig.held().keys() == {"/", "/new"}
    assert rig.describe()["backlog"] == 50


def test_urls_invented_on_a_site_that_answers_everything_stay_bounded(rig, site):
    rig.start(site.url, max_pages=20)
    site.otherwise = lambda request: html(request.path)
    rig.want(*(f"/invented/{n}" for n in range(60)))
    rig.settle()
    rig.want("/real")
    rig.settle()
    assert "/real" in rig.held()
    assert len(rig.held()) == rig.describe()["pages"] == 1 + 4


def test_invented_urls_that_repeat_a_page_are_its_aliases(rig, site):
    site.otherwise = html("home")
    rig.settle()
    rig.want("/x", "/y")
    rig.settle()
    assert rig.aliases() == {"/x": "/", "/y": "/"}


def test_bare_paths_wait_for_a_site_and_then_become_aliases(rig, site, database):
    site["/"], site["/a.html"] = html("home"), html("a")
    rig.start()
    with database.write() as connection:
        pages.want(connection, ["/a.html"], time.time())
    assert not rig.agent.work()
    assert rig.describe()["backlog"] == 0
    with pytest.raises(UserError, match="--site"):
        rig.crawl()
    rig.start(site.url)
    assert rig.crawl().pages == 2
    assert {f.page: f.alias_of for f in rig.news()}[page_id("/a.html")] == page_id(f"{site.url}/a.html")


def test_a_site_removed_from_the_settings_is_dropped_unasked(rig, site, other):
    site["/"], other["/"], other["/a"] = html("home"), html("other", "/a"), html("a")
    rig.start(site.url, other.url)
    assert rig.crawl().pages == 3
    other.requests.clear()
    rig.start(site.url)
    rig.settle()
    assert (rig.describe()["pages"], rig.held().keys(), other.requests) == (1, {"/"}, [])


def test_when_a_site_moves_to_its_twin_the_old_urls_become_aliases(rig, site):
    site["/"] = html("home")
    old, new = f"http://news.test:{site.port}/", f"http://www.news.test:{site.port}/"
    for url in (old, new):
        rig.start(url)
        assert rig.crawl().pages == 1
    assert rig.aliases() == {old: new}
