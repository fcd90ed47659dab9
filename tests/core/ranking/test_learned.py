from collections import Counter
from dataclasses import replace

import msgspec
import numpy as np
import pytest

from core.billing.budget_guard import BudgetGuard
from core.campaigns.catalogue import Catalogue
from core.campaigns.rules import RankingPolicy, Rules
from core.common.settings import Settings
from core.content.pages import PageTable
from core.content.space import Vectors
from core.learning import decision_log
from core.learning.examples import Examples
from core.learning.fitting import predict
from core.learning.model import FEATURES, PRIOR, click_rates
from core.ranking.ads import AdTable
from core.ranking.context import Models
from core.ranking.decision import AdRequest, Decision
from core.ranking.pacer import Pacer
from core.ranking.ranker import FEW
from core.ranking.reasons import why
from core.ranking.snapshot import Snapshot
from core.targeting.caps import FrequencyCounts
from core.targeting.eligibility import Eligibility, Slot, TargetingContext
from core.usage.response import AdResponse
from core.usage.visitor import Visitor
from tests.support.stage import simulated, stage

SETTINGS = Settings()


class Site:
    """The demo's pages, with a campaign for each `(subject, terms)`."""

    def __init__(self, *billing_terms, fronts=()):
        content, rows = stage().content, [3 * subject for subject, _ in billing_terms]
        ad = {"id": "a", "title": "a", "url": "https://shop.example"}
        campaigns = [
            {"id": str(n), "advertiser": "a", "ads": [ad]} | terms
            for n, (_, terms) in enumerate(billing_terms)
        ]
        catalogue = Catalogue(msgspec.convert({"campaigns": campaigns}, Rules), "UTC")
        self.ids = [creative.ad_id for creative in catalogue.creatives]
        self.pages, response = PageTable(content.space, fronts=fronts), AdResponse.empty()
        self.pages.add(content.pages.tolist(), content.vectors, [False] * len(content.pages))
        ads = AdTable(self.ids, stage().ads.rows(rows), content.space, response)
        models = Models(self.pages, ads, response.patterns, SETTINGS.model)
        self.snapshot = Snapshot(catalogue, Eligibility(catalogue, content.space), models, SETTINGS)
        self.guard, self.rng = BudgetGuard(10), np.random.default_rng(0)
        self.guard.adopt(catalogue)
        self.pacer = Pacer(self.guard, SETTINGS.billing.nominal_click_price)

    def page(self, subject, nth=0):
        return self.pages.get(int(stage().content.pages[stage().subjects[:, subject]][nth]))

    def view(self, subject, visitor=None, searched=(), nth=0, came_from=None, **targeting):
        page = self.page(subject, nth)
        if visitor:
            visitor.view(page.id, 0, searched)
        ad_request = AdRequest(
            at=0,
            page=page,
            targeting_context=TargetingContext(),
            searched=searched,
            visitor=visitor,
            came_from=came_from,
            frequency=FrequencyCounts(),
            placed=set(),
        )
        return Decision(self.snapshot, self.pacer, ad_request, self.rng, RankingPolicy(**targeting))

    def rates(self, *arguments, **options):
        return self.view(*arguments, **options).appraise(Slot()).click_rates

    def winners(self, times, **targeting):
        return Counter(self.view(0, **targeting).choose(Slot()).ad for _ in range(times))


def each_subject(**terms):
    return Site(*((subject, terms) for subject in range(6)))


def visitor():
    return Visitor(SETTINGS.model, 1800)


def cpm(price):
    return {"pricing": {"model": "cpm", "price": price}}


def test_before_any_click_a_page_gets_its_subjects_ad_but_for_a_few_trials():
    assert 0.96 < each_subject().winners(600)[0] / 600 < 1


def test_propensities_are_the_chances_of_the_choices():
    site = each_subject()
    choices = [site.view(0, exploration=0.5).choose(Slot()) for _ in range(800)]
    propensities = {choice.ad: decision_log.decode(choice.evidence).propensity for choice in choices}
    assert sum(propensities.values()) == pytest.approx(1)
    for ad, times in Counter(choice.ad for choice in choices).items():
        assert times / 800 == pytest.approx(propensities[ad], abs=0.05)


@pytest.mark.parametrize(
    ("relevant", "other"), [({"tier": "house"}, {}), (cpm("1"), cpm("1.001")), ({"priority": 0}, {})]
)
def test_neither_relevance_nor_a_trial_crosses_a_tier_or_a_fixed_price(relevant, other):
    assert Site((0, relevant), (1, other)).winners(50, exploration=1) == {1: 50}


