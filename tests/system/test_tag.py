"""The tag in headless Chromium. Every test also fails on an error in the console."""

import gzip
import json

import pytest

from tests.support import until
from tests.support.browser import PHONE, browser, chromium  # noqa: F401
from tests.support.daemon import request
from tests.support.publisher import LOW_SLOT, SLOT, Reader, queue, upload, views
from tests.support.site import Answer
from tests.support.tag_fixtures import daemon, reader, serve  # noqa: F401

CONSENT = queue('"consent", true')


@pytest.fixture
def timed(browser, publisher):
    """A reader whose clock stands still. That can't be undone, so the tab is not shared."""
    page = browser.page()
    page.clock.install(time=0)
    page.clock.pause_at(3600)
    with Reader(page, *publisher) as reader:
        yield reader


def transaction(totals):
    names = "impressions", "viewable_impressions", "clicks", "spend"
    return *(totals[name] for name in names), sum(totals["rejected"].values())


def test_the_tag_is_under_8_kb_gzipped(daemon):
    sent = request(f"{daemon.url}/tag.js", headers={"Accept-Encoding": "gzip"}).body
    assert gzip.decompress(sent) == request(f"{daemon.url}/tag.js").body
    assert len(sent) < 8 * 1024


def test_an_ad_on_another_origin_is_shown_seen_and_clicked(reader, serve):
    reader.site["/shop"] = "Welcome"
    totals = serve(url=f"{reader.site.url}/shop", pricing={"model": "cpc", "price": 0.4})
    reader.open()
    assert "Ad · Example Music" in reader.page.locator("#side .st-ad").inner_text()
    until(lambda: reader.counted(viewable=True))
    with reader.page.context.expect_page() as opened:
        reader.page.locator("#side a").press("Enter")
    opened.value.wait_for_url(f"{reader.site.url}/shop")
    assert transaction(totals()) == (1, 1, 1, 0.4, 0)


def test_slots_in_view_share_a_call_and_a_lower_one_continues_the_page_view(reader, serve, daemon):
    totals = serve()
    top = '<div data-smarttarget="top" data-placement="banner" data-values=\'{"a": 1}\'></div>'
    hidden = '<div data-smarttarget="hidden" hidden></div>'
    first = reader.open(top + SLOT + hidden + LOW_SLOT, CONSENT)
    assert [(slot["id"], slot["placement"], slot["values"]) for slot in first["slots"]] == [
        ("top", "banner", {"a": 1}),
        ("side", "side", {}),
    ]
    until(lambda: totals()["impressions"] == 2)
    reader.page.locator("#low").scroll_into_view_if_needed()
    assert [slot["id"] for slot in reader.call(1)["slots"]] == ["low"]
    until(lambda: totals()["impressions"] == 3)
    assert len(views(daemon, first["visitor"])) == 1


def test_a_page_with_no_slot_is_a_page_view_and_a_slot_added_later_is_filled(reader, serve, daemon):
    serve()
    first = reader.open("Just text", CONSENT + f'<script src="{daemon.url}/tag.js"></script>')
    reader.page.evaluate("slot => { document.body.innerHTML = slot }", SLOT)
    reader.page.wait_for_selector("#side .st-ad")
    assert [len(call["slots"]) for call in reader.calls()] == [0, 1]
    assert len(views(daemon, first["visitor"])) == 1


@pytest.mark.parametrize("kind", ["text", "image", "html"])
def test_no_ad_shifts_the_page_or_leaves_its_slot(reader, serve, daemon, kind):
    ads = {
        "text": {"title": "Long " * 99, "text": "w" * 2000},
        "image": {"image": upload(daemon, 600, 400)},
        "html": {"html": "<p>Hello", "size": "600x400"},
    }
    serve(ad=ads[kind])
    reader.page.set_viewport_size(PHONE)
    reader.open(f"<h1>A story</h1>{SLOT}<p>It goes on.")
    ad = reader.page.locator("#side .st-ad").bounding_box()
    reader.settle()
    slot = reader.page.locator("#side").bounding_box()
    assert reader.page.evaluate("shifts") == []
    assert slot["height"] == 250
    assert 100 < ad["height"] <= 250 and 100 < ad["width"] <= slot["width"]
    assert reader.page.locator({"text": "strong", "image": "img", "html": "iframe"}[kind]).is_visible()


def test_fallback_content_shows_when_the_script_is_blocked_or_there_is_no_ad(reader, serve, daemon, browser):
    page, body = reader.page, SLOT.replace("></", "><p>Subscribe</p></") + "<h1>The story</h1>"

    def state():
        reader.settle()
        return page.get_by_text("Subscribe").is_visible(), page.locator("h1").bounding_box()["y"]

    page.route("**/tag.js", lambda route: route.abort(), times=1)
    reader.visit(body)
    _, top = blocked = state()
    browser.expect_errors("ERR_FAILED")
    daemon.apply()
    reader.open(body)
    assert state() == blocked == (True, top)
    serve()
    reader.tell("page")
    page.wait_for_selector(".st-ad")
    assert state() == (False, top)
    daemon.apply()
    reader.tell("page")
    reader.call(2)
    assert state() == (True, top)


def test_an_ad_whose_image_fails_is_shown_as_text(reader, serve):
    reader.site["/ad.png"] = "not an image"
    serve(ad={"image": f"{reader.site.url}/ad.png", "title": "New strings", "size": "300x250"})
    reader.open()
    assert reader.page.locator("#side a").inner_text().strip() == "New strings"


def test_only_sizes_that_fit_are_asked_for(reader):
    reader.page.set_viewport_size(PHONE)
    call = reader.open('<div data-smarttarget="top" data-sizes="728x90, 320x50"></div>')
    assert call["slots"][0]["sizes"] == ["320x50"]


