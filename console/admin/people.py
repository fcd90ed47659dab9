"""A visitor's rights: to see what is held about them, and to have it erased."""

from datetime import UTC, datetime

from agents.runtime.calls import Forget
from console.admin.operation import Answer, Backend, Given, operation
from core.audience.prediction import NO_PREDICTION
from core.ids import visitor_key
from storage import (
    ad_events,
    ad_names,
    experiments,
    keys,
    page_views,
    pages,
    panel,
    predictions,
    profiles,
    sessions,
    visitors,
)
from storage.database import Connection


class Person(Given, frozen=True):
    visitor: str


def _time(at: float) -> str:
    return datetime.fromtimestamp(at, UTC).isoformat(timespec="seconds")


def _audience(connection: Connection, visitor: str) -> Answer:
    surrogate = visitors.find(connection, visitor_key(keys.hashing_key(connection), visitor)) or 0
    prediction, member = predictions.load(connection, surrogate), panel.member(connection, surrogate)
    return {
        "demographics": prediction.described(()) if prediction != NO_PREDICTION else None,
        "panel": member
        and {**member.answers.values, "years": member.answers.years, "visits": member.history},
    }


def _held(connection: Connection, visitor: str) -> Answer:
    surrogate = visitors.find(connection, visitor_key(keys.hashing_key(connection), visitor))
    if surrogate is None:
        return {"page_views": [], "ad_events": [], "sessions": [], "experiments": [], "profile": None}
    views, events = page_views.of_visitor(connection, surrogate), ad_events.of_visitor(connection, surrogate)
    profile = profiles.load(connection, surrogate)
    read = profile.history.pages if profile else {}
    urls = pages.urls_of(
        connection, {*(view.page for view in views), *(event.page for event in events), *read}
    )
    ads = ad_names.labels(connection)
    return {
        "page_views": [
            {
                "at": _time(view.at),
                "url": urls.get(view.page),
                "search": view.search,
                "previous_dwell_s": view.previous_dwell_s,
                "source": "log" if view.imported else "tag",
            }
            for view in views
        ],
        "ad_events": [
            {"at": _time(e.at), "kind": e.kind.name.lower(), "ad": ads.get(e.ad), "url": urls.get(e.page)}
            for e in events
        ],
        "sessions": [
            {"began": _time(session.began), "ended": _time(session.ended), "page_views": len(session.views)}
            for session in sessions.of_visitor(connection, surrogate)
        ],
        "experiments": experiments.of_visitor(connection, surrogate),
        "profile": profile
        and {
            "pages": [{"url": urls.get(page), "weight": weight} for page, weight in read.items()],
            "searches": profile.history.searches,
            "clicks": [
                {"ad": ads.get(ad), "weight": weight} for ad, weight in profile.history.clicks.items()
            ],
        },
    }


@operation("POST", "visitor/export")
async def export(backend: Backend, given: Person) -> Answer:
    """All that is stored about a visitor. It is a POST to keep the id out of proxies' logs."""
    await backend.freshen("M", "P2", "D3")
    return {
        "visitor": given.visitor,
        **await backend.read(lambda connection: _held(connection, given.visitor)),
        **await backend.read(lambda connection: _audience(connection, given.visitor)),
    }


@operation("POST", "visitor/forget")
async def forget(backend: Backend, given: Forget) -> Answer:
    """Erase a visitor from tables, memory and pending work. Totals stay."""
    answers = await backend.ask_each("M", given) or [await backend.ask_any("M", given)]
    return {"forgotten": True, "was_known": any(answer["was_known"] for answer in answers)}
