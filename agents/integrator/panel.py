"""Importing a panel. It replaces the last one whole, or not at all."""

import secrets
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from urllib.parse import unquote

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from agents.runtime.agent import Agent
from agents.runtime.calls import ImportPanel
from agents.runtime.messages import News
from agents.runtime.workbooks import open_upload
from core.audience.files import Parts, read_panel, read_sites, read_visits
from core.audience.panel import Answers, Histories, assemble, unit_name
from core.common.errors import UserError
from core.common.globs import compile_globs
from core.common.ids import page_id, visitor_key
from core.content.document import BODY_CHARACTERS
from core.content.sensitive import is_sensitive_page, is_sensitive_text
from core.content.words import language_of, words
from storage.content import documents
from storage.db import keys
from storage.db.database import Database
from storage.db.schema import chunked
from storage.visitors import panel, stale, visitors

LEAST_VISITORS = 2  # of a site worth crawling; one person's address may be private to them

_TEXTS_AT_ONCE = 100


class PanelImported(Struct, frozen=True):
    users: int
    notes: list[str]


def import_panel(agent: Agent, call: ImportPanel) -> PanelImported:
    settings, notes = agent.settings.audience, list[str]()
    name = partial(unit_name, unit=settings.unit, parameters=agent.settings.page_parameters)
    members = read_panel(open_upload(call.panel), settings.attributes, notes)
    texts = read_sites(open_upload(call.sites), name, notes) if call.sites else {}
    histories = None
    if call.visits:
        histories = read_visits(open_upload(call.visits), members, notes)
        about = {site for site, parts in texts.items() if _is_sensitive(parts)}
        private = _sensitive_addresses(agent, histories.sites)
        private.update(site for site in histories.sites if about and name(site) in about)
        if private:
            notes.append(f"Visits to {len(private):,} sites on sensitive subjects were left out.")
        histories = histories.without(private).renamed(name)
        # A panel that can teach nothing is refused here, before it replaces one that can.
        assemble(list(members.values()), histories, {}, replace(settings, least_words=0))
        visitors_of = np.bincount(histories.visits.indices, minlength=len(histories.sites))
        texts = {histories.sites[s]: {} for s in np.flatnonzero(visitors_of >= LEAST_VISITORS)} | texts
    if call.crawl and not texts:
        raise UserError("There are no sites to crawl. List them in --visits or --sites.")
    if call.dry_run:
        return PanelImported(len(members), notes)
    edition = panel.Edition(secrets.randbits(62) + 1, time.time(), histories is not None, call.simulated)
    _store_sites(
        agent.database, edition, {site: parts for site, parts in texts.items() if parts or call.crawl}
    )
    stored, minors = _store_members(agent.database, edition, members, histories)
    with agent.database.write() as connection:
        panel.switch_to(connection, edition)
        stale.PREDICTIONS.mark(connection, minors)
    _sweep(agent.database)
    agent.announce(News.PANEL)
    if stored < len(members):
        notes.append(f"{len(members) - stored:,} users asked to be forgotten, and were left out.")
    return PanelImported(stored, notes)


def clear_panel(agent: Agent) -> None:
    with agent.database.write() as connection:
        panel.switch_to(connection, None)
    _sweep(agent.database)
    agent.announce(News.PANEL)


def _is_sensitive(parts: Parts) -> bool:
    text = " ".join(parts.values())[:BODY_CHARACTERS]
    language = language_of(text, "")
    counts = Counter(words(text, language))
    return is_sensitive_page(parts.get("title", ""), counts, language, counts.total())


def _sensitive_addresses(agent: Agent, sites: Sequence[str]) -> set[str]:
    """By the settings, by their words, or by what Agent W2 has read there."""
    scope, is_named = agent.settings.scope(), compile_globs(agent.settings.privacy.sensitive_urls)
    found, own = set(), {}
    for site in sites:
        url = scope.page_url(site if "://" in site else f"https://{site}")
        if url:
            own[site] = page_id(url)
        telling = url.split("/", 3)[3] if url else site  # our own host's name says nothing of one page
        if is_named(site) or is_sensitive_text(unquote(telling), "en"):
            found.add(site)
    with agent.database.read() as connection:
        sensitive = documents.sensitive_among(connection, own.values())
    return found | {site for site, page in own.items() if page in sensitive}


def _store_sites(database: Database, edition: panel.Edition, texts: Mapping[str, Parts]) -> None:
    for some in chunked(texts.items(), _TEXTS_AT_ONCE):
        with database.write() as connection:
            panel.add_sites(connection, edition.id, dict(some))


def _store_members(
    database: Database, edition: panel.Edition, members: Mapping[str, Answers], histories: Histories | None
) -> tuple[int, list[int]]:
    """How many were stored, and those who said that they are under 18."""
    with database.read() as connection:
        secret = keys.hashing_key(connection)
    stored, minors = 0, []
    for some in chunked(enumerate(members.items()), panel.BATCH):
        by_key = {
            visitor_key(secret, user): (answers, histories.of_user(row) if histories else {})
            for row, (user, answers) in some
        }
        with database.write() as connection:
            willing = by_key.keys() - visitors.forgotten(connection, by_key)
            ids = visitors.enrol(connection, {key: visitors.new_surrogate() for key in willing}, time.time())
            new = [panel.Member(id, *by_key[key]) for key, id in ids.items()]
            panel.add_members(connection, edition.id, new)
        stored += len(new)
        minors += [member.visitor for member in new if member.answers.minor]
    return stored, minors


def _sweep(database: Database) -> None:
    more = True
    while more:
        with database.write() as connection:
            more = panel.sweep(connection)
