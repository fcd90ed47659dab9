"""From an advertiser's record to the bill, across a month's end."""

import csv
import io

import pytest

from core.common.errors import UserError
from tests.support import until
from tests.support.browser import browser, chromium  # noqa: F401
from tests.support.clock import Clock
from tests.support.daemon import Daemon, request
from tests.support.magazine import priced
from tests.support.publisher import png

NAME = "<b>Acme</b> GmbH"
SETTINGS = '[billing]\ncurrency = "EUR"'


def save(page, **typed):
    for name, text in typed.items():
        page.locator(f"#{name}").fill(text)
    page.get_by_role("button", name="Save").click()


def test_two_admins_bill_an_advertiser_and_the_closed_month_never_changes(tmp_path, browser):  # noqa: F811
    clock = Clock(tmp_path)
    clock.set("2031-01-31T23:00:00+00:00")
    daemon = Daemon(tmp_path / "home", clock=clock)
    daemon.home.path.mkdir(exist_ok=True)
    daemon.home.settings_file.write_text(SETTINGS)
    sold = priced("a", "flat", 100, goal={"impressions": 3}, name="Spring", reference="PO 4711")
    by_day = priced("b", "flat", 50, start="2031-01-31", end="2031-02-01", budget={"daily": 25})
    with daemon:
        daemon.apply(by_day)
        until(daemon.show)
        until(lambda: daemon.api.get("statement", advertiser="b shop")["payable"] == 25)
        daemon.apply(sold)
        for _ in range(2):
            until(daemon.show)
        page = browser.shared_page()
        page.goto(daemon.api.post("login")["url"])
        page.get_by_role("link", name="Statements").click()
        page.get_by_role("link", name="Your letterhead").click()
        page.get_by_label("Logo").set_input_files(
            {"name": "logo.png", "mimeType": "image/png", "buffer": png(160, 40)}
        )
        save(page, name="The Gazette", address="2 Press Lane")
        page.get_by_role("link", name="Advertisers").click()
        assert "2 Press Lane" in daemon.home.settings_file.read_text()
        page.get_by_role("link", name="a shop").click()
        page.get_by_role("button", name="Create link").click()
        link = page.locator("#secret").inner_text()
        page.get_by_role("link", name="Edit").click()

        theirs = {"written": {"id": "a shop", "tax": 0.07}, "part": "advertisers", "edited_from": 2}
        daemon.api.post("rules/save", **theirs)
        save(page, name=NAME, address="1 High Street\nExampleton", commission="15", tax="19")
        page.get_by_text("It is now 7.").wait_for()
        browser.expect_errors("409")
        save(page)
        page.get_by_label("Amount").fill("6.67")
        page.get_by_label("Reason").fill("Late start")
        page.get_by_role("button", name="Give credit").click()
        page.get_by_role("status").get_by_text("The credit is on").wait_for()
        again = daemon.json("credit", "add", NAME, "6.67", "--reason", "Late start")
        assert again["repeated"]
        assert "Acme&lt;/b&gt; GmbH" in request(link).body.decode()

        page.get_by_role("link", name="1–31 January 2031").click()
        sheet = " ".join(page.locator(".sheet").inner_text().split())
        for words in (
            f"{NAME} 1 High Street Exampleton",
            "The Gazette 2 Press Lane",
            "Spring PO 4711 3 impressions 2 impressions 100.00 EUR for the whole flight 66.67",
            "Credit: Late start −6.67 Subtotal 60.00 Commission, 15% −9.00 Tax, 19% 9.69",
            "Total payable 60.69 EUR",
        ):
            assert words in sheet
        january = daemon.api.get("statement", advertiser=NAME)

        clock.set("2031-02-01T00:01:00+00:00")
        daemon.api.post("publisher/save", name="The New Gazette")
        daemon.apply(sold | {"name": "Summer"}, advertisers=[{"id": "a shop", "name": "Acme AG"}])
        assert until(daemon.show)["advertiser"] == "Acme AG"
        with pytest.raises(UserError, match="closed month"):
            daemon.api.post("credits/withdraw", credit=again["id"])
        assert daemon.api.get("statement", advertiser="Acme AG", month="2031-01") == january | {
            "closed": True
        }
        assert daemon.api.get("statement", advertiser="Acme AG")["payable"] == 33.33
        daemon.apply(by_day)
        until(daemon.show)
        until(lambda: daemon.api.get("statement", advertiser="b shop")["payable"] == 25)

        file = daemon.run("statement", "a shop", "--month", "2031-01", "--html").stdout
        assert all(part in file for part in ("60.69 EUR", "data:image/png", "&lt;b&gt;Acme"))
        page.goto(f"{daemon.admin_url}/statements?month=2031-01")

        def downloaded():
            address = page.get_by_role("link", name="Download CSV").get_attribute("href")
            return list(csv.DictReader(io.StringIO(page.request.get(daemon.admin_url + address).text())))

        assert [(row["advertiser"], row["month"], row["payable"]) for row in downloaded()] == [
            ("a shop", "2031-01", "60.69"),
            ("b shop", "2031-01", "25.00"),
        ]
        page.get_by_role("link", name=NAME).click()
        assert [(row["kind"], row["amount"] or row["payable"]) for row in downloaded()] == [
            ("charge", "66.67"),
            ("credit", "-6.67"),
            ("commission", "-9.00"),
            ("tax", "9.69"),
            ("total", "60.69"),
        ]
