"""What the product relies on, whichever database it runs on."""

import mmap
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest
from scipy import sparse

from core.common.events import AdEvent, Kind, PageView
from storage.admin import worker_ids
from storage.db import blobs
from storage.db.blobs import Blob
from storage.db.codec import pack
from storage.db.engines.postgres import Postgres
from storage.db.engines.sqlite import Sqlite
from storage.events import ad_events, page_views
from storage.visitors import activity, visitors


@pytest.fixture
def another(database, request, tmp_path):
    """Opens the same database as another process would."""
    is_sqlite = isinstance(database, Sqlite)
    return lambda: closing(
        Sqlite(database.folder) if is_sqlite else Postgres(request.getfixturevalue("postgres_url"), tmp_path)
    )


def add_view(connection, page, **fields):
    page_views.append(connection, [PageView(at=1.0, page=page, **fields)], 0.0)


def pages(connection):
    return [view.page for view in page_views.LOG.read(connection, 0, 1000)[0]]


def test_a_cursor_misses_no_commit_however_late(database, another):
    def append(writer):
        with another() as own:
            for number in range(25):
                with own.write() as connection:
                    add_view(connection, writer * 25 + number)
                    time.sleep(
                        0.01 * (number % 5 == writer)
                    )  # it has its id, and others overtake if they can

    seen, position = [], 0
    with ThreadPoolExecutor(4) as pool:
        writers = [pool.submit(append, writer) for writer in range(4)]
        while True:
            ended = all(writer.done() for writer in writers)
            with database.read() as connection:
                views, position = page_views.LOG.read(connection, position, 1000)
            seen += [view.page for view in views]
            if ended:
                break
    assert sorted(seen) == list(range(100))


def test_a_reader_keeps_its_view_and_holds_up_no_writer(database):
    with database.read() as reading:
        assert pages(reading) == []
        with database.write() as writing:
            add_view(writing, 7)
        assert pages(reading) == []
    with database.glance() as connection:
        assert pages(connection) == [7]


def test_a_write_that_fails_leaves_nothing(database):
    with pytest.raises(KeyError), database.write() as connection:
        add_view(connection, 7)
        raise KeyError
    with database.write() as connection:
        assert pages(connection) == []


def test_every_kind_of_value_comes_back_as_it_went_in(database):
    event = AdEvent(
        Kind.CLICK,
        0.1 + 1.8e9,
        2**63 - 1,
        cost=-(2**53) - 1,
        site='a "b" \\u0000 {c}, %s \n 😀',
        evidence=bytes(range(256)),
    )
    with database.write() as connection:
        ad_events.append(connection, [event], 0.0)
        add_view(connection, 1, previous_dwell_s=1.7e308)
        assert ad_events.LOG.read(connection, 0, 10)[0] == [event]
        assert page_views.LOG.read(connection, 0, 10)[0][0].previous_dwell_s == 1.7e308


def test_a_nul_in_a_visitors_text_does_not_fail_the_commit(database):
    with database.write() as connection:
        add_view(connection, 1, search="a\0b")
        connection.execute(page_views.page_views.update().values(search="c\0d"))
        assert page_views.LOG.read(connection, 0, 10)[0][0].search in ("c\0d", "c\ufffdd")


def test_a_large_blob_replaces_its_last_version_for_every_process(database, another):
    blob, values = Blob("model", np.ndarray), np.arange(1_200_000)
    assert (blob.publish(database, values[:3]), blob.publish(database, values)) == (1, 2)
    with another() as other:
        assert np.array_equal(blob.load(other).value, values)


def test_a_model_is_mapped_from_one_file_and_outlives_its_replacement(database, another, tmp_path):
    blob = Blob("model", tuple[np.ndarray, sparse.csr_array, np.ndarray])
    unsorted = sparse.csr_array(([1.0, 2.0], [2, 0], [0, 2]), shape=(1, 3))
    blob.publish(database, (np.arange(3, dtype=np.int8), unsorted, np.ones((400, 400))))
    with another() as other:
        _, matrix, large = blob.load(other).value
        matrix.sort_indices()
        assert blob.load(other).value[1].indices.tolist() == [2, 0]
        blob.publish(database, (np.zeros((0, 4)), unsorted, np.zeros((400, 400))))
        assert [each.shape for each in blob.load(other).value] == [(0, 4), (1, 3), (400, 400)]
    assert isinstance(large.base.base.obj, mmap.mmap)
    assert (large.sum(), large.flags.aligned, large.flags.writeable) == (160_000, True, False)
    assert matrix.toarray().tolist() == [[2, 0, 1]]
    assert len([*getattr(database, "folder", tmp_path).glob("*/model.*")]) == 1


def test_a_model_with_its_arrays_inline_still_opens(database, monkeypatch):
    monkeypatch.setattr(blobs, "pack_file", pack)
    blob = Blob("model", np.ndarray)
    blob.publish(database, np.arange(3))
    assert blob.load(database).value.tolist() == [0, 1, 2]


def test_a_blob_is_not_published_if_what_goes_with_it_fails(database):
    blob = Blob("model", int)
    blob.publish(database, 1)
    with pytest.raises(ZeroDivisionError):
        blob.publish(database, 2, lambda _: 1 / 0)
    assert blob.load(database).value == 1


def test_one_query_tells_who_is_known_and_what_they_did_lately(database):
    with database.write() as connection:
        visitors.enrol(connection, {1: 11, 2: 22}, 0.0)
        views = [PageView(at, page, 11, consented=True) for at, page in ((5.0, 50), (9.0, 90))]
        page_views.append(connection, views, 0.0)
        ad_events.append(connection, [AdEvent(Kind.CLICK, 9.5, 7, visitor=11, consented=True)], 0.0)
    with database.glance() as connection:
        surrogates, events = activity.lately(connection, [1, 2, 3], 8.0)
    assert (surrogates, list(events)) == ({1: 11, 2: 22}, [1])
    assert [(event.kind, event.ad or event.page) for event in sorted(events[1])] == [
        (activity.VIEW, 90),
        (Kind.CLICK, 7),
    ]


def test_a_worker_id_that_is_kept_is_never_given_again(database, monkeypatch):
    monkeypatch.setattr(worker_ids, "WORKER_IDS", 4)
    with database.write() as connection:
        mine, others = worker_ids.take(connection, 0), []
        for now in range(1, 20):
            worker_ids.keep(connection, mine, now)
            others.append(worker_ids.take(connection, now))
    assert {mine, *others} == {0, 1, 2, 3}
    assert mine not in others
