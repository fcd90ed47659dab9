import pytest
from msgspec.structs import replace

from core.common.ids import page_id
from core.crawl.page import Source, State
from storage.content import frontier, pages

HOME = "https://news.example"


@pytest.fixture
def connection(database):
    with database.write() as connection:
        yield connection


def queue(connection):
    return [page.url.removeprefix(HOME) for page in frontier.urgent(connection, "news.example", 10_000)]


def test_a_request_hurries_a_waiting_page_and_leaves_a_held_one_alone(connection):
    held = pages.new_page(f"{HOME}/held", Source.SITE, 0, state=State.HELD, site="news.example", tried_at=0)
    pages.save(connection, [held])
    pages.want(connection, [f"{HOME}/a", f"{HOME}/b"], 1)
    pages.want(connection, [f"{HOME}/b", held.url], 2, urgent=True)
    assert queue(connection) == ["/b"]
    assert pages.find(connection, [held.id]) == {held.id: held}
    assert pages.urls_of(connection, [page_id(f"{HOME}/a"), 7]) == {page_id(f"{HOME}/a"): f"{HOME}/a"}
    assert pages.count_held(connection) == 1


@pytest.mark.parametrize(("misses", "wait_s"), [(1, 3), (4, 24)])
def test_a_gone_page_is_tried_again_with_back_off(connection, misses, wait_s):
    page = pages.new_page(f"{HOME}/a", Source.REQUEST, 0)
    pages.save(connection, [replace(page, state=State.GONE, tried_at=100, due_at=None, misses=misses)])
    pages.want(connection, [page.url], 99 + wait_s, urgent=True)
    assert queue(connection) == []
    pages.want(connection, [page.url], 100 + wait_s, urgent=True)
    assert queue(connection) == ["/a"]


def test_a_flood_is_bounded_and_displaces_no_page_that_is_vouched_for(connection):
    pages.want(connection, [f"{HOME}/logged"], 0)
    pages.want_landing(connection, [f"{HOME}/landing"], 0)
    for _ in range(2):
        pages.want(connection, [f"{HOME}/popular"], 0, urgent=True)
    for second in range(1, 6):
        pages.want(connection, [f"{HOME}/{second}/{n}" for n in range(900)], second, urgent=True)
    pages.want(connection, [f"{HOME}/new"], 9, urgent=True)
    assert frontier.count_due(connection, 9) == pages.MAX_UNPROVEN[Source.REQUEST] + 2
    assert queue(connection)[:3] == ["/landing", "/popular", "/new"]
