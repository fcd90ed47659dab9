"""Sending files of rules, orders or a panel: choose them, see what they would do, and then do it."""

import asyncio
import zlib
from base64 import b64decode, b64encode
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from aiohttp import web
from msgspec.structs import replace

from agents.runtime.calls import MAX_DEFLATED_BYTES, ApplyRules, ImportOrders, ImportPanel, Upload
from agents.runtime.workbooks import open_upload
from console.admin import audience, campaigns
from console.dashboard.context import Context, page
from console.dashboard.posted import Form, form_of
from core.audience.files import SITES, VISITS, panel_layout
from core.billing.order_columns import LAYOUT as ORDERS
from core.campaigns import rules_sheet
from core.campaigns.rules_file import is_table
from core.common.columns import Layout
from core.common.errors import UserError
from core.common.tables import MAX_COLUMNS, File, find_headers

_ROLES = {"rules": ["rules"], "orders": ["orders"], "panel": ["panel", "visits", "sites"]}
_MAPPABLE = 150  # columns of a file, since each has a list of all the keys


class Column(NamedTuple):
    heading: str
    key: str  # that it is read as; "" if none
    keys: list[str]  # that it could be


class Sent(NamedTuple):
    """A file travels in the preview's form, so nothing is kept on the server until it is confirmed."""

    upload: Upload
    file: File
    columns: list[Column]

    @property
    def carried(self) -> str:
        return b64encode(self.upload.deflated).decode()


def _layouts(ctx: Context, role: str) -> Sequence[Layout]:
    panel = panel_layout(ctx.backend.settings.audience.attributes)
    single = {"orders": ORDERS, "panel": panel, "visits": VISITS, "sites": SITES}
    return [single[role]] if role in single else list(rules_sheet.layouts())


def _upload(form: Form, role: str) -> Upload | None:
    if chosen := form.files.get(role):
        packer, deflated = zlib.compressobj(), bytearray()
        while len(deflated) <= MAX_DEFLATED_BYTES and (chunk := chosen.file.read(2**20)):
            deflated += packer.compress(chunk)
        return Upload(chosen.name, bytes(deflated + packer.flush()))
    if f"{role}.data" not in form.texts:
        return None
    texts = form.texts
    pairs = zip(texts.getall(f"{role}.heading", []), texts.getall(f"{role}.key", []), strict=False)
    columns = {heading: key for heading, key in islice(pairs, MAX_COLUMNS) if key}
    try:
        return Upload(texts.get(f"{role}.name", role), b64decode(texts[f"{role}.data"]), columns)
    except ValueError:
        raise UserError("The file was damaged on its way. Choose it again.") from None


def _sent(ctx: Context, form: Form, roles: list[str]) -> dict[str, Sent]:
    uploads = {role: upload for role in roles if (upload := _upload(form, role))}
    if roles[0] not in uploads:
        raise UserError("Choose a file.")
    if sum(len(upload.deflated) for upload in uploads.values()) > MAX_DEFLATED_BYTES:
        raise UserError(f"That compresses to over {MAX_DEFLATED_BYTES // 10**6} MB. Send less at a time.")
    sent = {}
    for role, upload in uploads.items():
        file, columns = open_upload(upload), dict[str, Column]()
        if role != "rules" or is_table(file):
            with suppress(UserError):  # the preview says what is wrong
                headers = find_headers(file, _layouts(ctx, role))
                for header in [header for header in headers if not header.missing] or headers:
                    for heading, key in zip(header.headings, header.keys, strict=False):
                        columns.setdefault(heading, Column(heading, key, list(header.layout.keys)))
        sent[role] = Sent(upload, file, [column for column in columns.values() if column.heading][:_MAPPABLE])
    return sent


async def _send(ctx: Context, kind: str, sent: Mapping[str, Sent], dry_run: bool) -> object:
    name, data, columns, _ = sent[kind].file
    if kind == "rules":
        call = ApplyRules(name=name, data=data, columns=dict(columns))
        return await campaigns.apply(ctx.backend, replace(call, dry_run=dry_run))
    if kind == "orders":
        orders = ImportOrders(name=name, data=data, columns=dict(columns), dry_run=dry_run)
        return await campaigns.import_orders(ctx.backend, orders)
    visits, sites = (sent[role].upload if role in sent else None for role in ("visits", "sites"))
    panel = ImportPanel(panel=sent[kind].upload, visits=visits, sites=sites, dry_run=dry_run)
    return await audience.import_panel(ctx.backend, panel)


@page("/import")
async def choose(ctx: Context) -> web.Response:
    return ctx.render("import.html", problem="")


@page("/import", "POST")
async def preview_or_send(ctx: Context) -> web.Response:
    ctx.backend.require_admin()
    form, kind = await form_of(ctx.request), ctx.arg("kind")
    try:
        if kind not in _ROLES:
            raise UserError("Choose a file of rules, orders or a panel.")
        sent = await asyncio.to_thread(_sent, ctx, form, _ROLES[kind])
    except UserError as error:
        return ctx.render("import.html", 400, problem=str(error))
    # What is confirmed must be what was shown, so other columns lead to another preview.
    mapping = ascii([sorted(each.upload.columns.items()) for each in sent.values()])
    confirmed, answer, problem = form.texts.get("confirm") == mapping, None, ""
    try:
        answer = await _send(ctx, kind, sent, dry_run=not confirmed)
    except UserError as error:
        confirmed, problem = False, str(error)
    shown = {"kind": kind, "sent": sent, "mapping": mapping, "answer": answer, "problem": problem}
    return ctx.render("import_preview.html", 400 if problem else 200, confirmed=confirmed, **shown)
