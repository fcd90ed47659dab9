import pytest

from agents.runtime.agent import Agent
from agents.runtime.caller import SILENT_AFTER_S
from agents.runtime.supervisor import back_off_s
from core.common.events import PageView
from storage.db import work_queue
from storage.db.database import Unavailable
from storage.events import page_views
from tests.support import unstarted


class Picky(Agent):
    name = "X"
    failure = ValueError("page 13 is unlucky")

    def prepare(self):
        self.seen = []

    def work(self):
        def handle(views):
            if any(view.page == 13 for view in views):
                raise self.failure
            return lambda connection: self.seen.extend(view.page for view in views)

        return self.consume(page_views.LOG, handle, batch=8) > 0


@pytest.fixture
def picky(database):
    with database.write() as connection:
        page_views.append(connection, [PageView(at=0, page=page) for page in range(20)], 0)
    return unstarted(Picky, database)


def test_a_record_that_keeps_failing_is_set_aside_and_blocks_nothing(picky, database):
    picky.catch_up()
    assert picky.seen == [page for page in range(20) if page != 13]
    with database.read() as connection:
        assert [row["error"] for row in work_queue.skipped(connection, "X")] == [
            "ValueError: page 13 is unlucky"
        ]


def test_nothing_is_set_aside_when_the_database_is_at_fault(picky, database):
    picky.failure = Unavailable("the disk is full")
    with pytest.raises(Unavailable):
        picky.catch_up()
    with database.read() as connection:
        assert (work_queue.skipped(connection, "X"), page_views.LOG.backlog(connection, "X")) == ([], 12)


def test_back_off_starts_at_nothing_and_grows_to_a_limit():
    waits = [back_off_s(failures) for failures in range(2000)]
    assert waits == sorted(waits)
    assert waits[2] == 0, "a few kills in a row cost no time"
    assert sum(waits[:20]) > 60, "a crash loop does not spin"
    assert waits[-1] < SILENT_AFTER_S, "a call outlasts the longest wait for its agent"
