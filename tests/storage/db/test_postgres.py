"""What only a shared database does."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from core.common.errors import UserError
from core.common.events import PageView
from core.reporting.tallies import ReportKey
from storage.admin import pauses, site_settings
from storage.db import backup, keys
from storage.db.database import Unavailable
from storage.db.engines import postgres as engine
from storage.db.engines.postgres import Postgres
from storage.db.engines.sqlite import Sqlite
from storage.db.migrate import is_current, migrate
from storage.events import page_views
from storage.reporting import tallies
from storage.visitors import forgetting, stale, visitors
from tests.support import until
from tests.support.servers import ESCAPED_PASSWORD


def end_sessions(server, url, only="true"):
    name = url.partition("?")[0].rpartition("/")[2]
    sessions = f"FROM pg_stat_activity WHERE datname = '{name}' AND {only}"
    server.execute(f"SELECT pg_terminate_backend(pid, 5000) {sessions}")


def write(database):
    with database.write() as connection:
        pauses.set_paused(connection, "W1", to=True)


def test_one_process_leads_a_role_and_one_that_lost_it_can_never_write(
    postgres, postgres_server, postgres_url
):
    with closing(Postgres(postgres_url)) as standby:
        assert (postgres.lead("P1"), standby.lead("P1")) == (True, False)
        write(postgres)
        end_sessions(
            postgres_server, postgres_url, "pid IN (SELECT pid FROM pg_locks WHERE locktype = 'advisory')"
        )
        for _ in range(2):  # even while nobody else has the role
            with pytest.raises(Unavailable, match="no longer the active P1"):
                write(postgres)
        assert postgres.is_deposed()
        assert standby.lead("P1")
        write(standby)


def test_counting_passes_a_miner_and_an_erasure_waits_for_both(postgres, postgres_url):
    def count():
        with postgres.counting() as connection:
            visitors.enrol(connection, {1: 11}, 0.0)
            page_views.append(connection, [PageView(1.0, 7, 11, consented=True)], 0.0)
            tallies.append(connection, {ReportKey(0): {"requests": 1}})

    def erase():
        with postgres.write() as connection:
            return forgetting.forget(connection, 1, 2.0)

    def is_waiting():
        with postgres.glance() as connection:
            return connection.exec_driver_sql("SELECT count(*) FROM pg_locks WHERE NOT granted").scalar()

    count()
    with closing(Postgres(postgres_url)) as miner, ThreadPoolExecutor(2) as pool:
        with miner.mining() as connection:
            stale.PROFILES.mark(connection, [11])
            tallies.discard(connection, 1)
            erasure = pool.submit(erase)
            until(is_waiting)
            pool.submit(count).result(3)
            assert not erasure.done()
        assert erasure.result()
        with miner.counting():
            erasure = pool.submit(erase)
            until(is_waiting)
        assert not erasure.result()
    with postgres.read() as connection:
        assert [view.visitor for view in page_views.LOG.read(connection, 0, 9)[0]] == [None, None]
        assert (stale.PROFILES.log.count_after(connection, 0), tallies.LOG.count_after(connection, 0)) == (
            0,
            1,
        )


def test_a_leader_that_falls_silent_is_replaced(postgres, postgres_url, monkeypatch):
    monkeypatch.setattr(engine, "PING_S", 600)
    monkeypatch.setattr(engine, "LEADER_SILENT_S", 1)
    assert postgres.lead("P1")
    with closing(Postgres(postgres_url)) as standby:
        until(lambda: standby.lead("P1"))
    with pytest.raises(Unavailable):
        write(postgres)


def test_sessions_that_the_server_ended_are_replaced_unnoticed(postgres, postgres_server, postgres_url):
    write(postgres)
    end_sessions(postgres_server, postgres_url)
    with postgres.read() as connection:
        assert pauses.paused(connection) == {"W1"}


def test_a_session_that_ends_in_a_transaction_is_an_outage(postgres, postgres_server, postgres_url):
    with pytest.raises(Unavailable), postgres.write() as connection:
        pauses.set_paused(connection, "W1", to=True)
        end_sessions(postgres_server, postgres_url)
    with postgres.read() as connection:
        assert pauses.paused(connection) == set()


def test_nodes_that_start_together_migrate_once_and_share_one_key(postgres_server, tmp_path):
    url = postgres_server.url(postgres_server.new_database())

    def start(_):
        with closing(Postgres(url)) as database:
            migrate(database)
            with database.read() as connection:
                return is_current(database), keys.hashing_key(connection)

    with ThreadPoolExecutor(3) as pool:
        [(current, _)] = set(pool.map(start, range(3)))
    assert current


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        (ESCAPED_PASSWORD, "wrong-s3cr3t", "password authentication failed"),
        (ESCAPED_PASSWORD, "s3cr3t%zz", "libpq"),
        ("sslmode=verify-full", "sslmode=disable", "no encryption"),
        ("?", "-not-there?", "does not exist"),
    ],
)
def test_a_wrong_address_is_refused_with_its_cause_and_without_its_password(postgres_url, old, new, said):
    with pytest.raises(UserError, match=said) as error:
        migrate(Postgres(postgres_url.replace(old, new)))
    assert "s3cr3t" not in str(error.value)


@pytest.mark.parametrize("kind", ["counting", "mining"])
def test_a_writer_that_stops_in_the_middle_of_a_statement_loses_its_turn(
    postgres, postgres_url, monkeypatch, kind
):
    monkeypatch.setattr(engine, "WRITER_SILENT_S", 1)
    with (
        closing(Postgres(postgres_url)) as other,
        pytest.raises(Unavailable),
        getattr(postgres, kind)() as connection,
    ):
        with (session := connection.connection.driver_connection).pipeline():
            session.execute("SELECT 1").fetchall()  # the server now waits for the rest, with no timeout
            write(other)
        pauses.paused(connection)
    with postgres.read() as connection:
        assert pauses.paused(connection) == {"W1"}


def test_a_restore_sets_aside_a_site_that_has_neither_rules_nor_page_views(postgres, sqlite, tmp_path):
    backup.write(sqlite, "", tmp_path / "site.zip")
    write(postgres)
    with postgres.write() as connection:
        site_settings.save(connection, {})  # as the first node does
    (home := tmp_path / "home").mkdir()
    backup.restore(tmp_path / "site.zip", home, home / "aside", postgres)
    with closing(Sqlite(home / "aside" / backup.SHARED)) as aside, aside.read() as connection:
        assert pauses.paused(connection) == {"W1"}
