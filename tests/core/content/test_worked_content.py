"""The paper's formulas on the worked example, through the functions that mining calls."""

import numpy as np
import pytest

from core.common.arrays import group_means
from core.common.clustering import tanimoto
from core.common.settings.content import ContentSettings
from core.content import weights
from core.content.clustering import Dendrogram
from core.content.document import Document, page_bag
from core.content.words import keyword_id
from tests.support import WORKED

INPUTS, EXPECTED = WORKED["inputs"], WORKED["expected"]
CONSTANTS = INPUTS["example_constants"]
SETTINGS = ContentSettings(
    title_weight=CONSTANTS["alpha_title"],
    description_weight=CONSTANTS["beta_description"],
    keywords_weight=CONSTANTS["gamma_meta_keywords"],
)
FIELDS = {
    "body": "body_terms",
    "title": "title_terms",
    "description": "description_terms",
    "meta_keywords": "keyword_terms",
}


def counts(texts):
    def terms(numbers):
        return {word: n for word, n in zip(INPUTS["keywords"], numbers, strict=True) if n}

    documents = [Document(**{FIELDS[name]: terms(text[name]) for name in FIELDS}) for text in texts]
    return weights.term_counts([page_bag(document, SETTINGS) for document in documents])


@pytest.fixture(scope="module")
def computed():
    pages, ads = counts(INPUTS["page_term_counts"]), counts(INPUTS["ad_term_counts"])
    vocabulary, frequency = weights.document_frequency(pages)
    idf = weights.inverse_document_frequency(frequency, pages.shape[0])
    order = np.searchsorted(vocabulary, [keyword_id(word) for word in INPUTS["keywords"]])
    tp, ta = (
        weights.over_vocabulary(weights.tf_idf(texts, vocabulary, idf, 0), vocabulary).toarray().T[order]
        for texts in (pages, ads)
    )
    tree = Dendrogram(tp, "average")
    count = tree.count_at(CONSTANTS["topic_threshold"])
    groups = tree.cut(count)
    return {
        "document_frequency": frequency[order],
        "idf": idf[order],
        "tp": tp,
        "ta": ta,
        "keyword_tanimoto": tanimoto(tp),
        "topics": [np.flatnonzero(groups == topic).tolist() for topic in range(count)],
        "ctp": group_means(tp, groups, count),
        "cta": group_means(ta, groups, count),
    }


@pytest.mark.parametrize("name", ["document_frequency", "idf", "tp", "ta", "keyword_tanimoto", "ctp", "cta"])
def test_the_values_match(computed, name):
    np.testing.assert_allclose(computed[name], EXPECTED[name], rtol=0, atol=1e-9)


def test_the_topics_match(computed):
    assert computed["topics"] == EXPECTED["topics"]
