import msgspec
import numpy as np

from agents.loading import page_notes
from agents.loading.page_notes import PageNotes
from core.campaigns.catalogue import Catalogue
from core.campaigns.rules import Rules
from core.content.document import Document
from core.content.space import ConceptSpace
from core.targeting.eligibility import Eligibility, TargetingContext
from core.targeting.keywords import Keywords
from storage.content import documents
from tests.support.magazine import campaign


def test_while_a_new_keyword_is_looked_for_only_the_campaigns_that_exclude_it_wait(database, monkeypatch):
    monkeypatch.setattr(page_notes, "_AT_ONCE", 1)
    pages = [documents.StoredDocument(n, "url", True, Document(body_terms={"flood": 1})) for n in range(30)]
    with database.write() as connection:
        documents.replace(connection, list(map(documents.encode, pages)), 0)
    campaigns = [campaign(word, target={"exclude": {"keywords": [word]}}) for word in ("crash", "flood")]
    rules = msgspec.convert({"campaigns": campaigns}, Rules)
    eligibility = Eligibility(Catalogue(rules, "UTC", {}), ConceptSpace.empty())
    notes = PageNotes(database)

    def causes(page):
        found = eligibility.of_page_view(
            TargetingContext(note=notes.by_page[page]), None, np.zeros(0, int), 0
        )
        return {rule: mask.tolist() for rule, mask in found}

    for keywords in (["crash"], ["crash", "flood"]):
        notes.look_for(Keywords(keywords))
        notes.step()
    assert causes(0) == {"target.exclude.keywords": [False, True]}
    assert causes(29) == {"page_not_read": [False, True]}
    notes.step()
    assert causes(29) == causes(0)
