"""The words that go beside the ids in a report."""

from collections.abc import Iterable, Mapping
from functools import cached_property

from core.campaigns.rules import Ad, Campaign, Rules
from storage.campaigns import rules
from storage.db.database import Connection
from storage.reporting import labels

NAMED = ("advertiser", "campaign", "ad", "placement", "topic", "pattern")


class Names:
    """For one `advertiser`, it knows only their own campaigns, whoever else has had the same id."""

    def __init__(self, connection: Connection, advertiser: str | None = None) -> None:
        self._connection, self._advertiser = connection, advertiser
        self._archived: dict[str, Campaign | None] = {}

    @cached_property
    def rules(self) -> Rules:
        return rules.latest(self._connection).rules

    @cached_property
    def _current(self) -> dict[str, Campaign]:
        return {campaign.id: campaign for campaign in self.rules.campaigns}

    @cached_property
    def _advertisers(self) -> dict[str, str | None]:
        return {each.id: each.name for each in self.rules.advertisers}

    @cached_property
    def _placements(self) -> dict[str, str | None]:
        return {each.id.lower(): each.name for each in self.rules.placements}

    @cached_property
    def _topics(self) -> dict[str, str]:
        return self.rules.topic_words | labels.of(self._connection, "topic")

    @cached_property
    def _patterns(self) -> dict[str, str]:
        return labels.of(self._connection, "pattern")

    def look_up(self, campaigns: Iterable[str]) -> None:
        """Finding archived ones is quicker all at once."""
        if missing := [id for id in campaigns if id not in self._current and id not in self._archived]:
            self._archived |= dict.fromkeys(missing) | rules.last_archived(self._connection, missing)

    def campaign(self, id: str) -> Campaign | None:
        self.look_up([id])
        found = self._current.get(id) or self._archived[id]
        if found and self._advertiser and (found.advertiser != self._advertiser or found.draft):
            return None
        return found

    def ad(self, campaign: str, id: str) -> Ad | None:
        found = self.campaign(campaign)
        return next((ad for ad in found.ads if ad.id == id), None) if found else None

    def _name(self, kind: str, group: Mapping[str, str]) -> str | None:
        id = group[kind]
        match kind:
            case "advertiser":
                return self._advertisers.get(id)
            case "campaign":
                return found.name if (found := self.campaign(id)) else None
            case "ad":
                return ad.title if (ad := self.ad(group["campaign"], id)) else None
            case "placement":
                return self._placements.get(id.lower())
        return (self._topics if kind == "topic" else self._patterns).get(id)

    def of(self, group: Mapping[str, str]) -> dict[str, str | None]:
        return {f"{kind}_name": self._name(kind, group) for kind in group if kind in NAMED}
