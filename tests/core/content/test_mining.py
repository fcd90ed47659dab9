import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from core.common.settings.content import ContentSettings
from core.content import mining
from core.content.document import Document, ad_bag, analyse
from core.content.markup import read_html
from core.content.mining import Corpus, mine
from core.content.space import LEXICAL_TERMS, ConceptSpace, ContentModel
from core.content.words import keyword_id
from storage.db.codec import pack, unpack
from tests.support.articles import FIVE, SUBJECTS, site

SETTINGS = ContentSettings()


def mined(documents, previous=None):
    batches = [{number: document} for number, document in enumerate(documents)]
    return mine(Corpus.gather(batches, SETTINGS), SETTINGS, previous, {}, 0)


def mined_site(pages, previous=None):
    """The model, and the ids of the topics under which each subject's pages fell."""
    model = mined([analyse(read_html(html)) for html in pages.values()], previous)
    ids = {}
    for url, place in zip(pages, model.space.main_topics(model.vectors.latent)[0], strict=True):
        ids.setdefault(url.split("/")[3], set()).add(model.space.topics[place].id)
    return model, ids


@pytest.mark.parametrize("pages", [0, 1, 3, 12, 30, 127])
def test_each_clear_subject_becomes_one_topic_named_by_its_words(pages):
    model, ids = mined_site(site(pages))
    topics = {topic.id: topic for topic in model.space.topics}
    assert len(topics) == len(set().union(*ids.values())) == min(pages, 5)
    for subject, (topic,) in ids.items():
        assert topics[topic].keywords[0] in SUBJECTS[subject].split()


def test_pages_beyond_the_sample_are_folded_in(monkeypatch):
    monkeypatch.setattr(mining, "SAMPLE_PAGES", 20)
    model, ids = mined_site(site(60))
    assert model.vectors.latent.shape == (60, 20)
    assert sorted(topic for (topic,) in ids.values()) == [1, 2, 3, 4, 5]


def test_topics_keep_their_ids_and_a_lost_id_is_never_reused():
    first, before = mined_site(site(20))
    second, between = mined_site(site(40, FIVE[1:]), first)
    _, after = mined_site(site(60, ("sailing", *FIVE[1:])), second)
    assert between == {subject: before[subject] for subject in FIVE[1:]}
    assert after == between | {"sailing": {6}}


def test_an_ad_suits_its_subjects_pages_even_those_without_its_word():
    pages = site(30)
    model = unpack(pack(mined_site(pages)[0]), ContentModel)
    ads = [ad_bag(SUBJECTS[subject].split()[0], "", [], None, "en", SETTINGS) for subject in FIVE]
    chosen = model.vectors.similarity(model.space.embed(ads)).argmax(axis=1)
    assert [FIVE[ad] for ad in chosen] == [url.split("/")[3] for url in pages]


@pytest.mark.parametrize("pages", [0, 12])
def test_words_outside_the_vocabulary_still_match_each_other(pages):
    space = mined_site(site(pages))[0].space if pages else ConceptSpace.empty()
    vectors = space.embed([{"zither": 1.0}, {"zither": 3.0}, {}])
    assert vectors.lexical.indices.tolist() == [keyword_id("zither")] * 2
    assert vectors.similarity(vectors, 1).tolist() == [[1, 1, 0], [1, 1, 0], [0, 0, 0]]
    assert not vectors.latent.any()
    assert space.topic_affinity(vectors.latent).shape == (3, len(space.topics))


def test_a_long_text_keeps_its_heaviest_words():
    lexical = ConceptSpace.empty().embed([{f"w{n}": n + 1.0 for n in range(200)}]).lexical
    assert set(lexical.indices) == {keyword_id(f"w{n}") for n in range(200 - LEXICAL_TERMS, 200)}


@given(st.lists(st.dictionaries(st.sampled_from("abcdefgh"), st.integers(1, 9)), max_size=12))
def test_any_site_gives_unit_rows_and_no_empty_topic(bodies):
    model = mined([Document(body_terms=body) for body in bodies])
    worded = [float(bool(body)) for body in bodies]
    assert model.vectors.latent.dtype == model.vectors.lexical.dtype == np.float32
    np.testing.assert_allclose(np.linalg.norm(model.vectors.latent, axis=1), worded, atol=1e-5)
    np.testing.assert_allclose(model.vectors.similarity(model.vectors, 1).diagonal(), worded, atol=1e-5)
    places = model.space.main_topics(model.vectors.latent)[0]
    assert set(places) - {-1} == set(range(len(model.space.topics)))


def test_subjects_keep_their_bearings_when_a_grown_site_is_clustered_again():
    documents = [analyse(read_html(html)) for html in site(60).values()]
    before = mined(documents[:36])

    def kept(model):
        now, then = (each.space.subjects(each.vectors.latent[:36]) for each in (model, before))
        return (now * then).sum(axis=1).mean()

    assert kept(mined(documents, before)) > 0.85 > kept(mined(documents))
