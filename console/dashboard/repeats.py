"""A form that is sent again, by a double click or a reload, gets its first answer and does nothing more."""

import asyncio
import hashlib
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from aiohttp import web

from console.admin.access import USER
from console.dashboard.posted import form_of
from core.common.errors import UserError

ANSWER_KEPT_S = 10 * 60  # it may hold a secret
FORMS_KEPT = 10_000


@dataclass
class _Sending:
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    is_done: bool = False
    answer: web.Response | None = None

    def drop_answer(self) -> None:
        self.answer = None


class Repeats:
    """Each showing of a form has a `once` of its own in the address that it posts to."""

    def __init__(self) -> None:
        self._sendings: dict[bytes, _Sending] = {}

    async def answer(self, request: web.Request, act: Callable[[], Awaitable[web.Response]]) -> web.Response:
        if not (request.method == "POST" and "once" in request.query and USER in request):
            return await act()
        form = await form_of(request)
        files = [(name, file.digest) for name, file in form.files.items()]
        sent = (request[USER], request.raw_path, list(form.texts.items()), files)
        sending = self._sendings.setdefault(hashlib.sha256(ascii(sent).encode()).digest(), _Sending())
        if len(self._sendings) > FORMS_KEPT:
            del self._sendings[next(iter(self._sendings))]
        async with sending.turn:
            if not sending.is_done:
                response = await act()
                if response.status < 400:  # what failed may be tried again
                    sending.is_done, sending.answer = True, _copy(response)
                    asyncio.get_running_loop().call_later(ANSWER_KEPT_S, sending.drop_answer)
                return response
        if sending.answer is None:
            raise UserError("This form was sent before, so nothing more was done. Open its page afresh.")
        return _copy(sending.answer)


def _copy(response: web.Response) -> web.Response:
    """A response can be sent only once."""
    return web.Response(status=response.status, body=response.body, headers=response.headers)
