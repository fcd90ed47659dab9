from datetime import UTC, datetime, timedelta
from urllib.parse import parse_qs, urlsplit

import pytest

from core.common.errors import UserError
from tests.support import FIXTURES, until
from tests.support.daemon import request
from tests.support.dashboard import Dashboard, Page
from tests.support.magazine import campaign, priced

EXPORTS = FIXTURES / "cases" / "47-order-exports"


def click_id(daemon):
    location = request(daemon.show()["click_url"]).headers["Location"]
    return parse_qs(urlsplit(location).query)["click_id"][0]


def convert(daemon, key=None, **body):
    return request(
        f"{daemon.url}/v1/convert", body, headers={"Authorization": f"Bearer {key}"} if key else {}
    )


def test_an_order_bills_once_only_with_the_advertisers_key_and_a_refund_reverses_it(daemon):
    daemon.apply(priced("sales", "cps", 0.1), campaign("rival", tier="house"))
    key, rivals = (daemon.json("advertiser", "key", name)["key"] for name in ("sales shop", "rival shop"))
    order = {"click_id": click_id(daemon), "order_id": "A-1", "value": 59.99}

    def transaction():
        totals = daemon.totals("sales")
        return totals["conversions"], totals["verified_conversions"], totals["spend"]

    assert convert(daemon, **order).json["counted"]
    assert convert(daemon, rivals, **order).status == 401
    assert convert(daemon, **order, refund=True).status == 401
    assert transaction() == (1, 0, 0)
    assert [convert(daemon, key, **order).json["reason"] for _ in range(2)] == [None, "duplicate"]
    assert convert(daemon, key, **order | {"click_id": click_id(daemon)}).json["reason"] == "duplicate"
    assert transaction() == (1, 1, 5.999)
    assert daemon.json("statement", "sales shop")["total"] == 5.999
    assert [convert(daemon, key, **order, refund=True).json["reason"] for _ in range(2)] == [
        None,
        "duplicate",
    ]
    assert transaction() == (0, 0, 0)


def test_a_csv_of_orders_bills_once_however_often_it_is_imported(daemon, tmp_path):
    daemon.apply(priced("leads", "cpa", 7, budget={"total": 14}))
    id, file = click_id(daemon), tmp_path / "orders.csv"
    rows = [f"{id};1;9,90;", f"{id};2;5;", f"{id};3;5;", f"{id};2;;yes", "forged;4;1;", f"{id};5;much;"]
    file.write_text("\n".join(["\ufeffOrders for May", "", "Click ID;Order ID;Value;Refund", *rows]))
    first = daemon.json("conversions", file)
    assert (first["orders"], first["refunds"]) == (2, 1)
    assert first["rejected"] == {"over_budget": 1, "bad_signature": 1, "unreadable": 1}
    assert [problem["line"] for problem in first["problems"]] == [6, 8, 9]
    assert (daemon.totals("leads")["spend"], daemon.totals("leads")["order_value"]) == (7, 9.9)
    assert daemon.json("conversions", file)["rejected"]["duplicate"] == 3


class Shop:
    """An advertiser who pays a tenth of each sale, with three clicks to report orders on."""

    def __init__(self, daemon, name, **terms):
        self.daemon, self.name = daemon, name
        self.book(**terms)
        self.clicks = [click_id(daemon) for _ in range(3)]
        self.key = daemon.api.post("advertiser/key", advertiser=f"{name} shop")["key"]

    def book(self, **terms):
        self.daemon.apply(priced(self.name, "cps", 0.1, **terms))

    def upload(self, text, **options):
        for number, click in enumerate(self.clicks, 1):
            text = text.replace(f"CLICK{number}", click)
        return self.daemon.api.post("conversions", name="orders.csv", data=text.encode(), **options)

    def export(self, name):
        return self.upload((EXPORTS / f"{name}.csv").read_text())

    def report(self, order_id, value=None, click=0, **rest):
        body = {"click_id": self.clicks[click], "order_id": order_id, "value": value} | rest
        return convert(self.daemon, self.key, **body)

    def transaction(self):
        totals = self.daemon.totals(self.name)
        return totals["conversions"], totals["order_value"], totals["spend"]


def problems(answer):
    return {problem["line"]: problem["cause"] for problem in answer["problems"]}


def test_a_daily_budget_does_not_limit_what_orders_bill(daemon):
    shop, today = Shop(daemon, "monthly", budget={"daily": 25}), datetime.now(UTC).date()
    rows = [f"CLICK1,D{n},100,{today - timedelta(days=n % 2)}" for n in range(20)]
    assert shop.upload("\n".join(["click_id,order_id,value,date", *rows]))["orders"] == 20
    assert shop.transaction() == (20, 2000, 200)
    assert shop.report("large", 2000).json == {"counted": True, "verified": True, "reason": None}
    assert shop.transaction() == (21, 4000, 400)
    until(lambda: daemon.ad() is None)


