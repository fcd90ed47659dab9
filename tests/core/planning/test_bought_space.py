"""Matching campaigns to own and bought space, and the calendar of what is sold."""

from datetime import date

import pytest

from core.planning.book import Book
from core.planning.calendar import calendar
from core.planning.forecast import forecast
from core.planning.market import Market as Survey
from core.planning.outlook import outlooks
from core.ranking.plan import NO_PLAN
from core.targeting.eligibility import Slot
from tests.support.magazine import campaign
from tests.support.market import MONDAY, WEEK, Market, cpm, readers

OWN, PARTNER = Slot(placement="own"), Slot(placement="partner")
ONLY_THERE = {"placements": ["partner"]}


def partner(model="cpm", price=2, **dates):
    return [{"id": "Partner", "cost": {"model": model, "price": price, **dates}}]


def priced(model, price, **terms):
    return campaign("it", pricing={"model": model, "price": price}, **terms)


def book_of(market, slots=(OWN, PARTNER)):
    market.recall(readers(range(-7, 0), daily=300), slots)
    survey = Survey.survey(market.snapshot, market.delivery.traffic(MONDAY), market.accounts)
    return Book(survey, market.accounts, MONDAY, MONDAY + 14 * 86_400)


@pytest.mark.parametrize(
    ("it", "space", "is_bought"),
    [
        (cpm("it", 3), partner(), True),
        (cpm("it", 1.5, priority=10), partner(), False),
        (cpm("it", 1.5, goal=10**6, pacing="asap"), partner(), False),
        (priced("cpc", 0.25), partner(), True),  # it is clicked once in a hundred
        (priced("cpc", 0.15), partner(), False),
        (campaign("it", tier="house"), partner(), False),
        (campaign("it"), partner(), False),
        (campaign("it", tier="house"), partner("flat", 500), True),
        (cpm("it", 0.1), partner("share", 0.9), True),
        (priced("cpt", 9, tier="sponsorship"), partner(), False),
        (priced("cpt", 9, tier="sponsorship", target=ONLY_THERE), partner(), True),
        (cpm("it", 3), partner(end="2027-01-03"), False),
        (cpm("it", 3, tier="sponsorship"), partner("flat", start="2027-01-05"), False),
        (cpm("it", 3), [{"id": "partner", "floor": 4}], False),
    ],
)
def test_an_impression_is_bought_only_on_its_dates_and_for_a_gain(it, space, is_bought):
    market = Market(it, placements=space, click_rates=[0.01])
    assert market.view(slots=[PARTNER]) == ["it" if is_bought else None]
    assert market.view(slots=[OWN]) == [None if "target" in it else "it"]


@pytest.mark.parametrize("space", [partner(), partner("share", 0.5)])
def test_a_booking_buys_only_what_own_space_cannot_give_it(space):
    def shares(goal):
        market = Market(cpm("it", 5, goal, end="2027-01-05"), placements=space)
        for n, (at, section, facts) in enumerate(readers(range(-3, 0), daily=600)):
            market.recall([(at, section, facts)], [(OWN, PARTNER)[n % 2]])
        served = [0, 0]
        for n, (at, section, facts) in enumerate(readers(range(2), daily=600)):
            served[n % 2] += market.view(at, section, facts, [(OWN, PARTNER)[n % 2]]) == ["it"]
        assert sum(served) >= 0.99 * goal
        return served[1] / goal

    assert shares(300) < 0.1
    assert 0.25 < shares(900) < 0.5


def test_a_booking_that_cannot_pay_for_the_space_it_needs_is_told_so():
    book = book_of(Market(cpm("it", 1, 1000, target=ONLY_THERE), placements=partner()))
    [outlook] = outlooks(book, book.plan(NO_PLAN, 1.0))
    assert (outlook.state, outlook.expected) == ("short", 0)
    assert "on partner that would cost more than it earns" in outlook.cause


def test_the_calendar_agrees_with_the_plan_and_the_forecast():
    campaigns = cpm("it", 5, 700, target=ONLY_THERE), campaign("draft", target=ONLY_THERE, **WEEK)
    market = Market(*campaigns, placements=partner("flat", 100, end="2027-01-08"))
    book = book_of(market)
    own, bought = calendar(book, date(2027, 1, 4), 7)
    assert sum(own.sold) == 0
    assert sum(bought.sold) == pytest.approx(700, abs=5)
    assert [(each.campaign, each.impressions) for each in bought.campaigns] == [("it", 700)]
    assert bought.sold[5:] == bought.free[5:] == [0, 0]
    days = forecast("draft", book.market, market.accounts, MONDAY).days
    assert bought.free == pytest.approx([each.available for each in days], abs=1)
