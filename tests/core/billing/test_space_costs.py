import random
from datetime import date, timedelta
from decimal import Decimal

from core.billing.space_costs import Terms, bought_days
from core.campaigns.placements import Cost
from core.reporting.shares import shares


def day(n):
    return n and date(2027, 1, 1) + timedelta(n - 1)


def terms(since, model=None, price=0, start=None, end=None):
    cost = model and Cost(model=model, price=Decimal(price), start=day(start), end=day(end))
    return Terms(day(since), cost, "EUR")


def owed(*history, today):
    """By day, for 1,000 impressions that earn 10."""
    days = bought_days(history, day(today))
    return {each.day.day: each.owed(1000, 10_000_000, "EUR") / 1e6 for each in days}


def test_days_that_are_over_keep_their_cost_when_the_terms_change_or_go():
    history = terms(1, "cpm", 2), terms(3, "cpm", 5, start=1), terms(4, "share", "0.3"), terms(5)
    assert owed(*history, today=9) == {1: 2, 2: 2, 3: 5, 4: 3, 5: 3}


def test_a_deal_that_is_entered_late_reaches_back_to_its_start():
    assert owed(terms(3, "flat", 40, start=1, end=4), today=9) == {1: 10, 2: 10, 3: 10, 4: 10}


def test_a_flat_fee_with_no_end_is_due_once():
    assert owed(terms(2, "flat", 50), today=4) == {2: 50, 3: 0, 4: 0}
    assert sum(owed(terms(2, "flat", 50), terms(4, "flat", 60), today=9).values()) == 60
    assert sum(owed(terms(2, "flat", 50), terms(3), terms(6, "flat", 50), today=9).values()) == 100


def test_a_flat_fees_days_add_up_to_its_last_price_however_it_was_changed():
    rng = random.Random(0)
    for _ in range(200):
        changes = [1, *sorted(rng.choices(range(1, 10), k=3))]
        history = [terms(since, "flat", rng.randrange(1000), 1, rng.randrange(10, 30)) for since in changes]
        assert sum(each.fee for each in bought_days(history, day(31))) == history[-1].cost.price * 10**6
        revenues = {0: rng.choice([-50, 50]), **dict(enumerate(changes, 1))}  # refunds may outweigh sales
        assert sum(shares(amount := rng.randrange(-99, 999), revenues).values()) == amount
