"""Macros in markup, trackers and landing addresses. docs/guides/agency-tags.md lists them.

Besides our own, they are those of Google Ad Manager, Revive and the IAB, so that a pasted tag works as it is.
"""

import re
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from functools import lru_cache
from urllib.parse import quote

import msgspec

MAX_SIGNAL = 2000  # characters of a consent string, which travels in the ad's links


class Reader(msgspec.Struct, frozen=True, omit_defaults=True):
    """What the browser says of its page and its consent tools. Empty is unknown."""

    gdpr: bool | None = None  # whether it applies
    tcf: str | None = ""
    additional_consent: str | None = ""
    gpp: str | None = ""
    gpp_sections: tuple[int, ...] | None = ()
    us_privacy: str | None = ""
    page: str = ""


class MacroValues(msgspec.Struct, frozen=True, kw_only=True):
    now: float
    random: int  # one for all the macros of a text, so that an agency can pair its link with its image
    click_url: str = ""
    click_id: str = ""
    landing: str = ""  # with its own macros expanded
    campaign: str = ""
    ad: str = ""
    site: str = ""
    placement: str = ""
    size: str = ""
    reader: Reader = Reader()


_Fill = Callable[[MacroValues], str]


def _escaped(fill: _Fill) -> _Fill:
    return lambda values: quote(fill(values), safe="", errors="replace")


def _signal(text: str | None) -> str:
    """A consent string is passed on whole or not at all."""
    return text if text and len(text) <= MAX_SIGNAL and re.fullmatch(r"[\w.~-]+", text, re.ASCII) else ""


def _page(values: MacroValues) -> str:
    """With nothing that ends an attribute or a string, even when a tag unescapes it once."""
    return quote(values.reader.page, safe=":/?&=%+,@", errors="replace")


def _moment(values: MacroValues) -> str:
    return datetime.fromtimestamp(values.now, UTC).isoformat(timespec="milliseconds")


def _table(*rows: tuple[str, _Fill]) -> dict[str, _Fill]:
    return {name: fill for names, fill in rows for name in names.split()}


# An `n` stands for a vendor's number.
_OF_READER = _table(
    ("{{gdpr}} ${GDPR}", lambda v: "" if v.reader.gdpr is None else str(int(v.reader.gdpr))),
    ("{{gdpr_consent}} ${GDPR_CONSENT_n} ${GDPR_CONSENT} [GDPRCONSENT]", lambda v: _signal(v.reader.tcf)),
    ("${ADDTL_CONSENT}", lambda v: _signal(v.reader.additional_consent)),
    ("{{gpp}} ${GPP_STRING_n} ${GPP_STRING} [GPPSTRING]", lambda v: _signal(v.reader.gpp)),
    ("{{gpp_sid}} ${GPP_SID} [GPPSECTIONID]", lambda v: ",".join(map(str, v.reader.gpp_sections or ()))),
    ("{{us_privacy}} ${US_PRIVACY} [US_PRIVACY]", lambda v: _signal(v.reader.us_privacy)),
)
_OF_PAGE = _table(
    ("{{page_url}} %%PATTERN:url%% %%REFERRER_URL_ESC%% {pageurl} [PAGEURL]", _escaped(_page)),
    ("%%REFERRER_URL_UNESC%%", _page),
    ("%%REFERRER_URL_ESC_ESC%%", _escaped(_escaped(_page))),
)
_MACROS = _table(
    ("{{click_url}} %%CLICK_URL_UNESC%% {clickurl} INSERT_CLICKURL_HERE ${CLICK_URL}", lambda v: v.click_url),
    (
        "{{click_url_esc}} %%CLICK_URL_ESC%% {clickurl_enc} INSERT_ENCODED_CLICKURL_HERE ${CLICK_URL_ENC}",
        _escaped(lambda v: v.click_url),
    ),
    ("%%CLICK_URL_ESC_ESC%%", _escaped(_escaped(lambda v: v.click_url))),
    ("{{url}} %%DEST_URL%% %%DEST_URL_UNESC%%", lambda v: v.landing),
    ("{{url_esc}} %%DEST_URL_ESC%%", _escaped(lambda v: v.landing)),
    ("%%DEST_URL_ESC_ESC%%", _escaped(_escaped(lambda v: v.landing))),
    ("{{click_id}}", lambda v: v.click_id),
    (
        "{{random}} %%CACHEBUSTER%% {random} INSERT_RANDOM_NUMBER_HERE ${CACHEBUSTER} "
        "[CACHEBUSTING] [CACHEBUSTER] [cachebuster] [RANDOM] [random]",
        lambda v: str(10**7 + v.random % (9 * 10**7)),  # VAST asks for eight digits
    ),
    ("{{timestamp}} {timestamp}", lambda v: str(int(v.now))),
    ("[timestamp]", lambda v: str(int(v.now * 1000))),  # agencies' tags bust caches with it
    ("[TIMESTAMP]", _escaped(_moment)),
    ("{{campaign}} %eaid! {campaignid}", _escaped(lambda v: v.campaign)),
    ("{{ad}} %ecid! {bannerid}", _escaped(lambda v: v.ad)),
    ("{{placement}} %%ADUNIT%% {zoneid}", _escaped(lambda v: v.placement)),
    ("{{site}} %%SITE%% [DOMAIN]", _escaped(lambda v: v.site.partition("/")[0])),
    ("{{width}} %%WIDTH%% {width}", lambda v: v.size.partition("x")[0]),
    ("{{height}} %%HEIGHT%% {height}", lambda v: v.size.partition("x")[2]),
    ("%%TARGET_WINDOW%% {target}", lambda v: "_blank"),
    # These go before an image's address, to count the impression. The tag does that.
    ("%%VIEW_URL_UNESC%% %%VIEW_URL_ESC%%", lambda v: ""),
) | (_OF_READER | _OF_PAGE)

