import asyncio
import random
from collections import Counter, defaultdict
from contextlib import asynccontextmanager
from datetime import date
from ipaddress import ip_address, ip_network

import pytest
from aiohttp import web
from aiohttp.test_utils import TestClient, TestServer
from crawlerdetect import CrawlerDetect
from hypothesis import given
from hypothesis import strategies as st
from lxml import etree, html
from protego import Protego
from yarl import URL

from console.demo.campaigns import rules
from console.demo.content import SECTION_SLUGS, search
from console.demo.site import adverts, application, articles
from console.demo.visitors import BURST_VISITS, simulate

ADS = "http://ads.example"
SITE = "http://magazine.example"


def browse(reader):
    async def run():
        async with TestClient(TestServer(application(ADS))) as client:
            return await reader(client)

    return asyncio.run(run())


def get(path, **options):
    async def once(client):
        response = await client.get(path, **options)
        return response, await response.read()

    return browse(once)


@pytest.fixture(scope="module")
def linked_pages():
    async def crawl(client):
        pages, waiting = {}, {"/"}
        while waiting:
            path = waiting.pop()
            response = await client.get(path, raise_for_status=True)
            pages[path] = html.fromstring(await response.text())
            waiting |= set(pages[path].xpath("//a/@href")) - pages.keys()
        return pages

    return browse(crawl)


def test_six_sections_have_six_short_articles_each():
    assert Counter(article.section for article in articles()) == dict.fromkeys(SECTION_SLUGS, 6)
    assert all(110 <= len(" ".join(article.paragraphs).split()) <= 150 for article in articles())


def test_links_and_the_sitemap_reach_the_whole_magazine_and_no_shop(linked_pages):
    listed = {URL(url).path for url in etree.fromstring(get("/sitemap.xml")[1]).xpath("//*/*/*/text()")}
    expected = {"/", *(f"/{slug}/" for slug in SECTION_SLUGS), *(article.path for article in articles())}
    assert listed == linked_pages.keys() == expected
    assert len(expected) == 43


def test_every_page_has_its_slots_and_loads_only_the_tag_from_elsewhere(linked_pages):
    for path, page in linked_pages.items():
        slots = {slot.get("data-smarttarget") for slot in page.xpath("//*[@data-smarttarget]")}
        others = {"banner", "html5", "unsold"} if path == "/" else set()
        assert slots == ({"side", "below"} if page.xpath("//article") else {"side", *others})
        assert [link for link in page.xpath("//@src | //@href") if link[0] != "/"] == [f"{ADS}/tag.js"]


def test_the_files_that_a_page_loads_exist(linked_pages):
    paths = linked_pages["/"].xpath("//link/@href | //script[not(@async)]/@src")
    assert [get(path)[0].status for path in paths] == [200, 200, 200]


def test_robots_may_read_articles_and_shops_but_not_searches():
    robots = Protego.parse(get("/robots.txt")[1].decode())
    paths = (articles()[0].path, adverts()[0].path, "/search?q=jazz")
    assert [robots.can_fetch(SITE + path, "any") for path in paths] == [True, True, False]


def test_an_unchanged_page_is_not_sent_again():
    held = {"If-None-Match": get("/music/")[0].headers["ETag"]}
    assert get("/music/", headers=held)[0].status == 304
    assert get("/cooking/", headers=held)[0].status == 200


def test_an_unknown_page_is_not_found():
    assert get("/music/nothing")[0].status == 404


def test_a_search_lists_the_best_match_first():
    page = html.fromstring(get("/search", params={"q": "GUITAR string"})[1])
    assert page.xpath("//main//a/@href")[0] == "/music/changing-guitar-strings"
    assert search("guitar telescope") == search(" ") == []


def test_a_query_stays_text():
    query = '"><b id="mine">{{ 1 + 1 }}'
    page = html.fromstring(get("/search", params={"q": query})[1])
    assert page.xpath("//input[@name='q']/@value") == [query]
    assert not page.xpath("//b")


@given(st.sampled_from(articles()), st.data())
def test_an_article_is_found_by_any_of_its_keywords(article, data):
    assert article in search(data.draw(st.sampled_from(article.keywords)))


def test_each_section_has_a_campaign_whose_ads_lead_to_a_fictional_shop():
    *sold, house = campaigns = rules(f"{SITE}/", date(2027, 1, 30), image="a", bundle="b")["campaigns"]
    assert [each["end"] for each in sold if "goal" in each] == ["2027-02-05"] * 3 + ["2027-02-01"]
    paying = [each for each in sold if "goal" not in each and "tier" not in each]
    assert [(each["id"], len(each["ads"])) for each in paying] == [(slug, 2) for slug in SECTION_SLUGS]
    assert house["tier"] == "house"
    for url in {ad["url"] for campaign in campaigns for ad in campaign["ads"]}:
        response, body = get(url.removeprefix(SITE))
        assert response.status == 200
        assert b"advertiser is fictional" in body


