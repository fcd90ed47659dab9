"""What operators see of the planner: its page, alerts, reports, the form and the forecast."""

import csv
import json

import pytest

from core.common.errors import UserError
from tests.support.clock import Clock
from tests.support.daemon import Daemon, request
from tests.support.dashboard import Dashboard, Page
from tests.support.magazine import campaign

TODAY, END = "2031-03-03", "2031-03-09"
NOWHERE = {"placements": ["sidbar"]}
SIDEBAR = [{"id": "a", "placement": "sidebar", "sizes": ["300x250"]}]


@pytest.fixture(scope="module")
def clock(tmp_path_factory):
    clock = Clock(tmp_path_factory.mktemp("clock"))
    clock.set(f"{TODAY}T12:00:00+00:00")
    return clock


@pytest.fixture(scope="module")
def daemon(tmp_path_factory, clock):
    with Daemon(tmp_path_factory.mktemp("home"), clock=clock) as daemon:
        daemon.apply(campaign("house", tier="house"))
        for _ in range(30):
            daemon.show(slots=SIDEBAR)
        yield daemon


@pytest.fixture
def dashboard(daemon):
    return Dashboard(daemon)


def booking(id, goal, **terms):
    return campaign(id, goal={"impressions": goal}, **{"end": END} | terms)


def alerts(daemon):
    """They are the same in `status` as on the dashboard."""
    concerns = [each["text"] for each in daemon.api.get("attention")["concerns"] if each["campaign"]]
    assert daemon.api.get("status")["warnings"] == concerns
    return concerns


def test_every_screen_gives_the_planners_verdict_and_short_bookings_come_first(daemon, dashboard):
    assert "No bookings yet" in dashboard.get("/plan").text
    daemon.apply(booking("fine", 20, pacing="asap"), booking("lost", 900, target=NOWHERE))
    for _ in range(3):
        assert daemon.show(slots=SIDEBAR)["campaign"] == "fine"
    text = dashboard.get("/plan").text
    lost = text.index(
        "lost lost shop 0 of 900 impressions · will end at 0 Short Every recent page view misses"
    )
    assert (
        lost < text.index("Check its targeting") < text.index("fine fine shop 3 of 20 impressions On track")
    )
    assert "misses the placements that it targets: sidbar" in text
    assert "Planned, with" in dashboard.press(dashboard.get("/plan"), "Plan now").text
    assert "fine shop" not in dashboard.get("/plan", state="short").text

    listed = {each["id"]: each["progress"]["verdict"] for each in daemon.api.get("campaigns")["campaigns"]}
    assert listed == {"fine": "on_plan", "lost": "behind"}
    assert "Did you mean 'sidebar'?" in dashboard.get("/campaigns/show", campaign="lost").text
    assert "Delivered 3 Expected by its end 20" in dashboard.get("/campaigns/show", campaign="fine").text
    days = daemon.api.get("campaign/course", campaign="fine")["days"]
    assert (days[1]["day"], days[1]["delivered"]) == (TODAY, 3)
    assert days[-1] == {"day": END, "delivered": None, "even": 20, "expected": 20}
    [alert] = alerts(daemon)
    assert alert.startswith("lost will fall short, at about 0 of its 900 impressions. Every recent page view")
    assert "lost will fall short" in dashboard.get("/").text


def test_many_short_bookings_are_paged_and_summed_up(daemon, dashboard):
    daemon.apply(*(booking(f"b{n:02}", 100, target=NOWHERE) for n in range(30)))
    text = dashboard.get("/plan", page=2).text
    assert "Will fall short 30 By 3,000 impressions" in text
    assert "26–30 of 30" in text
    assert daemon.api.get("status")["warnings"][5:] == ["25 more bookings are short. Run: smarttarget plan"]


