from collections import Counter
from dataclasses import replace
from functools import cache
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from core.billing.accounts import Account
from core.common.errors import UserError
from core.planning import market as planning
from core.planning.forecast import forecast
from core.planning.traffic import Traffic
from core.targeting.eligibility import Slot
from tests.support.magazine import campaign
from tests.support.market import MONDAY, Market, cpm, readers

DAILY = 1600
ONE_SLOT, TWO_SLOTS = (Slot(placement="side"),), (Slot(placement="top"), Slot(placement="side", position=1))
PAST = list(readers(range(-14, 0), daily=DAILY))


@cache
def history():
    return Market(campaign("any")).recall(PAST, ONE_SLOT).delivery.traffic(MONDAY)


def predict(draft, *others, traffic=None, accounts=None, paused=(), now=MONDAY):
    market = Market(draft, *others, paused=paused, click_rates=[0.01] * (1 + len(others)))
    surveyed = planning.Market.survey(market.snapshot, traffic or history(), accounts or {})
    return forecast(draft["id"], surveyed, accounts or {}, now)


SPORT, PHONES = {"urls": ["/sport/*"]}, {"devices": ["mobile"]}

MIXES = {
    "the leftovers of bookings that overlap in part": [
        cpm("draft", 1, target=PHONES),
        cpm("section", goal=500, target=SPORT),
        cpm("evenings", goal=400, target={"hours": "16:00-23:00"}),
        cpm("ends", goal=500, end="2027-01-04"),
    ],
    "an overbooked section, shared in proportion": [
        cpm("draft", 1, goal=850, target=SPORT),
        cpm("section", 5, goal=700, target=SPORT),
        cpm("anywhere", goal=850),
    ],
    "some hours under a sponsor and a daily budget": [
        cpm("draft", 1, target={"days": ["tue"], "hours": "06:00-22:00"}),
        campaign("sponsor", tier="sponsorship", share=0.4, target={"countries": ["DE"]}),
        cpm("budget", 4, budget={"daily": 1.2}),
    ],
    "a budget that bids against open-ended clicks": [
        cpm("draft", 2, budget={"total": 5}),
        campaign("clicks", pricing={"model": "cpc", "price": 0.25}, target={"countries": ["US"]}),
        cpm("eager", 3, goal=500, pacing="asap"),
    ],
    "two slots, and no ad twice on a page": [
        cpm("draft", goal=2500, target={"placements": ["top"]}),
        campaign("sponsor", tier="sponsorship", share=0.5),
        cpm("anywhere", goal=1400),
    ],
}


@pytest.mark.parametrize("mix", MIXES)
def test_the_forecast_is_within_a_tenth_of_what_two_simulated_days_deliver(mix):
    slots = TWO_SLOTS if "two slots" in mix else ONE_SLOT
    draft, *others = (each | {"end": min(each.get("end", "3"), "2027-01-05")} for each in MIXES[mix])
    market = Market(draft, *others, click_rates=[0.01] * len(MIXES[mix])).recall(PAST, slots)
    result = predict(draft, *others, traffic=market.delivery.traffic(MONDAY))
    served = sum(market.run(readers(range(2), daily=DAILY), slots).values(), Counter())
    assert result.expected == pytest.approx(served["draft"], rel=0.1)
    assert result.expected_clicks == pytest.approx(0.01 * served["draft"], rel=0.2)
    assert result.expected < 0.95 * min(result.matching, result.wanted or np.inf)  # the others mattered
    goals = {other["id"]: other["goal"]["impressions"] for other in others if "goal" in other}
    for rival in result.displaced:
        assert goals[rival.campaign] - rival.impressions == pytest.approx(served[rival.campaign], rel=0.1)


def test_a_goal_that_fits_gets_no_warning_and_an_overbooked_one_names_who_loses():
    booked = cpm("sport", goal=2500, target=SPORT)
    fits, too_many = (predict(cpm("draft", goal=goal, target=SPORT), booked) for goal in (500, 3000))
    assert (fits.expected, fits.overbooked, fits.warnings) == (pytest.approx(500, abs=5), False, [])
    assert fits.booked == pytest.approx(2500, rel=0.01)
    assert too_many.overbooked
    assert too_many.warnings[0].startswith("Overbooked: it wants 3,000")
    assert [rival.campaign for rival in too_many.displaced] == ["sport"]


def test_a_narrow_goal_is_not_overbooked_by_a_broad_one_that_can_move():
    result = predict(cpm("draft", goal=2600, target=SPORT), cpm("anywhere", 5, goal=5000))
    assert result.available < 2600 * 0.8
    assert (result.expected, result.overbooked) == (pytest.approx(2600, rel=0.02), False)


def test_being_outbid_is_not_called_overbooking():
    result = predict(cpm("draft", 1, budget={"total": 1}), cpm("rich", 9))
    assert (result.expected, result.booked, result.overbooked) == (0, 0, False)
    assert "outbid by rich" in result.warnings[0]


def test_a_booking_is_expected_in_full_beside_a_dearer_campaign():
    result = predict(cpm("draft", 1, goal=1000), cpm("rich", 9))
    assert (result.expected, result.warnings) == (1000, [])


