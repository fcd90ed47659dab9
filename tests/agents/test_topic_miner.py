import re

import pytest

from agents.keyword_extractor import KeywordExtractor
from agents.runtime.messages import News
from agents.topic_miner import TopicMiner
from benchmarks import topics as benchmark
from core.common.ids import page_id
from core.common.settings import Settings
from core.common.settings.content import ContentSettings
from core.content import schedule
from storage.content import documents, fetches
from storage.db.engines.sqlite import Sqlite
from storage.db.migrate import migrate
from storage.models.concepts import CONTENT
from tests.support import unstarted
from tests.support.articles import article, fetch, site


@pytest.fixture(autouse=True)
def quiet_at_once(monkeypatch):
    monkeypatch.setattr(schedule, "QUIET_S", 0)


def arrive(database, pages, **fields):
    with database.write() as connection:
        fetches.append(connection, [fetch(url, html, **fields) for url, html in pages.items()])
    unstarted(KeywordExtractor, database).catch_up()


def clusters(database, step="work", **settings):
    """Whether a fresh W3 publishes in this step."""
    announced = []
    getattr(unstarted(TopicMiner, database, Settings(content=ContentSettings(**settings)), announced), step)()
    return announced == [News.TOPICS]


def backlog(database):
    with database.read() as connection:
        return TopicMiner.backlog(connection)


def topics(database):
    return TopicMiner.topics(database, Settings())


def test_an_empty_site_has_no_topics(database):
    assert not clusters(database, "catch_up")
    assert (topics(database), backlog(database)) == ([], 0)


def test_volume_brings_a_clustering_and_one_page_does_not(database):
    arrive(database, site(30))
    assert backlog(database) == 30
    assert clusters(database)
    arrive(database, site(1, first=30))
    assert backlog(database) == 0
    assert not clusters(database)
    arrive(database, site(9, first=31))
    assert clusters(database)
    with database.read() as connection:
        assert TopicMiner.describe(connection).items() >= {"pages": 40, "topics": 5, "version": 2}.items()


def test_the_schedule_clusters_a_small_change_once(database):
    arrive(database, site(30))
    assert clusters(database, recluster_hours=0)
    arrive(database, site(1, first=30))
    assert clusters(database, recluster_hours=0)
    assert not clusters(database, recluster_hours=0)


def test_catching_up_clusters_only_after_a_change_to_the_site_or_the_settings(database):
    arrive(database, site(12))
    assert clusters(database, "catch_up")
    arrive(database, {"https://shop.example/": article("sailing", 0)}, on_site=False)
    assert not clusters(database, "catch_up")
    arrive(database, site(1), on_site=False)
    assert clusters(database, "catch_up")
    assert len(CONTENT.load(database).value.pages) == 11
    assert clusters(database, "catch_up", max_topics=2)
    assert len(topics(database)) == 2


def test_the_listing_follows_the_site_between_clusterings(database):
    pages = site(30)
    arrive(database, pages)
    clusters(database)
    gone, rewritten, *_ = pages
    music = {rewritten: article("music", 99), "new": article("music", 98)}
    arrive(database, {gone: None, "odd": "<p>zither</p>", **music})
    (topic,) = (topic for topic in topics(database) if "https://example.org/music/5" in topic["pages"])
    assert set(music) <= set(topic["pages"])
    listed = [url for topic in topics(database) for url in topic["pages"]]
    assert sorted(listed) == sorted({*pages, "new"} - {gone})


def test_a_page_on_many_subjects_is_listed_last(database):
    arrive(database, site(30) | {"mixed": "".join(site(5, first=50).values())})
    clusters(database)
    assert "mixed" in [topic["pages"][-1] for topic in topics(database)]


def test_a_site_that_vanishes_loses_its_topics(database):
    arrive(database, site(3))
    clusters(database)
    arrive(database, dict.fromkeys(site(3)))
    assert clusters(database)
    assert topics(database) == []


def test_the_order_of_the_crawl_makes_no_difference(database, tmp_path_factory):
    other = Sqlite(tmp_path_factory.mktemp("other"))
    migrate(other)
    arrive(database, site(40))
    arrive(other, dict(reversed(site(40).items())))
    assert clusters(database) and clusters(other)
    assert topics(database) == topics(other)
    other.close()


def test_the_chinese_handbook_gets_chinese_labels(database, real_data):
    benchmark.load_site(database, real_data / "debian-handbook-zh")
    arrive(database, {})
    clusters(database)
    found = topics(database)
    chinese = [word for topic in found for word in topic["keywords"] if re.fullmatch("[一-鿿]{2,4}", word)]
    assert sum(len(topic["pages"]) for topic in found) == 127
    assert len(chinese) >= 3 * len(found)
    assert CONTENT.load(database).value.space.language == "zh"
    with database.read() as connection:
        (page,) = documents.of_pages(connection, [page_id("/sect.apt-cache.html")]).values()
    assert "缓存" in page.body_terms
    assert not {"ebook", "一页", "上一页"} & set(page.body_terms)
