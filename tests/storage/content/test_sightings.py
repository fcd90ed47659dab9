import random

import pytest

from core.crawl.readers import Sighting, has_token, is_personal
from storage.content import sightings

URL = "https://news.example/story"


@pytest.fixture
def admits(database):
    def admits(*seen, url=URL):
        """Each sighting in a transaction of its own, as from different nodes."""
        verdicts = []
        for each in seen:
            with database.write() as connection:
                verdicts.append(sightings.admit(connection, {url: [Sighting(*each)]}, 0) == [url])
        return verdicts

    with pytest.MonkeyPatch.context() as patch:  # two marks may coincide under a key that is left to chance
        patch.setattr("storage.db.keys.hashing_key", lambda _: b"key")
        yield admits


@pytest.mark.parametrize(
    ("path", "gap_s", "needed"), [("", 60, 3), ("", 86_400, 9), ("/9f86d081884c7d659a2f", 60, 8)]
)
def test_an_address_is_admitted_with_the_last_reader_that_it_needs(admits, path, gap_s, needed):
    seen = [(n * gap_s, f"192.0.2.{n}", None) for n in range(needed)]
    assert admits(*seen, url=URL + path) == [False] * (needed - 1) + [True]


@pytest.mark.parametrize("seed", range(3))
def test_two_households_are_never_enough_whatever_their_ids(admits, seed):
    rng = random.Random(seed)
    assert not any(admits(*((n, rng.choice("ab"), rng.choice([None, 1, 2, n + 3])) for n in range(30))))


def test_counts_lapse(admits, database):
    admits((0, "a", None))
    with database.read() as connection:
        assert [len(sightings.lapsed(connection, day * 86_400, 9)) for day in (-3, 1, 3)] == [1, 0, 1]


@pytest.mark.parametrize(
    ("path", "personal", "token"),
    [
        ("/profile?id=a%40b.example", True, False),
        ("/unsubscribe.php?id=7", True, False),
        ("/users/password_reset/abc", True, False),
        ("/l/550e8400-e29b-41d4-a716-446655440000", False, True),
        ("/verify/did-the-mayor-say-that", False, False),
        ("/how-to-reset-password/2", False, False),
        ("/@ann/Donaudampfschifffahrt-2027", False, False),
        ("/login", False, False),
    ],
)
def test_what_an_address_gives_away(path, personal, token):
    assert (is_personal(URL + path), has_token(URL + path)) == (personal, token)
