"""The daily counts of what went to backfill."""

from datetime import date

from core.reporting.backfill import BackfillKey, Tally
from storage.reporting import backfill


def test_counts_add_up_and_are_read_by_day(database):
    first, second = (BackfillKey(day, "side", "USD", "prebid", 21) for day in ("2027-03-01", "2027-03-02"))
    for _ in range(2):
        with database.write() as connection:
            backfill.add(connection, {first: Tally(1, 2_000_000), second: Tally(3, 4_500_000)})
    with database.read() as connection:
        assert backfill.between(connection, date(2027, 3, 2), date(2027, 3, 9)) == {second: (6, 9_000_000)}
