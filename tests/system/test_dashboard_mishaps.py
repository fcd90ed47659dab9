"""The dashboard when things go astray: old links, double clicks, lapsed sessions and slips in a form."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.dashboard import Dashboard
from tests.support.magazine import campaign


@pytest.fixture
def dashboard(daemon):
    return Dashboard(daemon)


def test_links_to_an_archived_campaign_say_what_became_of_it(daemon, dashboard):
    daemon.apply(campaign("bygone"))
    daemon.apply()
    for path in ("show", "ad", "edit"):
        page = dashboard.get(f"/campaigns/{path}", campaign="bygone", ad="any")
        assert (page.status, "This campaign is archived" in page.text) == (200, True)
    daemon.apply(campaign("bygone"))
    assert "is archived" not in dashboard.get("/campaigns/ad", campaign="bygone", ad="unknown").text


def twice_at_once_and_again(dashboard, page, button, typed=None):
    with ThreadPoolExecutor() as pool:
        both = list(pool.map(lambda _: dashboard.press(page, button, typed), range(2)))
    return [*both, dashboard.press(page, button, typed)]


@pytest.mark.parametrize(
    ("button", "listed", "field", "text"),
    [("Create link", "links", "advertiser", "twice shop"), ("Create token", "tokens", "name", "twice")],
)
def test_a_form_that_is_sent_again_shows_the_same_secret(daemon, dashboard, button, listed, field, text):
    daemon.apply(campaign("twice"))
    pages = twice_at_once_and_again(dashboard, dashboard.get("/access"), button, {field: text})
    assert len({page.tree.get_element_by_id("secret").text for page in pages}) == 1
    assert [each[field] for each in daemon.api.get(listed)[listed]].count(text) == 1


def test_restart_acts_once_and_leaves_a_paused_agent_paused(daemon, dashboard):
    daemon.api.post("agent/pause", agent="D2", paused=True)
    try:
        twice_at_once_and_again(dashboard, dashboard.get("/agents/D2"), "Restart")
        latest = {change["action"] for change in daemon.api.get("audit", limit=2)["changes"]}
        assert latest == {"agent/pause", "agent/restart"}
        assert daemon.api.post("agent/restart", agent="D2")["state"] == "paused"
    finally:
        daemon.api.post("agent/pause", agent="D2", paused=False)


def test_token_names_cannot_differ_by_case_alone(dashboard):
    assert dashboard.post("/access", {"name": "dear"}).status == 200
    assert "already a token named 'dear'" in dashboard.post("/access", {"name": "Dear"}).text


def test_mistakes_are_named_as_the_screen_names_them(dashboard):
    typed = {"id": "slips", "advertiser": "Shop", "pricing.model": "cpm", "pricing.price": "1,250"}
    page = dashboard.press(dashboard.get("/campaigns/new"), "Save", typed | {"ads.0.title": "Only a title"})
    assert {"Price", "New ad, Landing page"} <= set(page.tree.xpath("//*[@role='alert']//a/text()"))
    assert "Swap the two dates" in dashboard.get("/reports", first="2020-02-02", last="2020-01-01").text
    assert "Rule history lists" in dashboard.post("/campaigns/edit?version=999999").text
