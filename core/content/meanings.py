"""Meaning beyond the site's own words: its pages, and ads, as pretrained vectors."""

from collections.abc import Callable, Sequence
from itertools import islice

import msgspec
import numpy as np

from core.common.arrays import Floats, unit_rows
from core.content.document import Document

DIMENSIONS = 128  # the model was trained so that its leading ones stand alone
LEADING_WORDS = 20

Embed = Callable[[Sequence[str]], Floats]


def gist(document: Document) -> str:
    """A page's title and commonest words."""
    spelt = (document.spellings[term] for term in document.body_terms if term in document.spellings)
    return f"{document.title}. {' '.join(islice(spelt, LEADING_WORDS))}"


def embedded(texts: Sequence[str], embed: Embed) -> Floats:
    return unit_rows(embed(texts)[:, :DIMENSIONS])


class Meanings(msgspec.Struct, frozen=True):
    """Of a site's first pages, less what all of them have in common."""

    centre: Floats
    pages: Floats  # unit rows, in half precision

    @classmethod
    def of(cls, gists: Sequence[str], embed: Embed) -> "Meanings":
        vectors = embedded(gists, embed)
        centre = vectors.mean(axis=0)
        return cls(centre, unit_rows(vectors - centre).astype(np.float16))

    def beside(self, vectors: Floats) -> Floats:
        """Other texts, made comparable with the pages."""
        common = unit_rows(self.centre[None])
        return unit_rows(vectors - vectors @ common.T * common)
