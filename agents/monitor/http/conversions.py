"""The endpoint at which advertisers and their pages report orders."""

import time
from decimal import Decimal

import msgspec
from aiohttp import web

from agents.monitor.http.clients import Clients
from agents.monitor.requests import Id
from agents.monitor.serving.ad_server import AdServer
from core.billing.orders import OrderOutcome, OrderReport
from core.billing.tokens import ClickId
from core.common.errors import UserError
from core.common.money import MAX_AMOUNT, MILLION, millionths
from core.common.rate_limit import RateLimit
from core.reporting.tallies import Reason, ReportKey, quarter_of
from storage.billing import advertiser_keys, orders
from storage.db.database import Connection


class ConvertRequest(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A misspelt `refund` must not be billed as a sale."""

    click_id: str
    order_id: Id | int
    value: Decimal | None = None
    currency: Id | None = None
    refund: bool = False
    refund_id: Id | int | None = None


class Conversions:
    def __init__(self, server: AdServer, clients: Clients) -> None:
        self._server, self._clients, self._billing = server, clients, server.settings.billing
        self._browser_orders = RateLimit(self._billing.clicks_per_address)

    async def convert(self, request: web.BaseRequest, body: ConvertRequest) -> dict[str, object]:
        server, now = self._server, time.time()
        if body.value is not None and not (body.value.is_finite() and 0 <= body.value <= MAX_AMOUNT):
            raise UserError(
                f"`value` must be between 0 and {MAX_AMOUNT:,}. To reverse an order, send `refund`."
            )
        click = server.signer.verify(body.click_id, "conversion", ClickId)
        terms = await server.terms(click.terms_id) if click else None
        if click is None or terms is None:
            server.recorder.reject(ReportKey(quarter_of(now)), Reason.BAD_SIGNATURE)
            raise UserError("`click_id` is damaged, or was not made by this server.")
        scheme, _, key = request.headers.get("Authorization", "").partition(" ")
        verified = scheme.lower() == "bearer"
        if body.refund and not verified:
            raise web.HTTPUnauthorized(text="A refund needs the advertiser's key.")
        client = self._clients.of(request)
        if not verified and (client.bot or not self._browser_orders.allows(client.address, now)):
            reason = Reason.BOT if client.bot else Reason.RATE_LIMITED
            outcome = OrderOutcome(server.recorder.reject(ReportKey(quarter_of(now), click.terms_id), reason))
        else:
            value = None if body.value is None else millionths(body.value)
            report = OrderReport(
                click=click,
                order_id=str(body.order_id).strip(),
                value=value,
                currency_marks=(body.currency.strip(),) if body.currency else (),
                verified=verified,
                refund=body.refund,
                refund_id="" if body.refund_id is None else str(body.refund_id).strip(),
            )

            def record(connection: Connection) -> OrderOutcome:
                if verified and advertiser_keys.owner(connection, key.strip()) != terms.advertiser:
                    raise web.HTTPUnauthorized(text="This is not the key of the click's advertiser.")
                return orders.record(connection, report, self._billing, time.time())

            outcome = await server.recorder.transact(record)
        answer = {"counted": outcome.reason is None, "verified": verified, "reason": outcome.reason}
        remarks = {"problem": outcome.problem, "unbilled": outcome.unbilled / MILLION}
        return answer | {name: remark for name, remark in remarks.items() if remark}
