"""How ads lie in pages of many layouts, and that none is billed while nobody can see it."""

import io

import pytest
from PIL import Image

from tests.support import until
from tests.support.browser import PHONE, browser, chromium  # noqa: F401
from tests.support.publisher import HIDING, SHRINKING, SLOT, creative, png, slots_in
from tests.support.site import Answer
from tests.support.tag_fixtures import daemon, reader, serve  # noqa: F401


def sized(style, inner=""):
    return f'<div id="side" data-smarttarget="side" style="{style}">{inner}</div>'


def colours(reader, **clip):
    picture = Image.open(io.BytesIO(reader.page.screenshot(clip=clip))).convert("RGB")
    return [colour for _, colour in sorted(picture.getcolors(10**6), reverse=True)]


@pytest.mark.parametrize("kind", ["text", "image", "html"])
def test_a_slot_that_its_parent_shrinks_gets_a_readable_ad(reader, serve, kind):
    totals = serve(len(SHRINKING), ad=creative(reader.daemon, kind))
    reader.open(slots_in(SHRINKING))
    until(lambda: totals()["impressions"] == len(SHRINKING))
    for n, style in enumerate(SHRINKING):
        box = reader.box(f"#s{n} .st-{'text' if kind == 'text' else 'banner'}")
        assert (box["width"], box["height"]) == (300, 250), style


def test_a_hidden_slot_gets_no_ad_until_it_is_shown(reader, serve):
    totals = serve(len(HIDING))
    reader.open(slots_in(HIDING))
    reader.pause()
    assert [call["slots"] for call in reader.calls()] == [[]]
    reader.page.evaluate("document.querySelectorAll('section').forEach(parent => parent.style = '')")
    until(lambda: totals()["impressions"] == len(HIDING))


def test_a_slot_in_a_web_component_waits_until_that_and_its_surroundings_are_shown(reader, serve):
    totals = serve()
    drawer = '<template shadowrootmode="open"><p style="opacity:0"><slot></slot></p></template>'
    reader.open(f'<div id="drawer">{drawer}{SLOT}</div>')
    reader.pause(250)
    reader.page.evaluate("drawer.style.opacity = 0; drawer.shadowRoot.firstChild.style = ''")
    reader.pause(250)
    assert [call["slots"] for call in reader.calls()] == [[]]
    reader.page.evaluate("drawer.style = ''")
    until(lambda: totals()["impressions"] == 1)


def test_a_hidden_slot_with_no_area_is_not_billed_until_it_is_shown(reader, serve):
    totals = serve()
    reader.open(slots_in(["max-height:0;overflow:hidden"], sized("")))
    reader.pause()
    assert reader.responses("/v1/impression") == []
    reader.page.evaluate("document.querySelector('section').style = ''")
    until(lambda: totals()["impressions"] == 1)


def test_an_ad_goes_with_a_drawer_that_closes_and_is_not_viewable_there(reader, serve):
    totals = serve()
    close = "new MutationObserver(() => setTimeout(() => drawer.style.visibility = 'hidden', 200))"
    watch = f"<script>{close}.observe(side, {{attributeFilter: ['data-filled']}})</script>"
    reader.open(f'<nav id="drawer">{SLOT}</nav>{watch}')
    reader.page.wait_for_selector("[data-filled]", state="attached")
    reader.page.wait_for_selector(".st-ad", state="hidden")
    reader.pause(1100)
    assert reader.counted(viewable=True) == []
    reader.page.evaluate("drawer.style = ''")
    until(lambda: totals()["viewable_impressions"] == 1)


@pytest.mark.parametrize("fault", ["policy", "x-frame-options", "502", "blank"])
def test_an_html_ad_that_does_not_render_is_not_counted(reader, serve, browser, fault):
    html = f'<img src="{reader.site.url}/lost.png" width=300 height=250>' if fault == "blank" else "<p>Hello"
    html += "<style>body { background: white }</style>"
    totals = serve(ad={"html": html, "size": "300x250"})
    reader.site["/lost.png"] = "not an image"

    def proxy(route):
        if fault == "502":
            route.fulfill(status=502, content_type="text/html", body="<h1>Bad Gateway</h1>")
        else:
            real = route.fetch()
            route.fulfill(response=real, headers=real.headers | {"X-Frame-Options": "DENY"})

    if fault in ("502", "x-frame-options"):
        reader.page.route("**/v1/frame/*", proxy)
    policy = {"Content-Security-Policy": "frame-src 'none'"} if fault == "policy" else {}
    loaded = (
        "<script>document.addEventListener('load', e => window.framed ||= !!e.target.sandbox, true)</script>"
    )
    reader.open(sized("min-height:250px", "<a href=/join>Subscribe</a>"), loaded, headers=policy)
    until(lambda: reader.page.evaluate("window.framed"))
    reader.pause()
    assert reader.responses("/v1/impression") == [] and totals()["impressions"] == 0
    reader.page.get_by_text("Subscribe").click(trial=True)
    browser.errors.clear()  # each browser has its own words for a refused frame


