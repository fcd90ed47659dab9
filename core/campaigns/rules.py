"""The rules file, as typed records that check themselves."""

from collections.abc import Callable, Iterable
from datetime import date
from decimal import Decimal
from typing import Annotated, Literal
from zoneinfo import ZoneInfo

import msgspec
from msgspec import Meta

from core.audience.attributes import AGE, BANDS, GENDER, GENDERS
from core.audience.forbidden import check_attribute
from core.campaigns.advertisers import Advertiser
from core.campaigns.dimensions import Criteria
from core.campaigns.media_names import UPLOADED
from core.campaigns.placements import Placement
from core.campaigns.records import (
    HOST,
    SIZE,
    Name,
    Record,
    Url,
    check_dates,
    check_money,
    check_unique,
    require,
)
from core.campaigns.schedule import Schedule, parse_hours, parse_weekday, parse_zone
from core.campaigns.terms import DEFAULT_CURRENCY, BillingTerms, PriceModel
from core.campaigns.trackers import Trackers, is_landing, is_link
from core.common.columns import column_name
from core.common.errors import UserError
from core.common.forms import Invalid, choices
from core.common.money import millionths
from core.usage.visitor import Horizon

Count = Annotated[int, Meta(ge=1, le=10**12)]
Title = Annotated[str, Meta(min_length=1, max_length=500)]
Text = Annotated[str, Meta(max_length=2000)]
Tier = Literal["sponsorship", "standard", "house"]
Policy = Literal["learned", "paper", "contextual", "rotation"]
Aim = Literal["clicks", "conversions", "viewability", "none"]
Weight = Annotated[float, Meta(ge=0, le=10**6)]

MAX_ARMS = 10
CLICK_VALUE = 0.1
UPLOADED_IMAGE = UPLOADED["image"]


def _parses(field: str, parse: Callable[[str], object], texts: Iterable[str]) -> None:
    for text in texts:
        try:
            parse(text)
        except ValueError as error:
            raise Invalid(field, str(error)) from None


class Pricing(Record, frozen=True):
    model: PriceModel
    price: Decimal
    per: Literal["day", "month"] | None = None

    def __post_init__(self) -> None:
        check_money("price", self.price, 3 if self.model is PriceModel.CPM else 6)
        share = self.model is PriceModel.CPS
        require(not share or self.price <= 1, "price", "for cps it is a share of the sale. Write 5% as 0.05.")
        require(not self.per or self.model is PriceModel.CPT, "per", "it is only for cpt. Remove it.")


class Budget(Record, frozen=True):
    total: Decimal | None = None
    daily: Decimal | None = None

    def __post_init__(self) -> None:
        check_money("total", self.total)
        check_money("daily", self.daily)


class Goal(Record, frozen=True):
    impressions: Count | None = None
    clicks: Count | None = None


class Caps(Record, frozen=True):
    per_session: Count | None = None
    per_day: Count | None = None
    per_week: Count | None = None
    total: Count | None = None


class Target(Criteria, frozen=True):
    hours: tuple[str, ...] = ()
    days: tuple[str, ...] = ()
    timezone: str | None = None
    gender: tuple[Name, ...] = ()
    age: tuple[Name, ...] = ()
    attributes: dict[str, tuple[Name, ...]] = {}  # the operator's own, from the panel
    min_probability: Annotated[float, Meta(ge=0.05, le=1)] = 0.6
    exclude: Criteria = msgspec.field(default_factory=Criteria)

    def __post_init__(self) -> None:
        Criteria.__post_init__(self)
        _parses("hours", parse_hours, self.hours)
        _parses("days", parse_weekday, self.days)
        _parses("timezone", parse_zone, [] if self.timezone is None else [self.timezone])
        for field, known in ((GENDER, GENDERS), (AGE, BANDS[1:])):
            for value in getattr(self, field):
                require(value.lower() != BANDS[0], field, "under-18s can't be targeted.")
                require(value.lower() in known, field, f"{value!r} is not known. {choices(value, known)}")
        for name, values in self.attributes.items():
            require(column_name(name) not in (GENDER, AGE), "attributes", f"move {name} up, under `target`.")
            try:
                check_attribute(column_name(name), values)
            except UserError as error:
                raise Invalid("attributes", str(error)) from None

    @property
    def audience(self) -> dict[str, frozenset[str]]:
        """The classes that are wanted of each demographic attribute."""
        wanted = {GENDER: self.gender, AGE: self.age} | self.attributes
        return {column_name(name): frozenset(map(str.lower, some)) for name, some in wanted.items() if some}


