"""Giving a credit, and taking back one that was a mistake."""

import secrets
import time
from collections.abc import Iterable
from decimal import Decimal
from typing import Annotated

from msgspec import Meta, Struct

from console.admin.advertisers import AdvertiserParams
from console.admin.operation import Backend, Params, operation
from core.billing.statements import Credit, coin_of, decimals_of
from core.campaigns.terms import BillingTerms
from core.common.errors import UserError
from core.common.money import MAX_AMOUNT, MILLION, millionths
from storage.billing import advertisers, billing_terms, credits, ledger, months
from storage.db.database import Connection


class NewCredit(AdvertiserParams, frozen=True):
    amount: Decimal  # before commission and tax
    reason: Annotated[str, Meta(max_length=500)]
    campaign: str | None = None
    currency: str | None = None  # needed only where they were billed in several


class OneCredit(Params, frozen=True):
    credit: str


class GivenCredit(Struct, frozen=True):
    id: str
    month: str
    advertiser: str
    campaign: str | None
    amount: float
    currency: str
    reason: str
    repeated: bool = False  # it had been given before, and stands once

    @classmethod
    def of(cls, c: Credit, *, repeated: bool = False) -> "GivenCredit":
        return cls(
            c.id, c.month, c.advertiser, c.campaign, c.amount / MILLION, c.currency, c.reason, repeated
        )


def _priced_in(sold: Iterable[BillingTerms]) -> list[str]:
    return sorted({terms.currency for terms in sold if terms.price})


async def currencies(backend: Backend, advertiser: str) -> list[str]:
    return _priced_in(await backend.read(lambda c: billing_terms.of_advertiser(c, advertiser)))


def _currency(connection: Connection, advertiser: str, params: NewCredit, setting: str) -> str:
    theirs = billing_terms.of_advertiser(connection, advertiser)
    sold = [terms for terms in theirs if params.campaign in (None, terms.campaign)]
    if params.campaign is not None and not sold:
        raise UserError(f"{params.advertiser!r} has no campaign with the id {params.campaign!r}.")
    known = _priced_in(sold) or [setting]
    wanted = [each for each in known if (params.currency or each).casefold() == each.casefold()]
    if len(wanted) != 1:
        raise UserError(f"Give the credit's currency as {' or '.join(known)}.")
    return wanted[0]


@operation("POST", "credits/add")
async def add(backend: Backend, params: NewCredit) -> GivenCredit:
    """Take an amount off the open month's statement. The same credit, given twice in a month, stands once."""
    billing, reason, amount = backend.settings.billing, " ".join(params.reason.split()), params.amount
    if not reason:
        raise UserError("Give a reason for the credit. It is printed on the statement.")
    if not (amount.is_finite() and 0 < amount <= MAX_AMOUNT):
        raise UserError(f"A credit must be above 0, and at most {MAX_AMOUNT:,}.")

    def change(connection: Connection) -> GivenCredit:
        now, advertiser = time.time(), advertisers.directory(connection).find(params.advertiser).id
        currency = _currency(connection, advertiser, params, billing.currency)
        if amount * MILLION % coin_of(currency):
            raise UserError(f"The amount is too fine: {currency} has {decimals_of(currency)} decimals.")
        months.settle(connection, now, billing)
        new = Credit(
            id=secrets.token_hex(6),
            month=ledger.open_month(connection, now, billing.timezone),
            advertiser=advertiser,
            campaign=params.campaign,
            amount=millionths(amount),
            currency=currency,
            reason=reason,
            made_at=now,
            made_by=backend.user.name,
        )
        kept = credits.add(connection, new)
        return GivenCredit.of(kept, repeated=kept.id != new.id)

    return await backend.write(change)


@operation("POST", "credits/withdraw", key="withdrawn")
async def withdraw(backend: Backend, params: OneCredit) -> str:
    """Take back a credit, while its month is open."""
    zone = backend.settings.billing.timezone
    if not await backend.write(
        lambda c: credits.withdraw(c, params.credit, ledger.open_month(c, time.time(), zone))
    ):
        raise UserError(f"The open month has no credit {params.credit!r}. A closed month never changes.")
    return params.credit
