"""One call for ads, once it is known who and what it is about."""

import msgspec

from agents.monitor.requests import Client, MailRequest
from agents.monitor.tracking.live_visitors import LiveVisitor
from core.audience.prediction import NO_PREDICTION
from core.campaigns.macros import Reader
from core.targeting.eligibility import TargetingContext
from core.targeting.page_context import PageContext

NEWSLETTER = "(newsletter)"  # in reports, in place of a site


class DecideCall(msgspec.Struct, frozen=True):
    at: float
    context: PageContext
    client: Client
    live: LiveVisitor | None  # with consent; their caps hold on any page
    foreign_host: str = ""  # the page's, if it is on none of the sites
    partner_host: str = ""  # in its place, if the call asks for space that was bought there
    privacy: Reader = Reader()
    consents: bool = False  # GPC aside
    mail: MailRequest | None = None

    @property
    def site(self) -> str:
        """Under which its ads are counted."""
        if self.mail:
            return NEWSLETTER
        return self.partner_host or ("" if self.foreign_host else self.context.address.site)

    @property
    def is_audience(self) -> bool:
        """Whether its ads can count."""
        return not (self.client.bot or self.foreign_host)

    @property
    def followed(self) -> LiveVisitor | None:
        """The visitor, unless this page must stay out of their profile."""
        return None if self.context.sensitive else self.live

    @property
    def may_be_tracked(self) -> bool:
        """Whether third parties may hear of its ads."""
        return self.consents and self.is_audience and not (self.client.gpc or self.context.sensitive)

    @property
    def shared_page(self) -> str:
        """The address that an advertiser may be told."""
        return "" if self.context.sensitive or self.mail else self.context.address.url

    def targeting_context(self) -> TargetingContext:
        address, client, followed = self.context.address, self.client, self.followed
        return TargetingContext(
            url=address.url,
            sites=(address.site, address.host),
            note=self.context.note,
            title=self.context.title,
            search=self.context.search,
            facts=client.facts,
            prediction=followed.prediction if followed else NO_PREDICTION,
        )
