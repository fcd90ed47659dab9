"""Leases: the part of each budget and goal that one ad server may promise without asking the database."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from core.delivery.accounts import Account, Amounts
from core.delivery.offers import Offer
from core.events import Kind

RENEW_EVERY_S = 2.0
VALID_FOR_S = 5.0

_LEAST_EVENTS = 32  # a lease covers at least this many, if they are left


class Lease(NamedTuple):
    amounts: Amounts
    more: bool  # whether asking again could bring more


def unit_cost(offer: Offer) -> int:
    """The least that a campaign must have left to be billed for one more event."""
    return max(1, *(offer.cost(kind) for kind in (Kind.IMPRESSION, Kind.CLICK, Kind.VERIFIED)))


def grant(account: Account, offer: Offer, others: Iterable[Amounts], reserved: Amounts, now: float) -> Lease:
    """Half of what is free, so that a successor can serve while a dead holder's lease runs out."""
    limits = zip(account.remaining(now), *others, strict=True)
    free = [left if left == math.inf else max(0.0, left - sum(held)) for left, *held in limits]
    amounts = [
        min(available, max(promised + _LEAST_EVENTS * unit, (available + promised) / 2))
        for available, promised, unit in zip(free, reserved, (unit_cost(offer), 1, 1), strict=True)
    ]
    return Lease(Amounts(*amounts), more=amounts != free)
