"""M seldom collects cycles, and must not grow with its visitors."""

import asyncio
import gc
import json
import multiprocessing
import socket
import time
import weakref
from collections import Counter

from agents.loading.snapshots import SnapshotLoader
from agents.monitor.agent import Monitor
from agents.monitor.tracking.live_visitors import KEPT_S, LiveVisitors
from agents.rule_manager.agent import RuleManager
from agents.runtime.agent import Context
from agents.runtime.calls import ApplyRules, Authored
from core.common.events import AdEvent, Kind, PageView
from core.common.settings import ServerSettings, Settings
from storage.db.engines import open_database
from storage.events import ad_events, page_views
from storage.visitors import visitors
from tests.support import unstarted
from tests.support.daemon import request
from tests.support.magazine import campaign, priced

SITE, VIEWS = "https://example.org", 40


def apply(manager, *campaigns):
    change = ApplyRules(name="rules.json", data=json.dumps({"campaigns": campaigns}).encode())
    manager.answer(Authored(author="test", change=change))


def garbage_after_serving(home):
    """For a process of its own, since M sets up the whole interpreter."""
    database, listener = open_database(home, ""), socket.create_server(("127.0.0.1", 0))
    apply(unstarted(RuleManager, database), priced("sold", "cpc", 0.5, budget={"total": 1000}))
    base = f"http://127.0.0.1:{listener.getsockname()[1]}"
    settings = Settings(sites=(SITE,), server=ServerSettings(public_url=base))
    Monitor(Context(settings, database, lambda *_: None, listener, home=home)).prepare()

    def read(view):
        reader = {"visitor": f"reader-{view}", "consent": True} if view % 2 else {}
        [slot] = request(f"{base}/v1/decide", {"url": SITE, "slots": [{"id": "a"}]} | reader).json["slots"]
        assert request(slot["ad"]["impression_url"]).outcome == "counted"
        assert request(slot["ad"]["click_url"]).outcome == "counted"

    gc.collect()
    gc.set_debug(gc.DEBUG_SAVEALL)
    for view in range(VIEWS):
        read(view)
    gc.collect()
    return Counter(f"{type(each).__module__}.{type(each).__name__}" for each in gc.garbage)


def test_serving_and_counting_leave_nothing_of_ours_for_the_collector(sqlite, tmp_path):
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        garbage = pool.apply(garbage_after_serving, (tmp_path,))
    ours = {kind: count for kind, count in garbage.items() if kind.startswith(("agents", "core", "storage"))}
    assert not ours


def test_a_replaced_snapshot_is_freed_without_the_collector(database):
    manager, loader = unstarted(RuleManager, database), SnapshotLoader(database, Settings())

    def load(id):
        apply(manager, campaign(id, target={"countries": ["AT"], "urls": ["/a/*"]}))
        assert loader.refresh()
        snapshot = loader.latest.snapshot
        parts = snapshot.catalogue, snapshot.eligibility, snapshot.models.ads, snapshot.models.clicks
        return [weakref.ref(part) for part in parts]

    gc.disable()
    try:
        old, new = load("first"), load("second")
        assert [part() for part in old] == [None] * 4
        assert all(part() is not None for part in new)
    finally:
        gc.enable()


def test_idle_visitors_leave_memory_unless_it_alone_knows_what_they_were_shown(database):
    async def main():
        live, now = LiveVisitors(database, Settings(), {}.get), time.time()
        _, private = await asyncio.gather(live.get(1), live.get(2))
        private.unrecorded_at = now
        sizes = []
        for later_s in (KEPT_S - 10, KEPT_S + 10, 3600):
            live.drop_idle(now + later_s)
            sizes.append(len(live))
        return sizes

    assert asyncio.run(main()) == [2, 1, 0]


def test_a_late_impression_from_another_tab_adds_no_page_view_to_a_rebuilt_visitor(database):
    now = time.time()
    with database.write() as connection:
        visitors.enrol(connection, {1: 11}, now)
        page_views.append(
            connection, [PageView(now - 9 + page, page, 11, consented=True) for page in (1, 2)], now
        )
        shown = [
            AdEvent(Kind.IMPRESSION, now - 5 + n, 7, page, 11, consented=True)
            for n, page in enumerate((1, 3))
        ]
        ad_events.append(connection, shown, now)

    async def main():
        return await LiveVisitors(database, Settings(), {}.get).get(1)

    weights = asyncio.run(main()).model.session.pages
    assert sorted(weights, key=weights.get) == [1, 2, 3]  # the view of 3 was lost in a crash
