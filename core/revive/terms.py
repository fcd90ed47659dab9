"""A campaign's type, price, dates, goals and caps, as the keys of a rules file."""

from collections.abc import Iterable
from datetime import UTC, date, datetime, timedelta
from decimal import ROUND_DOWN, Decimal
from typing import Any
from zoneinfo import ZoneInfo

from core.revive.account import Campaign, Capped, Delivered

_MODELS = {1: "cpm", 2: "cpc", 3: "cpa", 4: "cpt"}
_FINEST_CPM = Decimal("0.001")
_OVERRIDE = -1
_RUNNING, _AWAITING = 0, 2
_STOPPED = {1: "was paused", 3: "had ended"}
_DAY_S, _WEEK_S = 86_400, 604_800


def caps_of(capped: Capped, problems: list[str]) -> dict[str, int]:
    """A period that we lack becomes the next longer one, which is stricter."""
    count, block = capped.capping, capped.block
    if block and not capped.session_capping:
        count = count or 1  # alone, it is the least time between two views
    key = "per_day" if 0 < block <= _DAY_S else "per_week" if 0 < block <= _WEEK_S else "total"
    if count and block not in (0, _DAY_S, _WEEK_S):
        problems.append(f"a cap that begins again after {timedelta(seconds=block)}, which is now `{key}`")
    return {key: cap for key, cap in ((key, count), ("per_session", capped.session_capping)) if cap > 0}


def strictest(each: Iterable[dict[str, int]]) -> dict[str, int]:
    caps: dict[str, int] = {}
    for key, cap in (pair for some in each for pair in some.items()):
        caps[key] = min(cap, caps.get(key, cap))
    return caps


def _days(campaign: Campaign, zone: ZoneInfo) -> dict[str, date | None]:
    """Only whole days count. Revive's last moment is a second before midnight."""

    def day(moment: datetime | None, shift: timedelta) -> date | None:
        return moment and (moment.replace(tzinfo=UTC).astimezone(zone) + shift).date()

    nearly_a_day = timedelta(days=1, seconds=-1)
    return {
        "start": day(campaign.activate_time, nearly_a_day),
        "end": day(campaign.expire_time, -nearly_a_day),
    }


def _left(campaign: Campaign, delivered: Delivered) -> dict[str, int]:
    goals = zip(
        delivered._fields, (campaign.views, campaign.clicks, campaign.conversions), delivered, strict=True
    )
    return {unit: goal - so_far for unit, goal, so_far in goals if goal > 0}


def _daily(campaign: Campaign) -> dict[str, int]:
    daily = campaign.target_impression, campaign.target_click, campaign.target_conversion
    counts = zip(Delivered._fields, daily, strict=True)
    return {unit: count for unit, count in counts if count > 0 and campaign.priority > 0}


def is_spent(campaign: Campaign, delivered: Delivered) -> bool:
    return any(left <= 0 for left in _left(campaign, delivered).values())


def why_stopped(campaign: Campaign, delivered: Delivered, zone: ZoneInfo, today: date) -> str | None:
    if is_spent(campaign, delivered):
        return "had reached its goal"
    if (_days(campaign, zone)["end"] or today) < today:
        return "had ended"
    if campaign.status not in (_RUNNING, _AWAITING):
        return _STOPPED.get(campaign.status, "was not active")
    has_aim = _left(campaign, delivered) or _daily(campaign)
    return None if (has_aim if campaign.priority > 0 else campaign.weight > 0) else "was not active"


def terms_of(campaign: Campaign, delivered: Delivered, zone: ZoneInfo, problems: list[str]) -> dict[str, Any]:
    """A goal is what is left of it. A limit that we lack becomes a budget, if the price is for that unit."""
    terms: dict[str, Any] = {**_days(campaign, zone), "goal": {}, "budget": {}}
    if terms["start"] and terms["end"] and terms["end"] < terms["start"]:
        problems.append("a run of less than one whole day")
        terms["start"] = terms["end"] = terms["end"] + timedelta(1)
    model, price = _MODELS.get(campaign.revenue_type), campaign.revenue.normalize()
    if model == "cpm" and price != (cut := price.quantize(_FINEST_CPM, ROUND_DOWN).normalize()):
        problems.append(f"a CPM of {price:f}, which is now {cut:f}")
        price = cut
    if price > 0 and model:
        terms["pricing"] = {"model": model, "price": f"{price:f}", "per": "month" if model == "cpt" else None}
    elif price:
        problems.append(f"its price of {price:f}")
    unit_prices = {
        "cpm": {"impressions": price / 1000},
        "cpc": {"clicks": price},
        "cpa": {"conversions": price},
    }
    per_unit = unit_prices.get(model or "", {}) if price > 0 else {}

    def as_budget(key: str, unit: str, count: int, period: str) -> None:
        if unit in per_unit:
            terms["budget"][key] = f"{count * per_unit[unit]:f}"
        else:
            problems.append(f"a limit of {count:,} {unit} {period}")

    for unit, left in _left(campaign, delivered).items():
        if unit == "conversions":
            as_budget("total", unit, max(left, 0), "in all")
        else:
            terms["goal"][unit] = max(left, 1)
    for unit, count in _daily(campaign).items():
        as_budget("daily", unit, count, "a day")

    if campaign.priority > 0:
        spreads = terms["budget"].get("daily") or terms["end"]
        return terms | {"priority": campaign.priority, "pacing": "even" if spreads else None}
    # Revive paces contracts alone. Its priced remnants go by their weights, and ours by what they earn.
    terms["pacing"] = "asap" if terms["goal"] or terms["budget"] else None
    if campaign.priority == _OVERRIDE:
        return terms | {"tier": "sponsorship", "priority": max(campaign.weight, 1)}
    return terms if "pricing" in terms else terms | {"tier": "house", "priority": max(campaign.weight, 1)}
