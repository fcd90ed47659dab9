"""Page views: noting each once, and remembering it while it may still ask for more slots."""

from collections import OrderedDict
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


class OpenPage(msgspec.Struct, array_like=True):
    """What later calls for the same page view need. It names no visitor, and the browser carries a copy to
    other instances, or to this one's successor."""

    id: str
    page: int
    placed: set[int] = set()
    shown: dict[str, list[float]] = {}  # when, by campaign
    assignment: Assignment | None = None
    kind: ViewKind | None = None
    state: PageState = msgspec.field(default_factory=PageState)
    floors: tuple[float, ...] = ()  # of the slots in `kind`

    @property
    def frequency(self) -> FrequencyCounts:
        return FrequencyCounts(self.shown)


class _Kept(msgspec.Struct, gc=False):
    """A page view between its calls. Most have only one, and packed they take a fifth of the memory."""

    used_at: float = 0.0
    latest: bytes = b""
    last_request: str | None = None
    before_it: bytes = b""  # empty if no ad was placed


_pack, _unpack = msgspec.msgpack.Encoder().encode, msgspec.msgpack.Decoder(OpenPage).decode


class OpenPages:
    def __init__(
        self, recorder: Recorder, random: Random, signer: Signer, placements: Placements, kinds: Kinds
    ) -> None:
        self._placements, self._kinds = placements, kinds
        self._recorder, self._random, self._signer = recorder, random, signer
        self._kept: OrderedDict[str, _Kept] = OrderedDict()

    def keep(self, view: OpenPage) -> str:
        """After its call. Returns what the browser sends back to continue it."""
        self._kept[view.id].latest = _pack(view)
        [token] = self._signer.sign(view, "open page")
        return token if len(token) <= _MAX_TOKEN_LENGTH else view.id

    def _here(self, id: str) -> OpenPage | None:
        return _unpack(kept.latest) if (kept := self._kept.get(id)) and kept.latest else None

    def _find(self, token: str) -> OpenPage | None:
        carried = self._signer.verify(token, "open page", OpenPage)
        here = self._here(carried.id if carried else token)
        if carried is None or (here and here.placed >= carried.placed):
            return here
        if here:
            carried.placed |= here.placed
            del self._kept[here.id]
        return carried

    def open(self, request: DecideRequest, call: DecideCall) -> OpenPage:
        """The page view that the request continues, or else a new one."""
        page, followed, given = call.context.address.page, call.followed, request.request_id
        view = self._find(request.page_view) if request.page_view else None
        if view is None or view.page != page:
            number = stable_id(given, str(page)) if given else self._random.getrandbits(96)
            view = self._here(id := f"{number:x}")
        if view is None:
            self._note_view(call, request)
            view = OpenPage(id, page)
        elif followed and page not in followed.model.session.pages:  # consent came while the page was open
            followed.model.view(page, call.at, call.context.searched)
            if call.is_audience:
                self._recorder.enrol(followed)
        kept = self._kept.setdefault(view.id, _Kept())
        self._kept.move_to_end(view.id)
        kept.used_at = call.at
        if len(self._kept) > MAX_OPEN_PAGE_VIEWS:
            self._kept.popitem(last=False)
        if given and given == kept.last_request:  # its answer never arrived
            before = _unpack(kept.before_it) if kept.before_it else OpenPage(view.id, page)
            view.placed, view.state = before.placed, before.state
        else:
            kept.last_request, kept.before_it = given, _pack(view) if view.placed else b""
            if request.slots and call.is_audience:
                self._note_kind(view, request, call)
        return view

    def drop_unused(self, now: float, gap_s: float) -> None:
        while self._kept and apart(next(iter(self._kept.values())).used_at, now) > gap_s:
            self._kept.popitem(last=False)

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
