"""Fixtures that the tag's test modules import."""

import re

import pytest

from tests.support.magazine import campaign
from tests.support.publisher import SPIES, Reader


@pytest.fixture
def daemon(publisher):
    """In place of the usual one, whose site these tests must not add pages to."""
    return publisher[1]


@pytest.fixture
def reader(browser, publisher):
    with Reader(browser.shared_page(SPIES), *publisher) as reader:
        yield reader


@pytest.fixture
def serve(daemon, request):
    """Serves one campaign, named after the test, and gives a function for its totals."""
    id = re.sub("[^a-z0-9]+", "-", request.node.name.lower())[-55:].strip("-")

    def serve(ads=3, **terms):
        daemon.apply(campaign(id, ads, **terms) | {"advertiser": terms.get("advertiser", "Example Music")})
        return lambda: daemon.totals(id)

    return serve
