"""Who is billed. Campaigns, the ledger, links and keys all name an advertiser by its id."""

from collections import defaultdict
from collections.abc import Iterable
from decimal import Decimal
from typing import Annotated

from msgspec import Meta

from core.campaigns.records import Name, Record, require
from core.common.errors import UserError
from core.common.forms import choices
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


class Directory:
    """Advertisers by id and by name."""

    def __init__(self, listed: Iterable[Advertiser], unlisted: Iterable[str] = ()) -> None:
        self._by_id = {id: Advertiser(id=id) for id in unlisted} | {each.id: each for each in listed}
        self._by_name = defaultdict(list)
        for each in self._by_id.values():
            self._by_name[each.title].append(each)

    @property
    def all(self) -> list[Advertiser]:
        return sorted(self._by_id.values(), key=lambda each: (each.title.casefold(), each.id))

    def title(self, id: str) -> str:
        return self._by_id[id].title if id in self._by_id else id

    def get(self, text: str) -> Advertiser | None:
        """The one with this id, or else with this name."""
        named = [self._by_id[text]] if text in self._by_id else self._by_name.get(text, [])
        if len(named) > 1:
            ids = " and ".join(sorted(repr(each.id) for each in named))
            raise UserError(f"The advertisers {ids} share the name {text!r}. Give the id of one.")
        return named[0] if named else None

    def find(self, text: str) -> Advertiser:
        if found := self.get(text):
            return found
        known = sorted(self._by_name)
        raise UserError(f"There is no advertiser {text!r}. {choices(text, known) if known else ''}")