def test_a_share_that_passes_the_total_is_cut_openly_and_the_rest_bills_once_there_is_budget(
    daemon, tmp_path
):
    shop, file = Shop(daemon, "capped", budget={"total": 150}), tmp_path / "orders.csv"
    answer = shop.report("large", 2000).json
    assert (answer["counted"], answer["unbilled"]) == (True, 50)
    assert shop.transaction() == (1, 2000, 150)
    assert daemon.totals("capped")["rejected"]["over_budget"] == 1

    file.write_text(f"click_id,order_id,value\n{shop.clicks[0]},large,2000\n{shop.clicks[1]},late,30\n")
    said = " ".join(daemon.run("conversions", file).stdout.split())
    assert "line 2: 50.00 owed" in said and "line 3: 3.00 owed" in said and "In all, 53.00" in said

    shop.book(budget={"total": 500})
    assert shop.upload(file.read_text())["unbilled"] == 0
    assert shop.upload(file.read_text())["rejected"] == {"duplicate": 2}
    assert shop.transaction() == (2, 2030, 203)


def test_an_amount_in_another_currency_is_never_billed(daemon):
    shop = Shop(daemon, "abroad")
    with pytest.raises(UserError, match=r"(?s)Line 2: .*EUR.*Line 3: .*JPY.*Line 4: .*£"):
        shop.export("mixed")
    with pytest.raises(UserError, match=r"Line 2: .*in EUR, and prices are in USD"):
        shop.export("currency")
    with pytest.raises(UserError, match="in €"):
        shop.upload("click_id,order_id,Value (€)\nCLICK1,H1,10")
    refused = shop.report("yen", 15000, currency="JPY")
    assert (refused.status, b"in JPY" in refused.body) == (400, True)
    assert shop.transaction() == (0, 0, 0)

    rows = "click_id,order_id,value,currency\nCLICK1,a,$10,usd\nCLICK1,b,$10,CAD\nCLICK1,c,US$ 20,"
    assert list(problems(shop.upload(rows))) == [3]
    assert shop.report("d", 30, currency="USD").json["counted"]
    assert shop.transaction() == (3, 60, 6)


def test_a_repeated_id_that_differs_in_value_click_or_spelling_is_reported(daemon):
    shop = Shop(daemon, "repeats")
    answer = shop.export("lines")
    assert "added to order 'L1', which makes 100.00" in problems(answer)[3]
    assert "value 100.00" in shop.report("L1", 90).json["problem"]
    assert "another click" in shop.report("L1", 100, click=1).json["problem"]
    assert "problem" not in shop.report("L1", 100).json
    assert "problem" not in convert(daemon, click_id=shop.clicks[1], order_id="L1", value=1).json

    assert shop.export("zero1")["orders"] == 1
    assert "likely a repeat" in problems(shop.export("zero2"))[2]
    assert "likely a repeat" in shop.report(123, 40).json["problem"]
    with pytest.raises(UserError, match=r"(?s)Line 2: .*lost its last digits.*Line 3"):
        shop.export("sci")
    assert shop.transaction() == (2, 140, 14)

    assert shop.report("0123", 70, click=1).json["counted"]  # nothing but the number is alike
    assert shop.report("123", refund=True).json["counted"]
    assert shop.transaction() == (2, 170, 17)


def test_refunds_in_brackets_and_in_part_bill_once(daemon):
    shop = Shop(daemon, "returns")
    for _ in range(2):
        shop.export("paren")
        shop.export("partial")
        assert shop.transaction() == (1, 30, 3)
    assert "`refund_id`" in shop.report("Q1", 10, refund=True).json["problem"]
    again = [shop.report("Q1", 10, refund=True, refund_id="R2").json for _ in range(2)]
    assert [(answer["reason"], "problem" in answer) for answer in again] == [
        (None, False),
        ("duplicate", False),
    ]
    assert shop.report("Q1", 25, refund=True).status == 400
    assert shop.transaction() == (1, 20, 2)
    assert daemon.api.get("statement", advertiser="returns shop")["total"] == 2
    assert shop.report("Q1", refund=True).json["counted"]
    assert shop.transaction() == (0, 0, 0)


def test_exports_go_in_as_they_are_once_their_currency_is_right(daemon):
    shop, today = Shop(daemon, "exports"), datetime.now(UTC)
    for name in ("network", "shop", "yy"):
        text = (EXPORTS / f"{name}.csv").read_text().replace("2027-01-01", f"{today:%Y-%m-%d}")
        if "EUR" in text:
            with pytest.raises(UserError, match="in EUR, and prices are in USD"):
                shop.upload(text)
        answer = shop.upload(text.replace("EUR", "USD").replace("1/1/27", f"{today:%d.%m.%y}"))
        assert (answer["orders"], answer["problems"]) == (1, [])
        assert ("Email" in answer["ignored_columns"]) == (name == "shop")
    assert shop.transaction() == pytest.approx((3, 179.97, 17.997))


