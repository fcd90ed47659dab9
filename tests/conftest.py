import gc
import os
import shutil
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import settings

from storage.db.engines.postgres import Postgres
from storage.db.engines.sqlite import Sqlite
from storage.db.migrate import migrate
from tests.support.servers import PostgresServer

gc.set_threshold(50_000, 20, 50)  # as the product runs

settings.register_profile("seeded", derandomize=True, max_examples=50, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def migrated_file(tmp_path_factory):
    with closing(Sqlite(tmp_path_factory.mktemp("migrated"))) as database:
        migrate(database)
    return database.path


@pytest.fixture(scope="session")
def postgres_server():
    with PostgresServer("fsync=off") as server:
        yield server


@pytest.fixture(scope="session")
def migrated_template(postgres_server):
    name = postgres_server.new_database()
    with closing(Postgres(postgres_server.url(name))) as database:
        migrate(database)
    return name


@pytest.fixture
def sqlite(tmp_path, migrated_file):
    shutil.copy(migrated_file, tmp_path)
    with closing(Sqlite(tmp_path)) as database:
        yield database


@pytest.fixture
def postgres_url(postgres_server, migrated_template):
    name = postgres_server.new_database(migrated_template)
    yield postgres_server.url(name)
    postgres_server.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture
def postgres(postgres_url):
    with closing(Postgres(postgres_url)) as database:
        yield database


@pytest.fixture(params=["sqlite", "postgres"])
def database(request):
    """Every test that takes this runs on both."""
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("SMARTTARGET_TEST_DATA")
    if not folder:
        pytest.skip("SMARTTARGET_TEST_DATA does not name the folder of real sites and logs")
    return Path(folder)


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """The longest files first, so that the workers finish together."""
    items.sort(key=lambda item: (item.path.parent.name != "system", item.path.parent.name != "planning"))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """In CI, a test that lacks its data or its browser fails."""
    report = yield
    if report.skipped and os.environ.get("SMARTTARGET_TEST_EVERYTHING"):
        report.outcome, report.longrepr = "failed", f"This test may not be skipped: {report.longrepr}"
    return report
