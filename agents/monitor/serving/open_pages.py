"""Page views: noting each once, and remembering it while it may still ask for more slots."""

from collections import OrderedDict
from copy import deepcopy
from dataclasses import dataclass, field
from random import Random

import msgspec

from agents.monitor.requests import DecideRequest
from agents.monitor.serving.call import DecideCall
from agents.monitor.serving.placements import Kinds, Placements
from agents.monitor.tracking.recorder import Recorder
from core.billing.tokens import Signer
from core.campaigns import mailers
from core.campaigns.dimensions import apart_from_place
from core.common.clock import apart
from core.common.events import PageView
from core.common.ids import page_id, stable_id
from core.crawl.readers import Sighting
from core.experiments.split import Assignment
from core.planning.traffic import MAX_SLOTS, SlotKind, ViewKind
from core.ranking.page_state import PageState
from core.targeting.caps import FrequencyCounts
from storage.reporting.layouts import Layout

MAX_OPEN_PAGE_VIEWS = 50_000
_NO_PAGE = page_id(mailers.PAGE)
_MAX_LAYOUT = 1000  # characters of a call's placements and sizes. The planner leaves larger ones out
_MAX_TOKEN_LENGTH = 16_000  # hundreds of ads. Past it, only this instance can continue the page view


@dataclass(slots=True)
class OpenPage:
    """What later calls for the same page view need. It names no visitor."""

    id: str
    page: int
    placed: set[int] = field(default_factory=set)
    frequency: FrequencyCounts = field(default_factory=FrequencyCounts)
    assignment: Assignment | None = None
    kind: ViewKind | None = None
    state: PageState = field(default_factory=PageState)
    floors: tuple[float, ...] = ()  # of the slots in `kind`
    used_at: float = 0.0
    last_request: str | None = None
    placed_before_it: frozenset[int] = frozenset()
    state_before_it: PageState | None = None  # None if no ad was placed


class _Carried(msgspec.Struct, frozen=True, array_like=True):
    """An open page as the browser carries it to another instance, or to this one's successor."""

    id: str
    page: int
    placed: set[int]
    shown: dict[str, list[float]]
    assignment: Assignment | None
    kind: ViewKind | None
    state: PageState = msgspec.field(default_factory=PageState)
    floors: tuple[float, ...] = ()


