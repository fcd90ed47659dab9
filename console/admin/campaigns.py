"""Operations on rules, images and advertisers."""

import asyncio

import msgspec

from agents.runtime.calls import ApplyRules, Call, CatchUp, ImportOrders, PauseCampaign, RollBack
from console.admin.operation import Answer, Backend, Given, operation
from core.campaigns.changes import as_yaml
from core.campaigns.sizes import size_of_image
from core.common.errors import UserError
from core.common.forms import choices
from storage.billing import advertiser_keys, billing_terms
from storage.campaigns import images, rules


class SomeVersion(Given, frozen=True):
    version: int | None = None


class Image(Given, frozen=True):
    name: str
    data: bytes


class Advertiser(Given, frozen=True):
    advertiser: str


async def _change(backend: Backend, call: Call) -> Answer:
    result: Answer = await backend.ask("R", call)
    if not result["dry_run"]:
        result["warnings"] += await backend.tell("M", CatchUp())
    return result


@operation("POST", "rules/apply")
async def apply(backend: Backend, given: ApplyRules) -> Answer:
    """Merge a rules file into the current version, and answer once M serves it."""
    return await _change(backend, given)


@operation("POST", "rules/rollback")
async def rollback(backend: Backend, given: RollBack) -> Answer:
    """Make an earlier version's rules the newest. Spend and pauses stay."""
    return await _change(backend, given)


@operation("POST", "rules/pause")
async def pause(backend: Backend, given: PauseCampaign) -> Answer:
    """Pause or resume a campaign."""
    return await _change(backend, given)


@operation("GET", "rules")
async def show(backend: Backend, given: SomeVersion) -> Answer:
    """The current rules, or an earlier version's. `yaml` can be applied again."""
    number, found = await backend.read(rules.latest)
    if (wanted := given.version) not in (None, number):
        earlier = (
            await backend.read(lambda c: rules.find(c, wanted)) if wanted and 0 < wanted < number else None
        )
        if earlier is None or wanted is None:
            raise UserError(f"There is no version {wanted}. Run: smarttarget rules history")
        number, found = wanted, earlier
    targeting = {"policy": found.targeting.policy, "horizon": found.targeting.horizon}
    file = {
        "targeting": targeting | msgspec.to_builtins(found.targeting),
        "experiment": found.experiment,
        "campaigns": found.campaigns,
    }
    return {"version": number, **file, "paused": sorted(found.paused), "yaml": as_yaml(file)}


@operation("GET", "rules/history")
async def history(backend: Backend, given: Given) -> Answer:
    """Every version, and what it changed."""
    return {"versions": await backend.read(rules.history)}


@operation("POST", "images")
async def add_image(backend: Backend, given: Image) -> Answer:
    """Store an image for ads to use."""
    name, pixels = await asyncio.to_thread(images.add, backend.database, given.name, given.data)
    url = f"{backend.settings.server.public_url}/v1/images/{name}"
    return {"image": name, "size": str(size_of_image(pixels)), "url": url}


async def advertisers(backend: Backend) -> list[str]:
    """Past ones too."""
    return sorted({terms.advertiser for terms in (await backend.read(billing_terms.by_id)).values()})


async def require_advertiser(backend: Backend, name: str) -> None:
    known = await advertisers(backend)
    if name not in known:
        raise UserError(f"There is no advertiser {name!r}. {choices(name, known) if known else ''}")


@operation("POST", "advertiser/key")
async def advertiser_key(backend: Backend, given: Advertiser) -> Answer:
    """Make the key with which an advertiser reports orders. It replaces their old one."""
    await require_advertiser(backend, given.advertiser)
    key = await backend.write(lambda connection: advertiser_keys.issue(connection, given.advertiser))
    return {"advertiser": given.advertiser, "key": key}


@operation("POST", "conversions")
async def import_orders(backend: Backend, given: ImportOrders) -> Answer:
    """Bill the orders and refunds in a CSV file."""
    result: Answer = await backend.ask("C", given)
    return result
