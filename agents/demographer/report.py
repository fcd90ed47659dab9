"""Who reads each site, section and topic, and who saw each campaign."""

from collections import defaultdict
from collections.abc import Collection, Mapping

import numpy as np
from msgspec import Struct
from scipy import sparse

from agents.demographer.agent import SIMULATED
from core.audience import makeup
from core.audience.panel import unit_name
from core.audience.prediction import Prediction
from core.common.settings import Settings
from storage.content import pages
from storage.db.database import Connection
from storage.visitors import panel, predictions

MAX_VISITORS = 50_000  # those scored last

KINDS = ("all", "site", "section", "topic", "campaign")

Group = tuple[str, str]  # its kind and its name


class Share(Struct, frozen=True):
    share: float
    low: float
    high: float


class AudienceGroup(Struct, frozen=True):
    by: str  # one of `KINDS`
    name: str
    visitors: int
    shares: dict[str, dict[str, Share]]  # by attribute and class


class AudienceReport(Struct, frozen=True):
    attributes: list[str]
    groups: list[AudienceGroup]
    hidden: int
    least_group: int
    simulated: bool
    notes: list[str]


def report(connection: Connection, settings: Settings, topics: Mapping[str, str]) -> AudienceReport:
    """`topics` names the main topic of each URL."""
    classes, least = predictions.last_training(connection).classes, settings.audience.least_group
    newest = predictions.newest(connection, MAX_VISITORS).items()
    known = {visitor: each for visitor, each in newest if _fits(each, classes)}
    groups = _groups(connection, known, topics)
    shown = sorted(
        (group for group in groups if len(groups[group]) >= least),
        key=lambda group: (KINDS.index(group[0]), -len(groups[group]), group[1]),
    )
    rows = [AudienceGroup(kind, name, len(groups[kind, name]), {}) for kind, name in shown]
    places = {visitor: place for place, visitor in enumerate(known)}
    membership = sparse.lil_array((len(shown), len(known)))
    for place, group in enumerate(shown):
        membership[place, [places[visitor] for visitor in groups[group]]] = 1
    for attribute, members in classes.items() if shown else ():
        chances = np.array([[each.chances[attribute][name] for name in members] for each in known.values()])
        sizes = np.array(list(members.values()))
        found = makeup.estimate(chances, membership.tocsr(), sizes, np.random.default_rng(0))
        for row, shares in zip(rows, np.stack(found, axis=-1).round(4).tolist(), strict=True):
            row.shares[attribute] = {name: Share(*each) for name, each in zip(members, shares, strict=True)}
    simulated = bool((edition := panel.current(connection)) and edition.simulated)
    hidden = len(groups) - len(shown)
    return AudienceReport(list(classes), rows, hidden, least, simulated, [SIMULATED] if simulated else [])


def _fits(prediction: Prediction, classes: Mapping[str, Mapping[str, int]]) -> bool:
    """Not if it is unknown, or an earlier model's with other classes."""
    return bool(classes) and all(prediction.chances.get(a, {}).keys() == classes[a].keys() for a in classes)


def _groups(connection: Connection, who: Collection[int], topics: Mapping[str, str]) -> dict[Group, set[int]]:
    read = predictions.pages_read(connection, who)
    of_page: dict[int, list[Group]] = {}
    for id, page in pages.find(connection, {page for views in read.values() for page in views}).items():
        if page.site:
            of_page[id] = [("site", page.site), ("section", unit_name(page.url, "section", ()))]
            of_page[id] += [("topic", topics[page.url])] if page.url in topics else []
    groups: dict[Group, set[int]] = defaultdict(set, {("all", "visitors"): set(who)})
    for visitor, views in read.items():
        for group in (group for page in views for group in of_page.get(page, ())):
            groups[group].add(visitor)
    for visitor, campaign in predictions.campaigns_seen(connection, who):
        groups["campaign", campaign].add(visitor)
    return groups
