"""The dashboard in headless Chromium. Every test also fails on an error in the console."""

from datetime import UTC, datetime, timedelta

import pytest

from tests.support import until
from tests.support.browser import PHONE, browser, chromium  # noqa: F401
from tests.support.dashboard import Dashboard
from tests.support.magazine import campaign
from tests.support.publisher import SLOT, Reader, png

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
    page.get_by_role("button", name="By click or order").press("Enter")
    page.get_by_label("Total budget").wait_for()
    page.locator("#name").focus()
    for text in ("Violins", "Example Music", "PO 1"):
        page.keyboard.insert_text(text)
        page.keyboard.press("Tab")
    page.get_by_label("Title").fill(TITLE)
    page.get_by_label("Landing page").fill(f"{site.url}/shop")
    assert page.locator(".ad strong").inner_text() == TITLE
    page.get_by_label("Price", exact=True).fill("0.40")
    page.keyboard.press("Enter")
    page.get_by_role("status").get_by_text("Not saved yet.").wait_for()
    assert daemon.api.get("rules")["campaigns"] == []
    page.get_by_role("button", name="Save").press("Enter")
    page.get_by_role("status").get_by_text("It is a draft").wait_for()
    assert page.locator(".ad strong").inner_text() == TITLE

    page.get_by_label("See it on a page").fill(f"{site.url}/story")
    page.keyboard.press("Enter")
    link, before = page.get_by_role("link", name="Open the page").get_attribute("href"), daemon.totals()
    with Reader(page, site, daemon) as reader:
        site["/story"] = f'<!doctype html><script async src="{daemon.url}/tag.js"></script><body>{SLOT}'
        page.goto(link)
        page.get_by_text(TITLE).wait_for()
        until(lambda: reader.responses("/impression"))
    assert (daemon.totals(), daemon.ad()) == (before, None)
    page.goto(f"{daemon.admin_url}/campaigns/launch?campaign=violins")
    page.get_by_text("0.40 per click").wait_for()
    page.get_by_role("button", name="Go live").press("Enter")
    page.get_by_role("status").get_by_text("It is live.").wait_for()

    with Reader(page, site, daemon) as reader:
        reader.open()
        until(lambda: reader.counted())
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
    page.get_by_text("Image, HTML, video or audio").first.click()
    upload, file = page.get_by_label("Upload a file").first, {"name": "banner.png", "mimeType": "image/png"}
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


def test_a_form_outlasts_its_session_and_a_file_that_is_far_too_large(page, browser, daemon):  # noqa: F811
    daemon.apply(campaign("lapsed"))
    page.goto(f"{daemon.admin_url}/campaigns/edit?campaign=lapsed")
    page.get_by_label("Impression goal").fill("50,000")
    page.get_by_text("Image, HTML, video or audio").click()
    page.get_by_label("Upload a file").evaluate("""input => {
        const chosen = new DataTransfer();
        chosen.items.add(new File([new Uint8Array(33e6)], "huge.png"));
        input.files = chosen.files;
    }""")
    page.get_by_role("button", name="Save").click()
    page.get_by_role("alert").get_by_text("Ad 1, Image: huge.png is over 2 MB").wait_for()
    page.context.clear_cookies()
    page.get_by_role("button", name="Save").click()
    for token in ("mistyped", daemon.home.admin_token()):
        page.get_by_text("What you entered is kept").wait_for()
        page.get_by_label("Token").fill(token)
        with page.expect_navigation():
            page.keyboard.press("Enter")
    assert daemon.api.get("rules")["campaigns"][0]["goal"] == {"impressions": 50_000}
    browser.expect_errors("400", "401")


def test_a_download_follows_the_form_and_is_never_the_login_page(page, daemon):
    for id in ("other", "wanted"):
        daemon.apply(campaign(id))
        daemon.show()
    page.goto(f"{daemon.admin_url}/reports")
    page.get_by_label("Advertiser", exact=True).select_option("wanted shop")
    page.get_by_label("From").fill("2020-01-01")
    page.context.clear_cookies()
    page.get_by_role("button", name="Download CSV").click()
    page.get_by_label("Token").fill(daemon.home.admin_token())
    page.keyboard.press("Enter")
    with page.expect_download() as download:
        page.get_by_role("button", name="Download CSV").click()
    assert download.value.suggested_filename == "report-wanted-shop-by-campaign-from-2020-01-01.csv"
    assert [line.split(",")[0] for line in download.value.path().read_text().splitlines()[1:]] == ["wanted"]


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


def test_a_draft_that_a_second_admin_changes_does_not_go_live_unseen(page, browser, daemon):  # noqa: F811
    daemon.apply(
        placements=[{"id": "a, b", "name": "Odd one"}], advertisers=[{"id": "m", "name": "Music Ltd"}]
    )
    page.goto(f"{daemon.admin_url}/campaigns/new")
    page.get_by_label("Advertiser").fill("music ltd")
    page.get_by_role("button", name="Odd one").first.click()
    page.get_by_label("Last day", exact=True).fill(str(datetime.now(UTC).date() + timedelta(9)))
    page.get_by_label("Impression goal").fill("70,000")
    page.get_by_label("Title").fill("Strings")
    page.get_by_label("Landing page").fill("https://shop.example/")
    page.get_by_role("complementary", name="What is available").get_by_text("70,000").first.wait_for()
    page.get_by_role("button", name="Review and go live").click()
    page.get_by_text("It has no price").wait_for()

    other = Dashboard(daemon, daemon.api.post("tokens/create", name="second", admin=True)["token"])
    other.press(
        other.get("/campaigns/edit", campaign="m"), "Save", {"pricing.model": "flat", "pricing.price": "7"}
    )
    page.get_by_role("button", name="Go live").click()
    page.get_by_text("Someone has changed m since").wait_for()
    browser.expect_errors("409")
    assert daemon.api.get("campaign", campaign="m")["state"] == "draft"
    page.get_by_role("button", name="Go live").click()
    page.get_by_role("status").get_by_text("It is live.").wait_for()
    [made] = daemon.api.get("rules")["campaigns"]
    assert (made["advertiser"], made["target"]["placements"], made["ads"][0]["id"]) == (
        "m",
        ["a, b"],
        "strings",
    )

    page.on("dialog", accept := lambda dialog: dialog.accept())
    page.get_by_role("button", name="End now").click()
    page.get_by_role("button", name="Book a make-good").wait_for()
    theirs = other.get("/campaigns/show", campaign="m")
    page.get_by_role("button", name="Book a make-good").click()
    page.get_by_role("status").get_by_text("The make-good is booked").wait_for()
    page.remove_listener("dialog", accept)
    assert "done already" in other.press(theirs, "Book a make-good").text
    assert "done already" not in other.press(theirs, "Renew").text
    assert [c["id"] for c in daemon.api.get("rules")["campaigns"]] == ["m", "m-make-good", "m-2"]
    daemon.apply(placements=[], advertisers=[])
