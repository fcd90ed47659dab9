import numpy as np
import pytest
from scipy import sparse
from scipy.cluster.hierarchy import fcluster

from core.common.clustering import inherit_ids, merge_tree, tanimoto
from tests.support import WORKED

VISITED = np.array([session["visited"] for session in WORKED["inputs"]["other_visitors_sessions"]], float)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_session_similarity_matches_the_worked_example(form):
    expected = WORKED["expected"]["session_tanimoto"]
    np.testing.assert_allclose(tanimoto(form(VISITED)), expected, rtol=0, atol=1e-9)


def test_a_zero_row_resembles_nothing():
    assert tanimoto(np.array([[0.0, 0.0], [1.0, 2.0]])).tolist() == [[0, 0], [0, 1]]


def test_linkage_finds_the_patterns_of_the_worked_example():
    threshold = WORKED["inputs"]["example_constants"]["pattern_threshold"]
    labels = fcluster(merge_tree(tanimoto(VISITED)), 1 - threshold, "distance")
    found = sorted(np.flatnonzero(labels == label).tolist() for label in set(labels))
    assert found == WORKED["expected"]["patterns"]


def test_an_old_id_goes_to_one_heir_and_strangers_get_new_ids():
    likeness = np.array([[0.6, 0.0], [0.9, 0.1], [0.0, 0.2]])
    assert inherit_ids(likeness, [4, 7], next_id=9) == (9, 4, 10)