_CANDIDATE = re.compile(
    r"""
      (?P<sure> %%[A-Za-z][A-Za-z_]{2,40}(?::[\w.:-]{1,80})?%% | \{\{\ ?[A-Za-z_]{2,40}\ ?\}\} | %e[a-z]{2,6}!
              | INSERT_[A-Z_]{3,40}_HERE | (?<!\$)\{clickurl(?:_enc)?\} )
    | (?P<dollar> \$\{[A-Z][A-Z0-9_]{2,40}\} )
    | (?<!\$)\{[A-Za-z_]{3,40}(?::\d{1,2})?\} | \[[A-Za-z_]{3,40}\]
    """,
    re.VERBOSE,
)
_VENDOR = re.compile(r"(?<=CONSENT_|_STRING_)(?:\d+|X+)(?=\})")
_BOUNDARY = re.compile(r"""[\s"'`<>()]""")
_QUERY = re.compile(r"[?&/]|\w+=|\Z")  # how a quoted part of an address begins
_DECLARED = re.compile(r"\b(?:const|let|var)\s+(\w+)")
_LOOK_BACK = 2000


def _is_in_address(text: str, start: int) -> bool:
    """`{target}` and `[random]` are ordinary JavaScript too, but not within an address or alone in quotes."""
    backwards = text[max(0, start - _LOOK_BACK) : start][::-1]
    boundary = _BOUNDARY.search(backwards)
    run = backwards[: boundary.start() if boundary else None][::-1]
    is_quoted = boundary is not None and boundary[0] in "'\""
    return "//" in run or run.startswith(("mailto:", "tel:")) or bool(is_quoted and _QUERY.match(run))


def _found(text: str) -> Iterator[tuple[re.Match[str], str]]:
    """What looks like a macro, with its name in the table."""
    for match in _CANDIDATE.finditer(text):
        name = _VENDOR.sub("n", match[0].replace(" ", ""))
        if match["sure"] or (match["dollar"] and name in _MACROS) or _is_in_address(text, match.start()):
            yield match, name


@lru_cache(maxsize=4096)
def _places(text: str) -> tuple[tuple[int, int, str], ...]:
    return tuple((*match.span(), name) for match, name in _found(text) if name in _MACROS)


def expand(text: str, values: MacroValues, *, for_player: bool = False) -> str:
    """In one pass, so that no value is read as a macro. A video player fills VAST's `[MACROS]` itself."""
    parts: list[str] = []
    done = 0
    for start, end, name in _places(text):
        if not (for_player and name in ("[TIMESTAMP]", "[CACHEBUSTING]")):
            parts += text[done:start], _MACROS[name](values)
            done = end
    return "".join(parts) + text[done:]


def names_in(text: str) -> set[str]:
    return {name for *_, name in _places(text)}


@lru_cache(maxsize=4096)
def asks_of_reader(url: str, markup: str | None) -> bool:
    return not (names_in(url) | names_in(markup or "")).isdisjoint(_OF_READER | _OF_PAGE)


def needed(reader: Reader, page: str, *texts: str) -> Reader | None:
    """As much of the reader as these texts ask for."""
    names = {name for text in texts for *_, name in _places(text)}
    page = "" if names.isdisjoint(_OF_PAGE) else page
    if names.isdisjoint(_OF_READER):
        return Reader(page=page) if page else None
    tcf, additional, gpp, us = map(
        _signal, (reader.tcf, reader.additional_consent, reader.gpp, reader.us_privacy)
    )
    sections = tuple(number for number in (reader.gpp_sections or ())[:30] if -1 <= number < 1000)
    return Reader(reader.gdpr, tcf, additional, gpp, sections, us, page)


def without_macros(address: str) -> str:
    """A landing address as the crawler asks for it."""
    for start, end, _ in reversed(_places(address)):
        address = address[:start] + address[end:]
    return address


@lru_cache(maxsize=4096)
def unknown(text: str, *, for_player: bool = False) -> tuple[str, ...]:
    """The macros that would go out as they are."""
    names, variables = [], set(_DECLARED.findall(text))
    for match, name in _found(text):
        if name in _MACROS or (for_player and name.startswith("[") and name.isupper()):
            continue
        before, word = text[match.start() - 1], name.strip("${}[]")
        stands_out = before == "=" or (before in "\"'/" and (word.isupper() or "click" in word.lower()))
        if match["sure"] or (stands_out and word not in variables):
            names.append(match[0])
    return tuple(dict.fromkeys(names))
