"""How many impressions and clicks of one campaign count in a day, from one reader and from one address."""

from datetime import date

from core.common.sketch import Sketch


class DailyLimit:
    def __init__(self, counts: Sketch, per_reader: int, per_address: int) -> None:
        self._counts, self._limits = counts, (per_reader, per_address)

    def sources(self, campaign: str, day: date, reader: bytes, address: str) -> tuple[bytes, bytes]:
        what = f"{day} {campaign}\0".encode()
        return b"reader " + what + reader, b"address " + what + address.encode(errors="replace")

    def is_used_up(self, sources: tuple[bytes, bytes]) -> bool:
        count = self._counts.count
        return count(sources[0]) >= self._limits[0] or count(sources[1]) >= self._limits[1]

    def use(self, sources: tuple[bytes, bytes]) -> None:
        for source in sources:
            self._counts.add(source)
