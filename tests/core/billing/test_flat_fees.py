from datetime import date, timedelta
from decimal import Decimal

from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from core.billing.accounts import Account
from core.billing.time_pricing import charge_for
from core.campaigns.limits import Limits
from core.campaigns.rules import Ad, Budget, Campaign, Goal, Pricing, Target
from core.campaigns.terms import PriceModel
from core.common.events import AdEvent, Kind
from core.common.ids import stable_id
from core.common.money import MILLION

AD = Ad(id="a", title="Anvils", url="https://acme.example/")
START = date(2027, 3, 1)
fees, goals = st.integers(0, 5000), st.integers(1, 60)


def flat(fee, goal=None, **rest):
    pricing = Pricing(PriceModel.FLAT, Decimal(fee))
    return Campaign(id="c", advertiser="A", pricing=pricing, goal=Goal(goal), ads=(AD,), **rest)


def deliver(account, campaign, impressions):
    account.limits, terms = Limits.of(campaign, "UTC"), campaign.terms(AD)
    for _ in range(impressions):
        event = AdEvent(kind=Kind.IMPRESSION, at=0, ad=0, cost=terms.cost(Kind.IMPRESSION))
        if account.admits(event := account.priced(event, terms)):
            account.post(event)
    return account.spend


@settings(max_examples=40)
@given(fees, goals, goals, fees, goals)
def test_a_fee_follows_delivery_and_ends_at_the_last_price(fee, goal, shown, new_fee, more):
    account, shown = Account(), min(shown, goal)
    billed = deliver(account, flat(fee, goal), shown)
    assert billed == fee * MILLION * shown // goal
    changed = flat(new_fee, shown + more, budget=Budget(total=Decimal(new_fee)))
    assert deliver(account, changed, more + 5) == max(billed, new_fee * MILLION)
    assert account.impressions == shown + more


def test_a_budget_below_the_fee_stops_it():
    account = Account()
    assert deliver(account, flat(100, 10, budget=Budget(total=Decimal(35))), 10) == 30 * MILLION
    assert account.impressions == 3


@settings(max_examples=40)
@given(fees, st.integers(0, 40), st.sets(st.sampled_from(["tue", "fri", "sun"])))
def test_the_scheduled_days_cost_the_same_and_add_up_to_the_fee(fee, length, days):
    campaign = flat(fee, start=START, end=START + timedelta(length), target=Target(days=("mon", *days)))
    schedule, charges = campaign.schedule("UTC"), []
    for n in range(-1, length + 3):
        if (charge := charge_for(campaign, schedule, START + timedelta(n), sum(charges))) is not None:
            charges.append(charge)
    assert sum(charges) == fee * MILLION
    assert max(charges) - min(charges) <= 1


def test_terms_without_a_goal_keep_the_id_that_links_in_use_name():
    terms = replace(flat(1), pricing=Pricing(PriceModel.CPC, Decimal(1))).terms(AD)
    assert terms.id == stable_id("offer", "A", "c", "a", AD.url, "cpc", "1000000", "False", "USD")
