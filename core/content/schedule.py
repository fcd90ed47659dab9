"""When a site is worth clustering again. Until then, new pages are folded into the topics that exist."""

from dataclasses import dataclass

REAL_SHARE = 0.1
FEW_PAGES = 5
FLOOD_PAGES = 250
QUIET_S = 2.0


@dataclass(frozen=True)
class Changes:
    """The site's pages that have come, changed or gone since the last clustering."""

    count: int
    first_at: float
    last_at: float

    def are_substantial(self, clustered: int) -> bool:
        """Whether they are a real share of the pages clustered. One page is, only if there were none."""
        return self.count >= max(REAL_SHARE * clustered, min(clustered + 1, FEW_PAGES))

    def are_due(self, clustered: int, now: float, patience_s: float) -> bool:
        if not self.count:
            return False
        quiet = now - self.last_at >= QUIET_S
        doubled = self.count >= max(clustered, FLOOD_PAGES)
        return doubled or (quiet and self.are_substantial(clustered)) or now - self.first_at >= patience_s
