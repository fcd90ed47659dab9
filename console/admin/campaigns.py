"""Operations on rules, images and orders."""

import asyncio
from collections.abc import Callable
from typing import Any

from msgspec import Struct, convert, to_builtins
from msgspec.structs import asdict

from agents.integrator.orders import OrdersImported
from agents.runtime.calls import (
    ApplyRules,
    ArchiveCampaign,
    BookMakeGood,
    CatchUp,
    CopyCampaign,
    EndCampaign,
    ImportOrders,
    LaunchCampaign,
    PauseCampaign,
    RemovePlacement,
    RollBack,
    RuleChange,
    RulesChanged,
    Undo,
)
from console.admin.operation import Backend, Params, operation
from core.campaigns.advertisers import Advertiser
from core.campaigns.changes import LISTS, as_yaml
from core.campaigns.placements import Placement
from core.campaigns.rules import Campaign, Experiment, Rules
from core.campaigns.sizes import size_of_image
from core.common.errors import UserError
from storage.campaigns import images, rules
from storage.db.database import Connection
from storage.db.home_copies import keep_pauses


class VersionParams(Params, frozen=True):
    version: int | None = None


class Image(Params, frozen=True):
    name: str
    data: bytes


class RulesVersion(Struct, frozen=True):
    version: int
    targeting: dict[str, Any]
    experiment: Experiment
    advertisers: tuple[Advertiser, ...]
    placements: tuple[Placement, ...]
    campaigns: tuple[Campaign, ...]
    paused: list[str]
    ended: list[str]
    yaml: str


class HistoryEntry(Struct, frozen=True):
    version: int
    made_at: float
    author: str
    action: str
    changes: dict[str, list[str]]


class Sequel(RulesChanged, frozen=True):
    campaign: str  # the one that was made, now or earlier


class ArchivedCampaign(Struct, frozen=True):
    id: str
    archived_at: float


class StoredImage(Struct, frozen=True):
    image: str
    size: str
    url: str


async def _change(backend: Backend, call: RuleChange) -> RulesChanged:
    if isinstance(call, ApplyRules | LaunchCampaign | BookMakeGood):  # its warnings go by the latest traffic
        await backend.freshen("M", "P1")
    result = convert(await backend.ask("R", call), RulesChanged)
    if not result.dry_run:
        result.warnings.extend(await backend.tell("M", CatchUp()))
        await backend.copy_to_home(keep_pauses)
    return result


@operation("POST", "rules/apply")
async def apply(backend: Backend, params: ApplyRules) -> RulesChanged:
    """Merge a rules file into the current version, and answer once M serves it."""
    return await _change(backend, params)


@operation("POST", "rules/rollback")
async def rollback(backend: Backend, params: RollBack) -> RulesChanged:
    """Make an earlier version's rules the newest. Spend, pauses and ends stay."""
    return await _change(backend, params)


@operation("POST", "rules/pause")
async def pause(backend: Backend, params: PauseCampaign) -> RulesChanged:
    """Pause or resume a campaign."""
    return await _change(backend, params)


@operation("POST", "rules/undo")
async def undo(backend: Backend, params: Undo) -> RulesChanged:
    """Take back one version's change, unless a later version has changed the same key."""
    return await _change(backend, params)


@operation("POST", "rules/end")
async def end(backend: Backend, params: EndCampaign) -> RulesChanged:
    """Stop a campaign for good."""
    return await _change(backend, params)


@operation("POST", "rules/archive")
async def archive(backend: Backend, params: ArchiveCampaign) -> RulesChanged:
    """Take a campaign out of the rules, or bring it back as it was."""
    return await _change(backend, params)


@operation("POST", "rules/remove-placement")
async def remove_placement(backend: Backend, params: RemovePlacement) -> RulesChanged:
    """Take a placement's name, sizes, floor and cost out of the rules. Its reports and what is owed stay."""
    return await _change(backend, params)


@operation("POST", "rules/launch")
async def launch(backend: Backend, params: LaunchCampaign) -> RulesChanged:
    """Put a draft live."""
    return await _change(backend, params)


async def _sequel(backend: Backend, call: RuleChange, is_it: Callable[[Campaign], bool]) -> Sequel:
    result = await _change(backend, call)
    made = await backend.read(lambda connection: rules.find(connection, result.version) or Rules())
    return Sequel(**asdict(result), campaign=next(filter(is_it, made.campaigns)).id)


@operation("POST", "rules/copy")
async def copy(backend: Backend, params: CopyCampaign) -> Sequel:
    """Make a draft for a campaign's next period, or name the one that is waiting."""
    return await _sequel(backend, params, lambda each: each.draft and each.renewal_of == params.campaign)


@operation("POST", "rules/make-good")
async def make_good(backend: Backend, params: BookMakeGood) -> Sequel:
    """Book what an ended booking lacks, for free, or name the make-good that it has."""
    return await _sequel(backend, params, lambda each: each.make_good_for == params.campaign)


@operation("GET", "rules/archived", key="campaigns")
async def archived(backend: Backend, params: Params) -> list[ArchivedCampaign]:
    """The campaigns that can be brought back, the last to be archived first."""

    def query(connection: Connection) -> list[ArchivedCampaign]:
        current = {campaign.id for campaign in rules.latest(connection).rules.campaigns}
        times = rules.last_times(connection, "archived")
        ids = sorted(times.keys() - current, key=lambda id: (-times[id], id))
        return [ArchivedCampaign(id, times[id]) for id in ids]

    return await backend.read(query)


@operation("GET", "rules")
async def show(backend: Backend, params: VersionParams) -> RulesVersion:
    """The current rules, or an earlier version's. `yaml` can be applied again."""
    number, found = await backend.read(rules.latest)
    if (wanted := params.version) is not None and wanted != number:
        earlier = await backend.read(lambda c: rules.find(c, wanted)) if 0 < wanted < number else None
        if earlier is None:
            raise UserError(f"There is no version {wanted}. Run: smarttarget rules history")
        number, found = wanted, earlier
    policy = found.targeting
    targeting = {"policy": policy.policy, "horizon": policy.horizon} | to_builtins(policy)
    lists = {part: getattr(found, part) for part in LISTS if getattr(found, part) or part == "campaigns"}
    yaml = as_yaml({"targeting": targeting, "experiment": found.experiment} | lists)
    paused, ended = sorted(found.paused - found.ended), sorted(found.ended)
    records = found.advertisers, found.placements, found.campaigns
    return RulesVersion(number, targeting, found.experiment, *records, paused, ended, yaml)


@operation("GET", "rules/history", key="versions")
async def history(backend: Backend, params: Params) -> list[HistoryEntry]:
    """Every version, and what it changed."""
    return [HistoryEntry(**row) for row in await backend.read(rules.history)]


@operation("POST", "images")
async def add_image(backend: Backend, params: Image) -> StoredImage:
    """Store an image for ads to use."""
    name, pixels = await asyncio.to_thread(images.add, backend.database, params.name, params.data)
    url = f"{backend.settings.server.public_url}/v1/images/{name}"
    return StoredImage(name, str(size_of_image(pixels)), url)


@operation("POST", "conversions")
async def import_orders(backend: Backend, params: ImportOrders) -> OrdersImported:
    """Bill the orders and refunds in a CSV file or a workbook."""
    return convert(await backend.ask("C", params), OrdersImported)
