"""The dashboard when things go astray: old links, double clicks, lapsed sessions and slips in a form."""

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
