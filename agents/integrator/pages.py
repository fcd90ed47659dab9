"""Taking in supplied pages. They go to W2 as fetched ones do, and W1 leaves them alone."""

import time
import zlib

from msgspec import Struct
from msgspec.structs import replace

from agents.runtime.agent import Agent
from agents.runtime.calls import ImportPages
from agents.runtime.messages import News
from core.common.errors import UserError
from core.common.urls import parse_url
from core.crawl.page import CrawlEntry, Source, State
from core.crawl.supplied import read_page
from core.weblogs.totals import Problem
from storage.content import fetches, frontier, pages
from storage.content.fetches import Fetch


class PagesImported(Struct, frozen=True):
    pages: int
    gone: int
    problems: list[Problem]


def import_pages(agent: Agent, call: ImportPages) -> PagesImported:
    sites, now = agent.settings.scope(), time.time()
    if not sites.all:
        raise UserError("No site is configured. Stop, then run: smarttarget run --site https://example.org")
    supplied: dict[int, tuple[CrawlEntry, bytes | None]] = {}
    problems = []
    for number, line in call.lines.items():
        try:
            given = read_page(line)
            url = parse_url(sites.all[0].origin + given.url if given.url.startswith("/") else given.url)
            if not (found := sites.locate(url) if url else None):
                raise ValueError("its `url` is on none of the sites")
        except ValueError as error:
            problems.append(Problem(number, str(error)))
            continue
        page = pages.new_page(
            found[1], Source.SUPPLIED, now, site=found[0].name, state=State.HELD, tried_at=now
        )
        supplied[page.id] = page, None if given.gone else zlib.compress(given.as_html().encode(), 1)

    with agent.database.write() as connection:
        known = pages.find(connection, supplied)
        held = {id: (page, body) for id, (page, body) in supplied.items() if body}
        limit = agent.settings.crawl.max_pages
        for site in {page.site for id, (page, _) in held.items() if id not in known and page.site}:
            if frontier.size_of(connection, site) >= limit:
                raise UserError(f"{site} has reached the limit of {limit:,} URLs. Raise crawl.max_pages.")
        pages.forget(connection, [page for id, page in known.items() if id not in held])
        landing = {id for id, page in known.items() if page.landing}
        pages.save(
            connection, [replace(page, due_at=None, landing=id in landing) for id, (page, _) in held.items()]
        )
        kind = "text/html; charset=utf-8"
        news = [
            Fetch(page=p.id, url=p.url, on_site=True, content_type=kind, deflated=b) for p, b in held.values()
        ]
        fetches.append(connection, news)
    agent.announce(News.FETCHES)
    return PagesImported(len(held), len(supplied) - len(held), problems)
