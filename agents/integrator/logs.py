"""Importing a log, a piece at a time. A piece's events, fingerprints and totals commit together."""

import time
from collections.abc import Callable, Mapping
from functools import cache, lru_cache, partial
from itertools import compress

import numpy as np
from msgspec import structs

from agents.runtime.calls import ImportChunk
from agents.runtime.messages import News
from core.common.errors import UserError
from core.common.events import AdEvent, PageView
from core.common.settings import Settings
from core.weblogs.combined import as_if_cut
from core.weblogs.events import EventReader, Interpreter
from core.weblogs.fingerprints import Fingerprints
from core.weblogs.hit import Hit
from core.weblogs.pattern import Pattern
from core.weblogs.reader import Reader, Rejected
from core.weblogs.totals import Totals
from core.weblogs.writer import software_line
from storage.campaigns import ad_names
from storage.content import pages, sightings
from storage.db import keys
from storage.db.blobs import Published
from storage.db.database import Connection, Database
from storage.db.schema import chunked
from storage.events import ad_events, doubtful_views, duplicates, imports, misplaced_views, page_views
from storage.models.concepts import CONTENT
from storage.visitors import visitors

MAX_UNREADABLE_LINES = 100_000  # at the start of a file
MAX_UNREADABLE_LIVE_LINES = 100

_MAX_REMEMBERED_PAGES = 200_000
_URLS_A_TRANSACTION = 500
_VISITORS_A_TRANSACTION = 2000
_DOUBTS_A_TRANSACTION = 5000


