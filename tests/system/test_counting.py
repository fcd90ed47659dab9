import csv
import io
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support import until
from tests.support.daemon import Daemon, request
from tests.support.magazine import PATHS, campaign, priced

GOOGLEBOT = {"User-Agent": "Mozilla/5.0 (compatible; Googlebot/2.1; +http://www.google.com/bot.html)"}


def rejected(totals):
    return {reason: count for reason, count in totals["rejected"].items() if count}


def test_a_click_fired_fifty_times_counts_once_and_always_redirects(daemon):
    daemon.apply(priced("replayed", "cpc", 0.4, url="https://shop.example/a?b=c%20d#e"))
    ad = daemon.ad(visitor="replayer")
    with ThreadPoolExecutor(16) as pool:
        list(pool.map(request, [ad["impression_url"]] * 16))
        clicks = list(pool.map(request, [ad["click_url"] + "?url=https://evil.example"] * 49))
    daemon.api.get("report")
    daemon.kill("M")
    clicks.append(request(ad["click_url"]))
    assert {(c.status, c.headers["Location"]) for c in clicks} == {(302, "https://shop.example/a?b=c%20d#e")}
    totals = daemon.totals("replayed")
    assert (totals["impressions"], totals["clicks"], totals["spend"]) == (1, 1, 0.4)
    assert rejected(totals) == {"duplicate": 15 + 49}


def test_bots_orphans_forgeries_and_prefetches_count_nothing(daemon):
    daemon.apply(priced("guarded", "cpi", 1))
    ad, for_a_bot = daemon.ad(), daemon.ad(headers=GOOGLEBOT)
    forged_before = daemon.totals()["rejected"]["bad_signature"]
    assert request(ad["impression_url"], headers=GOOGLEBOT).outcome == "bot"
    assert request(for_a_bot["impression_url"]).outcome == "bot"
    prerendered = daemon.ad(headers={"Sec-Purpose": "prefetch;prerender"})
    assert request(prerendered["impression_url"]).outcome == "bot"
    assert request(ad["impression_url"], method="HEAD").outcome == "speculative"
    assert request(ad["click_url"], headers={"Sec-Purpose": "prefetch"}).outcome == "speculative"
    assert request(ad["click_url"]).status == 302
    assert request(ad["click_url"][:-1] + "~").status == 400
    assert request(ad["impression_url"].replace("/impression/", "/click/")).status == 400
    totals = daemon.totals("guarded")
    assert (totals["impressions"], totals["clicks"], totals["spend"]) == (0, 0, 0)
    assert rejected(totals) == {"bot": 3, "no_impression": 1}
    assert daemon.totals()["rejected"]["bad_signature"] == forged_before + 2


def test_a_click_that_overtakes_its_impression_counts(daemon):
    daemon.apply(priced("hasty", "cpc", 1))
    ad = daemon.ad()
    request(ad["click_url"])
    request(ad["impression_url"])
    totals = daemon.totals("hasty")
    assert (totals["impressions"], totals["clicks"], totals["spend"], rejected(totals)) == (1, 1, 1, {})


def test_twelve_readers_behind_one_address_count_twelve(daemon):
    daemon.apply(priced("office", "cpm", 2.5))
    for reader in range(12):
        ad = daemon.show(visitor=f"desk-{reader}", address="198.19.0.1")
        request(ad["click_url"], address="198.19.0.1")
    totals = daemon.totals("office")
    assert (totals["impressions"], totals["clicks"], totals["spend_millionths"]) == (12, 12, 30_000)
    assert totals["reach"] == pytest.approx(12, abs=2)


def test_a_visitor_who_clicks_everything_is_rate_limited(daemon):
    daemon.apply(*(campaign(f"farmed-{n}", target={"placements": [str(n)]}) for n in range(33)))
    ads = [daemon.show(visitor="farmer", slots=[{"id": "a", "placement": str(n % 33)}]) for n in range(65)]
    assert {request(ad["click_url"]).outcome for ad in ads} == {"counted", "rate_limited"}


