"""Simulated visitors. What they click follows hidden subjects, which no policy is told."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count, islice
from typing import Literal, NamedTuple

import numpy as np

from core.common.arrays import Floats, Ints, Mask
from core.content.ads import AdVectors
from core.content.space import ContentModel

DAY_S = 86_400
LONGEST_PATH = 20
VISITS_EACH = 3  # of a returning visitor, on average
SEARCH_SHARE = 0.7  # of visits, where clicks follow the search


@dataclass(frozen=True, kw_only=True)
class Stage:
    """A mined site and its ads, with the truth about both."""

    content: ContentModel
    paths: Sequence[Sequence[int]]  # visits, as rows of `content.pages`
    subjects: Mask  # pages x subjects
    families: Ints  # of each subject; those of a family are akin
    searches: Sequence[tuple[str, ...]]  # for each subject, the stems that someone would look for
    ads: AdVectors
    ad_subjects: Ints
    front: int | None = None  # the row of the front page

    def with_ads(self, count: int) -> "Stage":
        """The first ad of each of the first subjects."""
        rows = np.unique(self.ad_subjects, return_index=True)[1][:count]
        return replace(self, ads=self.ads.rows(rows), ad_subjects=self.ad_subjects[rows])


class Behaviour(NamedTuple):
    about: str
    interest: Literal["page", "visit", "visitor", "search"]  # where a reader's interest comes from
    floor: float  # click rates: with no interest in an ad's subject,
    peak: float  # and with full interest
    page_share: float = 0.0  # of that interest, which goes to the open page's subjects instead
    kinship: float = 0.0  # interest in the rest of a subject's family
    appeal: float = 0.0  # standard deviation of the logarithm of each ad's own appeal
    fatigue: float = 1.0  # what an ad keeps of its rate with each showing in a visit
    misleading: bool = False  # the ads' words say nothing of who clicks them
    consent: float = 1.0  # share of visitors
    to_front: float = 0.0  # share of visits that end on the front page, where there is one


BEHAVIOURS = {
    "mixed": Behaviour(
        "the visit's subject and the page's", "visit", 0.004, 0.08, 0.4, 0.2, 0.4, 0.7, consent=0.8
    ),
    "page": Behaviour("the open page's subject alone", "page", 0.005, 0.08),
    "visit": Behaviour("one subject of the visit", "visit", 0.01, 0.2, appeal=0.3, fatigue=0.8),
    "visitor": Behaviour("a lasting interest", "visitor", 0.005, 0.1, kinship=0.25, appeal=0.3, fatigue=0.8),
    "rare": Behaviour("the visit's subject, but are rare", "visit", 0.001, 0.02, 0.4),
    "pattern": Behaviour(
        "the kind of visit, whatever the ad says", "visit", 0.01, 0.15, kinship=0.6, misleading=True
    ),
    "search": Behaviour("what was searched for", "search", 0.005, 0.1),
    "noise": Behaviour("nothing", "page", 0.02, 0.02),
}


class View(NamedTuple):
    at: float
    visitor: int
    visit: int
    consented: bool
    page: int  # a row of `content.pages`
    interest: int  # a subject, or -1
    searched: tuple[str, ...]
    luck: float  # a click comes if this is below the click rate, so policies meet the same luck
    floor: float = 0.0  # what other demand pays for its slot, in millionths
    came_from: int | None = None  # on the front page


class World:
    def __init__(
        self, stage: Stage, behaviour: Behaviour, days: int, daily: int, rng: np.random.Generator
    ) -> None:
        self.stage, self.behaviour, self.days, self.daily = stage, behaviour, days, daily
        subjects = rng.permutation(stage.ad_subjects) if behaviour.misleading else stage.ad_subjects
        own = np.arange(len(stage.families))[:, None] == subjects
        akin = stage.families[:, None] == stage.families[subjects]
        self._by_subject = np.vstack([np.maximum(own, behaviour.kinship * akin), np.zeros(len(subjects))])
        self.appeal = rng.lognormal(0, behaviour.appeal, len(subjects))
        self.views = list(islice(self._views(rng), days * daily))

    def _views(self, rng: np.random.Generator) -> Iterator[View]:
        """Visits follow one another. Pages are seconds apart, and a visitor's visits are hours apart."""
        regulars: dict[
            int, list[tuple[int, float]]
        ] = {}  # by interest: each visitor, and when they last came
        consents: dict[int, bool] = {}
        made = 0
        for visit in count(1):
            path = self.stage.paths[int(rng.integers(len(self.stage.paths)))][:LONGEST_PATH]
            at, visitor, (interest, searched) = made * DAY_S / self.daily, visit, self._interest(path, rng)
            if self.behaviour.interest == "visitor":
                known = regulars.setdefault(interest, [])
                if known and at - known[0][1] > 2 * 3600 and rng.random() > 1 / VISITS_EACH:
                    visitor = known.pop(0)[0]
                known.append((visitor, at))
            consented = consents.setdefault(visitor, rng.random() < self.behaviour.consent)
            for step, page in enumerate(path):
                yield View(
                    at, visitor, visit, consented, page, interest, () if step else searched, rng.random()
                )
                at += min(rng.exponential(30), DAY_S / self.daily)
            made += len(path)
            if (
                self.behaviour.to_front
                and self.stage.front is not None
                and rng.random() < self.behaviour.to_front
            ):
                yield View(
                    at,
                    visitor,
                    visit,
                    consented,
                    self.stage.front,
                    interest,
                    (),
                    rng.random(),
                    came_from=path[-1],
                )
                made += 1

    def _interest(self, path: Sequence[int], rng: np.random.Generator) -> tuple[int, tuple[str, ...]]:
        if self.behaviour.interest == "search":
            subject = int(rng.choice(self.stage.ad_subjects))
            return (subject, self.stage.searches[subject]) if rng.random() < SEARCH_SHARE else (-1, ())
        met = self.stage.subjects[path].nonzero()[1]
        return int(rng.choice(met)) if len(met) else -1, ()

    def click_rates(self, view: View, shown: Counter[int]) -> Floats:
        """Each ad's true chance of a click, given how often the visit has had each."""
        behaviour = self.behaviour
        interest = self._by_subject[view.interest]
        if view.came_from is None and (
            share := 1.0 if behaviour.interest == "page" else behaviour.page_share
        ):
            of_page = self._by_subject[:-1][self.stage.subjects[view.page]].max(axis=0, initial=0)
            interest = (1 - share) * interest + share * of_page
        rates: Floats = (behaviour.floor + (behaviour.peak - behaviour.floor) * interest) * self.appeal
        for ad, times in shown.items():
            rates[ad] *= behaviour.fatigue**times
        return rates
