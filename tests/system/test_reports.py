"""Reports and an advertiser's link, from a decision to the page."""

import csv
import io
from datetime import UTC, datetime, timedelta

import pytest

from console.admin.grants import unreachable
from tests.support import until
from tests.support.daemon import request
from tests.support.dashboard import Dashboard, Page

PHONE = (
    "Mozilla/5.0 (iPhone; CPU iPhone OS 17_5 like Mac OS X) AppleWebKit/605.1.15 Mobile/15E148 Safari/604.1"
)


def campaign(id, advertiser, placements, **rest):
    ads = [{"id": "a", "title": f"Title of {id}", "url": "https://shop.example/"}]
    return {"id": id, "advertiser": advertiser, "target": {"placements": placements}, "ads": ads} | rest


def test_a_sponsors_day_is_split_by_reader_and_placement_and_named(daemon):
    daemon.apply(
        campaign("split", "splitter", ["up", "down"], name="=Split", pricing={"model": "cpt", "price": 10}),
        placements=[{"id": "up", "name": "Masthead"}],
    )
    for placement, headers in [("up", {"CF-IPCountry": "DE", "User-Agent": PHONE})] * 2 + [("down", {})]:
        ad = daemon.show("/music/1", headers=headers, slots=[{"id": placement, "placement": placement}])
    assert daemon.get(ad["click_url"]).outcome == "counted"

    def by(split, *columns):
        return [
            [row[name] for name in columns]
            for row in daemon.api.get("report", by=split, campaign="split")["rows"]
        ]

    until(lambda: daemon.totals("split")["spend"] == 10)
    assert by("country", "country", "impressions", "spend_millionths") == [
        ["", 1, 3_333_333],
        ["DE", 2, 6_666_667],
    ]
    assert by("device", "device", "impressions", "clicks") == [["desktop", 1, 1], ["mobile", 2, 0]]
    [[topic, words]] = by("topic", "topic", "topic_name")
    assert [words] == [
        ", ".join(t["keywords"][:3]) for t in daemon.api.get("topics")["topics"] if str(t["id"]) == topic
    ]

    lines = csv.DictReader(
        io.StringIO(daemon.run("report", "--by", "ad,placement", "--campaign", "split", "--csv").stdout)
    )
    assert [
        [line[name] for name in ("campaign_name", "ad_name", "placement", "placement_name", "spend")]
        for line in lines
    ] == [
        ["'=Split", "Title of split", "down", "", "3.333333"],
        ["'=Split", "Title of split", "up", "Masthead", "6.666667"],
    ]
    page = Dashboard(daemon).get(
        "/reports", by="ad", then="placement", campaign="split", sort="spend", page=9
    )
    assert page.rows()[1][:4] == ["=Split split", "Title of split a", "Masthead up", "2"]


def test_a_link_shows_its_advertisers_months_and_progress_and_nothing_else(daemon):
    today = datetime.now(UTC).date()
    booking = {
        "pricing": {"model": "cpm", "price": 4},
        "goal": {"impressions": 200},
        "end": str(today + timedelta(9)),
    }
    daemon.apply(
        campaign("ours", "linked", ["ours"], name="Spring strings", notes="SECRET note", **booking),
        campaign("SECRET-draft", "linked", ["ours"], draft=True, **booking),
        campaign("SECRET-rival", "rival", ["theirs"], **booking),
        advertisers=[{"id": "linked", "name": "Linked GmbH"}],
    )
    for placement in ("ours", "theirs"):
        until(lambda: daemon.show(slots=[{"id": placement, "placement": placement}]))  # noqa: B023
    made = daemon.api.post("links/create", advertiser="linked")
    assert "only on this machine" in made["warning"]
    assert made["warning"] in Dashboard(daemon).get("/access").text

    for period in ("flight", f"{today:%Y-%m}", "7"):
        page = Page(request(f"{made['url']}?period={period}"))
        for words in (
            "Linked GmbH",
            "Spring strings",
            "Title of ours",
            "1 of 200 impressions",
            f"{today:%B %Y}",
        ):
            assert words in page.text
        file = request(f"{made['url']}?period={period}&format=csv").body
        assert file.count(b"\n") == 2 and b"SECRET" not in file + page.response.body
    assert "1 Feb 2020 to 29 Feb 2020" in Page(request(f"{made['url']}?period=2020-02")).text
    prying = Page(request(f"{made['url']}?campaign=SECRET-rival&period=flight"))
    assert "Title of" not in prying.text
    assert request(f"{made['url']}/picture?campaign=SECRET-rival&ad=a").status == 404


@pytest.mark.parametrize(
    ("host", "reach"),
    [
        *((host, "on this machine") for host in ("localhost:8081", "[::1]", "0.0.0.0")),
        *(
            (host, "your own network")
            for host in ("10.1.2.3", "100.64.0.9", "[fd00::1]", "adserver", "ads.lan")
        ),
        ("admin.example.org", None),
    ],
)
def test_an_address_that_advertisers_cannot_reach_is_told_by_its_form(host, reach):
    warning = unreachable(f"http://{host}")
    assert reach in warning if reach else warning is None
