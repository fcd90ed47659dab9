"""The campaign form's fields. They come from the rules' own records, so every key has one."""

import csv
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal

import msgspec
from msgspec import inspect

from console.dashboard.wording import words
from core.campaigns.dimensions import DIMENSIONS
from core.campaigns.rules import Ad, Arm, Campaign, Experiment, RankingPolicy
from core.campaigns.trackers import Addresses

Control = Literal["text", "number", "date", "lines", "select", "tick", "ticks", "list", "pairs", "addresses"]

_LONG_TEXT = 2000
_GROUPED = re.compile(r"[1-9]\d{0,2}(,\d{3})+(\.\d+)?")
_DECIMAL_COMMA = re.compile(r"\d+,\d+")
_CAP_HINT = "Impressions for each reader. Without consent, it holds on each machine that serves ads"
_LONG_CAP_HINT = "It holds in full only for readers who consent. For the others, it holds within a day"
_TRACKER_HINT = "One address on each line. They are called only for readers who consent"

# A label, a hint and an example. A key that isn't here is labelled by its name.
_ABOUT = {
    "id": ("Id", "Stands for it in reports. If blank, it is made for you", ""),
    "name": ("Name", "", "Spring sale"),
    "advertiser": ("Advertiser", "Pick one, or type a new name", ""),
    "notes": ("Notes", "Advertisers never see them", ""),
    "renewal_of": ("Renewal of", "The id of the campaign that it follows", ""),
    "make_good_for": ("Make-good for", "The id of the booking whose shortfall it settles", ""),
    "reference": ("Reference", "The purchase order's number", "PO 4711"),
    "tier": (
        "Tier",
        "Sponsorships go first, and house ads fill the gaps. Only standard guarantees a goal",
        "",
    ),
    "share": ("Share of voice", "A sponsorship's share of the page views that it targets, from 0 to 1", "1"),
    "priority": (
        "Priority",
        "Decides between bookings when there is too little for all. For others, it multiplies the bid",
        "1",
    ),
    "category": ("Special category", "Such ads are ranked by the page alone", ""),
    "track_conversions": ("Track conversions", "Adds click_id to the landing URL", ""),
    "pricing.model": ("Pricing", "", ""),
    "pricing.price": ("Price", "", ""),
    "pricing.per": ("Period", "For a price by time. Blank is a day", ""),
    "budget.total": ("Total budget", "", ""),
    "budget.daily": ("Daily budget", "", ""),
    "goal.impressions": ("Impression goal", "Guaranteed by the last day", "250,000"),
    "goal.clicks": ("Click goal", "", ""),
    "start": ("First day", "Blank is as soon as it is live", ""),
    "end": ("Last day", "", ""),
    "pacing": (
        "Pacing",
        "With a last day, even by default: a goal or a budget is spread over the best page views",
        "",
    ),
    "optimise": ("Optimise for", "Which page views a booking is given", ""),
    "roadblock": ("Roadblock", "It takes all the slots of a page view that its ads fit, or none", ""),
    "separation": (
        "Separation",
        "Two advertisers with a label in common never share a page view",
        "cars, banks",
    ),
    "caps.per_session": ("Cap per session", _CAP_HINT, ""),
    "caps.per_day": ("Cap per day", _CAP_HINT, ""),
    "caps.per_week": ("Cap per week", f"Impressions for each reader in any 7 days. {_LONG_CAP_HINT}", ""),
    "caps.total": ("Cap in total", f"Impressions for each reader in all. {_LONG_CAP_HINT}", ""),
    **{key: (key.capitalize(), "", dimension.example) for key, dimension in DIMENSIONS.items()},
    "urls": ("Sections and URLs", "", DIMENSIONS["urls"].example),
    "topics": ("Topics", "By number, or by a word", DIMENSIONS["topics"].example),
    "values": ("Key-values", "One key on each line", "plan = free, trial"),
    "hours": ("Hours", "", "08:00-18:00"),
    "days": ("Days", "", "sat, sun"),
    "timezone": ("Time zone", "", "Europe/Vienna"),
    "gender": ("Gender", "Predicted, for consenting visitors", "female"),
    "age": ("Age", "Predicted, in the panel's bands", "18-34"),
    "attributes": ("Other attributes", "Of the panel, one on each line", "income = high"),
    "min_probability": ("Least probability", "How sure a prediction must be", "0.6"),
    "url": ("Landing page", "", "https://shop.example/offer"),
    "image": ("Image", "An uploaded image's name, or a web address", ""),
    "html": ("HTML", "In place of an image: an agency's tag as it came, or your own markup", ""),
    "trackers.impression": ("Impression trackers", _TRACKER_HINT, ""),
    "trackers.click": ("Click trackers", _TRACKER_HINT, ""),
    "trackers.start": ("Trackers at the start", "", ""),
    "trackers.first_quartile": ("Trackers at 25%", "", ""),
    "trackers.midpoint": ("Trackers at 50%", "", ""),
    "trackers.third_quartile": ("Trackers at 75%", "", ""),
    "trackers.complete": ("Trackers at the end", "", ""),
    "click_hosts": ("Click hosts", "Where the agency's tag may send a click, beside the hosts it names", ""),
    "bundle": ("HTML5 zip", "An uploaded zip's name", ""),
    "video": ("Video", "An uploaded video's name. It plays only in video slots", ""),
    "audio": ("Audio", "An uploaded audio file's name. It plays only in audio slots", ""),
    "size": ("Size", "Fits only slots of this size. An uploaded image has its own", "300x250"),
}

