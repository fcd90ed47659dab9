"""Undoing one change, and ending, archiving and bringing back a campaign."""

import json
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest

from core.billing.tokens import Signer
from core.campaigns import previews
from core.campaigns.previews import Ticket
from core.common.errors import UserError
from storage.db import keys
from storage.db.engines.sqlite import Sqlite
from tests.support.daemon import request
from tests.support.dashboard import Dashboard
from tests.support.magazine import campaign, priced


def save(daemon, written):
    data = json.dumps({"campaigns": [written]}).encode()
    return daemon.api.post("rules/apply", name="one.json", data=data)["version"]


def rules_of(daemon, id):
    return daemon.api.get("campaign", campaign=id)["rules"]


def test_undo_takes_back_one_change_and_refuses_where_the_same_key_has_changed_since(daemon):
    added = daemon.apply(priced("undone", "cpm", 2, budget={"total": 10}), campaign("bystander"))["version"]
    mistake = save(daemon, priced("undone", "cpm", 20, budget={"total": 100}))
    save(daemon, priced("undone", "cpm", 20, ads=2, budget={"total": 100, "daily": 5}))
    save(daemon, campaign("bystander", priority=3))
    clash = save(daemon, priced("undone", "cpc", 20, ads=2, budget={"total": 100, "daily": 5}))
    with pytest.raises(UserError, match=f"version {clash} has changed `pricing` of campaign undone"):
        daemon.api.post("rules/undo", version=mistake)
    assert daemon.json("rules", "undo", clash)["version"] == clash + 1

    dashboard = Dashboard(daemon)
    preview = dashboard.get("/history/undo", version=mistake)
    assert "Changed undone" in preview.text
    assert "priority" not in preview.text
    assert daemon.api.get("rules")["version"] == clash + 1
    assert "Undone." in dashboard.press(preview, "Undo now").text
    now = rules_of(daemon, "undone")
    assert (now["pricing"]["price"], now["budget"], len(now["ads"])) == (
        "2",
        {"total": "10", "daily": "5"},
        2,
    )
    assert rules_of(daemon, "bystander")["priority"] == 3
    assert daemon.api.post("rules/undo", version=mistake)["changes"] == {}
    for version, problem in ((added, "can't be undone: version"), (10**12, "no version")):
        with pytest.raises(UserError, match=problem):
            daemon.api.post("rules/undo", version=version)


def test_undo_neither_makes_a_campaign_invalid_nor_lifts_a_later_pause(daemon):
    daemon.apply(campaign("wary"))
    tier = save(daemon, campaign("wary", tier="sponsorship"))
    save(daemon, campaign("wary", tier="sponsorship", share=0.5))
    with pytest.raises(UserError, match=r"campaign wary would be wrong.*sponsorship"):
        daemon.api.post("rules/undo", version=tier)
    first, _, last = (
        daemon.api.post("rules/pause", campaign="wary", paused=paused)["version"]
        for paused in (True, False, True)
    )
    with pytest.raises(UserError, match=f"version {last} has changed whether campaign wary is paused"):
        daemon.api.post("rules/undo", version=first)
    assert daemon.api.post("rules/undo", version=last)["changes"] == {"resumed": ["wary"]}


def test_an_archived_campaign_comes_back_as_it_was_with_its_spend(daemon):
    daemon.apply(priced("shelved", "cpi", 1))
    daemon.show()
    before, dashboard = rules_of(daemon, "shelved"), Dashboard(daemon)
    assert daemon.json("rules", "archive", "shelved")["changes"] == {"archived": ["shelved"]}
    assert daemon.ad() is None
    assert daemon.api.post("rules/archive", campaign="shelved")["changes"] == {}
    assert daemon.api.get("rules/archived")["campaigns"][0]["id"] == "shelved"
    listed = dashboard.get("/campaigns/archive", q="shelved")
    assert "Brought back" in dashboard.press(listed, "Bring back").text
    assert rules_of(daemon, "shelved") == before
    daemon.show()
    assert daemon.totals("shelved")["spend"] == 2
    for archived in (True, False):
        with pytest.raises(UserError, match="no campaign 'unheard'"):
            daemon.api.post("rules/archive", campaign="unheard", archived=archived)


