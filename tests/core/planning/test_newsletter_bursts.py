"""Traffic that comes in one burst a week."""

from collections import Counter
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from core.planning.traffic import SlotKind, Traffic, ViewKind
from core.targeting.eligibility import Slot
from tests.support.market import MONDAY, Market, cpm, readers

WEEK_S = 7 * 86_400
MAIL, IMAGE = (Slot(placement="weekly", channel="email"),), {"image": "https://shop.example/a.png"}


def opens(weeks, count, wait_s=10):
    """Each Thursday at nine."""
    rng = np.random.default_rng(0)
    sent = (MONDAY + week * WEEK_S + 81 * 3600 for week in weeks)
    return [(at + wait, "news", ()) for at in sent for wait in np.sort(rng.exponential(wait_s, count))]


def test_bookings_are_delivered_in_full_beside_a_campaign_that_pays_more():
    later = {"end": "2027-01-17", "ad": IMAGE}
    market = Market(cpm("long", goal=90, **later), cpm("short", goal=70, ad=IMAGE), cpm("rival", 5, **later))
    served = market.run(opens(range(2), 100), MAIL, by=lambda at, _: (at - MONDAY) // WEEK_S)
    assert served == {0: {"short": 70, "long": 30}, 1: {"long": 60, "rival": 40}}


def test_a_booking_that_the_site_can_deliver_leaves_the_newsletter_to_one_that_needs_it():
    needy = cpm("needy", goal=90, ad=IMAGE, end="2027-01-11", target={"placements": ["weekly"]})
    market = Market(cpm("broad", goal=500, ad=IMAGE), needy).recall(readers(range(-7, 0), daily=300))
    assert market.run(opens([0], 100), MAIL)[3]["needy"] == 90


@pytest.mark.parametrize("issues", [1, 2, 4])
@pytest.mark.parametrize("wait_s", [10, 7200])
def test_a_week_is_forecast_to_have_one_issues_opens(issues, wait_s):
    times = [at for at, *_ in opens(range(issues), 500, wait_s)]
    kinds = {ViewKind(9, (), (SlotKind("weekly", channel="email"),)): len(times)}
    hourly = Traffic.whole_hours(Counter(at // 3600 * 3600 for at in times), times[0], times[-1] + 60, kinds)
    week = Traffic(hourly, (), kinds).week(ZoneInfo("UTC"))
    assert week.sum() == pytest.approx(500, rel=0.02) and week[3].sum() > 490
