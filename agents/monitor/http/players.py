"""CORS for video and audio players. They ask with credentials, and a browser then accepts no `*`."""

from collections.abc import Mapping

from aiohttp import web

from agents.monitor.http.server import Handler, headers


def for_players(handler: Handler) -> Mapping[str, Handler]:
    """A path's methods. Any origin may read the answer, since it depends on no cookie."""

    def allowed(request: web.BaseRequest, response: web.StreamResponse) -> web.StreamResponse:
        response.headers["Vary"] = "Origin"
        if (origin := request.headers.get("Origin", "")) and origin.isascii():
            response.headers["Access-Control-Allow-Origin"] = origin
            response.headers["Access-Control-Allow-Credentials"] = "true"
        return response

    async def get(request: web.BaseRequest, *variable: str) -> web.StreamResponse:
        return allowed(request, await handler(request, *variable))

    async def preflight(request: web.BaseRequest, *variable: str) -> web.StreamResponse:
        others = {"Access-Control-Allow-Headers": "Content-Type, Range", "Access-Control-Max-Age": "86400"}
        return allowed(request, web.Response(status=204, headers=headers(None, others)))

    return {"GET": get, "OPTIONS": preflight}
