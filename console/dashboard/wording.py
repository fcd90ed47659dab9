"""Figures, times and terms as people read them. These are the templates' filters."""

import re
from collections.abc import Callable
from datetime import datetime
from urllib.parse import unquote
from zoneinfo import ZoneInfo

from markupsafe import Markup, escape

from console.cli.output import counted, shown
from core.campaigns.rules import Pricing
from core.campaigns.terms import PriceModel
from core.experiments.lift import Lift

NOTHING = "–"

_PRICED_PER = {"cpm": "thousand", "cpi": "impression", "cpc": "click", "cpa": "order"}
_ABBREVIATIONS = {"ctr": "CTR", "cpc": "CPC", "cpa": "CPA", "ecpm": "eCPM", "urls": "URLs"}
_ON_SCREEN = {
    r"with --column 'HEADING=KEY'": "under Columns, below",
    r"Run: smarttarget agent resume \w+$": "Resume it on the Agents page.",
    r"Run: smarttarget rules resume .+$": "Resume it on its page.",
    r"Run: smarttarget rules history$": "Rule history lists the versions.",
    r"Run: smarttarget (token|link) list$": "It may have been revoked already.",
    r"Run: smarttarget plan$": "The Plan page lists them all.",
    r"(later|earlier) `end`": r"\1 last day",
    r"its `priority`": "its priority",
    r"Consider `tier: sponsorship`": "Consider making it a sponsorship",
    r"its `target\.exclude\.urls`": "the addresses that it excludes",
    r"its `target\.urls`": "the addresses that it targets",
    r"its `target\.exclude\.(\w+)`": r"the \1 that it excludes",
    r"its `target\.(\w+)`": r"the \1 that it targets",
    r", or run: smarttarget import FILE": ", or import your server's logs.",
    r"add --currency (\w+)": r"choose \1 as the currency",
}
_SIGNALS = {
    "page_meaning": "Page's meaning",
    "page_subject": "Page's subject",
    "page_words": "Shared words",
    "reading": "Pages read",
    "topic": "This visit's topic",
    "search_meaning": "Search's meaning",
    "pattern": "Visiting pattern",
    "clicked": "Clicked before",
    "ad": "Its clicks overall",
    "ad_by_subject": "Its clicks on the subject",
}


def figure(value: float | None) -> str:
    return NOTHING if value is None else f"{value:,.0f}"


def money(value: float | None) -> str:
    """A small sum keeps enough decimals not to read as nothing."""
    if value is None:
        return NOTHING
    return f"{value:.6f}".rstrip("0") if 1e-6 <= abs(value) < 0.01 else f"{value:,.2f}"


def percent(value: float | None, decimals: int = 2) -> str:
    return NOTHING if value is None else f"{value:,.{decimals}%}"


def lift(found: Lift) -> str:
    return f"{found.estimate:+.1%} ({found.low:+.1%} to {found.high:+.1%})"


def moment(at: float, zone: ZoneInfo) -> str:
    time = datetime.fromtimestamp(at, zone)
    return f"{time.day} {time:%b %Y, %H:%M}"


def words(key: str) -> str:
    text = key.removesuffix("_at").replace("_", " ")
    return _ABBREVIATIONS.get(key) or text[:1].upper() + text[1:]


def on_screen(text: str) -> str:
    """Advice that names a command or a flag, turned to the page that does the same."""
    for command, advice in _ON_SCREEN.items():
        text = re.sub(command, advice, text)
    return text


def coded(text: str) -> Markup:
    """Messages put the rules' keys between backticks."""
    return Markup(re.sub(r"`([a-z_.:* ]+)`", r"<code>\1</code>", str(escape(on_screen(text)))))


def signal(name: str) -> str:
    return _SIGNALS.get(name) or words(name)


def plural(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def price(pricing: Pricing | None) -> str:
    if pricing is None:
        return "Free"
    if pricing.model is PriceModel.CPS:
        return f"{(100 * pricing.price).normalize():f}% of sales"
    decimals = max(2, len(f"{pricing.price.normalize():f}".partition(".")[2]))
    if pricing.model is PriceModel.FLAT:
        return f"{pricing.price:,.{decimals}f} flat"
    return f"{pricing.price:,.{decimals}f} per {_PRICED_PER.get(pricing.model.value) or pricing.per or 'day'}"


def address(url: str) -> str:
    """A page's address, without what all of a site's pages share."""
    host, _, path = url.partition("://")[2].partition("/")
    return unquote(f"/{path}") if path else host


def fact(value: object, name: str, zone: ZoneInfo) -> str:
    """One of an agent's facts."""
    return (
        moment(value, zone) if name.endswith("_at") and isinstance(value, int | float) else shown(value, name)
    )


FILTERS: dict[str, Callable[..., str]] = {
    each.__name__: each
    for each in (
        figure,
        money,
        percent,
        lift,
        moment,
        words,
        on_screen,
        coded,
        signal,
        plural,
        counted,
        price,
        address,
        fact,
    )
}