_ABOUT_AD = _ABOUT | {
    "weight": ("Weight", "Its share beside the other ads. If none has a weight, the better ad wins", ""),
    "start": ("Ad's first day", "Blank follows the campaign", ""),
    "end": ("Ad's last day", "Blank follows the campaign", ""),
    "paused": ("Pause this ad", "The campaign's other ads go on", ""),
}

_ABOUT_POLICY = {
    "id": ("Id", "Names it in the results", ""),
    "metric": ("Decided by", "", ""),
    "policy": ("Policy", "", ""),
    "horizon": ("Horizon", "For the paper's policy: which of a reader's interests count", ""),
    "exploration": ("Exploration", "For the learned policy: the share of slots for trials", "0.02"),
    "click_value": ("Value of a click", "What a click on a booking is worth to you, beside revenue", "0.10"),
    "share": ("Share of readers", "From 0 to 1. Blank ones divide what is left", ""),
    **{
        f"{signal}_weight": (f"{signal.title()} weight", "For the paper's policy", "")
        for signal in ("topic", "search", "pattern")
    },
}

_OPTIONS = {
    "learned": "Learned from clicks",
    "paper": "The paper's formula",
    "contextual": "By the page alone",
    "rotation": "Plain rotation",
    "ctr": "Click rate",
    "ecpm": "Revenue per thousand",
    "flat": "Flat fee",
    "cpm": "Per thousand (CPM)",
    "cpi": "Per impression (CPI)",
    "cpc": "Per click (CPC)",
    "cpa": "Per order (CPA)",
    "cps": "Share of sales (5% is 0.05)",
    "cpt": "By time (CPT)",
    "asap": "As soon as possible",
    "none": "Nothing: an even spread",
}


_BLANKS = {"pricing.model": "Free"}


def _listed(items: list[str]) -> str:
    def quoted(item: str) -> str:
        return '"' + item.replace('"', '""') + '"' if {",", '"'} & set(item) else item

    return ", ".join(map(quoted, items))


def _read_list(text: str) -> list[str]:
    try:
        rows = list(csv.reader(text.splitlines(), skipinitialspace=True))
    except csv.Error:
        return [text]  # too long to be an item, as Agent R will say
    return [item.strip() for row in rows for item in row if item.strip()]


def _read_pairs(text: str) -> dict[str, list[str]]:
    pairs: dict[str, list[str]] = {}
    for key, _, items in (line.partition("=") for line in text.splitlines() if line.strip()):
        pairs.setdefault(key.strip(), []).extend(_read_list(items) or [""])  # which is refused as empty
    return pairs


