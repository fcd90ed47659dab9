"""Newsletters' images and links, as mail apps, their proxies and link scanners fetch them."""

from concurrent.futures import ThreadPoolExecutor
from html import unescape
from itertools import count
from urllib.parse import urlencode

import pytest

from tests.support import BROWSER
from tests.support.daemon import request
from tests.support.dashboard import Dashboard
from tests.support.magazine import priced
from tests.support.publisher import png

GMAIL = "Mozilla/5.0 (Windows NT 5.1; rv:11.0) Gecko Firefox/11.0 (via ggpht.com GoogleImageProxy)"
YAHOO = "YahooMailProxy; https://help.yahoo.com/kb/yahoo-mail-proxy-SLN28749.html"
OUTLOOK, APPLE = "Mozilla/4.0 (compatible; ms-office; MSOffice 16)", "Mozilla/5.0"
WEEKLY = [{"id": "Weekly", "channel": "email"}]

_issues = count()


class Issue:
    def __init__(self, daemon, id=None):
        self.daemon, self.id = daemon, id or f"issue-{next(_issues)}"

    def fetch(self, what, reader, agent=BROWSER, placement="weekly", **options):
        query = urlencode({"placement": placement, "issue": self.id, "reader": reader})
        return request(f"{self.daemon.url}/v1/email/{what}?{query}", headers={"User-Agent": agent}, **options)

    def open(self, reader, agent=BROWSER, **options):
        return self.fetch("image", reader, agent, **options)

    def click(self, reader, agent=BROWSER, **options):
        return self.fetch("click", reader, agent, **options)


def mailed(id, model="cpm", **terms):
    """Its image and its landing page have one address."""
    url = f"https://shop.example/{id}"
    return priced(id, model, 1, url=url, ad={"image": url}, **terms)


def figures(daemon, id):
    totals = daemon.totals(id)
    return totals["impressions"], totals["clicks"], {why: n for why, n in totals["rejected"].items() if n}


@pytest.fixture(autouse=True)
def unlisted_afterwards(daemon):
    yield
    daemon.apply(placements=[])


def test_each_recipient_counts_once_and_keeps_their_ad_after_the_campaigns_end(daemon):
    targeting = {"policy": "rotation"}
    daemon.apply(mailed("mail-a"), mailed("mail-b"), placements=WEEKLY, targeting=targeting)
    issue, readers = Issue(daemon), [f"secret{n}@example.org" for n in range(20)]

    def seen(reader):
        return reader, issue.open(reader, GMAIL, address="66.249.84.1").headers["Location"]

    with ThreadPoolExecutor(6) as pool:
        ads = set(pool.map(seen, sorted(readers * 2)))
    assert len(ads) == 20 and len({url for _, url in ads}) == 2
    assert sum(figures(daemon, id)[0] for id in ("mail-a", "mail-b")) == 20

    daemon.apply(placements=[])
    clicks = {reader: issue.click(reader).headers for reader in readers}
    assert {(reader, headers["Location"]) for reader, headers in clicks.items()} == ads
    assert clicks[readers[0]]["Referrer-Policy"] == "no-referrer"
    assert b"secret1@" not in daemon.stored_bytes()


def test_only_people_are_billed(daemon):
    daemon.apply(mailed("mail-people", "cpc"), placements=WEEKLY)
    issue = Issue(daemon)
    assert [issue.open(agent, agent).outcome for agent in (YAHOO, OUTLOOK)] == ["counted"] * 2
    assert [issue.open("apple", APPLE).outcome for _ in range(2)] == ["prefetched"] * 2
    scans = [
        issue.click("apple", method="HEAD"),
        issue.click("apple", OUTLOOK),
        issue.click("unopened", BROWSER + " Mimecast"),
        issue.click("unopened", "python-requests/2.32"),
    ]
    assert {scan.headers["Location"] for scan in scans} == {"https://shop.example/mail-people"}
    assert figures(daemon, "mail-people") == (2, 0, {"prefetched": 1, "bot": 3})

    assert [issue.click(reader).outcome for reader in ("apple", "unopened", "apple")] == [
        "counted",
        "counted",
        "duplicate",
    ]
    assert (figures(daemon, "mail-people")[:2], daemon.totals("mail-people")["spend"]) == ((4, 2), 2)

    delivered = Issue(daemon)  # scanners pose as browsers, and can't be told from readers with images off
    assert [delivered.click(n, address="203.0.113.1").outcome for n in range(5)].count("counted") == 3
    assert [delivered.click(n).outcome for n in range(5, 14)] == ["counted"] * 7 + ["bot"] * 2
    for n in range(20, 24):
        assert (delivered.open(n).outcome, delivered.click(n).outcome) == ("counted", "counted")
    assert [delivered.click(n).outcome for n in (30, 31)] == ["counted", "bot"]


def test_a_link_without_its_merge_tag_still_tells_readers_apart_and_is_pointed_out(daemon):
    daemon.apply(mailed("mail-shared"), placements=WEEKLY)
    issue = Issue(daemon)
    assert {issue.open(tag).outcome for tag in ("*|UNIQID|*", "{{ id }}", "[email]", "%EMAIL%", "")} == {
        "counted"
    }
    for _ in range(3):
        issue.open("*|UNIQID|*", GMAIL, address="66.249.84.1")
    assert figures(daemon, "mail-shared") == (6, 0, {"no_merge_tag": 2})
    dashboard = Dashboard(daemon)
    assert "no merge tag" in dashboard.get("/").text
    assert "reader=*|UNIQID|*" in unescape(dashboard.get("/placements/show", placement="weekly").text)


def test_a_cap_holds_across_issues_and_with_no_ad_nothing_shows_or_counts(daemon):
    image = daemon.api.post("images", name="banner.png", data=png(600, 150))["image"]
    capped = priced("mail-capped", "cpm", 1, ad={"image": image}, caps={"total": 2, "per_session": 1})
    daemon.apply(capped, placements=WEEKLY)
    issues = [Issue(daemon) for _ in range(3)]
    kinds = [issue.open("loyal").headers["Content-Type"] for issue in issues]
    assert kinds == ["image/png", "image/png", "image/gif"]
    assert issues[2].click("loyal").headers["Location"].startswith(daemon.site)
    assert issues[2].open("other", placement="made-up").outcome == "unknown_placement"
    assert figures(daemon, "mail-capped") == (2, 0, {})