class LogImporter:
    def __init__(self, settings: Settings, database: Database, announce: Callable[..., None]) -> None:
        self._settings = settings
        self._database = database
        self._announce = announce
        with database.read() as connection:
            self._key = keys.hashing_key(connection)
        self._interpreter = lru_cache(maxsize=2)(lambda site: Interpreter(settings, site, self._key))
        self._known_language = Published(0, "en")
        self._upload = ""  # the latest
        self._noted: set[int] = set()  # pages that the crawler was found to know during that upload
        self._found: dict[int, bool] = {}  # and whether they are HTML, of those that it has fetched

    def take(self, chunk: ImportChunk) -> Totals:
        """Import a piece, unless that is done already, and return its file's totals."""
        now = time.time()
        with self._database.read() as connection:
            file = imports.find(connection, chunk.upload, now)
            origins = imports.origins(connection) | {site.origin for site in self._settings.scope().all}
        if chunk.number < file.progress.pieces:
            return file.progress.totals
        if chunk.number > file.progress.pieces or file.closed:
            raise UserError(
                f"The import of {chunk.name} lost its place. Run it again: no line will count twice"
            )
        if chunk.upload != self._upload:
            self._upload, self._noted, self._found = chunk.upload, set(), {}

        reader, before, format = file.progress.reader, file.progress.totals, self._settings.logs.format
        hits, rejected = reader.read(chunk.data, chunk.modified_at, Pattern(format) if format else None)
        _refuse_unless_log(chunk, reader, rejected, before)
        prints = Fingerprints(hits, rejected, self._key)
        with self._database.read() as connection:
            new = prints.new(*imports.seen(connection, file.id, prints.batches()))
            if any(hit.prefix for hit in hits):  # the first release took it for the host's name
                named = [structs.replace(hit, identity=hit.prefix + hit.identity) for hit in hits]
                early = Fingerprints(named, rejected, self._key)
                new &= early.new(*imports.seen(connection, file.id, early.batches()))
        if is_export := reader.header.software == software_line(self._key):  # our own: all of it is here
            new[:] = False
        places = np.flatnonzero(new[: len(hits)]).tolist()
        new_rejected = list(compress(rejected, new[len(hits) :].tolist()))
        if reader.format == "combined" and not before.format and new[0] and self._came_cut(hits[0], file.id):
            del places[0]
        new_hits = hits if len(places) == len(hits) else [hits[place] for place in places]
        interpreter = self._interpreter(chunk.site)
        names_site = before.names_site or chunk.names_site or interpreter.names_site(hits)
        read = partial(
            interpreter.traffic, language=cache(self._language), names_site=names_site, crawled=self._crawled
        )
        traffic = read(new_hits)
        may_move = len(origins) > 1 and not is_export
        again = read(list(compress(hits, (~new).tolist())) if may_move else [])
        telling = (
            not chunk.number and new.all() and (not chunk.live or len(hits) >= MAX_UNREADABLE_LIVE_LINES)
        )
        if telling and traffic.outside and not (traffic.views or traffic.bots):
            self._refuse_if_misdirected(chunk)
        with self._database.read() as connection:
            tagged = duplicates.find(connection, traffic.views)
            moves = misplaced_views.find(connection, again.views, again.urls, origins)
        known = len(new) - len(new_hits) - len(new_rejected)
        totals = before.plus(
            len(new_hits), known, len(moves), traffic, new_rejected, reader.format, names_site
        )
        progress = imports.ImportProgress(chunk.number + 1, reader, totals, origins)
        matched = [] if chunk.last else prints.batches(~new)
        new[[places[number] for number in traffic.outside]] = False  # they may yet be another site's
        fresh = prints.batches(new)

        urls = self._want(traffic, now) + (self._want(again, now) if moves else [])
        moved = [move.view for move in moves]
        people = traffic.people + list({view.visitor for view in moved if view.visitor} - set(traffic.people))
        surrogates = self._enrol(people, now)
        with self._database.write() as connection:
            id = imports.save(connection, chunk.upload, chunk.name, progress, chunk.last, now)
            imports.remember(connection, id, fresh, matched)
            views = duplicates.keep_one(connection, traffic.views, tagged)
            misplaced_views.remove(connection, moves)
            _store(connection, traffic, views + moved, surrogates, now)
        if chunk.last:  # what was remembered of a large site's pages takes tens of megabytes
            self._interpreter.cache_clear()
            self._noted, self._found = set(), {}
        news = {News.PAGE_VIEWS: traffic.views or moved, News.AD_EVENTS: traffic.ad_events, News.WANTED: urls}
        self._announce(*(subject for subject, items in news.items() if items))
        return totals

    def settle_doubts(self) -> bool:
        """Count some doubtful views whose page the crawl has found, and drop some that waited in vain."""
        now = time.time()
        with self._database.read() as connection:
            confirmed = doubtful_views.confirmed(connection, _DOUBTS_A_TRANSACTION)
            settled = [*confirmed, *doubtful_views.lapsed(connection, now, _DOUBTS_A_TRANSACTION)]
            views = list(confirmed.values())
            tagged = duplicates.find(connection, views)
        if settled:
            with self._database.write() as connection:
                doubtful_views.drop(connection, settled)
                views = duplicates.keep_one(connection, views, tagged)
                page_views.append_imported(connection, views, {}, now)
        if views:
            self._announce(News.PAGE_VIEWS)
        return bool(settled)

    def _crawled(self, ids: set[int]) -> dict[int, bool]:
        with self._database.read() as connection:
            found = pages.which_are_html(connection, ids - self._found.keys())
        if len(self._found) >= _MAX_REMEMBERED_PAGES:
            return self._found | found
        self._found |= found
        return self._found

    def _came_cut(self, first: Hit, file: int | None) -> bool:
        """Whether a file's first line was counted while half-written, with no other line to compare it to."""
        cuts = Fingerprints(as_if_cut(first), [], self._key)
        with self._database.read() as connection:
            return not cuts.new(*imports.seen(connection, file, cuts.batches())).all()

    # These two come before the piece commits, and apart from it: they can be repeated, and would hold the
    # lock long.

    def _want(self, traffic: EventReader, now: float) -> list[str]:
        """Tell the crawler of the new pages that have had enough readers, and return their URLs."""
        unnoted, new = set(traffic.urls) - self._noted, []
        with self._database.read() as connection:
            unknown = pages.unknown(connection, unnoted)
        for some in chunked(sorted(unknown), _URLS_A_TRANSACTION):
            seen = {traffic.urls[page]: traffic.sightings[page] for page in some}
            with self._database.write() as connection:
                admitted = sightings.admit(connection, seen, now)
                pages.want(connection, admitted, now)
            new += admitted
        if len(self._noted) < _MAX_REMEMBERED_PAGES:
            self._noted |= unnoted - unknown
        return new

    def _enrol(self, people: list[int], now: float) -> dict[int, int]:
        """The surrogate of each key, but for those who asked to be forgotten.

        With keys in order and new surrogates close together, a transaction changes few pages of each index.
        """
        surrogates: dict[int, int] = {}
        proposed = zip(people, visitors.new_surrogates(len(people)), strict=True)
        for some in map(dict, chunked(sorted(proposed), _VISITORS_A_TRANSACTION)):
            with self._database.write() as connection:
                for key in visitors.forgotten(connection, some):
                    del some[key]
                surrogates |= visitors.enrol(connection, some, now)
        return surrogates

    def _refuse_if_misdirected(self, chunk: ImportChunk) -> None:
        if folders := [site.name for site in self._settings.scope().all if site.folder]:
            raise UserError(
                f"The pages at the start of {chunk.name} are all outside {' and '.join(folders)}, so nothing "
                "was imported. Check the site's address, or filter the log."
            )

    def _language(self) -> str:
        """The sites' main language. Only a search needs it, and the model is too large to keep."""
        with self._database.read() as connection:
            stale = CONTENT.version(connection) != self._known_language.version
        if stale and (content := CONTENT.load(self._database)):
            self._known_language = Published(content.version, content.value.space.language)
        return self._known_language.value


