"""What can be sold. A deal is no key of the rules: it only decides which fields the form shows first."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from console.dashboard.fields import CAMPAIGN, Field


@dataclass(frozen=True)
class Deal:
    id: str
    title: str
    about: str
    tier: str  # as the form's field has it
    models: tuple[str, ...]  # the ways in which it is priced, the usual one first
    keys: tuple[str, ...]

    @property
    def presets(self) -> dict[str, str]:
        return {"tier": self.tier, "pricing.model": self.models[0] if self.models else ""}

    def in_place_of(self, other: "Deal", texts: Mapping[str, str]) -> dict[str, str]:
        """The texts that change when it is chosen instead. A price that was typed keeps its meaning."""
        changed = self.presets | ({"share": ""} if other.tier == "sponsorship" else {})
        return (
            changed | {"pricing.model": texts["pricing.model"]} if texts["pricing.price"].strip() else changed
        )


_PRICE = ("pricing.model", "pricing.price")

BOOKING = Deal(
    "booking",
    "Guaranteed booking",
    "So many impressions by a last day",
    "",
    ("cpm", "flat", "cpi"),
    ("start", "end", "goal.impressions", *_PRICE, "optimise"),
)
SPONSORSHIP = Deal(
    "sponsorship",
    "Sponsorship",
    "A space, or a share of it, for a time",
    "sponsorship",
    ("cpt", "flat", "cpm"),
    ("start", "end", "share", *_PRICE, "pricing.per", "roadblock"),
)
PERFORMANCE = Deal(
    "performance",
    "By click or order",
    "Paid by results, up to a budget",
    "",
    ("cpc", "cpa", "cps", "cpm"),
    ("start", "end", *_PRICE, "budget.total", "budget.daily", "track_conversions"),
)
HOUSE = Deal("house", "House ad", "Your own, in the slots that are left", "house", (), ("start", "end"))

DEALS = {deal.id: deal for deal in (BOOKING, SPONSORSHIP, PERFORMANCE, HOUSE)}

# For a forecast, which may be of any of them.
ANY = Deal("", "", "", "", (), ("start", "end", "goal.impressions", "goal.clicks", *_PRICE, "budget.total"))

_BY_NAME = {field.name: field for field in CAMPAIGN}
_PLACED = {
    "basics": ("name", "advertiser", "reference"),
    "notes": ("notes", "id"),
    "where": ("target.placements", "target.urls", "target.topics"),
}
_NOT_TYPED = ("draft",)  # going live is a step of its own


def deal_of(texts: Mapping[str, str]) -> Deal:
    """What a campaign's fields make it."""
    if texts["tier"] in DEALS:
        return DEALS[texts["tier"]]
    is_open = (
        texts["pricing.model"] in ("cpc", "cpa", "cps") or texts["budget.total"] or texts["budget.daily"]
    )
    return PERFORMANCE if is_open and not texts["goal.impressions"] else BOOKING


def sections(deal: Deal, texts: Mapping[str, str]) -> dict[str, list[Field]]:
    """Every field is in one of them, so no value is out of reach. A new key is under "target" or "more"."""
    placed = _PLACED | {"deal": deal.keys}
    fields, model = dict(_BY_NAME), _BY_NAME["pricing.model"]
    if deal.models:
        offered = (*deal.models, texts[model.name], "")
        fields[model.name] = replace(
            model, options={m: model.options[m] for m in offered if m in model.options}
        )
    found = {name: [fields.pop(key) for key in keys] for name, keys in placed.items()}
    for name, prefix in (("exclude", "target.exclude."), ("target", "target."), ("more", "")):
        found[name] = [fields.pop(k) for k in list(fields) if k.startswith(prefix) and k not in _NOT_TYPED]
    return found
