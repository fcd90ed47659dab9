import pytest

from core.billing.order_file import read_orders
from core.billing.orders import OrderReport
from core.billing.tokens import ClickId, Signer
from core.common.errors import UserError
from core.common.tables import File

SIGNER = Signer({1: b"k" * 32})
[CLICK] = SIGNER.sign(ClickId(1, 2, 3.0), "conversion")


def read(text, **columns):
    """Sales as their values, refunds as negative ones, and anything else in words."""
    findings, _ = read_orders(File("o.csv", text.replace("@", CLICK).encode(), columns), SIGNER, [])
    return [
        ("reversed" if row.value is None else row.value / (-1e6 if row.refund else 1e6))
        if isinstance(row, OrderReport)
        else row.cause or row.reason
        for _, row in findings
    ]


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("id,sale_amount,commission,commission_status,click_ref,click_ref2\n1,40,4,approved,@,x", [40]),
        ("Action Id,Status,Sale Amount,Action Earnings,Sub Id 1\n1.2,Reversed,40,4,@", ["reversed"]),
        (
            "Commission ID,Order ID,SID,Sale Amount (USD),Status\n1,A,@,40,locked\n2,A,@,(10),closed",
            [40, -10],
        ),
        ("Commission ID,Order ID,SID,Sale Amount,Status\n1,A,@,40,new", ["pending"]),
        (
            "Order Number,Order Status,Item #,Order Total Amount,Order Refund Amount,click_id\n"
            "7,wc-completed,1,40,5,@\n7,wc-completed,2,40,5,@",
            [40, -5],
        ),
        ("click_id,order_id,Line total\n@,A,10\n,A,10", [20]),
        ("click_id,order_id,value\n@,A,10\n@,A,10", [10, "duplicate"]),
        ("click_id,order_id,value,status\n@,A,40,paid\n@,A,10,refunded", [40, -10]),
        ("click_id,order_id,value,status\n@,A,40,declined\n@,A,40,approved", ["reversed"]),
        ("click_id,order_id,line_total,status\n@,A,40,approved\n@,A,10,declined", [50, -10]),
        ("click_id,order_id,line_total,status\n@,A,40,approved\n@,A,10,pending", ["pending"]),
        ("click_id,order_id,value,Cancelled at\n@,A,40,2027-01-02", ["reversed"]),
        ("click_id,order_id,Amount,Total,Items,Cancelled at\n@,A,2,40,x,NULL", [40]),
        ("Name,ID,Click ID,Total\nAnn,1,@,10\nAnn,2,@,20\nTotal,,,30", [10, 20]),
    ],
)
def test_an_export_is_read_as_it_is_meant(text, meant):
    assert read(text) == meant


@pytest.mark.parametrize(
    ("rows", "said"),
    [
        ("value,sku\n@,A,10,x\n@,A,10,y", "could be its total"),
        ("total\n@,A,10\n@,A,20", "several totals"),
        ("value,status\n@,A,10,maybe", "'maybe' is not known"),
        ("value,status\n@,A,10,partially refunded", "by how much"),
        ("value\n@,A,10\n@,A,ten", "not a number"),
    ],
)
def test_an_order_whose_value_is_in_doubt_is_not_billed(rows, said):
    [cause] = read(f"click_id,order_id,{rows}")
    assert said in cause


@pytest.mark.parametrize("heading", ["vaule", "curency", "Is cancelled", "Stauts"])
def test_a_column_that_may_matter_is_refused_until_it_is_mapped(heading):
    text = f"click_id,order_id,Net,{heading}\n@,A,10,x"
    with pytest.raises(UserError, match="Did you mean"):
        read(text)
    assert read(text, **{heading: "ignore", "Net": "value"}) == [10]


def test_a_return_is_never_added_to_its_sale():
    text = "click_id,order_id,value,status,Type\n@,A,40,approved,Sale\n@,A,10,approved,Return"
    with pytest.raises(UserError, match="'Type' seems to hold the refund"):
        read(text)
    assert read(text, Type="refund") == [40, -10]


@pytest.mark.parametrize(
    ("cell", "key"), [("Cancelled", "status"), ("Return", "status"), ("EUR", "currency")]
)
def test_a_status_or_currency_is_noticed_under_any_heading(cell, key):
    with pytest.raises(UserError, match=f"'Info' seems to hold the {key}"):
        read(f"click_id,order_id,value,Info\n@,A,10,{cell}")
