"""Video and audio ads, as players and podcast hosts ask for them."""

import json
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from pathlib import Path
from urllib.parse import urlencode

import pytest
from lxml import etree

from tests.support import BROWSER, until
from tests.support.daemon import new_address, request
from tests.support.dashboard import Dashboard
from tests.support.magazine import campaign, priced
from tests.support.media import mp4, wav
from tests.support.publisher import views

TESTS = Path(__file__).parents[1]
NO_PLAYS = dict.fromkeys(("starts", "first_quartiles", "midpoints", "third_quartiles", "completes"), 0)


@pytest.fixture(scope="module")
def film(daemon):
    return {"video": daemon.api.post("media", name="film.mp4", data=mp4(20))["name"]}


@pytest.fixture(scope="module")
def jingle(daemon):
    return {"audio": daemon.api.post("media", name="jingle.wav", data=wav(2))["name"]}


def address(daemon, **query):
    return f"{daemon.url}/v1/vast?" + urlencode({"placement": "preroll", "url": f"{daemon.site}/"} | query)


def vast(daemon, headers=None, at=None, **query):
    response = request(address(daemon, **query), headers=headers, address=at)
    assert response.status == 200, response.body
    return etree.fromstring(response.body)


def links(document, tag, event=None):
    return [each.text for each in document.iter(f"{{*}}{tag}") if each.get("event") == event]


def kind(daemon, **query):
    return next((ad.get("adType") for ad in vast(daemon, **query)), None)


def play(daemon, share):
    if not (shutil.which("node") and (TESTS / "node_modules").exists()):
        pytest.skip("It needs Node.js, and `make tests/node_modules`.")
    headers = json.dumps({"User-Agent": BROWSER, "X-Forwarded-For": new_address()})
    words = ["node", TESTS / "support/play_vast.cjs", address(daemon), str(share), headers]
    return json.loads(subprocess.run(words, stdout=subprocess.PIPE, check=True, timeout=60).stdout)


def test_a_real_client_plays_the_ad_and_its_events_are_the_reports(daemon, film):
    ad = film | {"title": "Strings <&> ]]> \x01", "url": "https://shop.example/?a=1&b=2"}
    daemon.apply(priced("played", "cpm", 20, ad=ad))
    whole, part = play(daemon, 1), play(daemon, 0.6)
    assert (whole["title"], whole["duration"], whole["landing"]) == ("Strings <&> ]]>", 20, ad["url"])
    assert (whole["file"]["mimeType"], whole["file"]["width"]) == ("video/mp4", 640)
    assert request(whole["file"]["fileURL"]).body == mp4(20)
    assert (len(whole["events"]), part["events"]) == (5, ["start", "firstQuartile", "midpoint"])
    totals = daemon.totals("played")
    assert totals["quartiles"] == dict(zip(NO_PLAYS, (2, 2, 2, 1, 1), strict=True))
    assert (totals["impressions"], totals["clicks"], totals["spend"]) == (2, 1, 0.04)
    assert not any(totals["rejected"].values())
    assert "completed" in daemon.run("report", "--campaign", "played").stdout
    daemon.apply(campaign("unplayed"))
    daemon.show()
    assert "quartiles" not in daemon.totals("unplayed")
    assert ",completes" in daemon.run("report", "--csv").stdout
    assert play(daemon, 1) is None


def test_each_event_counts_once_even_if_it_overtakes_its_impression(daemon, film):
    daemon.apply(campaign("overtaken", ad=film))
    document = vast(daemon)
    [impression], [start] = links(document, "Impression"), links(document, "Tracking", "start")
    with ThreadPoolExecutor() as pool:
        early = pool.submit(request, start)
        assert "quartiles" not in daemon.totals("overtaken")
        assert (request(impression).outcome, early.result().outcome) == ("counted", "counted")
    assert request(impression).outcome == request(start).outcome == "duplicate"
    assert daemon.totals("overtaken")["quartiles"] == NO_PLAYS | {"starts": 1}