def test_reading_raises_an_ad_even_when_pages_pass_in_no_time():
    site, reader = each_subject(), visitor()
    for nth in range(3):
        site.view(1, reader, nth=nth)
    raised = site.rates(0, reader) / site.rates(0)
    assert raised.argmax() == 1
    assert raised[1] > 1.1


def test_a_search_raises_its_ad():
    site = each_subject()
    assert site.rates(0, searched=stage().searches[1])[1] > 5 * site.rates(0)[1]


def test_a_reader_with_no_id_is_ranked_by_the_page_as_it_is_whoever_came_before():
    site, content = each_subject(), stage().content
    untouched = each_subject().rates(0)
    assert (site.rates(0, searched=stage().searches[1]) != untouched).any()
    site.rates(0, visitor(), stage().searches[2])
    site.winners(5)
    assert (site.rates(0) == untouched).all()

    rows = stage().subjects[:, 1].nonzero()[0][:1]
    rewritten = Vectors(content.vectors.latent[rows], content.vectors.lexical[rows])
    site.pages.add([int(content.pages[stage().subjects[:, 0]][0])], rewritten, [False])
    assert site.rates(0) == pytest.approx(site.rates(1))


def test_shown_and_clicked_ads_give_way_to_their_like():
    site, reader = Site((0, {}), (0, {}), (0, {}), (1, {})), visitor()
    site.view(0, reader)
    reader.saw(site.ids[0])
    reader.clicked(site.ids[0])
    reader.saw(site.ids[1])
    assert site.rates(0, reader, nth=1).argsort().tolist() == [3, 0, 1, 2]


def test_a_housing_campaign_is_ranked_and_recorded_as_if_there_were_no_visitor():
    site, reader = Site((1, {"category": "housing"})), visitor()
    site.view(1, reader, searched=stage().searches[1])
    assert site.view(0, reader).choose(Slot()) == site.view(0).choose(Slot())


def test_a_shortlist_holds_the_best_ad_and_the_dearest():
    billing_terms = [(1 + n % 5, {}) for n in range(FEW)] + [(0, {})]
    assert Site(*billing_terms).winners(1, exploration=0) == {FEW: 1}
    assert Site(*billing_terms, (2, cpm("50"))).winners(1) == {FEW + 1: 1}


@pytest.mark.parametrize("policy", ["learned", "paper", "contextual", "rotation"])
def test_every_policy_records_evidence_from_which_the_trainer_predicts_what_was_served(policy):
    world, server = simulated("search", 900, ads=6)  # one for each subject, so that none inherits
    server.serve(world.views[:850], policy)
    server.mine(world.views[850].at)
    server.serve(world.views[850:899], policy)
    model = server.trainer.model
    server.mine(world.views[899].at)
    served: Examples = server.trainer.window()[850:]
    assert model.version > 0
    odds = predict(model, served) + model.calibration.shift
    assert click_rates(odds) == pytest.approx(served.predicted, rel=0.02)


def told(decision):
    choice = decision.choose(Slot())
    return why(decision.catalogue.creatives[choice.ad].campaign, choice.signals)


def test_a_front_page_gives_way_to_the_reading_or_else_to_the_page_before():
    site, reader = Site(*((n, {}) for n in range(6)), fronts=[each_subject().page(0).id]), visitor()
    assert site.rates(0).argmax() == 0
    for nth in range(2):
        site.view(1, reader, nth=nth)
    assert site.rates(0, reader).argmax() == site.rates(0, came_from=site.page(1)).argmax() == 1
    assert told(site.view(0, reader, exploration=0)) == "It suits the pages that you have read on this site."
    assert (
        told(site.view(0, came_from=site.page(1), exploration=0)) == "It suits the page that you came from."
    )
    assert site.rates(2, reader).argmax() == 2, "an article holds its own"


def test_the_page_before_is_not_logged_and_plays_no_part_for_a_housing_campaign():
    site = Site((1, {}), (1, {"category": "housing"}))
    plain, referred = site.view(0), site.view(0, came_from=site.page(1))
    assert (site.rates(0, came_from=site.page(1)) > site.rates(0)).tolist() == [True, False]
    logs = [decision_log.decode(each.choose(Slot()).evidence) for each in (plain, referred)]
    assert logs[0].subject == logs[1].subject


@pytest.mark.parametrize("policy", ["learned", "paper", "contextual", "rotation"])
def test_a_reader_who_gave_no_consent_is_told_nothing_of_their_reading(policy):
    site = each_subject()
    said = {told(site.view(subject, policy=policy, exploration=0)) for subject in range(6)}
    assert not any("you have read" in each or "like yours" in each for each in said)
    assert any("this page" in each for each in said) == (policy != "rotation")


