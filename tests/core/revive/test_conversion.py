from datetime import UTC, datetime
from decimal import Decimal
from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from core.common.errors import UserError
from core.revive.account import Account, Banner, Campaign, Client, Delivered, Rule, Zone
from core.revive.conversion import convert
from core.revive.delivery_rules import RuleReader
from tests.support.publisher import png

NOW = datetime(2027, 1, 1, tzinfo=UTC).timestamp()
TEXT = {"storagetype": "txt", "bannertext": "<b>Bread</b> &amp; cake", "url": "https://shop.example/"}
IMAGE = TEXT | {"storagetype": "web", "filename": "a.png", "width": 300, "height": 250}


def rule(type, comparison, data, logical="and"):
    return Rule(logical=logical, type=f"deliveryLimitations:{type}", comparison=comparison, data=data)


def converted(*banners, rules=(), zone=None, sets=None, file=png(300, 250), suspended=False, **campaign):  # noqa: B008
    def read(banner):
        if not file:
            raise UserError("a.png is missing.")
        return file

    banners = [Banner(bannerid=n, campaignid=1, **each) for n, each in enumerate(banners or [TEXT], 1)]
    account = Account(
        clients=[Client(clientid=1, clientname="Baker", suspended=suspended)],
        campaigns=[Campaign(campaignid=1, campaignname="Spring", clientid=1, **campaign)],
        banners=banners,
        zones=[Zone(zoneid=1, zonename="Side", **zone or {})],
        timezones={1: "UTC"},
        links={banner.bannerid: [0, 1] for banner in banners},
        rules={1: list(rules)},
        delivered={1: Delivered(400, 4, 1)},
        rule_sets=sets or {},
        images={},
    )
    found = convert(account, read, lambda name, data: "a-0123456789abcdef.png", NOW)
    return found.rules.campaigns, found.problems


FACTS = {
    "Geo:Country": ("countries", "DE AT US"),
    "Time:Hour": ("hours", "0 1 2"),
    "Site:Source": ("values.source", "a b c"),
}


@st.composite
def rules(draw):
    kind, logical = draw(st.sampled_from(list(FACTS))), draw(st.sampled_from(["and", "or"]))
    most = 1 if kind == "Site:Source" else 2
    values = draw(st.lists(st.sampled_from(FACTS[kind][1].split()), min_size=1, max_size=most))
    return rule(kind, draw(st.sampled_from(["==", "!="])), ",".join(values), logical)


@given(st.lists(rules(), max_size=6))
def test_the_alternatives_hold_exactly_where_the_rules_do(some):
    reader = RuleReader({}, "UTC")
    clauses = reader.alternatives(some)
    assert not reader.problems
    for values in product(*(each.split() for _, each in FACTS.values())):
        facts = dict(zip(FACTS, values, strict=True))
        truths = (
            f"{r.logical} {(facts[r.type.partition(':')[2]] in r.data.split(',')) == (r.comparison == '==')}"
            for r in some
        )
        expected = eval(" ".join(truths).partition(" ")[2] or "True")
        present = {(FACTS[kind][0], value) for kind, value in facts.items()}
        holding = [
            clause
            for clause in clauses
            if {key for key, _ in clause.wanted & present} == {key for key, _ in clause.wanted}
            and not clause.excluded & present
        ]
        assert bool(holding) == expected


def test_places_dates_and_rule_sets_are_carried_over():
    own = [
        rule("Site:Channel", "==", "7"),
        rule("Time:Date", ">", "20270131@UTC"),
        rule("Geo:City", "=~", "de|Köln, Bonn"),
    ]
    [campaign], problems = converted(rules=own, sets={7: [rule("Geo:Subdivision1", "!~", "DE|BY")]})
    assert not (problems or campaign.draft)
    target, [ad] = campaign.target, campaign.ads
    assert (target.countries, target.cities, target.exclude.regions) == (
        ("DE",),
        ("Bonn", "Köln"),
        ("DE-BY",),
    )
    assert (str(ad.start), ad.title) == ("2027-02-01", "Bread & cake")


