"""Visitors' page views as histories, and the words of the sites in them."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import partial

from core.audience.panel import Bag, Histories, bag_of, chosen_text, unit_name
from core.common.settings import Settings
from storage.content import documents, pages
from storage.db.database import Connection
from storage.db.schema import chunked
from storage.visitors import panel, predictions

PAGES_A_UNIT = 50  # that stand for a section or a domain


class HistoryReader:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings.audience
        self.name = partial(unit_name, unit=settings.audience.unit, parameters=settings.page_parameters)
        self._pages: dict[str, list[int]] = {}  # the publisher's own, by unit
        self._position = -1  # in the log of documents, when `_pages` was made

    def histories(self, connection: Connection, who: Sequence[int]) -> Histories:
        read = predictions.pages_read(connection, who)
        found = pages.find(connection, {page for views in read.values() for page in views})
        targets = pages.urls_of(connection, {page.alias_of for page in found.values() if page.alias_of})
        names = {id: self.name(targets.get(page.alias_of or 0, page.url)) for id, page in found.items()}

        def history(views: Mapping[int, int]) -> Counter[str]:
            visits = Counter[str]()
            for page in views.keys() & names.keys():
                visits[names[page]] += views[page]
            return visits

        return Histories.gather(history(read.get(visitor, {})) for visitor in who)

    def bags(self, connection: Connection, sites: Collection[str]) -> dict[str, Bag]:
        """The panel's text for a site where it has any, and otherwise what Agent W2 read there."""
        given = panel.texts(connection, sites)
        bags = {site: bag_of(chosen_text(parts, self._settings.tags)) for site, parts in given.items()}
        self._list_pages(connection)
        for some in chunked((site for site in sites if site not in bags and site in self._pages), 200):
            bags |= self._own_bags(connection, some)
        return bags

    def _list_pages(self, connection: Connection) -> None:
        """Again whenever the log of documents has grown by a hundredth, since this reads every URL."""
        position = documents.LOG.end(connection)
        if position > self._position * 1.01:
            units = defaultdict(list)
            for page, url in sorted(documents.site_urls(connection).items()):
                units[self.name(url)].append(page)
            self._pages = {unit: ids[:PAGES_A_UNIT] for unit, ids in units.items()}
            self._position = position

    def _own_bags(self, connection: Connection, sites: Iterable[str]) -> dict[str, Bag]:
        owners = {page: site for site in sites for page in self._pages[site]}
        bags: dict[str, Counter[str]] = defaultdict(Counter)
        for page, document in documents.of_pages(connection, owners).items():
            if not document.sensitive:
                words = document.spellings.items()
                bags[owners[page]].update({word: document.body_terms.get(stem, 1) for stem, word in words})
        return dict(bags)
