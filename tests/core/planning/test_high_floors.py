"""Bookings against header bids that are all far above their price, on a simulated clock."""

import pytest

from core.targeting.eligibility import Slot
from tests.support.market import Market, cpm, readers

BID_OF_50 = [Slot(floor=50_000)]


@pytest.mark.parametrize("earlier", [BID_OF_50, [Slot()]], ids=["as before", "new bids"])
def test_a_booking_is_delivered_in_full_and_leaves_the_other_slots_to_the_bids(earlier):
    market = Market(cpm("booked", 2, 200, end="2027-01-05"), cpm("open", 5))
    market.recall(readers(range(-7, 0), daily=250), earlier)
    served = market.run(readers(range(2), daily=250), BID_OF_50)
    assert market.accounts["booked"].impressions == 200
    assert all(day["booked"] > 60 and day[None] > 60 and not day["open"] for day in served.values())
