import gzip
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st
from yarl import URL

from core.common.errors import UserError
from core.common.urls import Sites
from core.crawl.bounds import is_public
from core.crawl.links import LinkFilter, is_trap, link_cost
from core.crawl.markup import read_markup
from core.crawl.robots import MAX_ROBOTS_BYTES, Robots
from core.crawl.sitemaps import MAX_SITEMAP_BYTES, read_sitemap
from tests.support import CASES

HOME = "https://news.example"
SITES = Sites([HOME], ["page", "tag"])


def links(body, path="/dir/here"):
    markup = read_markup(body, "text/html", URL(HOME + path))
    return {
        url.removeprefix(HOME) for url in LinkFilter(SITES).follow(HOME + path, 0, markup.base, markup.links)
    }


@pytest.mark.parametrize(
    ("case", "allowed", "denied"),
    [("20-bom", "/news", "/members/a"), ("21-longest-match", "/shop/guides/tents", "/shop/cart")],
)
def test_awkward_robots_files_are_understood(case, allowed, denied):
    robots = Robots((CASES / f"{case}.robots.txt").read_bytes(), URL(HOME))
    assert robots.allows(URL(HOME + allowed))
    assert not robots.allows(URL(HOME + denied))


def test_our_own_group_in_robots_txt_wins_and_its_delay_is_capped():
    text = b"User-agent: *\nDisallow: /\n\nUser-agent: smarttargetbot\nDisallow: /*.php$\nCrawl-delay: 9999"
    robots = Robots(text, URL(HOME))
    assert [robots.allows(URL(HOME + path)) for path in ("/a", "/a.php")] == [True, False]
    assert robots.delay_s == 60


def test_a_group_is_ours_only_if_it_names_our_whole_product_token():
    text = b"User-agent: Smart\rDisallow: /a\rUser-agent: SmartTargetBot/1.0\rDisallow: /b"
    assert [Robots(text, URL(HOME)).allows(URL(HOME + path)) for path in ("/a", "/b")] == [True, False]
    assert Robots(b"User-agent: Smart\nDisallow: /", URL(HOME)).allows(URL(HOME))


def test_a_rule_that_the_size_limit_cuts_is_left_out():
    text = b"\nUser-agent: *\nDisallow: /a\nDisallow: /".rjust(MAX_ROBOTS_BYTES + 1, b"#")
    assert [Robots(text, URL(HOME)).allows(URL(HOME + path)) for path in ("/a", "/b")] == [False, True]


def test_a_sitemap_may_follow_a_warning_and_hold_comments_and_bare_ampersands():
    locations = ["<!-- new -->/a", "/b?tag=1&page=2", "/c?tag=1&amp;page=2", "<![CDATA[/d?tag=1&page=2]]>"]
    entries = "".join(f"<url><loc>{location}</loc></url>" for location in locations)
    found = read_sitemap(f'Warning: old PHP\n<?xml version="1.0"?><urlset>{entries}</urlset>'.encode())
    assert found.pages == ["/a", *(f"/{name}?tag=1&page=2" for name in "bcd")]


def test_a_sitemap_may_start_with_a_blank_line_or_be_plain_text():
    urls = ["http://127.0.0.1:8765/a", "http://127.0.0.1:8765/b"]
    assert read_sitemap((CASES / "24-blank-first-line.sitemap.xml").read_bytes()).pages == urls
    assert read_sitemap("\r\n".join(urls).encode("utf-8-sig")).pages == urls


def test_a_sitemaps_images_are_no_pages_and_a_cut_one_gives_what_it_has():
    body = b"<urlset xmlns:i='i'><url><i:image><i:loc>/i</i:loc></i:image><loc> /a </loc></url><url><l"
    assert read_sitemap(body).pages == ["/a"]


def test_a_sitemap_with_entities_or_past_the_size_limit_is_refused():
    with pytest.raises(UserError, match="entities"):
        read_sitemap(b'<!DOCTYPE u [<!ENTITY a "b">]><urlset><url><loc>&a;</loc></url></urlset>')
    with pytest.raises(UserError, match="larger"):
        read_sitemap(gzip.compress(bytes(MAX_SITEMAP_BYTES + 1), 1))


