import pytest

from core.common.settings.content import ContentSettings
from core.content.document import BODY_TERMS, Coverage, ad_bag, analyse, index_page
from core.content.markup import PageText, read_html
from core.targeting.keywords import Keywords
from storage.db.codec import pack

LANDING = analyse(PageText(body="shipping returns basket guitar " * 500))


def test_a_huge_page_makes_a_small_document_with_its_commonest_words():
    text = "guitars guitars guitar " + " ".join(f"word{n}x" for n in range(50_000))
    document = analyse(PageText(title=text, description=text, keywords=text, body=text))
    assert len(document.body_terms) == BODY_TERMS
    assert (document.body_terms["guitar"], document.spellings["guitar"]) == (3, "guitars")
    assert len(pack(document)) < 20_000


def test_a_long_landing_page_adds_to_an_ad_without_drowning_it():
    bag = ad_bag("Violins", "", [], LANDING, "en", ContentSettings())
    assert bag["violin"] >= bag["basket"] > 0


def test_an_ad_of_stop_words_is_described_by_its_landing_page():
    assert "guitar" in ad_bag("Get it now", "", [], LANDING, "en", ContentSettings())


def test_a_landing_page_can_be_ignored():
    bag = ad_bag("Violins", "Bows", ["rosin"], LANDING, "en", ContentSettings(landing_weight=0))
    assert set(bag) == {"violin", "bow", "rosin"}


@pytest.mark.parametrize(
    ("body", "is_shell"),
    [
        ("<noscript>Please enable JavaScript.</noscript><script></script>", True),
        ("<p>Bitte aktivieren Sie JavaScript.</p>", True),
        ("<p>Wird geladen</p><script></script>", True),
        ("<div id=root></div><p>" + "All rights are reserved. " * 8 + "</p><script></script>", True),
        ("<div id=root><p>" + "Roses need some sun. " * 8 + "</p></div><script></script>", False),
        ("<p>Roses need sun.</p>", False),
    ],
)
def test_a_shell_is_told_from_a_short_page(body, is_shell):
    document = analyse(read_html(f"<title>Acme</title><body>{body}"))
    assert (document.coverage is Coverage.NONE) is is_shell


BREAD = "The baker folds the dough and leaves it to rise in a basket. " * 10
ILLNESS = "Her cancer needed chemotherapy, and the diabetes needed insulin. "


def test_comments_are_not_the_subject_but_exclusions_and_sensitivity_see_them():
    page = read_html(f'<p>{BREAD}</p><div id="comments">{ILLNESS * 3}</div>')
    document = analyse(page)
    assert "cancer" not in document.body_terms
    assert document.sensitive
    assert Keywords(["cancer"]).in_page(index_page(page, "en"), "en")[0]


def test_comments_do_not_water_a_sensitive_article_down():
    assert analyse(PageText(body=BREAD + ILLNESS * 3, margins=BREAD * 30)).sensitive
