"""Traffic for the tests of usage mining."""

import itertools
import time
from contextlib import contextmanager

import numpy as np

from core.common.events import AdEvent, Kind, PageView
from storage.events import ad_events, page_views
from storage.visitors import forgetting, visitors


def view(visitor, page, at, **fields):
    return PageView(visitor=visitor, page=page, at=at, **fields)


def shown(visitor, ad, at, **fields):
    return AdEvent(kind=Kind.IMPRESSION, visitor=visitor, ad=ad, at=at, **fields)


def click(visitor, ad, at, **fields):
    return AdEvent(kind=Kind.CLICK, visitor=visitor, ad=ad, at=at, **fields)


def store(database, events, days_ago=0):
    """Append views and ad events. Each visitor's key is their surrogate."""
    now = time.time() - days_ago * 86_400
    with database.write() as connection:
        visitors.enrol(connection, {event.visitor: event.visitor for event in events if event.visitor}, now)
        page_views.append(connection, [event for event in events if isinstance(event, PageView)], now)
        ad_events.append(connection, [event for event in events if isinstance(event, AdEvent)], now)


def forget(database, visitor):
    with database.write() as connection:
        assert forgetting.forget(connection, visitor, time.time())


@contextmanager
def forgetting_before_write(database, number, key):
    """An erasure comes just ahead of that write, counted from 0. The list is empty until it has."""
    write, numbers, erased = database.write, itertools.count(), []

    def write_after_the_erasure():
        if next(numbers) == number:
            with write() as connection:
                forgetting.forget(connection, key, time.time())
            erased.append(key)
        return write()

    database.write = database.mining = write_after_the_erasure
    try:
        yield erased
    finally:
        del database.write, database.mining


def read(database, query, *arguments):
    with database.read() as connection:
        return query(connection, *arguments)


def planted(groups, sessions, pages_each, noise=0.05, seed=1):
    """Sessions that keep to their group's pages, but for some noise and the home page; and their groups."""
    rng = np.random.default_rng(seed)
    truth = rng.integers(groups, size=sessions)
    paths = []
    for group in truth:
        length = 2 + rng.poisson(3)
        own = group * pages_each + rng.integers(pages_each, size=length)
        pages = np.where(rng.random(length) < noise, rng.integers(groups * pages_each, size=length), own)
        paths.append([1] * (rng.random() < 0.7) + (pages + 2).tolist())
    return paths, truth
