from decimal import Decimal

from hypothesis import given, settings
from hypothesis import strategies as st

from core.billing.statements import Credit, Line, Sale, bill
from core.campaigns.advertisers import Advertiser
from core.campaigns.terms import PriceModel
from core.common.money import MILLION

PLAIN = Advertiser(id="A")
rates = st.integers(0, 9999).map(lambda n: Decimal(n) / 10_000)
amounts = st.integers(0, 20_000) | st.integers(0, 10**12)
models = st.sampled_from([model for model in PriceModel if model is not PriceModel.FLAT])


def line(model, spend, currency="EUR", price=MILLION, **rest):
    return Line(campaign="c", model=model, price=price, currency=currency, spend=spend, **rest)


def credit(amount, currency):
    facts = {"id": "i", "month": "2027-01", "advertiser": "A", "made_at": 0, "made_by": "me"}
    return Credit(campaign="c", amount=amount, currency=currency, reason="Late start", **facts)


@settings(max_examples=60)
@given(
    st.sampled_from([("EUR", 2), ("JPY", 0), ("KWD", 3)]),
    st.lists(st.tuples(models, amounts, amounts), max_size=8),
    st.lists(st.integers(1, 1000), max_size=2),
    rates,
    rates,
)
def test_printed_lines_add_up_to_the_printed_total(money, entries, credited, commission, tax):
    currency, decimals = money
    lines = [line(model, charged - back, currency, refunded=back) for model, charged, back in entries]
    credits = [credit(amount * MILLION, currency) for amount in credited]
    advertiser = Advertiser(id="A", commission=commission, tax=tax)
    found = bill(currency, [*lines, line(PriceModel.CPC, 5, "USD")], credits, advertiser, {}, {})

    def printed(amount):
        text = f"{amount:.{decimals}f}"
        assert float(text) == amount
        return Decimal(text)

    subtotal, off, on = map(printed, (found.subtotal, found.commission, found.tax))
    assert sum(printed(item.amount) for item in found.items) == subtotal
    assert subtotal - off + on == printed(found.payable)
    in_ledger = Decimal(sum(each.spend for each in lines)) / MILLION - sum(credited)
    for rounded, exact in ((subtotal, in_ledger), (off, subtotal * commission), (on, (subtotal - off) * tax)):
        assert abs(rounded - exact) <= Decimal("0.5") / 10**decimals


def test_a_flat_fees_months_add_up_to_the_fee():
    shares = [666_666_666, 666_666_667, 666_666_667]
    found = [
        bill("EUR", [line(PriceModel.FLAT, share)], [], PLAIN, {}, {"c": sum(shares[:n])}).payable
        for n, share in enumerate(shares)
    ]
    assert found == [666.67, 666.66, 666.67]


def test_units_prices_refunds_and_credits_are_in_words():
    lines = [
        line(PriceModel.CPM, 68_878_629, price=4_125_000, impressions=16_698),
        line(PriceModel.CPA, 2 * MILLION, verified_conversions=2, refunded=MILLION),
        line(PriceModel.CPT, 2000 * MILLION, price=1000 * MILLION, impressions=1),
    ]
    sale = Sale(name="Spring", reference="PO 4711", impressions=20_000, per="day")
    items = bill("EUR", lines, [credit(MILLION, "EUR")], PLAIN, {"c": sale}, {}).items
    assert [(item.description, item.delivered, item.price, item.amount) for item in items] == [
        ("Spring", "16,698 impressions", "4.125 EUR per thousand impressions", 68.88),
        ("Spring", "3 orders", "1.00 EUR per order", 3),
        ("Refunded orders: Spring", "", "", -1),
        ("Spring", "2 days, 1 impression", "1,000.00 EUR per day", 2000),
        ("Credit on Spring: Late start", "", "", -1),
    ]
    assert (items[0].booked, items[0].reference) == ("20,000 impressions", "PO 4711")
