"""When a site is worth clustering again. Until then, new pages are folded into the topics that exist."""

from dataclasses import dataclass

from core.common.clock import apart

REAL_SHARE = 0.1
FEW_PAGES = 5
QUIET_S = 2.0
FLOWING_S = 20.0  # how long a doubled site waits for quiet, so that a quick crawl is clustered once


@dataclass(frozen=True)
class Changes:
    """The site's pages that have come, changed or gone since the last clustering."""

    count: int
    first_at: float
    last_at: float

    def are_substantial(self, clustered: int) -> bool:
        """Whether they are a real share of the pages clustered. One page is, only if there were none."""
        least = min(max(clustered, 2), FEW_PAGES) if clustered else 1
        return self.count >= max(REAL_SHARE * clustered, least)

    def are_due(self, clustered: int, now: float, patience_s: float) -> bool:
        if not self.count:
            return False
        waited_s = apart(self.first_at, now)
        quiet = apart(self.last_at, now) >= QUIET_S
        doubled = self.count >= clustered and waited_s >= FLOWING_S
        return (self.are_substantial(clustered) and (quiet or doubled)) or waited_s >= patience_s
