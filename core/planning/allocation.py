"""How many impressions each campaign can have in each period. Which page views they are is left to prices.

Sponsorships take their shares first. Bookings then take the same share of every slot that they match. Where
those shares add up to more than the slot, all give way in proportion and make up for it elsewhere, so a broad
booking makes room for a narrow one, and a long one for a short one. Open-ended campaigns have what is left.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from core.campaigns.catalogue import TIERS
from core.common.arrays import Floats, Ints, Mask
from core.planning.inventory import Sample

_ROUNDS, _SETTLED = 120, 0.0005
_HASTE = 1.7  # each step goes this far, since a booking that asks for more gets less than that more
# The claims of overbooked bookings would grow for ever. Only their ratios matter, so they are held back.
_LARGE_LOG_CLAIM, _HOLDING_BACK, _MOST_LOG_CLAIM = 8, 0.02, 500
_TINY = 1e-300


class _Claims(NamedTuple):
    """Campaign `j` gets `slots[period, slot] * claims[period, j]` of each slot that admits it."""

    slots: Floats
    claims: Floats


def _claims(
    wanted: Floats, supply: Floats, running: Floats, admits: Floats, liking: Floats | float = 1.0
) -> _Claims:
    """Iterative scaling, as in Sinkhorn's method. Overbooked campaigns end up short by the same share."""
    reach = (running * (supply * liking @ admits)).sum(axis=0)
    wanted = np.where(reach > 0, wanted, 0)
    logs, got = np.log((wanted + _TINY) / (reach + _TINY)).clip(max=_LARGE_LOG_CLAIM), np.zeros_like(wanted)
    for _ in range(_ROUNDS):
        claims = running * np.exp(logs) * (wanted > 0)
        slots = supply * liking / (claims @ admits.T * liking).clip(1)
        before, got = got, (claims * (slots @ admits)).sum(axis=0)
        steps = np.log((wanted + _TINY) / (got + _TINY))
        if np.all(np.minimum(abs(steps), 10 * abs(got - before) / (got + _TINY)) < _SETTLED):
            break
        is_crowded = 1 if (claims @ admits.T * liking).max() <= 1 else _HASTE
        logs = (logs + is_crowded * steps - _HOLDING_BACK * (logs - _LARGE_LOG_CLAIM).clip(0)).clip(
            max=_MOST_LOG_CLAIM
        )
    return _Claims(slots, claims * (wanted / (got + _TINY)).clip(max=1))


