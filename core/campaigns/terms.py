"""The terms under which an ad is served. A token names its offer, so an event keeps the price it had."""

from enum import StrEnum

import msgspec

from core.common.events import Kind
from core.common.ids import ad_id, stable_id
from core.common.money import MILLION

DEFAULT_CURRENCY = "USD"


class PriceModel(StrEnum):
    CPM = "cpm"  # per thousand impressions
    CPI = "cpi"  # per impression
    CPC = "cpc"  # per click
    CPA = "cpa"  # per action: an order
    CPS = "cps"  # a share of an order's value
    CPT = "cpt"  # per day or month
    FLAT = "flat"  # for the whole flight


class BillingTerms(msgspec.Struct, frozen=True, kw_only=True):
    advertiser: str
    campaign: str
    name: str
    url: str
    model: PriceModel | None = None  # None is free
    price: int = 0
    tracks_conversions: bool = False
    currency: str = DEFAULT_CURRENCY  # of its price, and of the value of its orders
    goal: int = 0  # the impressions that a flat fee buys. With none, it buys time

    @property
    def id(self) -> int:
        fields = msgspec.structs.astuple(self)
        return stable_id("offer", *map(str, fields if self.goal else fields[:-1]))  # links in use name it

    @property
    def by_time(self) -> bool:
        """Whether it is charged for days, and not for events."""
        return self.model is PriceModel.CPT or (self.model is PriceModel.FLAT and not self.goal)

    @property
    def ad(self) -> int:
        return ad_id(self.campaign, self.name)

    def cost(self, kind: Kind, order_value: int = 0) -> int:
        match self.model, kind:
            case PriceModel.CPM, Kind.IMPRESSION:
                return self.price // 1000  # exact: the rules allow no finer price
            case PriceModel.FLAT, Kind.IMPRESSION if self.goal:
                return self.price // self.goal  # near enough to rank and plan by; the account makes it exact
            case (PriceModel.CPI, Kind.IMPRESSION) | (PriceModel.CPC, Kind.CLICK):
                return self.price
            case PriceModel.CPA, Kind.VERIFIED | Kind.CONFIRMED:
                return self.price
            case PriceModel.CPS, Kind.VERIFIED | Kind.CONFIRMED:
                return order_value * self.price // MILLION
        return 0


def unit_cost(terms: BillingTerms) -> int:
    """The least that a campaign must have left to be billed for one more event."""
    return max(1, *(terms.cost(kind) for kind in (Kind.IMPRESSION, Kind.CLICK, Kind.VERIFIED)))
