import pytest

from tests.support.daemon import Daemon
from tests.support.magazine import magazine
from tests.support.site import FakeSite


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


@pytest.fixture(scope="session")
def publisher(tmp_path_factory):
    """A site and its daemon, for the tag's tests. Each of them puts its own pages on the site."""
    with FakeSite() as site, Daemon(tmp_path_factory.mktemp("publisher"), site.url) as daemon:
        yield site, daemon
