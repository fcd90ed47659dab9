import os
import shutil
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import settings

from storage.database import Database
from storage.migrate import migrate

settings.register_profile("seeded", derandomize=True, max_examples=50, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def migrated_file(tmp_path_factory):
    with closing(Database(tmp_path_factory.mktemp("migrated"))) as database:
        migrate(database)
    return database.path


@pytest.fixture
def database(tmp_path, migrated_file):
    shutil.copy(migrated_file, tmp_path)
    database = Database(tmp_path)
    yield database
    database.close()


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("SMARTTARGET_TEST_DATA")
    if not folder:
        pytest.skip("SMARTTARGET_TEST_DATA does not name the folder of real sites and logs")
    return Path(folder)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """In CI, a test that lacks its data or its browser fails."""
    report = yield
    if report.skipped and os.environ.get("SMARTTARGET_TEST_EVERYTHING"):
        report.outcome, report.longrepr = "failed", f"This test may not be skipped: {report.longrepr}"
    return report