class Allocation:
    """`wanted` is each campaign's impressions, and `supply` the slots by period and sampled slot."""

    def __init__(self, sample: Sample, supply: Floats, running: Floats, wanted: Floats) -> None:
        self._sample, self._running, self._wanted = sample, running, wanted
        self._catalogue = catalogue = sample.snapshot.catalogue
        self._tiers = np.array([TIERS.index(campaign.tier) for campaign in catalogue.campaigns])
        self.supply, self.free = supply, supply.copy()
        self.impressions = np.zeros_like(running)  # by period and campaign
        self._taken: list[tuple[Ints, _Claims, Floats]] = []

    def matching(self) -> Floats:
        """By period and campaign: what each could have with the site to itself."""
        return self._running * (self.supply @ self._sample.takeable)

    def available(self, place: int, wins: Floats | float = 1.0) -> Floats:
        """By period and slot: what one campaign could still have."""
        sample = self._sample
        slots = self.free * (sample.admits[:, place] * wins)
        on_page = sample.on_page(slots / self.supply.clip(_TINY))
        found: Floats = (
            slots * (sample.per_page[place] / on_page.clip(_TINY)).clip(max=1) * self._running[:, [place]]
        )
        return found

    def taken_from(self, place: int) -> Floats:
        """What each campaign has of the slots that one matches."""
        return self.taken_of(self._running[:, [place]] * self._sample.admits[:, place])

    def taken_of(self, its: Floats) -> Floats:
        """What each campaign has of some slots. `its` gives the share that counts, by period and slot."""
        taken = np.zeros(len(self._wanted))
        for some, (slots, claims), admits in self._taken:
            taken[some] = (claims * (slots * its @ admits)).sum(axis=0)
        return taken

    def _take(self, some: Ints, claims: _Claims, admits: Floats) -> None:
        self.impressions[:, some] = claims.claims * (claims.slots @ admits)
        self.free = (self.free - claims.slots * (claims.claims @ admits.T)).clip(0)
        self._taken.append((some, claims, admits))

    def guarantee(self, present: Mask, liking: Floats | float = 1.0) -> "Allocation":
        """Serve the sponsorships and the bookings among these. `liking` weights the bookings' slots."""
        if len(sponsors := np.flatnonzero(present & (self._tiers == 0) & (self._wanted > 0))):
            admits = self._sample.leading(sponsors)
            claims = self._running[:, sponsors] * self._catalogue.shares[sponsors]
            slots = self.free / (claims @ self._sample.admits[:, sponsors].T).clip(1)
            got = (claims * (slots @ admits)).sum(axis=0)
            self._take(
                sponsors,
                _Claims(slots, claims * (self._wanted[sponsors] / got.clip(_TINY)).clip(max=1)),
                admits,
            )
        if len(bookings := np.flatnonzero(present & self._catalogue.booked & (self._wanted > 0))):
            for some, claims in self._share_out(bookings, liking):
                self._take(some, claims, self._sample.admits[:, some].astype(float))
        return self

    def _share_out(self, bookings: Ints, liking: Floats | float) -> Iterator[tuple[Ints, _Claims]]:
        sample, running = self._sample, self._running[:, bookings]
        admits, wanted = sample.admits[:, bookings].astype(float), self._wanted[bookings]
        reach = self.matching()[:, bookings].sum(axis=0)
        wanted = np.where(
            (sample.takeable[:, bookings] < admits).any(axis=0), np.minimum(wanted, reach), wanted
        )
        together = _claims(wanted, self.free, running, admits, liking)
        priorities = np.array([self._catalogue.campaigns[place].priority for place in bookings.tolist()])
        is_short = (together.claims * (together.slots @ admits)).sum(axis=0) < 0.995 * np.minimum(
            wanted, reach
        )
        if not is_short.any() or not np.ptp(priorities):
            yield bookings, together
            return
        # The higher priorities go first, and keep to the slots that the others need least.
        liking = (together.slots / self.free.clip(_TINY)).clip(1e-3, 1)
        for priority in np.unique(priorities)[::-1]:
            level = priorities == priority
            yield (
                bookings[level],
                _claims(wanted[level], self.free, running[:, level], admits[:, level], liking),
            )

    def sell_the_rest(self, present: Mask, bids: Floats, revenues: Floats) -> "Allocation":
        """Serve the others among these, the dearest first, each where it bids most and clears the floor."""
        sample = self._sample
        rest = np.flatnonzero(present & ~self._catalogue.booked & (self._tiers > 0) & (self._wanted > 0))
        bids = np.where(sample.admits & (revenues >= sample.floors[:, None]), bids, -1)
        typical = (bids.clip(0) * sample.weights[:, None]).sum(axis=0) / (
            sample.weights @ (bids >= 0) + _TINY
        )
        order = rest[np.lexsort((-typical[rest], self._tiers[rest]))]
        for turn, place in enumerate(order.tolist()):
            later = order[turn + 1 :]
            rivals = later[(self._tiers[later] == self._tiers[place]) & (self._wanted[later] == np.inf)]
            rivals = rivals[self._running[:, rivals].T @ self._running[:, place] > 0]
            slots = self.available(place, bids[:, place] >= bids[:, rivals].max(axis=1, initial=0))
            slots *= min(1.0, self._wanted[place] / max(slots.sum(), _TINY))
            self._take(
                np.array([place]), _Claims(slots, np.ones((len(slots), 1))), np.ones((len(sample.weights), 1))
            )
            if not self.free.any():
                break
        return self
