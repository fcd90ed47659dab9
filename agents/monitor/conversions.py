"""The endpoint at which advertisers and their pages report orders."""

import time
from decimal import Decimal

import msgspec
from aiohttp import web

from agents.monitor.requests import Id, Senders
from agents.monitor.serving import AdServer
from core.delivery.money import MAX_AMOUNT, MILLION, millionths
from core.delivery.orders import OrderReport, Outcome
from core.delivery.rate_limit import RateLimit
from core.delivery.tallies import Cell, Reason, quarter_of
from core.delivery.tokens import ClickId
from core.errors import Refusal
from storage import advertiser_keys, orders
from storage.database import Connection


class ConvertRequest(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A misspelt `refund` must not be billed as a sale."""

    click_id: str
    order_id: Id | int
    value: Decimal | None = None
    currency: Id | None = None
    refund: bool = False
    refund_id: Id | int | None = None


class Conversions:
    def __init__(self, server: AdServer, senders: Senders) -> None:
        self._server, self._senders, self._billing = server, senders, server.settings.billing
        self._browser_orders = RateLimit(self._billing.clicks_per_address)

    async def convert(self, request: web.BaseRequest, body: ConvertRequest) -> dict[str, object]:
        server, now = self._server, time.time()
        if body.value is not None and not (body.value.is_finite() and 0 <= body.value <= MAX_AMOUNT):
            raise Refusal(
                f"`value` must be between 0 and {MAX_AMOUNT:,}. To reverse an order, send `refund`."
            )
        click = server.signer.verify(body.click_id, "conversion", ClickId)
        offer = await server.offer(click.offer) if click else None
        if click is None or offer is None:
            server.recorder.reject(Cell(quarter_of(now)), Reason.BAD_SIGNATURE)
            raise Refusal("`click_id` is damaged, or was not made by this server.")
        scheme, _, key = request.headers.get("Authorization", "").partition(" ")
        verified = scheme.lower() == "bearer"
        if body.refund and not verified:
            raise web.HTTPUnauthorized(text="A refund needs the advertiser's key.")
        sender = self._senders.of(request)
        if not verified and (sender.bot or not self._browser_orders.allows(sender.address, now)):
            reason = Reason.BOT if sender.bot else Reason.RATE_LIMITED
            outcome = Outcome(server.recorder.reject(Cell(quarter_of(now), click.offer), reason))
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

            def record(connection: Connection) -> Outcome:
                if verified and advertiser_keys.owner(connection, key.strip()) != offer.advertiser:
                    raise web.HTTPUnauthorized(text="This is not the key of the click's advertiser.")
                return orders.record(connection, report, self._billing, time.time())

            outcome = await server.recorder.transact(record)
        answer = {"counted": outcome.reason is None, "verified": verified, "reason": outcome.reason}
        remarks = {"problem": outcome.problem, "unbilled": outcome.unbilled / MILLION}
        return answer | {name: remark for name, remark in remarks.items() if remark}
