"""Storing what the crawl finds. A page's state and W2's word of it are one transaction."""

import time
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from msgspec.structs import replace

from core.common.ids import page_id
from core.common.settings.crawl import CrawlSettings
from core.common.urls import Sites
from core.crawl.bounds import site_of
from core.crawl.outcome import Content, FetchResult, after, gives_way
from core.crawl.page import CrawlEntry, Source, State
from storage.content import fetches, frontier, pages, sightings
from storage.content.fetches import Fetch
from storage.db.database import Connection, Database
from storage.db.schema import chunked

ROWS_A_COMMIT = 500
UNLINKED_SHARE = 0.2  # of `max_pages`, for held pages that only visitors' requests have named
PAST_LIMIT = "is past the limit of crawl.max_pages"


class PageStore:
    def __init__(self, database: Database, sites: Sites, settings: CrawlSettings) -> None:
        self._database = database
        self._sites = sites
        self._settings = settings
        self.start_urls = {site: sites.page_url(site.start_url) or site.start_url for site in sites.all}

    def discover(self, depths: Mapping[str, int]) -> bool:
        """Note pages that the sites themselves name, and say whether there was room for all."""
        urls = {page_id(url): url for url in depths}
        with self._database.read() as connection:
            known = frontier.vouched_for(connection, urls)
            room = self._room(connection) if len(known) < len(urls) else {}
        starts = self.start_urls.values()
        admitted = {}
        for id, url in urls.items():
            if id not in known and (site := site_of(self._sites, url)) and (room[site] > 0 or url in starts):
                room[site] -= 1
                admitted[id] = pages.new_page(url, Source.SITE, time.time(), site=site, depth=depths[url])
        for ids in chunked(admitted, ROWS_A_COMMIT):
            with self._database.write() as connection:
                heard_of = pages.find(connection, ids)
                pages.save(connection, [_vouch(heard_of.get(id), admitted[id]) for id in ids])
                self._name_bare_paths(connection, [urls[id] for id in ids])
        return len(known) + len(admitted) == len(urls)

    def _name_bare_paths(self, connection: Connection, urls: Iterable[str]) -> None:
        """Views that were imported before there was a site belong to the first site's pages."""
        origin, now = self._sites.all[0].origin, time.time()
        paths = [url.removeprefix(origin) for url in urls if url.startswith(f"{origin}/")]
        viewed = sightings.claim_bare_paths(connection, paths)
        pages.save(connection, [_afresh(pages.new_page(path, Source.LOG, now)) for path in viewed])

    def store(self, outcomes: Sequence[FetchResult]) -> bool:
        """Take in a slice's outcomes, and say whether W2 has news."""
        # Links go in first: after a crash between the two, the page is simply fetched again.
        self._pass_on_hearsay(each for each in outcomes if _is_hearsay(each))
        depths: dict[str, int] = {}
        for outcome in outcomes:
            if not _is_hearsay(outcome):
                depths |= {url: min(depth, depths.get(url, depth)) for url, depth in outcome.links.items()}
        links_kept = self.discover(depths)
        with self._database.write() as connection:
            end = fetches.LOG.end(connection)
            self._record(connection, outcomes, links_kept)
            self._trim(connection, outcomes)
            return fetches.LOG.end(connection) > end

    def _pass_on_hearsay(self, outcomes: Iterable[FetchResult]) -> None:
        now = time.time()
        links = {url: (each.page.source, depth) for each in outcomes for url, depth in each.links.items()}
        for urls in chunked(links, ROWS_A_COMMIT):
            with self._database.write() as connection:
                known = set(pages.urls_of(connection, map(page_id, urls)).values())
                new = [pages.new_page(u, links[u][0], now, depth=links[u][1]) for u in urls if u not in known]
                pages.save(connection, new)
                for source in {page.source for page in new}:
                    pages.trim(connection, source)

    def _room(self, connection: Connection) -> dict[str, int]:
        limit = self._settings.max_pages
        return {site.name: limit - frontier.size_of(connection, site.name) for site in self._sites.all}

    def _record(self, connection: Connection, outcomes: Sequence[FetchResult], links_kept: bool) -> None:
        contents = {each.page.id: each.content for each in outcomes if each.content}
        before = pages.find(connection, (each.page.id for each in outcomes))
        digests = {content.digest for content in contents.values()}
        digests |= {page.digest for page in before.values() if page.digest is not None}
        before |= {page.id: page for page in frontier.with_digests(connection, digests)}
        current, room, now = dict(before), self._room(connection), time.time()
        unnamed = []
        for outcome in outcomes:
            page = current.get(outcome.page.id, outcome.page)
            if page.id not in current and page.tried_at is not None:
                continue  # it gave way to newer URLs while it was being fetched
            if page.source == Source.SUPPLIED != outcome.page.source:
                continue  # it was supplied while it was being fetched
            if outcome.state is None:
                unnamed += [page] if page.landing == outcome.page.landing else []
                continue
            state = outcome.state
            if state == State.HELD and outcome.site and page.site is None and not page.landing:
                room[outcome.site] -= 1
                if room[outcome.site] < 0:
                    state, outcome = State.SKIPPED, replace(outcome, content=None, problem=PAST_LIMIT)
            page = after(page, outcome, state, self._renew_s(page), now)
            if outcome.links and not links_kept:  # a 304 would never bring those links back
                page = replace(page, etag="", last_modified="")
            if outcome.page.source == Source.REQUEST and page.source == Source.SITE:
                page = _afresh(page)  # it was linked to meanwhile, and so its own links are vouched for
            current[page.id] = page
        _merge_copies(current, contents.keys())
        changed = [page for page in current.values() if page != before.get(page.id)]
        pages.save(connection, changed)
        news = (page for page in changed if _as_told(page) != _as_told(before.get(page.id)))
        fetches.append(connection, [_news(page, before.get(page.id), contents) for page in news])
        pages.forget(connection, unnamed)

    def _renew_s(self, page: CrawlEntry) -> float:
        renew_s = self._settings.renew_hours * 3600
        is_start = page.url in self.start_urls.values()
        return min(renew_s, self._settings.survey_minutes * 60) if is_start else renew_s

    def _trim(self, connection: Connection, outcomes: Sequence[FetchResult]) -> None:
        limit = self._settings.max_pages
        if any(each.page.source == Source.REQUEST for each in outcomes):
            keep = int(limit * UNLINKED_SHARE) * len(self._sites.all)
            pages.forget(connection, frontier.surplus(connection, Source.REQUEST, State.HELD, keep))
        if any(each.state == State.GONE for each in outcomes):
            pages.forget(connection, frontier.surplus(connection, Source.SITE, State.GONE, limit))


