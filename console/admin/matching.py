"""The pages and topics that an ad suits best."""

import asyncio
from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from console.admin import performance
from console.admin.operation import Backend, Params, operation
from core.campaigns.macros import without_macros
from core.campaigns.records import Name, Url
from core.campaigns.rules import Text, Title
from core.common.ids import page_id
from core.content.ads import SUITS, AdReader, Wording
from core.content.space import substance
from storage.campaigns import rules
from storage.content import documents, pages
from storage.models import pretrained
from storage.models.concepts import CONTENT

MOST_PAGES, MOST_TOPICS = 10, 3


class AdWords(Params, frozen=True):
    title: Title
    text: Text = ""
    keywords: tuple[Name, ...] = ()
    url: Url | None = None


class MatchingPage(Struct, frozen=True):
    url: str
    similarity: float


class MatchingTopic(Struct, frozen=True):
    id: int
    keywords: tuple[str, ...]
    pages: int  # of the topic's, that the ad suits


class Match(Struct, frozen=True):
    pages: list[MatchingPage] = []
    topics: list[MatchingTopic] = []
    suited_pages: int = 0


def _matches(backend: Backend, ads: Sequence[AdWords]) -> list[Match]:
    published, settings = CONTENT.load(backend.database), backend.settings
    if published is None or not published.value.space.topics:
        return [Match() for _ in ads]
    model, space, scope = published.value, published.value.space, settings.scope()
    landings = [page_id(scope.landing_url(without_macros(ad.url or "")) or "") for ad in ads]
    with backend.database.read() as connection:
        held = documents.of_pages(connection, set(landings))
    wordings = [
        Wording(ad.title, ad.text, ad.keywords, held.get(page))
        for ad, page in zip(ads, landings, strict=True)
    ]
    read = AdReader(model, settings.content, pretrained.embedder(settings.content)).read(wordings)
    cosines, topics = (
        (read.subjects * read.at_home[:, None]) @ space.subjects(model.vectors.latent).T,
        space.main_topics(model.vectors.latent)[0],
    )
    said = substance(np.diff(model.vectors.lexical.indptr))
    said[np.isin(model.pages, [model.aliases.get(id, id) for id in map(page_id, scope.front_pages())])] = 0
    found = []
    for similarity, landing in zip(cosines, landings, strict=True):
        rows = np.flatnonzero((similarity >= SUITS) & (said > 0) & (model.pages != landing))
        best = rows[np.argsort(-(similarity[rows] ** 2) * said[rows], kind="stable")[:MOST_PAGES]]
        with backend.database.read() as connection:
            urls = pages.urls_of(connection, model.pages[best].tolist())
        listed = [
            MatchingPage(urls[id], similarity.item(row))
            for row in best
            if (id := model.pages.item(row)) in urls
        ]
        counts = np.bincount(topics[rows], minlength=len(space.topics))
        leading = [place for place in np.argsort(-counts, kind="stable")[:MOST_TOPICS] if counts[place]]
        by_topic = [
            MatchingTopic(space.topics[n].id, space.topics[n].keywords, counts.item(n)) for n in leading
        ]
        found.append(Match(listed, by_topic, len(rows)))
    return found


async def matches(backend: Backend, ads: Sequence[AdWords]) -> list[Match]:
    return await asyncio.to_thread(_matches, backend, ads) if ads else []


@operation("POST", "campaign/match", changes=False)
async def of_draft(backend: Backend, params: AdWords) -> Match:
    """The clustered pages and the topics that an ad with these words would suit best."""
    [match] = await matches(backend, [params])
    return match


@operation("GET", "campaign/pages")
async def of_ad(backend: Backend, params: performance.OneAd) -> Match:
    """The same for an ad of the rules, whatever its targeting."""
    campaign = performance.find_campaign((await backend.read(rules.latest)).rules, params.campaign)
    ad = performance.find_ad(campaign, params.ad)
    return await of_draft(backend, AdWords(title=ad.title, text=ad.text, keywords=ad.keywords, url=ad.url))
