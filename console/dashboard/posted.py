"""Reading a posted form, so that a file that is too large doesn't cost what was typed beside it."""

from dataclasses import dataclass, field
from typing import NamedTuple

from aiohttp import BodyPartReader, web
from multidict import MultiDict

from core.campaigns.image_files import MAX_BYTES
from core.common.errors import UserError


class Upload(NamedTuple):
    name: str
    data: bytes  # of one that is too large, just enough to be refused as such


@dataclass(frozen=True)
class Form:
    texts: MultiDict[str] = field(default_factory=MultiDict)
    files: dict[str, Upload] = field(default_factory=dict)


_FORM = web.RequestKey("form", Form)


async def _multipart(request: web.Request) -> Form:
    form, room = Form(), request.client_max_size
    async for part in await request.multipart():
        if not (isinstance(part, BodyPartReader) and part.name):
            raise ValueError("a part has no name")
        data, room = bytearray(), room - len(part.name)
        while chunk := await part.read_chunk(2**16):
            if not part.filename or len(data) <= MAX_BYTES:
                data += chunk
            if len(data) > room:
                raise web.HTTPRequestEntityTooLarge(request.client_max_size, request.content_length or 0)
        room -= len(data)
        if part.filename:
            form.files[part.name] = Upload(part.filename, bytes(data))
        elif part.filename is None:  # a file field that was left empty has a blank one
            form.texts.add(part.name, data.decode())
    return form


async def form_of(request: web.Request) -> Form:
    if _FORM not in request:
        try:
            if request.content_type == "multipart/form-data":
                request[_FORM] = await _multipart(request)
            else:
                sent = await request.post()
                request[_FORM] = Form(MultiDict((name, str(text)) for name, text in sent.items()))
        except ValueError as error:
            raise UserError(f"The form can't be read: {error}") from None
        if request.path != "/login":  # a form that the login page held arrives with the token typed there
            request[_FORM].texts.popall("token", None)
    return request[_FORM]
