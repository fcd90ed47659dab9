"""Living with a wall clock that may be stepped, forwards or backwards, and may be wrong for a while.

What is short-lived is measured with `apart`, so that it lapses whichever way the clock goes. What can't be
undone, such as deleting, goes by `TrustedTime`, which a wrong clock doesn't move.
"""

import msgspec

SKEW_S = 60  # times that are closer than this may come from two clocks that are both right
STEP_S = 3600  # a smaller step is believed at once
PROBATION_S = 86_400  # a larger one is believed when it has lasted this long


def apart(then: float, now: float) -> float:
    """The age of something, where a time that is still to come was read off a clock that has been stepped."""
    return abs(now - then)


class TrustedTime(msgspec.Struct, frozen=True):
    """The wall clock, less any step that is still on probation. Time spent stopped looks like a step."""

    at: float
    doubted_at: float | None = None  # what the time is if the step was right
    doubted_s: float = 0.0  # for how long it has lasted

    def after(self, elapsed_s: float, now: float) -> "TrustedTime":
        """`elapsed_s` is by the monotonic clock, and `now` by the wall clock."""
        expected = self.at + elapsed_s
        if apart(expected, now) <= STEP_S:
            return TrustedTime(now)
        if self.doubted_at is None or now < self.doubted_at + elapsed_s - STEP_S:
            return TrustedTime(expected, now)
        doubted_at, doubted_s = self.doubted_at + elapsed_s, self.doubted_s + elapsed_s
        if doubted_s < PROBATION_S:
            return TrustedTime(expected, doubted_at, doubted_s)
        return TrustedTime(doubted_at).after(0, now)  # a further step has its own probation
