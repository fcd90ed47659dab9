"""Importing a log, a piece at a time. A piece's events, fingerprints and totals commit together."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import cache, lru_cache
from itertools import compress

from agents.runtime.calls import ImportChunk
from agents.runtime.messages import News
from core.errors import Refusal
from core.logs.fingerprints import Fingerprints
from core.logs.pattern import Pattern
from core.logs.reader import Reader, Rejected
from core.logs.totals import Totals
from core.logs.traffic import Interpreter, Traffic
from core.logs.writer import software_line
from core.settings import Settings
from storage import ad_names, imports, keys, pages, twins, visitors
from storage.blobs import Published
from storage.concepts import CONTENT
from storage.database import Connection, Database

_MAX_REMEMBERED_URLS = 50_000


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
        self._wanted: set[str] = set()  # by that upload

    def take(self, chunk: ImportChunk) -> Totals:
        """Import a piece, unless that is done already, and return its file's totals."""
        now = time.time()
        with self._database.read() as connection:
            file = imports.find(connection, chunk.upload, now)
        if chunk.number < file.progress.pieces:
            return file.progress.totals
        if chunk.number > file.progress.pieces or file.closed:
            raise Refusal(
                f"The import of {chunk.name} lost its place. Run it again: no line will count twice"
            )
        if chunk.upload != self._upload:
            self._upload, self._wanted = chunk.upload, set()

        reader, format = file.progress.reader, self._settings.logs.format
        hits, rejected = reader.read(chunk.data, chunk.modified_at, Pattern(format) if format else None)
        _refuse_unless_log(chunk, reader, rejected)
        prints = Fingerprints(hits, rejected, self._key)
        with self._database.read() as connection:
            new = prints.new(*imports.seen(connection, file.id, prints.batches()))
        if reader.header.software == software_line(self._key):  # our own export: all of it is here
            new[:] = False
        new_hits = list(compress(hits, new.tolist()))
        new_rejected = list(compress(rejected, new[len(hits) :].tolist()))
        traffic = self._interpreter(chunk.site).traffic(new_hits, cache(self._language))
        if traffic.outside and not (chunk.number or traffic.views or traffic.bots):
            self._refuse_if_misdirected(chunk)
        with self._database.read() as connection:
            tagged = twins.find(connection, traffic.views)
        known = len(new) - len(new_hits) - len(new_rejected)
        totals = file.progress.totals.plus(len(new_hits), known, traffic, new_rejected, reader.format)
        progress = imports.Progress(chunk.number + 1, reader, totals)
        fresh, matched = prints.batches(new), [] if chunk.last else prints.batches(~new)
        urls = traffic.urls - self._wanted

        with self._database.write() as connection:
            id = imports.save(connection, chunk.upload, chunk.name, progress, chunk.last, now)
            imports.remember(connection, id, fresh, matched)
            _store(connection, replace(traffic, views=twins.keep_one(connection, traffic.views, tagged)), now)
            pages.want(connection, sorted(urls), now)
        if len(self._wanted) < _MAX_REMEMBERED_URLS:
            self._wanted |= urls
        news = {News.PAGE_VIEWS: traffic.views, News.AD_EVENTS: traffic.ad_events, News.WANTED: urls}
        self._announce(*(subject for subject, items in news.items() if items))
        return totals

    def _refuse_if_misdirected(self, chunk: ImportChunk) -> None:
        """Lines that are taken in can't be imported again, so a mistyped site must not use them up."""
        if folders := [site.name for site in self._settings.scope().all if site.folder]:
            raise Refusal(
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


def _refuse_unless_log(chunk: ImportChunk, reader: Reader, rejected: list[Rejected]) -> None:
    """An empty file, or a W3C header alone, is a log of a quiet day."""
    if reader.format or not (rejected or (chunk.data.strip() and not reader.header.width)):
        return
    example = f" Line {rejected[0].line}: {rejected[0].cause}." if rejected else ""
    raise Refusal(
        f"{chunk.name} is not a log that can be read, and nothing was imported from it.{example} "
        "Give an access log in UTF-8 (common, combined, W3C or JSON lines), or set logs.format"
    )


def _store(connection: Connection, traffic: Traffic, now: float) -> None:
    people = {view.visitor for view in traffic.views} | {event.visitor for event in traffic.ad_events}
    present = {key for key in people if key is not None}
    present -= visitors.forgotten(connection, present)  # under the lock, so that a forgetting can't slip by
    surrogates = visitors.enrol(connection, {key: visitors.new_surrogate() for key in present}, now)
    ad_names.add_imported(connection, traffic.ads)
    imports.append_events(connection, traffic.views, surrogates, now)
    imports.append_events(connection, traffic.ad_events, surrogates, now)