def test_nothing_restarts_an_ended_campaign_and_its_booking_is_short_until_archived(daemon):
    end = datetime.now(UTC).date() + timedelta(9)
    booking = priced("cut", "cpi", 1, goal={"impressions": 900}, end=str(end))
    by_day = priced("cut by day", "cpt", 50)
    running = daemon.apply(booking, by_day)["version"]
    dashboard = Dashboard(daemon)
    assert daemon.json("rules", "end", "cut by day")["changes"] == {"ended": ["cut by day"]}
    ended = dashboard.press(dashboard.get("/campaigns/show", campaign="cut"), "End now")
    assert "It ended 900 impressions short" in ended.text
    assert "Resume" not in ended.text
    with pytest.raises(UserError, match="ended for good"):
        daemon.api.post("rules/pause", campaign="cut", paused=False)
    with pytest.raises(UserError, match="ended campaign cut by day for good"):
        daemon.api.post("rules/undo", version=running + 1)
    assert daemon.apply(booking, by_day)["changes"] == {}
    assert "ended for good" in str(daemon.apply(booking | {"priority": 2}, by_day)["warnings"])
    daemon.api.post("rules/rollback", version=running)
    assert "cut is owed a make-good" in dashboard.get("/").text
    dashboard.press(ended, "Archive")
    assert "cut is owed a make-good" not in dashboard.get("/").text
    daemon.api.post("rules/archive", campaign="cut", archived=False)
    assert daemon.ad() is None
    assert [(c["state"], c["spend"]) for c in daemon.api.get("campaigns")["campaigns"]] == [("ended", 0)] * 2


def test_a_name_and_a_reference_come_from_a_spreadsheet_or_the_form_and_are_listed(daemon):
    sheet = (
        b"campaign,name,advertiser,reference,ad,title,url\nnamed,Spring <b>,Shop,0047,a,Hi,https://a.example/"
    )
    daemon.api.post("rules/apply", name="sheet.csv", data=sheet, prune=True)
    [listed] = daemon.api.get("campaigns")["campaigns"]
    assert (listed["name"], listed["reference"]) == ("Spring <b>", "0047")
    dashboard = Dashboard(daemon)
    dashboard.press(dashboard.get("/campaigns/edit", campaign="named"), "Save", {"reference": "PO 4711"})
    assert (
        dashboard.get("/campaigns", q="spring 4711").rows()[1][0]
        == "Spring <b> named · Shop · PO 4711 · 1 ad"
    )


def test_a_draft_is_neither_served_planned_charged_nor_reported_until_it_is_launched(daemon):
    end = str(datetime.now(UTC).date() + timedelta(9))
    booking = priced("pencilled", "cpi", 1, goal={"impressions": 10**9}, end=end, pacing="asap", draft=True)
    bare = {"id": "bare", "advertiser": "Nobody yet", "draft": True}
    assert (
        daemon.apply(booking, priced("pencilled by day", "cpt", 5, tier="sponsorship", draft=True), bare)[
            "warnings"
        ]
        == []
    )
    assert daemon.ad() is None
    assert daemon.api.post("plan")["campaigns"] == []
    assert {(c["state"], c["spend"]) for c in daemon.api.get("campaigns")["campaigns"]} == {("draft", 0)}
    assert "pencilled" not in str([daemon.api.get("attention"), daemon.api.get("report", by="campaign")])
    assert [ad["excluded_by"] for ad in daemon.api.post("explain", url=daemon.site)["ads"]] == [["draft"]] * 2
    data = json.dumps({"campaigns": [booking, bare]}).encode()
    assert daemon.api.post("forecast", name="f.json", data=data)["campaigns"][0]["wanted"] == 10**9
    with pytest.raises(UserError, match="has no ads"):
        daemon.api.post("rules/launch", campaign="bare")

    assert daemon.json("rules", "launch", "pencilled")["changes"] == {"launched": ["pencilled"]}
    assert daemon.api.post("rules/launch", campaign="pencilled")["changes"] == {}
    daemon.show()
    assert "stays billed" in str(daemon.apply(booking)["warnings"])
    assert daemon.ad() is None
    assert daemon.totals("pencilled")["spend"] == 1


