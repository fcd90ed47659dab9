"""Operations for editing one campaign at a time."""

from agents.runtime.calls import CatchUp, SaveCampaign
from console.admin.operation import Answer, Backend, Given, operation
from core.campaigns import changes
from core.campaigns.rules import Rules
from core.common.errors import UserError
from core.common.forms import Mistake
from storage.campaigns import rules
from storage.db.database import Connection


class Mistaken(UserError):
    def __init__(self, mistakes: list[Mistake]) -> None:
        super().__init__("\n".join([*map(str, mistakes), "Nothing was changed."]))
        self.mistakes = mistakes


class Overtaken(UserError):
    """Saving would undo someone else's change."""

    def __init__(self, version: int) -> None:
        super().__init__(
            f"Someone has changed this campaign meanwhile. Edit it again, from version {version}."
        )
        self.version = version


class Difference(Given, frozen=True):
    version: int
    since: int | None = None  # by default, the version before


def rules_at(connection: Connection, version: int) -> Rules:
    """Version 0 is the one before any."""
    if not 0 <= version <= rules.latest_number(connection):
        raise UserError(f"There is no version {version}. Run: smarttarget rules history")
    return rules.find(connection, version) or Rules()


@operation("POST", "rules/save")
async def save(backend: Backend, given: SaveCampaign) -> Answer:
    """Add or replace one campaign, unless someone has changed it since the version it was edited from."""
    result: Answer = await backend.ask("R", given)
    if "mistakes" in result:
        raise Mistaken([Mistake(tuple(place), problem) for place, problem in result["mistakes"]])
    if "conflict" in result:
        if not given.edited_from:
            raise Mistaken([Mistake(("id",), "another campaign has this id. Choose a new one.")])
        raise Overtaken(result["conflict"])
    result["warnings"] += await backend.tell("M", CatchUp())
    return result


@operation("GET", "rules/diff")
async def diff(backend: Backend, given: Difference) -> Answer:
    """What a version changed."""

    def query(connection: Connection) -> Answer:
        new = rules_at(connection, given.version)
        old = rules_at(connection, max(0, given.version - 1) if given.since is None else given.since)
        return {"changes": changes.summary(old, new), "diff": changes.diff(old, new)}

    return await backend.read(query)
