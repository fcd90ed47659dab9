from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from urllib.parse import parse_qs, urlsplit

import pytest

from tests.support.daemon import Daemon, request
from tests.support.dashboard import Dashboard, Page
from tests.support.magazine import PATHS, campaign, priced, subject_campaigns

ARMS = [{"id": "chance", "policy": "rotation"}, {"id": "matched", "policy": "contextual"}]


@pytest.fixture(scope="module")
def daemon(tmp_path_factory, site):
    """Its own, since an experiment outlasts a test's campaigns."""
    with Daemon(tmp_path_factory.mktemp("home"), site.url) as daemon:
        daemon.learn()
        yield daemon


def arms(daemon, measure, **query):
    return [arm[measure] for arm in daemon.api.get("experiment", **query)["arms"]]


def test_with_no_experiment_the_command_shows_one_that_applies(daemon):
    example = daemon.run("experiment").stdout.split("\n\n")[1].encode()
    answer = daemon.api.post("rules/apply", name="example.yaml", data=example, dry_run=True)
    assert answer["changes"] == {"started": ["experiment"]}


def test_the_better_policy_wins_and_the_totals_are_exact_through_kills(daemon):
    daemon.apply(*subject_campaigns(), experiment={"id": "relevance", "arms": ARMS})
    assert "too little data" in daemon.api.get("experiment")["summary"]
    pages = [(subject, path) for subject, paths in PATHS.items() for path in paths]

    def visit(n):
        subject, path = pages[n * 7 % len(pages)]
        ad = daemon.show(path, **({"visitor": f"reader {n % 120}"} if n % 2 else {}))
        return ad["campaign"] == subject and request(ad["click_url"]).status == 302

    with ThreadPoolExecutor(12) as pool:
        clicks = sum(pool.map(visit, range(180)))
        daemon.kill("P1")
        daemon.kill("M")
        clicks += sum(pool.map(visit, range(180, 360)))
    report = daemon.json("experiment")
    assert (report["winner"], report["sample_ratio_mismatch"]) == ("matched", False)
    totals = [sum(arms(daemon, measure)) for measure in ("impressions", "clicks", "units")]
    assert totals == [360, clicks, 180 + 60]
    assert "matched beats chance on CTR" in daemon.run("experiment").stdout


def test_a_page_view_is_one_unit_in_all_its_slots_and_calls(daemon):
    daemon.apply(campaign("slots", 3), experiment={"id": "slots", "arms": ARMS})
    for _ in range(12):
        first = daemon.decide(slots=[{"id": "a"}, {"id": "b"}])
        for slot in first["slots"] + daemon.decide(page_view=first["page_view"])["slots"]:
            request(slot["ad"]["impression_url"])
    assert sum(arms(daemon, "units")) == 12
    assert arms(daemon, "impressions") == [3 * units for units in arms(daemon, "units")]


def test_a_visitors_orders_go_to_their_arm_and_stay_when_they_are_forgotten(daemon):
    sale = campaign("sale", pricing={"model": "cpa", "price": 5})
    daemon.apply(sale, experiment={"id": "orders", "arms": ARMS})
    key = daemon.api.post("advertiser/key", advertiser="sale shop")["key"]
    for n, refunds in enumerate(([False], [False], [False, True])):
        location = request(daemon.show(visitor="buyer")["click_url"]).headers["Location"]
        order = {"click_id": parse_qs(urlsplit(location).query)["click_id"][0], "order_id": f"order {n}"}
        for refund in refunds:
            request(
                f"{daemon.url}/v1/convert",
                order | {"refund": refund},
                None,
                {"Authorization": f"Bearer {key}"},
            )
    before = daemon.api.get("experiment")["arms"]
    (own,) = daemon.api.post("visitor/export", visitor="buyer")["experiments"]
    assert (own["impressions"], own["clicks"], own["verified_conversions"], own["spend"]) == (3, 3, 2, 10)
    assert {arm["id"]: arm["cpa"] for arm in before if arm["impressions"]} == {own["arm"]: 5}
    daemon.api.post("visitor/forget", visitor="buyer")
    assert daemon.api.get("experiment")["arms"] == before


def test_a_visitor_keeps_their_arm_on_a_sensitive_page_and_is_not_named(daemon):
    daemon.apply(campaign("discreet"), experiment={"id": "discreet", "arms": ARMS})
    daemon.show(visitor="patient")
    for _ in range(8):
        daemon.show(
            "/cancer-symptoms", visitor="patient", title="Cancer symptoms, diagnosis and chemotherapy"
        )
    assert sorted(arms(daemon, "impressions")) == [0, 9]
    assert daemon.api.post("visitor/export", visitor="patient")["experiments"][0]["impressions"] == 1
    assert "8 impressions are in the totals but not" in daemon.api.get("experiment")["notes"][0]


