"""What a request says about its page: which one it is, what was searched for, and whether it is private."""

from functools import lru_cache

import msgspec

from core.content.sensitive import is_sensitive_text
from core.content.words import keywords
from core.errors import Refusal
from core.globs import compile_globs
from core.ids import page_id
from core.settings import Settings
from core.targeting.pages import Page, PageTable
from core.urls import MAX_URL_LENGTH, host_name, parse_url

_MAX_TEXT = 300  # characters read of a title or a search
_MAX_SEARCH_TERMS = 16
_MAX_RAW_URL = 4 * MAX_URL_LENGTH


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
    searched: tuple[str, ...]
    sensitive: bool  # the view must stay out of the visitor's profile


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
            raise Refusal("`url` must be the page's full address, like https://example.org/jazz")
        return address

    def read(
        self, pages: PageTable, url: str, title: str = "", search: str = "", referrer: str = ""
    ) -> PageContext:
        address = self.address(url)
        if pages is not self._pages:
            self._pages = pages
            self._guess.cache_clear()
        known = pages.get(address.page)
        page = known or self._guess(pages, address.page, f"{title[:_MAX_TEXT]} {address.words}")
        language = pages.space.language
        text = (search or address.search)[:_MAX_TEXT]
        if not text and "?" in referrer and (source := self._address(referrer[:_MAX_RAW_URL])):
            text = source.search if source.host != address.host else ""  # ours was counted on its own page
        sensitive = page.sensitive or address.sensitive or bool(text and is_sensitive_text(text, language))
        searched = tuple(dict.fromkeys(keywords(text, language)))[:_MAX_SEARCH_TERMS] if text else ()
        return PageContext(address, page, known is not None, searched, sensitive)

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
        language = pages.space.language
        [page] = pages.embed([id], [dict.fromkeys(keywords(text, language), 1.0)])
        return msgspec.structs.replace(page, sensitive=is_sensitive_text(text, language))
