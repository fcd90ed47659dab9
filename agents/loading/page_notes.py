"""Following the log of documents for what must be known of each page beside its vectors."""

from functools import lru_cache

from core.content.document import Coverage
from core.content.pages import PageNote
from core.targeting.keywords import Keywords
from storage.content import documents
from storage.content.documents import PageFacts
from storage.db.database import Database

_AT_ONCE = 500
_BATCHES_A_STEP = 20  # of a search for new keywords, so that other changes of the rules need not wait for it


class PageNotes:
    """Of a page's words it keeps only those that rules name."""

    def __init__(self, database: Database) -> None:
        self.by_page: dict[int, PageNote] = {}
        self._database, self._keywords = database, Keywords(())
        self._position = 0
        self._searched = self._search_end = 0  # between these positions, notes are for earlier keywords
        self._shared = lru_cache(maxsize=4096)(lambda note: note)  # most pages' notes are alike

    @property
    def is_searching(self) -> bool:
        return self._searched < self._search_end

    def look_for(self, keywords: Keywords) -> None:
        if not keywords.texts <= self._keywords.texts:
            self._keywords, self._searched, self._search_end = keywords, 0, self._position

    def step(self) -> None:
        """Take in every page that has changed, and search some of the others for new keywords."""
        while (position := self._read_after(self._position)) is not None:
            self._position = position
        for _ in range(_BATCHES_A_STEP):
            if self.is_searching:
                self._searched = self._read_after(self._searched) or self._search_end

    def _read_after(self, position: int) -> int | None:
        with self._database.read() as connection:
            batch, position = documents.facts_after(
                connection, position, _AT_ONCE, with_words=bool(self._keywords.texts)
            )
        for page, facts in batch.items():
            if facts:
                self.by_page[page] = self._shared(self._note(facts))
            else:
                self.by_page.pop(page, None)
        return position if batch else None

    def _note(self, facts: PageFacts) -> PageNote:
        mentions, variants = self._keywords.in_page(facts.words, facts.language) if facts.words else ((), ())
        shell = facts.shell
        return PageNote(
            language=facts.language,
            judged=facts.judged,
            coverage=Coverage(facts.coverage),
            searched_for=self._keywords.texts,
            mentions=mentions,
            variants=variants,
            shell_title=shell.title if shell else "",
            shell_words=" ".join(shell.spellings.values()) if shell else "",
        )