@pytest.mark.parametrize(
    "unknown",
    [
        [rule("Client:Ip", "==", "10.0.0.*")],
        [rule("Site:Pageurl", "=x", "^/a")],
        [rule("Geo:Country", "!~", "A1,DE")],
        [rule("Site:Pageurl", "!~", "print=1")],
        [rule("Site:Pageurl", "=~", "/a/"), rule("Site:Pageurl", "=~", "/b/")],
        [rule("Site:Variable", "!~", "tags|news")],
        [rule("Time:Hour", "=~", "1@Asia/Tokyo")],
        [rule("Site:Channel", "==", "7")],
    ],
)
def test_a_rule_with_no_equivalent_is_named_and_its_ad_stays_paused_in_a_draft(unknown):
    [campaign], [problem] = converted(rules=unknown, sets={7: [rule("Site:Channel", "==", "7")]})
    assert campaign.draft
    assert campaign.ads[0].paused
    assert "“Spring”: banner 1" in problem


@pytest.mark.parametrize(
    ("banner", "options", "said"),
    [
        (IMAGE, {"file": None}, "a.png is missing"),
        (IMAGE, {"file": b"FWS"}, "not a PNG"),
        (IMAGE, {"file": png(728, 90)}, "stretched"),
        (TEXT | {"url": "shop"}, {}, "url"),
        (
            TEXT | {"ext_bannertype": "bannerTypeHtml:vastInlineBannerTypeHtml:vastInlineHtml"},
            {},
            "vastInline",
        ),
        (TEXT | {"append": "<img src=//a.example/i>"}, {}, "trackers"),
        (TEXT | {"block": 600}, {}, "begins again after 0:10:00"),
        (TEXT | {"storagetype": "html"}, {}, "nothing to show"),
        (TEXT, {"revenue": Decimal("1.2345"), "revenue_type": 1}, "now 1.234"),
        (
            TEXT,
            dict.fromkeys(("activate_time", "expire_time"), datetime(2027, 2, 1, 9, tzinfo=UTC)),
            "whole day",
        ),
        (TEXT, {"zone": {"delivery": 2}}, "link to zone 1"),
        (TEXT, {"priority": 5, "target_impression": 1000}, "1,000 impressions a day"),
    ],
)
def test_whatever_else_has_no_equivalent_makes_a_draft(banner, options, said):
    [campaign], problems = converted(banner, **options)
    assert campaign.draft
    assert said in problems[-1]


def test_a_suspended_managers_campaign_is_a_draft():
    [campaign], _ = converted(suspended=True)
    assert campaign.draft


def test_what_a_browser_forgave_comes_in_live():
    text = TEXT | {"bannertext": "1 < 2\x0bcakes<br>today", "url": " //shop.example/a b"}
    markup = "<svg xmlns='http://www.w3.org/2000/svg'/><a href='https://shop.example/x'>"
    [campaign], problems = converted(text, IMAGE | {"storagetype": "html", "htmltemplate": markup, "url": ""})
    assert (problems, campaign.draft, campaign.ads[0].title) == ([], False, "1 < 2 cakes today")
    assert [ad.url for ad in campaign.ads] == ["https://shop.example/a%20b", "https://shop.example/x"]


def test_orders_that_are_left_become_a_budget():
    [campaign], _ = converted(conversions=10, revenue=Decimal("6.5000"), revenue_type=3)
    assert (campaign.budget.total, campaign.draft) == (Decimal("58.5"), False)


def test_banners_that_differ_are_parted_unless_they_share_a_limit():
    german = [rule("Geo:Country", "=~", "DE")]
    campaigns, problems = converted(TEXT, TEXT, TEXT, rules=german)
    assert [(len(c.ads), c.target.countries, c.draft) for c in campaigns] == [
        (1, ("DE",), False),
        (2, (), False),
    ]
    for shared in ({"views": 1000}, {"session_capping": 2}, {"zone": {"capping": 5}}):
        [campaign], problems = converted(TEXT, TEXT, rules=german, **shared)
        assert (campaign.draft, [ad.paused for ad in campaign.ads]) == (True, [False, True])
        assert "Ad 2 also ran with" in problems[-1]
