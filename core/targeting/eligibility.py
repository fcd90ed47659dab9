"""Targeting rules, compiled to masks over the campaigns."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import cache, lru_cache, partial

import msgspec
import numpy as np

from core.audience.attributes import AGE, GENDER
from core.audience.prediction import NO_PREDICTION, Chances, Prediction
from core.campaigns.catalogue import Catalogue
from core.campaigns.creatives import Creative
from core.campaigns.dimensions import DIMENSIONS, OF_READERS, Criteria, Dimension, Facts
from core.campaigns.placements import Channel
from core.campaigns.rules import Target
from core.campaigns.schedule import Schedule
from core.campaigns.sizes import Fitting
from core.common.arrays import Ints, Mask
from core.common.globs import compile_globs
from core.content.document import Coverage
from core.content.pages import PageNote
from core.content.space import ConceptSpace
from core.content.words import keywords
from core.targeting.keywords import Keywords

Exclusion = tuple[str, Mask]  # a rule's key, and the campaigns that it rules out

NOT_READ = "page_not_read"  # stands for exclusions that can't be checked yet

_REMEMBERED = 256  # sets of values, for each kind of rule


class TargetingContext(msgspec.Struct, frozen=True, kw_only=True):
    """What targeting rules may ask about a page view."""

    url: str = ""
    sites: tuple[str, ...] = ()  # its site's name, and its host's
    note: PageNote | None = None  # None until the page is crawled
    title: str = ""
    search: str = ""
    facts: Facts = ()  # of the reader
    prediction: Prediction = NO_PREDICTION


class Slot(msgspec.Struct, frozen=True, kw_only=True):
    placement: str = ""
    channel: Channel | None = "web"  # None takes no ad: its placement is listed for another channel
    position: int = 0  # its order in the page view
    sizes: frozenset[str] = frozenset()
    width: int | None = None  # of its room, in CSS pixels, where that is known
    height: int | None = None
    floor: float = 0.0  # what other demand pays there, in millionths
    values: Mapping[str, tuple[str, ...]] | None = {}  # None where nothing is known of them
    cost: float = 0.0  # of an impression, where the space is bought by the thousand
    owners_share: float = 0.0  # of its revenue, where the space is bought for that

    @property
    def reserve(self) -> float:
        """What showing no ad earns or saves."""
        return max(self.floor * (1 - self.owners_share), self.cost)


class _Criterion:
    """One kind of rule. A campaign must match any value that it lists, and none that it excludes."""

    def __init__(
        self, key: str, catalogue: Catalogue, read: Callable[[Criteria], Iterable[Hashable]]
    ) -> None:
        self._key = key
        self._choosy = np.zeros(len(catalogue.campaigns), bool)
        self._wanted: dict[Hashable, list[int]] = defaultdict(list)
        self._shunned: dict[Hashable, list[int]] = defaultdict(list)
        for place, campaign in enumerate(catalogue.campaigns):
            for value in read(campaign.target):
                self._choosy[place] = True
                self._wanted[value].append(place)
            for value in read(campaign.target.exclude):
                self._shunned[value].append(place)
        self.values = frozenset(self._wanted.keys() | self._shunned.keys())
        self.excluders = np.zeros_like(self._choosy)
        self.excluders[[place for places in self._shunned.values() for place in places]] = True
        self._known: dict[Hashable, list[Exclusion]] = {}

    def against(self, present: Iterable[Hashable], mentioned: tuple[Hashable, ...] = ()) -> list[Exclusion]:
        """What is only `mentioned` is enough for an exclusion, but not for a match."""
        key = self.values.intersection(present), mentioned
        if (known := self._known.get(key)) is None:
            if len(self._known) >= _REMEMBERED:
                self._known.clear()
            known = self._known[key] = self._exclusions(*key)
        return known

    def _exclusions(self, present: frozenset[Hashable], mentioned: Iterable[Hashable]) -> list[Exclusion]:
        unmatched, shunning = self._choosy.copy(), np.zeros_like(self._choosy)
        unmatched[[place for value in present for place in self._wanted.get(value, ())]] = False
        shunning[[place for value in (*present, *mentioned) for place in self._shunned.get(value, ())]] = True
        named = (f"target.{self._key}", unmatched), (f"target.exclude.{self._key}", shunning)
        return [(key, mask) for key, mask in named if mask.any()]


class _Demographic:
    """One attribute. A campaign needs its classes to be likely enough together; unknown never is."""

    def __init__(self, name: str, targets: Sequence[Target]) -> None:
        self._name, self._key = (
            name,
            f"target.{name}" if name in (GENDER, AGE) else f"target.attributes.{name}",
        )
        wanted = [target.audience.get(name, frozenset()) for target in targets]
        self._classes = sorted(frozenset[str]().union(*wanted))
        self._wanted = np.array([[each in some for each in self._classes] for some in wanted], float)
        self._least = np.where(self._wanted.any(axis=1), [aim.min_probability for aim in targets], 0)
        self._unknown = self._key, self._least > 0

    def against(self, chances: Chances) -> Exclusion:
        if (known := chances.get(self._name)) is None:
            return self._unknown
        return self._key, self._wanted @ [known.get(each, 0.0) for each in self._classes] < self._least


def topics_meant(text: str, space: ConceptSpace, pinned: Mapping[str, str]) -> list[int]:
    """The ids of the topics that a rule names, by id or in words, in whatever clustering is current."""
    if ids := [topic.id for topic in space.topics if str(topic.id) == text]:
        return ids
    stems = keywords(pinned.get(text, text), space.language)
    [nearest], _ = space.main_topics(space.embed([dict.fromkeys(stems, 1.0)]).latent)
    labelled = (set(keywords(" ".join(topic.keywords), space.language)) for topic in space.topics)
    return [
        topic.id
        for place, (topic, label) in enumerate(zip(space.topics, labelled, strict=True))
        if place == nearest or (stems and label.issuperset(stems))
    ]


def _of_reader(criteria: Sequence[tuple[Dimension, _Criterion]], facts: Facts) -> list[Exclusion]:
    known = dict(facts)
    return [
        exclusion
        for dimension, criterion in criteria
        for exclusion in criterion.against(dimension.matched_by(known))
    ]


class Eligibility:
    def __init__(self, catalogue: Catalogue, space: ConceptSpace) -> None:
        def criterion(key: str) -> _Criterion:
            return _Criterion(key, catalogue, lambda each: map(DIMENSIONS[key].spelling, getattr(each, key)))

        def values_of(name: str) -> _Criterion:
            def read(criteria: Criteria) -> Iterable[str]:
                return (
                    v.lower() for key, some in criteria.values.items() if key.lower() == name for v in some
                )

            return _Criterion(f"values.{name}", catalogue, read)

        criteria = {key: criterion(key) for key in DIMENSIONS}
        self._sites, self._placements, self._urls, self._topics, self._keywords = (
            criteria[key] for key in ("sites", "placements", "urls", "topics", "keywords")
        )
        self.placements = frozenset(map(str, self._placements.values))
        of_readers = [(each, criteria[key]) for key, each in OF_READERS.items() if criteria[key].values]
        self.of_reader = lru_cache(maxsize=1024)(partial(_of_reader, of_readers))
        targets = (side for c in catalogue.campaigns for side in (c.target, c.target.exclude))
        self._values = {
            name: values_of(name) for name in {k.lower() for side in targets for k in side.values}
        }

        aims = [campaign.target for campaign in catalogue.campaigns]
        self._demographics = [
            _Demographic(name, aims) for name in sorted({n for t in aims for n in t.audience})
        ]

        globs = {pattern: compile_globs([str(pattern)]) for pattern in self._urls.values}
        self._patterns = lru_cache(maxsize=4096)(
            lambda url: [p for p, matches in globs.items() if matches(url)]
        )
        self._topic_names: dict[int | None, list[Hashable]] = defaultdict(list)
        for text in self._topics.values:
            for id in topics_meant(str(text), space, catalogue.rules.topic_words):
                self._topic_names[id].append(text)
        self._language, self._has_topics = space.language, bool(space.topics)
        self._wanted_words = Keywords(text for aim in aims for text in aim.keywords)
        named = Keywords.named_by(catalogue.campaigns)
        self._in_text = lru_cache(maxsize=4096)(named.in_text)
        self._unsearched = lru_cache(maxsize=8)(partial(_unsearched, aims))
        for each in (self._wanted_words, named):
            each.phrases(space.language)  # so that no request waits for it

        self.misfits = lru_cache(maxsize=256)(
            Fitting([each.content.banner for each in catalogue.creatives]).misfits
        )
        self.off_channel = cache(partial(_off_channel, catalogue))
        self._by_minute = lru_cache(maxsize=2)(partial(_not_running, catalogue))
        self._ads_by_minute = lru_cache(maxsize=2)(partial(_ads_not_running, catalogue))

    def of_page_view(
        self, context: TargetingContext, topic: int | None, terms: Ints, now: float
    ) -> list[Exclusion]:
        """A kind of rule that no campaign uses costs nothing."""
        found = [*self._by_minute(int(now // 60)), *self.of_page(context, topic, terms)]
        found += self.of_reader(context.facts)
        for demographic in self._demographics:
            found.append(demographic.against(context.prediction.chances))
        return found

    def of_page(self, context: TargetingContext, topic: int | None, terms: Ints) -> list[Exclusion]:
        found = [*self._sites.against(context.sites)] if self._sites.values else []
        if self._topics.values:
            found += self._topics.against(self._topic_names.get(topic, []))
            if not (context.note and self._has_topics) or context.note.coverage is Coverage.NONE:
                found.append((NOT_READ, self._topics.excluders))
        if self._urls.values:
            found += self._urls.against(self._patterns(context.url))
        if self._keywords.values:
            found += self._by_keywords(context, terms)
        return found

    def _by_keywords(self, context: TargetingContext, terms: Ints) -> list[Exclusion]:
        note = context.note
        language, coverage = (note.language, note.coverage) if note else (self._language, Coverage.NONE)
        present: set[str] = set()
        mentioned = note.mentions if note else ()
        if context.search:
            present.update(*(self._in_text(context.search, each) for each in {language, self._language}))
        in_title = self._in_text(context.title, language)
        if note is None or coverage is Coverage.NONE:
            present |= in_title
        else:
            mentioned += tuple(in_title)
            if self._wanted_words.texts:
                present |= self._wanted_words.in_terms(terms, note.variants, language)
        found = self._keywords.against(present, mentioned)
        if note and coverage is Coverage.WHOLE:
            return found + self._unsearched(note.searched_for)
        return [*found, (NOT_READ, self._keywords.excluders)]

    def of_ads(self, slot: Slot, now: float) -> list[Exclusion]:
        """These masks run over the ads, and all others over the campaigns."""
        found = [*self._ads_by_minute(int(now // 60)), *self.off_channel(slot.channel)]
        if slot.sizes or slot.width is not None or slot.height is not None:
            found.append(("size", self.misfits(slot.sizes, slot.width, slot.height)))
        return found

    def of_slot(self, slot: Slot) -> list[Exclusion]:
        found = [*self._placements.against([slot.placement])] if self._placements.values else []
        if slot.values is not None:
            for name, criterion in self._values.items():
                found += criterion.against(slot.values.get(name, ()))
        return found


def _unsearched(aims: Sequence[Target], searched_for: frozenset[str]) -> list[Exclusion]:
    """The campaigns that exclude a keyword too new to have been looked for in a page."""
    waiting = np.array([not searched_for.issuperset(aim.exclude.keywords) for aim in aims])
    return [(NOT_READ, waiting)] if waiting.any() else []


def _off_channel(catalogue: Catalogue, channel: Channel | None) -> list[Exclusion]:
    ads = np.array([channel not in each.content.channels for each in catalogue.creatives], bool)
    return [("channel", ads)] if ads.any() else []


def _not_running(catalogue: Catalogue, minute: int) -> list[Exclusion]:
    keys = [
        catalogue.rules.stopped_by(campaign.id) or schedule.rule_against(minute * 60)
        for campaign, schedule in zip(catalogue.campaigns, catalogue.schedules, strict=True)
    ]
    return _by_key(keys)


def _ads_not_running(catalogue: Catalogue, minute: int) -> list[Exclusion]:
    def rule_against(creative: Creative) -> str | None:
        ad = creative.ad
        if ad.paused or not (ad.start or ad.end):
            return "ad.paused" if ad.paused else None
        zone = catalogue.schedules[catalogue.places[creative.campaign.id]].zone
        rule = Schedule(zone, ad.start, ad.end).rule_against(minute * 60)
        return rule and f"ad.{rule}"

    return _by_key(list(map(rule_against, catalogue.creatives)))


def _by_key(keys: Sequence[str | None]) -> list[Exclusion]:
    return [(key, np.array([other == key for other in keys])) for key in dict.fromkeys(keys) if key]