def test_a_reason_is_given_only_if_it_decided():
    assert "suits the subject" in told(Site((0, cpm("1")), (1, cpm("1"))).view(0, exploration=0))
    assert told(Site((0, cpm("2")), (1, cpm("1"))).view(0)) == "The advertiser bid the most for this space."
    assert told(Site((0, {})).view(0)) == "It is the ad that was available for this space."
    assert "takes its turn" in told(Site((1, {}), (2, {})).view(0))


def taught(site, ads, appeals, information):
    vectors = np.zeros((len(ads), PRIOR.vectors.shape[1]), np.float32)
    vectors[:, 0], order = appeals, np.argsort(ads)
    known = {
        "ads": np.array(ads)[order],
        "vectors": vectors[order],
        "information": np.full(len(ads), information),
    }
    models = replace(site.snapshot.models, click_model=msgspec.structs.replace(PRIOR, **known))
    site.snapshot = replace(site.snapshot, models=models)
    return site


@pytest.mark.parametrize(("clicks", "is_said"), [(1.0, False), (40.0, True)])
def test_often_takes_more_than_a_click(clicks, is_said):
    site = Site((1, {}), (2, {}))
    assert ("often" in told(taught(site, site.ids[:1], [2], clicks).view(0, exploration=0))) == is_said


def test_a_new_ad_starts_from_the_ads_on_its_subject_and_from_its_own_earlier_campaign():
    site = Site((1, {}), (1, {}), (2, {}), (3, {}))
    before = site.rates(0)
    site.snapshot.models.ads.forebears[3] = np.array([77])
    teacher, alike, other, renewed = taught(site, [site.ids[0], 77], [1, -1], 100.0).rates(0) / before
    assert teacher > alike > 1.3
    assert (other, renewed) == pytest.approx((1, np.exp(-1)), rel=0.02)


def test_the_bids_that_are_explained_are_those_that_decide():
    site = Site((0, {}), (1, {"priority": 30}), (2, cpm("0.2")))
    for subject in range(3):
        decision = site.view(subject, exploration=0)
        assert decision.choose(Slot()).ad == decision.appraise(Slot()).bids.argmax()


@pytest.mark.parametrize("others", [0, FEW])
def test_what_is_explained_adds_up_to_the_click_rate_that_is_served(others):
    site, reader = Site((0, {}), (1, {"category": "housing"}), (2, {}), *[(4, {})] * others), visitor()
    site.view(2, reader, searched=stage().searches[2])
    reader.saw(site.ids[2])
    for subject in range(3):
        decision = site.view(subject, reader, exploration=0)
        choice, appraisal = decision.choose(Slot()), decision.appraise(Slot())
        odds = appraisal.base + sum(appraisal.scores.signals.values())
        assert click_rates(odds[choice.ad]) == pytest.approx(choice.click_rate, rel=1e-4)


def test_an_ad_is_not_said_to_suit_a_page_because_it_is_unlike_it():
    site, weights = Site((1, {}), (0, {})), PRIOR.weights.copy()
    weights[: len(FEATURES)] = -1
    model = msgspec.structs.replace(PRIOR, weights=weights)
    site.snapshot = replace(site.snapshot, models=replace(site.snapshot.models, click_model=model))
    assert site.view(0, exploration=0).choose(Slot()).ad == 0
    assert "suits" not in told(site.view(0, exploration=0))


def test_a_change_in_what_a_click_earns_moves_the_next_decision():
    site = Site((0, {"pricing": {"model": "cpc", "price": "0.1"}}), (1, {}))
    assert site.winners(1, exploration=0) == {0: 1}
    site.guard.per_click[1] = 1e9
    assert site.winners(1, exploration=0) == {1: 1}


def test_a_reader_is_told_the_main_reasons_and_not_the_minor_ones():
    def said(**terms):
        [campaign] = Site((0, terms)).view(0).catalogue.campaigns
        return why(campaign, {"page_meaning": 0.3, "page_subject": 0.3, "search": 1.0, "ad": 0.1})

    main = "It matches what you searched for. It suits the subject of this page."
    booking, booked = (
        {"goal": {"impressions": 9}, "end": "2999-01-01"},
        "The advertiser has booked space on this site.",
    )
    assert said() == main
    assert said(**booking) == f"{booked} {main}"
    assert said(**booking, optimise="none") == booked
