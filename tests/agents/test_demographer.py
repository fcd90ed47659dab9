import time

import pytest

from agents.crawler import Crawler
from agents.demographer import Demographer
from agents.demographer import agent as demographer
from agents.integrator import Integrator
from agents.page_sessions import PageSessions
from agents.runtime.calls import ClearPanel, ImportPanel
from core.audience.prediction import NO_PREDICTION
from core.common.errors import UserError
from core.common.ids import page_id, visitor_key
from core.common.settings import PrivacySettings, Settings
from storage.content import pages
from storage.db import keys
from storage.events import page_views, retention
from storage.visitors import forgetting, panel, predictions, visitors
from tests.support import unstarted
from tests.support.panel import generate, hashed, uploads
from tests.support.site import FakeSite, html, redirect
from tests.support.usage import read, store, view

FILES = generate(200, sites=80)
GOLF = [f"https://s{8 * n + 7}.example/" for n in range(8)]


@pytest.fixture(autouse=True)
def quick_vectors(monkeypatch):
    monkeypatch.setattr(demographer, "embedder", lambda source, texts: hashed)


def give(database, files, **options):
    return unstarted(Integrator, database).answer(ImportPanel(**uploads(files), **options))


def settle(database, settings=None):
    for kind in (PageSessions, Demographer):
        unstarted(kind, database, settings).catch_up()


def browse(database, visitor, urls, consented=True):
    with database.write() as connection:
        pages.want(connection, urls, time.time())
    store(database, [view(visitor, page_id(url), time.time(), consented=consented) for url in urls])


def key_of(database, user):
    return visitor_key(read(database, keys.hashing_key), user)


def test_with_no_panel_it_idles_and_says_what_it_needs(database):
    browse(database, 1, GOLF)
    settle(database)
    assert read(database, Demographer.backlog) == read(database, predictions.MODEL.version) == 0
    assert "audience train --panel" in read(database, Demographer.advice)


def test_visitors_are_scored_as_their_histories_grow_but_only_with_consent(database):
    give(database, FILES)
    browse(database, 1, GOLF[:2])
    browse(database, 2, GOLF, consented=False)
    settle(database)
    assert read(database, predictions.of_visitors, [1, 2]) == {}
    browse(database, 1, GOLF[2:])
    settle(database)
    assert read(database, predictions.load, 1).chances["gender"]["male"] > 0.7
    assert read(database, predictions.load, 2) == NO_PREDICTION
    assert read(database, predictions.MODEL.version) == 1


def test_pages_that_turn_out_to_be_sensitive_leave_the_prediction(database):
    give(database, FILES)
    browse(database, 1, GOLF)
    settle(database)
    assert read(database, predictions.load, 1).chances
    settle(database, Settings(privacy=PrivacySettings(sensitive_urls=tuple(GOLF))))
    assert read(database, predictions.load, 1) == NO_PREDICTION


def test_a_forgotten_member_leaves_the_model_and_no_import_brings_them_back(database):
    give(database, FILES)
    settle(database)
    key = key_of(database, "u7")
    with database.write() as connection:
        assert forgetting.forget(connection, key, time.time())
    settle(database)
    assert read(database, Demographer.describe)["users"] == 199
    assert give(database, FILES).users == read(database, panel.count_members) == 199


def test_members_outlast_retention_and_a_refused_import(database):
    give(database, FILES)
    with pytest.raises(UserError, match="nothing can be learned"):
        give(database, generate(10))
    retention.expire(database, time.time() + 1)
    assert read(database, panel.count_members) == 200


def test_a_member_who_says_they_are_under_18_is_a_minor_though_none_can_be_detected(database):
    adults = [line for line in FILES["panel"].splitlines()[1:] if int(line.rpartition(",")[2]) >= 18]
    give(database, FILES | {"panel": "\n".join(["user,gender,age", "kid,f,15", *adults])})
    settle(database)
    assert read(database, predictions.load, read(database, visitors.find, key_of(database, "kid"))).minor
    assert "minors can't be detected" in read(database, Demographer.advice)


def test_with_no_file_of_visits_the_members_own_page_views_serve(database):
    give(database, {"panel": "\n".join(["user,gender", *(f"u{n},{'fm'[n % 2]}" for n in range(30))])})
    settle(database)
    assert "0 of the panel's 30 users have visits" in read(database, Demographer.advice)
    for n in range(30):
        member, urls = read(database, visitors.find, key_of(database, f"u{n}")), GOLF[n % 2 :: 2]
        with database.write() as connection:
            pages.want(connection, urls, time.time())
            page_views.append(
                connection, [view(member, page_id(u), time.time(), consented=True) for u in urls], time.time()
            )
    browse(database, 1, GOLF[1::2])
    settle(database)
    assert read(database, predictions.load, 1).chances["gender"]["male"] > 0.8


def test_clearing_the_panel_takes_the_model_and_the_predictions(database):
    give(database, FILES)
    browse(database, 1, GOLF)
    settle(database)
    unstarted(Integrator, database).answer(ClearPanel())
    settle(database)
    assert read(database, predictions.load, 1) == NO_PREDICTION
    assert read(database, predictions.count) == read(database, panel.count_members) == 0
    assert predictions.MODEL.load(database).value.model is None and not read(database, panel.texts)


def test_listed_sites_are_crawled_by_tag_within_robots_txt(database):
    with FakeSite() as site:
        site["/robots.txt"] = "User-agent: *\nDisallow: /shut"
        site["/golf"], site["/golf/"] = redirect("/golf/"), html("Golf clubs")
        rows = [f"{site.url}/{path}," for path in ("golf", "shut", "gone")] + [f"{site.url}/told,some text"]
        give(database, {"panel": FILES["panel"], "sites": "\n".join(["site,text", *rows])}, crawl=True)
        crawler = unstarted(Crawler, database, Settings(sites=(site.url,)))
        crawler.repeat(crawler.work)
        crawler.on_stop()
    host = site.url.removeprefix("http://")
    assert read(database, panel.texts)[f"{host}/golf"]["paragraphs"] == "Golf clubs"
    problems = {f"{host}/shut": "is disallowed by robots.txt", f"{host}/gone": "answers 404"}
    assert read(database, panel.crawl_problems) == problems
    assert site.hits("/told") == site.hits("/shut") == 0