@pytest.mark.parametrize(
    "html",
    [
        '<body style="background:teal">',
        '<img src="SITE/ad.png">',
        "<script>setTimeout(() => document.body.append('Late'), 200)</script>",
        "<canvas></canvas><!-- never closed",
    ],
    ids=["background", "image", "script", "canvas"],
)
def test_an_html_ad_counts_once_it_has_drawn_something(reader, serve, html):
    reader.site["/ad.png"] = Answer(png(300, 250), headers={"Content-Type": "image/png"})
    totals = serve(ad={"html": html.replace("SITE", reader.site.url), "size": "300x250"})
    reader.open()
    until(lambda: totals()["impressions"] == 1)


@pytest.mark.parametrize(
    ("pixels", "stated", "shown"),
    [
        ((728, 90), None, None),
        ((728, 90), "300x250", None),
        ((1, 1), None, None),
        ((600, 500), "300x250", 250),
    ],
    ids=["no size", "wrong size", "pixel", "2x"],
)
def test_an_image_from_an_address_is_shown_as_text_if_it_would_be_unreadable(
    reader, serve, pixels, stated, shown
):
    path = "/{}x{}.png".format(*pixels)
    reader.site[path] = Answer(png(*pixels), headers={"Content-Type": "image/png"})
    serve(ad={"image": reader.site.url + path} | ({"size": stated} if stated else {}))
    reader.open(sized("width:300px;min-height:250px"))
    assert reader.box(".st-banner" if shown else ".st-text")["height"] == 250


def test_the_room_of_each_slot_is_sent_and_one_too_narrow_for_any_ad_stays_empty(reader, serve):
    totals = serve()
    reader.page.set_viewport_size(PHONE)
    slots = ["min-height:250px", "width:200px", "float:left;min-height:90px", "width:40px;min-height:250px"]
    call = reader.open('<body style="margin:0">' + "".join(map(sized, slots)))
    rooms = [(slot["width"], slot.get("height")) for slot in call["slots"]]
    assert rooms == [(390, 250), (200, None), (390, 90), (40, 250)]
    until(lambda: totals()["impressions"] == 3)
    assert reader.page.locator("[data-smarttarget]").last.inner_html() == ""


@pytest.mark.parametrize("kind", ["image", "html"])
def test_a_banner_follows_a_phone_that_is_turned(reader, serve, kind):
    totals, page = serve(ad=creative(reader.daemon, kind, 728, 90)), reader.page
    page.set_viewport_size({"width": 844, "height": 390})
    reader.open(slots_in(["", *SHRINKING[:2]], sized("min-height:90px")))
    until(lambda: totals()["impressions"] == 3)
    for window, width in ((390, 374), (844, 728)):
        page.set_viewport_size({"width": window, "height": 600})
        reader.settle()
        assert page.evaluate("document.documentElement.scrollWidth") == window
        for n in range(3):
            assert reader.box(f"#s{n} :is(img, iframe)")["width"] == pytest.approx(width, abs=1)


def test_a_slot_keeps_the_position_that_a_layer_gives_it(reader, serve):
    serve()
    reader.open(head="<style>@layer page { #side { position: fixed; bottom: 0; right: 0 } }</style>")
    box = reader.box(".st-ad")
    assert (box["bottom"], box["right"], box["width"]) == (800, 1280, 300)


def test_nothing_of_an_ad_shows_through_a_sticky_header(reader, serve):
    serve(ad=creative(reader.daemon, "image"))
    header = '<header style="position:sticky;top:0;z-index:1;height:100px;background:#f00"></header>'
    reader.open(f'<body style="margin:0">{header}{SLOT}<p style="height:3000px">')
    reader.page.wait_for_selector(".st-banner")
    reader.page.evaluate("scrollTo(0, 80)")
    assert colours(reader, x=0, y=0, width=1200, height=100) == [(255, 0, 0)]


@pytest.mark.parametrize(
    ("kind", "width", "height"), [("image", 320, 50), ("image", 120, 240), ("text", 120, 240)]
)
def test_a_small_ad_has_a_small_label_that_says_ad(reader, serve, kind, width, height):
    serve(ad=creative(reader.daemon, kind, width, height))
    reader.open(sized(f"width:{width}px;min-height:{height}px"))
    label = reader.box(".st-ad > div")
    assert label["width"] * label["height"] < 0.1 * width * height
    assert reader.box(".st-ad > div span")["width"] >= (14 if kind == "image" else 30)
    reader.page.get_by_role("button", name="Why this ad?").click()
    assert "Example Music" in reader.page.get_by_role("dialog").inner_text()


def test_an_html_ad_with_no_background_is_readable_on_a_dark_page(reader, serve):
    totals = serve(ad=creative(reader.daemon, "html"))
    reader.open('<body style="margin:0;background:#000">' + sized("width:300px;min-height:250px"))
    until(lambda: totals()["impressions"])
    assert colours(reader, x=0, y=0, width=300, height=250)[0] == (255, 255, 255)


def test_fallback_text_with_no_element_of_its_own_is_hidden_under_an_ad(reader, serve):
    serve()
    reader.open(
        '<body style="margin:0">'
        + sized("min-height:250px;color:#f00;--st-color:#00f;font-size:60px", "Join")
    )
    reader.page.wait_for_selector(".st-ad")
    seen = colours(reader, x=0, y=0, width=600, height=250)
    assert (0, 0, 255) in seen and not any(red > 200 and blue < 50 for red, _, blue in seen)
