import time

import pytest
from sqlalchemy import func, select

from agents.ad_sessions import AdSessions
from core.common.events import AdEvent, Kind
from core.experiments.units import Moments, Outcome, page_view_number
from storage.db import work_queue
from storage.reporting import experiments
from tests.support import unstarted
from tests.support.usage import click, forget, read, shown, store

NOW, ARM = time.time(), 10
VIEW = page_view_number(NOW, 0.5)


def count(database, *events):
    store(database, events)
    unstarted(AdSessions, database).catch_up()
    assert read(database, work_queue.skipped, "P1") == []
    return read(database, experiments.moments, ARM)


def rows(database, table):
    return read(database, lambda connection: connection.scalar(select(func.count()).select_from(table)))


def order(kind, cost, **fields):
    return AdEvent(kind=kind, at=NOW, ad=1, arm=ARM, cost=cost, **fields)


@pytest.mark.parametrize("at_once", [1, 3, 100])
def test_each_event_goes_to_its_unit_however_the_log_is_cut(database, at_once):
    events = [
        *[shown(1, 1, NOW, arm=ARM)] * 3,
        *[shown(None, 1, NOW, arm=ARM, page_view=VIEW)] * 2,
        shown(2, 1, NOW),
        shown(None, 1, NOW, arm=ARM),  # on a sensitive page
        click(1, 1, NOW, arm=ARM, serial=7),
        click(None, 1, NOW, arm=ARM, page_view=VIEW, serial=8),
        order(Kind.VERIFIED, 10**13, click=7),
        order(Kind.VERIFIED, 5, click=8, page_view=VIEW),
        order(Kind.REFUND, -5, click=8, page_view=VIEW),
    ]
    for start in range(0, len(events), at_once):
        found = count(database, *events[start : start + at_once])
    assert found == Moments().revised([(None, Outcome(3, 1, 1, 10**13)), (None, Outcome(2, 1))])
    assert list(read(database, experiments.days, ARM).values()) == [Outcome(6, 2, 1, 10**13)]


def test_forgetting_a_visitor_takes_their_row_and_leaves_the_results(database):
    before = count(database, shown(1, 1, NOW, arm=ARM), click(1, 1, NOW, arm=ARM, serial=7))
    assert rows(database, experiments.by_visitor) == 1
    forget(database, 1)
    assert count(database, order(Kind.VERIFIED, 5, click=7)) == before
    assert rows(database, experiments.by_visitor) == 0
    assert list(read(database, experiments.days, ARM).values()) == [Outcome(1, 1, 1, 5)]


def test_a_page_views_row_goes_once_no_order_can_follow(database):
    before = count(database, shown(None, 1, NOW, arm=ARM, page_view=VIEW))
    count(database, shown(None, 1, NOW + 30 * 86_400))
    assert rows(database, experiments.by_page_view) == 1
    assert count(database, shown(None, 1, NOW + 32 * 86_400)) == before
    assert rows(database, experiments.by_page_view) == 0
