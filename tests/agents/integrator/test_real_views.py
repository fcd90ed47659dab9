"""Which lines are views, and of which site."""

import json
import time

import pytest

from core.common.errors import UserError
from core.crawl.page import NOT_HTML, Source, State
from core.weblogs.wrappers import Inner, Unwrapper
from storage.content import pages
from storage.events import doubtful_views, page_views
from storage.reporting import traffic
from storage.visitors.sessions import STORE
from tests.agents.integrator.test_log_import import (
    SITE,
    ids,
    integrator,
    line,
    send,
    send_file,
    sessions,
    stored,
    viewed,
)
from tests.support import CASES, FIXTURES
from tests.support.usage import read

OTHER = "https://b.example"
THREE = "/garden/roses.html /garden/tulips.html /music/guitar.html"


def crawled(database, path, state=State.HELD, problem=""):
    with database.write() as connection:
        pages.save(connection, [pages.new_page(SITE + path, Source.SITE, 0, state=state, problem=problem)])


def forecast_views(database):
    with database.read() as connection:
        by_page = traffic.by_page(connection, 0, imported=True)
        assert sum(page_views.imported_by_hour(connection, 28).values()) == sum(by_page.values())
    return by_page


@pytest.mark.parametrize(
    ("case", "paths", "background"),
    [("35", "/garden/roses.html", 5), ("36", THREE, 0), ("37", THREE, 0), ("38", THREE, 0)],
)
def test_the_cases(sqlite, case, paths, background):
    agent, (path,) = integrator(sqlite), CASES.glob(f"{case}-*")
    totals = send_file(agent, path)
    assert (totals["background"], totals["rejected"], send_file(agent, path)["records"]) == (background, 0, 0)
    assert viewed(sqlite) == ids(paths.split())
    assert len({view.visitor for view in stored(sqlite)} - {None}) == 1


def test_a_syslog_that_was_saved_as_utf_16_is_read(database):
    path = FIXTURES / "cases" / "48-what-excel-saves" / "access-16.log"
    assert send_file(integrator(database), path)["rejected"] == 0
    assert viewed(database) == ids(THREE.split())


@pytest.mark.parametrize(
    "prefix", ["web-1  | ", "Mar  4 12:00:00 web1 nginx[8]: ", "2024-03-04T12:00:00.1Z "]
)
def test_lines_that_the_first_release_took_with_their_prefix_are_known(sqlite, monkeypatch, prefix):
    agent = integrator(sqlite)
    with monkeypatch.context() as first_release:
        first_release.setattr(Unwrapper, "take", lambda self, line: Inner(line))
        assert send(agent, prefix + line("/a"))["page_views"] == 1
    for _ in range(2):
        send(agent, prefix + line("/a") + prefix + line("/b"))
    assert viewed(sqlite) == ids(["/a", "/b"])


def test_calls_are_left_out_and_pages_that_resemble_them_are_not(sqlite):
    calls = (
        "/_next/image?url=a /blog/wp-json/wp/v2/posts /wp-admin/admin-ajax.php?action=a /feed/ /a/feed/atom/ "
        "/?feed=rss2 /?wc-ajax=cart /?rest_route=/a /a?_data=root /api/views/7 /graphql?query=a /cdn-cgi/a"
    )
    real = "/feed/chicken-soup /apiary /api/guide.html /feeding /a?utm_medium=feed /a?source=rss /tags/rss"
    calls, real = calls.split(), real.split()
    totals = send(integrator(sqlite), "".join(map(line, calls + real)))
    assert (totals["page_views"], totals["background"]) == (len(real), len(calls))


def test_logged_headers_tell(sqlite):
    def caddy(path, sent=None, kind="text/html"):
        request = {"uri": path, "headers": {name: [value] for name, value in (sent or {}).items()}}
        answer = {"status": 200, "resp_headers": {"Content-Type": [kind]}}
        return json.dumps({"ts": 1709553600, "request": request} | answer) + "\n"

    calls = [
        caddy("/a", {"Sec-Purpose": "prefetch;prerender"}),
        caddy("/a", {"Sec-Fetch-Dest": "empty", "Sec-Fetch-Mode": "cors"}),
        caddy("/a", {"X-Requested-With": "XMLHttpRequest"}),
        caddy("/a", kind="application/json"),
        line().replace("\n", ' "prefetch"\n'),
        line().replace("\n", " type=application/json\n"),
    ]
    real = caddy("/api/b") + caddy(
        "/c", {"Sec-Fetch-Dest": "document", "X-Requested-With": "com.example.app"}
    )
    assert send(integrator(sqlite), "".join(calls) + real)["background"] == len(calls)
    assert viewed(sqlite) == ids(["/api/b", "/c"])


@pytest.mark.parametrize("crawl_first", [True, False])
def test_the_crawl_settles_what_is_a_page_whichever_comes_first(database, crawl_first):
    agent, text = (
        integrator(database),
        "".join(map(line, ["/api/guide", "/api/count", "/live", "/unreached"])),
    )
    if not crawl_first:
        send(agent, text)
    crawled(database, "/api/guide")
    crawled(database, "/live", State.SKIPPED, NOT_HTML)
    send(agent, text)
    agent.catch_up()
    assert forecast_views(database) == dict.fromkeys(ids(["/api/guide", "/unreached"]), 1)
    later = time.time() + doubtful_views.KEPT_S + 1
    with database.read() as connection:
        assert [len(doubtful_views.lapsed(connection, now, 9)) for now in (time.time(), later)] == [0, 1]


def test_an_address_that_requests_come_from_is_a_page(sqlite):
    send(integrator(sqlite), line("/feed/") + line("/hay.png", referrer=f"{SITE}/feed/") + line("/a/feed/"))
    assert viewed(sqlite) == ids(["/feed/"])


@pytest.mark.parametrize("client", ["192.0.2.1", "-"])
def test_a_log_that_went_to_the_wrong_site_moves(database, client):
    agent = integrator(database, sites=[SITE, OTHER])
    text = line("/a", client) * 2 + line("/b", client, time="12:01:00")
    send(agent, text)
    count = sessions(database)
    assert [send(agent, text, site=OTHER)["moved"] for _ in range(2)] == [3, 0]
    assert viewed(database) == ids([f"{OTHER}/a", f"{OTHER}/a", f"{OTHER}/b"])
    assert sessions(database) == count
    kept = read(database, lambda connection: list(STORE.newest(connection, 9)))
    assert [set(session.pages) for session in kept] == [set(viewed(database))] * count


def test_so_does_one_whose_site_was_mistyped(sqlite):
    send(integrator(sqlite, sites=["https://exmaple.org"]), line())
    assert (send(integrator(sqlite), line())["moved"], viewed(sqlite)) == (1, ids(["/a"]))


def test_lines_of_another_host_count_once_it_is_a_site(database):
    text = f"example.org {line('/a')}b.example {line('/b')}"
    assert send(integrator(database), text)["outside"] == 1
    agent = integrator(database, sites=[SITE, OTHER])
    assert [send(agent, text)["page_views"] for _ in range(2)] == [1, 0]
    assert viewed(database) == ids(["/a", f"{OTHER}/b"])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (line().replace("GET /a HTTP/1.1", "-"), "has no request that can be read"),
        ('[04/Mar/2024:12:00:00 +0000] GET "/a" [Client ::1]\n', "is not a log"),
        ('[\n  {"ts": 1}\n]\n', "JSON array"),
    ],
)
def test_an_import_that_reads_nothing_fails_with_the_cause(sqlite, text, cause):
    with pytest.raises(UserError, match=cause):
        send(integrator(sqlite), text)
