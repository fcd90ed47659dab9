import time

from core.common.clock import STEP_S
from core.planning.traffic import ViewKind
from storage.admin import nodes
from storage.admin.nodes import Node
from storage.events import page_views, retention
from storage.reporting import traffic
from tests.support.usage import read, store, view

DAY = 86_400


def test_a_node_last_seen_in_the_future_is_silent_and_is_dropped(database):
    now = time.time()
    with database.write() as connection:
        nodes.report(connection, Node(id="dead", name="dead", seen_at=now + 365 * DAY))
        assert nodes.running(connection) == []
        nodes.report(connection, Node(id="live", name="live", seen_at=now))
        assert [node.id for node in nodes.listed(connection)] == ["live"]


def test_events_that_a_wrong_clock_dated_expire_with_their_neighbours(database, monkeypatch):
    monkeypatch.setattr(retention, "BATCH", 2)
    for page, days_ago in enumerate([-365, -365, -365, 91, 89, 365, -365, 1]):
        store(database, [view(None, page, page)], days_ago=days_ago)
    with database.write() as connection:
        page_views.LOG.advance(connection, "P2", page_views.LOG.end(connection))
    while retention.expire(database, time.time() - 90 * DAY, time.time() + STEP_S):
        pass
    assert [event.page for event in read(database, page_views.LOG.read, 0, 9)[0]] == [4, 5, 6, 7]


def test_weekly_counts_outlast_a_wrong_clock_but_not_their_weeks(database):
    now, kind = time.time(), ViewKind(12, (("device", "desktop"),), ())
    with database.write() as connection:
        for days, views in ((-60, 100), (0, 1), (365, 10)):
            traffic.add_kinds(connection, {kind: views}, now + days * DAY)
        traffic.expire(connection, now, now)
        assert sum(traffic.kinds(connection).values()) == 1
