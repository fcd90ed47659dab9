"""From pages and rules in the database to the ad that ranks first."""

import json

import msgspec
import numpy as np
import pytest

from agents.loading.forebears import MOST_FOREBEARS
from agents.loading.snapshots import SnapshotLoader
from agents.rule_manager.agent import RuleManager
from agents.runtime.calls import ApplyRules, Authored
from agents.topic_miner import TopicMiner
from console.demo.site import articles
from core.common.ids import ad_id
from core.common.settings import Settings
from core.learning.model import PRIOR
from core.targeting.page_context import ContextReader
from storage.models import pretrained
from storage.models.clicks import CLICK_MODEL
from tests.agents.test_topic_miner import arrive
from tests.support import unstarted
from tests.support.magazine import PATHS, SUBJECTS, article, campaign, subject_campaigns

SITE = "https://example.org/blog"
SETTINGS = Settings(sites=(SITE,))
ARTICLES = {each.path: article(each.title, *each.paragraphs) for each in articles()}


def sell(database, *campaigns):
    rules = ApplyRules(name="rules.json", data=json.dumps({"campaigns": campaigns}).encode(), prune=True)
    unstarted(RuleManager, database).answer(Authored(author="test", change=rules))


def loaded(database, pages=()):
    if pages:
        arrive(database, {SITE + path: html for path, html in pages.items()})
        unstarted(TopicMiner, database, SETTINGS).catch_up()
    loader = SnapshotLoader(database, SETTINGS)
    loader.refresh()
    return loader.latest.snapshot


def best(snapshot, path, came_from=None, title=""):
    referrer = SITE + came_from if came_from else ""
    context = ContextReader(SETTINGS).read(snapshot.models.pages, SITE + path, title, referrer=referrer)
    _, predictor = snapshot.by_page_alone(context.page, context.searched, context.came_from)
    return snapshot.catalogue.creatives[predictor.all_log_odds.argmax()].campaign.id


def test_crawled_pages_that_say_little_give_way_but_not_to_a_sensitive_page(sqlite):
    fronts = dict(zip(("", "/", "/index.html", "/en/"), map(ARTICLES.get, PATHS["music"]), strict=False))
    contact = article("Contact", "Write to us about a song or a record.", "We play guitar at the office.")
    illness = "Cycling with cancer: chemotherapy, diagnosis and depression"
    private = ARTICLES[PATHS["cycling"][0]].replace("<p>", f"<p>{illness}. ")
    some = {path: ARTICLES[path] for paths in PATHS.values() for path in paths[4:]}
    sell(sqlite, *subject_campaigns())
    snapshot = loaded(sqlite, some | fronts | {"/contact": contact, "/ill": private})
    for path in (*fronts, "/contact"):
        assert best(snapshot, path) == best(snapshot, path, came_from="/ill") == "music"
        assert best(snapshot, path, came_from=PATHS["cycling"][4]) == "cycling"


@pytest.mark.parametrize("has_wordllama", [True, False])
def test_a_site_is_matched_before_it_has_topics_and_with_three_pages(sqlite, monkeypatch, has_wordllama):
    if not has_wordllama:
        monkeypatch.setattr(pretrained, "_folder", lambda: None)
    sell(
        sqlite,
        *subject_campaigns(),
        campaign("payroll", ad={"title": "Payroll software", "text": "Save today"}),
    )
    snapshot = loaded(sqlite)
    assert best(snapshot, "/new", title="A telescope for the moon") == "astronomy"
    assert not snapshot.models.ads.at_home.any()

    three = {PATHS[subject][0]: subject for subject in list(SUBJECTS)[:3]}
    snapshot = loaded(sqlite, {path: ARTICLES[path] for path in three})
    assert {path: best(snapshot, path) for path in three} == three
    at_home = zip(snapshot.catalogue.creatives, snapshot.models.ads.at_home, strict=True)
    found = {each.campaign.id for each, is_at_home in at_home if is_at_home}
    assert found == set(three.values()) if has_wordllama else found >= set(three.values())


def test_a_renewal_inherits_from_its_advertisers_archived_campaign_for_the_same_page(database):
    def ours(id, query, ads=1):
        return campaign(id, ads, f"https://shop.example/?{query}", advertiser="shop")

    sell(database, ours("spring", "item=1&utm_campaign=spring"))
    vectors = np.zeros((1, PRIOR.vectors.shape[1]), np.float32)
    vectors[0, 0] = 0.8
    known = {"ads": np.array([ad_id("spring", "spring-0")]), "information": np.array([50], np.float32)}
    CLICK_MODEL.publish(database, msgspec.structs.replace(PRIOR, vectors=vectors, **known))
    sell(
        database,
        ours("autumn", "utm_campaign=autumn&item=1", ads=MOST_FOREBEARS + 1),
        ours("other-item", "item=2"),
        ours("rival", "item=1") | {"advertiser": "rival"},
    )
    snapshot = loaded(database)
    appeals = zip(snapshot.catalogue.creatives, snapshot.models.clicks.appeal.tolist(), strict=True)
    assert {(each.campaign.id, round(appeal, 3)) for each, appeal in appeals} == {
        ("autumn", 0.8),
        ("other-item", 0),
        ("rival", 0),
    }
