"""Agent D1's click model."""

import tarfile
import time
from contextlib import closing

import numpy as np
import pytest
from msgspec.structs import replace

from agents import ad_patterns
from agents.ad_patterns import AdPatterns
from core.common.events import Kind
from core.learning import trainer
from core.learning.examples import Examples
from core.learning.fitting import Belief
from core.learning.model import FEATURES, PRIOR
from core.learning.trainer import Settled
from core.learning.upgrade import RELEASED
from storage.db.engines.sqlite import Sqlite
from storage.db.migrate import migrate
from storage.events.ad_events import NUMBERED
from storage.models.clicks import CLICK_MODEL, SETTLED
from storage.models.concepts import CONTENT
from tests.support import FIXTURES, unstarted
from tests.support.stage import stage, traffic
from tests.support.usage import click, read, shown, store

RATES = {1: 0.2, 2: 0.02}


def test_d1_trains_by_itself_once_impressions_have_waited_for_their_clicks(database, monkeypatch):
    monkeypatch.setattr(ad_patterns, "REST_S", 0)
    d1 = unstarted(AdPatterns, database)
    store(database, traffic(RATES, 400, at=time.time() - 600) + traffic(RATES, 400, 1000, at=time.time()))
    assert read(database, AdPatterns.backlog) > 800
    d1.work()
    d1.work()
    facts = read(database, AdPatterns.describe)
    assert (facts["click_model"], facts["held_out"]["impressions"]) == (1, 100)
    assert read(database, AdPatterns.backlog) == 0
    d1.catch_up()
    d1.catch_up()
    assert read(database, CLICK_MODEL.version) == 2


def test_a_restart_neither_loses_nor_repeats_what_was_learned(database, monkeypatch):
    monkeypatch.setattr(trainer, "WINDOW", 500)
    for first in (1, 2000, 4000):
        store(database, traffic(RATES, 1000, first, at=time.time()))
        unstarted(AdPatterns, database).catch_up()
    model = CLICK_MODEL.load(database).value
    assert model.information[0] == pytest.approx(1500 * 0.2 * 0.8, rel=0.12)
    assert SETTLED.load(database).value.belief.model.information[0] < model.information[0]


def test_an_ad_log_teaches_which_pages_suit_an_ad_even_if_it_came_before_they_were_mined(database):
    content, d1 = stage().content, unstarted(AdPatterns, database)
    liked = stage().subjects[:, 0]
    events = []
    for visitor in range(1, 721):
        fields = {"page": int(content.pages[visitor % 36]), "imported": True}
        events += [shown(visitor, 40, 0, **fields)] + [click(visitor, 40, 1, **fields)] * int(
            liked[visitor % 36]
        )
    store(database, events)
    d1.work()
    CONTENT.publish(database, content)
    d1.catch_up()
    odds = content.space.subjects(content.vectors.latent) @ CLICK_MODEL.load(database).value.vectors[0, 1:]
    assert np.min(odds[liked]) > np.max(odds[~liked]) + 1


def test_what_the_first_release_learned_and_logged_goes_on_learning(tmp_path):
    with tarfile.open(FIXTURES / "releases/2119e19/home.tar.xz") as archive:
        archive.extractall(tmp_path)
    with closing(Sqlite(tmp_path)) as database:
        migrate(database)
        old = CLICK_MODEL.load(database).value
        assert len(old.weights) == len(RELEASED) + 2 and len(old.ads)
        # The home is too young to have settled anything, so its model stands in. Ad 7 has no logs left.
        former = replace(old, ads=np.array([7]), vectors=old.vectors[:1], information=np.array([30], "f4"))
        belief = Belief(former, np.eye(len(old.weights)), np.full_like(former.vectors, 30), abs(old.effects))
        SETTLED.publish(database, Settled(belief, at=time.time()))

        logged = Examples.of(
            [
                (e.id, e)
                for e in read(database, lambda c: NUMBERED.rows(c, 0, 1000))
                if e.kind is Kind.IMPRESSION
            ],
            0,
        )
        assert logged.features.shape[1] == len(FEATURES)
        assert logged.features[:, list(FEATURES).index("search")].max() == 1
        assert 0 < logged.predicted.min() <= logged.predicted.max() < 1

        store(database, traffic(RATES, 600, at=time.time()))
        unstarted(AdPatterns, database).catch_up()
        new = CLICK_MODEL.load(database).value
    appeal = dict(zip(new.ads.tolist(), new.vectors[:, 0], strict=True))
    assert (new.version, len(new.weights)) == (old.version + 1, len(PRIOR.weights))
    assert appeal.keys() == {*old.ads.tolist(), *RATES, 7}
    assert appeal[7] == former.vectors[0, 0] != 0
    assert appeal[1] > appeal[2]