class Ad(Record, frozen=True):
    id: Name
    title: Title
    url: Url
    text: Text = ""
    keywords: tuple[Name, ...] = ()
    image: Url | None = None
    html: Annotated[str, Meta(max_length=200_000)] | None = None
    bundle: Name | None = None  # an uploaded HTML5 zip
    video: Name | None = None
    audio: Name | None = None
    size: str | None = None
    trackers: Trackers = Trackers()
    click_hosts: Annotated[tuple[Name, ...], Meta(max_length=20)] = ()  # that a click may be chained to
    weight: Annotated[float, Meta(gt=0, le=10**6)] | None = None  # beside the campaign's other ads
    start: date | None = None
    end: date | None = None
    paused: bool = False

    def __post_init__(self) -> None:
        require(is_landing(self.url), "url", "it is not a web address. Write it like https://shop.example/a")
        for host in self.click_hosts:
            require(HOST.fullmatch(host), "click_hosts", f"{host!r} is not a host. Write it like ad.example")
        require(
            self.image is None or UPLOADED_IMAGE.fullmatch(self.image) or is_link(self.image),
            "image",
            "give a web address, or the name that `smarttarget media add FILE` prints.",
        )
        shown = [key for key in ("image", "html", "bundle", "video", "audio") if getattr(self, key)]
        if len(shown) > 1:
            raise Invalid(shown[1], f"an ad has one of {' and '.join(shown)}. Remove one.")
        for key in ("bundle", "video", "audio"):
            if (name := getattr(self, key)) and not UPLOADED[key].fullmatch(name):
                kind = next((kind for kind, names in UPLOADED.items() if names.fullmatch(name)), None)
                advice = "give the name that `smarttarget media add FILE` prints."
                raise Invalid(key, f"this file goes under `{kind}`." if kind else advice)
        require(self.size is None or SIZE.fullmatch(self.size), "size", "write it like 300x250.")
        require(self.size or not self.html, "html", "an HTML ad needs a `size`, like 300x250.")
        check_dates(self.start, self.end)


class Campaign(Record, frozen=True, kw_only=True):
    id: Name
    name: Name | None = None  # for people; unlike the id, it can change
    advertiser: Name
    reference: Name | None = None  # such as the number of a purchase order
    notes: Annotated[str, Meta(max_length=5000)] = ""  # for the publisher's own team
    draft: bool = False  # it is neither served, planned nor charged, and needs no ads yet
    renewal_of: Name | None = None  # the id of the campaign that it was copied from
    make_good_for: Name | None = None  # the id of the booking whose shortfall it settles
    tier: Tier = "standard"
    share: Annotated[float, Meta(ge=0.0001, le=1)] | None = None
    priority: Annotated[float, Meta(ge=0, le=10**6)] = 1.0
    category: Literal["housing", "employment", "credit"] | None = None
    pricing: Pricing | None = None
    currency: Name | None = None  # Agent R fills it in
    track_conversions: bool = False
    budget: Budget = Budget()
    goal: Goal = Goal()
    start: date | None = None
    end: date | None = None
    pacing: Literal["even", "asap"] | None = None
    optimise: Aim = "clicks"
    roadblock: bool = False
    separation: tuple[Name, ...] = ()
    caps: Caps = Caps()
    target: Target = msgspec.field(default_factory=Target)
    ads: tuple[Ad, ...] = ()

    def __post_init__(self) -> None:
        require(self.ads or self.draft, "ads", "there are none. Add an ad with an id, a title and a url.")
        check_unique("ads", (ad.id for ad in self.ads))
        check_dates(self.start, self.end)
        require(
            not (self.category and self.target.audience),
            "target",
            f"{self.category} campaigns can't use demographics. Remove gender, age and attributes.",
        )
        require(
            not (self.goal.clicks and self.pricing and self.pricing.model is PriceModel.FLAT),
            "goal",
            "a flat fee buys impressions or days. To sell a number of clicks, price it by the click.",
        )
        require(not self.share or self.tier == "sponsorship", "share", "it needs `tier: sponsorship`.")
        require(
            self.pacing != "even" or self.end or self.budget.daily,
            "pacing",
            "even pacing needs an `end` date or a daily budget to spread over.",
        )

    @property
    def paced(self) -> bool:
        return self.pacing == "even" or (self.pacing is None and self.end is not None)

    @property
    def is_booking(self) -> bool:
        """Whether its impressions are guaranteed. Sponsorships go by share, and house ads fill gaps."""
        return bool(self.goal.impressions and self.end and self.tier == "standard")

    @property
    def is_planned(self) -> bool:
        """Whether it is guaranteed, or has something to spread over time. A price by time spreads itself."""
        spends = self.pricing and self.pricing.price and not self.terms(self.ads[0]).by_time
        in_all = self.goal.impressions or self.goal.clicks or (spends and self.budget.total is not None)
        is_limited = (self.end and in_all) or (spends and self.budget.daily is not None)
        return self.is_booking or bool(self.paced and is_limited)

    def schedule(self, default_timezone: str) -> Schedule:
        target = self.target
        hours, weekdays = tuple(map(parse_hours, target.hours)), frozenset(map(parse_weekday, target.days))
        return Schedule(ZoneInfo(target.timezone or default_timezone), self.start, self.end, hours, weekdays)

    def terms(self, ad: Ad) -> BillingTerms:
        model = self.pricing.model if self.pricing else None
        return BillingTerms(
            advertiser=self.advertiser,
            campaign=self.id,
            name=ad.id,
            url=ad.url.strip(),
            model=model,
            price=millionths(self.pricing.price) if self.pricing else 0,
            tracks_conversions=self.track_conversions or model in (PriceModel.CPA, PriceModel.CPS),
            currency=self.currency or DEFAULT_CURRENCY,
            goal=(self.goal.impressions or 0) if model is PriceModel.FLAT else 0,
        )


