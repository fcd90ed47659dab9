"""How many impressions and clicks of one campaign count in a day, from one reader and from one address."""

from datetime import date

from core.common.sketch import Counts, Sketch


class DailyLimit:
    def __init__(self, sketch: Sketch, per_reader: int, per_address: int) -> None:
        self._sketch, self._limits = sketch, (per_reader, per_address)

    def counts(self, campaign: str, day: date, reader: bytes, address: str) -> tuple[Counts, Counts]:
        what, of = f"{day} {campaign}\0".encode(), self._sketch.of
        return of(b"reader " + what + reader), of(b"address " + what + address.encode(errors="replace"))

    def is_used_up(self, counts: tuple[Counts, Counts]) -> bool:
        return counts[0].count() >= self._limits[0] or counts[1].count() >= self._limits[1]
