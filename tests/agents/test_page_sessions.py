import itertools

import msgspec
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from agents.ad_patterns import AdPatterns
from agents.ad_sessions import AdSessions
from agents.page_sessions import PageSessions
from agents.runtime.messages import News
from core.common.ids import page_id
from core.common.settings import Settings
from core.content.document import Document
from core.usage.sessions import page_sessions_of
from core.usage.visitor import Interests, Visitor
from storage.content import documents, pages
from storage.content.documents import StoredDocument
from storage.db import work_queue
from storage.events import ad_events, page_views
from storage.visitors import ad_sessions, profiles, sessions, visitors
from tests.support import unstarted
from tests.support.usage import click, forgetting_before_write, read, shown, store, view

HOUR = 3600
CLINIC_URL = "https://example.org/health/clinic"
CLINIC = page_id(CLINIC_URL)
LISTED = msgspec.convert({"privacy": {"sensitive_urls": ["/health/*"]}}, Settings)
YES = {"consented": True}

fresh_visitors = itertools.count(1)


@pytest.fixture
def p2(database):
    return unstarted(PageSessions, database)


def held(database, visitor):
    found = read(database, sessions.STORE.of_visitors, [visitor]).values()
    return sorted(found, key=lambda session: (session.lane, session.began))


def put_document(database, page, document=None, alias_of=None):
    row = documents.encode(StoredDocument(page, CLINIC_URL, True, document, alias_of))
    with database.write() as connection:
        documents.replace(connection, [row], 0)


def know_clinic(database):
    with database.write() as connection:
        pages.want(connection, [CLINIC_URL], 0)


def test_views_become_sessions_that_can_be_read_back_in_order(database):
    announced = []
    first, second, later, other = view(1, 9, 0), view(1, 7, 5), view(1, 9, HOUR), view(2, 7, 60)
    store(database, [later, second, first, other, view(None, 7, 0)])
    assert read(database, PageSessions.backlog) == 5
    unstarted(PageSessions, database, announced=announced).catch_up()
    assert [path.views for path in read(database, sessions.of_visitor, 1)] == [(first, second), (later,)]
    assert [path.views for path in read(database, sessions.recent, 2)] == [(other,), (later,)]
    assert read(database, PageSessions.describe) == {"sessions": 3, "profiles": 0}
    assert (read(database, PageSessions.backlog), announced) == (0, [News.SESSIONS])


STEP = st.tuples(
    st.sampled_from([view, view, click]),
    st.integers(1, 5),
    st.integers(0, 16),
    st.integers(0, 1),
    st.booleans(),
)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=40)
@given(st.lists(st.lists(STEP, max_size=6), max_size=5))
def test_order_and_batching_change_neither_sessions_nor_profiles(database, p2, batches):
    def events(visitor, steps):
        return [kind(visitor, n, at * 900, visit=visit, consented=yes) for kind, n, at, visit, yes in steps]

    piecemeal, at_once = next(fresh_visitors), next(fresh_visitors)
    for batch in batches:
        store(database, events(piecemeal, batch))
        p2.catch_up()
    steps = list(itertools.chain(*batches))
    store(database, events(at_once, steps[::-1]))
    p2.catch_up()
    expected = page_sessions_of(events(piecemeal, [step for step in steps if step[0] is view]), 1800)
    assert held(database, piecemeal) == sorted(expected, key=lambda session: (session.lane, session.began))
    assert read(database, profiles.load, piecemeal) == read(database, profiles.load, at_once)


def test_a_profile_and_the_events_since_give_what_a_whole_replay_gives(database, p2):
    events = [
        view(1, 7, 0, search="guitar", **YES),
        click(1, 40, 9, **YES),
        view(1, 8, 20, previous_dwell_s=12, **YES),
        view(1, 9, HOUR, **YES),
        view(1, 7, 2 * HOUR, **YES),
        click(1, 41, 2 * HOUR + 5, **YES),
    ]
    store(database, [*events, view(1, 66, 30), click(1, 66, 31), view(1, 66, 9 * HOUR)])
    p2.catch_up()
    profile = read(database, profiles.load, 1)
    whole, resumed = Visitor(Settings().model, 1800), Visitor(Settings().model, 1800, profile.history)
    whole.replay(events)
    resumed.replay(events[-2:])
    assert profile.since == 2 * HOUR
    assert profile.history.pages == {7: 0.6, 8: 0.6, 9: 1.0}
    assert resumed.interests("long_run") == whole.interests("long_run")


def test_a_visitor_forgotten_between_any_reading_and_writing_stays_forgotten(database, p2):
    for write in itertools.count():
        leaving, staying = 2 * write + 1, 2 * write + 2
        store(database, [view(leaving, 7, 0, **YES), view(staying, 7, 0, **YES)])
        with forgetting_before_write(database, write, leaving) as erased:
            p2.catch_up()
        if not erased:
            break
        assert read(database, PageSessions.describe) == {"sessions": write + 1, "profiles": write + 1}
        assert read(database, profiles.load, staying).history == Interests()
    assert write >= 2, "sessions and profiles are written apart"
    assert read(database, work_queue.skipped, "P2") == []


