"""The steps of a campaign's life that need more than an edit: going live, a renewal and a make-good."""

from datetime import date

from msgspec.structs import replace

from agents.runtime.calls import BookMakeGood, CopyCampaign, LaunchCampaign
from core.billing.accounts import Account
from core.campaigns import sequels
from core.campaigns.rules import Campaign, Rules
from core.campaigns.schedule import day_at
from core.common.errors import UserError
from storage.billing import ledger
from storage.campaigns import rules
from storage.db.database import Connection

Step = LaunchCampaign | CopyCampaign | BookMakeGood


def _launched(
    connection: Connection, call: LaunchCampaign, draft: Campaign, timezone: str, now: float
) -> Campaign:
    if not draft.draft:
        return draft
    if call.previewed_from is not None:
        number = min(max(call.previewed_from, 0), rules.latest_number(connection))
        if draft not in (rules.find(connection, number) or Rules()).campaigns:
            raise UserError(f"Someone has changed {draft.id} since you looked at it. It is still a draft.")
    if not draft.ads:
        raise UserError(f"The draft {draft.id} has no ads. Add one before it goes live.")
    if draft.schedule(timezone).next_run(now) is None:
        raise UserError(f"The dates of {draft.id} are over. Give it a later last day before it goes live.")
    return replace(draft, draft=False)


def _missing(connection: Connection, booking: Campaign, *, is_over: bool) -> int:
    if booking.draft or not booking.is_booking:
        raise UserError(f"{booking.id} is not a guaranteed booking that has run, so nothing is owed.")
    if not is_over:
        raise UserError(f"{booking.id} has not ended, so its shortfall isn't known. Wait, or end it now.")
    delivered = ledger.load_accounts(connection, [booking.id]).get(booking.id, Account()).impressions
    if (missing := (booking.goal.impressions or 0) - delivered) <= 0:
        raise UserError(f"{booking.id} was delivered in full, so nothing is owed.")
    return missing


def _check_end(end: date | None, today: date) -> None:
    if end and not (today <= end and end.year < 3000):
        raise UserError(f"A make-good can't end on {end}. Give a day from {today} on.")


def after(
    connection: Connection, step: Step, campaign: Campaign, current: Rules, timezone: str, now: float
) -> Campaign:
    """The campaign that a step adds or changes. Taken again, the step finds what it made the first time."""
    if isinstance(step, LaunchCampaign):
        return _launched(connection, step, campaign, timezone, now)
    added, schedule = rules.last_times(connection, "added"), campaign.schedule(timezone)
    today, began = (day_at(at, schedule.zone) for at in (now, added.get(campaign.id, now)))
    ids = {each.id for each in current.campaigns}
    if isinstance(step, CopyCampaign):
        waiting = (each for each in current.campaigns if each.draft and each.renewal_of == campaign.id)
        return next(waiting, None) or sequels.renewal(campaign, ids | added.keys(), began, today)
    if booked := next((each for each in current.campaigns if each.make_good_for == campaign.id), None):
        return booked
    is_over = campaign.id in current.ended or schedule.next_run(now) is None
    _check_end(step.end, today)
    made = sequels.make_good(
        campaign, _missing(connection, campaign, is_over=is_over), began, today, step.end
    )
    if made.id in ids:
        raise UserError(f"Another campaign has the id {made.id}. Give it `make_good_for`, or archive it.")
    return made
