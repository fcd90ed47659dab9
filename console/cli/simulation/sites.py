"""The sites that a simulation can run on."""

from typing import NamedTuple

import numpy as np

from console.demo.content import articles
from core.common.ids import page_id
from core.common.settings import Settings
from core.content.ads import AdReader
from core.content.document import Document, analyse
from core.content.markup import PageText
from core.content.mining import Corpus, mine
from core.content.space import ContentModel
from core.simulation.casting import LEAST_PATHS, cast, hidden_subjects
from core.simulation.world import Stage
from storage.content import documents
from storage.db.database import Database
from storage.models import pretrained
from storage.models.concepts import CONTENT
from storage.visitors import sessions

MOST_PATHS = 20_000  # the newest


class Staged(NamedTuple):
    stage: Stage
    facts: dict[str, object]


def demo_site(settings: Settings, seed: int) -> Staged:
    by_id = dict(sorted((page_id(article.path), article) for article in articles()))
    held = {
        id: analyse(PageText(a.title, a.description, ", ".join(a.keywords), " ".join(a.paragraphs), "en"))
        for id, a in by_id.items()
    }
    content = mine(
        Corpus.gather([held], settings.content),
        settings.content,
        None,
        {},
        0,
        pretrained.embedder(settings.content),
    )
    urls = [article.path for article in by_id.values()]
    return _staged("the demo site", content, urls, list(held.values()), [], settings, seed)


def own_site(database: Database, settings: Settings, seed: int) -> Staged | None:
    """The site as last mined, or None if there is none. A running daemon is not disturbed."""
    published = CONTENT.load(database)
    if published is None:
        return None
    content, pages = published.value, published.value.pages.tolist()
    with database.read() as connection:
        urls, held = documents.site_urls(connection), documents.of_pages(connection, pages)
        visits = sessions.recent(connection, MOST_PATHS)
    rows = {page: row for row, page in enumerate(pages)}
    rows |= {alias: rows[page] for alias, page in content.aliases.items() if page in rows}
    paths = [
        path for visit in visits if (path := [rows[view.page] for view in visit.views if view.page in rows])
    ]
    texts = [held.get(page, Document()) for page in pages]
    name = ", ".join(settings.sites) or "your site"
    return _staged(name, content, [urls.get(page, "") for page in pages], texts, paths, settings, seed)


def _staged(
    name: str,
    content: ContentModel,
    urls: list[str],
    texts: list[Document],
    paths: list[list[int]],
    settings: Settings,
    seed: int,
) -> Staged:
    source, subjects = hidden_subjects(urls, texts, paths)
    reader = AdReader(content, settings.content, pretrained.embedder(settings.content))
    stage = cast(content, texts, subjects, paths, reader, np.random.default_rng(seed))
    facts = {
        "site": name,
        "pages": len(urls),
        "visits": f"drawn from {len(paths):,} real ones" if len(paths) >= LEAST_PATHS else "made up",
        "subjects": len(subjects),
        "subjects_from": source,
        "ads": len(stage.ad_subjects),
    }
    return Staged(stage, facts)