@dataclass(frozen=True)
class Field:
    path: tuple[str, ...]
    control: Control
    options: Mapping[str, str]  # values, and their labels
    label: str
    hint: str
    example: str

    @property
    def name(self) -> str:
        return ".".join(self.path)

    @property
    def full_label(self) -> str:
        """For use away from its section, since targeting and exclusions have the same labels."""
        return f"{self.label} to exclude" if "exclude" in self.path else self.label

    @staticmethod
    def spelt(item: str) -> str:
        """As it stands in a list's text."""
        return _listed([item])

    def _ungrouped(self, number: str) -> str:
        """A price of 1,250 may mean 1.25, so it stays to be refused."""
        is_in_doubt = self.path[-1] in ("price", "floor") and _DECIMAL_COMMA.fullmatch(number)
        return number if is_in_doubt else ungrouped(number)

    def shown(self, record: Mapping[str, Any]) -> str:
        """The text that a browser sends back if nobody touches the field."""
        value: Any = record
        for key in self.path:
            if (value := value.get(key)) is None:
                return ""
        match self.control:
            case "pairs":
                return "\n".join(f"{key} = {_one_line(_listed(items))}" for key, items in value.items())
            case "lines":
                return unix_lines(value)
            case "addresses":
                return "\n".join(value)
            case "list":
                return _one_line(_listed(value))
            case "ticks":
                return ", ".join(option for option in self.options if option in value)
            case "tick":
                return "true" if value else ""
        return _one_line(str(value))

    def write(self, text: str, record: dict[str, Any]) -> None:
        """Put the field's text into a record as a rules file would have it. Blank takes the key out."""
        value: object = text if self.control == "lines" else text.strip()
        if self.control in ("list", "ticks"):
            value = _read_list(text)
        elif self.control == "addresses":
            value = [line.strip() for line in text.splitlines() if line.strip()]
        elif self.control == "pairs":
            value = _read_pairs(text)
        elif self.control == "number":
            value = self._ungrouped(text.strip())
        _put(record, self.path, value)


def ungrouped(number: str) -> str:
    """50,000 is read as we print it."""
    return number.replace(",", "") if _GROUPED.fullmatch(number) else number


def unix_lines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n").replace("\0", "\ufffd")


def _one_line(text: str) -> str:
    return unix_lines(text).replace("\n", " ")


def _put(record: dict[str, Any], path: tuple[str, ...], value: object) -> None:
    key, rest = path[0], path[1:]
    if rest:
        _put(record.setdefault(key, {}), rest, value)
    else:
        record[key] = value
    if not record[key]:
        del record[key]


def _bare(kind: inspect.Type) -> inspect.Type:
    if isinstance(kind, inspect.UnionType):
        return _bare(kind.types[0])  # the other is None
    return _bare(kind.type) if isinstance(kind, inspect.Metadata) else kind


def _choices(kind: inspect.Type) -> list[str]:
    if isinstance(kind, inspect.EnumType):
        return [member.value for member in kind.cls]
    return [str(value) for value in kind.values] if isinstance(kind, inspect.LiteralType) else []


def _control(kind: inspect.Type) -> tuple[Control, list[str]]:
    match kind:
        case inspect.VarTupleType() if kind == inspect.type_info(Addresses):
            return "addresses", []
        case inspect.VarTupleType():
            choices = _choices(_bare(kind.item_type))
            return "ticks" if choices else "list", choices
        case inspect.DictType():
            return "pairs", []
        case inspect.BoolType():
            return "tick", []
        case inspect.DateType():
            return "date", []
        case inspect.IntType() | inspect.FloatType() | inspect.DecimalType():
            return "number", []
        case inspect.StrType():
            return "lines" if (kind.max_length or 0) > _LONG_TEXT else "text", []
    return "select", _choices(kind)


def fields_of(
    record: inspect.Type, texts: Mapping[str, tuple[str, str, str]], within: tuple[str, ...] = ()
) -> Iterator[Field]:
    assert isinstance(record, inspect.StructType)
    for each in record.fields:
        kind, path = _bare(each.type), (*within, each.name)
        if isinstance(kind, inspect.StructType):
            yield from fields_of(kind, texts, path)
        elif path not in (("ads",), ("arms",)):
            control, choices = _control(kind)
            options = {choice: _OPTIONS.get(choice, words(choice)) for choice in choices}
            if control == "select":  # a default is left out of the rules, and so is blank here
                default = each.default if each.default is not msgspec.NODEFAULT else None
                options = {"": options.pop(default or "", _BLANKS.get(".".join(path), "–")), **options}
            about = texts.get(".".join(path)) or texts.get(each.name, (words(each.name), "", ""))
            yield Field(path, control, options, *about)


CAMPAIGN = tuple(fields_of(inspect.type_info(Campaign), _ABOUT))
AD = tuple(fields_of(inspect.type_info(Ad), _ABOUT_AD))
POLICY = tuple(fields_of(inspect.type_info(RankingPolicy), _ABOUT_POLICY))
EXPERIMENT = tuple(fields_of(inspect.type_info(Experiment), _ABOUT_POLICY))
ARM = tuple(each for each in fields_of(inspect.type_info(Arm), _ABOUT_POLICY) if each.name != "click_value")


def filled(fields: Iterable[Field], record: Mapping[str, Any]) -> list[tuple[Field, str]]:
    """Those that have a value, with its text."""
    return [(field, text) for field in fields if (text := field.shown(record))]