class RankingPolicy(Record, frozen=True):
    policy: Policy = "learned"
    horizon: Horizon = "long_run"  # for `paper`
    exploration: Annotated[float, Meta(ge=0, le=1)] = 0.02  # for `learned`: the share of slots for trials
    click_value: Weight = CLICK_VALUE  # what a click on a booking is worth to the publisher, beside revenue


class Arm(RankingPolicy, frozen=True, kw_only=True):
    id: Name
    share: Annotated[float, Meta(ge=0.001, le=1)] | None = None
    topic_weight: Weight | None = None  # these three take the place of the settings of the same names
    search_weight: Weight | None = None
    pattern_weight: Weight | None = None

    def __post_init__(self) -> None:
        require(self.click_value == CLICK_VALUE, "click_value", "all arms share it. Move it to `targeting`.")
        for field in self.weights:
            require(self.policy == "paper", field, "it needs `policy: paper`.")

    @property
    def weights(self) -> dict[str, float]:
        names = ("topic_weight", "search_weight", "pattern_weight")
        return {name: weight for name in names if (weight := getattr(self, name)) is not None}


class Experiment(Record, frozen=True):
    """The first arm is the control. With no arms, there is no experiment."""

    id: Name = "experiment"
    metric: Literal["ctr", "ecpm"] = "ctr"  # the one that decides
    arms: tuple[Arm, ...] = ()

    def __post_init__(self) -> None:
        require(len(self.arms) != 1, "arms", "there is only the control. Add an arm to compare with it.")
        require(len(self.arms) <= MAX_ARMS, "arms", f"there are too many. Keep to {MAX_ARMS}.")
        check_unique("arms", (arm.id for arm in self.arms))
        given = sum(arm.share or 0 for arm in self.arms)
        if any(arm.share is None for arm in self.arms):
            require(given < 0.9995, "arms", "the shares leave nothing for the arms that have none.")
        elif self.arms:  # 0.33 may stand for a third
            require(abs(given - 1) < 0.011, "arms", f"the shares add up to {given:g}. Make it 1.")

    @property
    def shares(self) -> list[float]:
        """Arms that name no share divide what is left."""
        given = [arm.share for arm in self.arms if arm.share]
        shares = [arm.share or (1 - sum(given)) / (len(self.arms) - len(given)) for arm in self.arms]
        return [share / sum(shares) for share in shares]


class RulesFile(Record, frozen=True):
    targeting: RankingPolicy | None = None
    experiment: Experiment | None = None
    advertisers: tuple[Advertiser, ...] | None = None
    placements: tuple[Placement, ...] | None = None
    campaigns: tuple[Campaign, ...] | None = None

    def __post_init__(self) -> None:
        check_unique("advertisers", (advertiser.id for advertiser in self.advertisers or ()))
        check_unique("placements", (placement.id.lower() for placement in self.placements or ()))
        check_unique("campaigns", (campaign.id for campaign in self.campaigns or ()))


class Rules(Record, frozen=True):
    """One version of everything that the operator has sent."""

    targeting: RankingPolicy = RankingPolicy()
    experiment: Experiment = Experiment()
    experiment_run: int = 0  # the version that last changed `experiment`; results are kept under it
    currency: str = DEFAULT_CURRENCY  # the setting, as it was when this version was made
    advertisers: tuple[Advertiser, ...] = ()  # a campaign may also name one that isn't listed
    placements: tuple[Placement, ...] = ()  # and so may a slot
    campaigns: tuple[Campaign, ...] = ()
    paused: frozenset[str] = frozenset()
    ended: frozenset[str] = frozenset()  # those of the paused that can never be resumed
    topic_words: dict[str, str] = {}  # what each topic id in a rule stood for, in case that id goes away

    @property
    def live(self) -> tuple[Campaign, ...]:
        """All but the drafts. Serving, planning and billing know only these."""
        return tuple(campaign for campaign in self.campaigns if not campaign.draft)

    def advertiser(self, id: str) -> Advertiser:
        return next((each for each in self.advertisers if each.id == id), None) or Advertiser(id=id)

    def stopped_by(self, id: str) -> Literal["end", "paused"] | None:
        """What the operator has done to keep a campaign from running, if anything."""
        return "end" if id in self.ended else "paused" if id in self.paused else None
