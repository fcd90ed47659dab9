"""The demo site as a stage, for tests of ranking and learning that need no daemon."""

from functools import cache

import numpy as np

from console.cli.simulation.sites import demo_site
from core.common.events import AdEvent, Kind
from core.common.settings import Settings
from core.learning import decision_log
from core.learning.decision_log import DecisionLog
from core.learning.model import FEATURES
from core.simulation.server import Server, patterns_of
from core.simulation.world import BEHAVIOURS, World


@cache
def stage():
    return demo_site(Settings(), 0).stage


def simulated(behaviour, views, ads=None):
    world = World(
        stage().with_ads(ads) if ads else stage(), BEHAVIOURS[behaviour], 1, views, np.random.default_rng(1)
    )
    return world, Server(world, patterns_of(stage(), Settings()), Settings(), np.random.default_rng(2))


def impression(serial, ad, at=0.0, position=0, subject=bytes(64), predicted=0.01, **fields):
    features = np.array([predicted] + [fields.pop(name, 0) for name in FEATURES], "<f2").tobytes()
    seen = decision_log.encode(DecisionLog("learned", 0, 1.0, position, None, features, subject))
    return AdEvent(kind=Kind.IMPRESSION, serial=serial, ad=ad, at=at, evidence=seen, **fields)


def click_on(event):
    return AdEvent(kind=Kind.CLICK, serial=event.serial, ad=event.ad, at=event.at)


def traffic(rates, count, first=1, **fields):
    """Impressions of the ads in turn, each followed by its click with the ad's own chance."""
    rng, ads, events = np.random.default_rng(first), list(rates), []
    for serial in range(first, first + count):
        events.append(impression(serial, ads[serial % len(ads)], **fields))
        if rng.random() < rates[events[-1].ad]:
            events.append(click_on(events[-1]))
    return events
