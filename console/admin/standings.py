"""Operations that tell how campaigns are doing."""

import asyncio
import time
from collections import Counter
from collections.abc import Iterable

from msgspec.structs import replace

from console.admin.operation import Answer, Backend, Given, operation
from core.billing.accounts import Account
from core.campaigns.limits import Limits
from core.campaigns.rules import Ad, Campaign, Rules
from core.common.errors import UserError
from core.common.ids import page_id
from core.common.money import MILLION
from core.content.document import ad_bag
from core.planning.cautions import cautions
from core.planning.progress import progress, state
from storage.billing import ledger
from storage.campaigns import rules
from storage.content import documents, pages
from storage.db.database import Connection
from storage.models.concepts import CONTENT
from storage.reporting import recent

SUITED_PAGES = 10


class OneCampaign(Given, frozen=True):
    campaign: str


class OneAd(OneCampaign, frozen=True):
    ad: str


class InCurrency(Given, frozen=True):
    currency: str | None = None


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


def _standings(connection: Connection, current: Rules, some: Iterable[Campaign], zone: str) -> list[Answer]:
    now, accounts = time.time(), ledger.load_accounts(connection)
    added = {id: v["made_at"] for v in rules.history(connection) for id in v["changes"].get("added", ())}

    def standing(campaign: Campaign) -> Answer:
        account = replace(accounts.get(campaign.id, Account()), limits=Limits.of(campaign, zone))
        schedule = campaign.schedule(zone)
        return {
            "id": campaign.id,
            "advertiser": campaign.advertiser,
            "pricing": campaign.pricing,
            "currency": campaign.currency,
            "ads": len(campaign.ads),
            "paused": campaign.id in current.paused,
            "state": state(campaign, schedule, account, now, paused=campaign.id in current.paused),
            "progress": progress(campaign, schedule, account, added.get(campaign.id, now), now),
            "impressions": account.impressions,
            "clicks": account.clicks,
            "ctr": account.clicks / account.impressions if account.impressions else None,
            "spend": account.spend / MILLION,
        }

    return [standing(campaign) for campaign in some]


@operation("GET", "campaigns")
async def campaigns(backend: Backend, given: Given) -> Answer:
    """Each campaign's state, what it has delivered in all, and its progress against its plan."""

    def query(connection: Connection) -> Answer:
        number, current = rules.latest(connection)
        found = _standings(connection, current, current.campaigns, backend.settings.billing.timezone)
        return {"version": number, "campaigns": found}

    return await backend.read(query)


@operation("GET", "campaign")
async def campaign(backend: Backend, given: OneCampaign) -> Answer:
    """One campaign's standing and rules, and what in them may not work as meant."""

    def query(connection: Connection) -> Answer:
        number, current = rules.latest(connection)
        found = find_campaign(current, given.campaign)
        [standing] = _standings(connection, current, [found], backend.settings.billing.timezone)
        warnings = list(cautions(found, backend.settings, time.time()))
        return standing | {"version": number, "rules": found, "warnings": warnings}

    return await backend.read(query)


@operation("GET", "campaign/pages")
async def suited_pages(backend: Backend, given: OneAd) -> Answer:
    """The clustered pages that are nearest to an ad in words and meaning, whatever its targeting."""

    def search() -> list[Answer]:
        published, settings = CONTENT.load(backend.database), backend.settings
        with backend.database.read() as connection:
            ad = find_ad(find_campaign(rules.latest(connection).rules, given.campaign), given.ad)
            if published is None:
                return []
            model, landing = published.value, page_id(settings.scope().landing_url(ad.url) or ad.url)
            document = documents.of_pages(connection, {landing}).get(landing)
            bag = ad_bag(ad.title, ad.text, ad.keywords, document, model.space.language, settings.content)
            fits = model.vectors.similarity(model.space.embed([bag]))[:, 0] * (model.pages != landing)
            best = {int(model.pages[row]): float(fits[row]) for row in (-fits).argsort()[:SUITED_PAGES]}
            urls = pages.urls_of(connection, best)
        return [{"url": urls[id], "similarity": fit} for id, fit in best.items() if fit > 0 and id in urls]

    return {"pages": await asyncio.to_thread(search)}


@operation("GET", "report/minutes")
async def last_hour(backend: Backend, given: InCurrency) -> Answer:
    """Delivery in each minute of the last hour, or of as much of it as the latest 50,000 events cover."""
    last = int(time.time() // 60)
    currency = given.currency or backend.settings.billing.currency
    first, minutes = await backend.read(lambda connection: recent.by_minute(connection, last - 59, currency))

    def row(minute: int) -> Answer:
        sums = minutes.get(minute, Counter())
        counts = {name: sums[name] for name in ("impressions", "clicks")}
        return {"began_at": minute * 60, **counts, "spend": sums["spend"] / MILLION}

    return {"currency": currency, "rows": [row(minute) for minute in range(first, last + 1)]}
