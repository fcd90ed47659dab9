import pytest

from core.common.errors import UserError
from tests.support.site import Answer, html, redirect, sitemap


@pytest.fixture
def loopback_is_public(monkeypatch):
    monkeypatch.setattr("agents.crawler.client.is_public", lambda address: address == "127.0.0.1")


@pytest.mark.usefixtures("loopback_is_public")
def test_only_robots_txt_leads_to_another_host(rig, site, other):
    site["/robots.txt"] = "Sitemap: /index.xml\nSitemap: /moved.xml"
    site["/index.xml"] = sitemap(f"{other.url}/child.xml", "/pages.xml", index=True)
    site["/pages.xml"], site["/moved.xml"] = sitemap(f"{other.url}/listed"), redirect(f"{other.url}/moved")
    site["/"] = html("home", other.url, "/out", head=f'<link rel="canonical" href="{other.url}/">')
    site["/out"] = site["/asked"] = redirect(f"{other.url}/target")
    rig.want("/asked")
    assert rig.crawl().pages == 1
    site["/robots.txt"] = redirect(f"{other.url}/robots.txt")
    assert rig.crawl().pages == 1
    assert other.requests == []


@pytest.mark.parametrize("is_public", [True, False])
def test_robots_txt_may_name_a_sitemap_on_another_public_host(request, rig, site, other, is_public):
    if is_public:
        request.getfixturevalue("loopback_is_public")
    site["/robots.txt"], site["/"], site["/a"] = f"Sitemap: {other.url}/index.xml", html("home"), html("a")
    other["/index.xml"] = sitemap(f"{other.url}/pages.xml", index=True)
    other["/pages.xml"] = sitemap(f"{site.url}/a", f"{other.url}/theirs")
    assert rig.crawl().pages == 1 + is_public
    assert (bool(other.requests), other.hits("/theirs")) == (is_public, 0)
    assert ("private address" in str(rig.describe())) != is_public


def test_a_site_in_a_folder_stays_in_it(rig, site):
    site["/blog/"], site["/blog/out"] = html("blog", "/shop", "/blogger", "out"), redirect("/shop")
    rig.start(f"{site.url}/blog/")
    assert rig.crawl().pages == 1
    assert site.hits("/shop") == site.hits("/blogger") == 0


def test_a_site_that_has_moved_is_refused_with_its_new_address(rig, site, other):
    site.otherwise = redirect(f"{other.url}/?secret=1")
    with pytest.raises(UserError, match=f"redirects to {other.url}/, .*--site"):
        rig.crawl()


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "shop.test", "[::ffff:127.0.0.1]"])
def test_a_landing_page_may_not_have_a_private_address(rig, other, host):
    rig.land(f"http://{host}:{other.port}/")
    assert other.requests == []
    assert "private address" in str(rig.describe()["problems"])


def test_reserved_domains_are_not_looked_up(rig, looked_up):
    rig.land("https://shop.example/a", "http://www.shop.invalid./")
    assert str(rig.describe()["problems"]).count("reserved") == 2
    assert not [name for name in looked_up if "shop" in name]


@pytest.mark.usefixtures("loopback_is_public")
def test_a_landing_page_redirects_only_on_its_own_host_and_is_no_site_page(rig, site, other):
    shop = f"http://shop.test:{other.port}"
    site["/"] = html("home")
    other["/offer?sku=1"] = redirect(f"http://www.shop.test:{other.port}/final")
    other["/final"], other["/away"] = (
        html("offer", "/more"),
        redirect(f"http://third.test:{other.port}/third"),
    )
    rig.land(f"{shop}/offer?sku=1", f"{shop}/away")
    assert rig.crawl().pages == 1
    assert {url: fetch.on_site for url, fetch in rig.held().items()} == {
        "/": True,
        f"{shop}/offer?sku=1": False,
    }
    assert other.hits("/third") == other.hits("/more") == 0
    other.requests.clear()
    rig.land()
    rig.crawl()
    assert (rig.held().keys(), other.requests) == ({"/"}, [])


def test_a_landing_page_may_be_a_site_page_too(rig, site):
    site["/"], site["/a"] = html("home", "/a", "/quiet"), html("a")
    site["/quiet"] = html("quiet", head='<meta name="robots" content="noindex">')
    rig.land(f"{site.url}/a", f"{site.url}/quiet")
    assert rig.crawl().pages == 2
    assert {path: fetch.on_site for path, fetch in rig.held().items()} == {
        "/": True,
        "/a": True,
        "/quiet": False,
    }
    rig.land()
    assert rig.crawl().pages == 2
    assert rig.held().keys() == {"/", "/a"}


def test_neither_cookies_nor_the_environments_proxy_are_used(rig, site, other, monkeypatch):
    monkeypatch.setenv("http_proxy", other.url)
    monkeypatch.setenv("no_proxy", "")
    site["/"], site["/a"] = Answer(html("home", "/a"), headers={"Set-Cookie": "a=1"}), html("a")
    rig.start(f"http://news.test:{site.port}")
    assert rig.crawl().pages == 2
    assert other.requests == []
    assert not any(request.headers["Cookie"] for request in site.requests)