def _is_hearsay(outcome: FetchResult) -> bool:
    """Whether the outcome's links rest on a URL that anyone could have made up."""
    return outcome.page.source == Source.REQUEST or not outcome.page.host


def _afresh(page: CrawlEntry) -> CrawlEntry:
    return replace(page, due_at=frontier.AT_ONCE, etag="", last_modified="")


def _vouch(known: CrawlEntry | None, linked: CrawlEntry) -> CrawlEntry:
    if known is None:
        return linked
    only_landing = known.state == State.HELD and known.site is None
    page = replace(known, source=Source.SITE, site=None if only_landing else linked.site, depth=linked.depth)
    settled = known.state == State.WAITING or (known.state == State.HELD and known.source != Source.REQUEST)
    return page if settled else _afresh(page)


def _merge_copies(current: dict[int, CrawlEntry], fetched: Iterable[int]) -> None:
    """Make aliases of pages that repeat another's body, and look again at any whose original changed."""
    alike = defaultdict(list)
    for page in current.values():
        if page.state == State.HELD and page.site:
            alike[page.digest].append(page.id)
    for id in fetched:
        for other_id in alike[current[id].digest]:
            page, other = current[id], current[other_id]
            if id != other_id and page.site and page.state == other.state == State.HELD:
                if gives_way(page, other):
                    current[id] = _alias(page, other)
                elif gives_way(other, page):
                    current[other_id] = _alias(other, page)
    for page in current.values():
        original = current.get(page.alias_of) if page.alias_of and page.digest is not None else None
        if original and original.state == State.ALIAS and original.digest == page.digest:
            current[page.id] = replace(page, alias_of=original.alias_of)
        elif original and original.digest != page.digest:
            current[page.id] = _afresh(page)


def _alias(page: CrawlEntry, original: CrawlEntry) -> CrawlEntry:
    site = page.site if page.source == Source.SITE else None
    return replace(page, state=State.ALIAS, alias_of=original.id, site=site)


def _as_told(page: CrawlEntry | None) -> object:
    """All that W2 knows of a page."""
    if page and page.state == State.HELD:
        return page.digest, page.site is not None
    return page.alias_of if page else None


def _news(page: CrawlEntry, old: CrawlEntry | None, contents: Mapping[int, Content]) -> Fetch:
    word = Fetch(page=page.id, url=page.url, on_site=page.site is not None)
    if page.state == State.HELD:
        content = contents[page.id]
        return replace(word, content_type=content.content_type, deflated=content.deflated)
    was_on_site = old is not None and old.site is not None
    return replace(word, on_site=was_on_site or page.state == State.ALIAS, alias_of=page.alias_of)
