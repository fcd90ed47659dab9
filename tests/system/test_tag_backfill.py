"""What else may take a slot: a network's tag, Prebid.js's bid, or an ad in the publisher's markup."""

import json
import re
from datetime import UTC, datetime, timedelta
from pathlib import Path

from tests.support import until
from tests.support.browser import browser, chromium  # noqa: F401
from tests.support.daemon import request
from tests.support.dashboard import Dashboard
from tests.support.prebid import bidder, prebid_script  # noqa: F401
from tests.support.publisher import Reader, queue, upload
from tests.support.tag_fixtures import daemon, reader, serve  # noqa: F401

WORTH_2 = {"model": "cpm", "price": 2}
EVENTS = """<script>heard = []; ran = [];
for (const name of ["filled", "empty"])
  document.addEventListener(`smarttarget:${name}`, ({detail}) => heard.push([name, detail]))</script>"""
NETWORK = "<template><b>Network</b><script>ran.push('network')</script></template>"
IPAD = (
    "Mozilla/5.0 (Macintosh; Intel Mac OS X 10_15_7) AppleWebKit/605.1.15 (KHTML, like Gecko) "
    "Version/17.5 Safari/605.1.15"
)


def slot(inside=NETWORK, attributes="", name="side"):
    return f'<div id="{name}" data-smarttarget="{name}" {attributes} style="min-height:250px">{inside}</div>'


def heard(reader, count=1):
    reader.page.wait_for_function(f"heard.length >= {count}")
    return [(name, detail.get("source")) for name, detail in reader.page.evaluate("heard")]


def reported(daemon, placement):
    rows = until(lambda: [row for row in daemon.api.get("backfill")["rows"] if row["placement"] == placement])
    return rows[0]["template"], rows[0]["prebid"], rows[0]["average_bid"]


def test_a_template_runs_only_where_no_ad_beats_the_floor(reader, serve, daemon):
    totals = serve(pricing=WORTH_2)
    call = reader.open(
        slot(attributes='data-floor="1.5"') + slot(NETWORK, 'data-floor="2.5"', "dear"), EVENTS
    )
    assert [each["floor"] for each in call["slots"]] == [1.5, 2.5]
    assert sorted(heard(reader, 2)) == [("empty", None), ("filled", "smarttarget")]
    assert reader.page.evaluate("ran") == ["network"]
    assert reader.page.inner_text("#dear") == "Network"
    assert reported(daemon, "dear") == (1, 0, None)
    until(lambda: totals()["impressions"] == 1)
    assert not reader.responses("prebid")

    reader.tell("page")
    heard(reader, 4)
    assert reader.page.inner_text("#dear") == "Network"


def test_a_networks_scripts_run_once_in_order_and_write_where_they_stand(reader, daemon):
    daemon.apply()
    reader.site["/outer.js"] = """ran.push("outer"); document.write("<i id=", "spot></i><scr");
        document.write('ipt src="/inner.js"></script>');
        document.getElementById("spot").textContent = "one ";
        setTimeout(() => document.write("this would wipe the page"))"""
    reader.site["/inner.js"] = 'ran.push("inner"); document.writeln("<u>two</u>")'
    tag = """<script>ran.push("first")</script><script src="/outer.js"></script>
        <script nomodule src="/old.js"></script><noscript><img src="/pixel.gif"></noscript>
        <script>ran.push("last"); document.write("three")</script>"""
    reader.open("<h1>Story</h1>" + slot(f"<template>{tag}</template>"), EVENTS)
    reader.page.wait_for_function("ran.includes('last')")
    reader.pause(50)
    assert reader.page.evaluate("ran") == ["first", "outer", "inner", "last"]
    assert reader.page.inner_text("body").split() == ["Story", "one", "two", "three"]
    assert "/pixel.gif" not in [each.path for each in reader.site.requests]