def test_shares_of_voice_over_the_whole_are_overbooked():
    sponsor = campaign("sponsor", tier="sponsorship", share=0.6, target=SPORT)
    assert predict(cpm("draft", tier="sponsorship", share=0.5), sponsor).overbooked
    assert not predict(cpm("draft", tier="sponsorship", share=0.4), sponsor).overbooked


def test_campaigns_that_are_paused_spent_over_or_elsewhere_take_nothing():
    others = [
        cpm("paused", goal=5000),
        cpm("spent", goal=5000),
        cpm("before", goal=5000, end="2027-01-05"),
        cpm("elsewhere", goal=5000, target={"exclude": SPORT}),
        cpm("house", goal=5000, tier="house"),
    ]
    draft = cpm("draft", start="2027-01-06", target=SPORT)
    result = predict(draft, *others, paused=["paused"], accounts={"spent": Account(impressions=5000)})
    assert (result.competitors, result.available, len(result.days)) == ([], result.matching, 5)
    assert result.matching > 1000


def test_hours_are_on_the_clock_of_the_campaigns_zone():
    tokyo = predict(cpm("draft", target={"hours": "18:00-24:00", "timezone": "Asia/Tokyo"}))
    assert tokyo.matching == pytest.approx(
        predict(cpm("draft", target={"hours": "09:00-15:00"})).matching, rel=0.01
    )


def test_only_the_rest_of_today_is_on_offer():
    whole, half = (predict(cpm("draft"), now=MONDAY + hours * 3600).days[0].matching for hours in (0, 12))
    assert half == pytest.approx(whole / 2, rel=0.1)


def test_it_says_what_it_cannot_know():
    rare = Market(campaign("any")).recall([(MONDAY - 1, "rare", ())] * 25).delivery.traffic(MONDAY).pages
    logs = replace(history(), pages=[*history().pages, *rare], kinds={})
    target = {"urls": ["/rare/*"], "countries": ["DE"], "values": {"plan": ["paid"]}, "gender": ["female"]}
    warnings = " ".join(predict(cpm("draft", target=target, caps={"per_day": 1}), traffic=logs).warnings)
    for words in ("Only 25 recent page views", "countries and values", "Demographic", "Frequency caps"):
        assert words in warnings


@pytest.mark.parametrize("end", ["2027-01-03", "2999-01-01"])
def test_a_flight_out_of_reach_is_refused(end):
    with pytest.raises(UserError, match="Campaign draft"):
        predict(campaign("draft", end=end))


def test_one_surge_is_not_expected_again():
    surged = Traffic(
        {at: n * (20 if at < MONDAY - 13 * 86_400 else 1) for at, n in history().hourly.items()}, [], {}
    )
    assert surged.week(ZoneInfo("UTC")).sum() < 1.2 * history().week(ZoneInfo("UTC")).sum()


@pytest.mark.parametrize(
    ("days", "expected"),
    [
        ([24] * 14 + [120_000] * 7, [120_000] * 7),
        ([3, 0, 0, 0, 0, 0, 2400], [2400] * 7),
        ([9600] * 10 + [2400] * 4, [2400] * 7),
        (([2400] * 5 + [24_000] * 2) * 2, [2400] * 5 + [24_000] * 2),
    ],
    ids=["a lasting rise", "a launch", "a lasting fall", "busy weekends"],
)
def test_traffic_that_lasts_or_recurs_is_expected_again(days, expected):
    hours = np.repeat(days, 24) / 24
    hourly = {MONDAY - 3600 * (len(hours) - n): views for n, views in enumerate(hours.tolist())}
    week = Traffic(Traffic.since_last_step(hourly), []).week(ZoneInfo("UTC"))
    assert week.sum(axis=1) == pytest.approx(expected, rel=0.15)


TERMS = st.fixed_dictionaries(
    {"price": st.sampled_from([0, 1, 5]), "goal": st.none() | st.integers(1, 10**12)},
    optional={
        "tier": st.sampled_from(["sponsorship", "house"]),
        "target": st.sampled_from([SPORT, PHONES, {"hours": "22:00-02:00"}, {"countries": ["FR"]}]),
        "budget": st.sampled_from([{"daily": 0}, {"daily": 1}, {"total": 3}]),
        "priority": st.just(0),
    },
)


@settings(max_examples=10)
@given(st.lists(TERMS, min_size=1, max_size=5))
def test_no_forecast_promises_more_than_there_is_or_than_is_wanted(terms):
    result = predict(*(cpm(f"c{n}", **each) for n, each in enumerate(terms)))
    assert 0 <= result.available <= result.matching
    assert (
        0 <= result.expected <= min(result.matching + 1, np.inf if result.wanted is None else result.wanted)
    )
    assert sum(rival.impressions for rival in result.competitors) >= 0.99 * result.booked - 5


def test_a_booking_is_forecast_from_the_slots_of_its_own_channel():
    film = cpm("draft", goal=10**6, ad={"video": "film-0123456789abcdef.mp4"})
    preroll = (Slot(placement="preroll", channel="video"),)
    players = Market(campaign("any")).recall(PAST, preroll).delivery.traffic(MONDAY)
    text = cpm("draft", goal=10**6)
    assert predict(film).expected == predict(text, traffic=players).expected == 0
    assert predict(film, traffic=players).expected == pytest.approx(predict(text).expected, rel=0.01)
    assert predict(text).expected > DAILY
