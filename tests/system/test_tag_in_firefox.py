"""The tag's layout and counting in Firefox. The other modules go through every case in Chromium."""

import json
import shutil

import pytest

from tests.support import until
from tests.support.browser import DESKTOP, PHONE
from tests.support.firefox import firefox_tab
from tests.support.publisher import HIDING, SHRINKING, SLOT, Reader, article, creative, queue, slots_in, views
from tests.support.tag_fixtures import daemon, serve  # noqa: F401


@pytest.fixture(scope="module")
def tab(tmp_path_factory):
    program = (
        shutil.which("firefox-esr") or shutil.which("firefox") or pytest.skip("There is no Firefox on PATH")
    )
    with firefox_tab(program, tmp_path_factory.mktemp("firefox")) as tab:
        yield tab


@pytest.fixture
def reader(tab, publisher):
    tab.set_viewport_size(DESKTOP)
    yield Reader(tab, *publisher)
    tab.goto("about:blank")


def sizes(tab, selector):
    boxes = tab.evaluate(
        f"[...document.querySelectorAll('{selector}')].map(ad => ad.getBoundingClientRect())"
    )
    return [(round(box["width"]), round(box["height"])) for box in boxes]


def pause(tab):
    tab.evaluate("new Promise(done => setTimeout(done, 700))")


@pytest.mark.parametrize("kind", ["text", "image", "html"])
def test_firefox_shows_and_counts_ads_in_slots_that_shrink(reader, tab, serve, kind):
    totals = serve(len(SHRINKING), ad=creative(reader.daemon, kind))
    reader.visit(slots_in(SHRINKING))
    until(lambda: totals()["viewable_impressions"] == len(SHRINKING))
    assert sizes(tab, ".st-text" if kind == "text" else ".st-banner") == [(300, 250)] * len(SHRINKING)


def test_firefox_fills_no_hidden_slot_until_it_is_shown(reader, tab, serve):
    totals = serve(len(HIDING) + 1)
    reader.visit(slots_in([*HIDING, ""]))
    until(lambda: totals()["impressions"])
    pause(tab)
    assert (totals()["impressions"], len(sizes(tab, ".st-ad"))) == (1, 1)
    tab.evaluate("document.querySelectorAll('section').forEach(parent => parent.style = '')")
    until(lambda: totals()["impressions"] == len(HIDING) + 1)


def test_firefox_counts_no_blocked_frame(reader, tab, serve):
    totals = serve(ad=creative(reader.daemon, "html"))
    reader.visit(headers={"Content-Security-Policy": "frame-src 'none'"})
    until(lambda: sizes(tab, "iframe"))
    pause(tab)
    assert (totals()["impressions"], sizes(tab, "[data-filled]")) == (0, [])


def test_firefox_scales_a_banner_with_the_window(reader, tab, serve):
    totals = serve(ad=creative(reader.daemon, "html", 728, 90))
    reader.visit(slots_in(SHRINKING[:1], SLOT))
    until(lambda: totals()["impressions"])
    tab.set_viewport_size(PHONE)
    until(lambda: sizes(tab, "iframe") == [(374, 46)])
    assert tab.evaluate("document.documentElement.scrollWidth") == PHONE["width"]


def test_firefox_counts_each_article_of_an_endless_page(reader, tab, serve):
    totals = serve(2)
    reader.visit(article(0), queue('"consent", true'))
    until(lambda: totals()["impressions"] == 2)
    second = json.dumps(article(1, 'data-url="/second"'))
    tab.evaluate(f"document.body.insertAdjacentHTML('beforeend', {second}); a1.scrollIntoView()")
    until(lambda: totals()["impressions"] == 4)
    assert len(views(reader.daemon, tab.evaluate("localStorage.smarttarget"))) == 2


def test_firefox_runs_a_templates_scripts_once_and_in_order(reader, tab, daemon):
    daemon.apply()
    reader.site["/network.js"] = 'document.write("<script>document.write(++runs)</script>")'
    tag = (
        '<script>runs = 0</script><script src="/network.js"></script><script>document.write(++runs)</script>'
    )
    reader.visit(f'<div data-smarttarget="side"><template>{tag}</template></div>')
    until(lambda: tab.evaluate("document.body.innerText").split() == ["1", "2"])
