from datetime import date

import pytest

from core.campaigns.sequels import id_from, next_period


@pytest.mark.parametrize(
    "days",  # the flight, today, and the renewal's flight
    [
        "2027-01-01 2027-01-31 2027-01-20 2027-02-01 2027-02-28",
        "2027-10-01 2027-12-31 2027-12-01 2028-01-01 2028-03-31",
        "2027-01-01 2027-01-31 2027-03-05 2027-04-01 2027-04-30",
        "2027-01-04 2027-01-17 2027-01-10 2027-01-18 2027-01-31",
        "2027-01-04 2027-01-17 2027-03-05 2027-03-05 2027-03-18",
    ],
)
def test_a_renewal_is_as_long_again_and_never_in_the_past(days):
    start, end, today, *expected = map(date.fromisoformat, days.split())
    assert list(next_period(start, end, today)) == expected


def test_an_id_is_made_from_any_words_and_is_never_one_that_is_taken():
    assert id_from("Frühling: 春 <sale>", ()) == "frühling-春-sale"
    assert id_from("!!", {"campaign", "campaign-2"}) == "campaign-3"