def test_an_ad_that_comes_late_or_stays_blank_gives_way_to_the_template(browser, publisher, serve):
    totals, page, held = serve(), browser.page(), []
    page.clock.install()
    page.route("**/v1/decide", lambda route: held.append(route))
    with Reader(page, *publisher) as reader:
        reader.visit(slot() + slot("", name="patient"), EVENTS)
        until(lambda: page.evaluate("0") or held)
        page.clock.fast_forward(2500)
        assert heard(reader) == [("empty", None)]
        held[0].continue_()
        page.unroute_all()
        until(lambda: reader.responses("/impression"))
        assert page.inner_text("#side") == "Network"
        assert (totals()["impressions"], page.locator("#patient .st-ad").count()) == (1, 1)

        serve(ad={"html": "<p></p>", "size": "300x250"})
        reader.open(slot(), EVENTS)
        page.locator("#side iframe").wait_for(state="attached")
        page.clock.fast_forward(5000)
        assert heard(reader) == [("empty", None)]
        assert (page.locator("iframe").count(), totals()["impressions"]) == (0, 1)


def test_the_guides_line_runs_the_templates_when_the_tag_cannot_be_loaded(reader, browser):
    guide = (Path(__file__).parents[2] / "docs/guides/backfill.md").read_text()
    reader.page.route("**/tag.js", lambda route: route.abort())
    reader.visit(
        slot(),
        EVENTS
        + re.search(r"<script defer.*?</script>", guide, re.DOTALL)[0].replace("https://ads.example.org", ""),
    )
    reader.page.wait_for_function("ran.length")
    browser.expect_errors("tag.js")


def test_prebid_wins_above_a_campaigns_worth_and_loses_below_it(reader, serve, daemon, bidder):
    totals = serve(pricing=WORTH_2)
    page = slot(NETWORK, 'data-prebid="above"', "above") + slot(NETWORK, 'data-prebid="below"', "below")
    reader.open(page, EVENTS + bidder(above=2.1, below=1.9))
    assert sorted(heard(reader, 2)) == [("filled", "prebid"), ("filled", "smarttarget")]
    creative = reader.page.frame_locator("#above iframe").frame_locator("iframe")
    assert creative.locator("body").inner_text() == "Bid of 2.1"
    assert reader.page.evaluate("[pbjs.getAllWinningBids().map(bid => bid.cpm), ran]") == [[2.1], []]
    assert reported(daemon, "above") == (0, 1, 2.1)
    until(lambda: totals()["impressions"] == 1)
    assert totals()["spend"] == 0.002

    # The next page view waits for its own auction.
    bidder(above=0.5, below=3)
    reader.page.evaluate("smarttarget.page(); setTimeout(() => pbjs.requestBids({}), 200)")
    heard(reader, 4)
    assert reader.page.locator("#above .st-ad, #below .st-backfill").count() == 2
    assert reader.page.locator("#above .st-backfill, #below .st-ad").count() == 0


def test_a_finished_auction_serves_a_late_slot_and_an_urgent_booking_outranks_its_bid(reader, serve, bidder):
    serve(
        pricing=WORTH_2,
        pacing="asap",
        goal={"impressions": 100},
        end=str(datetime.now(UTC).date() + timedelta(2)),
    )
    reader.open("", EVENTS + bidder(side=9))
    reader.page.wait_for_function("pbjs.getHighestCpmBids?.('side').length")
    reader.page.evaluate("html => { document.body.innerHTML = html }", slot("", 'data-prebid="side"'))
    assert reader.call(1)["slots"][0]["floor"] == 9
    assert heard(reader) == [("filled", "smarttarget")]


def test_a_bid_in_a_currency_with_no_rate_sets_no_floor_but_takes_an_empty_slot(reader, daemon, bidder):
    daemon.apply()
    reader.open(slot("", 'data-prebid="yen"', "yen"), EVENTS + bidder("JPY", yen=300))
    assert heard(reader) == [("filled", "prebid")]
    assert "floor" not in reader.calls()[-1]["slots"][0]
    assert reported(daemon, "yen") == (0, 1, None)


