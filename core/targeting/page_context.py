"""What a request says about its page: which one it is, what was searched for, and whether it is private."""

from functools import lru_cache
from typing import Literal

import msgspec

from core.common.errors import UserError
from core.common.globs import compile_globs
from core.common.ids import page_id
from core.common.settings import Settings
from core.common.urls import MAX_URL_LENGTH, host_name, parse_url
from core.content.document import Coverage
from core.content.pages import Page, PageNote, PageTable
from core.content.sensitive import can_judge_text, is_sensitive_text
from core.content.space import LEAST_SUBSTANCE
from core.content.words import keywords

_MAX_TEXT = 300  # characters read of a title or a search
_MAX_SEARCH_TERMS = 16
_SAYS_LITTLE = 0.7  # as a substance
_MAX_RAW_URL = 4 * MAX_URL_LENGTH

Privacy = Literal["url", "page", "title", "search", "language"]  # why a view stays out of profiles


class Address(msgspec.Struct, frozen=True, gc=False):
    page: int
    url: str  # canonical
    site: str  # empty when the page is on none of the sites
    host: str
    words: str  # of the path
    search: str
    sensitive: bool


class PageContext(msgspec.Struct, frozen=True, gc=False):
    address: Address
    page: Page
    crawled: bool
    note: PageNote | None
    searched: tuple[str, ...]
    search: str
    title: str  # where the page's text is unknown, with all else that tells of it
    private_by: Privacy | None
    came_from: Page | None = None  # the page before, if this one says little. It serves this request alone

    @property
    def sensitive(self) -> bool:
        """Whether the view must stay out of the visitor's profile."""
        return self.private_by is not None


class ContextReader:
    def __init__(self, settings: Settings) -> None:
        self._scope = settings.scope()
        self._search_parameters = settings.search_parameters
        self._is_sensitive_url = compile_globs(settings.privacy.sensitive_urls)
        self._address = lru_cache(maxsize=8192)(self._read_address)
        self._guess = lru_cache(maxsize=1024)(self._read_unknown_page)
        self._pages: PageTable | None = None

    def address(self, url: str) -> Address:
        address = self._address(url[:_MAX_RAW_URL])
        if address is None:
            raise UserError("`url` must be the page's full address, like https://example.org/jazz")
        return address

    def read(
        self, pages: PageTable, url: str, title: str = "", search: str = "", referrer: str = ""
    ) -> PageContext:
        address = self.address(url)
        if pages is not self._pages:
            self._pages = pages
            self._guess.cache_clear()
        known, note, title = pages.get(address.page), pages.note(address.page), title[:_MAX_TEXT]
        note = note if known else None
        language = note.language if note else pages.space.language
        page = known
        if page is None or (note and note.coverage is Coverage.NONE):
            if note and title in ("", note.shell_title[:_MAX_TEXT]):  # no script has retitled the shell
                title = note.shell_words[: 2 * _MAX_TEXT]
            title = f"{title} {address.words}"
            page = self._guess(pages, address.page, title)
        text = (search or address.search)[:_MAX_TEXT]
        if not text and "?" in referrer and (source := self._address(referrer[:_MAX_RAW_URL])):
            text = source.search if source.host != address.host else ""  # ours was counted on its own page
        private_by: Privacy | None
        if address.sensitive:
            private_by = "url"
        elif known and known.sensitive:
            private_by = "language" if note and not note.judged else "page"
        else:
            private_by = _judge_title(title, language) or _judge(text, language, "search")
        stems = keywords(text, pages.space.language) if text else ()
        searched = tuple(dict.fromkeys(stems))[:_MAX_SEARCH_TERMS]
        if address.search and page.substance > LEAST_SUBSTANCE:  # a list of results
            page = msgspec.structs.replace(page, substance=LEAST_SUBSTANCE)
        before = (
            self._before(pages, address, referrer) if referrer and page.substance < _SAYS_LITTLE else None
        )
        return PageContext(address, page, known is not None, note, searched, text, title, private_by, before)

    def _before(self, pages: PageTable, address: Address, referrer: str) -> Page | None:
        """Only a page of the same site that has been read, and is not sensitive."""
        source = self._address(referrer[:_MAX_RAW_URL])
        if not (source and address.site and source.site == address.site) or source.sensitive or source.search:
            return None
        page = pages.get(source.page)
        return page if page and not page.sensitive and page.id != pages.resolve(address.page) else None

    def _read_address(self, text: str) -> Address | None:
        url = parse_url(text)
        if url is None:
            return None
        found = self._scope.locate(url)
        canonical = found[1] if found else f"{url.origin()}{self._scope.local_part(url)}"
        asked = filter(None, map(url.query.get, self._search_parameters)) if url.raw_query_string else ()
        return Address(
            page=page_id(canonical),
            url=canonical,
            site=found[0].name if found else "",
            host=host_name(url),
            words=url.path.removesuffix(url.suffix)[:_MAX_TEXT].replace("_", " "),
            search=next(iter(asked), "")[:_MAX_TEXT],
            sensitive=self._is_sensitive_url(canonical) or self._is_sensitive_url(text.partition("#")[0]),
        )

    @staticmethod
    def _read_unknown_page(pages: PageTable, id: int, text: str) -> Page:
        return pages.guess(id, dict.fromkeys(keywords(text, pages.space.language), 1.0))


@lru_cache(maxsize=8192)
def _judge_title(text: str, language: str) -> Privacy | None:
    return _judge(text, language, "title")


def _judge(text: str, language: str, source: Privacy) -> Privacy | None:
    if not text:
        return None
    if is_sensitive_text(text, language):
        return source
    return None if can_judge_text(text, language) else "language"
