"""The dashboard: pages that are rendered on the server, from the operations behind the commands."""

from functools import partial
from pathlib import Path

from aiohttp import web

from console.admin.operation import Backend
from console.dashboard import (
    agents,  # noqa: F401
    campaigns,  # noqa: F401
    editor,  # noqa: F401
    entry,  # noqa: F401
    history,  # noqa: F401
    insights,  # noqa: F401
    overview,  # noqa: F401
    reports,  # noqa: F401
)
from console.dashboard.visit import PAGES, answer


def routes(backend: Backend) -> list[web.AbstractRouteDef]:
    return [
        web.static("/assets", Path(__file__).with_name("assets")),
        *(web.route(method, path, partial(answer, view, backend)) for method, path, view in PAGES),
    ]
