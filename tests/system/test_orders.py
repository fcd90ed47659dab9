from urllib.parse import parse_qs, urlsplit

from tests.support.daemon import request
from tests.support.magazine import campaign, priced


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

    def books():
        totals = daemon.totals("sales")
        return totals["conversions"], totals["verified_conversions"], totals["spend"]

    assert convert(daemon, **order).json["counted"]
    assert convert(daemon, rivals, **order).status == 401
    assert convert(daemon, **order, refund=True).status == 401
    assert books() == (1, 0, 0)
    assert [convert(daemon, key, **order).json["reason"] for _ in range(2)] == [None, "duplicate"]
    assert convert(daemon, key, **order | {"click_id": click_id(daemon)}).json["reason"] == "duplicate"
    assert books() == (1, 1, 5.999)
    assert daemon.json("statement", "sales shop")["total"] == 5.999
    assert [convert(daemon, key, **order, refund=True).json["reason"] for _ in range(2)] == [
        None,
        "duplicate",
    ]
    assert books() == (0, 0, 0)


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