def test_a_preview_link_shows_a_draft_where_it_fits_and_counts_nothing(daemon):
    banner = {"html": "<a href='{{click_url}}'>Look</a>", "size": "300x250"}
    daemon.apply(priced("peeked", "cpi", 1, ad=banner, draft=True, target={"placements": ["Side"]}))
    link, before = daemon.json("rules", "preview", "peeked")["url"], daemon.totals()
    slots = [
        {"id": str(n), "placement": placement, "sizes": [size]}
        for n, (placement, size) in enumerate(
            [("top", "300x250"), ("side", "728x90"), ("side", "300x250"), ("side", "300x250")]
        )
    ]
    top, wide, ad, again = (slot["ad"] for slot in daemon.decide(url=link, slots=slots)["slots"])
    assert (top, wide, again) == (None, None, None)
    assert ad["click_url"].encode() in request(ad["frame_url"]).body
    assert request(ad["impression_url"]).status == 204
    assert request(ad["click_url"]).status == 302
    assert daemon.totals() == before
    assert [slot["ad"] for slot in daemon.decide(url=link[:-2], slots=slots)["slots"]] == [None] * 4
    with closing(Sqlite(daemon.home.path)) as database, database.read() as connection:
        [lapsed] = Signer(keys.signing_keys(connection)).sign(Ticket("peeked", None, 1), "preview")
    assert daemon.decide(url=previews.link(daemon.site, lapsed), slots=slots)["slots"][2]["ad"] is None


def test_a_make_good_settles_a_shortfall_once_and_a_renewal_waits_as_a_draft(daemon):
    end = datetime.now(UTC).date() + timedelta(9)
    daemon.apply(
        priced("owing", "cpi", 1, goal={"impressions": 2}, end=str(end), pacing="asap", reference="PO 1")
    )
    daemon.show()
    with pytest.raises(UserError, match="has not ended"):
        daemon.api.post("rules/make-good", campaign="owing")
    daemon.api.post("rules/end", campaign="owing")
    assert daemon.json("rules", "make-good", "owing", "--end", end)["campaign"] == "owing-make-good"
    assert daemon.api.post("rules/make-good", campaign="owing")["changes"] == {}
    assert rules_of(daemon, "owing-make-good")["goal"] == {"impressions": 1}
    assert "owed a make-good" not in str(daemon.api.get("attention"))
    assert daemon.show()["campaign"] == "owing-make-good"
    assert daemon.totals("owing-make-good")["spend"] == 0
    daemon.api.post("rules/archive", campaign="owing-make-good")
    assert [each["state"] for each in daemon.api.post("plan")["campaigns"]] == ["made_good"]

    assert {daemon.api.post("rules/copy", campaign="owing")["campaign"] for _ in range(2)} == {"owing-2"}
    renewed = rules_of(daemon, "owing-2")
    assert (renewed["draft"], renewed["start"], renewed.get("reference")) == (
        True,
        str(end + timedelta(1)),
        None,
    )


def test_the_policy_and_an_experiment_are_set_on_screen_without_undoing_another_admin(daemon):
    daemon.apply()
    dashboard = Dashboard(daemon)
    mine, theirs = (dashboard.get("/experiments/edit") for _ in range(2))
    assert "Plain rotation" in dashboard.press(theirs, "Save", {"policy": "rotation"}).text
    warned = dashboard.press(mine, "Save", {"exploration": "0.1"})
    assert (warned.status, daemon.api.get("rules")["targeting"]["policy"]) == (409, "rotation")
    dashboard.press(warned, "Save", {"exploration": ""})
    assert daemon.api.get("rules")["targeting"]["policy"] == "learned"

    form = dashboard.press(dashboard.get("/experiments/edit", part="experiment"), "Add an arm")
    assert list(dashboard.press(form, "Start the experiment", {"arms.2.share": "2"}).mistakes()) == [
        "arms.2.share"
    ]
    dashboard.press(form, "Start the experiment", {"arms.2.policy": "paper"})
    form = dashboard.get("/experiments/edit", part="experiment")
    running = dashboard.press(form, "Save", {"arms.1.remove": "on"})
    assert [arm["id"] for arm in daemon.api.get("rules")["experiment"]["arms"]] == ["control", "paper"]
    assert "Its results stay" in dashboard.press(running, "End the experiment").text
    assert daemon.api.get("rules")["experiment"] == {}