def test_the_form_keeps_every_promise_and_shows_the_warnings_of_a_save(daemon, dashboard):
    ad = {"weight": 2.5, "start": TODAY, "end": END, "paused": True}
    terms = {"optimise": "none", "roadblock": True, "separation": ["cars", "a, b"]}
    promised = booking("promised", 5, caps={"per_week": 9, "total": 20}, **terms)
    promised["ads"].append(promised["ads"][0] | ad | {"id": "second"})
    daemon.apply(promised)
    [before] = daemon.api.get("rules")["campaigns"]
    form = dashboard.get("/campaigns/edit", campaign="promised")
    for page in (form, dashboard.get("/reports", campaign="promised")):
        assert "in full only for readers who consent" in page.text
    assert "too small" in dashboard.press(form, "Save", {"ads.1.weight": "0"}).mistakes()["ads.1.weight"]

    warned = dashboard.press(form, "Save", {"goal.impressions": "900000000"})
    assert "Saved." in warned.text
    assert "promised: it is expected to get" in warned.text
    assert daemon.api.get("rules")["campaigns"] == [before | {"goal": {"impressions": 900_000_000}}]
    mended = dashboard.press(warned, "Save", {"goal.impressions": "5", "ads.1.paused": "", "roadblock": ""})
    assert "Against its goal On track" in mended.text
    del before["roadblock"], before["ads"][1]["paused"]
    assert daemon.api.get("rules")["campaigns"] == [before]


def test_a_forecast_needs_no_ads_and_applying_does(daemon, dashboard, tmp_path):
    daemon.apply()
    draft = {"id": "d", "advertiser": "Shop", "end": END, "goal": {"impressions": 1000}}
    files = {
        "d.json": json.dumps({"campaigns": [draft]}),
        "d.yaml": "campaigns: " + json.dumps([draft | {"Ads": []}]),
        "d.csv": f"id,advertiser,end,goal.impressions\nd,Shop,{END},1000\n",
    }
    for name, text in files.items():
        answer = daemon.api.post("forecast", name=name, data=text.encode())
        [found], rate = answer["campaigns"], float(answer["notes"][-1].split()[-1].removesuffix("%."))
        assert found["expected"] == 1000
        assert found["expected_clicks"] == pytest.approx(10 * rate, abs=0.6)
        assert found["expected_clicks"] > 0
        with pytest.raises(UserError, match=r"(?i)ads"):
            daemon.api.post("rules/apply", name=name, data=text.encode())
    typed = {"end": END, "goal.impressions": "1000"}
    for page in (
        dashboard.get("/forecast", **typed),
        dashboard.press(dashboard.get("/campaigns/new", **typed), "Forecast"),
    ):
        assert f"Expected clicks {found['expected_clicks']} " in page.text


def test_a_booking_that_delivered_nothing_is_reported_and_stays_alerted(daemon, dashboard, clock):
    idle = [booking(id, 50, end=TODAY, target=NOWHERE) for id in ("extended", "archived")]
    daemon.apply(*idle, booking("later", 1, start=END), campaign("open", target=NOWHERE))
    clock.step(86_400)
    daemon.api.post("plan")
    owed = "is owed a make-good. It ended 50 impressions short of its goal."
    owed += " Book a make-good of 50 impressions, or give it a later `end`. Archive it once settled."
    assert alerts(daemon) == [f"archived {owed}", f"extended {owed}"]

    def zeros(**query):
        return [
            row["campaign"] for row in daemon.api.get("report", **query)["rows"] if not row["impressions"]
        ]

    assert zeros() == zeros(first=TODAY, last=TODAY) == ["archived", "extended"]
    assert (zeros(first="2031-03-04", last=END), zeros(last="2031-03-02")) == (["later"], [])
    [line] = csv.DictReader(daemon.run("report", "--campaign", "extended", "--csv").stdout.splitlines())
    assert (line["campaign"], line["impressions"]) == ("extended", "0")
    link = daemon.api.post("links/create", advertiser="extended shop")["url"]
    [progress, _, row] = Page(request(link)).rows()
    assert progress[1].startswith("0 of ")
    assert row[:2] == ["Offer extended extended · extended-0", "0"]
    [line] = csv.DictReader(request(f"{link}?format=csv").body.decode().splitlines())
    assert (line["day"], line["campaign"], line["impressions"]) == (TODAY, "extended", "0")

    daemon.apply(idle[0])
    assert alerts(daemon) == [f"extended {owed}"]
    daemon.apply(booking("extended", 50))
    assert alerts(daemon) == []
    assert zeros(last=TODAY) == ["archived", "extended"]
