"""Telling a site that is out of order from one that has changed, by what has become of a sample of it."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from core.crawl.gist import COPIED, EDITED, likeness, same_title
from core.crawl.outcome import FetchResult
from core.crawl.page import CrawlEntry, Source, State

SAMPLE = 30  # pages
FEW = 5  # pages, whose loss is believed unless they are most of the site
MANY_SHARE = 0.25
LASTING_S = 86_400
LASTING_PLACEHOLDER_S = 7 * 86_400  # one text in place of many is never worth much
REDESIGN_S = 86_400  # how long before the old pages go their successors may have come

SAME_PAGE = "gives the same page as many other addresses"


class Loss(NamedTuple):
    """An answer that would wipe what is known of a page."""

    page: CrawlEntry  # as it is held
    outcome: FetchResult


class Outage(NamedTuple):
    lost: int
    tried: int
    example: Loss

    @property
    def placeholder(self) -> bytes | None:
        """The gist of what is served in place of the pages."""
        return self.example.outcome.gist

    @property
    def patience_s(self) -> float:
        """How long it must last to be believed."""
        return LASTING_PLACEHOLDER_S if self.placeholder else LASTING_S


def is_loss(page: CrawlEntry, outcome: FetchResult) -> bool:
    if page.state not in (State.HELD, State.ALIAS) or page.source == Source.SUPPLIED or outcome.passing:
        return False
    if outcome.state not in (State.HELD, State.ALIAS):
        return outcome.state is not None
    if outcome.gist is None:  # not modified, or renamed by the settings
        return False
    if page.gist is None:  # it was last read by a release that kept none
        same_body = outcome.content is not None and outcome.content.digest == page.digest
        return not same_body and (outcome.alias_of is None or outcome.alias_of != page.alias_of)
    return not same_title(page.gist, outcome.gist) or likeness(page.gist, outcome.gist) < EDITED


def shows(outcome: FetchResult, placeholder: bytes) -> bool:
    gist = outcome.gist
    return gist is not None and same_title(gist, placeholder) and likeness(gist, placeholder) >= COPIED


def _have_become_alike(one: Loss, other: Loss) -> bool:
    """A template may keep each page's own title over the same notice."""
    was, other_was, now, other_now = one.page.gist, other.page.gist, one.outcome.gist, other.outcome.gist
    if other_now and shows(one.outcome, other_now):
        return True
    if not (was and other_was and now and other_now):
        return False
    return same_title(was, now) and likeness(was, other_was) < COPIED <= likeness(now, other_now)


def judge(
    losses: Sequence[Loss],
    sound: Sequence[CrawlEntry],
    failed: int,
    new_since: float,
    count_around: Callable[[float], tuple[int, int]],
) -> Outage | None:
    """The outage that a sample shows, if any. Pages that each say something new of their own are none.

    Nor is it one if new pages, found after `new_since`, have come in place of those that are lost. The
    sample may hold few of them by chance, so `count_around` counts the pages found by a time, and after it.
    """
    rewritten = [loss for loss in losses if loss.outcome.gist]
    missing = [loss for loss in losses if not loss.outcome.gist]
    alike = ([each for each in rewritten if _have_become_alike(each, loss)] for loss in rewritten)
    copies = max(alike, key=len, default=[])
    if len(copies) < 2 and not (len(rewritten) == 1 and failed):
        copies = []
    lost, tried = copies + missing, len(losses) + len(sound) + failed
    most, many = 2 * (len(lost) + failed) > tried, len(lost) > FEW and len(lost) >= MANY_SHARE * tried
    if not lost or not (most or many):
        return None
    newest = max(new_since, *(loss.page.wanted_at for loss in lost))
    (old, new), new_tried = count_around(newest), sum(page.wanted_at > newest for page in sound)
    old_lost = old * (len(lost) + failed) / (tried - new_tried)
    if new_tried >= 2 and new >= old_lost / 2:
        return None
    return Outage(len(lost) + failed, tried, max(copies, missing, key=len)[0])
