"""Leases: the part of each budget and goal that one ad server may promise without asking the database."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from core.billing.accounts import Account, Amounts
from core.campaigns.terms import BillingTerms, unit_cost

RENEW_EVERY_S = 2.0
VALID_FOR_S = 5.0
ROUNDING = 1e-6  # reservations are sums of fractions

_LEAST_EVENTS = 32  # a lease covers at least this many, if they are left


class Lease(NamedTuple):
    amounts: Amounts
    more: bool  # whether to ask again once it is used. Others may have less by then than they last said


def is_single(lease: Lease, terms: BillingTerms) -> bool:
    """Whether it is for just one event, and so can't be halved."""
    money, impressions, clicks = lease.amounts
    return min(money / unit_cost(terms), impressions, clicks) == 1


def grant(
    account: Account,
    terms: BillingTerms,
    others: Iterable[Amounts],
    reserved: Amounts,
    now: float,
    *,
    alone: bool = True,
) -> Lease:
    """Half of what is free, so that others can serve too, or a successor while a dead holder's lease ends.

    Holders that are not `alone` take whole events, or each could be left with a part of the last one.
    """
    amounts, has_room, has_rest = [], [], False
    units = unit_cost(terms), 1, 1
    for left, promised, unit, *held in zip(account.remaining(now), reserved, units, *others, strict=True):
        available = left if left == math.inf else max(0.0, left - sum(held))
        least = promised + (_LEAST_EVENTS if alone else 1) * unit
        amount = min(available, max(least, (available + promised) / 2))
        if not alone and amount < math.inf:
            amount = min(available, math.ceil(amount / unit - ROUNDING) * unit)
            amount = max(amount // unit * unit, min(promised, available))
        amounts.append(amount)
        has_room.append(amount - promised >= unit - ROUNDING)
        has_rest |= left >= amount + unit and amount < math.inf
    has_room[0] |= terms.by_time or not terms.price  # its events take no money
    return Lease(Amounts(*amounts), more=has_rest and all(has_room))
