"""Agents D2 and D1, fed by P2 and P1."""

import gzip
from datetime import datetime

import msgspec
import pytest

from agents.ad_patterns import AdPatterns
from agents.ad_sessions import AdSessions
from agents.page_patterns import PagePatterns
from agents.page_sessions import PageSessions
from agents.runtime.messages import News
from core.common.ids import page_id, stable_id
from core.common.settings import Settings
from core.crawl.page import Source, State
from core.usage import growth
from storage.content import documents, pages
from storage.models.patterns import CLUSTERING, RESPONSE
from tests.support import unstarted, until
from tests.support.usage import click, forget, read, shown, store, view

JAZZ = ["https://example.org/jazz", "https://example.org/sax"]
GOLF = ["https://example.org/golf", "https://example.org/tee"]


def reading(urls, who):
    return [view(visitor, page_id(url), at) for visitor in who for at, url in enumerate(urls)]


def sessionise(database, events):
    store(database, events)
    for kind in (PageSessions, AdSessions):
        unstarted(kind, database).catch_up()


def mine(database, events=()):
    announced = []
    sessionise(database, events)
    for kind in (PagePatterns, AdPatterns):
        unstarted(kind, database, announced=announced).catch_up()
    return announced


VIEWS = reading(JAZZ, range(1, 31)) + reading(GOLF, range(31, 41))
ADS = [shown(visitor, 40, 3) for visitor in range(1, 41)] + [
    click(visitor, 40, 9) for visitor in range(28, 36)
]


@pytest.mark.parametrize("logs", [(VIEWS, ADS), (ADS, VIEWS)], ids=["pages first", "ads first"])
def test_patterns_show_their_pages_and_ad_response_whichever_log_came_first(database, logs):
    with database.write() as connection:
        pages.want(connection, JAZZ + GOLF, 0)
    for log in logs:
        mine(database, log)
    listed = [row | {"pages": sorted(row["pages"])} for row in PagePatterns.patterns(database, Settings())]
    assert listed == [
        {
            "id": 1,
            "sessions": 30,
            "share": 0.75,
            "pages": JAZZ,
            "ads": [{"ad": 40, "shown": 30, "clicked": 3}],
        },
        {
            "id": 2,
            "sessions": 10,
            "share": 0.25,
            "pages": GOLF,
            "ads": [{"ad": 40, "shown": 10, "clicked": 5}],
        },
    ]
    assert RESPONSE.load(database).value.clicked.ravel() == pytest.approx([0.1, 0.5])


def test_a_page_that_has_gone_is_not_listed(sqlite):
    with sqlite.write() as connection:
        pages.want(connection, JAZZ + GOLF, 0)
    mine(sqlite, VIEWS)
    with sqlite.write() as connection:
        pages.save(connection, [pages.new_page(JAZZ[0], Source.SITE, 0, state=State.GONE)])
    assert sorted(PagePatterns.patterns(sqlite, Settings())[0]["pages"]) == JAZZ[1:]


def test_ad_events_with_no_page_session_go_by_their_own_pages(database):
    mine(database, [*VIEWS, click(99, 40, 0, page=page_id(GOLF[0])), click(98, 40, 0, page=12345)])
    assert RESPONSE.load(database).value.clicked.tolist() == [[0], [1]]


def test_patterns_are_published_for_serving_before_there_is_any_ad_event(database):
    assert PagePatterns.patterns(database, Settings()) == []
    mine(database)
    assert RESPONSE.load(database).value.patterns.ids == ()
    assert mine(database, VIEWS) == [News.PATTERNS, News.RESPONSE]
    response = RESPONSE.load(database).value
    assert (response.patterns.ids, response.clicked.shape) == ((1, 2), (2, 0))


def test_catching_up_mines_only_after_a_change(database):
    mine(database, VIEWS)
    assert mine(database) == []
    assert mine(database, [shown(1, 40, 3)]) == [News.RESPONSE]
    forget(database, 2)
    assert mine(database) == [News.PATTERNS, News.RESPONSE]
    assert CLUSTERING.load(database).value.sizes == (29, 10)


def test_an_alias_counts_as_its_page(database):
    mine(database, reading(JAZZ[:1], range(1, 21)) + reading(JAZZ[1:], range(21, 41)))
    assert CLUSTERING.load(database).value.sizes == (20, 20)
    alias = documents.StoredDocument(page_id(JAZZ[1]), JAZZ[1], True, None, page_id(JAZZ[0]))
    with database.write() as connection:
        documents.replace(connection, [documents.encode(alias)], 0)
    mine(database)
    assert CLUSTERING.load(database).value.sizes == (40,)


def test_the_miners_run_by_themselves_on_a_first_batch_and_on_real_growth(database, monkeypatch):
    d2, d1 = unstarted(PagePatterns, database), unstarted(AdPatterns, database)

    def step():
        d2.work()
        d1.work()
        assert read(database, AdPatterns.backlog) == 0
        return read(database, RESPONSE.version), read(database, PagePatterns.backlog)

    monkeypatch.setattr(growth, "QUIET_S", 1000)
    assert step() == (0, 0)
    sessionise(database, VIEWS)
    assert step() == (1, 0)
    sessionise(database, reading(GOLF, [41]))
    assert step() == (1, 0)
    sessionise(database, reading(GOLF, range(42, 50)))
    assert step() == (1, 9)
    monkeypatch.setattr(growth, "QUIET_S", 0)
    assert step() == (2, 0)


def test_the_miners_read_only_the_newest_sessions_that_their_pages_and_ads_need(database, monkeypatch):
    for name, value in {"LEAST_SESSIONS": 10, "SESSIONS_A_PAGE": 8, "LEAST_CLICKS": 12}.items():
        monkeypatch.setattr(growth, name, value)
    mine(database, VIEWS + ADS)
    assert read(database, PagePatterns.describe)["sessions"] == 32
    assert read(database, AdPatterns.describe)["ad_sessions"] == 40
    later = range(41, 61)
    mine(database, reading(GOLF, later) + [click(visitor, 41, 1) for visitor in later])
    clustering = CLUSTERING.load(database).value
    assert (clustering.sessions, set(clustering.patterns.pages)) == (16, set(map(page_id, GOLF)))
    assert read(database, AdPatterns.describe)["ad_sessions"] < 60


def test_a_small_change_is_mined_on_the_schedule(database):
    mine(database, VIEWS)
    sessionise(database, reading(GOLF, [41]))
    d2 = unstarted(PagePatterns, database, msgspec.convert({"usage": {"refresh_s": 1}}, Settings))
    until(lambda: d2.work() or CLUSTERING.load(database).value.sessions == 41)


def test_wikispeedia_has_its_sessions_and_no_overgrown_pattern(sqlite, real_data):
    database = sqlite
    with gzip.open(real_data / "wikispeedia" / "access.log.gz", "rt") as log:
        views = [
            view(
                stable_id(f[0]), page_id(f[6]), datetime.strptime(f[3] + f[4], "[%d/%b/%Y:%X%z]").timestamp()
            )
            for f in map(str.split, log)
            if f[8] == "200"
        ]
    mine(database, views)
    assert read(database, PageSessions.describe)["sessions"] == 15_726
    found = CLUSTERING.load(database).value
    assert max(found.sizes) < 0.25 * 15_726
    assert sum(found.sizes) > 0.95 * 15_726
    planets = {page_id(f"/wiki/{name}.html") for name in ("Sun", "Earth", "Solar_System")}
    assert any(planets <= set(top) for top in found.top_pages)
