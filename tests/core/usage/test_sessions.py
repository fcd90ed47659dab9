import pytest
from hypothesis import given
from hypothesis import strategies as st

from core.common.events import AdEvent, Kind
from core.usage.growth import BURST_S, Growth, rested_at
from core.usage.pairing import with_pages_read
from core.usage.sessions import MAX_PAGES, AdSession, Session, ad_sessions_of, merge, page_sessions_of
from tests.support.usage import click, shown, view

GAP = 10


def ads_at(began, ended, visit=0, visitor=1):
    return AdSession(visitor, visit, False, began, ended, (99,), {5: 1}, {})


def pages_at(began, ended, page, visit=0):
    return Session(1, visit, False, began, ended, (page,))


def test_only_a_pause_over_the_gap_parts_sessions():
    found = page_sessions_of([view(1, 7, 0), view(1, 8, 10), view(1, 7, 20.5)], GAP)
    assert [(s.began, s.ended, s.pages) for s in found] == [(0, 10, (7, 8)), (20.5, 20.5, (7,))]


def test_visitors_visits_and_consent_keep_sessions_apart_and_anonymous_views_form_none():
    views = [view(1, 7, 0), view(2, 7, 0), view(1, 7, 0, visit=3), view(1, 7, 0, consented=True)]
    assert len(page_sessions_of([*views, view(None, 7, 0)], GAP)) == 4


def test_an_endless_session_keeps_the_same_pages_in_any_order():
    views = [view(1, page, page) for page in range(3 * MAX_PAGES)]
    (whole,) = page_sessions_of(views, GAP)
    assert len(whole.pages) == MAX_PAGES
    assert merge(page_sessions_of(views[1::2], GAP) + page_sessions_of(views[::2], GAP), GAP) == [whole]


def test_an_order_neither_starts_nor_prolongs_an_ad_session():
    order = AdEvent(kind=Kind.CONVERSION, visitor=1, ad=5, at=9)
    found = ad_sessions_of([shown(1, 5, 0, page=7), shown(1, 5, 1), click(1, 5, 2), order], GAP)
    assert found == [AdSession(1, 0, False, 0, 2, (7,), {5: 2}, {5: 1})]


@given(st.lists(st.tuples(st.sampled_from([shown, click]), st.integers(1, 3), st.integers(0, 90))), st.data())
def test_ad_sessions_merge_to_what_one_batch_gives(drawn, data):
    events = [kind(1, ad, at, page=ad) for kind, ad, at in drawn]
    cut = data.draw(st.integers(0, len(events)))
    parts = ad_sessions_of(events[:cut], GAP) + ad_sessions_of(events[cut:], GAP)
    assert merge(parts, GAP) == ad_sessions_of(events, GAP)


def test_an_ad_session_takes_the_pages_of_the_session_that_it_overlaps_most():
    (paired,) = with_pages_read([ads_at(8, 40)], [pages_at(0, 9, 1), pages_at(20, 50, 2)], GAP)
    assert paired.pages == (2,)


def test_the_same_visit_is_preferred_to_a_longer_overlap():
    read = [pages_at(0, 50, 1, visit=3), pages_at(0, 0, 2, visit=4)]
    assert [s.pages for s in with_pages_read([ads_at(1, 40, visit=4)], read, GAP)] == [(2,)]
    assert [s.pages for s in with_pages_read([ads_at(1, 40)], read, GAP)] == [(1,)]


def test_ad_sessions_within_one_page_session_count_as_one():
    (paired,) = with_pages_read([ads_at(0, 1), ads_at(80, 81)], [pages_at(0, 90, 1)], GAP)
    assert paired.shown == {5: 2}


def test_an_ad_session_of_another_time_or_visitor_keeps_its_own_pages():
    apart = [ads_at(20, 21), ads_at(0, 1, visitor=2)]
    assert with_pages_read(apart, [pages_at(0, 9, 1)], GAP) == apart


@pytest.mark.parametrize(
    ("mined", "added", "quiet_s", "waited_s", "due"),
    [
        (0, 1, 0, 0, True),
        (100, 10, 5, 5, True),
        (100, 100, 0, 5, False),
        (100, 100, 0, 30, True),
        (100, 99, 0, 30, False),
        (100, 10, 0, 120, True),
        (100, 9, 500, 500, False),
        (0, 0, 500, 500, False),
    ],
)
def test_a_run_is_due_when_real_growth_has_gone_quiet_doubled_or_waited(mined, added, quiet_s, waited_s, due):
    assert Growth(mined, added).due(quiet_s, waited_s, patience_s=120) == due


def test_a_miner_that_is_always_due_takes_a_fiftieth_of_a_core_after_a_first_burst():
    free_at, runs = float("-inf"), []
    for now in range(10_000):
        if now >= free_at:
            free_at = rested_at(free_at, now, cpu_s=1)
            runs.append(now)
    assert runs[:3] == [0, 1, 2]
    assert len(runs) == pytest.approx(200 + BURST_S, abs=2)