def test_an_arm_is_served_with_its_own_weights_in_its_own_share(daemon):
    split = [
        {"id": "usual", "policy": "paper", "share": 0.8},
        {"id": "blind", "policy": "paper", "topic_weight": 0},
    ]
    daemon.apply(*subject_campaigns(), experiment={"arms": split})
    url = daemon.site + next(iter(PATHS.values()))[0]
    answers = [daemon.api.post("explain", url=url, visitor=f"visitor {n}") for n in range(60)]
    seen = Counter((a["arm"], any(ad["signals"]["topic"] for ad in a["ads"])) for a in answers)
    assert set(seen) == {("usual", True), ("blind", False)}
    assert seen["usual", True] > 35  # 48 are expected


def test_changed_arms_start_afresh_and_late_events_go_to_the_old_run(daemon):
    first = daemon.apply(campaign("runs"), experiment={"id": "runs", "arms": ARMS})["version"]
    late = daemon.ad()
    shown = daemon.api.get("rules")["yaml"].encode()
    assert daemon.api.post("rules/apply", name="shown.yaml", data=shown)["changes"] == {}
    changed = daemon.apply(campaign("runs"), experiment={"id": "runs", "arms": ARMS[::-1]})
    assert changed["changes"] == {"restarted": ["experiment"]}
    request(late["impression_url"])
    daemon.api.post("rules/rollback", version=first)
    assert (sum(arms(daemon, "impressions")), sum(arms(daemon, "impressions", run=first))) == (0, 1)
    assert daemon.apply(campaign("runs"), experiment={})["changes"] == {"ended": ["experiment"]}
    daemon.show()
    assert daemon.api.get("experiment")["experiment"]["ended_at"]
    assert sum(arms(daemon, "impressions")) == 0
    assert "There is no run 999" in daemon.run("experiment", "--run", 999).stderr


def test_a_bookings_lift_is_measured_against_itself_and_shown_to_its_advertiser_alone(daemon):
    def booking(id):
        end = datetime.now(UTC).date() + timedelta(2)
        return priced(id, "cpm", 2, goal={"impressions": 10**6}, end=str(end))

    def advertisers_page(id):
        return Page(request(daemon.api.post("links/create", advertiser=f"{id} shop")["url"])).text

    booked = list(PATHS)[:2]
    daemon.apply(
        *map(booking, booked), campaign("house", tier="house"), experiment={"id": "booked", "arms": ARMS}
    )
    assert "What targeting did" not in advertisers_page(booked[0])

    def visit(n):
        """The arms can be told apart by what the reader is told. Only the first booking is clicked."""
        ad = daemon.show(PATHS[booked[0]][n % 5])
        is_chance = ad["why"] == "The advertiser has booked space on this site."
        if is_clicked := ad["campaign"] == booked[0] and (not is_chance or n % 2 == 0):
            assert request(ad["click_url"]).outcome == "counted"
        return ad["campaign"], "chance" if is_chance else "matched", is_clicked

    with ThreadPoolExecutor(12) as pool:
        seen = Counter(pool.map(visit, range(360)))
    report = daemon.json("experiment")
    own = next(each for each in report["campaigns"] if each["id"] == booked[0])
    assert own["is_booking"]
    assert [(arm["clicks"], arm["impressions"] - arm["clicks"]) for arm in own["arms"]] == [
        (seen[booked[0], arm["id"], True], seen[booked[0], arm["id"], False]) for arm in ARMS
    ]
    lift = own["arms"][1]["lift"]
    assert lift["estimate"] == pytest.approx(own["arms"][1]["ctr"] / own["arms"][0]["ctr"] - 1)
    assert report["arms"][1]["bookings_lift"]["estimate"] == pytest.approx(lift["estimate"])
    interval = f"{lift['estimate']:+.1%} ({lift['low']:+.1%} to {lift['high']:+.1%})"
    assert interval in Dashboard(daemon).get("/experiments").text
    assert f"{lift['low']:+.1%}" in daemon.run("experiment").stdout

    daemon.apply(*map(booking, booked), experiment={})
    page = advertisers_page(booked[0])
    assert interval in page
    assert booked[1] not in page
    assert "What targeting did" not in advertisers_page(booked[1])
