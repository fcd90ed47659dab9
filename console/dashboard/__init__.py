"""The dashboard: pages that are rendered on the server, from the operations behind the commands."""

from functools import partial
from pathlib import Path

from aiohttp import web

from console.admin.operation import Backend
from console.dashboard import (  # noqa: F401
    advertisers,
    agents,
    campaigns,
    editor,
    history,
    insights,
    life,
    login,
    mail,
    overview,
    placements,
    plan,
    policy,
    reports,
    shared,
    statements,
    trials,
    uploads,
)
from console.dashboard.context import PAGES, answer
from console.dashboard.repeats import Repeats


def routes(backend: Backend) -> list[web.AbstractRouteDef]:
    repeats = Repeats()
    return [
        web.static("/assets", Path(__file__).with_name("assets")),
        *(web.route(method, path, partial(answer, view, backend, repeats)) for method, path, view in PAGES),
    ]
