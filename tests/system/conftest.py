import pytest

from tests.support.daemon import Daemon
from tests.support.magazine import magazine


@pytest.fixture(scope="session")
def site():
    with magazine() as site:
        yield site


@pytest.fixture(scope="session")
def daemon(tmp_path_factory, site):
    """Shared, and has learned the magazine. A test applies its own campaigns, under ids of its own."""
    with Daemon(tmp_path_factory.mktemp("home"), site.url) as daemon:
        daemon.learn()
        yield daemon