def test_markup_in_an_advertisers_words_stays_text(reader, serve):
    markup = '<img src=x onerror="window.ran = true"><b>&amp;'
    serve(advertiser=markup, ad={"title": markup, "text": markup})
    reader.open()
    reader.page.get_by_text("Why this ad?").click()
    assert reader.page.locator("#side").text_content().count(markup) == 4
    assert reader.page.locator("img, b").count() == 0


@pytest.mark.parametrize("kind", ["text", "image", "html"])
def test_ads_work_under_a_strict_content_security_policy(reader, serve, daemon, kind):
    reader.site["/shop"] = "Welcome"
    ads = {
        "text": {},
        "image": {"image": upload(daemon, 300, 250)},
        "html": {
            "html": '<a href="{{click_url}}" style="display:block;height:250px">Go</a>',
            "size": "300x250",
        },
    }
    totals = serve(ad=ads[kind], url=f"{reader.site.url}/shop")
    before = totals()["clicks"]
    allowed = "".join(f"{name}-src {daemon.url}; " for name in ("script", "connect", "img", "frame"))
    policy = f"default-src 'none'; style-src 'self'; {allowed}require-trusted-types-for 'script'"
    reader.site["/a.css"] = Answer("div { min-height: 250px }", headers={"Content-Type": "text/css"})
    head = '<link rel="stylesheet" href="/a.css">'
    reader.open('<div data-smarttarget="side"></div>', head, headers={"Content-Security-Policy": policy})
    until(lambda: reader.responses("/v1/impression"))
    assert reader.page.locator(".st-ad").bounding_box()["height"] == 250
    assert reader.page.locator(".st-ad > div").bounding_box()["height"] < 40  # the page's rule is kept out
    with reader.page.context.expect_page():
        (reader.page.frame_locator("iframe") if kind == "html" else reader.page).locator("a").click()
    until(lambda: totals()["clicks"] == before + 1)


def test_a_single_page_app_signals_a_new_page(reader, serve, daemon):
    totals = serve()
    first = reader.open(head=CONSENT)
    until(lambda: totals()["impressions"] == 1)
    reader.page.evaluate("history.pushState(0, '', '/next'); document.title = 'Next'; smarttarget.page()")
    second = reader.call(1)
    assert (second["url"], second["title"]) == (f"{reader.site.url}/next", "Next")
    until(lambda: totals()["impressions"] == 2)
    assert reader.page.locator(".st-ad").count() == 1
    assert len(views(daemon, first["visitor"])) == 2


def hide(page, hidden):
    """Headless tabs are always visible, so this says what a browser would."""
    page.evaluate(
        """value => {
          Object.defineProperty(document, "hidden", { value, configurable: true });
          document.dispatchEvent(new Event("visibilitychange"));
        }""",
        hidden,
    )


def test_an_ad_is_viewable_after_half_of_it_has_shown_for_a_second_on_end(timed, serve):
    totals, reader, page = serve(), timed, timed.page
    spy = (
        "<script>sent = []; real = fetch; fetch = (...all) => (sent.push(all[1].body), real(...all))</script>"
    )
    reader.open(
        f'<body style="margin:0"><div style="height:700px"></div>{SLOT}<p style="height:3000px">', spy
    )
    until(lambda: page.clock.run_for(50) or reader.counted())

    def beacons_after(milliseconds, scroll):
        page.evaluate("y => scrollTo(0, y)", scroll)
        for _ in range(2):  # waits for two frames; the stopped clock holds back requestAnimationFrame
            page.evaluate("new Promise(done => new IntersectionObserver(() => done()).observe(side))")
        page.clock.run_for(milliseconds)
        return sum("/viewable" in body for body in page.evaluate("sent"))

    assert beacons_after(5000, scroll=0) == 0  # 100 of its 250 px
    assert beacons_after(900, scroll=30) == beacons_after(100, scroll=0) == beacons_after(900, scroll=30) == 0
    hide(page, True)
    assert beacons_after(5000, scroll=30) == 0
    hide(page, False)
    assert beacons_after(1050, scroll=30) == 1
    assert beacons_after(5000, scroll=0) == beacons_after(5000, scroll=30) == 1
    until(lambda: totals()["viewable_impressions"] == 1)


def test_a_viewable_impression_counts_once_needs_its_impression_and_never_bills(daemon, serve):
    totals = serve(pricing={"model": "cpi", "price": 1}, budget={"total": 1}, pacing="asap")
    ad = until(lambda: daemon.ad(visitor="viewer"))
    viewable = f"{ad['impression_url']}/viewable"
    assert request(viewable).outcome == "no_impression"
    assert request(ad["impression_url"]).outcome == "counted"
    assert request(viewable, headers={"User-Agent": "curl/8"}).outcome == "bot"
    assert [request(viewable).outcome for _ in range(2)] == ["counted", "duplicate"]
    assert transaction(totals()) == (1, 1, 0, 1, 0)
    assert json.dumps(daemon.api.post("visitor/export", visitor="viewer")).count('"kind"') == 1


def test_the_visible_time_on_the_previous_page_and_the_search_are_sent(timed, daemon):
    reader, page = timed, timed.page
    assert reader.open(head=CONSENT).get("previous_dwell_s") is None
    for hidden, seconds in ((False, 20), (True, 300), (False, 22)):
        hide(page, hidden)
        page.clock.run_for(seconds * 1000)
    assert reader.open(head=CONSENT, path="/find?q=telescope")["previous_dwell_s"] == 42
    page.clock.run_for(7000)
    reader.tell("page", {"search": "guitar"})
    assert reader.call(2)["previous_dwell_s"] == 7
    held = json.dumps(views(daemon, reader.call(2)["visitor"]))
    assert "telescop" in held and "guitar" in held
