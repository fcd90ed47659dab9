"""Where the crawler may go."""

from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

from yarl import URL

from core.common.ids import page_id
from core.common.urls import Sites, host_name, parse_url
from core.crawl.page import CrawlEntry, Source

_NAT64 = ip_network("64:ff9b::/96")


def is_public(address: str) -> bool:
    """Whether an IP address is on the public internet, as is any IPv4 address that it wraps."""
    ip = ip_address(address)
    if isinstance(ip, IPv6Address):
        ip = IPv4Address(ip.packed[-4:]) if ip in _NAT64 else ip.ipv4_mapped or ip.sixtofour or ip
    site_local = isinstance(ip, IPv6Address) and ip.is_site_local
    return ip.is_global and not (ip.is_multicast or ip.is_reserved or site_local)


def is_loopback(url: URL) -> bool:
    try:
        return ip_address(url.host or "").is_loopback
    except ValueError:
        return _top_domain(url) == "localhost"


def is_placeholder(url: URL) -> bool:
    """Whether the host is under a domain that is reserved never to exist."""
    return _top_domain(url) in ("example", "invalid")


def _top_domain(url: URL) -> str:
    return (url.host or "").rstrip(".").rpartition(".")[2]


def site_of(sites: Sites, url: str) -> str | None:
    """The name of the site that has a page at exactly this canonical URL."""
    parsed = parse_url(url)
    found = sites.locate(parsed) if parsed else None
    return found[0].name if found and found[1] == url else None


def exact_page(sites: Sites, url: URL) -> str | None:
    """The site page at a URL, unless reaching it takes a query parameter that page URLs drop."""
    found = sites.locate(url)
    return found[1] if found and found[1] == sites.landing_url(str(url)) else None


def may_visit(sites: Sites, page: CrawlEntry, url: URL) -> bool:
    """Whether a page may be fetched from `url`, at first or after a redirect."""
    return sites.locate(url) is not None or (page.landing and host_name(url) == page.host)


def new_name(sites: Sites, page: CrawlEntry) -> str | None:
    """The canonical URL of a bare path, or of a page that was noted under other settings."""
    if page.landing or page.source == Source.RULES or not sites.all:
        return None
    url = sites.page_url(page.url if page.host else sites.all[0].origin + page.url)
    return None if url == page.url else url


def is_misfiled(sites: Sites, page: CrawlEntry) -> bool:
    """Whether a change of the settings has altered what a page is."""
    if renamed := new_name(sites, page):
        return page.alias_of != page_id(renamed)
    if not page.host:
        return bool(sites.all)
    site = site_of(sites, page.url)
    if site is None and not page.landing:
        return True
    return site != page.site and (page.site is not None or page.digest is not None)
