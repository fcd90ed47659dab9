from datetime import UTC, date, datetime

import pytest

from core.billing.accounts import Account, Day
from core.campaigns.limits import Limits
from core.campaigns.rules import Campaign
from core.common.forms import fill
from core.common.money import MILLION
from core.planning.outlook import Outlook
from core.planning.progress import MAX_STEPS, course, progress, state

FLIGHT = {"start": "2027-01-04", "end": "2027-01-13"}  # ten days from a Monday
CPC = {"pricing": {"model": "cpc", "price": 0.5}}


def at(day, hour=0):
    return datetime(2027, 1, day, hour, tzinfo=UTC).timestamp()


def booked(terms, today=None, **billed):
    ads = [{"id": "a", "title": "A", "url": "https://shop.example/"}]
    campaign = fill(Campaign, {"id": "c", "advertiser": "Shop", "ads": ads} | terms)
    account = Account(Limits.of(campaign, "UTC"), days={date(2027, 1, 9): today or Day()}, **billed)
    return campaign, campaign.schedule("UTC"), account


@pytest.mark.parametrize(
    ("terms", "billed", "expected"),
    [
        (FLIGHT, {}, "running"),
        ({"start": "2027-01-10"}, {}, "scheduled"),
        ({"end": "2027-01-08"}, {}, "ended"),
        ({"target": {"hours": "08:00-10:00"}}, {}, "off_hours"),
        ({"goal": {"clicks": 3}}, {"clicks": 3}, "complete"),
        (CPC | {"budget": {"total": 10}}, {"spend": 9_600_000}, "complete"),
        (CPC | {"budget": {"daily": 1}}, {"today": Day(MILLION)}, "spent_today"),
        (
            {"pricing": {"model": "cpt", "price": 1}, "budget": {"daily": 1}},
            {"today": Day(MILLION, paid=True)},
            "running",
        ),
        (
            {"pricing": {"model": "cpt", "price": 2}, "budget": {"total": 3}},
            {"spend": 2 * MILLION},
            "complete",
        ),
    ],
)
def test_a_campaign_says_why_it_is_not_running(terms, billed, expected):
    assert state(*booked(terms, **billed), at(9, 12), paused=False) == expected


@pytest.mark.parametrize(("shown", "verdict"), [(400, "behind"), (480, "on_plan"), (600, "ahead")])
def test_delivery_is_judged_against_the_share_of_the_flight_that_has_passed(shown, verdict):
    found = progress(*booked(FLIGHT | {"goal": {"impressions": 1000}}, impressions=shown), at(1), at(9))
    assert (found.delivered, found.planned, found.verdict) == (shown / 1000, 0.5, verdict)


def test_the_plan_counts_only_the_time_in_which_a_campaign_could_run():
    goal = FLIGHT | {"goal": {"impressions": 1000}}
    assert progress(*booked(goal | {"target": {"days": ["sat", "sun"]}}), at(1), at(9)).planned == 0
    assert progress(*booked(goal), at(12), at(13)).planned == 0.5  # it was added late


def test_the_nearest_limit_is_the_one_shown_and_an_unpaced_campaign_has_no_plan():
    terms = CPC | {"budget": {"total": 10}, "goal": {"impressions": 1000}}
    found = progress(*booked(terms, impressions=100, spend=8 * MILLION), at(1), at(9))
    assert (found.measure, found.delivered, found.planned) == ("budget", 0.8, None)
    assert progress(*booked({}), at(1), at(9)) is None


def course_of(terms, by_day, now, expected):
    _, schedule, _ = booked(terms)
    figures = {"goal": 1000, "delivered": sum(by_day.values()), "planned": 0, "expected": expected}
    outlook = Outlook(id="c", advertiser="Shop", state="short", **figures)
    return course(
        outlook, schedule, {date(2027, 1, d): n for d, n in by_day.items()}, at(1), now, schedule.zone
    )


def test_a_course_adds_up_the_days_and_goes_on_to_the_expected_end():
    steps = course_of(FLIGHT, {4: 100, 6: 50}, at(6, 12), 900)
    assert [step.even for step in steps] == list(range(0, 1001, 100))
    assert [step.delivered for step in steps] == [0, 100, 100, 150] + [None] * 7
    assert [step.expected for step in steps] == [None] * 3 + list(range(200, 901, 100))


@pytest.mark.parametrize(
    "terms", [{"end": "2999-01-01"}, {"end": "2026-06-01"}, FLIGHT | {"start": "2027-01-13"}]
)
def test_a_course_is_short_and_reaches_the_goal_whatever_the_dates(terms):
    steps = course_of(terms, {}, at(6), 0)
    assert len(steps) <= MAX_STEPS + 2
    assert (steps[0].even, steps[-1].even, str(steps[-1].day)) == (0, 1000, terms["end"])
