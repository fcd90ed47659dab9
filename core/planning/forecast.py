"""What a draft campaign would be delivered: the planner, run with the draft among the campaigns."""

from collections.abc import Iterator, Mapping
from datetime import date, timedelta

import msgspec
import numpy as np

from core.billing.accounts import Account
from core.campaigns.dimensions import DIMENSIONS
from core.campaigns.rules import Campaign, Caps
from core.campaigns.schedule import day_at, midnight
from core.campaigns.terms import PriceModel
from core.common.errors import UserError
from core.planning.allocation import Allocation
from core.planning.book import MAX_DAYS_AHEAD, Book
from core.planning.market import Market
from core.planning.outlook import SHORTFALL, Rival, displaced, rivals_of, too_dear, unmatched_rule

OPEN_ENDED_DAYS = 30
FEW_VIEWS = 400  # a count of this many is uncertain by a tenth, at two standard errors


class DayForecast(msgspec.Struct, frozen=True):
    day: date
    matching: int
    available: int
    expected: int


class CampaignForecast(msgspec.Struct, frozen=True, kw_only=True):
    campaign: str
    first_day: date
    last_day: date
    matching: int  # impressions that it could have with the site to itself
    booked: int  # of those, what sponsorships, goals and budgets will take
    available: int
    wanted: int | None  # what its goals and its total budget come to
    expected: int
    expected_clicks: int
    overbooked: bool
    competitors: list[Rival]  # what each takes of its slots
    displaced: list[Rival]  # what each booking would lose to it
    days: list[DayForecast]
    warnings: list[str]


def flight(draft: Campaign, timezone: str, now: float) -> tuple[date, date]:
    """The first and the last day to forecast."""
    today = day_at(now, draft.schedule(timezone).zone)
    first = max(today, draft.start or today)
    last = draft.end or first + timedelta(OPEN_ENDED_DAYS - 1)
    if last < today:
        raise UserError(f"Campaign {draft.id} ended on {last}, so there is nothing to forecast.")
    if (last - today).days > MAX_DAYS_AHEAD:
        raise UserError(
            f"Campaign {draft.id}: a forecast reaches {MAX_DAYS_AHEAD} days. Give an earlier `end`."
        )
    return first, last


def forecast(id: str, market: Market, accounts: Mapping[str, Account], now: float) -> CampaignForecast:
    """For one of the market's campaigns, even if it is paused."""
    catalogue = market.sample.snapshot.catalogue
    draft, zone = catalogue.campaigns[place := catalogue.places[id]], catalogue.schedules[place].zone
    first, last = flight(draft, zone.key, now)
    book = Book(market, accounts, now, midnight(last + timedelta(1), zone))
    is_draft = catalogue.marked([place])
    others = book.active & ~is_draft
    without = book.allocate_all(others & book.committed & (~book.house | book.house[place]))
    everyone = others | is_draft
    guaranteed = book.allocate(everyone)
    beside = guaranteed if draft.is_booking else book.allocate_all(everyone)

    timeline = book.timeline
    days = np.array([day_at(at, zone).toordinal() for at in timeline.edges[:-1].tolist()])
    views = timeline.views_by(days - days[0], days[-1] - days[0] + 1)[
        first.toordinal() - days[0] : last.toordinal() - days[0] + 1
    ]
    views *= any(book.traffic.hourly.values())
    by_period = (
        book.matching[:, place],
        without.available(place).sum(axis=1),
        beside.impressions[:, place],
    )
    by_day = views @ timeline.per_view(np.column_stack(by_period))
    if not draft.paced:  # it takes what it can until it has run out
        most = np.maximum(by_day[:, 1], by_day[:, 2]).clip(
            max=book.demand.daily[place] / book.demand.per_impression[place]
        )
        total = beside.impressions[:, place].sum()
        by_day[:, 2] = (
            np.diff(most.cumsum().clip(max=total), prepend=0)
            if total >= 0.999 * book.wanted[place]
            else by_day[:, 2]
        )
    matching, available, expected = map(round, by_day.sum(axis=0).tolist())

    limit = book.demand.left[place] / book.demand.per_impression[place]
    wanted = round(limit) if limit < np.inf else None
    is_short = wanted is not None and draft.end is not None and expected < (1 - SHORTFALL) * wanted
    losers = displaced(book, book.allocate(others), guaranteed)
    is_overbooked = bool(losers or (is_short and available < (wanted or 0)) or _is_oversold(book, place))
    taken = without.taken_from(place)
    if not draft.is_booking:  # open-ended campaigns may outbid it too
        taken = np.maximum(taken, beside.taken_from(place))
    result = CampaignForecast(
        campaign=id,
        first_day=first,
        last_day=last,
        matching=matching,
        booked=matching - available,
        available=available,
        wanted=wanted,
        expected=expected,
        expected_clicks=round(expected * _click_rate(book, place, beside)),
        overbooked=is_overbooked and bool(matching or book.traffic.hourly),
        competitors=rivals_of(book, taken * others * bool(matching)),
        displaced=losers if matching else [],
        days=[DayForecast(first + timedelta(n), *map(round, row)) for n, row in enumerate(by_day.tolist())],
        warnings=[],
    )
    if book.traffic.hourly:
        result.warnings.extend([*_verdicts(book, place, result, is_short), *_caveats(book, place)])
    return result


