"""What an agent can be asked. A call is repeated if its agent dies, so each must be safe to do twice."""

from datetime import date
from typing import Any

import msgspec

from core.campaigns.changes import Part
from core.common.forms import Mistake


class _Call(msgspec.Struct, frozen=True, kw_only=True, tag=True):
    pass


class CatchUp(_Call, frozen=True):
    """Any agent: do now all the work that is waiting, however little."""


class Pause(_Call, frozen=True):
    """Any agent: stop or resume work."""

    paused: bool


class Restart(_Call, frozen=True):
    """Any agent: exit, if still the process `pid`, for the supervisor to start another."""

    pid: int


class Renew(_Call, frozen=True):
    """W1: answer once every page has been tried since the given time."""

    since: float


class ImportChunk(_Call, frozen=True):
    """C: read the next piece of a file. Files come this way so that no raw log is ever stored."""

    upload: str  # random, the same for all of a file's pieces
    number: int  # from 0
    name: str
    data: bytes  # decompressed, and ending at a line's end unless it is the last
    last: bool
    modified_at: float  # dates a log that gives only times
    site: str | None = None  # whose log this is; by default, the first site's
    live: bool = False  # of a log that is being followed, whose pieces may be single lines
    names_site: bool = False  # as the totals of that log said before it was rotated


class ImportPages(_Call, frozen=True):
    """C: take in pages that can't be crawled."""

    lines: dict[int, bytes]  # JSON, by line number


class ImportOrders(_Call, frozen=True):
    """C: bill the orders and refunds in an advertiser's table."""

    name: str
    data: bytes
    columns: dict[str, str] = {}  # keys, by heading
    dry_run: bool = False


MAX_DEFLATED_BYTES = 23_000_000  # of one call's uploads; as text, that fills a request to the admin API


class Upload(msgspec.Struct, frozen=True):
    name: str
    deflated: bytes  # by zlib
    columns: dict[str, str] = {}  # keys, by heading


class ImportPanel(_Call, frozen=True):
    """C: replace the panel. With no `visits`, its members' own page views serve."""

    panel: Upload
    visits: Upload | None = None
    sites: Upload | None = None
    crawl: bool = False  # the sites that have no text
    simulated: bool = False
    dry_run: bool = False


class ClearPanel(_Call, frozen=True):
    """C: delete the panel."""


class PredictUsers(_Call, frozen=True):
    """D3: predict for the users in a file of visits, and store nothing."""

    visits: Upload
    sites: Upload | None = None


class ApplyRules(_Call, frozen=True):
    """R: merge a rules file into the current version."""

    name: str
    data: bytes
    dry_run: bool = False
    prune: bool = False
    columns: dict[str, str] = {}  # a spreadsheet's keys, by heading


class SaveRecord(_Call, frozen=True):
    """R: add or replace one campaign, or another part of the rules. The answer is a `SaveResult`."""

    written: dict[str, Any]  # as in a rules file
    edited_from: int = 0  # the version of the rules; 0 for a new record
    part: Part = "campaigns"


class RollBack(_Call, frozen=True):
    """R: make an earlier version's rules the newest."""

    version: int
    previewed_from: int | None = None  # the newest version at the time. Any later one stops the rollback


class PauseCampaign(_Call, frozen=True):
    """R: pause or resume a campaign."""

    campaign: str
    paused: bool


class Undo(_Call, frozen=True):
    """R: take back one version's change, and keep the later ones."""

    version: int
    dry_run: bool = False


class ArchiveCampaign(_Call, frozen=True):
    """R: take a campaign out of the rules, or bring it back as it was."""

    campaign: str
    archived: bool = True


class RemovePlacement(_Call, frozen=True):
    """R: take a placement out of the rules."""

    placement: str


class EndCampaign(_Call, frozen=True):
    """R: stop a campaign for good."""

    campaign: str


class LaunchCampaign(_Call, frozen=True):
    """R: put a draft live."""

    campaign: str
    previewed_from: int | None = None  # the version that was looked at. A later change to the draft stops it


class CopyCampaign(_Call, frozen=True):
    """R: make a draft for a campaign's next period, unless one is waiting."""

    campaign: str


class BookMakeGood(_Call, frozen=True):
    """R: book what an ended booking lacks, for free, unless that has been done."""

    campaign: str
    end: date | None = None


RuleChange = (
    LaunchCampaign
    | CopyCampaign
    | BookMakeGood
    | ApplyRules
    | SaveRecord
    | RollBack
    | Undo
    | PauseCampaign
    | ArchiveCampaign
    | EndCampaign
    | RemovePlacement
)


class RulesChanged(msgspec.Struct, frozen=True):
    warnings: list[str]
    version: int
    changes: dict[str, list[str]]
    dry_run: bool
    diff: str
    campaigns: int
    ads: int


SaveResult = RulesChanged | list[Mistake] | int  # the number of a newer version that it would overwrite


class Authored(_Call, frozen=True):
    """R: make a change in someone's name. The admin server adds the name, so no client can choose it."""

    author: str
    change: RuleChange


class Explain(_Call, frozen=True):
    """M: rank the ads for a page view that is not recorded."""

    url: str
    visitor: str | None = None
    title: str = ""
    search: str = ""
    placement: str = ""
    size: str = ""
    floor: float | None = None  # for a thousand, in place of each slot's own
    slot: int | None = None  # only this one of the page's slots, counted from 1
    country: str = ""
    region: str = ""
    city: str = ""
    device: str = "desktop"
    language: str = ""
    values: dict[str, str] = {}


class Forget(_Call, frozen=True):
    """M: erase a visitor."""

    key: int  # the keyed hash of their id


Call = (
    CatchUp
    | Pause
    | Restart
    | Renew
    | ImportChunk
    | ImportOrders
    | ImportPages
    | ImportPanel
    | ClearPanel
    | PredictUsers
    | ApplyRules
    | SaveRecord
    | RollBack
    | Undo
    | PauseCampaign
    | ArchiveCampaign
    | EndCampaign
    | RemovePlacement
    | LaunchCampaign
    | CopyCampaign
    | BookMakeGood
    | Authored
    | Explain
    | Forget
)


def may_be_stored(call: Call) -> bool:
    """Whether it may travel through the database. Raw logs, orders and people's ids never get there."""
    if isinstance(call, Explain):
        return not (call.visitor or call.search)
    return isinstance(call, CatchUp | Pause | Restart | Renew | ImportPages | ClearPanel | Authored | Forget)
