"""Ads that are chosen and not yet shown, and what each holds meanwhile: budget, and a place in a cap."""

from collections import OrderedDict

import msgspec

from agents.monitor.requests import Client
from agents.monitor.serving.call import DecideCall
from agents.monitor.tracking.sketches import Sketches
from core.billing.budget_guard import BudgetGuard
from core.billing.tokens import TrackingToken
from core.common.clock import apart
from core.common.settings import Settings
from core.common.sketch import Places, offsets_of
from core.ranking.decision import Choice
from core.targeting.anonymous_caps import AnonymousCaps

# An address may make this many claims on budgets, and so many more for each such ad that it shows. Past that
# it reserves nothing, or one script could keep a paced campaign's whole quota from real readers.
FREE_CLAIMS, CLAIMS_PER_SHOWN = 80, 3
_SHOWN = offsets_of("shown")


class _Held(msgspec.Struct, frozen=True, gc=False):
    since: float
    address: bytes
    caps: list[Places]


def _address(client: Client) -> bytes:
    return client.address.encode(errors="replace")


class Unshown:
    def __init__(self, guard: BudgetGuard, sketches: Sketches, settings: Settings) -> None:
        self._guard, self._sketch = guard, sketches.impressions
        self._hold_s = settings.billing.reservation_s
        self.caps = AnonymousCaps(sketches.caps, sketches.sessions, settings.usage.session_gap_s)
        self._held: OrderedDict[int, _Held] = OrderedDict()  # by serial
        self._reserved: dict[bytes, set[int]] = {}  # serials, by address

    def note_call(self, call: DecideCall) -> None:
        """Asking again with a reserved ad still unshown is a claim, even if there is nothing left to get."""
        self.release_overdue(call.at)
        if self._reserved and (address := _address(call.client)) in self._reserved:
            self._claim(address)

    def hold(self, serial: int, choice: Choice, call: DecideCall) -> None:
        catalogue, client, now = self._guard.catalogue, call.client, call.at
        place, address = catalogue.campaign_of.item(choice.ad), _address(client)
        caps = []
        if catalogue.capped[place]:
            campaign = catalogue.campaigns[place].id
            caps = self.caps.add(catalogue, campaign, client.reader, now, has_id=call.live is not None)
        reserves = call.is_audience and catalogue.limited[place] and self._claim(address)
        if reserves:
            self._guard.reserve(serial, choice.ad, choice.click_rate, now)
            self._reserved.setdefault(address, set()).add(serial)
        if reserves or caps:
            self._held[serial] = _Held(now, address, caps)

    def _claim(self, address: bytes) -> bool:
        counts = self._sketch.of(b"claims " + address)
        counts.add()
        excess = counts.count() - FREE_CLAIMS
        if excess <= 0 or excess <= CLAIMS_PER_SHOWN * counts.count(_SHOWN):
            return True
        for serial in self._reserved.pop(address, ()):
            self._guard.release(serial)
        return False

    def show(self, token: TrackingToken, campaign: str, client: Client, now: float) -> None:
        """An impression was counted. It may be late, or of an ad that another worker chose."""
        catalogue, held = self._guard.catalogue, self._drop(token.serial)
        if (place := catalogue.places.get(campaign)) is None:
            return
        if catalogue.limited[place]:
            self._sketch.of(b"claims " + (held.address if held else _address(client))).add(_SHOWN)
        if catalogue.capped[place] and held is None:
            self.caps.add(catalogue, campaign, client.reader, now, has_id=token.visitor is not None)

    def release_overdue(self, now: float) -> None:
        while self._held:
            serial, held = next(iter(self._held.items()))
            if apart(held.since, now) < self._hold_s:
                break
            self._drop(serial)
            self.caps.take_back(held.caps)

    def _drop(self, serial: int) -> _Held | None:
        held = self._held.pop(serial, None)
        if held and (serials := self._reserved.get(held.address)):
            serials.discard(serial)
            if not serials:
                del self._reserved[held.address]
        return held
