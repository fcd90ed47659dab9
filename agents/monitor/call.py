"""One call for ads, once it is known who and what it is about."""

import msgspec

from agents.monitor.live_visitors import LiveVisitor
from agents.monitor.requests import Sender
from core.audience.prediction import NO_PREDICTION
from core.delivery.eligibility import Occasion
from core.targeting.context import PageContext


class AdCall(msgspec.Struct, frozen=True):
    at: float
    context: PageContext
    sender: Sender
    live: LiveVisitor | None  # with consent; their caps hold on any page
    foreign_host: str = ""  # the page's, if it is on none of the sites

    @property
    def is_audience(self) -> bool:
        """Whether its ads can count."""
        return not (self.sender.bot or self.foreign_host)

    @property
    def followed(self) -> LiveVisitor | None:
        """The visitor, unless this page must stay out of their profile."""
        return None if self.context.sensitive else self.live

    def occasion(self) -> Occasion:
        address, sender, followed = self.context.address, self.sender, self.followed
        return Occasion(
            url=address.url,
            sites=(address.site, address.host),
            note=self.context.note,
            title=self.context.title,
            search=self.context.search,
            device=sender.device,
            language=sender.language,
            country=sender.country,
            prediction=followed.prediction if followed else NO_PREDICTION,
        )
