"""Sending the alerts and weekly reports that are due."""

import asyncio
import logging
import re
import time
from collections.abc import Callable, Collection, Iterable
from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

from msgspec import Struct

from console.admin import health, letters, performance, reports, smtp
from console.admin.operation import Backend, Params, operation
from core.common.errors import UserError
from storage.admin import mailings, site_settings
from storage.campaigns import rules
from storage.reporting import rollups

ROUND_S = 300
REMIND_S = 86_400
REPORT_HOUR = 6  # on Monday

log = logging.getLogger("admin")
_sending = asyncio.Lock()


class Mailed(Struct):
    alerts: int = 0
    reports: list[str] = []  # advertisers' ids
    problems: list[str] = []


class MailState(Struct, frozen=True):
    host: str
    alerts_to: list[str]
    last_sent_at: float | None


def last_week(now: float, timezone: str) -> tuple[date, date]:
    """The Monday and Sunday of the latest week whose report is due."""
    today = (datetime.fromtimestamp(now, ZoneInfo(timezone)) - timedelta(hours=REPORT_HOUR)).date()
    monday = today - timedelta(days=today.weekday() + 7)
    return monday, monday + timedelta(days=6)


def _subject_of(concern: health.Concern) -> str:
    """The same while only its figures move."""
    return f"alert {concern.agent or concern.campaign or ''} {re.sub(r'[0-9,.]+', '', concern.text)[:200]}"


async def _send(backend: Backend, letter: smtp.Letter) -> None:
    publisher = await backend.read(site_settings.letterhead)
    await asyncio.to_thread(smtp.send, letter, backend.settings.mail, publisher.name)


async def _send_once(
    backend: Backend,
    subjects: Iterable[str],
    repeat_s: float,
    write: Callable[[Collection[str]], smtp.Letter],
    mailed: Mailed,
) -> int:
    """One letter on those of the subjects that no node has sent. Returns how many that covered."""
    free = await backend.write(lambda c: mailings.claim(c, subjects, time.time(), repeat_s))
    if not free:
        return 0
    problem = None
    try:
        await _send(backend, write(free))
    except UserError as error:
        mailed.problems.append(problem := str(error))
    await backend.write(lambda c: mailings.record(c, free, time.time(), sent=not problem, problem=problem))
    return 0 if problem else len(free)


async def _concerns(backend: Backend) -> dict[str, health.Concern]:
    found = await health.attention(backend, Params()) if backend.settings.mail.alerts_to else []
    return {_subject_of(concern): concern for concern in found}


async def _send_alerts(backend: Backend, concerns: dict[str, health.Concern], mailed: Mailed) -> None:
    def write(subjects: Collection[str]) -> smtp.Letter:
        new = [concern for subject, concern in concerns.items() if subject in subjects]
        return letters.alerts(new, backend.settings.mail.alerts_to, backend.settings.server.admin_url)

    mailed.alerts = await _send_once(backend, concerns, REMIND_S, write, mailed) if concerns else 0


async def _send_report(backend: Backend, subject: str, letter: smtp.Letter, mailed: Mailed) -> bool:
    return bool(await _send_once(backend, [subject], mailings.KEPT_S, lambda _: letter, mailed))


async def _send_reports(backend: Backend, mailed: Mailed) -> None:
    first, last = days = last_week(time.time(), backend.settings.billing.timezone)
    taken = await backend.read(lambda c: mailings.taken(c, time.time(), mailings.KEPT_S))
    listed = (await backend.read(rules.latest)).rules.advertisers
    wanted = {f"week {first} {each.id}": each for each in listed if each.weekly_report}
    if wanted.keys() <= taken or await reports.events_waiting(backend):
        return
    served = await backend.read(lambda c: rollups.totals(c, ["advertiser"], first, last))
    due = {subject: each for subject, each in wanted.items() if subject not in taken and (each.id,) in served}
    statuses = {c.id: c for c in (await performance.campaigns(backend, Params())).campaigns} if due else {}
    publisher = await backend.read(site_settings.letterhead)
    for subject, advertiser in due.items():
        report = await reports.report(
            backend, reports.Query(first=first, last=last, advertiser=advertiser.id)
        )
        letter = letters.weekly_report(advertiser, publisher.name, days, report, statuses)
        if await _send_report(backend, subject, letter, mailed):
            mailed.reports.append(advertiser.id)


async def _send_due(backend: Backend, concerns: dict[str, health.Concern]) -> Mailed:
    mailed = Mailed()
    async with _sending:
        await _send_alerts(backend, concerns, mailed)
        await _send_reports(backend, mailed)
    return mailed


async def send_mail_forever(backend: Backend) -> None:
    """An alert is sent once it has stood in two rounds, so that what mends itself wakes nobody."""
    checked_at, before = time.time(), set[str]()
    while backend.settings.mail.host:
        await asyncio.sleep(1)
        if abs(time.time() - checked_at) < ROUND_S:
            continue
        checked_at = time.time()
        try:
            concerns = await _concerns(backend)
            lasting, before = {key: each for key, each in concerns.items() if key in before}, set(concerns)
            await _send_due(backend, lasting)
        except Exception:  # the next round must come, whatever has failed
            log.exception("Checking for mail to send failed")


def _require_server(backend: Backend) -> None:
    if not backend.settings.mail.host:
        raise UserError("No SMTP server is set. Name one as mail.host in settings.toml, and restart.")


@operation("GET", "mail")
async def state(backend: Backend, params: Params) -> MailState:
    """Where this node sends mail, and when any node last sent some."""
    mail = backend.settings.mail
    return MailState(mail.host, list(mail.alerts_to), await backend.read(mailings.last_sent_at))


@operation("POST", "mail/send")
async def send_now(backend: Backend, params: Params) -> Mailed:
    """Send the alerts and weekly reports that are due, without waiting for the next round."""
    _require_server(backend)
    return await _send_due(backend, await _concerns(backend))


@operation("POST", "mail/test", key="to")
async def send_test(backend: Backend, params: Params) -> list[str]:
    """Send a test to those who get alerts, or else to the sender's own address."""
    _require_server(backend)
    to = list(backend.settings.mail.alerts_to) or [backend.settings.mail.sender]
    await _send(backend, smtp.Letter(to, "Smart Targeting: a test", "Mail from your ad server arrives."))
    return to
