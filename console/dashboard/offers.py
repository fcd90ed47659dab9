"""What the campaign form offers to pick from."""

from collections import Counter
from collections.abc import Iterable
from urllib.parse import urlsplit

from console.admin import learning, placements
from console.admin.advertisers import directory
from console.admin.operation import Backend, Params
from storage.content import documents

Offers = dict[str, str]  # values, and their labels

MOST = 200  # of placements, of sections and of topics


async def advertisers(backend: Backend) -> Offers:
    """Those in the rules, those that campaigns name, and past ones."""
    return {each.id: each.title for each in (await directory(backend)).all}


def advertiser_meant(text: str, offered: Offers) -> str:
    """A known advertiser's name stands for its id, so that typing it doesn't split their bill."""
    typed = text.strip()
    meant = [id for id, title in offered.items() if typed.casefold() in (id.casefold(), title.casefold())]
    return meant[0] if len(meant) == 1 and typed not in offered else text


def _sections(urls: Iterable[str]) -> Offers:
    """The top folders that hold several pages, the largest first."""
    paths = (urlsplit(url).path.split("/") for url in urls)
    counts = Counter(f"/{steps[1]}/*" for steps in paths if len(steps) > 2)
    return {pattern: pattern for pattern, pages in counts.most_common(MOST) if pages > 1}


async def of_site(backend: Backend) -> dict[str, Offers]:
    """By the key that they are values of, whether to target or to exclude."""
    slots = (await placements.placements(backend, Params())).placements
    topics = sorted(await learning.topics(backend, Params()), key=lambda topic: -len(topic.pages))
    return {
        "placements": {each.id: each.name or each.id for each in slots[:MOST]},
        "urls": await backend.read(lambda connection: _sections(documents.site_urls(connection).values())),
        "topics": {str(topic.id): ", ".join(topic.keywords[:3]) for topic in topics[:MOST]},
    }
