"""Delivery in the mean: what the auction and pacing would do with the coming days, without serving an ad.

Each campaign has an appetite. Below 1, it is the share of auctions that pacing lets it enter. Above 1, it
says how far behind a booking is, and so how much it gets of what bookings win between them. Each day's
appetites are adjusted until every campaign has its quota or can get no more.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from msgspec.structs import replace

from core.billing.accounts import Account
from core.billing.budget_guard import BudgetGuard, revenue_per_click
from core.campaigns.catalogue import TIERS, Catalogue
from core.campaigns.limits import Limits
from core.campaigns.terms import PriceModel, unit_cost
from core.common.arrays import Floats, Mask
from core.common.events import Kind
from core.common.money import MILLION
from core.common.settings import BillingSettings
from core.planning.inventory import Day, Sample
from core.ranking.auction import PriceList

CLICK_RATE_SPREAD = 0.6  # assumed: the standard deviation of its logarithm, from one page view to the next

_PRIOR_IMPRESSIONS = 1000  # how much the site's click rate counts toward a campaign's
_MIN_ROUNDS, _MAX_ROUNDS, _SETTLED = 6, 40, 0.002
_WORK = 80_000_000  # page views, times campaigns, times days, times rounds
_MAX_APPETITE = 1e12


class Demand:
    """What each campaign bids, and how many more impressions its goals and budgets allow."""

    def __init__(
        self, catalogue: Catalogue, accounts: Mapping[str, Account], billing: BillingSettings, now: float
    ) -> None:
        guard = BudgetGuard(billing.reservation_s)
        guard.adopt(catalogue, {})
        guard.renew(accounts, {}, now)
        first_ads = np.unique(catalogue.campaign_of, return_index=True)[1]
        self.prices = PriceList(catalogue, billing.nominal_click_price * MILLION).current(guard).of(first_ads)
        rows = []
        for campaign, terms in zip(catalogue.campaigns, catalogue.terms, strict=True):
            limits = Limits.of(campaign, billing.timezone)
            account = replace(accounts.get(campaign.id, Account()), limits=limits)
            clicks = account.clicks + _PRIOR_IMPRESSIONS * guard.click_rate
            rate = clicks / (account.impressions + _PRIOR_IMPRESSIONS)
            cost = terms.cost(Kind.IMPRESSION) + rate * revenue_per_click(terms, account)
            left, daily = account.remaining_in_flight(), limits.daily
            money = left.money, np.inf if daily is None else daily, account.remaining_today(now)
            is_metered = terms.price > 0 and terms.model is not PriceModel.CPT
            bought = [(sum >= unit_cost(terms)) * sum / cost if is_metered else np.inf for sum in money]
            rows.append((rate, min(bought[0], left.impressions, left.clicks / rate), *bought[1:]))
        self.click_rates, self.total, self.daily, self.today = np.array(rows).T


class Allocation:
    def __init__(
        self, catalogue: Catalogue, demand: Demand, sample: Sample, rng: np.random.Generator
    ) -> None:
        campaigns = catalogue.campaigns
        self._demand, self._sample = demand, sample
        self._even = np.array([bool(campaign.paced and campaign.end) for campaign in campaigns])
        tiers = np.array([TIERS.index(campaign.tier) for campaign in campaigns])
        self._shares = (catalogue.shares * (tiers == 0)).astype(np.float32)
        pools = (catalogue.booked & (tiers == tier) for tier in (1, 2))
        self._pools = [pool.astype(np.float32) for pool in pools if pool.sum() > 1]
        self._ceilings = np.where(catalogue.booked & (tiers > 0), _MAX_APPETITE, 1)
        # No ad fills two slots of a page, and every cap holds within a page view.
        self._per_page = np.array(
            [min(filter(None, (len(c.ads), c.caps.per_session, c.caps.per_day))) for c in campaigns],
            np.float32,
        )
        shape = sample.admits.shape[1:]
        luck = rng.lognormal(-(CLICK_RATE_SPREAD**2) / 2, CLICK_RATE_SPREAD, shape)
        bids = demand.prices.bids(demand.click_rates * luck)
        order = np.lexsort((-bids, np.broadcast_to(tiers, shape)))
        rows = np.arange(shape[0])[:, None] * shape[1]  # these two index the flattened array
        self._order, self._ranks = rows + order, rows + order.argsort()

    def deliver(
        self, days: Sequence[Day], beyond: Floats, present: Mask, draft: int
    ) -> tuple[Floats, Floats, Floats]:
        """Impressions with only the `present` campaigns running.

        These are: each campaign's, by day; those of them that were in the draft's slots; and, by day, what
        the draft could have had of the slots that were left empty.
        """
        sample, demand = self._sample, self._demand
        ahead = np.array([day.views @ day.running for day in days])
        today_of_flight = ahead / np.maximum(ahead[::-1].cumsum(axis=0)[::-1] + beyond, 1e-9)
        left, appetites = demand.total.copy(), np.ones(len(present))
        # A day goes on from the appetites of the day before, so a large market can do with few rounds.
        later_rounds = np.clip(_WORK // (self._order.size * len(days)), _MIN_ROUNDS, _MAX_ROUNDS)
        drafts_first_day = (ahead[:, draft] > 0).argmax()
        delivered, contested, spare = np.zeros(ahead.shape), np.zeros(len(present)), np.zeros(len(days))
        for n, day in enumerate(days):
            quota = np.multiply(left, today_of_flight[n], out=left.copy(), where=self._even & (left < np.inf))
            quota = np.minimum(quota, demand.daily if n else demand.today)
            views = (day.views[sample.quarters] * sample.weights).astype(np.float32)
            admits = sample.admits & day.running[sample.quarters]
            if not (admits[:, :, present].any() or admits[:, :, draft].any()):
                continue
            entrants = admits & present & (quota >= 0.5)
            rounds = _MAX_ROUNDS if n in (0, drafts_first_day) else later_rounds
            won = self._settle(entrants, views, quota, appetites, rounds)
            delivered[n] = np.minimum(views @ won.sum(axis=0), quota)
            left -= delivered[n]
            wanted = admits[:, :, draft]
            contested += np.tensordot(wanted * views, won, 2)
            spare[n] = views @ np.minimum((wanted * (1 - won.sum(axis=2))).sum(axis=0), self._per_page[draft])
        return delivered, contested, spare.clip(0)

    def _settle(self, admits: Mask, views: Floats, quota: Floats, appetites: Floats, rounds: int) -> Floats:
        """Adjust the `appetites` in place, so that the next day starts from them."""
        steered = (quota < np.inf) & admits.any(axis=(0, 1))
        before = np.full(len(quota), np.inf)
        for _ in range(rounds):
            won = self._auction(admits, appetites.astype(np.float32))
            got = views @ won.sum(axis=0)
            margin = _SETTLED * np.minimum(quota, views.sum()) + 0.01
            is_stuck = (appetites >= 1) & (got < quota) & (abs(got - before) <= margin)
            if ((abs(got - quota) <= margin) | is_stuck)[steered].all():
                break
            step = (quota / np.maximum(got, 1e-9)).clip(1e-4, 100)
            appetites[steered] = np.minimum(appetites * step, self._ceilings)[steered]
            if (top := appetites.max()) > 1e6:  # only their ratios matter, and the ceiling would level those
                appetites[appetites > 1] = np.maximum(1, appetites[appetites > 1] * 1e6 / top)
            before = got
        return won

    def _auction(self, admits: Mask, appetites: Floats) -> Floats:
        """Each campaign's chance of each slot, by slot, page view and campaign."""
        won = np.zeros(admits.shape, np.float32)
        entry, sponsors = appetites.clip(max=1), np.flatnonzero(self._shares)
        for slot, (admitted, chances) in enumerate(zip(admits, won, strict=True)):
            free = admitted.astype(np.float32)
            if slot:
                free *= (self._per_page - won[:slot].sum(axis=0)).clip(0, 1)
            voice = free[:, sponsors] * (entry * self._shares)[sponsors]
            sponsored = voice / voice.sum(axis=1, keepdims=True).clip(1)
            ranked = (free * (entry * (self._shares == 0))).take(self._order)
            ranked[:, 1:] *= (1 - ranked[:, :-1]).cumprod(axis=1)
            np.multiply(ranked.take(self._ranks), (1 - sponsored.sum(axis=1, keepdims=True)).clip(0), chances)
            for pool in self._pools:
                claims, prize = appetites * pool, chances @ pool
                chances *= 1 - pool
                chances += free * claims * (prize / (free @ claims).clip(1e-20))[:, None]
            chances[:, sponsors] += sponsored
        return won
