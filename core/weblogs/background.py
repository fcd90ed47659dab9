"""Requests that browsers and scripts make by themselves: prefetches, data routes, APIs and feeds."""

import re
from collections.abc import Mapping

SPECULATIVE = re.compile("prefetch|prerender|preview", re.IGNORECASE)  # as a request's purpose

_NEVER_PAGE = re.compile(
    r"/(?:_next|_nuxt|__nuxt\w*|_ipx|_astro|_image|_server-islands|_actions|_serverFn|_server|__manifest|_gatsby"
    r"|_vercel|\.netlify|cdn-cgi|\.well-known|_blazor|_framework|_fragment|_wdt|_api|_partials"
    r"|wp-json|wp-admin|wp-includes|wp-content|wc-api|ghost/api|members/api|rails/active_storage"
    r"|page_cache/block|customer/section/load)(?:[/?]|$)"
    r"|/(?:(?:admin-)?ajax|wp-cron|wp-login|xmlrpc|matomo|piwik|load|api|rest|opensearch_desc)\.php(?:[/?]|$)"
    r"|[?&](?:_rsc|_data|_routes|__nextDataReq|x-sveltekit-invalidated|rest_route|wc-ajax|wc-api|_wrapper_format"
    r"|ajax_form|option=com_ajax|feed=(?:comments-)?(?:rss2?|atom|rdf)"
    r"|(?:_?format|output|alt)=(?:json|rss|atom|feed|xml))(?:[=&]|$)"
)
_SELDOM_PAGE = re.compile(
    r"/(?:api|ajax|xhr|graphql|gql|trpc|jsonapi|oembed)(?:/|\.(?:php|aspx?)$|$)"
    r"|^/(?:rest|v\d|socket\.io|sockjs(?:-node)?|signalr|livewire)/"
    r"|/(?:feeds?|rss2?|atom)(?:/(?:rss2?|atom|rdf|json|podcast|posts/default))?(?:/|\.php)?$"
    r"|^/(?:health(?:z|check)?|livez|readyz|ping|heartbeat|metrics|server-status)/?$|/embed/$"
)
_ARTICLE = re.compile(r"\.html?$|/(?:tags?|category|topics?|wiki)/(?:api|ajax|graphql|feeds?|rss|atom)/?$")
_DOCUMENTS = ("text/html", "application/xhtml")


def is_never_page(target: str) -> bool:
    """Whether a framework has reserved the path, or a parameter, for its scripts."""
    return _NEVER_PAGE.search(target) is not None


def is_seldom_page(path: str) -> bool:
    """Whether most sites have an API or a feed there. Some have articles, so it takes evidence."""
    return _SELDOM_PAGE.search(path) is not None and not _ARTICLE.search(path)


def shown_by(headers: Mapping[str, str]) -> bool | None:
    """Whether a reader was shown a page, going by the logged headers, by role. None if they don't tell."""
    get = headers.get
    kind, destination = get("content_type", "").lower(), get("destination", "")
    is_document = kind.startswith(_DOCUMENTS)
    is_navigation = destination in ("document", "iframe", "frame") or get("mode") == "navigate"
    if (
        SPECULATIVE.search(get("purpose", ""))
        or "router" in headers
        or get("requested_with", "").lower() == "xmlhttprequest"
        or ("/" in kind and not is_document)
        or ((destination or "mode" in headers) and not is_navigation)
    ):
        return False
    return is_document or None
