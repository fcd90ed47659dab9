"""Impressions as arrays to learn from."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from functools import lru_cache

import numpy as np
from msgspec.structs import replace

from core.common.arrays import Floats, Ints, Mask
from core.common.events import AdEvent
from core.common.ids import stable_id
from core.content.space import SUBJECT_DIMENSIONS, ContentModel
from core.learning import decision_log
from core.learning.decision_log import SUBJECT_SCALE, DecisionLog
from core.learning.model import FEATURES, looked_up, trait
from core.learning.upgrade import current_features
from core.usage.patterns import NO_PATTERN, Patterns, classify, visited_matrix

_NO_FEATURES = bytes(2 * (1 + len(FEATURES)))
_NO_SUBJECT = bytes(SUBJECT_DIMENSIONS)


def serial_of(event: AdEvent) -> int:
    """What a click shares with its impression. In an imported log, that is the visit, the page and the ad."""
    if event.serial is not None:
        return event.serial
    return stable_id(f"{event.visitor} {event.visit} {event.page} {event.ad}")


@lru_cache(maxsize=16_384)
def _traits(pattern: int | None, topic: int | None, placement: str | None, position: int) -> bytes:
    """A row of `Examples.traits`. An imported log tells of no placement, and so of no position."""
    where = trait("placement", placement), trait("position", None if placement is None else position)
    return array("q", (trait("pattern", pattern), trait("topic", topic), *where)).tobytes()


@dataclass(frozen=True)
class Examples:
    """A row for each impression, in the log's order. They name no visitor and no page."""

    positions: Ints  # in the log
    at: Floats
    serials: Ints
    ads: Ints
    imported: Mask
    predicted: Floats  # by the model that served
    features: Floats
    subjects: Ints  # by `SUBJECT_SCALE`
    traits: Ints  # pattern, topic, placement and position
    clicked: Mask

    @classmethod
    def of(cls, impressions: Iterable[tuple[int, AdEvent]], now: float) -> "Examples":
        """From events with their positions. A forgotten visitor's have no decision log, and teach nothing."""
        positions, events, logs = [], [], []
        for position, event in impressions:
            if event.evidence:
                positions.append(position)
                events.append(event)
                logs.append(decision_log.decode(event.evidence))
        numbers = np.frombuffer(b"".join([current_features(seen.features) for seen in logs]), "<f2")
        numbers = numbers.reshape(-1, 1 + len(FEATURES))
        subjects = np.frombuffer(b"".join([seen.subject for seen in logs]), np.int8)
        traits = [
            _traits(seen.pattern, event.topic, None if event.imported else event.placement, seen.position)
            for event, seen in zip(events, logs, strict=True)
        ]
        return cls(
            positions=np.array(positions, np.int64),
            at=np.minimum([event.at for event in events], now),
            serials=np.array([serial_of(event) for event in events], np.int64),
            ads=np.array([event.ad for event in events], np.int64),
            imported=np.array([event.imported for event in events], bool),
            predicted=numbers[:, 0],
            features=numbers[:, 1:],
            subjects=subjects.reshape(-1, SUBJECT_DIMENSIONS),
            traits=np.frombuffer(b"".join(traits), np.int64).reshape(-1, 4),
            clicked=np.zeros(len(events), bool),
        )

    @classmethod
    def joined(cls, parts: Sequence["Examples"]) -> "Examples":
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    def __len__(self) -> int:
        return len(self.ads)

    def __getitem__(self, rows: slice | Mask) -> "Examples":
        return Examples(*(getattr(self, field.name)[rows] for field in fields(self)))

    def mark(self, clicks: Iterable[int]) -> None:
        """Credit each click, given by its serial, to one impression."""
        left = Counter(clicks)
        for row in np.flatnonzero(np.isin(self.serials, list(left)) & ~self.clicked)[::-1]:
            if left[serial := int(self.serials[row])]:
                left[serial] -= 1
                self.clicked[row] = True


def placed(imported: Sequence[AdEvent], content: ContentModel | None, patterns: Patterns) -> list[AdEvent]:
    """Imported impressions, with a decision log made from their pages: a topic, a pattern and a subject."""
    aliases = content.aliases if content else {}
    visits: dict[object, list[int]] = defaultdict(list)
    keys = [(event.visitor, event.visit) if event.visitor else event.page for event in imported]
    for key, event in zip(keys, imported, strict=True):
        visits[key].append(event.page)
    places = classify(patterns, *visited_matrix(visits.values(), aliases)).tolist()
    pattern_of = {key: patterns.ids[p] for key, p in zip(visits, places, strict=True) if p != NO_PATTERN}

    topics: list[int | None] = [None] * len(imported)
    subjects = [_NO_SUBJECT] * len(imported)
    if content:
        pages = np.array([aliases.get(event.page, event.page) for event in imported], np.int64)
        latent, space = looked_up(pages, content.pages, content.vectors.latent), content.space
        topics = [space.topics[place].id if place >= 0 else None for place in space.main_topics(latent)[0]]
        subjects = [row.tobytes() for row in (space.subjects(latent) * SUBJECT_SCALE).astype(np.int8)]
    return [
        replace(
            event,
            topic=topic,
            evidence=decision_log.encode(
                DecisionLog("", 0, np.nan, 0, pattern_of.get(key), _NO_FEATURES, subject)
            ),
        )
        for event, key, topic, subject in zip(imported, keys, topics, subjects, strict=True)
    ]