def test_an_ad_goes_only_to_slots_of_its_channel(daemon, film, jingle):
    listed = [{"id": "show", "channel": "audio"}, {"id": "reel", "channel": "video"}, {"id": "column"}]
    daemon.apply(campaign("seen", ad=film), campaign("heard", ad=jingle), placements=listed)
    kinds = [kind(daemon, placement=name) for name in ("show", "reel", "column", "unlisted")]
    assert kinds == ["audio", "video", None, "video"]
    assert (kind(daemon, channel="audio"), kind(daemon, placement="reel", channel="audio")) == ("audio", None)
    assert daemon.ad() is daemon.ad(slots=[{"id": "reel", "channel": "video"}]) is None
    explained = daemon.api.post("explain", url=f"{daemon.site}/", placement="show")["ads"]
    assert {ad["campaign"]: ad["excluded_by"] for ad in explained} == {"heard": [], "seen": ["channel"]}
    assert (
        "/v1/vast?placement=reel&url=PAGE" in Dashboard(daemon).get("/placements/show", placement="reel").text
    )
    daemon.apply(campaign("heard", ad=jingle), campaign("read"), placements=[])
    assert (kind(daemon), kind(daemon, channel="video")) == ("audio", None)


def test_a_video_booking_is_served_before_any_player_has_asked(daemon, film):
    booking = {"goal": {"impressions": 10**6}, "end": str(datetime.now(UTC).date() + timedelta(7))}
    daemon.apply(campaign("booked-film", ad=film, **booking))
    assert until(lambda: kind(daemon)) == "video"


def test_a_player_in_a_frame_of_its_own_may_ask_with_credentials_and_is_counted(daemon, film):
    daemon.apply(campaign("framed-film", ad=film))
    for origin in ("https://imasdk.googleapis.com", "null"):
        document = vast(daemon, {"Origin": origin})
        for link in (address(daemon), *links(document, "MediaFile"), *links(document, "Impression")):
            for method in ("OPTIONS", "GET"):
                response = request(link, method=method, headers={"Origin": origin})
                assert response.headers["Access-Control-Allow-Origin"] == origin
                assert response.headers["Access-Control-Allow-Credentials"] == "true"
        assert response.outcome == "counted"
    elsewhere = vast(daemon, {"Origin": "https://copy.example"})
    assert request(*links(elsewhere, "Impression")).outcome == "foreign_page"


def test_only_a_trusted_podcast_host_speaks_for_its_listeners(daemon, jingle):
    daemon.apply(campaign("stitched", ad=jingle))
    listener = {"X-Device-IP": new_address(), "X-Device-User-Agent": "Podcasts/4023 CFNetwork/1490 Darwin/23"}
    headers = {"User-Agent": "python-requests/2.32"} | listener
    for host, url, outcome in (
        ("10.1.2.3", "[PAGEURL]", "counted"),
        ("10.1.2.3", "PAGE", "counted"),
        (new_address(), "", "bot"),
    ):
        document = vast(daemon, headers, host, url=url)
        assert request(*links(document, "Impression"), headers=headers, address=host).outcome == outcome


def test_trackers_need_consent_and_no_gpc(daemon, film):
    pixel = "https://agency.example/i?c=[CACHEBUSTING]&s=${GDPR_CONSENT_1}"
    trackers = {event: [pixel] for event in ("impression", "click", "midpoint")}
    daemon.apply(campaign("tracked-film", ad=film | {"trackers": trackers}))
    document = vast(daemon, consent=1, gdpr=1, gdpr_consent="CPabc")
    theirs = (
        links(document, "Impression")[1],
        links(document, "Tracking", "midpoint")[1],
        *links(document, "ClickTracking"),
    )
    assert [link.endswith("&s=CPabc") for link in theirs] == [True] * 3
    for document in (vast(daemon), vast(daemon, consent=0), vast(daemon, {"Sec-GPC": "1"}, consent=1)):
        assert len(document) == 1
        assert b"agency.example" not in etree.tostring(document)


def test_a_player_on_a_page_is_no_second_view_of_it(daemon):
    daemon.decide(visitor="viewer")
    vast(daemon, visitor="viewer", consent=1)
    assert len(views(daemon, "viewer")) == 1


def test_a_bad_query_is_refused_with_its_cause(daemon):
    assert "placement" in request(f"{daemon.url}/v1/vast").json["error"]
    assert "floor" in request(address(daemon, floor="high")).json["error"]
