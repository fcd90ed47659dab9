"""Tags in each vendor's shape, in headless Chromium, against an agency's server that keeps its own count."""

from functools import partial
from urllib.parse import parse_qs, quote, unquote, urlsplit

import pytest
import yaml

from tests.support import CASES, until
from tests.support.browser import browser, chromium  # noqa: F401
from tests.support.daemon import request
from tests.support.magazine import priced
from tests.support.media import BANNER, zipped
from tests.support.publisher import png, queue
from tests.support.site import Answer, FakeSite, redirect
from tests.support.tag_fixtures import daemon, reader, serve  # noqa: F401

ONCE = 1, 1, 0.4, 0  # impressions, clicks, spend, and what was rejected
CONSENT = queue('"consent", true')
CONSENT_TOOL = """<script>__tcfapi = (command, version, answer) => answer({
  gdprApplies: true, eventStatus: "tcloaded", tcString: "CPabc",
  purpose: { consents: { 1: true, 3: true, 4: true } },
}, true)</script>"""

TAGS = {
    "ad manager, script": '<script src="AGENCY/script?click=%%CLICK_URL_ESC%%&ord=%%CACHEBUSTER%%"></script>',
    "ad manager, late script": '<script async src="AGENCY/script?click=%%CLICK_URL_ESC%%"></script>',
    "ad manager, agency first": '<a href="AGENCY/click?to=%%CLICK_URL_ESC%%%%DEST_URL_ESC_ESC%%">'
    '<img src="AGENCY/image?ord=%%CACHEBUSTER%%"></a>',
    "revive, frame": "<iframe src='AGENCY/frame?cb={random}&amp;click={clickurl_enc}'></iframe>",
    "iab, plain link": '<a href="AGENCY/click?ord=[timestamp]" target="_top">'
    '<img src="AGENCY/image?n=[timestamp]"></a>',
    "clickTag": '<script>var clickTag = "AGENCY/click"</script>'
    '<a href="javascript:window.open(clickTag)"><img src="AGENCY/image"></a>',
    "a link that a script makes up": '<a id=a><img src="AGENCY/image"></a>'
    '<script>a.href = "AGENCY/click".replace("127.0.0.1", "localhost")</script>',
}


class Agency(FakeSite):
    def __init__(self, shop):
        super().__init__()
        self.shop, self.otherwise = shop, self._answer

    def _answer(self, asked):
        """Each tag may have a folder of its own."""
        folder, _, name = urlsplit(asked.path).path.rpartition("/")
        base, path, query = self.url + folder, f"/{name}", parse_qs(urlsplit(asked.path).query)
        if path == "/click":
            return redirect(query.get("to", [self.shop])[0], 302)
        if path in ("/script", "/frame"):
            link = f"{query['click'][0]}{base}/click?a=1&b=2"
            markup = f'<a target="_blank" href="{link}"><img src="{base}/image"></a>'
            script = f"""document.cookie = "seen=1"; localStorage.setItem("n", 1); sessionStorage.n = 2;
                if (document.cookie === "seen=1" && localStorage.getItem("n") === "1")
                  document.write('{markup}')"""
            return markup if path == "/frame" else Answer(script, headers={"Content-Type": "text/javascript"})
        return Answer(png(200, 100), headers={"Content-Type": "image/png"})

    def asked(self, path):
        return [each.path for each in self.requests if urlsplit(each.path).path == path]


@pytest.fixture
def agency(reader):
    reader.site["/shop"] = "Welcome"
    with Agency(f"{reader.site.url}/shop") as agency:
        yield agency


def click(reader, link, lands_on):
    until(lambda: reader.responses("/v1/impression"))
    with reader.page.context.expect_page() as opened:
        link.click()
    opened.value.wait_for_url(lands_on)
    opened.value.close()


def counted(daemon, id):
    totals = until(lambda: (now := daemon.totals(id))["clicks"] and now)
    return totals["impressions"], totals["clicks"], totals["spend"], sum(totals["rejected"].values())


def show_together(reader, daemon, ads, head=""):
    """On one page, each in a slot and a campaign of its name. Gives their frames."""
    placed = (priced(id, "cpc", 0.4, ad=ad, target={"placements": [id]}) for id, ad in ads.items())
    daemon.apply(*placed)
    style = "float:left;width:300px;height:250px"
    reader.open("".join(f'<div id="{id}" data-smarttarget="{id}" style="{style}"></div>' for id in ads), head)
    until(lambda: len(reader.counted()) == len(ads))
    return {id: reader.page.frame_locator(f"#{id} iframe") for id in ads}


def test_each_pasted_tag_counts_once_on_both_sides(reader, daemon, agency):
    tags = {
        f"shape-{n}": tag.replace("AGENCY", f"{agency.url}/shape-{n}") for n, tag in enumerate(TAGS.values())
    }
    text = (CASES / "44-click-macros.rules.yaml").read_text().replace("https:", "http:")
    [case] = yaml.safe_load(text.replace("//shop.example/h", agency.shop.removeprefix("http:")))["campaigns"]
    ads = {id: {"html": tag, "size": "300x250", "url": agency.shop} for id, tag in tags.items()}
    ads |= {f"case-{n}": ad for n, ad in enumerate(case["ads"])}
    for id, frame in show_together(reader, daemon, ads).items():
        inner = frame.frame_locator("iframe") if "<iframe" in ads[id]["html"] else frame
        click(reader, inner.locator("img" if id in tags else "a"), agency.shop)
    assert {id: counted(daemon, id) for id in ads} == dict.fromkeys(ads, ONCE)
    theirs = {id: (len(agency.asked(f"/{id}/image")), len(agency.asked(f"/{id}/click"))) for id in tags}
    assert theirs == dict.fromkeys(tags, (1, 1))
    assert not any(mark in unquote(each.path) for each in agency.requests for mark in ("%%", "{", "["))


