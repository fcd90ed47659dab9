"""When a miner's input has grown enough to be mined again."""

import msgspec

REAL_SHARE = 0.1
QUIET_S = 2.0


class Growth(msgspec.Struct, frozen=True):
    mined: int  # records at the last run
    added: int  # records that are new or changed since

    @property
    def real(self) -> bool:
        return self.added > 0 and self.added >= REAL_SHARE * self.mined

    def due(self, quiet_s: float) -> bool:
        """A flow that goes on is mined only as it doubles, so a long import costs about two runs in all."""
        return self.real and (quiet_s >= QUIET_S or self.added >= self.mined)
