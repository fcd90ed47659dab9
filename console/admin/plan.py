"""How each booking stands against its goal."""

import asyncio
import time
from collections.abc import Iterable, Iterator

from console.admin.operation import Backend, Params, operation
from core.billing.accounts import Account
from core.planning.demand import IMPRESSIONS
from core.planning.outlook import Outlook, Outlooks
from core.planning.progress import brought_up_to_date, most_urgent_first
from core.ranking.plan import NO_PLAN
from storage.billing import ledger
from storage.db.database import Database
from storage.models.plan import OUTLOOKS, PLAN

_NAMED_IN_BRIEF = 5


def _standing(database: Database, now: float) -> Outlooks:
    published = OUTLOOKS.load(database)
    if not (published and (bookings := published.value.campaigns)):
        return published.value if published else Outlooks(now)
    plan = held.value if (held := PLAN.load(database)) else NO_PLAN
    lines = zip(plan.campaigns, plan.lines.at(now).tolist(), plan.lines.measures.tolist(), strict=True)
    due = {id: amount for id, amount, measure in lines if measure == IMPRESSIONS}
    with database.read() as connection:
        accounts = ledger.load_accounts(connection, [each.id for each in bookings])
    current = (
        brought_up_to_date(each, accounts.get(each.id, Account()).impressions, due.get(each.id))
        for each in bookings
    )
    return Outlooks(published.value.made_at, sorted(current, key=most_urgent_first))


def alerts(bookings: Iterable[Outlook]) -> Iterator[tuple[str, str]]:
    """Each booking that is short, with what to say of it."""
    for each in bookings:
        if each.state == "short":
            ending = f"at about {each.expected:,} of its {each.goal:,} impressions"
            yield each.id, f"{each.id} will fall short, {ending}. {each.cause}"
        elif each.state == "ended_short":
            yield (
                each.id,
                f"{each.id} is owed a make-good. {each.cause} {each.remedy} Archive it once settled.",
            )


def alerts_in_brief(bookings: Iterable[Outlook]) -> list[str]:
    texts = [text for _, text in alerts(bookings)]
    if len(texts) <= _NAMED_IN_BRIEF + 1:
        return texts
    rest = f"{len(texts) - _NAMED_IN_BRIEF:,} more bookings are short. Run: smarttarget plan"
    return [*texts[:_NAMED_IN_BRIEF], rest]


@operation("GET", "plan")
async def latest(backend: Backend, params: Params) -> Outlooks:
    """Each booking's outlook by Agent R's latest plan, with its delivery so far. Short ones come first."""
    return await asyncio.to_thread(_standing, backend.database, time.time())


@operation("POST", "plan", changes=False)
async def plan_now(backend: Backend, params: Params) -> Outlooks:
    """Have Agent R plan now, and say how each booking stands."""
    await backend.freshen("M", "P1")
    await backend.catch_up("R")
    await backend.freshen("M")
    return await latest(backend, params)
