"""Following the log of documents for what M must know of each page beside its vectors."""

from functools import lru_cache

from core.content.document import Coverage
from core.delivery.keywords import Keywords
from core.targeting.pages import PageNote
from storage import documents
from storage.database import Database
from storage.documents import PageFacts

_AT_ONCE = 500


class PageNotes:
    """Of a page's words it keeps only those that rules name, so other keywords need another instance."""

    def __init__(self, database: Database, keywords: Keywords) -> None:
        self.keywords = keywords
        self.by_page: dict[int, PageNote] = {}
        self._database, self._position = database, 0
        self._shared = lru_cache(maxsize=4096)(lambda note: note)  # most pages' notes are alike

    def catch_up(self) -> None:
        while True:
            with self._database.read() as connection:
                batch, self._position = documents.facts_after(
                    connection, self._position, _AT_ONCE, with_words=bool(self.keywords.texts)
                )
            if not batch:
                return
            for page, facts in batch.items():
                if facts:
                    self.by_page[page] = self._shared(self._note(facts))
                else:
                    self.by_page.pop(page, None)

    def _note(self, facts: PageFacts) -> PageNote:
        mentions, variants = self.keywords.in_page(facts.words, facts.language) if facts.words else ((), ())
        shell = facts.shell
        return PageNote(
            language=facts.language,
            judged=facts.judged,
            coverage=Coverage(facts.coverage),
            mentions=mentions,
            variants=variants,
            shell_title=shell.title if shell else "",
            shell_words=" ".join(shell.spellings.values()) if shell else "",
        )
