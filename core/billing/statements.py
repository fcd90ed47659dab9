"""A month of the ledger as a bill: items in whole coins, then commission, tax and what is payable."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from decimal import ROUND_HALF_UP, Decimal
from typing import Literal

from babel.numbers import get_currency_precision
from msgspec import Struct
from msgspec.structs import replace

from core.campaigns.advertisers import Advertiser
from core.campaigns.rules import Campaign
from core.campaigns.terms import PriceModel
from core.common.money import MILLION
from core.common.settings import PublisherSettings


class Line(Struct, frozen=True, kw_only=True):
    """What a campaign was billed at one price. Money is in millionths, and refunds are taken off."""

    campaign: str
    model: PriceModel | None
    price: int
    currency: str
    impressions: int = 0
    clicks: int = 0
    verified_conversions: int = 0
    order_value: int = 0
    spend: int = 0
    refunded: int = 0
    refunded_value: int = 0


class Credit(Struct, frozen=True, kw_only=True):
    id: str
    month: str
    advertiser: str
    campaign: str | None
    amount: int
    currency: str
    reason: str
    made_at: float
    made_by: str


class Sale(Struct, frozen=True, omit_defaults=True):
    """What a statement says of a campaign."""

    name: str | None = None
    reference: str | None = None
    start: date | None = None
    end: date | None = None
    impressions: int | None = None
    clicks: int | None = None
    per: str | None = None

    @classmethod
    def of(cls, c: Campaign) -> "Sale":
        per = c.pricing.per or "day" if c.pricing and c.pricing.model is PriceModel.CPT else None
        return cls(c.name, c.reference, c.start, c.end, c.goal.impressions, c.goal.clicks, per)


class Particulars(Struct, frozen=True):
    """All that a month's statements say beside the ledger. They are stored when it closes."""

    publisher: PublisherSettings
    advertisers: dict[str, Advertiser]
    sales: dict[str, Sale]


class Item(Struct, frozen=True, kw_only=True):
    kind: Literal["charge", "refund", "credit"]
    campaign: str | None
    description: str
    reference: str | None = None
    booked: str = ""  # for the whole flight
    delivered: str = ""  # in the month
    price: str = ""
    amount: float = 0
    line: int | None = None  # the place of its ledger line


class Bill(Struct, frozen=True):
    """What is owed in one currency. The items add up to `subtotal`, to the coin."""

    currency: str
    decimals: int
    items: list[Item]
    subtotal: float
    commission: float  # which comes off
    tax: float
    payable: float


def decimals_of(currency: str) -> int:
    return get_currency_precision(currency.upper())


