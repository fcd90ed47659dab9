import pytest

from tests.support import CASES, until
from tests.support.daemon import Daemon, request
from tests.support.magazine import PATHS, SUBJECTS, article, campaign, magazine, subject_campaigns
from tests.support.site import FakeSite


def explain(daemon, path, **given):
    return daemon.api.post("explain", url=daemon.site + path, **given)


def test_a_page_gets_its_own_subjects_ad(daemon):
    daemon.apply(*subject_campaigns())
    right = [daemon.ad(path)["campaign"] == subject for subject in SUBJECTS for path in PATHS[subject]]
    assert sum(right) >= 0.9 * len(right)


def test_in_a_nine_step_visit_the_topic_follows_the_reader_and_seen_ads_give_way(daemon):
    daemon.apply(*subject_campaigns(ads=3), targeting={"policy": "paper", "horizon": "current"})
    steps = ["music"] * 3 + ["cycling"] * 3 + ["astronomy"] * 2 + ["music"]
    shown, clicked = [], []
    for step, subject in enumerate(steps):
        path = PATHS[subject][step % 6]
        ad = daemon.show(path, visitor="table-one", previous_dwell_s=10)
        matched = explain(daemon, path, visitor="table-one")
        assert matched["topic"] == matched["page_topic"]
        assert ad["campaign"] == subject
        assert ad["id"] not in shown[-2:] + clicked
        shown.append(ad["id"])
        if step in (0, 5):
            assert request(ad["click_url"]).outcome == "counted"
            clicked.append(ad["id"])


@pytest.mark.parametrize(("horizon", "subject"), [("current", "cooking"), ("long_run", "music")])
def test_long_reading_outweighs_the_open_page_in_the_long_run(daemon, horizon, subject):
    daemon.apply(*subject_campaigns(), targeting={"policy": "paper", "horizon": horizon})
    for path in PATHS["music"][:3]:
        daemon.decide(path, visitor=horizon, previous_dwell_s=15, slots=[])
    assert daemon.ad(PATHS["cooking"][0], visitor=horizon, previous_dwell_s=15)["campaign"] == subject


def test_a_search_moves_the_ranking(daemon):
    daemon.apply(*subject_campaigns(), targeting={"policy": "paper"})
    daemon.decide("/search", visitor="searcher", search="telescope", slots=[])
    ad = daemon.ad(PATHS["cooking"][0], visitor="searcher", previous_dwell_s=2)
    assert ad["campaign"] == "astronomy"
    assert "searched" in ad["why"]


def test_rotation_gives_every_ad_a_turn(daemon):
    daemon.apply(*subject_campaigns(), targeting={"policy": "rotation"})
    assert {daemon.ad(PATHS["music"][0])["campaign"] for _ in range(150)} == set(SUBJECTS)


def test_no_ad_fills_two_slots_of_a_page_view_even_across_calls(daemon):
    daemon.apply(campaign("pair", ads=2))
    first = daemon.decide(visitor="scroller")
    later = daemon.decide(visitor="scroller", page_view=first["page_view"], slots=[{"id": "a"}, {"id": "b"}])
    assert {first["slots"][0]["ad"]["id"], later["slots"][0]["ad"]["id"]} == {"pair-0", "pair-1"}
    assert later["slots"][1] == {"id": "b", "ad": None}
    assert len(daemon.api.post("visitor/export", visitor="scroller")["page_views"]) == 1


@pytest.mark.parametrize("case", ["33-json-cookie.header.txt", "34-large-cookie.header.txt"])
def test_other_scripts_cookies_cost_no_ad(daemon, case):
    daemon.apply(campaign("any"))
    assert daemon.ad(headers={"Cookie": (CASES / case).read_text()})


@pytest.mark.parametrize(
    ("body", "named"),
    [
        (b"{", "truncated"),
        ({"slots": []}, "url"),
        ({"url": "jazz"}, "url"),
        ({"url": "https://example.org", "slots": [{}]}, "id"),
        ({"url": "https://example.org", "consent": "no"}, "consent"),
        ({"url": "https://example.org", "slots": [{"id": "a"}] * 51}, "slots"),
    ],
)
def test_a_malformed_body_gets_a_400_that_names_the_field(daemon, body, named):
    response = request(f"{daemon.url}/v1/decide", body)
    assert response.status == 400
    assert named in response.json["error"]


def test_links_never_come_from_the_host_header(daemon):
    daemon.apply(campaign("any"))
    assert daemon.ad(headers={"Host": "elsewhere.example"})["click_url"].startswith(daemon.url)


def test_everything_flows_by_itself_and_a_new_page_needs_no_reclustering(tmp_path):
    with magazine() as site, FakeSite() as elsewhere, Daemon(tmp_path, site.url) as daemon:
        daemon.apply(*subject_campaigns())
        until(lambda: daemon.api.get("inspect", agent="M").get("versions", {}).get("topics"), 60)
        until(lambda: not any(agent["backlog"] for agent in daemon.api.get("status")["agents"]))
        clustered = daemon.api.get("inspect", agent="W3")["version"]
        site["/n1"] = article("Tonight", "Point the telescope at the moon, then at the planets and stars.")
        daemon.decide(f"{elsewhere.url}/bait")
        for _ in range(3):
            daemon.decide("/n1?secret=hunter2")
        until(lambda: explain(daemon, "/n1")["crawled"])
        assert daemon.ad("/n1")["campaign"] == "astronomy"
        assert daemon.api.get("inspect", agent="W3")["version"] == clustered
        assert elsewhere.requests == []
        assert not any("hunter2" in seen.path for seen in site.requests)


def test_an_ad_is_understood_from_its_landing_page(daemon, site):
    site["/shop?item=7"] = article("Range", "Bicycle tyres, chains, brakes, pedals and saddles for the bike.")
    daemon.apply(campaign("first"), campaign("landed", url=f"{site.url}/shop?item=7"), campaign("last"))
    daemon.api.post("mine")
    assert daemon.ad(PATHS["cycling"][0])["campaign"] == "landed"


def test_a_city_comes_from_cloudflares_headers_and_explain_takes_one(daemon):
    daemon.apply(campaign("bavarian", target={"regions": ["DE-BY"], "cities": ["München"]}))
    place = {"CF-IPCountry": "DE", "CF-Region-Code": "BY", "CF-IPCity": "München".encode()}
    assert daemon.ad(headers=place) and not daemon.ad(headers=place | {"CF-IPCity": "Augsburg"})
    [ad] = explain(daemon, "/", region="de-by", city="Augsburg")["ads"]
    assert ad["excluded_by"] == ["target.cities"]
