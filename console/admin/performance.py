"""Operations that tell how campaigns are doing."""

import time
from collections import Counter
from collections.abc import Iterable, Mapping
from datetime import date
from zoneinfo import ZoneInfo

from msgspec import Struct
from msgspec.structs import asdict, replace

from console.admin import plan, reports
from console.admin.operation import Backend, Params, operation
from core.billing.accounts import Account
from core.campaigns.advertisers import Directory
from core.campaigns.limits import Limits
from core.campaigns.rules import Ad, Campaign, Pricing, Rules
from core.common.errors import UserError
from core.common.money import MILLION
from core.planning.cautions import cautions
from core.planning.outlook import Outlook
from core.planning.progress import Progress, State, Step, course, progress, progress_of_booking, state
from storage.billing import ledger
from storage.campaigns import rules
from storage.db.database import Connection
from storage.reporting import recent, rollups


class OneCampaign(Params, frozen=True):
    campaign: str


class OneAd(OneCampaign, frozen=True):
    ad: str


class InCurrency(Params, frozen=True):
    currency: str | None = None


class CampaignStatus(Struct, frozen=True):
    id: str
    name: str | None
    advertiser: str  # the id
    advertiser_name: str
    reference: str | None
    pricing: Pricing | None
    currency: str | None
    ads: int
    draft: bool
    paused: bool
    ended: bool  # for good, and not just by its dates
    state: State
    progress: Progress | None
    outlook: Outlook | None  # of a booking
    impressions: int
    clicks: int
    ctr: float | None
    spend: float


class CampaignList(Struct, frozen=True):
    version: int
    campaigns: list[CampaignStatus]


class CampaignDetail(CampaignStatus, frozen=True):
    version: int
    rules: Campaign
    warnings: list[str]


class Minute(Struct, frozen=True):
    began_at: int
    impressions: int
    clicks: int
    spend: float


class Minutes(Struct, frozen=True):
    currency: str
    rows: list[Minute]


def find_campaign(among: Rules, id: str) -> Campaign:
    for campaign in among.campaigns:
        if campaign.id == id:
            return campaign
    raise UserError(f"There is no campaign {id!r}. If it was archived, the rules' history has it.")


def find_ad(campaign: Campaign, id: str) -> Ad:
    for ad in campaign.ads:
        if ad.id == id:
            return ad
    raise UserError(f"The campaign {campaign.id!r} has no ad {id!r}.")


async def _outlooks(backend: Backend) -> dict[str, Outlook]:
    return {each.id: each for each in (await plan.latest(backend, Params())).campaigns}


def _statuses(
    connection: Connection,
    current: Rules,
    some: Iterable[Campaign],
    outlooks: Mapping[str, Outlook],
    zone: str,
) -> list[CampaignStatus]:
    now, accounts = time.time(), ledger.load_accounts(connection)
    added, names = rules.last_times(connection, "added"), Directory(current.advertisers)

    def summary(campaign: Campaign) -> CampaignStatus:
        account = replace(accounts.get(campaign.id, Account()), limits=Limits.of(campaign, zone))
        schedule, outlook = (
            campaign.schedule(zone),
            outlooks.get(campaign.id) if campaign.is_booking and not campaign.draft else None,
        )
        return CampaignStatus(
            id=campaign.id,
            name=campaign.name,
            advertiser=campaign.advertiser,
            advertiser_name=names.title(campaign.advertiser),
            reference=campaign.reference,
            pricing=campaign.pricing,
            currency=campaign.currency,
            ads=len(campaign.ads),
            draft=campaign.draft,
            paused=current.stopped_by(campaign.id) == "paused",
            ended=campaign.id in current.ended,
            state="ended"
            if campaign.id in current.ended
            else state(campaign, schedule, account, now, paused=campaign.id in current.paused),
            progress=None
            if campaign.draft
            else progress_of_booking(outlook)
            if outlook
            else progress(campaign, schedule, account, added.get(campaign.id, now), now),
            outlook=outlook,
            impressions=account.impressions,
            clicks=account.clicks,
            ctr=account.clicks / account.impressions if account.impressions else None,
            spend=account.spend / MILLION,
        )

    return [summary(campaign) for campaign in some]


@operation("GET", "campaigns")
async def campaigns(backend: Backend, params: Params) -> CampaignList:
    """Each campaign's state, what it has delivered in all, and its progress against its plan."""
    outlooks = await _outlooks(backend)

    def query(connection: Connection) -> CampaignList:
        number, current = rules.latest(connection)
        found = _statuses(connection, current, current.campaigns, outlooks, backend.settings.billing.timezone)
        return CampaignList(number, found)

    return await backend.read(query)


@operation("GET", "campaign")
async def campaign(backend: Backend, params: OneCampaign) -> CampaignDetail:
    """One campaign's status and rules, and what in them may not work as meant."""
    outlooks = await _outlooks(backend)

    def query(connection: Connection) -> CampaignDetail:
        number, current = rules.latest(connection)
        found = find_campaign(current, params.campaign)
        [summary] = _statuses(connection, current, [found], outlooks, backend.settings.billing.timezone)
        warnings = list(cautions(found, backend.settings, time.time()))
        return CampaignDetail(**asdict(summary), version=number, rules=found, warnings=warnings)

    return await backend.read(query)


@operation("GET", "campaign/course", key="days")
async def booking_course(backend: Backend, params: OneCampaign) -> list[Step]:
    """A booking's impressions in all by each day: delivered, at an even pace, and expected."""
    await reports.events_waiting(backend)
    outlook, zone = (await _outlooks(backend)).get(params.campaign), backend.settings.billing.timezone

    def query(connection: Connection) -> list[Step]:
        found, now = find_campaign(rules.latest(connection).rules, params.campaign), time.time()
        if not (outlook and found.is_booking):
            return []
        totals = rollups.totals(connection, ["day"], only={"campaign": found.id})
        by_day = {date.fromisoformat(day): sums["impressions"] for (day,), sums in totals.items()}
        added_at = rules.last_times(connection, "added").get(found.id, now)
        return course(outlook, found.schedule(zone), by_day, added_at, now, ZoneInfo(zone))

    return await backend.read(query)


@operation("GET", "report/minutes")
async def last_hour(backend: Backend, params: InCurrency) -> Minutes:
    """Delivery in each minute of the last hour, or of as much of it as the latest 50,000 events cover."""
    last = int(time.time() // 60)
    currency = params.currency or backend.settings.billing.currency
    first, minutes = await backend.read(lambda connection: recent.by_minute(connection, last - 59, currency))

    def row(minute: int) -> Minute:
        sums = minutes.get(minute, Counter())
        return Minute(minute * 60, sums["impressions"], sums["clicks"], sums["spend"] / MILLION)

    return Minutes(currency, [row(minute) for minute in range(first, last + 1)])
