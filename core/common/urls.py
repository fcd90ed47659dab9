"""One spelling for each page, and the question of whether a URL is on the publisher's sites."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from urllib.parse import parse_qsl, quote, unquote_to_bytes, urlencode

from yarl import URL

from core.common.errors import UserError

MAX_URL_LENGTH = 2048  # of a canonical URL, that is, without the parameters that are dropped

_PLAIN_PATH = re.compile(r"[A-Za-z0-9/_.~-]*")
_PATH_SESSION = re.compile(r";(?:jsessionid|phpsessid|sid)=[^/]*", re.IGNORECASE)
_TRACKING = re.compile(r"utm_.*|gclid|fbclid|msclkid|mc_[ce]id", re.IGNORECASE)

_FRONT_NAMES = ("", "/", "/index.html", "/index.htm", "/index.php", "/search", "/search/", "/search.html")
_LANGUAGES = (
    "ar bg bn ca cs cy da de el en es et eu fa fi fr ga gl he hi hr hu id is it ja ko lt lv ms nb nl no pl "
    "pt ro ru sk sl sq sr sv sw ta th tr uk ur vi zh de-AT de-CH de-DE en-AU en-CA en-GB en-IN en-US es-ES "
    "es-MX fr-BE fr-CA fr-CH fr-FR it-IT ja-JP ko-KR nl-BE nl-NL pt-BR pt-PT zh-CN zh-TW zh-Hans zh-Hant"
)
_LANGUAGE_FOLDERS = sorted({*_LANGUAGES.split(), *_LANGUAGES.lower().split()})


def parse_url(text: str) -> URL | None:
    """The parsed URL, or None unless it is a well-formed, absolute http or https URL."""
    try:
        url = URL(text.strip())
        return url if url.scheme in ("http", "https") and url.host and url.port else None
    except ValueError:
        return None


def resolve(base: URL, reference: str) -> URL | None:
    """Where a link or a redirect leads, or None unless that is a well-formed http or https URL."""
    try:
        return parse_url(str(base.join(URL(reference.strip()))))
    except ValueError:
        return None


def _path(url: URL) -> str:
    path = url.raw_path or "/"
    if _PLAIN_PATH.fullmatch(path):
        return path
    segments = _PATH_SESSION.sub("", path).split("/")
    return "/".join(quote(unquote_to_bytes(segment), safe="!$&'()*+,=:@") for segment in segments)


def _query(url: URL, keeps: Callable[[str], bool]) -> str:
    """Values in an older charset than UTF-8 keep their bytes, or they would all look alike."""
    pairs = parse_qsl(url.raw_query_string, keep_blank_values=True, errors="surrogateescape")
    query = urlencode(sorted({pair for pair in pairs if keeps(pair[0])}), errors="surrogateescape")
    return f"?{query}" if query else ""


def _authority(url: URL) -> tuple[str, int | None]:
    """What a site shares with its www and https variants."""
    host = (url.raw_host or "").rstrip(".").removeprefix("www.")
    return host, None if url.is_default_port() else url.port


def host_name(url: URL) -> str:
    """The name that a host shares with its www and https variants, such as `example.org:8000`."""
    host, port = _authority(url)
    return f"{host}:{port}" if port else host


@dataclass(frozen=True)
class Site:
    """A configured site: everything at or below one folder of one host."""

    start_url: str
    origin: str
    authority: tuple[str, int | None]
    folder: str  # without the closing slash; empty for a whole host

    @classmethod
    def parse(cls, text: str) -> "Site":
        url = parse_url(text if "://" in text else f"https://{text}")
        if url is None:
            raise UserError(f"{text!r} is not a site's address. Write it like https://example.org")
        origin, path = str(url.origin()), _path(url)
        folder, _, last = path.rpartition("/")
        return cls(origin + path, origin, _authority(url), folder if "." in last else path.rstrip("/"))

    @property
    def host(self) -> str:
        """As `host_name` gives it."""
        host, port = self.authority
        return f"{host}:{port}" if port else host

    @property
    def name(self) -> str:
        """How rules and reports name the site, such as `example.org/blog`."""
        return self.host + self.folder


class Sites:
    """The publisher's sites. Only `page_parameters` survive in their URLs: the rest may hold secrets."""

    def __init__(self, urls: Iterable[str], page_parameters: Iterable[str]) -> None:
        self.all = tuple(Site.parse(url) for url in urls)
        self._deepest_first = sorted(self.all, key=lambda site: -len(site.folder))
        self._parameters = frozenset(page_parameters)

    def hosts(self, url: URL) -> bool:
        """Whether the URL is on the host of a site, or of its www or https variant, in any folder."""
        authority = _authority(url)
        return any(site.authority == authority for site in self.all)

    def locate(self, url: URL) -> tuple[Site, str] | None:
        """The site that holds a URL and the page's canonical URL, or None when no site holds it."""
        authority, path = _authority(url), _path(url)
        for site in self._deepest_first:
            if site.authority == authority and f"{path}/".startswith(f"{site.folder}/"):
                canonical = site.origin + self.local_part(url)
                return (site, canonical) if len(canonical) <= MAX_URL_LENGTH else None
        return None

    def front_pages(self) -> list[str]:
        """The canonical URLs at which sites usually have front pages and search results."""
        roots = ("", *(f"/{tag}" for tag in _LANGUAGE_FOLDERS))
        paths = [root + name for root in roots for name in _FRONT_NAMES]
        return [site.origin + (site.folder + path or "/") for site in self.all for path in paths]

    def page_url(self, text: str) -> str | None:
        """The canonical URL of a page on the sites, or None for any other text."""
        url = parse_url(text)
        found = self.locate(url) if url else None
        return found[1] if found else None

    def local_part(self, url: URL) -> str:
        """The canonical path and query."""
        if not url.raw_query_string:
            return _path(url)
        return _path(url) + _query(url, lambda name: name in self._parameters)

    def landing_url(self, text: str) -> str | None:
        """Where an ad's landing page is held. It keeps its query, which the advertiser chose."""
        url = parse_url(text)
        if url is None:
            return None
        found = self.locate(url)
        origin = found[0].origin if found else str(url.origin())
        return origin + _path(url) + _query(url, lambda name: not _TRACKING.fullmatch(name))
