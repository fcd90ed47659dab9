"""Money is counted in whole millionths, so that sums are exact."""

from decimal import Decimal

MILLION = 1_000_000
MAX_AMOUNT = 1_000_000_000  # of one price, budget or order, which keeps sums far inside 64 bits


def millionths(amount: Decimal) -> int:
    return round(amount * MILLION)
