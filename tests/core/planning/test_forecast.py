from collections import Counter
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from core.billing.accounts import Account
from core.campaigns.dimensions import facts_of
from core.campaigns.rules import Rules, RulesFile
from core.common.errors import UserError
from core.common.forms import fill
from core.common.settings import BillingSettings
from core.content.space import ConceptSpace
from core.planning.forecast import forecast
from core.planning.traffic import ReadPage, Traffic, ViewKind
from tests.support.magazine import campaign
from tests.support.market import Market

MONDAY = datetime(2027, 1, 4, tzinfo=UTC).timestamp()
WEEK = {"start": "2027-01-04", "end": "2027-01-10"}
SECTIONS = ["news", "sport", "arts"]
CLICK_RATE = 0.01


def readers(rng, weeks, slots=("side",)):
    """About 11,000 page views a week. Weekends are quiet, and phones come out in the evening."""
    for hour in range(168 * weeks.start, 168 * weeks.stop):
        rate = (15 + 60 * (1 - np.cos(hour / 24 * 2 * np.pi))) * (0.6 if hour % 168 >= 120 else 1)
        for at in np.sort(rng.random(rng.poisson(rate))).tolist():
            section = SECTIONS[np.searchsorted([0.5, 0.8], rng.random())]
            device = "mobile" if rng.random() < (0.7 if hour % 24 >= 16 else 0.3) else "desktop"
            country = "DE" if rng.random() < 0.4 else "US"
            kind = ViewKind(
                hour % 24,
                facts_of(device=device, language="en", country=country),
                tuple((slot, ()) for slot in slots),
            )
            yield MONDAY + (hour + at) * 3600, section, kind


