"""Operations for editing one campaign, or one other part of the rules, at a time."""

from msgspec import Struct, convert

from agents.runtime.calls import CatchUp, RulesChanged, SaveRecord, SaveResult
from console.admin.operation import Backend, Params, operation
from core.campaigns import changes
from core.campaigns.rules import Rules
from core.common.errors import UserError
from core.common.forms import Mistake
from storage.campaigns import rules
from storage.db.database import Connection


class InvalidRecord(UserError):
    def __init__(self, mistakes: list[Mistake]) -> None:
        super().__init__("\n".join([*map(str, mistakes), "Nothing was changed."]))
        self.mistakes = mistakes


class EditConflict(UserError):
    """Saving would undo someone else's change."""

    def __init__(self, version: int) -> None:
        super().__init__(f"Someone has changed this meanwhile. Edit it again, from version {version}.")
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


def ids_ever_used(connection: Connection) -> set[str]:
    """An archived campaign's id still names its account."""
    return {*rules.last_times(connection, "added"), *(c.id for c in rules.latest(connection).rules.campaigns)}


@operation("POST", "rules/save")
async def save(backend: Backend, params: SaveRecord) -> RulesChanged:
    """Add or replace one campaign or other `part`, unless someone has changed it since `edited_from`."""
    result: SaveResult = convert(await backend.ask("R", params), SaveResult)
    if isinstance(result, list):
        raise InvalidRecord(result)
    if isinstance(result, int):
        if not params.edited_from and params.part in changes.LISTS:
            taken = f"another {params.part[:-1]} has this id. Choose a new one."
            raise InvalidRecord([Mistake(("id",), taken)])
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
