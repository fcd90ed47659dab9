from datetime import UTC, date, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from core.delivery.rules import Campaign
from core.delivery.time_pricing import charge_for
from core.forms import fill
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


@given(
    st.dates(date(2027, 1, 1), date(2028, 12, 28)).filter(lambda day: day.day <= 28), st.integers(1, 10**9)
)
def test_the_days_of_a_month_add_up_to_its_price(start, price):
    pricing = {"model": "cpt", "price": f"{price}e-6", "per": "month"}
    booked = fill(Campaign, campaign("a", pricing=pricing, start=start))
    end = (start.replace(day=28) + timedelta(4)).replace(day=start.day)
    days = [start + timedelta(n) for n in range(-1, (end - start).days)]
    before, *charges = (charge_for(booked, booked.schedule("UTC"), day) for day in days)
    assert (before, sum(charges)) == (None, price)
