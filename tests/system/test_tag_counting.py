"""The tag's counts through failing networks, faulty slots, restored pages and endless scroll."""

import pytest

from tests.support import until
from tests.support.browser import browser, chromium  # noqa: F401
from tests.support.daemon import request
from tests.support.publisher import LOW_SLOT, SLOT, article, queue, views
from tests.support.tag_fixtures import daemon, reader, serve  # noqa: F401

CONSENT = queue('"consent", true')
UNAVAILABLE = {"status": 503, "headers": {"Access-Control-Allow-Origin": "*"}}


def append(reader, html, then=""):
    reader.page.evaluate(
        f"html => {{ document.body.insertAdjacentHTML('beforeend', html); {then} }}",
        html,
    )


def small_slots(count):
    return '<div data-smarttarget="side" style="float:left;width:160px;height:100px"></div>' * count


@pytest.mark.parametrize(("slots", "batches"), [(3, [3, 3]), (21, [1, 1, 20, 20])])
def test_the_ads_of_a_page_view_share_their_calls(reader, serve, slots, batches):
    totals = serve(slots)
    reader.open(small_slots(slots))
    until(lambda: len(reader.counted(viewable=True)) == slots)
    _, *counting = reader.responses("/v1/")
    assert sorted(len(each.json()["outcomes"]) for each in counting) == batches
    assert (totals()["impressions"], totals()["viewable_impressions"]) == (slots, slots)


def test_a_reader_who_leaves_sends_the_impressions_that_were_waiting(reader, serve):
    totals = serve()
    stuck = "real = setTimeout; setTimeout = (f, ms, ...rest) => real(f, ms === 50 ? 1e9 : ms, ...rest)"
    reader.open(small_slots(3), f"<script>{stuck}</script>")
    until(lambda: reader.page.locator(".st-ad").count() == 3)
    reader.settle()
    assert totals()["impressions"] == 0
    reader.page.goto("about:blank")
    # A page that is unloading has lost the user agent that Playwright gave it, and may pass for a bot.
    until(lambda: (now := totals())["impressions"] + now["rejected"]["bot"] == 3)


def test_each_link_in_a_call_has_its_own_outcome_and_a_repeat_counts_nothing(daemon, serve):
    totals = serve()
    first, second = (daemon.ad()["impression_url"] for _ in range(2))

    def post(*links):
        return request(f"{daemon.url}/v1/impressions", {"links": links})

    links = first, f"{first}/viewable", f"{second}/viewable", first[:-9], "é", "/v1/preview/a/impression"
    uncounted = ["no_impression", "bad_signature", "bad_signature", "preview"]
    assert post(*links).json["outcomes"] == ["counted", "counted", *uncounted]
    assert post(*links).json["outcomes"] == ["duplicate", "duplicate", *uncounted]
    assert post(*[second] * 21).status == 400
    assert post(f"{second}?cb=1", second).json["outcomes"] == ["counted", "duplicate"]
    assert (totals()["impressions"], totals()["viewable_impressions"]) == (2, 1)


def test_a_call_that_hangs_holds_up_no_later_page(reader, serve):
    totals, held = serve(), []
    reader.page.route("**/v1/decide", lambda route: held.append(route), times=1)
    reader.visit()
    until(lambda: reader.calls() or held)
    reader.tell("page", {"title": "Next"})
    until(lambda: reader.calls() and totals()["impressions"] == 1)
    assert [call["title"] for call in reader.calls()] == ["Next"]


def test_a_call_whose_answer_never_comes_is_repeated_and_is_one_page_view(reader, serve):
    totals, heard = serve(1), []
    reader.page.route("**/v1/decide", lambda route: heard.append(route.fetch()), times=1)
    hasty = "<script>const { timeout } = AbortSignal; AbortSignal.timeout = (ms) => timeout(ms / 4)</script>"
    call = reader.open(head=CONSENT + hasty)
    until(lambda: reader.calls() and totals()["impressions"] == 1)
    assert heard[0].json()["slots"][0]["ad"]
    assert len(views(reader.daemon, call["visitor"])) == 1


def test_a_call_that_is_repeated_after_a_withdrawal_names_nobody(reader, browser):
    held = []
    reader.page.route("**/v1/decide", lambda route: held.append(route), times=1)
    reader.visit(head=CONSENT)
    until(lambda: reader.calls() or held)
    reader.tell("consent", False)
    held[0].fulfill(**UNAVAILABLE)
    assert [reader.call(number)["consent"] for number in (0, 1)] == [True, False]
    assert "visitor" not in reader.call(1)
    browser.expect_errors("503")


def test_an_impression_that_fails_is_repeated_and_its_click_is_billed(reader, serve, browser):
    reader.site["/shop"] = "Welcome"
    totals = serve(url=f"{reader.site.url}/shop", pricing={"model": "cpc", "price": 0.4})
    reader.page.route("**/v1/impressions", lambda route: route.fulfill(**UNAVAILABLE))
    reader.open()
    with reader.page.context.expect_page() as opened:
        reader.page.locator("#side a").click()
    opened.value.wait_for_url("**/shop")
    until(lambda: reader.responses("/v1/impression"))
    reader.page.unroute_all()
    until(lambda: reader.calls() and totals()["clicks"])
    assert [totals()[name] for name in ("impressions", "clicks", "spend")] == [1, 1, 0.4]
    browser.expect_errors("503")