def test_one_malformed_link_costs_no_other():
    assert links((CASES / "28-one-bad-link.html").read_bytes()) == {"/a", "/b"}


def test_links_resolve_against_the_page_or_its_base():
    body = b'<a href="x">.</a><a href="?page=2&sort=up">.</a><a href="//www.news.example/y">.</a>'
    assert links(body) == {"/dir/x", "/dir/here?page=2", "/y"}
    assert links(b'<base href="/other/">' + body) == {"/other/x", "/other/?page=2", "/y"}


def test_links_are_read_in_the_declared_charset():
    assert links('<meta charset="gbk"><a href="/新">.</a>'.encode("gbk")) == {"/%E6%96%B0"}


@pytest.mark.parametrize(
    ("header", "noindex"),
    [
        ("none", True),
        ("max-snippet: 5, noindex", True),
        ("SmartTargetBot: noindex", True),
        ("otherbot: nofollow, noindex", False),
        ("max-image-preview: none", False),
    ],
)
def test_a_robots_header_counts_when_it_is_meant_for_us(header, noindex):
    assert read_markup(b"<p>text", "text/html", URL(HOME), [header]).noindex == noindex


def test_an_instant_refresh_names_the_real_page():
    body = b"""<meta http-equiv="Refresh" content="0; URL='/new'">"""
    assert read_markup(body, "text/html", URL(HOME)).canonical == URL(f"{HOME}/new")


def test_combined_filters_are_a_trap_and_dated_articles_are_no_calendar():
    assert is_trap(f"{HOME}/shop?tag=a&tag=b")
    assert not is_trap(f"{HOME}/shop?page=2&tag=b")
    assert link_cost(f"{HOME}/2026/05/spring", f"{HOME}/2026/06/summer") == 1
    assert link_cost(f"{HOME}/events?page=2026-05-01", f"{HOME}/events?page=2026-05-02") > 1


def test_only_addresses_on_the_public_internet_are_public():
    private = "10.0.0.1 100.64.0.1 169.254.0.1 0.0.0.0 224.0.0.1 ::1 fd00::1 fe80::1 fec0::1"
    wrapped = "::ffff:10.0.0.1 64:ff9b::a00:1 2002:a00:1:: ::10.0.0.1"
    assert not [address for address in f"{private} {wrapped}".split() if is_public(address)]
    assert all(map(is_public, ["1.2.3.4", "2a00::1", "64:ff9b::102:304"]))


PIECES = [
    "//",
    "/",
    "..",
    "http:",
    "news.example",
    "@",
    ":",
    "[",
    "]",
    "%",
    "%2e",
    "?",
    "\\",
    " ",
    "é",
    "99999",
]


@given(
    st.lists(st.lists(st.sampled_from(PIECES) | st.text(max_size=2), max_size=7).map("".join), max_size=30)
)
def test_any_link_gives_a_canonical_site_page_or_nothing(hrefs):
    for url in LinkFilter(SITES).follow(HOME, 0, URL(f"{HOME}/a/b"), hrefs):
        assert url.startswith(f"{HOME}/")
        assert SITES.page_url(url) == url


@given(st.sampled_from([b"", b"\x1f\x8b", b"<urlset><url><loc>", b"http", b"<a href="]), st.binary())
def test_any_bytes_are_read_or_refused(start, rest):
    assert Robots(start + rest, URL(HOME)).allows(URL(f"{HOME}/robots.txt"))
    assert all(path.startswith("/") for path in links(start + rest))
    with suppress(UserError):
        assert read_sitemap(start + rest).pages


def test_feeds_are_sitemaps():
    listed = read_sitemap((CASES / "40-feed.sitemap.xml").read_bytes()).pages
    assert listed == [f"http://127.0.0.1:8765/only/feed{number}.html" for number in (1, 2)]
    atom = b"""<feed xmlns="http://www.w3.org/2005/Atom"><link href="/"/><entry><link href="/a"/>
        <link rel="enclosure" href="/a.mp3"/></entry>
        <entry><link rel="alternate" href="/b"/></entry></feed>"""
    rss = b"<rss><item><link><![CDATA[ /a ]]></link></item><item><link>/?p=1&b</link></item></rss>"
    assert read_sitemap(atom).pages + read_sitemap(rss).pages == ["/a", "/b", "/a", "/?p=1&b"]