def test_a_bid_in_another_currency_is_converted_at_prebids_rate(reader, serve, bidder):
    serve(pricing=WORTH_2)
    config = json.dumps({"currency": {"adServerCurrency": "JPY", "rates": {"USD": {"JPY": 200}}}})
    rates = f"<script>pbjs = {{que: [() => pbjs.setConfig({config})]}}</script>"
    reader.open(slot("", 'data-prebid="side"'), EVENTS + rates + bidder("JPY", side=300))
    assert heard(reader) == [("filled", "smarttarget")]
    assert reader.calls()[-1]["slots"][0]["floor"] == 1.5


def test_a_slot_is_filled_without_prebid_if_that_never_loads(reader, serve):
    serve()
    reader.open(slot(NETWORK, 'data-prebid="side" data-prebid-wait="100"'), EVENTS)
    assert heard(reader) == [("filled", "smarttarget")]


def test_the_report_takes_only_what_is_plausible_and_says_whose_word_it_is(daemon):
    view = daemon.decide(slots=[{"id": "told"}])["page_view"]

    def tell(headers=None, **said):
        body = {"page_view": view, "placement": "told", "source": "prebid", "bid": 2} | said
        return request(f"{daemon.url}/v1/backfill", body, headers=headers).status

    assert [tell(bid=bid) for bid in (1, 2, 3, 9000, -1, 1e300)] == [204] * 4 + [400] * 2
    tell(page_view="made up")
    tell({"User-Agent": "curl/8"})
    tell({"Origin": "https://copy.example"})
    [row] = [row for row in daemon.json("backfill")["rows"] if row["placement"] == "told"]
    assert (row["prebid"], row["unpriced"], row["average_bid"], row["value"]) == (4, 1, 2, 0.006)
    page = Dashboard(daemon).get("/placements/backfill").text
    assert "never billed" in page
    assert "1 with no price" in page


def test_native_markup_is_filled_with_text_labelled_and_counted(reader, serve, daemon):
    totals = serve(2, advertiser="<b>Shop</b>", ad={"image": upload(daemon, 1200, 628)})
    markup = """<template data-native><a href="/elsewhere">{}<img data-ad="image" width="90">
        <h3 data-ad="advertiser"></h3></a><script data-ad="title"></script></template>Fallback"""
    labels = {"ours": "", "theirs": '<i data-ad="label"></i><i data-ad="why"></i>'}
    reader.open("".join(slot(markup.format(labels[id]), 'data-sizes="1200x628"', id) for id in labels))
    until(lambda: len(reader.counted(viewable=True)) == 2)
    for id in labels:
        box = reader.page.locator(f"#{id} .st-native")
        assert box.locator("h3").inner_text() == "<b>Shop</b>"
        assert box.inner_text().count("Ad · ") == 1
        assert box.locator("img").evaluate("image => image.naturalWidth") == 1200
        assert "/v1/click/" in box.locator("a").get_attribute("href")
        assert box.locator("script, b").count() == 0
        box.get_by_text("Why this ad?").click()
        box.get_by_text("Close").click()
    assert (totals()["impressions"], totals()["viewable_impressions"], totals()["clicks"]) == (2, 2, 0)


def test_the_tags_words_follow_the_page_and_can_be_set(reader, serve):
    serve(tier="house", advertiser="$& Co")
    reader.open(f'<main lang="de-AT">{slot()}</main>', queue(f'"words", {json.dumps({"Close": "Zu"})}'))
    reader.page.get_by_text("Warum diese Anzeige?").click()
    said = reader.page.inner_text("dialog")
    assert "Diese Anzeige stammt von $& Co. Sie " in said
    assert said.endswith("Zu")
    assert "Anzeige · $& Co" in reader.page.inner_text("#side")


def test_a_mac_with_a_touch_screen_is_a_tablet(browser, publisher, serve):
    serve(target={"devices": ["tablet"]})
    for has_touch, outcome in ((True, "filled"), (False, "empty")):
        with Reader(browser.page(user_agent=IPAD, has_touch=has_touch), *publisher) as reader:
            reader.open(slot(), EVENTS)
            assert heard(reader)[0][0] == outcome