def _refuse_unless_log(chunk: ImportChunk, reader: Reader, rejected: list[Rejected], before: Totals) -> None:
    """An empty file, or a W3C header alone, may be a quiet day's among others."""
    patience = MAX_UNREADABLE_LIVE_LINES if chunk.live else 0 if chunk.last else MAX_UNREADABLE_LINES
    unreadable = (
        rejected or before.rejected or before.known or (chunk.data.strip() and not reader.header.width)
    )
    is_log = reader.format or (reader.is_log and (chunk.live or not chunk.last))
    if is_log or reader.lines < patience or not unreadable:
        return
    example = next((f" Line {bad.line}: {bad.cause}." for bad in before.problems or rejected), "")
    if reader.is_log:
        raise UserError(f"{chunk.name} has no request that can be read, so nothing was imported.{example}")
    raise UserError(
        f"{chunk.name} is not a log that can be read, and nothing was imported from it.{example} "
        "Give an access log in UTF-8 (common, combined, W3C, JSON lines or a proxy's), or set logs.format"
    )


def _store(
    connection: Connection,
    traffic: EventReader,
    views: list[PageView],
    enrolled: Mapping[int, int],
    now: float,
) -> None:
    gone = visitors.forgotten(connection, enrolled)  # again, under this lock, so that no forgetting slips by
    surrogates: dict[int | None, int | None] = {key: id for key, id in enrolled.items() if key not in gone}
    surrogates[None] = None
    ad_names.add_imported(connection, traffic.ads)
    page_views.append_imported(connection, views, surrogates, now)
    doubtful_views.add(connection, traffic.doubtful, now)
    ad_events.append(connection, [_under_surrogate(event, surrogates) for event in traffic.ad_events], now)


def _under_surrogate(event: AdEvent, surrogates: Mapping[int | None, int | None]) -> AdEvent:
    """Its `visitor` is still a key. A key with no surrogate is a forgotten person's."""
    if event.visitor in surrogates:
        return structs.replace(event, visitor=surrogates[event.visitor])
    return structs.replace(event, visitor=None, visit=0, consented=False)