def coin_of(currency: str) -> int:
    """The smallest one, in millionths."""
    return int(MILLION // 10 ** decimals_of(currency))


def _coins(amount: int | Decimal, coin: int) -> int:
    return int((Decimal(amount) / coin).to_integral_value(ROUND_HALF_UP)) * coin


def _apportioned(amounts: Sequence[int], coin: int) -> list[int]:
    """Each in whole coins, so that they add up to their rounded sum. The largest remainders go up."""
    rounded = [amount // coin * coin for amount in amounts]
    missing = (_coins(sum(amounts), coin) - sum(rounded)) // coin
    for place in sorted(range(len(amounts)), key=lambda place: -(amounts[place] % coin))[:missing]:
        rounded[place] += coin
    return rounded


def _money(amount: int, currency: str) -> str:
    """With more than the currency's decimals only where it has more."""
    exact = (Decimal(amount) / MILLION).normalize()
    return f"{exact:,.{max(decimals_of(currency), len(f'{exact:f}'.partition('.')[2]))}f} {currency}"


def percent(share: Decimal) -> str:
    return f"{(100 * share).normalize():f}%"


def _count(number: int, unit: str) -> str:
    return f"{number:,} {unit}{'' if number == 1 else 's'}"


def _booked(sale: Sale) -> str:
    goals = [_count(n, unit) for n, unit in ((sale.impressions, "impression"), (sale.clicks, "click")) if n]
    dates = [f"{word} {day}" for word, day in (("from", sale.start), ("until", sale.end)) if day]
    return ", ".join([*goals, *([" ".join(dates)] if dates else [])])


def _delivered_and_price(line: Line, sale: Sale, charged: int) -> tuple[str, str]:
    price, impressions = _money(line.price, line.currency), _count(line.impressions, "impression")
    match line.model:
        case None:
            return impressions, "Free"
        case PriceModel.CPM:
            return impressions, f"{price} per thousand impressions"
        case PriceModel.CPI:
            return impressions, f"{price} per impression"
        case PriceModel.CPC:
            return _count(line.clicks, "click"), f"{price} per click"
        case PriceModel.CPA:
            orders = charged // line.price if line.price else line.verified_conversions
            return _count(orders, "order"), f"{price} per order"
        case PriceModel.CPS:
            sales = _money(max(0, line.order_value + line.refunded_value), line.currency)
            return f"{sales} of sales", f"{percent(Decimal(line.price) / MILLION)} of sales"
        case PriceModel.CPT:
            if sale.per == "day" and line.price and not charged % line.price:
                impressions = f"{_count(charged // line.price, 'day')}, {impressions}"
            return impressions, f"{price} per {sale.per or 'period'}"
        case PriceModel.FLAT:
            return impressions, f"{price} for the whole flight"


def _items(place: int, line: Line, sale: Sale) -> Iterator[tuple[Item, int]]:
    refunded = max(line.refunded, -line.spend)  # earlier releases kept only the balance
    name, charged = sale.name or line.campaign, line.spend + refunded
    item = Item(kind="charge", campaign=line.campaign, description=name, reference=sale.reference, line=place)
    if charged or line.impressions or not refunded:
        delivered, price = _delivered_and_price(line, sale, charged)
        yield replace(item, booked=_booked(sale), delivered=delivered, price=price), charged
    if refunded:
        yield replace(item, kind="refund", description=f"Refunded orders: {name}"), -refunded


def bill(
    currency: str,
    lines: Sequence[Line],
    credits: Sequence[Credit],
    advertiser: Advertiser,
    sales: Mapping[str, Sale],
    fees_before: Mapping[str, int],
) -> Bill:
    """Of the lines and credits in `currency`.

    A flat fee is rounded as a running total, from what earlier months billed of it (`fees_before`, by
    campaign), so that its statements add up to the fee.
    """
    coin, fees = coin_of(currency), dict(fees_before)
    entries: list[tuple[Item, int]] = []
    for place, line in enumerate(lines):
        if line.currency != currency:
            continue
        for item, amount in _items(place, line, sales.get(line.campaign, Sale())):
            if line.model is PriceModel.FLAT:
                before = fees.get(line.campaign, 0)
                fees[line.campaign] = before + amount
                amount = _coins(before + amount, coin) - _coins(before, coin)
            entries.append((item, amount))
    charges = _apportioned([amount for _, amount in entries], coin)
    entries = [(item, amount) for (item, _), amount in zip(entries, charges, strict=True)]
    for credit in (credit for credit in credits if credit.currency == currency):
        sale = sales.get(credit.campaign or "", Sale())
        about = f" on {sale.name or credit.campaign}" if credit.campaign else ""
        words = f"Credit{about}: {credit.reason}"
        item = Item(kind="credit", campaign=credit.campaign, description=words, reference=sale.reference)
        entries.append((item, -credit.amount))
    subtotal = sum(amount for _, amount in entries)
    commission = _coins(subtotal * advertiser.commission, coin)
    tax = _coins((subtotal - commission) * advertiser.tax, coin)
    items = [replace(item, amount=amount / MILLION) for item, amount in entries]
    sums = (amount / MILLION for amount in (subtotal, commission, tax, subtotal - commission + tax))
    return Bill(currency, decimals_of(currency), items, *sums)
