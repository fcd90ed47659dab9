"""The worked example, through the code that serves."""

import numpy as np
import pytest
from msgspec.structs import replace
from scipy import sparse

from core.billing.budget_guard import BudgetGuard
from core.campaigns.catalogue import Catalogue
from core.campaigns.rules import Ad, Campaign, Caps, RankingPolicy, Rules
from core.common.arrays import unit_rows
from core.common.settings import Settings
from core.content.ads import AdVectors
from core.content.pages import PageTable
from core.content.space import ConceptSpace, Topic, Vectors
from core.content.words import keyword_id
from core.ranking import paper
from core.ranking.ads import AdTable
from core.ranking.context import Models
from core.ranking.decision import AdRequest, Decision
from core.ranking.pacer import Pacer
from core.ranking.snapshot import Snapshot
from core.targeting.caps import FrequencyCounts
from core.targeting.eligibility import Eligibility, Slot, TargetingContext
from core.usage.patterns import Patterns
from core.usage.response import AdResponse
from core.usage.visitor import Visitor
from tests.support import WORKED

GIVEN, EXPECTED = WORKED["inputs"], WORKED["expected"]
KEYWORDS, PAGES = GIVEN["keywords"], range(len(GIVEN["pages"]))
SETTINGS = Settings()  # the defaults are the paper's constants
HORIZONS = {"current": "current", "long_run": "long_run", "history_only": "history"}


def close(expected):
    return pytest.approx(expected, abs=1e-9, rel=0)


def dense(vector, keys):
    return [vector.get(key, 0) for key in keys]


def snapshot(horizon):
    """The example's own clusters, in a space with one dimension for each topic."""
    campaigns = tuple(
        Campaign(
            id=name,
            advertiser=name,
            priority=priority,
            caps=Caps(per_session=cap),
            ads=(Ad(id=name, title=name, url="https://shop.example"),),
        )
        for name, priority, cap in zip(
            GIVEN["ads"], GIVEN["ad_priority_ap"], GIVEN["ad_session_cap_epu"], strict=True
        )
    )
    catalogue = Catalogue(
        Rules(targeting=RankingPolicy(policy="paper", horizon=horizon), campaigns=campaigns), "UTC"
    )
    ids = [creative.ad_id for creative in catalogue.creatives]
    space = replace(ConceptSpace.empty(), topics=tuple(Topic(n, ()) for n in range(3)), centroids=np.eye(3))
    pages = PageTable(space)
    pages.add(PAGES, Vectors(unit_rows(np.array(EXPECTED["ctp"])).T, sparse.csr_array((4, 1))), [False] * 4)
    terms = np.tile([keyword_id(word) for word in KEYWORDS], 3)
    ta = sparse.csr_array((np.array(EXPECTED["ta"]).T.ravel(), terms, [0, 5, 10, 15]), shape=(3, 2**31 - 1))
    patterns = Patterns((0, 1), np.array(PAGES), unit_rows(np.array(EXPECTED["csp"])).T)
    response = AdResponse(patterns, np.sort(ids), np.array(EXPECTED["csa"])[:, np.argsort(ids)])
    ads = AdTable(
        ids, AdVectors(np.array(EXPECTED["cta"]).T, ta, np.zeros((3, 64)), np.ones(3, bool)), space, response
    )
    models = Models(pages, ads, patterns, SETTINGS.model)
    return Snapshot(catalogue, Eligibility(catalogue, space), models, SETTINGS), ids


def returning_visitor(ids):
    visitor = Visitor(SETTINGS.model, 1800)
    for past in reversed(GIVEN["visitor_past_sessions_newest_first"]):
        session = visitor.session
        session.pages = {page: 1.0 for page in PAGES if past["visited"][page]}
        session.open_page = next(iter(session.pages))
        session.dwell_s = dict(enumerate(past["dwell_s"]))
        session.dwell_s[session.open_page] -= (
            SETTINGS.model.provisional_dwell_s
        )  # which the last page is given
        session.clicks = dict(zip(ids, past["clicked"], strict=True))
        session.searches = dict(zip(KEYWORDS, past["final_q"], strict=True))
        visitor.end_session()
    return visitor


def steps(horizon):
    """The decision at each of the example's page requests, with what is expected of it."""
    served, ids = snapshot(horizon)
    guard = BudgetGuard(10)
    guard.adopt(served.catalogue)
    visitor, frequency = returning_visitor(ids), FrequencyCounts()
    for step, expected in zip(GIVEN["session"], EXPECTED["steps"], strict=True):
        visitor.view(step["page"], step["t_s"], [KEYWORDS[k] for k in step["searched"]])
        page = served.models.pages.get(step["page"])
        ad_request = AdRequest(
            at=step["t_s"],
            page=page,
            targeting_context=TargetingContext(),
            visitor=visitor,
            frequency=frequency,
            placed=set(),
        )
        yield (
            Decision(served, Pacer(guard, 0.01), ad_request, np.random.default_rng(0)),
            ad_request,
            ids,
            expected,
        )
        for ad in step["then_shown"]:
            visitor.saw(ids[ad])
            frequency.show(ad, GIVEN["ads"][ad], step["t_s"])
        for ad in step["then_clicked"]:
            visitor.clicked(ids[ad])


def test_the_short_run_and_long_run_models_match():
    for _, ad_request, ids, expected in steps("current"):
        visitor, session, short = ad_request.visitor, ad_request.visitor.session, expected["short_run"]
        assert dense(session.pages, PAGES) == close(short["asp"])
        assert dense(session.dwell_s, PAGES) == close(short["dwell_s"])
        assert dense(session.fatigue, ids) == close(short["asa"])
        assert dense(session.searches, KEYWORDS) == close(short["q"])
        assert dense(session.clicks, ids) == close(short["sa"])
        for horizon, sums in (
            ("long_run", expected["long_run_sums"]),
            ("history", expected["history_only_sums"]),
        ):
            interests = visitor.interests(horizon)
            provisional = 30 * np.eye(4)[session.open_page] * (horizon == "long_run")
            assert dense(interests.pages, PAGES) == close(sums["sp"])
            assert dense(interests.dwell_s, PAGES) - provisional == close(sums["dwell_s"])
            assert dense(interests.searches, KEYWORDS) == close(sums["q"])
            assert dense(interests.clicks, ids) == close(sums["sa"])


@pytest.mark.parametrize("formula", HORIZONS)
def test_each_of_the_three_ranks_matches(formula):
    horizon = HORIZONS[formula]
    for decision, ad_request, ids, step in steps(horizon):
        expected, match = step["rank"][formula], decision.ranker.context.match(horizon)
        assert dense(paper.attention(match.interests), PAGES) == close(expected["asi"])
        assert match.topic_affinities / np.linalg.norm(expected["asi"]) == close(expected["topic_cosines"])
        length = np.linalg.norm(list(match.interests.pages.values()))
        assert list(match.pattern_affinities / length) == close(expected["pattern_cosines"] or [])
        assert (decision.topic, decision.pattern) == (expected["topic"], expected["pattern"])
        assert decision.ranker.context.search_affinity(match.interests) == close(expected["aq"])
        assert 0.01 + sum(decision.ranker.scores.signals.values()) == close(expected["relevance"])

        ep = ~np.any([mask for _, mask in decision.exclusions(Slot())], axis=0)
        assert ep.tolist() == step["short_run"]["ep"]
        assert decision.ranker.scores.total * ep * decision.catalogue.priority == close(expected["rank"])
        order = []
        while choice := decision.choose(Slot()):
            order.append(choice.ad)
            ad_request.placed.add(ids[choice.ad])
        assert order == expected["order"]
