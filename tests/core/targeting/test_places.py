"""Regions and cities, from a header or a file to the rule that they match."""

from collections import Counter

import pytest

from agents.monitor.http.geography import Geography, Place
from core.campaigns.dimensions import apart_from_place, facts_of
from core.common.forms import Mistakes
from core.planning.cautions import place_cautions
from core.planning.places import located
from core.planning.traffic import SlotKind, ViewKind
from tests.support.geography import maxmind_file
from tests.support.magazine import campaign
from tests.support.market import Market

MUNICH = facts_of(country="DE", region="DE-BY", city="Munich")
PORTLANDS = [facts_of(country=c, region=r, city="Portland") for c, r in (("US", "US-OR"), ("AU", "AU-VIC"))]


def shown(target, place):
    return Market(campaign("local", target=target)).view(facts=facts_of(**place._asdict())) == ["local"]


@pytest.mark.parametrize(
    ("target", "headers", "expected"),
    [
        ({"regions": ["de-by"]}, ("DE", "BY", ""), True),
        ({"regions": ["DE-BY"]}, ("DE", "DEBY", ""), True),
        ({"regions": ["DE-BY"]}, ("DE", "BE", "Berlin"), False),
        ({"regions": ["DE-BY"]}, ("", "DE-BY", ""), False),
        ({"cities": ["MUNCHEN"]}, ("DE", "BY", "München"), True),
        ({"cities": ["Muenchen"]}, ("DE", "BY", "M%C3%BCnchen"), True),
        ({"cities": ["München"]}, ("DE", "BY", "M\udcfcnchen"), True),
        ({"cities": ["St. John's"]}, ("CA", "NL", "St Johns"), True),
        ({"cities": ["Halle (Saale)"]}, ("DE", "ST", "Halle (Saale)"), True),
        ({"cities": ["Portland (us-or)"]}, ("US", "OR", "Portland"), True),
        ({"cities": ["Portland (US-OR)"]}, ("US", "ME", "Portland"), False),
        ({"cities": ["Paris, FR"]}, ("US", "TX", "Paris"), False),
        ({"cities": ["Paris, FR"]}, ("FR", "", "Paris"), True),
        ({"exclude": {"cities": ["Munich"]}}, ("DE", "BY", "Munich"), False),
        ({"exclude": {"regions": ["DE-BY"]}}, ("DE", "", ""), True),
    ],
)
def test_a_rule_matches_however_the_proxy_spells_the_place(target, headers, expected):
    assert shown(target, Geography("").place_of("198.18.0.1", Place(*headers))) is expected


def test_a_city_file_gives_every_name_and_region_unless_a_header_names_another_country(tmp_path):
    london = {
        "country": {"iso_code": "GB"},
        "subdivisions": [{"iso_code": "ENG"}, {"iso_code": "LND"}],
        "city": {"names": {"fr": "Londres", "en": "London"}},
    }
    (file := tmp_path / "city.mmdb").write_bytes(maxmind_file("GeoLite2-City", london, london))
    geography = Geography(str(file))
    place = geography.place_of("1.2.3.4", Place("GB"))
    assert shown({"regions": ["GB-LND"], "cities": ["Londres (GB-ENG)"]}, place)
    assert geography.place_of("1.2.3.4", Place("FR")) == Place("FR")


def test_a_region_must_be_a_code():
    with pytest.raises(Mistakes, match="DE-BY"):
        Market(campaign("local", target={"regions": ["Bavaria"]}))


def test_the_planner_splits_traffic_only_by_the_places_that_rules_name():
    general, _ = apart_from_place(facts_of(device="mobile") + MUNICH)
    kinds = {ViewKind(hour, general, (SlotKind("side"),)): 100 for hour in range(24)}
    places = {MUNICH: 250} | {facts_of(country="DE", city=f"Town {n}"): 1 for n in range(750)}
    market = Market(campaign("local", target={"cities": ["Munich"]}))
    split, views = located(kinds, places, market.catalogue.campaigns), Counter()
    for kind, count in split.items():
        views[not market.snapshot.eligibility.of_reader(kind.facts)] += count
    assert (general, len(split), views) == (
        facts_of(device="mobile", country="DE"),
        48,
        {True: 600, False: 1800},
    )


@pytest.mark.parametrize(
    ("city", "places", "expected"),
    [
        ("Munich", [facts_of(country="DE")], "no reader's city has been known"),
        ("München", [MUNICH], "Check the spelling"),
        ("Portland", PORTLANDS, "a city in AU and US"),
        ("Portland (US)", PORTLANDS, ""),
    ],
)
def test_a_city_that_cannot_match_or_is_ambiguous_is_pointed_out(city, places, expected):
    [local] = Market(campaign("local", target={"cities": [city]})).catalogue.campaigns
    said = " ".join(place_cautions(local, [], places))
    assert expected in said if expected else not said
