import pytest

from core.content.document import analyse
from core.content.languages import STEMMERS
from core.content.markup import PageText
from core.content.sensitive import is_sensitive_text
from core.content.sensitive_words import WORDS

FILLER = "The band played long sets in small clubs across the city. " * 40


@pytest.mark.parametrize(
    "text",
    [
        "breast cancer symptoms",
        "/blog/living-with-diabetes.html",
        "high blood pressure",
        "Mosques near me",
        "Homosexuality",
        "Brustkrebs",
        "elections municipales",
        "embarazada",
        "肺癌的早期表现",
        "同性恋",
        "伊斯兰教",
        "coronavirus",
        "Impfstoffmangel",
        "/ostergottesdienst",
        "/fluechtlingsheim",
        "Ciąża tydzień po tygodniu",
        "eleicoes",
        "Gravidanza",
        "Verkiezingsuitslag",
        "Лечение диабета",
        "ワクチンの予約",
    ],
)
def test_one_mention_marks_a_short_text_in_any_language(text):
    assert is_sensitive_text(text, "en")


@pytest.mark.parametrize(
    "text",
    [
        "jazz guitar",
        "wildlife conservation",
        "polite hospitality",
        "Essex",
        "electric bikes",
        "软件包",
        "",
        "Parco Nazionale",
        "Schimpfwörter",
        "Größe wählen",
        "Salat",
        "The patient gardener",
        "Hindurch",
    ],
)
def test_lookalikes_do_not(text):
    assert not is_sensitive_text(text, "en")


def test_an_ambiguous_word_counts_only_in_its_own_language():
    assert is_sensitive_text("back pain", "en")
    assert not is_sensitive_text("pain au chocolat", "fr")


@pytest.mark.parametrize(
    ("title", "body", "sensitive"),
    [
        ("Jazz", FILLER + "He died of cancer.", False),
        ("Charlie Christian", FILLER, False),
        ("My year", FILLER + "The cancer needed surgery and chemotherapy. " * 5, True),
        ("Asthma", FILLER + "Asthma is common. " * 3, True),
        ("Homosexuality", "", True),
    ],
    ids=["mention", "name", "body", "title and body", "title alone"],
)
def test_a_page_must_be_about_the_subject(title, body, sensitive):
    assert analyse(PageText(title=title, body=body)).sensitive is sensitive


@pytest.mark.parametrize(
    ("declared", "body", "judged"),
    [
        ("lt", "Pavasarį sode žydi tulpės ir narcizai. " * 9, False),
        ("en", "Pavasarį sode žydi tulpės ir narcizai. " * 9, False),
        ("en", "봄에는 정원에 꽃이 핍니다", False),
        ("lt", FILLER, True),
        ("", "Se on hyvä päivä, ja me olemme nyt puutarhassa, mutta hän ei ole täällä. " * 5, True),
        ("", "Wagonjwa wa kisukari wanashauriwa kula mboga na matunda kwa wingi katika mlo. " * 5, False),
        ("en", "Ang mga may sakit sa puso ay hindi dapat kumain ng maalat.", False),
        ("", "Bolest se ne prenosi dodirom, ali je opasna za ljude koji su stariji. " * 5, False),
        ("", "Guitars Pianos Drums " * 30, True),
    ],
    ids=[
        "declared",
        "misdeclared",
        "script",
        "English after all",
        "undeclared Finnish",
        "Swahili",
        "Tagalog",
        "Croatian",
        "a bare list",
    ],
)
def test_a_page_that_cannot_be_judged_counts_as_sensitive(declared, body, judged):
    document = analyse(PageText(body=body, language=declared))
    assert (document.judged, document.sensitive) == (judged, not judged)


@pytest.mark.parametrize("language", [*STEMMERS, "zh", "ja"])
def test_every_language_with_a_stemmer_catches_a_search_on_every_subject(language):
    for subject in WORDS["en"]:
        searches = (entry.strip("~*").replace("_", " ") for entry in WORDS[language][subject].split())
        assert any(is_sensitive_text(search, language) for search in searches), subject