def test_an_event_keeps_the_price_and_url_that_it_had(daemon):
    daemon.apply(priced("repriced", "cpc", 1, url="https://old.example/"))
    ad = daemon.show()
    daemon.apply(priced("repriced", "cpc", 5, url="https://new.example/"))
    assert request(ad["click_url"]).headers["Location"] == "https://old.example/"
    assert daemon.totals("repriced")["spend"] == 1


def test_billing_never_passes_a_budget_and_a_rollback_never_resets_it(daemon):
    version = daemon.apply(priced("small", "cpc", 0.4, budget={"daily": 1}))["version"]
    ads = [daemon.show() for _ in range(4)]
    assert [request(ad["click_url"]).outcome for ad in ads] == ["counted"] * 2 + ["over_budget"] * 2
    daemon.apply()
    daemon.api.post("rules/rollback", version=version)
    assert daemon.ad() is None
    assert daemon.totals("small")["spend"] == 0.8


def test_tokens_expire_and_an_ad_never_shown_gives_its_budget_back(tmp_path):
    with Daemon(tmp_path, settings="[billing]\nreservation_s = 2\nimpression_expiry_s = 1") as daemon:
        daemon.apply(campaign("single", goal={"impressions": 1}))
        assert daemon.ad(headers=GOOGLEBOT)
        unshown = daemon.ad()
        assert daemon.ad() is None
        until(daemon.ad)
        assert request(unshown["impression_url"]).outcome == "expired"


def test_time_is_charged_once_for_a_day_on_which_the_ad_was_shown(daemon):
    budgets = {"daily": 20, "dear": 5}
    timed = (priced(id, "cpt", 20, budget={"total": total}) for id, total in budgets.items())
    daemon.apply(*timed, priced("unseen", "cpt", 20, target={"countries": ["AQ"]}))
    assert daemon.show()["campaign"] == "daily"
    assert daemon.totals("daily")["spend"] == 20
    daemon.kill("M")
    assert {daemon.show()["campaign"] for _ in range(5)} == {"daily"}
    assert [daemon.totals(id)["spend"] for id in ("daily", "dear", "unseen")] == [20, 0, 0]


def test_every_dimension_of_a_report_adds_up_to_the_same_totals(daemon):
    daemon.apply(priced("spread", "cpi", 0.01, ads=2, target={"placements": ["top", "side"]}))
    for path, placement in zip(
        PATHS["music"][:2] + PATHS["cooking"][:2], ["top", "side", "top", "none"], strict=True
    ):
        daemon.show(path, slots=[{"id": "a", "placement": placement}])
    for by in (
        "advertiser",
        "campaign",
        "ad",
        "site",
        "placement",
        "topic",
        "pattern",
        "hour",
        "day",
        "day,ad",
    ):
        rows = daemon.api.get("report", by=by, campaign="spread")["rows"]
        assert (sum(row["impressions"] for row in rows), sum(row["spend_millionths"] for row in rows)) == (
            3,
            30_000,
        )
    report = daemon.api.get("report", by="placement")
    assert next(row["fill_rate"] for row in report["rows"] if row["placement"] == "none") == 0
    assert "by address and browser" in report["notes"][0]
    assert daemon.api.get("report", last="2001-01-01")["rows"] == []


def test_a_visitors_text_stays_text_in_csv_and_in_the_terminal(daemon):
    daemon.apply(campaign("hostile"))
    daemon.show(slots=[{"id": "a", "placement": "=cmd()\x1b[2J[bold]"}])
    words = "report", "--by", "placement", "--campaign", "hostile"
    [row] = csv.DictReader(io.StringIO(daemon.run(*words, "--csv").stdout))
    assert (row["placement"], row["impressions"]) == ("'=cmd()\\x1b[2j[bold]", "1")
    assert "=cmd()\\x1b[2j[bold]" in daemon.run(*words).stdout
