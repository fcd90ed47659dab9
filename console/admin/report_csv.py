"""A report of any length as a CSV file, which is sent while it is made."""

import asyncio
import io
import os
import threading
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from tempfile import TemporaryFile

import msgspec
from aiohttp import web

from console.admin.downloads import attachment
from console.admin.operation import Backend
from console.admin.report_names import NAMED
from console.admin.reports import Query, Reading, events_waiting, grouping
from console.cli.output import flat_figures, print_csv
from core.common.errors import UserError
from storage.db.database import Connection
from storage.db.schema import chunked

_ROWS_AT_ONCE = 500
_BYTES_AT_ONCE = 1 << 18


def _disposition(query: Query, is_behind: bool) -> dict[str, str]:
    """Such as report-Acme-by-day-from-2026-03-01-to-2026-03-31.csv."""
    parts = (
        "report-incomplete" if is_behind else "report",
        (query.advertiser or "")[:30],
        (query.campaign or "")[:30],
        "by",
        *grouping(query),
        f"from-{query.first}" if query.first else "",
        f"to-{query.last}" if query.last else "",
    )
    return attachment(parts, "csv")


def pieces(reading: Reading, only: Sequence[str] | None = None) -> Iterator[str]:
    """Cost, margin and names come last, so that the other columns stand where programs expect them."""
    figures = flat_figures(msgspec.to_builtins(reading.totals))
    no_plays = dict.fromkeys(reading.totals.quartiles or (), 0)
    shown = (
        [*only, *(f"spend_{currency}" for currency in reading.others), *no_plays] if only else list(figures)
    )
    shown.sort(key=lambda name: name in ("cost", "margin"))
    columns = [*reading.by, *shown, *(f"{kind}_name" for kind in reading.by if kind in NAMED)]
    print_csv(columns, (), text := io.StringIO())
    yield text.getvalue()
    for rows in chunked(reading.rows(), _ROWS_AT_ONCE):
        flat = (no_plays | flat_figures(row) for row in msgspec.to_builtins(rows))
        print_csv(columns, flat, text := io.StringIO(), heading=False)
        yield text.getvalue()


async def _spooled(backend: Backend, make: Callable[[Connection], Iterator[str]]) -> AsyncIterator[bytes]:
    """Through a file, so that a slow reader holds no transaction open."""
    is_dropped = threading.Event()
    with TemporaryFile(dir=backend.home.path) as file:

        def write(connection: Connection) -> None:
            for piece in make(connection):
                if is_dropped.is_set():
                    return
                file.write(piece.encode(errors="replace"))
                file.flush()

        writing, sent = asyncio.create_task(backend.read(write)), 0
        try:
            while True:
                is_whole = writing.done()
                if data := os.pread(file.fileno(), _BYTES_AT_ONCE, sent):
                    sent += len(data)
                    yield data
                elif is_whole:
                    writing.result()  # a failure breaks off the download, which then can't pass for whole
                    return
                else:
                    await asyncio.wait([writing], timeout=0.05)
        finally:
            is_dropped.set()
            await asyncio.wait([writing])


async def download(backend: Backend, query: Query, figures: Sequence[str] | None = None) -> web.Response:
    """Its name and a header say if it is behind. A line in the file would break programs that read it."""
    grouping(query)
    waiting = await events_waiting(backend)
    headers = {
        "Content-Type": "text/csv; charset=utf-8",
        **_disposition(query, waiting > 0),
        "X-Smarttarget-Complete": "false" if waiting else "true",
    }
    if figures is None:  # and so it is not for an advertiser
        headers["X-Smarttarget-Events-Waiting"] = str(waiting)
    body = _spooled(backend, lambda c: pieces(Reading(c, query, backend.settings.billing), figures))
    return web.Response(body=body, headers=headers)


async def report_csv(backend: Backend, request: web.Request) -> web.Response:
    """`GET /api/report.csv`, which takes the parameters of `report`."""
    try:
        query = msgspec.convert(dict(request.query), Query, strict=False)
    except msgspec.DecodeError as error:
        raise UserError(f"The request is not valid: {error}") from None
    return await download(backend, query)
