"""Ads that are chosen and not yet shown, and what each holds meanwhile: budget, and a place in a cap."""

from collections import OrderedDict
from typing import NamedTuple

from agents.monitor.call import AdCall
from agents.monitor.requests import Sender
from agents.monitor.sketches import Sketches
from core.clock import apart
from core.delivery.allowances import Allowances
from core.delivery.anonymous_caps import AnonymousCaps
from core.delivery.decision import Choice
from core.delivery.tokens import Ticket
from core.settings import Settings

# An address may make this many claims on budgets, and so many more for each such ad that it shows. Past that
# it reserves nothing, or one script could keep a paced campaign's whole allowance from real readers.
FREE_CLAIMS, CLAIMS_PER_SHOWN = 80, 3


class _Held(NamedTuple):
    since: float
    address: bytes
    caps: list[list[int]]


def _address(sender: Sender) -> bytes:
    return sender.address.encode(errors="replace")


class Unshown:
    def __init__(self, allowances: Allowances, sketches: Sketches, settings: Settings) -> None:
        self._allowances, self._counts = allowances, sketches.impressions
        self._hold_s = settings.billing.reservation_s
        self.caps = AnonymousCaps(sketches.caps, sketches.sessions, settings.usage.session_gap_s)
        self._held: OrderedDict[int, _Held] = OrderedDict()  # by serial
        self._reserved: dict[bytes, set[int]] = {}  # serials, by address

    def note_call(self, call: AdCall) -> None:
        """Asking again with a reserved ad still unshown is a claim, even if there is nothing left to get."""
        self.release_overdue(call.at)
        if self._reserved and (address := _address(call.sender)) in self._reserved:
            self._claim(address)

    def hold(self, serial: int, choice: Choice, call: AdCall) -> None:
        catalogue, sender, now = self._allowances.catalogue, call.sender, call.at
        place, address = catalogue.campaign_of.item(choice.ad), _address(sender)
        caps = []
        if catalogue.capped[place]:
            campaign = catalogue.campaigns[place].id
            caps = self.caps.add(catalogue, campaign, sender.reader, now, has_id=call.live is not None)
        reserves = call.is_audience and catalogue.limited[place] and self._claim(address)
        if reserves:
            self._allowances.reserve(serial, choice.ad, choice.click_rate, now)
            self._reserved.setdefault(address, set()).add(serial)
        if reserves or caps:
            self._held[serial] = _Held(now, address, caps)

    def _claim(self, address: bytes) -> bool:
        counts = self._counts
        counts.add(b"claims " + address)
        excess = counts.count(b"claims " + address) - FREE_CLAIMS
        if excess <= 0 or excess <= CLAIMS_PER_SHOWN * counts.count(b"shown " + address):
            return True
        for serial in self._reserved.pop(address, ()):
            self._allowances.release(serial)
        return False

    def show(self, ticket: Ticket, campaign: str, sender: Sender, now: float) -> None:
        """An impression was counted. It may be late, or of an ad that another worker chose."""
        catalogue, held = self._allowances.catalogue, self._drop(ticket.serial)
        if (place := catalogue.places.get(campaign)) is None:
            return
        if catalogue.limited[place]:
            self._counts.add(b"shown " + (held.address if held else _address(sender)))
        if catalogue.capped[place] and held is None:
            self.caps.add(catalogue, campaign, sender.reader, now, has_id=ticket.visitor is not None)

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