def test_a_slot_is_filled_once_the_server_is_back_and_the_page_view_counts_once(reader, serve, browser):
    totals, daemon = serve(), reader.daemon
    visitor = reader.open(SLOT + LOW_SLOT, CONSENT)["visitor"]
    until(lambda: totals()["impressions"] == 1)
    daemon.stop()
    try:
        with reader.page.expect_event("requestfailed"):
            reader.page.evaluate("low.scrollIntoView()")
    finally:
        daemon.start()
    until(lambda: totals()["impressions"] == 2)
    assert len(views(daemon, visitor)) == 1
    reader.settle()
    browser.expect_errors("/v1/")


def test_a_faulty_slot_costs_no_other_slot_its_ad(reader, serve, browser):
    totals = serve(9)
    faults = [
        "data-values='{a: 1}'",
        "data-values='[1]'",
        """data-values='{"a": {}}'""",
        f"data-placement={'p' * 201}",
    ]
    faulty = "".join(f"<div data-smarttarget=bad {fault}></div>" for fault in faults)
    visitor = reader.open(faulty + SLOT * 2, CONSENT)["visitor"]
    until(lambda: totals()["impressions"] == 2)
    assert reader.page.locator("[data-smarttarget=side] .st-ad").count() == 2
    assert len(views(reader.daemon, visitor)) == 1
    browser.expect_errors("400")
    reader.open(f"<div data-smarttarget=bad {faults[0]}></div>", CONSENT)
    assert len(views(reader.daemon, visitor)) == 2


@pytest.mark.parametrize("then", ["", "smarttarget.page()"], ids=["alone", "with page"])
def test_a_restored_copy_of_the_body_has_one_ad_in_a_slot(reader, serve, then):
    totals = serve()
    reader.open()
    until(lambda: totals()["impressions"] == 1)
    reader.page.evaluate(f"document.body.replaceWith(document.body.cloneNode(true)); {then}")
    until(lambda: totals()["impressions"] == 2)
    reader.page.get_by_text("Why this ad?").click()
    assert reader.page.locator(".st-ad").count() == reader.page.get_by_role("dialog").count() == 1


@pytest.mark.parametrize("how", ["data-url", "page", "both"])
def test_each_article_of_an_endless_page_is_a_page_view_and_each_slot_counts_once(reader, serve, how):
    totals = serve(2 if how != "page" else 4)

    def named(number):
        return article(
            number, "" if how == "page" else f'data-url="/story{number}" data-title="Story {number}"'
        )

    first = reader.open(named(0), CONSENT, path="/story0?utm_source=mail")
    for number in (1, 2):
        until(lambda number=number: totals()["impressions"] == 2 * number)
        reader.page.evaluate("document.querySelectorAll('.st-ad').forEach(ad => ad.dataset.old = '')")
        told = f"history.pushState(0, '', '/story{number}'); smarttarget.page({{title: 'Story {number}'}})"
        append(reader, named(number), f"a{number}.scrollIntoView(); {told if how != 'data-url' else ''}")
    until(lambda: totals()["impressions"] == 6)
    reader.page.evaluate("scrollTo(0, 0)")
    reader.pause(100)
    assert [(call["url"].removeprefix(reader.site.url), call["title"]) for call in reader.calls()] == [
        ("/story0?utm_source=mail", "A story"),
        ("/story1", "Story 1"),
        ("/story2", "Story 2"),
    ]
    assert reader.page.locator(".st-ad[data-old]").count() == 4
    assert len(views(reader.daemon, first["visitor"])) == 3


def test_an_address_on_another_host_names_no_article(reader, serve):
    totals = serve()
    call = reader.open(
        f'<article data-url="https://video.example/clip"><div data-url="/api">{SLOT}</div></article>'
    )
    until(lambda: totals()["impressions"] == 1)
    assert reader.calls() == [call] and call["url"] == f"{reader.site.url}/story"


def test_a_single_page_app_that_replaces_its_article_refills_the_slots_around_it(reader, serve):
    totals = serve(6)
    reader.open(SLOT + article(0))
    until(lambda: totals()["impressions"] == 3)
    append(reader, article(1), "a0.remove(); scrollTo(0, 10); smarttarget.page()")
    until(lambda: totals()["impressions"] == 6)


def test_the_ads_that_are_near_are_named_so_that_those_far_above_may_show_again(reader, serve):
    serve(2)
    reader.open(
        SLOT + '<p style="height:1000px"></p><div id="next" data-smarttarget="next"></div>' + LOW_SLOT
    )
    ad = reader.responses("/v1/decide")[0].json()["slots"][0]["ad"]
    reader.page.evaluate("next.scrollIntoView(false)")
    assert reader.call(1)["ads_nearby"] == [[ad["campaign"], ad["id"]]]
    reader.page.wait_for_selector("#next .st-ad")
    reader.page.evaluate("low.scrollIntoView()")
    assert reader.call(2)["ads_nearby"] == []
    reader.page.wait_for_selector("#low .st-ad")
