"""Closing the months that have ended, and undoing what a clock that ran ahead did to them.

Nothing tells a clock that has jumped ahead from a daemon that was off for a long time, until the clock comes
back. So a month closes as soon as the clock says that it has ended, and that closing becomes final once the
daemon has run for some hours more. Until then it is undone if the clock returns to where it had left off.
"""

from datetime import date
from typing import NamedTuple
from zoneinfo import ZoneInfo

from sqlalchemy import Connection, func, select

from core.billing.statements import Particulars
from core.campaigns.schedule import midnight
from core.common.settings import BillingSettings
from storage.billing import ledger, particulars
from storage.billing.ledger import closed_months, month_after, month_at, open_month
from storage.campaigns.rules import rule_versions
from storage.events.ad_events import ad_events

FINAL_AFTER_S = 6 * 3600  # of running, by the monotonic clock
FAR_AHEAD_S = 3 * 86_400  # more than any change of time zone, or any clock that is merely inexact

_SLACK_S = 600  # between the clocks of nodes
_MOST_HOURS_AHEAD = 24  # with events in more hours than this, it is today's clock that is suspect

_closed = closed_months.c


class Closing(NamedTuple):
    month: str
    terms: dict[str, str]
    closed_at: float | None  # None if an earlier release closed it
    final: bool

    def is_early(self, now: float) -> bool:
        """Whether it was made by a clock that was far ahead of this one, in a month that has not ended."""
        ends_at = _start_of(month_after(self.month), self.terms["timezone"])
        return not self.final and now < ends_at and (self.closed_at or ends_at) > now + FAR_AHEAD_S


def _start_of(month: str, timezone: str) -> float:
    return midnight(date.fromisoformat(f"{month}-01"), ZoneInfo(timezone))


def closings(connection: Connection) -> dict[str, Closing]:
    rows = connection.execute(select(closed_months).order_by(_closed.month))
    return {row.month: Closing(*row) for row in rows}


def has_come_back(connection: Connection, now: float, timezone: str) -> bool:
    """A clock that has come back carries on from where it was. One that has fallen behind lands before the
    site began, or at a time after which much else is on record."""
    began_at = connection.scalar(select(func.min(rule_versions.c.at)))
    if began_at is None or now < began_at - _SLACK_S:
        return False
    if any(each.final for month, each in closings(connection).items() if month >= month_at(now, timezone)):
        return False
    ends_at = _start_of(month_after(month_at(now, timezone)), timezone)
    hours = set()
    for column in (rule_versions.c.at, ad_events.c.stored_at):
        later = select(column).where(column > now + _SLACK_S).execution_options(yield_per=1000)
        with connection.execute(later) as rows:
            for (at,) in rows:
                hours.add(at // 3600)
                if at < ends_at or len(hours) > _MOST_HOURS_AHEAD:
                    return False
    return True


def _ran_ahead(connection: Connection, now: float, timezone: str) -> bool:
    """Whether a month was closed or billed at a time that has yet to come."""
    this_month = month_at(now, timezone)
    ahead = [closing for month, closing in closings(connection).items() if month >= this_month]
    last_billed = max(ledger.billed_months(connection), default=this_month)
    return (
        any(closing.is_early(now) for closing in ahead)
        or (
            last_billed > open_month(connection, now, timezone)
            and _start_of(last_billed, timezone) > now + FAR_AHEAD_S
        )
    ) and has_come_back(connection, now, timezone)


def _undo_running_ahead(connection: Connection, now: float, timezone: str) -> None:
    for closing in reversed(closings(connection).values()):
        if not closing.is_early(now):
            break
        connection.execute(closed_months.delete().where(_closed.month == closing.month))
        particulars.store(connection, closing.month, None)
    ledger.move_later_lines(connection, to=open_month(connection, now, timezone))


def _ended(connection: Connection, now: float, timezone: str) -> list[str]:
    last = connection.scalar(select(func.max(_closed.month))) or ""
    current = open_month(connection, now, timezone)
    return [month for month in ledger.billed_months(connection) if last < month < current]


def are_due(connection: Connection, now: float, timezone: str) -> bool:
    """Whether `settle` has anything to do. This needs no write lock."""
    return bool(_ended(connection, now, timezone)) or _ran_ahead(connection, now, timezone)


def settle(connection: Connection, now: float, billing: BillingSettings) -> None:
    """Leave closed just the months that have ended, with nothing billed beyond the open one."""
    if _ran_ahead(connection, now, billing.timezone):
        _undo_running_ahead(connection, now, billing.timezone)
    terms = {"currency": billing.currency, "timezone": billing.timezone}
    for month in _ended(connection, now, billing.timezone):
        connection.execute(closed_months.insert().values(Closing(month, terms, now, False)._asdict()))
        particulars.store(connection, month, particulars_at_end(connection, month, billing.timezone))


def particulars_at_end(connection: Connection, month: str, timezone: str) -> Particulars:
    """A change to the rules after midnight is too late for a month, even if it has yet to be closed."""
    return particulars.gather(connection, month, _start_of(month_after(month), timezone))


def make_final(connection: Connection, month: str) -> None:
    connection.execute(closed_months.update().where(_closed.month == month).values(final=True))
