"""The dashboard in headless Chromium. Every test also fails on an error in the console."""

from datetime import UTC, datetime, timedelta

import pytest

from tests.support import until
from tests.support.browser import PHONE, browser, chromium  # noqa: F401
from tests.support.magazine import campaign
from tests.support.publisher import Reader, png

TITLE = "<img src=x onerror=alert(1)> Strings & <b>bows</b>"


@pytest.fixture
def page(browser, daemon):  # noqa: F811
    page = browser.shared_page()
    page.goto(daemon.api.post("login")["url"])
    return page


def test_a_campaign_made_in_the_form_is_clicked_on_another_origin_and_reported(browser, publisher):  # noqa: F811
    site, daemon = publisher
    daemon.apply()
    page = browser.shared_page()
    page.context.clear_cookies()
    page.goto(daemon.admin_url)
    page.get_by_label("Token").fill(daemon.home.admin_token())
    page.keyboard.press("Enter")
    page.get_by_role("link", name="Campaigns", exact=True).press("Enter")
    page.get_by_role("link", name="New campaign").press("Enter")
    site["/shop"] = "Welcome"
    page.locator("#id").focus()
    for text in ("violins", "Example Music", "", "strings", TITLE, "From 6 euros", f"{site.url}/shop"):
        page.keyboard.insert_text(text)
        page.keyboard.press("Tab")
    assert page.locator(".ad strong").inner_text() == TITLE
    page.get_by_label("Pricing").select_option("cpc")
    page.get_by_label("Price", exact=True).fill("0.40")
    page.keyboard.press("Enter")
    page.get_by_role("status").get_by_text("Saved.").wait_for()
    assert page.locator(".ad strong").inner_text() == TITLE

    with Reader(page, site, daemon) as reader:
        reader.open()
        until(lambda: reader.responses("/v1/impression/"))
        with page.context.expect_page() as opened:
            page.get_by_text(TITLE).click()
        opened.value.wait_for_url(f"{site.url}/shop")

    page.goto(daemon.admin_url)
    page.get_by_role("link", name="Reports").press("Enter")
    page.wait_for_url("**/reports")
    cells = page.get_by_role("row").filter(has_text="violins").locator("td").all_inner_texts()
    figures = dict(zip(page.locator("thead th").all_inner_texts()[1:], cells, strict=True))
    assert (figures["Impressions"], figures["Clicks"], figures["Revenue"]) == ("1", "1", "0.40")
    page.get_by_role("button", name="Log out").press("Enter")
    page.wait_for_url("**/login")


def test_an_uploaded_image_is_previewed_and_saved_beside_untouched_html(page, browser, daemon):  # noqa: F811
    drawn = campaign("drawn", 2)
    drawn["ads"][1] |= {"html": "\n<b>Bold</b>\r\n</textarea>", "size": "200x50", "text": "two\nlines"}
    daemon.apply(drawn)
    page.goto(f"{daemon.admin_url}/campaigns/edit?campaign=drawn")
    page.get_by_text("Image or HTML").first.click()
    upload, file = page.get_by_label("Upload an image").first, {"name": "banner.png", "mimeType": "image/png"}
    upload.set_input_files(file | {"buffer": b"<svg/>"})
    page.get_by_role("button", name="Save").click()
    page.locator(".mistake").get_by_text("banner.png is not a PNG").wait_for()
    browser.expect_errors("400")
    upload.set_input_files(file | {"buffer": png(120, 60)})
    page.get_by_role("button", name="Preview").click()
    until(lambda: page.locator(".ad img").evaluate("image => image.naturalWidth") == 120)
    page.get_by_role("button", name="Save").click()
    assert page.frame_locator("iframe").locator("b").inner_text() == "Bold"
    pictured, untouched = daemon.api.get("rules")["campaigns"][0]["ads"]
    assert pictured["image"].startswith("banner-")
    assert untouched == drawn["ads"][1]


def test_the_diagram_follows_the_agents_and_keeps_the_keyboards_place(page, daemon):
    page.goto(f"{daemon.admin_url}/agents")
    page.locator(".diagram a[href='/agents/D2']").focus()
    daemon.api.post("agent/pause", agent="D2", paused=True)
    try:
        page.locator(".diagram").get_by_text("Paused").wait_for()
    finally:
        daemon.api.post("agent/pause", agent="D2", paused=False)
    page.keyboard.press("Enter")
    page.wait_for_url("**/agents/D2")


def test_every_page_fits_a_phone(page, daemon):
    booked = {"goal": {"impressions": 10**9}, "end": str(datetime.now(UTC).date() + timedelta(9))}
    daemon.apply(campaign("w" * 150, ad={"title": "w" * 300}, budget={"total": 5}, **booked))
    daemon.show()
    page.set_viewport_size(PHONE)
    page.get_by_role("button", name="Menu").click()
    links = page.get_by_role("navigation", name="Main").get_by_role("link")
    targets = [link.get_attribute("href") for link in links.all()]
    assert "/reports" in targets
    for target in (
        *targets,
        f"/campaigns/show?campaign={'w' * 150}",
        f"/campaigns/edit?campaign={'w' * 150}",
    ):
        page.goto(daemon.admin_url + target)
        assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"], target
