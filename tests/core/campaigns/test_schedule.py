from datetime import UTC, date, datetime, timedelta

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from core.billing.time_pricing import charge_for
from core.campaigns.rules import Campaign
from core.campaigns.schedule import WEEKDAYS, day_at, midnight
from core.common.forms import fill
from tests.support.magazine import campaign

VIENNA = {"timezone": "Europe/Vienna"}


def against(utc, **terms):
    at = datetime.fromisoformat(utc).replace(tzinfo=UTC).timestamp()
    return fill(Campaign, campaign("a", **terms)).schedule("UTC").rule_against(at)


@pytest.mark.parametrize(
    ("utc", "rule"),
    [
        ("2027-03-27 10:59", "target.hours"),
        ("2027-03-27 11:00", None),
        ("2027-03-28 09:59", "target.hours"),  # the clocks have gone forward
        ("2027-03-28 10:00", None),
        ("2027-03-28 22:00", "target.hours"),
    ],
)
def test_dayparts_follow_the_wall_clock_across_daylight_saving(utc, rule):
    assert against(utc, target=VIENNA | {"hours": "12:00-24:00"}) == rule


def test_dates_are_in_the_campaigns_zone_and_the_end_is_inclusive():
    terms = {"start": "2027-01-01", "end": "2027-01-31", "target": VIENNA}
    times = "2026-12-31 22:59", "2026-12-31 23:00", "2027-01-31 22:59", "2027-01-31 23:00"
    assert [against(time, **terms) for time in times] == ["start", None, None, "end"]


def test_hours_may_run_past_midnight_and_days_may_be_named():
    target = {"hours": "22-6", "days": ["Fri", "saturday"]}
    times = "2027-01-01 23:00", "2027-01-02 05:59", "2027-01-02 06:00", "2027-01-03 23:00"
    assert [against(time, target=target) for time in times] == [None, None, "target.hours", "target.days"]


ZONES = st.sampled_from(["UTC", "Europe/Vienna", "America/Santiago"])
HOURS = st.sampled_from([[], ["22:00-06:00"], ["02:00-03:00"], ["02:30-03:15"], ["23:30-00:30", "9-10"]])


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.dates(date(2027, 1, 1), date(2028, 12, 31)),
    st.booleans(),
    st.integers(1, 10**10),
    st.fixed_dictionaries({"days": st.lists(st.sampled_from(WEEKDAYS)), "hours": HOURS, "timezone": ZONES}),
    st.integers(0, 27),
)
@example(date(2027, 3, 1), False, 2800, {"days": ["sun"], "hours": ["2-3"], "timezone": "Europe/Vienna"}, 0)
def test_the_scheduled_days_of_a_month_add_up_to_its_price(first, has_start, price, target, cut):
    def charges(**terms):
        pricing = {"model": "cpt", "price": f"{price}e-6", "per": "month"}
        booked = fill(Campaign, campaign("a", pricing=pricing, target=target, **terms))
        schedule = booked.schedule("UTC")
        every = {day: charge_for(booked, schedule, day) for day in days}
        return schedule, {day: cost for day, cost in every.items() if cost is not None}

    first, start = (first, {"start": first}) if has_start else (first.replace(day=1), {})
    following = (first.replace(day=28) + timedelta(4)).replace(day=1)
    last_of_following = (following.replace(day=28) + timedelta(4)).replace(day=1) - timedelta(1)
    length = (following.replace(day=min(first.day, last_of_following.day)) - first).days
    days = [first + timedelta(n) for n in range(-has_start, length)]
    schedule, whole = charges(**start)
    began = int(midnight(days[0], schedule.zone))
    quarters = range(began, int(midnight(days[-1] + timedelta(1), schedule.zone)), 900)
    assert whole.keys() == {day_at(at, schedule.zone) for at in quarters if not schedule.rule_against(at)}
    assert sum(whole.values()) == price
    assert max(whole.values()) - min(whole.values()) <= 1
    assert charges(**start, end=days[-1])[1] == whole
    end = first + timedelta(cut)
    assert charges(**start, end=end)[1] == {day: cost for day, cost in whole.items() if day <= end}
