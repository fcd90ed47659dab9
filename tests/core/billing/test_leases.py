import math

from hypothesis import given
from hypothesis import strategies as st

from core.billing.accounts import Account, Amounts
from core.billing.leases import grant
from core.campaigns.limits import Limits
from core.campaigns.terms import BillingTerms

TERMS = BillingTerms(advertiser="A", campaign="a", name="ad", url="https://shop.example")


@given(st.integers(1, 10_000), st.integers(1, 5))
def test_leases_never_add_up_to_more_than_is_left_and_the_unlimited_stays_so(goal, holders):
    held = []
    for _ in range(holders):
        held.append(grant(Account(Limits(impressions=goal)), TERMS, held, Amounts(), 0).amounts)
    assert sum(lease.impressions for lease in held) <= goal
    assert {(lease.money, lease.clicks) for lease in held} == {(math.inf, math.inf)}


def test_a_successor_can_serve_while_a_dead_holders_lease_runs_out():
    account = Account(Limits(impressions=1000))
    dead = grant(account, TERMS, [], Amounts(), 0).amounts
    assert grant(account, TERMS, [dead], Amounts(), 0).amounts.impressions == 250


def test_a_holder_asks_again_for_what_others_hold_but_only_after_it_got_something():
    account = Account(Limits(impressions=10))
    assert grant(account, TERMS, [Amounts(0, 9, 0)], Amounts(), 0, alone=False).more
    assert not grant(account, TERMS, [Amounts(0, 10, 0)], Amounts(), 0, alone=False).more


def test_budget_that_is_left_is_no_reason_to_ask_again_once_the_goal_is_met():
    account = Account(Limits(total=10**9, impressions=10), impressions=10)
    assert not grant(account, TERMS, [], Amounts(), 0).more