def _click_rate(book: Book, place: int, allocation: Allocation) -> float:
    """At the prices of the period in which it gets most."""
    period = int(allocation.impressions[:, place].argmax())
    targets = book.timeline.per_view(allocation.impressions)[period] * book.demand.per_impression
    _, prices = book.priced(targets, book.timeline.running[period] > 0, period)
    return float(prices[book.market.control][1][place])


def _is_oversold(book: Book, place: int) -> bool:
    """Whether the draft is a sponsorship, and the shares of voice in some slot of its come to over 100%."""
    sponsors = np.array([campaign.tier == "sponsorship" for campaign in book.catalogue.campaigns])
    if not sponsors[place]:
        return False
    running, admits = book.timeline.running > 0, book.sample.admits
    shares = running[running[:, place]] * (
        book.catalogue.shares * sponsors * (book.active | book.catalogue.marked([place]))
    )
    return bool((shares @ admits[admits[:, place]].T > 1 + 1e-9).any())


def _verdicts(book: Book, place: int, result: CampaignForecast, is_short: bool) -> Iterator[str]:
    draft = book.catalogue.campaigns[place]
    if not result.matching and too_dear(book, place):
        yield "No space that it can pay for matches its targeting and its hours."
    elif not result.matching:
        cause = unmatched_rule(book, place) or ""
        yield f"No recent page view matches its targeting and its hours. {cause}".strip()
    elif result.overbooked and (result.wanted or 0) > result.available:
        yield f"Overbooked: it wants {result.wanted:,} impressions, and {result.available:,} are available."
    elif result.overbooked:
        yield "Overbooked: it needs impressions that are promised to other campaigns."
    elif is_short or (result.wanted is None and not result.expected):
        if draft.budget.daily is not None and result.expected >= 0.99 * book.wanted[place]:
            cause = "Its daily budget allows no more."
        elif draft.share:
            cause = "Its share of voice allows no more."
        elif result.competitors:
            cause = f"It is outbid by {', '.join(rival.campaign for rival in result.competitors[:3])}."
        else:
            cause = "Other demand pays more for its slots."
        yield f"{result.available:,} impressions are available, but it would get {result.expected:,}. {cause}"
    for rival in result.displaced[:5]:
        yield f"{rival.campaign} would lose {rival.impressions:,} impressions of its goal."


def _caveats(book: Book, place: int) -> Iterator[str]:
    draft, sample, has_kinds = book.catalogue.campaigns[place], book.sample, bool(book.traffic.kinds)
    sides = draft.target, draft.target.exclude
    seen = min(sample.pages_seen[place], sample.kinds_seen[place]) if has_kinds else sample.pages_seen[place]
    if 0 < seen < FEW_VIEWS:
        yield f"Only {seen} recent page views match it, so the figures may well be {2 / seen**0.5:.0%} off."
    unknown = [*(key for key, each in DIMENSIONS.items() if each.scope != "page" and not has_kinds), "values"]
    if rules := [rule for rule in unknown if any(getattr(side, rule) for side in sides)]:
        yield f"Nothing is known of the traffic's {' and '.join(rules)}, so the figures are upper bounds."
    if unaffordable := too_dear(book, place):
        yield unaffordable
    if draft.target.audience:
        yield "Demographic rules are taken to match every reader, so it may get far less than this."
    if draft.caps != Caps():
        yield "Frequency caps are allowed for only within a page view, so the figures are upper bounds."
    by_response = draft.pricing and draft.pricing.model in (PriceModel.CPC, PriceModel.CPA, PriceModel.CPS)
    if by_response or draft.goal.clicks:
        yield "What it wants and wins depends on its click rate. Until it has run, that is a prediction."