class AdServer:
    """The public API, with the campaigns in rotation. Its first requests fail in the given ways."""

    def __init__(self, failures=()):
        self.failures = list(failures)
        self.views = []
        self.events = []
        self.other_paths = []
        self.hosts = set()
        self.viewed = asyncio.Event()

    async def handle(self, request):
        self.hosts.add(request.url.host)
        if self.failures:
            if self.failures.pop() == "hang up":
                request.transport.close()
            return web.Response(status=503)
        if request.path == "/v1/decide":
            return self.decide(request.headers, await request.json())
        _, campaign, event = request.path.split("/", 2)
        if event not in ("impression", "impression/viewable", "click"):
            self.other_paths.append(request.path)
            return web.Response()
        self.events.append((f"/{event}", request.headers["X-Forwarded-For"], campaign))
        if event == "click":
            raise web.HTTPFound("/shop/landing")
        return web.Response(status=204)

    def decide(self, headers, body):
        self.views.append((headers, body))
        self.viewed.set()
        campaign = SECTION_SLUGS[len(self.views) % len(SECTION_SLUGS)]
        # This host is the mock's own under another name, so the Host header shows which one readers used.
        ad = {
            "campaign": campaign,
            "impression_url": f"{self.url.with_host('localhost')}/{campaign}/impression",
            "click_url": f"{self.url.with_host('localhost')}/{campaign}/click",
        }
        slots = [{"id": slot["id"], "ad": ad if slot["id"] == "side" else None} for slot in body["slots"]]
        return web.json_response({"mode": "contextual", "page_view": "1", "slots": slots})

    @asynccontextmanager
    async def running(self):
        app = web.Application()
        app.router.add_route("*", "/{path:.*}", self.handle)
        async with TestServer(app) as server:
            self.url = server.make_url("/").origin()
            yield str(self.url)


def visited(visits, failures=()):
    async def run():
        server = AdServer(failures)
        async with server.running() as url:
            await simulate(url, SITE, random.Random(1), visits, pace_s=0)
        return server

    return asyncio.run(run())


@pytest.fixture(scope="module")
def traffic():
    return visited(600)


def test_readers_make_the_visits_asked_for_and_see_every_ad(traffic):
    assert sum("previous_dwell_s" not in body for _, body in traffic.views) == 600
    assert sum(path == "/impression" for path, _, _ in traffic.events) == len(traffic.views)


def test_readers_open_real_pages_and_sometimes_search(traffic, linked_pages):
    searches = [body["search"] for _, body in traffic.views if "search" in body]
    assert searches
    assert all(search(query) for query in set(searches))
    assert {URL(body["url"]).path for _, body in traffic.views} <= {*linked_pages, "/search"}


def test_readers_talk_only_to_the_ad_server_and_follow_no_redirect(traffic):
    assert traffic.hosts == {traffic.url.host}
    assert traffic.other_paths == []


def test_most_ads_stay_in_view_and_a_few_clicks_come_twice(traffic):
    counts = Counter(path for path, _, _ in traffic.events)
    assert 0.6 < counts["/impression/viewable"] / counts["/impression"] < 0.8
    clicks = [event for event in traffic.events if event[0] == "/click"]
    assert 0.7 < len(set(clicks)) / len(clicks) < 1


def test_all_but_a_few_readers_look_like_browsers_at_addresses_of_their_own(traffic):
    agents = Counter(headers["User-Agent"] for headers, _ in traffic.views)
    [bot] = filter(CrawlerDetect().isCrawler, agents)
    assert agents[bot] < 0.1 * agents.total()
    known = {
        (body["visitor"], headers["X-Forwarded-For"]) for headers, body in traffic.views if body["consent"]
    }
    assert len(known) == len(dict(known)) == len({address for _, address in known})
    assert all(ip_address(address) in ip_network("198.18.0.0/15") for _, address in known)


def test_most_readers_consent_a_few_send_gpc_and_some_return(traffic):
    arrivals = [(headers, body) for headers, body in traffic.views if "previous_dwell_s" not in body]
    assert 0.7 < sum(body["consent"] for _, body in arrivals) / len(arrivals) < 0.95
    assert 0 < sum("Sec-GPC" in headers for headers, _ in arrivals) / len(arrivals) < 0.15
    assert 0.6 < len({headers["X-Forwarded-For"] for headers, _ in arrivals}) / len(arrivals) < 0.9
    assert all(("visitor" in body) == body["consent"] for _, body in traffic.views)


def test_readers_click_more_on_the_subject_that_they_read_most(traffic):
    read = defaultdict(Counter)
    for headers, body in traffic.views:
        if len(body["slots"]) == 2:
            read[headers["X-Forwarded-For"]][URL(body["url"]).parts[1]] += 1
    counts = Counter(
        (path, campaign == read[address].most_common(1)[0][0]) for path, address, campaign in traffic.events
    )
    liked, other = (counts["/click", match] / counts["/impression", match] for match in (True, False))
    assert liked > 2 * other > 0


def test_an_outage_loses_no_page_view():
    calm, troubled = visited(8), visited(8, ["hang up", "unavailable"] * 3)
    assert troubled.failures == []
    assert Counter(body["url"] for _, body in troubled.views) == Counter(
        body["url"] for _, body in calm.views
    )


def test_the_burst_ignores_the_pace_and_the_trickle_runs_until_cancelled():
    async def run():
        server = AdServer()
        async with server.running() as url, asyncio.timeout(60):
            task = asyncio.create_task(simulate(url, SITE, random.Random(1), pace_s=3600))
            while sum("referrer" not in body for _, body in server.views) <= BURST_VISITS:
                await server.viewed.wait()
                server.viewed.clear()
            task.cancel()
            with pytest.raises(asyncio.CancelledError):
                await task

    asyncio.run(run())
