import json

import numpy as np
import pytest
from scipy import sparse

from core.audience.paper import SCHEMES, Lexicon, site_shares
from tests.support import FIXTURES

WORKED = json.loads((FIXTURES / "worked_example.json").read_text())["demographics"]
GIVEN, EXPECTED = WORKED["inputs"], WORKED["expected"]

BAGS = [{w: n for w, n in zip(GIVEN["words"], row, strict=True) if n} for row in GIVEN["term_counts"]]
VECTORS = dict(zip(GIVEN["words"], GIVEN["word_vectors"], strict=True))
LEXICON = Lexicon.gather(BAGS, lambda words: np.array([VECTORS[word] for word in words]))
ORDER = [LEXICON.words.index(word) for word in GIVEN["words"]]


def close(expected):
    return pytest.approx(np.array(expected), abs=1e-6)


@pytest.mark.parametrize("scheme", SCHEMES)
def test_each_scheme_gives_the_worked_weights_and_site_vectors(scheme):
    counts, expected = LEXICON.counts(BAGS), EXPECTED["schemes"][scheme]
    assert LEXICON.frequency[ORDER].tolist() == EXPECTED["document_frequency"]
    assert LEXICON.weights(counts, scheme).toarray()[:, ORDER] == close(expected["weights"])
    assert LEXICON.site_vectors(counts, scheme) == close(expected["site_vectors"])


@pytest.mark.parametrize(
    ("aggregation", "reading"),
    [("weighted", "weighted_eq9"), ("log", "log1p_resolved"), ("simple", "simple_mean_resolved")],
)
def test_each_average_gives_the_worked_user_vectors_and_nothing_for_no_history(aggregation, reading):
    expected = EXPECTED["aggregations_over_ad_site_vectors"][reading]
    shares = site_shares(sparse.csr_array(np.array(GIVEN["visit_counts"], float)), aggregation)
    users = shares @ LEXICON.site_vectors(LEXICON.counts(BAGS), "ad")
    assert shares.toarray() == close([row or [0] * 4 for row in expected["site_weights"]])
    assert users == close([row or [0] * 3 for row in expected["user_vectors"]])
