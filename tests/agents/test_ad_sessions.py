import numpy as np
import pytest
from sqlalchemy import func, select

from agents.ad_sessions import AdSessions
from agents.runtime.messages import News
from core.reporting import reach
from storage.db import work_queue
from storage.reporting import rollups
from storage.visitors import ad_sessions
from tests.support import unstarted
from tests.support.usage import click, forgetting_before_write, read, shown, store


def totals(database):
    (row,) = read(database, rollups.totals, []).values()
    return row["impressions"], row["clicks"]


def test_a_late_event_joins_two_sessions_and_their_counts(database):
    announced = []
    p1 = unstarted(AdSessions, database, announced=announced)
    store(database, [shown(1, 40, 0, page=7), shown(1, 40, 3000, page=8)])
    p1.catch_up()
    assert read(database, AdSessions.describe) == {"sessions": 2}
    store(database, [click(1, 40, 1500, imported=True)])
    p1.catch_up()
    (session,) = read(database, ad_sessions.of_visitor, 1)
    assert (session.pages, session.shown, session.clicked) == ((7, 8), {40: 2}, {40: 1})
    assert announced == [News.AD_SESSIONS] * 2


def test_live_events_reach_the_totals_once_with_or_without_a_visitor(database):
    store(database, [shown(1, 40, 0), shown(None, 40, 0), click(None, 40, 1), shown(1, 40, 2, imported=True)])
    assert read(database, AdSessions.backlog) == 4
    for _ in range(2):
        unstarted(AdSessions, database).catch_up()
    assert totals(database) == (2, 1)
    assert read(database, AdSessions.backlog) == 0


def test_a_visitor_forgotten_midway_gets_no_session_and_still_counts(database):
    p1 = unstarted(AdSessions, database)
    store(database, [shown(1, 40, 0), shown(2, 40, 0)])
    with forgetting_before_write(database, 0, key=1):
        p1.catch_up()
    assert read(database, AdSessions.describe) == {"sessions": 1}
    assert totals(database) == (2, 0)
    assert read(database, work_queue.skipped, "P1") == []


def test_reach_outlasts_the_compacting_of_its_sketches(database, monkeypatch):
    monkeypatch.setattr("agents.ad_sessions.COMPACT_EVERY", 2500)
    p1, people = unstarted(AdSessions, database), np.random.default_rng(1).integers(2**63, size=3000).tolist()
    for some in (people[:1300], people[1000:2600], people[2500:]):
        store(database, [shown(visitor, 40, 0, consented=True) for visitor in some])
        p1.catch_up()
    (row,) = read(database, rollups.totals, []).values()
    assert row["impressions"] == 3400
    assert row["reach"] == reach.estimate(reach.sketches(np.array(people), np.zeros(3000, int), 1))
    assert row["reach"] == pytest.approx(3000, rel=0.05)
    with database.read() as connection:
        assert connection.scalar(select(func.max(func.length(rollups.rollups.c.reach)))) < 3100