def test_zips_get_our_click_tag_and_a_privacy_notice_is_no_click(reader, daemon, agency):
    picture, notice = '<img src="art/a.png">', f"{reader.site.url.replace('127.0.0.1', 'localhost')}/notice"
    reader.site["/notice"] = "Your choices"
    pages = {
        "zip-variable": BANNER.replace("Strings", f'{picture}</a><a href="{notice}">AdChoices'),
        "zip-query": f'<meta name="ad.size" content="width=300,height=250"><a id=a>{picture}</a>'
        '<script>a.href = new URLSearchParams(location.search).get("clicktag")</script>',
    }
    ads = {}
    for id, page in pages.items():
        data = zipped({"index.html": page, "art/a.png": png(200, 100)})
        name = daemon.api.post("media", name="banner.zip", data=data)["name"]
        ads[id] = {"url": agency.shop, "bundle": name, "trackers": {"click": [f"{agency.url}/{id}"]}}
    frames = show_together(reader, daemon, ads, CONSENT)
    click(reader, frames["zip-variable"].get_by_text("AdChoices"), notice)
    for id, frame in frames.items():
        click(reader, frame.locator("img"), agency.shop)
        assert (counted(daemon, id), until(partial(agency.asked, f"/{id}"))) == (ONCE, [f"/{id}"])
    reach = "() => { try { return parent.document.title } catch { return [origin, localStorage.length] } }"
    assert frame.locator("img").evaluate(reach) == ["null", 0]


def test_trackers_fire_once_and_only_with_consent(reader, serve, agency):
    trackers = {
        "impression": [agency.url + "/i?g=${GDPR}&c=${GDPR_CONSENT_755}"],
        "click": [f"{agency.url}/c"],
    }
    totals = serve(1, url=agency.shop + "?c=${GDPR_CONSENT_755}", ad={"trackers": trackers})
    reader.site["/shop?c="] = reader.site["/shop?c=CPabc"] = "Welcome"
    reader.open()
    click(reader, reader.page.locator("#side a"), f"{agency.shop}?c=")
    assert agency.requests == []
    reader.open(head=CONSENT_TOOL)
    until(lambda: totals()["impressions"] == 2)
    for _ in range(2):
        click(reader, reader.page.locator("#side a"), f"{agency.shop}?c=CPabc")
    assert [each.path for each in agency.requests] == ["/i?g=1&c=CPabc", "/c"]


def test_a_chained_click_goes_only_where_the_ad_says(daemon, serve):
    trackers = {"impression": ["https://agency.example/i"]}
    totals = serve(
        1, url="mailto:a@shop.example", ad={"click_hosts": ["agency.example"], "trackers": trackers}
    )
    assert daemon.ad(consent=True, privacy={"gdpr": "perhaps"})["trackers"] == trackers
    assert "trackers" not in daemon.ad(consent=True, headers={"Sec-GPC": "1"})
    link, named = daemon.show()["click_url"], "https://agency.example/c?a=1&b=%2F"
    for appended in (named, quote(named, safe="")):
        assert request(link + appended).headers["Location"] == named
    for appended in (
        "https://other.example/",
        "https://agency.example@other.example/",
        "%2F%2Fother.example",
    ):
        assert request(link + appended).headers["Location"] == "mailto:a@shop.example"
    assert request(link[:-1] + "~" + named).status == 400
    assert (totals()["clicks"], totals()["rejected"]["duplicate"]) == (1, 4)


def test_mail_and_telephone_links_count_and_unknown_macros_are_named(daemon):
    [case] = yaml.safe_load((CASES / "43-mailto.rules.yaml").read_text())["campaigns"]
    assert daemon.apply(case)["warnings"] == []
    for slot in daemon.decide(slots=[{"id": "a"}, {"id": "b"}])["slots"]:
        request(slot["ad"]["impression_url"])
        answer = request(slot["ad"]["click_url"])
        [url] = (ad["url"] for ad in case["ads"] if ad["id"] == slot["ad"]["id"])
        assert (answer.outcome, answer.headers["Location"]) == ("counted", url)
    case["ads"][0]["url"] = "https://plumber.example/?r=%%CACHE_BUSTER%%"
    [warning] = daemon.apply(case)["warnings"]
    assert "%%CACHE_BUSTER%%" in warning


def test_the_form_runs_an_unsaved_ad_and_tells_where_its_click_lands(browser, daemon, agency):
    page, before = browser.shared_page(), daemon.totals()
    page.goto(daemon.api.post("login")["url"])
    page.goto(f"{daemon.admin_url}/campaigns/new")
    page.get_by_label("Landing page").fill("https://shop.example/?ref={{click_id}}")
    page.get_by_role("button", name="Run it").click()
    frame = page.frame_locator(".trial iframe")
    assert frame.locator("a").inner_text() == "https://shop.example/?ref=preview"
    page.get_by_text("Image, HTML").click()
    page.get_by_label("HTML", exact=True).fill(TAGS["ad manager, script"].replace("AGENCY", agency.url))
    page.get_by_label("Size", exact=True).fill("300x250")
    page.get_by_role("button", name="Preview").click()
    with page.context.expect_page() as opened:
        frame.locator("img").click()
    assert opened.value.locator("a").inner_text() == f"{agency.url}/click?a=1&b=2"
    assert (agency.asked("/click"), daemon.totals()) == ([], before)
