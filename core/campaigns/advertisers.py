"""Who is billed. Campaigns, the ledger, links and keys all name an advertiser by its id."""

from decimal import Decimal
from typing import Annotated

from msgspec import Meta

from core.campaigns.records import Name, Record, require
from core.common.mail_addresses import is_mail_address


class Advertiser(Record, frozen=True):
    id: Name
    name: Name | None = None  # for people; unlike the id, it can change
    address: Annotated[str, Meta(max_length=1000)] = ""
    email: Name | None = None
    weekly_report: bool = False
    commission: Decimal = Decimal(0)  # the agency's share, which comes off the bill
    tax: Decimal = Decimal(0)  # on what is left

    def __post_init__(self) -> None:
        for field, rate in (("commission", self.commission), ("tax", self.tax)):
            require(0 <= rate < 1, field, "it is a share of the bill. Write 15% as 0.15.")
            require(rate == round(rate, 6), field, "it is too fine. Use up to 6 decimals.")
        require(not self.email or is_mail_address(self.email), "email", "write one, like ads@shop.example")
        require(self.email or not self.weekly_report, "weekly_report", "it needs an `email` to go to.")

    @property
    def title(self) -> str:
        return self.name or self.id
