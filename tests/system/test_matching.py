"""Which ad suits a page that says little, and what readers and sellers are told of a match."""

import pytest

from agents.monitor.http.tag import translations
from tests.support.magazine import PATHS, SUBJECTS, campaign, subject_campaigns

STRANGE = {
    "Payroll software": "Pay your staff on time, with tax filed for you.",
    "Cheap car insurance": "Compare quotes and save today.",
    "Divorce lawyers": "Free first consultation",
    "Zxqv blorft": "Wugga frinx",
}
MUSICAL = "Guitar chords and piano records"
CAME_FROM = "It suits the page that you came from."


def told(ad):
    """Its reasons, which the tag must be able to translate."""
    sentences = {f"{each}." for each in ad["why"].removesuffix(".").split(". ")}
    assert all(sentences <= table.keys() for table in translations().values())
    return ad["why"]


@pytest.mark.parametrize("path", ["/", "/index.html", "/en/", "/pt-BR/index.htm", "/search"])
def test_a_front_page_gives_way_to_the_reading_or_without_consent_to_the_page_before(daemon, path):
    daemon.apply(*subject_campaigns())
    daemon.decide(PATHS["cycling"][0], visitor=f"rider{path}", slots=[])
    ad = daemon.ad(path, title=MUSICAL, visitor=f"rider{path}", previous_dwell_s=30)
    assert (ad["campaign"], told(ad)) == ("cycling", "It suits the pages that you have read on this site.")

    ad = daemon.ad(path, title=MUSICAL, referrer=daemon.site + PATHS["cooking"][0])
    assert (ad["campaign"], told(ad)) == ("cooking", CAME_FROM)
    for referrer in ("", "https://elsewhere.example" + PATHS["cooking"][0]):
        assert daemon.ad(path, title=MUSICAL, referrer=referrer)["why"] != CAME_FROM


def test_an_article_holds_its_own_against_the_page_before(daemon):
    daemon.apply(*subject_campaigns())
    ad = daemon.ad(PATHS["music"][0], referrer=daemon.site + PATHS["cooking"][0])
    assert (ad["campaign"], told(ad)) == ("music", "It suits the subject of this page.")


@pytest.mark.parametrize("policy", ["learned", "paper", "contextual", "rotation"])
def test_the_best_of_a_bad_lot_is_not_said_to_suit_anything(daemon, policy):
    strange = [campaign(f"strange-{n}", ad={"title": t, "text": STRANGE[t]}) for n, t in enumerate(STRANGE)]
    daemon.apply(*strange, campaign("cycling"), targeting={"policy": policy, "exploration": 0})
    for subject in sorted(SUBJECTS.keys() - {"cycling"}):
        for path in PATHS[subject][:2]:
            for reader in ({}, {"visitor": f"{policy}-{subject}"}):
                assert "suits" not in told(daemon.ad(path, **reader))
    assert ("suits" in told(daemon.ad(PATHS["cycling"][0]))) == (policy != "rotation")


@pytest.mark.parametrize(
    ("terms", "reason"),
    [
        ({"tier": "sponsorship"}, "The advertiser sponsors this space."),
        ({"tier": "house"}, "It is the ad that was available for this space."),
    ],
)
def test_a_suitable_ad_that_had_no_rival_is_not_said_to_have_won_by_suiting(daemon, terms, reason):
    daemon.apply(campaign("music") | {"id": f"music-{terms['tier']}"} | terms)
    assert told(daemon.ad(PATHS["music"][0])) == reason


def test_a_draft_is_matched_with_the_pages_on_its_subject_and_a_strange_one_with_none(daemon):
    match = daemon.api.post("campaign/match", title="See the rings of Saturn", text="Telescopes, half price")
    assert {page["url"] for page in match["pages"]} == {daemon.site + path for path in PATHS["astronomy"]}
    assert sum(topic["pages"] for topic in match["topics"]) == match["suited_pages"]
    for title, text in STRANGE.items():
        assert daemon.api.post("campaign/match", title=title, text=text)["pages"] == []
