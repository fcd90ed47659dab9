import shutil
from contextlib import closing

import pytest

from core.learning import decision_log
from storage.db.engines.sqlite import Sqlite
from storage.events import ad_events
from tests.support import until
from tests.support.daemon import Daemon, request
from tests.support.magazine import PATHS, article, campaign, magazine, subject_campaigns
from tests.system.test_rules import GIF

GPC = {"Sec-GPC": "1"}


def held(daemon, visitor):
    return daemon.api.post("visitor/export", visitor=visitor)


@pytest.mark.parametrize("options", [{"consent": False}, {"consent": None}, {"headers": GPC}])
def test_without_consent_the_ad_is_relevant_and_nothing_names_the_visitor(daemon, options):
    daemon.apply(*subject_campaigns())
    answer = daemon.decide(PATHS["cycling"][0], visitor="unwilling", **options)
    ad = answer["slots"][0]["ad"]
    responses = request(ad["impression_url"]), request(ad["click_url"])
    assert (answer["mode"], ad["campaign"]) == ("contextual", "cycling")
    assert not any("Set-Cookie" in response.headers for response in responses)
    assert held(daemon, "unwilling")["page_views"] == []


def test_no_id_address_user_agent_or_secret_parameter_is_stored_even_with_consent(daemon):
    daemon.apply(campaign("any"))
    headers = {"User-Agent": "Mozilla/5.0 (X11; Peculiar) Firefox/128.0"}
    ad = daemon.show("/?token=hunter2", visitor="raw-id-77", address="198.19.7.7", headers=headers)
    request(ad["click_url"], address="198.19.7.7", headers=headers)
    assert [event["kind"] for event in held(daemon, "raw-id-77")["ad_events"]] == ["impression", "click"]
    everything = daemon.stored_bytes()
    assert not [text for text in (b"raw-id-77", b"198.19.7.7", b"Peculiar", b"hunter2") if text in everything]


def test_forgetting_erases_a_person_everywhere_and_leaves_the_totals(daemon):
    daemon.apply(campaign("remembered", caps={"per_day": 2}))
    daemon.show(visitor="leaver", search="zyzzyva")
    late = daemon.ad(visitor="leaver")
    before = daemon.totals("remembered")
    assert b"zyzzyva" in daemon.stored_bytes()
    daemon.decide(visitor="leaver", search="zyzzyva", slots=[])
    assert request(f"{daemon.url}/v1/forget", {"visitor": "leaver"}).status == 200
    assert daemon.totals("remembered") == before
    assert request(late["impression_url"]).outcome == "counted"
    assert held(daemon, "leaver") == held(daemon, "nobody") | {"visitor": "leaver"}
    until(lambda: b"zyzzyva" not in daemon.stored_bytes())
    assert daemon.ad(visitor="leaver")  # the cap went too


def test_housing_ads_rank_by_the_page_alone(daemon):
    regulated = campaign("astronomy", category="housing")
    open_to_all = campaign("astronomy") | {"id": "open"}
    daemon.apply(regulated, open_to_all, campaign("cooking"), targeting={"policy": "paper"})
    for path in PATHS["astronomy"]:
        daemon.decide(path, visitor="stargazer", previous_dwell_s=100, slots=[])

    def scores(**given):
        ads = daemon.api.post("explain", url=daemon.site + PATHS["cooking"][0], **given)["ads"]
        return {ad["campaign"]: ad["score"] for ad in ads}

    assert scores(visitor="stargazer")["astronomy"] == scores()["astronomy"]
    assert scores(visitor="stargazer")["open"] > scores()["open"]


def test_under_opt_out_gpc_still_wins_and_sensitive_reading_stays_out_of_profiles(tmp_path):
    settings = '[privacy]\nconsent = "opt_out"\nsensitive_urls = ["/members/*"]'
    with magazine() as site, Daemon(tmp_path, site.url, settings) as daemon:
        daemon.apply(campaign("any"))
        daemon.learn()
        site["/n2"] = article("Living with cancer", "Chemotherapy, tumours and the diagnosis of cancer. " * 5)

        def mode(path="/", **options):
            answer = daemon.decide(path, visitor="reader", **{"consent": None} | options)
            assert answer["slots"][0]["ad"]
            return answer["mode"]

        assert mode() == "personalised"
        assert {mode(consent=False), mode(headers=GPC), mode("/members/a"), mode(search="HIV test")} == {
            "contextual"
        }
        assert mode("/n2") == "personalised"  # nothing yet says what it is about
        for _ in range(
            5
        ):  # an address that the site doesn't list is crawled once several readers have seen it
            daemon.decide("/n2")
        until(lambda: [view["url"] for view in held(daemon, "reader")["page_views"]] == [f"{site.url}/"])
        until(lambda: mode("/n2") == "contextual")


def test_a_backup_taken_while_serving_restores_everything_but_the_forgotten(tmp_path, site):
    (tmp_path / "a.gif").write_bytes(GIF)
    with Daemon(tmp_path / "old", site.url) as old:
        image = old.json("image", "add", tmp_path / "a.gif")["image"]
        old.apply(campaign("saved", ad={"image": image}, pricing={"model": "cpi", "price": 0.5}))
        old.learn()
        ad = old.show(visitor="gone")
        state = old.api.get("report"), old.api.get("topics"), old.api.get("rules")
        old.json("backup", tmp_path / "backup.zip")
        old.json("visitor", "forget", "gone")
        assert "already running" in old.run("restore", tmp_path / "backup.zip").stderr
    assert "not a backup" in old.run("restore", tmp_path / "a.gif").stderr
    old.json("restore", tmp_path / "backup.zip")
    with old:
        assert held(old, "gone")["page_views"] == []
        assert request(ad["impression_url"]).outcome == "duplicate"
    new = Daemon(tmp_path / "new")
    shutil.copy(next(old.home.path.glob("erasures.*")), tmp_path)
    new.json("restore", tmp_path / "backup.zip")
    with new:
        assert held(new, "gone")["page_views"] == []
        assert (new.api.get("report"), new.api.get("topics"), new.api.get("rules")) == state
        assert request(new.ad()["image"]).body == GIF


def test_the_page_that_an_unwilling_reader_came_from_leaves_no_trace(daemon):
    daemon.apply(*subject_campaigns())
    before = daemon.site + PATHS["cooking"][0]
    ad = daemon.show(referrer=f"{before}?from=xylophone")
    assert ad["campaign"] == "cooking" and daemon.totals("cooking")["impressions"]
    daemon.show()
    daemon.totals()
    with closing(Sqlite(daemon.home.path)) as database, database.read() as connection:
        referred, plain = ad_events.NUMBERED.rows(connection, 0, 10**6)[-2:]
    for field in ("page", "topic", "pattern", "visitor"):
        assert getattr(referred, field) == getattr(plain, field)
    assert decision_log.decode(referred.evidence).subject == decision_log.decode(plain.evidence).subject
    assert b"xylophone" not in daemon.stored_bytes()
