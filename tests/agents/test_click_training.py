"""Agent D1's click model."""

import time

import numpy as np
import pytest

from agents import ad_patterns
from agents.ad_patterns import AdPatterns
from core.learning import trainer
from storage.models.clicks import CLICK_MODEL, SETTLED
from storage.models.concepts import CONTENT
from tests.support import unstarted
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