def visit_clinic(database, page=CLINIC):
    """The clinic's page is all that holds visitor 1's first session together. Visitor 2 gave no consent."""
    views = [view(1, 7, 0, **YES), view(1, page, 1500, **YES), view(1, 8, 3000, **YES)]
    ads = [shown(1, 40, 1, page=7, **YES), click(1, 41, 1501, page=page, **YES)]
    store(database, [*views, *ads, view(1, 9, 9 * HOUR, **YES), view(2, page, 0)])


def catch_up(database, settings=None):
    for kind in (AdSessions, PageSessions, AdSessions):
        unstarted(kind, database, settings).catch_up()


def assert_clinic_left_no_trace(database, page=CLINIC):
    history = read(database, profiles.load, 1).history
    assert (set(history.pages), history.clicks) == ({7, 8}, {})
    assert [session.pages for session in held(database, 1)] == [(7,), (8,), (9,)]
    assert [(s.pages, s.shown, s.clicked) for s in read(database, ad_sessions.of_visitor, 1)] == [
        ((7,), {40: 1}, {})
    ]
    assert [event.page for event in read(database, page_views.of_visitor, 1)] == [7, 8, 9]
    assert [event.page for event in read(database, ad_events.of_visitor, 1)] == [7]
    assert read(database, page_views.LOG.count_after, 0) == 5
    assert [session.pages for session in held(database, 2)] == [(page,)]
    assert read(database, PageSessions.backlog) == read(database, AdSessions.backlog) == 0


def test_views_of_a_page_known_to_be_sensitive_are_detached_as_they_arrive(database):
    put_document(database, CLINIC, Document(sensitive=True))
    catch_up(database)
    visit_clinic(database)
    catch_up(database)
    assert_clinic_left_no_trace(database)


@pytest.mark.parametrize("page", [CLINIC, 55], ids=["itself", "alias"])
def test_a_page_that_turns_sensitive_is_taken_out_of_sessions_and_profiles(database, page):
    put_document(database, 55, alias_of=CLINIC)
    visit_clinic(database, page)
    catch_up(database)
    assert page in read(database, profiles.load, 1).history.pages
    put_document(database, CLINIC, Document(sensitive=True))
    catch_up(database)
    assert_clinic_left_no_trace(database, page)


@pytest.mark.parametrize("page", [CLINIC, 55], ids=["itself", "alias"])
def test_views_of_a_listed_url_are_detached_as_they_arrive(database, page):
    know_clinic(database)
    put_document(database, 55, alias_of=CLINIC)
    p2 = unstarted(PageSessions, database, LISTED)
    p2.catch_up()
    visit_clinic(database, page)
    p2.catch_up()
    unstarted(AdSessions, database).catch_up()
    assert_clinic_left_no_trace(database, page)


def test_a_url_that_is_listed_later_is_taken_out_at_the_next_start(database):
    know_clinic(database)
    visit_clinic(database)
    catch_up(database)
    catch_up(database, LISTED)
    assert_clinic_left_no_trace(database)


def test_events_sessions_and_idle_visitors_expire_by_when_they_were_stored(database):
    old = [view(1, 7, 0, **YES), shown(1, 40, 0), view(2, 7, 0, **YES), shown(2, 40, 0), view(None, 7, 0)]
    store(database, old, days_ago=91)
    store(database, [view(2, 8, HOUR, **YES), view(2, 9, 2 * HOUR, **YES)], days_ago=89)
    unstarted(AdPatterns, database).catch_up()
    catch_up(database)
    assert [event.page for event in read(database, page_views.LOG.read, 0, 9)[0]] == [8, 9]
    assert read(database, ad_events.LOG.count_after, 0) == read(database, ad_sessions.STORE.count) == 0
    assert read(database, visitors.existing, [1, 2]) == {2}
    assert [session.pages for session in held(database, 2)] == [(8,), (9,)]
    assert read(database, profiles.load, 2).history.pages == {8: 1.0}


def test_a_session_stays_until_its_last_view_expires(database, p2):
    store(database, [view(1, 7, 0)], days_ago=91)
    store(database, [view(1, 8, 5)])
    p2.catch_up()
    assert len(held(database, 1)) == read(database, page_views.LOG.count_after, 0) == 1


def test_nothing_expires_before_every_consumer_has_read_it(database, p2):
    store(database, [view(1, 7, 0), view(1, 8, 1), shown(1, 40, 0)], days_ago=91)
    with database.write() as connection:
        page_views.LOG.advance(connection, "D3", 1)
    p2.catch_up()
    assert [event.page for event in read(database, page_views.of_visitor, 1)] == [8]
    assert len(read(database, ad_events.of_visitor, 1)) == 1  # P1 has never run
