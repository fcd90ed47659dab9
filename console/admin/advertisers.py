"""Operations on advertisers. A user may name one by its id or by its current name."""

from collections import Counter

from msgspec import Struct

from console.admin.operation import Backend, Params, operation
from core.campaigns.advertisers import Directory
from storage.billing import advertiser_keys, advertisers
from storage.campaigns import rules
from storage.db.database import Connection


class AdvertiserParams(Params, frozen=True):
    advertiser: str


class ListedAdvertiser(Struct, frozen=True):
    id: str
    name: str
    address: str
    email: str | None
    commission: float
    tax: float
    campaigns: int  # in the rules


class AdvertiserKey(Struct, frozen=True):
    advertiser: str
    key: str


async def directory(backend: Backend) -> Directory:
    return await backend.read(advertisers.directory)


@operation("GET", "advertisers", key="advertisers")
async def listed(backend: Backend, params: Params) -> list[ListedAdvertiser]:
    """All advertisers, with past ones and those that only a campaign names."""

    def query(connection: Connection) -> list[ListedAdvertiser]:
        counts = Counter(campaign.advertiser for campaign in rules.latest(connection).rules.campaigns)
        return [
            ListedAdvertiser(
                a.id, a.title, a.address, a.email, float(a.commission), float(a.tax), counts[a.id]
            )
            for a in advertisers.directory(connection).all
        ]

    return await backend.read(query)


@operation("POST", "advertiser/key")
async def issue_key(backend: Backend, params: AdvertiserParams) -> AdvertiserKey:
    """Make the key with which an advertiser reports orders. It replaces their old one."""
    id = (await directory(backend)).find(params.advertiser).id
    return AdvertiserKey(id, await backend.write(lambda connection: advertiser_keys.issue(connection, id)))


async def has_key(backend: Backend, id: str) -> bool:
    return await backend.read(lambda connection: advertiser_keys.exists(connection, id))