def test_later_exports_follow_each_orders_status_and_a_preview_changes_nothing(daemon):
    shop = Shop(daemon, "statuses")

    def export(*states, **options):
        rows = [
            f"#{n},{status},100.00,{refunded},Strings,click_id: CLICK1\n#{n},,,,Picks,"
            for n, (status, refunded) in enumerate(states)
        ]
        header = "Name,Financial Status,Total,Refunded Amount,Lineitem name,Note Attributes"
        return shop.upload("\n".join([header, *rows, "#9,paid,5.00,0,Picks,gift: yes"]), **options)

    first = ("paid", 0), ("pending", 0), ("partially_refunded", 10), ("voided", 0)
    preview = export(*first, dry_run=True)
    assert shop.transaction() == (0, 0, 0)
    assert export(*first) == preview | {"dry_run": False}
    assert preview["rejected"] == {"pending": 1, "cancelled": 1, "no_click_id": 1}
    assert shop.transaction() == (2, 190, 19)
    for _ in range(2):
        later = export(("refunded", 100), ("paid", 0), ("partially_refunded", 20), ("voided", 0))
        assert (later["problems"], shop.transaction()) == ([], (2, 180, 18))
    assert "was cancelled or refunded" in problems(export(*first))[2]
    assert "was cancelled or refunded" in problems(export(*first[:3], ("paid", 0), ("failed", 0)))[8]
    assert "was cancelled or refunded" in shop.report("#3", 100).json["problem"]
    assert shop.transaction() == (2, 180, 18)
    export(*first, ("paid", 0))  # at the second try
    assert shop.transaction() == (3, 280, 28)


@pytest.mark.parametrize("dated", [False, True])
def test_equal_refunds_in_one_file_are_each_booked_once(daemon, dated):
    shop, day = Shop(daemon, f"equal-{dated:d}"), datetime.now(UTC).date() if dated else ""
    sale, refund = f"click_id,order_id,value,date\nCLICK1,A,100,{day}\n", f"CLICK1,A,-20,{day}\n"
    assert [shop.upload(sale + refund * rows)["refunds"] for rows in (2, 2, 3, 1)] == [2, 0, 1, 0]
    assert shop.transaction() == (1, 40, 4)


def test_browsers_report_few_orders_on_one_click_and_the_advertiser_any_number(daemon):
    shop = Shop(daemon, "invented")
    reasons = [convert(daemon, click_id=shop.clicks[0], order_id=f"o{n}").json["reason"] for n in range(100)]
    assert reasons == [None] * 3 + ["rate_limited"] * 97
    assert convert(daemon, click_id=shop.clicks[1], order_id="another buyer").json["counted"]
    assert all(shop.report(f"o{n}", 10).json["counted"] for n in range(5))
    assert shop.upload("click_id,order_id,value\nCLICK1,o5,10\nCLICK1,o6,10")["orders"] == 2
    assert shop.transaction() == (8, 70, 7)


def chosen(daemon, kind, **files):
    """The preview of these files."""
    parts = [
        f'--x\r\nContent-Disposition: form-data; name="{role}"; filename="{name}"\r\n\r\n'.encode()
        + data
        + b"\r\n"
        for role, (name, data) in files.items()
    ]
    headers = {
        "Authorization": f"Bearer {daemon.home.admin_token()}",
        "Content-Type": "multipart/form-data; boundary=x",
    }
    return Page(
        request(f"{daemon.admin_url}/import?kind={kind}", b"".join(parts) + b"--x--\r\n", headers=headers)
    )


def test_the_dashboard_previews_a_file_maps_its_columns_and_imports_what_was_shown(daemon):
    shop, dashboard = Shop(daemon, "uploads"), Dashboard(daemon)
    page = chosen(
        daemon, "orders", orders=("o.csv", f"click_id,<b>Ref,value\n{shop.clicks[0]},U1,50".encode())
    )
    assert (page.status, "no header row with the columns order_id" in page.text) == (400, True)
    page.tree.get_element_by_id("orders-2").value = "order_id"
    page = dashboard.press(page, "Preview again")
    page.tree.get_element_by_id("orders-1").value = "click_id"
    page = dashboard.press(page, "Import now")  # with other columns than were shown
    assert ("1 order and 0 refunds to book" in page.text, shop.transaction()) == (True, (0, 0, 0))
    assert "The orders are booked" in dashboard.press(page, "Import now").text
    assert shop.transaction() == (1, 50, 5)

    saved = FIXTURES / "cases" / "48-what-excel-saves"
    page = chosen(daemon, "panel", panel=("p.xlsx", (saved / "panel.xlsx").read_bytes()))
    assert "50 members" in page.text
    with pytest.raises(UserError, match="panel"):
        daemon.api.post("audience/train")
    page = chosen(daemon, "rules", rules=("r.xlsx", (saved / "rules.xlsx").read_bytes()))
    assert "Frische Brötchen" in page.text and "brot" not in daemon.api.get("rules")["yaml"]
    dashboard.press(page, "Import now")
    assert "Bäckerei Müller" in daemon.api.get("rules")["yaml"]
