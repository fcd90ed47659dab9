"""Operations for editing one campaign at a time."""

from msgspec import Struct, convert

from agents.runtime.calls import CatchUp, RulesChanged, SaveCampaign, SaveResult
from console.admin.operation import Backend, Params, operation
from core.campaigns import changes
from core.campaigns.rules import Rules
from core.common.errors import UserError
from core.common.forms import Mistake
from storage.campaigns import rules
from storage.db.database import Connection


class InvalidCampaign(UserError):
    def __init__(self, mistakes: list[Mistake]) -> None:
        super().__init__("\n".join([*map(str, mistakes), "Nothing was changed."]))
        self.mistakes = mistakes


class EditConflict(UserError):
    """Saving would undo someone else's change."""

    def __init__(self, version: int) -> None:
        super().__init__(
            f"Someone has changed this campaign meanwhile. Edit it again, from version {version}."
        )
        self.version = version


class DiffParams(Params, frozen=True):
    version: int
    since: int | None = None  # by default, the version before


class RulesDiff(Struct, frozen=True):
    changes: dict[str, list[str]]
    diff: str


def rules_at(connection: Connection, version: int) -> Rules:
    """Version 0 is the one before any."""
    if not 0 <= version <= rules.latest_number(connection):
        raise UserError(f"There is no version {version}. Run: smarttarget rules history")
    return rules.find(connection, version) or Rules()


@operation("POST", "rules/save")
async def save(backend: Backend, params: SaveCampaign) -> RulesChanged:
    """Add or replace one campaign, unless someone has changed it since the version it was edited from."""
    result: SaveResult = convert(await backend.ask("R", params), SaveResult)
    if isinstance(result, list):
        raise InvalidCampaign(result)
    if isinstance(result, int):
        if not params.edited_from:
            raise InvalidCampaign([Mistake(("id",), "another campaign has this id. Choose a new one.")])
        raise EditConflict(result)
    result.warnings.extend(await backend.tell("M", CatchUp()))
    return result


@operation("GET", "rules/diff")
async def diff(backend: Backend, params: DiffParams) -> RulesDiff:
    """What a version changed."""

    def query(connection: Connection) -> RulesDiff:
        new = rules_at(connection, params.version)
        old = rules_at(connection, max(0, params.version - 1) if params.since is None else params.since)
        return RulesDiff(changes.summary(old, new), changes.diff(old, new))

    return await backend.read(query)
