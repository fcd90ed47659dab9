"""Campaigns on a small site, delivered by the production planner and decision on a simulated clock."""

from collections import Counter
from datetime import UTC, datetime

import msgspec
import numpy as np
from scipy.special import logit

from core.campaigns.catalogue import Catalogue
from core.campaigns.dimensions import facts_of
from core.campaigns.rules import Rules, RulesFile
from core.common.events import Kind
from core.common.forms import fill
from core.common.settings import Settings
from core.content.ads import AdVectors
from core.content.pages import PageTable
from core.learning.model import BASE, PRIOR
from core.ranking.ads import AdTable
from core.ranking.context import Models
from core.ranking.decision import AdRequest
from core.ranking.snapshot import Snapshot
from core.simulation.delivery import Delivery
from core.targeting.caps import FrequencyCounts
from core.targeting.eligibility import Eligibility, Slot, TargetingContext
from core.usage.response import AdResponse
from tests.support.magazine import campaign
from tests.support.stage import stage

MONDAY = datetime(2027, 1, 4, tzinfo=UTC).timestamp()
WEEK = {"start": "2027-01-04", "end": "2027-01-10"}
SECTIONS = ["news", "sport", "arts", "rare"]
SETTINGS, ONE_SLOT = Settings(), (Slot(),)


def cpm(id, price=2, goal=None, **terms):
    """For the week from Monday. With a goal it is a booking."""
    goals = {"goal": {"impressions": goal}} if goal else {}
    return campaign(id, pricing={"model": "cpm", "price": price}, **WEEK | goals | terms)


def readers(days, seed=1, daily=1000, factor=lambda hour: 1):
    """Each page view's time, section and reader. Nights are quiet, and phones come out in the evening."""
    rng = np.random.default_rng([seed, abs(days.start)])
    for hour in range(24 * days.start, 24 * days.stop):
        rate = daily / 30 * (1.25 - np.cos(hour / 24 * 2 * np.pi)) * factor(hour)
        for at in np.sort(rng.random(rng.poisson(rate))).tolist():
            section = SECTIONS[np.searchsorted([0.5, 0.8], rng.random())]
            device = "mobile" if rng.random() < (0.7 if hour % 24 >= 16 else 0.3) else "desktop"
            country = "DE" if rng.random() < 0.4 else "US"
            yield (
                MONDAY + (hour + at) * 3600,
                section,
                facts_of(device=device, language="en", country=country),
            )


def _click_model(catalogue, click_rates):
    """One that is sure of each ad's click rate."""
    ids = np.array([creative.ad_id for creative in catalogue.creatives])
    vectors = np.zeros((len(ids), PRIOR.vectors.shape[1]), np.float32)
    vectors[:, 0] = logit(np.clip(click_rates, 1e-6, 1)) - BASE.mean
    order = ids.argsort()
    return msgspec.structs.replace(
        PRIOR, ads=ids[order], vectors=vectors[order], information=np.full(len(ids), 1e9, np.float32)
    )


class Market:
    """A campaign whose id begins with a section's name suits that section. `click_rates` are by ad."""

    def __init__(self, *campaigns, click_rates=None, paused=(), seed=0, **rules):
        file = fill(RulesFile, {"campaigns": list(campaigns)} | rules)
        given = {name: getattr(file, name) for name in ("campaigns", *rules)}
        self.catalogue = catalogue = Catalogue(Rules(paused=frozenset(paused), **given), "UTC")
        content, response = stage().content, AdResponse.empty()
        table = PageTable(content.space)
        table.add(content.pages.tolist(), content.vectors, [False] * len(content.pages))
        self._pages = {
            name: table.get(int(content.pages[stage().subjects[:, n]][0])) for n, name in enumerate(SECTIONS)
        }
        suits = np.array([[each.campaign.id.startswith(s) for s in SECTIONS] for each in catalogue.creatives])
        rows, has_subject = 3 * suits.argmax(axis=1), suits.any(axis=1, keepdims=True)
        own = stage().ads.rows(rows)
        lexical = own.lexical.multiply(has_subject).tocsr()
        vectors = AdVectors(own.latent * has_subject, lexical, own.subjects * has_subject, own.at_home)
        ads = AdTable([each.ad_id for each in catalogue.creatives], vectors, content.space, response)
        model = PRIOR if click_rates is None else _click_model(catalogue, click_rates)
        models = Models(table, ads, response.patterns, SETTINGS.model, model)
        self.snapshot = Snapshot(catalogue, Eligibility(catalogue, content.space), models, SETTINGS)
        self.delivery, self.rng = Delivery(self.snapshot), np.random.default_rng(seed)
        self.accounts, self.shown = self.delivery.accounts, Counter()

    def _context(self, section, facts):
        return TargetingContext(url=f"https://example.org/{section}/a", facts=facts)

    def recall(self, views, slots=ONE_SLOT):
        """Traffic from before the campaigns."""
        for at, section, facts in views:
            self.delivery.note_view(at, self._pages[section], self._context(section, facts), slots)
        return self

    def view(self, at=MONDAY, section="news", facts=(), slots=ONE_SLOT, frequency=None, arm=None):
        """The campaign in each slot. Its impression is billed, and a click at the rate that was predicted."""
        request = AdRequest(
            at=at,
            page=self._pages[section],
            targeting_context=self._context(section, facts),
            frequency=frequency or FrequencyCounts(),
            placed=set(),
        )
        _, choices = self.delivery.decide(self.snapshot, request, slots, self.rng, arm)
        for choice in filter(None, choices):
            self.shown[self.catalogue.creatives[choice.ad].ad.id] += 1
            if self.rng.random() < choice.click_rate:
                self.delivery.bill(Kind.CLICK, choice.ad, at)
        return [choice and self.catalogue.creatives[choice.ad].campaign.id for choice in choices]

    def run(self, views, slots=ONE_SLOT, by=lambda at, section: int(at - MONDAY) // 86_400):
        """What each campaign was served, by day."""
        served = {}
        for at, section, facts in views:
            served.setdefault(by(at, section), Counter()).update(self.view(at, section, facts, slots))
        return served