def traffic_of(views):
    times, sections, kinds = zip(*views, strict=True)
    pages = [ReadPage(n, f"https://example.org/{name}/") for name, n in Counter(sections).items()]
    return Traffic(Counter(at // 3600 * 3600 for at in times), pages, Counter(kinds))


HISTORY = traffic_of(readers(np.random.default_rng(1), range(-4, 0)))


def predict(draft, *others, traffic=HISTORY, accounts=None, paused=(), now=MONDAY):
    draft, *others = fill(RulesFile, {"campaigns": [draft, *others]}).campaigns
    rules = Rules(campaigns=tuple(others), paused=frozenset(paused))
    return forecast(draft, rules, accounts or {}, traffic, ConceptSpace.empty(), BillingSettings(), now)


def deliver(campaigns, traffic, slots, seed=2):
    """The week that follows, through the production auction and pacing. Each campaign has one ad."""
    market, served = Market(*campaigns, hourly=traffic.hourly, seed=seed), Counter()
    targets = [each.get("target", {}) for each in campaigns]
    for at, section, kind in readers(np.random.default_rng(seed), range(1), slots):
        placed = []
        for slot in slots:
            facts = {
                "urls": f"/{section}/*",
                "devices": dict(kind.facts)["device"],
                "countries": dict(kind.facts)["country"],
                "placements": slot,
            }
            admitted = [
                each["id"] not in placed and all(v in target.get(key, [v]) for key, v in facts.items())
                for each, target in zip(campaigns, targets, strict=True)
            ]
            rates = CLICK_RATE * market.rng.lognormal(-0.125, 0.5, len(campaigns))
            placed.append(market.serve(at, rates, np.array(admitted)))
        served.update(placed)
    return served


def cpm(id, price=2, goal=None, **terms):
    goals = {"goal": {"impressions": goal}} if goal else {}
    return campaign(id, pricing={"model": "cpm", "price": price}, **WEEK | goals | terms)


SPORT, PHONES = {"urls": ["/sport/*"]}, {"devices": ["mobile"]}

MIXES = {
    "the leftovers of bookings that overlap in part": [
        cpm("draft", 1, target=PHONES),
        cpm("sport", goal=2000, target=SPORT),
        cpm("evenings", goal=1500, target={"hours": "16:00-23:00"}),
        cpm("ends", goal=1500, end="2027-01-06"),
    ],
    "an overbooked section, shared in proportion": [
        cpm("draft", 1, goal=3000, target=SPORT),
        cpm("sport", 5, goal=2500, target=SPORT),
        cpm("anywhere", goal=3000),
    ],
    "weekend hours under a sponsor and a daily budget": [
        cpm("draft", 1, target={"days": ["sat", "sun"], "hours": "06:00-22:00"}),
        campaign("sponsor", tier="sponsorship", share=0.4, target={"countries": ["DE"]}),
        cpm("budget", 4, budget={"daily": 1.2}),
    ],
    "a goal that bids against open-ended clicks": [
        cpm("draft", 2, goal=9000),
        campaign("clicks", pricing={"model": "cpc", "price": 0.25}, target={"countries": ["US"]}),
        cpm("eager", 3, goal=2000, pacing="asap"),
    ],
    "a sponsorship whose share must shrink": [
        cpm("draft", tier="sponsorship", share=0.7, target=PHONES),
        campaign("sponsor", tier="sponsorship", share=0.8, target=SPORT),
        cpm("anywhere", goal=3000),
    ],
    "two slots, and no ad twice on a page": [
        cpm("draft", 1, target={"countries": ["DE"]}),
        campaign("sponsor", tier="sponsorship", share=0.5),
        cpm("top", goal=7000, target={"placements": ["top"]}),
    ],
}


@pytest.mark.parametrize("mix", MIXES)
def test_the_forecast_is_within_a_tenth_of_what_a_simulated_week_delivers(mix):
    slots = ("top", "side") if "two slots" in mix else ("side",)
    traffic = traffic_of(readers(np.random.default_rng(1), range(-4, 0), slots)) if slots[1:] else HISTORY
    draft, *others = MIXES[mix]
    result, served = predict(draft, *others, traffic=traffic), deliver(MIXES[mix], traffic, slots)
    assert result.expected == pytest.approx(served["draft"], rel=0.1)
    assert result.expected < 0.9 * min(result.matching, result.wanted or np.inf)  # the others mattered
    if draft["pricing"]["price"] == 1 and "goal" not in draft:  # it takes what the others leave
        assert result.available == pytest.approx(served["draft"], rel=0.1)
    goals = {other["id"]: other["goal"]["impressions"] for other in others if "goal" in other}
    for rival in result.displaced:
        assert goals[rival.campaign] - rival.impressions == pytest.approx(served[rival.campaign], rel=0.1)


def test_a_large_market_that_settles_in_few_rounds_a_day_gets_nearly_the_same_forecast(monkeypatch):
    targets = [{}, SPORT, PHONES, {"hours": "16:00-23:00"}]
    others = [
        cpm(f"c{n}", 2 + n % 3, goal=200 + 5 * n, target=targets[n % 4], start=f"2027-01-0{4 + n % 5}")
        for n in range(24)
    ]
    patient = predict(cpm("draft", 1), *others)
    monkeypatch.setattr("core.planning.allocation._WORK", 0)
    hasty = predict(cpm("draft", 1), *others)
    assert (hasty.available, hasty.expected) == pytest.approx((patient.available, patient.expected), rel=0.03)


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
    result = predict(cpm("draft", 1, goal=1000), cpm("rich", 9))
    assert (result.expected, result.booked, result.overbooked) == (0, 0, False)
    assert "outbid" in result.warnings[0]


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
    logs = Traffic(HISTORY.hourly, [*HISTORY.pages, ReadPage(25, "https://example.org/rare")], {})
    target = {"urls": ["/rare"], "countries": ["DE"], "values": {"plan": ["paid"]}, "gender": ["female"]}
    warnings = " ".join(predict(cpm("draft", target=target, caps={"per_day": 1}), traffic=logs).warnings)
    for words in ("Only 25 recent page views", "countries and values", "Demographic", "Frequency caps"):
        assert words in warnings


@pytest.mark.parametrize("end", ["2027-01-03", "2999-01-01"])
def test_a_flight_out_of_reach_is_refused(end):
    with pytest.raises(UserError, match="Campaign draft"):
        predict(campaign("draft", end=end))


def test_one_surge_is_not_expected_again():
    surged = Traffic(
        {at: n * (20 if at < MONDAY - 27 * 86_400 else 1) for at, n in HISTORY.hourly.items()}, [], {}
    )
    assert surged.week(ZoneInfo("UTC")).sum() < 1.2 * HISTORY.week(ZoneInfo("UTC")).sum()


TERMS = st.fixed_dictionaries(
    {"price": st.sampled_from([0, 1, 5]), "goal": st.none() | st.integers(1, 10**12)},
    optional={
        "tier": st.sampled_from(["sponsorship", "house"]),
        "target": st.sampled_from([SPORT, PHONES, {"hours": "22:00-02:00"}, {"countries": ["FR"]}]),
        "budget": st.sampled_from([{"daily": 0}, {"daily": 1}, {"total": 3}]),
        "priority": st.just(0),
    },
)


@settings(max_examples=15)
@given(st.lists(TERMS, min_size=1, max_size=5))
def test_no_forecast_promises_more_than_there_is_or_than_is_wanted(terms):
    result = predict(*(cpm(f"c{n}", **each) for n, each in enumerate(terms)))
    assert 0 <= result.available <= result.matching
    assert (
        0 <= result.expected <= min(result.matching + 1, np.inf if result.wanted is None else result.wanted)
    )
    assert sum(rival.impressions for rival in result.competitors) == pytest.approx(
        result.booked, rel=0.01, abs=5
    )
