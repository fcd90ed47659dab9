import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.metrics import adjusted_rand_score

from core.common.arrays import group_means, unit_rows
from core.usage import clustering
from core.usage.clustering import Clustering, centres_of, find_patterns
from core.usage.patterns import NO_PATTERN, Patterns, classify, visited_matrix
from core.usage.response import AdTally, measure_response
from core.usage.sessions import AdSession
from tests.support import WORKED
from tests.support.usage import planted

EXAMPLE = WORKED["inputs"]["other_visitors_sessions"]
EXPECTED = WORKED["expected"]
GROUPS = np.array([next(k for k, group in enumerate(EXPECTED["patterns"]) if i in group) for i in range(5)])
VISITED = sparse.csr_array(np.array([session["visited"] for session in EXAMPLE], float))


def mine(paths, most=50, previous=None):
    matrix = visited_matrix(paths, {})
    return find_patterns(*matrix, most, previous or Clustering.empty(), np.random.default_rng(0))


def ids_of(found, paths):
    return [found.patterns.ids[place] for place in classify(found.patterns, *visited_matrix(paths, {}))]


def test_centres_match_the_worked_example():
    np.testing.assert_allclose(group_means(VISITED, GROUPS, 2), EXPECTED["csp"], rtol=0, atol=1e-9)
    centres = centres_of(VISITED, GROUPS)
    for step in EXPECTED["steps"]:
        cosines = unit_rows(np.array(step["short_run"]["asp"])) @ centres
        np.testing.assert_allclose(cosines, step["rank"]["current"]["pattern_cosines"], rtol=0, atol=1e-9)


def test_ad_response_matches_the_worked_example_however_often_a_session_clicks():
    patterns = Patterns((1, 2), np.arange(4), centres_of(VISITED, GROUPS))
    sessions = [
        AdSession(
            *(visitor, 0, False, 0, 0),
            pages=tuple(np.flatnonzero(session["visited"]).tolist()),
            shown=dict.fromkeys(range(3), 4),
            clicked=dict.fromkeys(np.flatnonzero(session["clicked"]).tolist(), 2),
        )
        for visitor, session in enumerate(EXAMPLE)
    ]
    response = measure_response(patterns, sessions, {})
    np.testing.assert_allclose(response.clicked, EXPECTED["csa"], rtol=0, atol=1e-9)
    assert response.top_ads[2] == (AdTally(1, 12, 6), AdTally(0, 12, 2), AdTally(2, 12, 2))


@pytest.mark.parametrize(
    ("groups", "sessions", "pages_each"),
    [(2, 40, 5), (3, 40, 6), (12, 150, 5), (4, 400, 10), (5, 3000, 100), (50, 4000, 30)],
)
def test_planted_groups_are_recovered(groups, sessions, pages_each):
    paths, truth = planted(groups, sessions, pages_each)
    assert adjusted_rand_score(truth, ids_of(mine(paths), paths)) > 0.9


@pytest.mark.parametrize("count", [1, 2, 5, 40, 1000])
def test_identical_sessions_are_one_pattern(count):
    found = mine([[7, 8]] * count)
    assert (found.sizes, found.top_pages) == ((count,), ((7, 8),))


def test_sessions_of_one_page_each_are_parted_by_page():
    assert mine([[1]] * 500 + [[2]] * 300 + [[3]] * 100).sizes == (500, 300, 100)


@given(st.lists(st.lists(st.integers(1, 12), min_size=1, max_size=5), max_size=40), st.integers(1, 6))
def test_sizes_are_what_the_published_affinity_gives(paths, most):
    found = mine(paths, most)
    places = classify(found.patterns, *visited_matrix(paths, {}))
    assert tuple(np.bincount(places[places != NO_PATTERN])) == found.sizes
    assert bool(paths) <= len(set(found.patterns.ids)) == len(found.sizes) <= most
    assert found.patterns.affinity.dtype == np.float32
    assert np.isfinite(found.patterns.affinity).all()


def test_the_order_of_sessions_makes_no_difference():
    paths, _ = planted(6, 600, 40, noise=0.4)
    assert np.array_equal(mine(paths).patterns.affinity, mine(paths[::-1]).patterns.affinity)


def test_patterns_keep_their_ids_and_a_lost_id_is_never_reused():
    jazz, film, golf = [[1, 2]], [[3, 4]], [[5, 6]]
    first = mine(jazz * 30 + film * 20)
    second = mine(golf * 50 + jazz * 10, previous=mine(jazz * 30, previous=first))
    assert ids_of(first, jazz + film) == [1, 2]
    assert ids_of(second, jazz + golf) == [1, 3]


def test_only_the_most_read_pages_are_modelled(monkeypatch):
    monkeypatch.setattr(clustering, "MAX_PAGES", 2)
    found = mine([[1, 2]] * 20 + [[page] for page in range(100, 600)])
    assert (found.patterns.pages.tolist(), found.sizes, found.sessions) == ([1, 2], (20,), 520)
