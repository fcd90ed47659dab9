"""Reading a posted form, so that a file that is too large doesn't cost what was typed beside it."""

import asyncio
import hashlib
from dataclasses import dataclass, field
from tempfile import SpooledTemporaryFile
from typing import IO, NamedTuple

from aiohttp import BodyPartReader, web
from multidict import MultiDict

from console.admin.access import USER
from core.campaigns.clips import MAX_BYTES
from core.common.errors import UserError

MAX_FILES = 200  # in one form


class Upload(NamedTuple):
    name: str
    file: IO[bytes]  # of one that is too large, just enough to be refused as such
    digest: bytes


@dataclass(frozen=True)
class Form:
    texts: MultiDict[str] = field(default_factory=MultiDict)
    files: dict[str, Upload] = field(default_factory=dict)


_FORM = web.RequestKey("form", Form)


async def _upload(part: BodyPartReader, name: str, room: int) -> Upload:
    """It waits on disk until the request is over."""
    file, digest = SpooledTemporaryFile(2**16), hashlib.sha256()  # noqa: SIM115
    if task := asyncio.current_task():
        task.add_done_callback(lambda _: file.close())
    while chunk := await part.read_chunk(2**16):
        if file.tell() <= room:
            file.write(chunk)
            digest.update(chunk)
    file.seek(0)
    return Upload(name, file, digest.digest())


async def _multipart(request: web.Request) -> Form:
    """Only an admin's files are kept, since nobody else can use them."""
    form, room = Form(), request.client_max_size
    file_room = MAX_BYTES if USER in request and request[USER].admin else -1
    too_large = web.HTTPRequestEntityTooLarge(request.client_max_size, request.content_length or 0)
    async for part in await request.multipart():
        if not (isinstance(part, BodyPartReader) and part.name):
            raise ValueError("a part has no name")
        room -= len(part.name)
        if part.filename:
            form.files[part.name] = await _upload(part, part.filename, file_room)
            room -= request.client_max_size // MAX_FILES
        else:
            data = bytearray()
            while len(data) <= room and (chunk := await part.read_chunk(2**16)):
                data += chunk
            room -= len(data)
            if part.filename is None and room >= 0:  # a file field that was left empty has a blank one
                form.texts.add(part.name, data.decode())
        if room < 0:
            raise too_large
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
