"""Hits to page views and ad events. Addresses, user agents and unlisted parameters end here."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, lru_cache
from urllib.parse import unquote_plus

import msgspec
from yarl import URL

from core.common.errors import UserError
from core.common.events import AdEvent, Kind, PageView
from core.common.globs import compile_globs
from core.common.ids import ad_id, page_id, stable_id, visitor_key
from core.common.network import TrustedProxies, is_bot, network_of, without_port
from core.common.settings import Settings
from core.common.urls import MAX_URL_LENGTH, Site, Sites, parse_url
from core.content.sensitive import can_judge_text, is_sensitive_text
from core.content.words import keywords
from core.crawl.readers import Sighting
from core.weblogs.background import is_never_page, is_seldom_page
from core.weblogs.hit import WHOLE_URL, Hit

MAX_SEARCH_LENGTH = 200  # characters that are read of a search

_MAX_CACHED_LENGTH = 256  # of a URL; longer ones seldom repeat, and would make the cache's size unbounded
_CACHED_REQUESTS = 131_072
_PLAIN_PATH = re.compile(r"(?:/[\w~-][\w.~-]*+)*+/?", re.ASCII)  # canonical as it stands
_PAGE_ENDINGS = frozenset(
    (
        "html",
        "htm",
        "xhtml",
        "shtml",
        "php",
        "phtml",
        "asp",
        "aspx",
        "jsp",
        "jspx",
        "jsf",
        "cfm",
        "do",
        "action",
    )
)
_WORDS = re.compile(r"(?:_|\d+-)[\w%(),-]+")  # after the dot in St._Louis or python-3.12-is-out
_DOMAIN = re.compile(r"(?:.*\.[a-z][\w-]*|localhost)\.?(?::\d+)?", re.IGNORECASE)
_SEARCH_ENGINE = re.compile(
    r"https?://(?:[\w-]+\.){0,3}"
    r"(?:baidu|bing|brave|duckduckgo|ecosia|google|kagi|naver|qwant|seznam|so|sogou|startpage|yahoo|yandex)"
    r"(?:\.[a-z]{2,3}){1,2}[/?]"
)


class _Place(msgspec.Struct, frozen=True, gc=False):
    url: str  # canonical
    page: int
    readable: bool
    shown: bool | None = True  # whether it is a page and no script's, going by its name. None: seldom


class _Person(msgspec.Struct, frozen=True, gc=False):
    key: int | None
    visit: int
    consented: bool
    network: str  # empty when nothing tells them from other readers


_DETACHED = _Person(None, 0, consented=True, network="")
_NOWHERE = _Place("", 0, readable=False)
_OUTSIDE = _Place("", 0, readable=False)  # told apart by identity


@dataclass
class EventReader:
    """The events of one piece. Until they are stored, each `visitor` is a key and not yet a surrogate."""

    views: list[PageView] = field(default_factory=list)
    ad_events: list[AdEvent] = field(default_factory=list)
    urls: dict[int, str] = field(default_factory=dict)  # canonical, by page
    sightings: defaultdict[int, list[Sighting]] = field(default_factory=lambda: defaultdict(list))  # by page
    people: list[int] = field(default_factory=list)  # keys, in order of appearance
    ads: set[tuple[str, str]] = field(default_factory=set)  # campaigns and names
    bots: int = 0
    outside: list[int] = field(default_factory=list)  # the places of hits on other hosts' or folders' pages
    background: int = 0
    doubtful: list[PageView] = field(default_factory=list)  # views only if the crawl finds their page


def is_page(path: str) -> bool:
    """Whether a path names something to read, rather than an asset or a script."""
    _, dot, ending = path.rpartition("/")[2].partition(";")[0].rpartition(".")
    readable = not dot or ending.lower() in _PAGE_ENDINGS or bool(_WORDS.fullmatch(ending[:200]))
    return readable and "/cgi-bin/" not in path and "/htbin/" not in path


def _chosen_site(sites: Sites, name: str | None) -> Site | None:
    if name is None or not sites.all:
        return next(iter(sites.all), None)
    authority = Site.parse(name).authority
    site = next((site for site in sites.all if site.authority == authority), None)
    if site is None:
        raise UserError(f"{name} is not one of the sites: {', '.join(site.name for site in sites.all)}")
    return site


class Interpreter:
    """Reads hits as traffic on one site, or on the site that a hit names."""

    def __init__(self, settings: Settings, site: str | None, key: bytes) -> None:
        self._sites = settings.scope()
        self._site = _chosen_site(self._sites, site)
        self._proxies = TrustedProxies(settings.server.trusted_proxies)
        self._search_parameters = frozenset(settings.search_parameters)
        self._uid_consent = settings.logs.uid_consent
        self._is_sensitive_url = compile_globs(settings.privacy.sensitive_urls)
        self._key = key
        self._viewed: dict[bool, dict[tuple[str, str], _Place]] = {False: {}, True: {}}  # by `names_site`
        self._own_origin = lru_cache(maxsize=1024)(self._find_own_origin)
        self._sites_at = lru_cache(maxsize=1024)(self._find_sites_at)

    def names_site(self, hits: Iterable[Hit]) -> bool:
        return any(self._own_origin(host[:_MAX_CACHED_LENGTH]) for host in {hit.host for hit in hits})

    def traffic(
        self,
        hits: Sequence[Hit],
        language: Callable[[], str],
        names_site: bool,
        crawled: Callable[[set[int]], Mapping[int, bool]] = lambda pages: {},
    ) -> EventReader:
        """In a log that names one of the sites, other domains are neighbours. Otherwise: its old names.

        `crawled` says which of some addresses the crawl has found to be pages, and which not to be.
        """
        traffic, viewed = EventReader(), self._viewed[names_site]
        people: dict[tuple[str, ...], _Person | None] = {}
        places = [
            viewed.get((hit.host, hit.target)) or self._remember(hit, names_site)
            if hit.ad is None and hit.status in (200, 304) and hit.method == "GET"
            else _NOWHERE
            for hit in hits
        ]
        found = crawled({place.page for place in places if place.readable})
        referring = cache(lambda: self._referring(hits))
        for number, (hit, place) in enumerate(zip(hits, places, strict=True)):
            if hit.ad is not None:
                if hit.status >= 400:
                    continue
                place = (self._find_place(hit.host, hit.referrer) if hit.referrer else None) or _NOWHERE
            elif not place.readable:
                if place is _OUTSIDE:
                    traffic.outside.append(number)
                continue
            who = (hit.uid, hit.sid, hit.client, hit.forwarded, hit.agent)
            if (person := people.get(who) or people.setdefault(who, self._identify(hit))) is None:
                traffic.bots += 1
                continue
            if hit.ad is None:
                if hit.shown is False or place.shown is False or found.get(place.page) is False:
                    traffic.background += 1
                    continue
                if not (place.shown or hit.shown or place.page in found or place.page in referring()):
                    traffic.doubtful.append(PageView(hit.at, place.page, None, 0, False, True, ""))
                    continue
            if place.readable:
                traffic.urls[place.page] = place.url
                if person.network and place.page not in found:
                    named = person.key if hit.uid or hit.sid else None
                    traffic.sightings[place.page].append(Sighting(hit.at, person.network, named))
            if person.consented and self._is_sensitive_url(place.url):  # the URL may never be stored
                person = _DETACHED
            if hit.ad is not None:
                traffic.ads.add(hit.ad)
                kind = Kind.CLICK if hit.click else Kind.IMPRESSION
                seen = (place.page, person.key, person.visit, person.consented)
                traffic.ad_events.append(AdEvent(kind, hit.at, ad_id(*hit.ad), *seen, imported=True))
            else:
                search = self._search(hit, language) if "?" in hit.target or "?" in hit.referrer else ""
                traffic.views.append(
                    PageView(hit.at, place.page, person.key, person.visit, person.consented, True, search)
                )
        known = (person.key for person in people.values() if person and person.key is not None)
        traffic.people = list(dict.fromkeys(known))
        return traffic

    def _referring(self, hits: Iterable[Hit]) -> set[int]:
        """Pages that other requests came from, as none comes from an API or a feed."""
        sources = {(hit.host, hit.referrer) for hit in hits if hit.referrer}
        own = (
            self._find_place(host, referrer)
            for host, referrer in sources
            if (whole := WHOLE_URL.fullmatch(referrer))
            and is_seldom_page(whole[2].partition("?")[0])
            and self._own_origin(whole[1][:_MAX_CACHED_LENGTH])
        )
        return {place.page for place in own if place}

    def client(self, hit: Hit) -> str:
        """The visitor's address or host name; empty when the log has none."""
        if not hit.forwarded and ":" not in hit.client and "," not in hit.client:
            return hit.client
        listed = (hop.strip() for hop in f"{hit.forwarded},{hit.client}".lower().split(","))
        hops = [hop for hop in listed if hop not in ("", "-", "unknown", "unix:")]
        return self._proxies.client(hops) if hops else ""

    def _identify(self, hit: Hit) -> _Person | None:
        """None for a bot."""
        if is_bot(hit.agent):
            return None
        visit = stable_id("session", hit.sid, key=self._key) if hit.sid else 0
        client = self.client(hit)
        network = network_of(client)
        if hit.uid:
            return _Person(visitor_key(self._key, hit.uid), visit, self._uid_consent, network or hit.uid)
        if hit.sid:
            return _Person(stable_id("visitor of session", hit.sid, key=self._key), visit, False, network)
        return _Person(
            stable_id("client", client, hit.agent, key=self._key) if client else None, 0, False, network
        )

    def _remember(self, hit: Hit, names_site: bool) -> _Place:
        place, viewed = self._find_viewed(hit.host, hit.target, names_site), self._viewed[names_site]
        if len(viewed) >= _CACHED_REQUESTS:
            viewed.clear()  # the popular ones are soon back, and keeping an order would cost every line
        if len(hit.host) + len(hit.target) <= _MAX_CACHED_LENGTH:
            viewed[hit.host, hit.target] = place
        return place

    def _find_viewed(self, host: str, target: str, names_site: bool) -> _Place:
        """An asset is nowhere, and a neighbour's page is outside."""
        if target[0] == "/" and not is_page(target.partition("?")[0]):
            return _NOWHERE
        if names_site:
            whole = WHOLE_URL.fullmatch(target)
            named = (whole[1] if whole else host)[:_MAX_CACHED_LENGTH]
            if not self._own_origin(named) and _DOMAIN.fullmatch(named):
                return _OUTSIDE
        return self._find_place(host, target) or _OUTSIDE

    def _find_place(self, host: str, target: str) -> _Place | None:
        """None outside the site's folder."""
        if whole := WHOLE_URL.fullmatch(target):
            host, target = whole.groups()
        usual = self._site.origin if self._site else "http://site.invalid"
        origin = self._own_origin(host[:_MAX_CACHED_LENGTH]) or usual
        path = target if target.startswith("/") else f"/{target}"
        if self._site and _PLAIN_PATH.fullmatch(path):  # parsing it would cost more than all else in its line
            canonical = None
            for site in self._sites_at(origin):
                if f"{path}/".startswith(f"{site.folder}/"):
                    canonical = site.origin + path
                    break
        elif url := parse_url(origin + path):
            found = self._sites.locate(url)
            canonical = found[1] if found else None if self._site else self._sites.local_part(url)
            path = url.path
        else:
            return None
        if canonical is None or len(canonical) > MAX_URL_LENGTH:
            return None
        shown = False if is_never_page(target) else None if is_seldom_page(path) else True
        return _Place(canonical, page_id(canonical), is_page(path), shown)

    def _find_sites_at(self, origin: str) -> list[Site]:
        """Deepest first."""
        authority = Site.parse(origin).authority
        return sorted((s for s in self._sites.all if s.authority == authority), key=lambda s: -len(s.folder))

    def _find_own_origin(self, host: str) -> str | None:
        """A server logs the port that it listens on, which behind a proxy is not the site's."""
        for authority in (host, without_port(host)) if host else ():
            url: URL | None = parse_url(f"http://{authority}")
            if url and self._sites.hosts(url):
                return str(url.origin())
        return None

    def _search(self, hit: Hit, language: Callable[[], str]) -> str:
        text = self._searched(hit.target)
        if not text and _SEARCH_ENGINE.match(hit.referrer):
            text = self._searched(hit.referrer)
        if not text or is_sensitive_text(text, language()) or not can_judge_text(text, language()):
            return ""
        return " ".join(keywords(text, language()))

    def _searched(self, url: str) -> str:
        for pair in url.partition("#")[0].partition("?")[2].split("&"):
            name, _, value = pair.partition("=")
            if value and name in self._search_parameters:
                return unquote_plus(value)[:MAX_SEARCH_LENGTH]
        return ""