class OpenPages:
    def __init__(
        self, recorder: Recorder, random: Random, signer: Signer, placements: Placements, kinds: Kinds
    ) -> None:
        self._placements, self._kinds = placements, kinds
        self._recorder, self._random, self._signer = recorder, random, signer
        self._open: OrderedDict[str, OpenPage] = OrderedDict()

    def token(self, view: OpenPage) -> str:
        """What the browser sends back to continue the page view."""
        shown = view.frequency.times(0)
        whole = _Carried(
            view.id, view.page, view.placed, shown, view.assignment, view.kind, view.state, view.floors
        )
        [token] = self._signer.sign(whole, "open page")
        return token if len(token) <= _MAX_TOKEN_LENGTH else view.id

    def _find(self, token: str) -> OpenPage | None:
        carried = self._signer.verify(token, "open page", _Carried)
        here = self._open.get(carried.id if carried else token)
        if carried is None or (here and here.placed >= carried.placed):
            return here
        placed = carried.placed | (here.placed if here else set())
        frequency = FrequencyCounts(carried.shown)
        return self._keep(
            OpenPage(
                carried.id,
                carried.page,
                placed,
                frequency,
                carried.assignment,
                carried.kind,
                carried.state,
                carried.floors,
            )
        )

    def _keep(self, view: OpenPage) -> OpenPage:
        self._open[view.id] = view
        if len(self._open) > MAX_OPEN_PAGE_VIEWS:
            self._open.popitem(last=False)
        return view

    def open(self, request: DecideRequest, call: DecideCall) -> OpenPage:
        """The page view that the request continues, or else a new one."""
        page, followed = call.context.address.page, call.followed
        view = self._find(request.page_view) if request.page_view else None
        if view is None or view.page != page:
            given = request.request_id
            number = stable_id(given, str(page)) if given else self._random.getrandbits(96)
            view = self._open.get(id := f"{number:x}")
        if view is None:
            self._note_view(call, request)
            view = self._keep(OpenPage(id, page))
        elif followed and page not in followed.model.session.pages:  # consent came while the page was open
            followed.model.view(page, call.at, call.context.searched)
            if call.is_audience:
                self._recorder.enrol(followed)
        if request.request_id and request.request_id == view.last_request:  # its answer never arrived
            view.placed = set(view.placed_before_it)
            view.state = deepcopy(view.state_before_it) or PageState()
        else:
            view.last_request, view.placed_before_it = request.request_id, frozenset(view.placed)
            view.state_before_it = deepcopy(view.state) if view.placed else None
            if request.slots and call.is_audience:
                self._note_kind(view, request, call)
        view.used_at = call.at
        self._open.move_to_end(view.id)
        return view

    def drop_unused(self, now: float, gap_s: float) -> None:
        while self._open and apart(next(iter(self._open.values())).used_at, now) > gap_s:
            self._open.popitem(last=False)

    def _note_view(self, call: DecideCall, request: DecideRequest) -> None:
        context, live, now = call.context, call.live, call.at
        view, dwell_s = PageView(now, context.address.page), request.previous_dwell_s
        is_player = bool(request.slots) and request.slots[0].channel in ("video", "audio")
        if is_player and not (live and view.page not in live.model.session.pages):
            view = PageView(now, _NO_PAGE)  # the page's own tag reports its view, and a podcast has no page
        elif live and context.sensitive:
            live.unrecorded_at = now
            if live.left_after_s is None:
                live.left_after_s = now - live.model.session.opened_at if dwell_s is None else dwell_s
        elif live:
            dwell_s, live.left_after_s = dwell_s if live.left_after_s is None else live.left_after_s, None
            live.model.view(view.page, now, context.searched, dwell_s)
            search = " ".join(context.searched)
            view = PageView(
                now, view.page, live.surrogate, consented=True, search=search, previous_dwell_s=dwell_s
            )
        if call.is_audience:
            self._recorder.view(view, call.followed)
        if context.address.site and not context.crawled and call.is_audience:
            sighting = Sighting(now, call.client.address, live.key if live else None)
            self._recorder.want(context.address.url, sighting)

    def _note_kind(self, view: OpenPage, request: DecideRequest, call: DecideCall) -> None:
        earlier, asked = view.kind, request.slots[:MAX_SLOTS]
        named, client = self._placements.asked, call.client
        slots = tuple(
            [
                SlotKind.of(named(s.named, client, call.at), s.sizes, s.width, s.height, s.channel)
                for s in asked
            ]
        )
        length = sum(len(slot.placement) + sum(map(len, slot.sizes)) + len(slot.sizes) for slot in slots)
        if length > _MAX_LAYOUT:
            return
        facts, place = apart_from_place(client.facts)
        if earlier:
            kind = earlier._replace(slots=(earlier.slots + slots)[:MAX_SLOTS])
        else:
            kind = ViewKind(int(call.at // 3600 % 24), facts, slots)
        if not self._kinds.admits(kind, client, call.at):
            return
        view.kind = kind
        if place and not earlier:
            self._recorder.note_place(place)
        self._recorder.note_kind(view.kind, earlier)
        view.floors = (*view.floors, *[slot.floor or 0.0 for slot in asked])[:MAX_SLOTS]
        if call.context.crawled and slots[0].channel == "web":  # anyone can invent other pages
            device = dict(call.client.facts).get("device", "")
            self._recorder.note_layout(call.context.page.id, device, Layout(view.kind.slots, view.floors))
