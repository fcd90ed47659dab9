"""What an ad is about. Two lines of sales copy say little, and in words that the site may never use. So an
ad is placed among the site's pages by every measure that there is, and takes the subject of the nearest."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from core.common.arrays import Floats, Ints, Mask, unit_rows
from core.common.settings.content import ContentSettings
from core.content.document import Document, ad_bag
from core.content.meanings import Embed, embedded, gist
from core.content.space import SUBJECT_DIMENSIONS, ConceptSpace, ContentModel, Vectors, substance

COMPARED_PAGES = 10_000  # the first, which are a fair sample
MOST_NEIGHBOURS = 20
SUITS = 0.45  # the least cosine of subjects at which an ad is said to suit a page

_LEXICAL_SHARE, _BY_SITE, _BY_MEANING = 2 / 3, 1.5, 2.0  # of nearness
_NEAR = 0.3  # for each of those two that there is. An ad whose neighbours are further has a fainter subject
_PAST_CHANCE = 0.12  # nearer still. A stray word, or none, brings an ad on any subject that near some page
_OWN_SUBJECT = 0.2  # beside 1 for the neighbours'
_ADS_AT_ONCE = 250


class Wording(NamedTuple):
    title: str
    text: str = ""
    keywords: Sequence[str] = ()
    landing: Document | None = None


class AdVectors(Vectors, frozen=True):
    subjects: Floats  # of length 1, or less where the site has little on it
    at_home: Mask  # the site has pages on its subject. Any other's is a guess: fit to rank by, not to tell

    def rows(self, some: Ints | list[int]) -> Self:
        return type(self)(self.latent[some], self.lexical[some], self.subjects[some], self.at_home[some])

    def then(self, *others: Self) -> Self:
        parts = self, *others
        return type(self)(
            np.vstack([part.latent for part in parts]),
            sparse.vstack([part.lexical for part in parts], format="csr"),
            np.vstack([part.subjects for part in parts]),
            np.concatenate([part.at_home for part in parts]),
        )


def fit(cosines: Floats) -> Floats:
    """From the cosines of subjects. Up to about 0.3 they are chance, and then the odds of a click climb."""
    squares: Floats = np.maximum(cosines, 0) ** 2
    return squares


class AdReader:
    def __init__(self, content: ContentModel | None, settings: ContentSettings, embed: Embed | None) -> None:
        self._space = content.space if content else ConceptSpace.empty()
        self._content, self._settings, self._embed = content, settings, embed

    def read(self, ads: Sequence[Wording]) -> AdVectors:
        own = self._space.embed([ad_bag(*ad, self._space.language, self._settings) for ad in ads])
        subjects, at_home = np.zeros((len(ads), SUBJECT_DIMENSIONS), np.float32), np.zeros(len(ads), bool)
        if ads and (content := self._content) and len(content.pages):
            pages = Vectors(content.vectors.latent[:COMPARED_PAGES], content.vectors.lexical[:COMPARED_PAGES])
            of_pages = self._space.subjects(pages.latent)
            for start in range(0, len(ads), _ADS_AT_ONCE):
                some = slice(start, start + _ADS_AT_ONCE)
                nearness, enough = self._nearness(
                    pages, Vectors(own.latent[some], own.lexical[some]), ads[some]
                )
                subjects[some], at_home[some] = _of_nearest(
                    nearness, of_pages, self._space.subjects(own.latent[some]), enough
                )
        return AdVectors(own.latent, own.lexical, subjects, at_home)

    def _nearness(self, pages: Vectors, own: Vectors, ads: Sequence[Wording]) -> tuple[Floats, float]:
        """A row for each ad, and how near is near."""
        nearness, enough = _BY_SITE * pages.similarity(own, _LEXICAL_SHARE).T, _NEAR
        if self._embed and self._content and (meanings := self._content.meanings):
            vectors = embedded([" ".join([f"{ad.title}.", ad.text, *ad.keywords]) for ad in ads], self._embed)
            landings = embedded([gist(ad.landing) if ad.landing else "" for ad in ads], self._embed)
            vectors = meanings.beside(vectors + self._settings.landing_weight * landings)
            nearness, enough = nearness + _BY_MEANING * vectors @ meanings.pages.T, 2 * _NEAR
        said = substance(np.diff(pages.lexical.indptr))
        return nearness * (said / said.max()), enough


def _of_nearest(nearness: Floats, subjects: Floats, own: Floats, enough: float) -> tuple[Floats, Mask]:
    """Each neighbour counts by its lead over the first page that is none."""
    pages = nearness.shape[1]
    count = min(MOST_NEIGHBOURS, round(pages**0.5 / 2) + 1)
    cut = np.partition(nearness, -count - 1, axis=1)[:, [-count - 1]].clip(0) if pages > count else 0
    leads = np.maximum(nearness - cut, 0)
    mean = (leads * nearness).sum(axis=1) / leads.sum(axis=1).clip(1e-9)
    subject = unit_rows(unit_rows(leads @ subjects) + _OWN_SUBJECT * own)
    return subject * np.minimum(mean / enough, 1)[:, None], mean >= enough + _PAST_CHANCE
