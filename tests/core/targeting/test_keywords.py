import random

import pytest

from core.content.document import index_page
from core.content.markup import PageText
from core.targeting.keywords import Keywords


def mentioned(keywords, body, language="en"):
    return set(Keywords(keywords).in_page(index_page(PageText(body=body), language), language)[0])


@pytest.mark.parametrize(
    ("keyword", "body", "language", "found"),
    [
        ("Unfall", "Zwei Unfälle", "de", True),
        ("Unfall", "Zwei Verkehrsunfälle", "de", True),
        ("Unfälle", "An der Unfallstelle", "de", True),
        ("Unfall", "Die Verkehrsunfallstatistik", "de", True),
        ("schwerer Unfall", "Ein schwerer Skiunfall", "de", True),
        ("schwerer Unfall", "Ein Skiunfall", "de", False),
        ("ongeluk", "Een verkeersongeluk", "nl", True),
        ("olycka", "Två trafikolyckor", "sv", True),
        ("onnettomuus", "Vakava liikenneonnettomuus", "fi", True),
        ("Reis", "Zu diesen Preisen", "de", False),
        ("Auto", "Des Autors", "de", False),
        ("rash", "A thrashing", "en", False),
        ("Strasse", "Die Straße", "de", True),
        ("事故", "高速公路发生交通事故", "zh", True),
        ("covid-19", "Covid is back", "en", True),
        (".NET", "Built on ASP.NET", "en", True),
        (".NET", "A net for fish.Net weight", "en", False),
        ("war", "Es war einmal", "de", False),
    ],
)
def test_a_keyword_is_found_however_the_page_spells_it(keyword, body, language, found):
    assert bool(mentioned([keyword], body, language)) is found


def test_a_phrase_is_found_exactly_when_all_its_words_are_there():
    rng, vocabulary = random.Random(0), [f"word{n}x" for n in range(2000)]
    for _ in range(20):
        body = rng.sample(vocabulary, 1000)
        phrases = [" ".join(rng.sample(vocabulary, rng.randint(1, 3))) for _ in range(50)]
        assert mentioned(phrases, " ".join(body)) == {p for p in phrases if set(p.split()) <= set(body)}
