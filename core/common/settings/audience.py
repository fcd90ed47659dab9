"""The `[audience]` table of the settings."""

from typing import Annotated, Literal

from core.common.settings.section import Section, about

MAX_FILE_BYTES = 500_000_000

Unit = Literal["page", "section", "domain"]
Tag = Literal["title", "headings", "paragraphs", "links", "images", "visible"]


class AudienceSettings(Section, frozen=True):
    """Demographics (Agent D3). Nothing here matters until a panel is imported."""

    unit: Annotated[
        Unit, about("What counts as one site in a history: page (as written), section or domain.")
    ] = "page"
    attributes: Annotated[tuple[str, ...], about("Panel columns to learn beside gender and age.")] = ()
    tags: Annotated[
        tuple[Tag, ...], about("Crawled text to use: title, headings, paragraphs, links, images, visible.")
    ] = ("title", "headings", "paragraphs", "links", "images")
    vectors: Annotated[
        str,
        about("Word vectors: auto, wordllama, lsa, train, hub:NAME, or a word2vec, GloVe or fastText file."),
    ] = "auto"
    least_traffic: Annotated[int, about("Sites with fewer visits in all are left out. Paper: 100.", 0)] = 1
    least_visits: Annotated[int, about("Fewer visits by one user to a site are left out. Paper: 5.", 0)] = 1
    least_words: Annotated[int, about("Sites with fewer words of text are left out. Paper: 10.", 0)] = 0
    least_history: Annotated[int, about("Users with fewer sites are left out. Paper: 20 or 100.", 1)] = 1
    least_evidence: Annotated[int, about("With fewer known sites, a prediction is unknown.", 1)] = 3
    minor_probability: Annotated[
        float, about("The chance of being under 18 from which a visitor gets only contextual ads.", 0.01, 1)
    ] = 0.35
    least_group: Annotated[int, about("`audience report` hides groups with fewer visitors.", 5)] = 20
