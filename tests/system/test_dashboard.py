"""Every page of the dashboard, over HTTP."""

import csv
from datetime import UTC, datetime, timedelta
from urllib.parse import urlsplit

import pytest

from console.dashboard.context import PAGES
from tests.support import until
from tests.support.daemon import Daemon, request
from tests.support.dashboard import Dashboard, Page
from tests.support.magazine import PATHS, campaign, subject_campaigns

MARKUP = '"><blink id=x>&amp;</blink>{{7*7}}/../?#'
CPC = {"model": "cpc", "price": 0.4}
TODAY = datetime.now(UTC).date()
AD = {"ads.0.id": "one", "ads.0.title": "Telescopes", "ads.0.url": "https://shop.example/"}


@pytest.fixture
def dashboard(daemon):
    return Dashboard(daemon)


def rules_of(daemon, id):
    return next(each for each in daemon.api.get("rules")["campaigns"] if each["id"] == id)


def click(daemon):
    assert request(daemon.show(PATHS["music"][0])["click_url"]).outcome == "counted"


def test_a_first_run_has_a_checklist_and_empty_pages_until_an_impression_is_counted(tmp_path):
    with Daemon(tmp_path) as daemon:
        dashboard = Dashboard(daemon)
        welcome = dashboard.get("/")
        assert "0 of 5 done" in welcome.text
        assert f'src="{daemon.url}/tag.js"' in welcome.tree.get_element_by_id("tag").text
        menu = [dashboard.get(path) for path in welcome.tree.xpath("//nav[@id='menu']/a/@href")]
        assert len(menu) > 10
        assert {page.status for page in menu} == {200}
        typed = {"advertiser": "Shop"} | AD
        dashboard.press(
            dashboard.press(dashboard.get("/campaigns/new"), "Review and go live", typed), "Go live"
        )
        assert "1 of 5 done" in dashboard.get("/").text
        daemon.show()
        assert "Impressions today 1 " in dashboard.get("/").text


def test_every_page_renders_and_keeps_peoples_text_as_text(daemon, dashboard):
    ad = {"id": MARKUP, "title": MARKUP, "text": MARKUP, "keywords": [MARKUP]}
    terms = {
        "pricing": CPC,
        "budget": {"total": 9},
        "end": str(TODAY),
        "target": {"exclude": {"keywords": [MARKUP]}},
    }
    lost = campaign(f"{MARKUP}!", goal={"impressions": 9}, end=str(TODAY), target={"placements": [MARKUP]})
    arms = [{"id": MARKUP, "policy": "rotation"}, {"id": "other"}]
    daemon.apply(
        campaign(MARKUP, ad=ad, **terms),
        lost,
        campaign(f"{MARKUP}?", ad=ad, draft=True, **terms),
        experiment={"id": MARKUP, "arms": arms},
        placements=[{"id": MARKUP}],
    )
    click(daemon)
    daemon.api.post("plan")
    link = urlsplit(daemon.api.post("links/create", advertiser=f"{MARKUP} shop")["url"]).path
    version, topic = daemon.api.get("rules")["version"], daemon.api.get("topics")["topics"][0]["id"]
    with_markup = {
        "/": {},
        "/campaigns": {"q": MARKUP},
        "/plan": {},
        "/attention": {},
        "/campaigns/show": {"campaign": MARKUP},
        "/campaigns/ad": {"campaign": MARKUP, "ad": MARKUP},
        "/campaigns/edit": {"campaign": MARKUP},
        "/campaigns/launch": {"campaign": f"{MARKUP}?"},
        "/campaigns/new": {"advertiser": MARKUP},
        "/reports": {"by": "ad", "then": "advertiser"},
        "/history": {},
        "/history/version": {"version": version},
        "/history/undo": {"version": version},
        "/experiments": {},
        "/explorer": {"url": daemon.site + PATHS["music"][0], "search": MARKUP},
        "/access": {},
        "/placements/show": {"placement": MARKUP},
        "/advertisers/show": {"advertiser": f"{MARKUP} shop"},
        "/statements/show": {"advertiser": f"{MARKUP} shop"},
        "/share/{secret}": {},
    }
    places = {"/share/{secret}": link, "/topics/{id}": f"/topics/{topic}", "/agents/{agent}": "/agents/R"}
    for method, path, _ in PAGES:
        if method == "GET" and not path.endswith(("/frame", "/image", "/logo", "/picture")):
            page = dashboard.get(places.get(path, path), **with_markup.get(path, {}))
            assert page.status == 200, (path, page.text)
            assert "default-src 'none'" in page.response.headers["Content-Security-Policy"]
            assert not page.tree.xpath("//blink | //*[@style] | //script[not(@src)]"), path
            assert MARKUP in page.text or path not in with_markup, path
    paused = dashboard.press(dashboard.get("/campaigns/show", campaign=MARKUP), "Pause")
    assert MARKUP in daemon.api.get("rules")["paused"]
    dashboard.press(paused, "Resume")
    assert MARKUP not in daemon.api.get("rules")["paused"]
    daemon.apply(experiment={}, placements=[])


@pytest.mark.parametrize(
    ("target", "cause"),
    [
        ("/campaigns/show", "`campaign` is missing"),
        ("/campaigns/edit?campaign=gone", "There is no campaign 'gone'"),
        ("/campaigns/image?name=../admin-token", "There is no such image"),
        ("/reports?first=soon", "'soon' is not a date"),
        ("/reports?by=colour", "can't be by 'colour'"),
        ("/history/version?version=99999999999&since=1", "There is no version"),
        ("/topics/none", "There is no topic"),
        ("/agents/X9", "There is no agent"),
        ("/forecast?end=2001-01-01", "nothing to forecast"),
        ("/forecast?goal.clicks=many", "'many' is not a number"),
    ],
)
def test_a_wrong_address_gets_a_page_that_says_what_is_wrong(dashboard, target, cause):
    page = dashboard.get(target)
    assert page.status == 400
    assert cause in page.text


def test_the_form_makes_the_same_campaign_as_a_rules_file(daemon, dashboard):
    typed = {
        "id": "typed",
        "advertiser": "Shop",
        "tier": "sponsorship",
        "share": "0.5",
        "track_conversions": "true",
        "pricing.model": "cpt",
        "pricing.price": "30",
        "pricing.per": "month",
        "end": "2999-01-01",
        "caps.per_day": "3",
        "target.countries": "NO, DE",
        "target.devices": "mobile",
        "target.hours": "12:00-24:00",
        "target.gender": "female",
        "target.age": "18-34, 35-49",
        "target.attributes": "income = high",
        "target.min_probability": "0.7",
        "target.exclude.values": "plan = free, trial",
    }
    saved = dashboard.press(dashboard.get("/campaigns/new"), "Save", typed | AD)
    assert "Saved." in saved.text
    before = daemon.api.get("rules")["version"]
    file = """campaigns:
      - {id: typed, advertiser: Shop, draft: yes,
         tier: sponsorship, share: 0.5, track_conversions: yes, end: 2999-01-01,
         pricing: {model: cpt, price: 30, per: month}, caps: {per_day: 3},
         target: {countries: [NO, DE], devices: mobile, hours: "12:00-24:00", gender: female,
                  age: [18-34, 35-49], attributes: {income: high}, min_probability: 0.7,
                  exclude: {values: {plan: [free, trial]}}},
         ads: [{id: one, title: Telescopes, url: "https://shop.example/"}]}"""
    assert daemon.api.post("rules/apply", name="r.yaml", data=file.encode())["changes"] == {}
    dashboard.press(dashboard.get("/campaigns/edit", campaign="typed"), "Save")
    last = daemon.api.get("rules/history")["versions"][-1]
    assert (last["version"], last["author"], last["action"]) == (before, "owner", "save typed")


@pytest.mark.parametrize(
    ("field", "text", "problem"),
    [
        ("id", "taken", "Another campaign has this id"),
        ("advertiser", "", "Fill this in"),
        ("budget.total", "1,00", "is not a number"),
        ("target.countries", "DE, UK", "code is GB"),
        ("target.exclude.topics", "987654", "There is no topic 987654"),
        ("ads.0.url", "javascript:alert(1)", "not a web address"),
        ("ads.0.image", "gone-0123456789abcdef.png", "No image has this name"),
    ],
)
def test_agent_rs_objections_stand_by_their_fields_and_what_was_typed_stays(
    daemon, dashboard, field, text, problem
):
    version = daemon.apply(campaign("taken"))["version"]
    typed = {"id": "fresh", "advertiser": "Shop"} | AD | {field: text}
    page = dashboard.press(dashboard.get("/campaigns/new"), "Save", typed)
    assert (page.status, list(page.mistakes())) == (400, [field])
    assert problem in page.mistakes()[field]
    assert dict(page.form("Save").form_values()).items() >= {(k, v) for k, v in typed.items() if v}
    assert daemon.api.get("rules")["version"] == version


def test_two_people_editing_at_once_do_not_overwrite_each_other(daemon, dashboard):
    daemon.apply(campaign("shared"), campaign("beside"))
    mine, theirs, beside = (
        dashboard.get("/campaigns/edit", campaign=id) for id in ("shared", "shared", "beside")
    )
    dashboard.press(theirs, "Save", {"budget.daily": "25"})
    assert dashboard.press(theirs, "Save", {"budget.daily": "25"}).status == 200  # a double click
    assert dashboard.press(beside, "Save", {"priority": "2"}).status == 200
    warned = dashboard.press(mine, "Save", {"ads.0.title": "Mine"})
    assert warned.status == 409
    assert "+ daily: '25'" in warned.text
    assert rules_of(daemon, "shared")["ads"][0]["title"] == "Offer shared"
    dashboard.press(warned, "Save")
    merged = rules_of(daemon, "shared")
    assert (merged["budget"], merged["ads"][0]["title"]) == ({"daily": "25"}, "Mine")


def test_an_edit_does_not_bring_back_a_campaign_that_was_archived_meanwhile(daemon, dashboard):
    daemon.apply(campaign("archived"))
    form = dashboard.get("/campaigns/edit", campaign="archived")
    daemon.apply()
    assert "was archived while" in dashboard.press(form, "Save", {"priority": "2"}).text
    assert daemon.api.get("rules")["campaigns"] == []


def test_one_ad_of_many_is_edited_and_another_added(daemon, dashboard):
    daemon.apply(campaign("many", 40))
    form = dashboard.press(dashboard.get("/campaigns/edit", campaign="many", ad="many-30"), "Add an ad")
    new = {name.replace("0", "1"): text for name, text in AD.items()}
    dashboard.press(form, "Save", {"ads.0.title": "Changed"} | new)
    titles = [ad["title"] for ad in rules_of(daemon, "many")["ads"]]
    assert titles == ["Offer many"] * 30 + ["Changed"] + ["Offer many"] * 9 + ["Telescopes"]


def test_long_lists_are_paged_and_searched(daemon, dashboard):
    daemon.apply(*(campaign(f"c{n:02}") for n in range(60)), campaign("astronomy"))
    assert "51–61 of 61" in dashboard.get("/campaigns", page=99).text
    [_, found] = dashboard.get("/campaigns", q="TELESCOPES", page="x").rows()
    assert found[0].startswith("astronomy")


def test_a_rollback_shows_what_it_would_change_and_then_does(daemon, dashboard):
    first = daemon.apply(campaign("rolled"))["version"]
    latest = daemon.apply(campaign("rolled", priority=7))["version"]
    assert "+priority: 7.0" in dashboard.get("/history/version", version=latest).text
    [link] = dashboard.get("/history/version", version=first).tree.xpath(
        "//a[starts-with(., 'Roll back')]/@href"
    )
    preview = dashboard.get(link)
    assert "-priority: 7.0" in preview.text
    dashboard.press(preview, "Roll back now")
    assert "priority" not in rules_of(daemon, "rolled")


def test_an_ad_suits_the_pages_of_its_subject_and_the_explorer_ranks_it_first_there(daemon, dashboard):
    daemon.apply(*subject_campaigns(), campaign("abroad", target={"countries": ["NZ"]}))
    best = dashboard.get("/campaigns/ad", campaign="cycling", ad="cycling-0").tree.xpath("//ol//a")[:5]
    assert {link.text for link in best} <= set(PATHS["cycling"])
    ranking = dashboard.get(best[0].get("href")).rows()[-7:]
    assert ranking[0][0].startswith("1. Bicycle parts")
    assert ranking[-1][-1] == "Excluded It doesn't target this reader's country."


def test_the_explorer_keeps_a_visitors_id_out_of_every_address(daemon, dashboard):
    daemon.apply(campaign("ranked", 12))
    typed = {"url": daemon.site, "visitor": "a-readers-id"}
    first = dashboard.press(dashboard.get("/explorer"), "Rank the ads", typed)
    assert first.form("Rank the ads").method == "POST"
    assert not [link for *_, link, _ in first.tree.iterlinks() if "a-readers-id" in link]
    assert "11–12 of 12" in dashboard.post("/explorer", typed | {"page": 2}).text
    assert "1–10 of 12" in dashboard.press(first, "Rank the ads", {"visitor": ""}).text


def test_the_forecast_warns_of_overbooking(daemon, dashboard):
    daemon.apply(campaign("busy"))
    daemon.show()
    draft = {"end": str(TODAY + timedelta(6)), "goal.impressions": str(10**11)}
    assert "Overbooked" in dashboard.get("/forecast", **draft).text
    assert "Overbooked" in dashboard.press(dashboard.get("/campaigns/new", **draft), "Forecast").text


def test_a_paused_agent_needs_attention_until_it_is_resumed(daemon, dashboard):
    paused = dashboard.press(dashboard.get("/agents/D2"), "Pause")
    try:
        assert "Agent D2 is paused" in dashboard.get("/attention").text
        diagram = dashboard.get("/agents").tree.xpath("//svg//a")
        states = {link.get("href").removeprefix("/agents/"): link.get("class") for link in diagram}
        assert states.keys() == {agent["name"] for agent in daemon.api.get("status")["agents"]}
        assert states["D2"] == "warn"
    finally:
        dashboard.press(paused, "Resume")
    until(lambda: "Agent D2" not in dashboard.get("/attention").text)


def test_a_report_is_filtered_and_its_csv_cannot_run_formulas(daemon, dashboard):
    daemon.apply(campaign("=1+1", pricing=CPC))
    click(daemon)
    [_, row, _] = dashboard.get("/reports", campaign="=1+1", first=TODAY - timedelta(1)).rows()
    assert row[:7] == ["=1+1", "1", "0", "1", "100.00%", "0", "0.40"]
    assert "No delivery" in dashboard.get("/reports", campaign="=1+1", last="2001-01-01").text
    body = dashboard.get("/reports", campaign="=1+1", format="csv").response.body
    [line] = csv.DictReader(body.decode().splitlines())
    assert (line["campaign"], line["spend"]) == ("'=1+1", "0.400000")


def test_an_advertisers_link_shows_their_figures_alone_until_it_is_revoked(daemon, dashboard):
    for id in ("rival", "rival", "client"):
        daemon.apply(campaign(id, pricing=CPC))
        click(daemon)
    made = dashboard.press(dashboard.get("/access"), "Create link", {"advertiser": "client shop"})
    url = made.tree.get_element_by_id("secret").text
    for query in ("", "?period=hour", "?period=90&advertiser=rival+shop"):
        page = Page(request(url + query))
        assert "Impressions 1 " in page.text
        assert "Spend 0.40 USD" in page.text
        assert "rival" not in page.text
    for period in ("hour", "90", "flight"):
        page = Page(request(f"{url}?period={period}&campaign=rival"))
        assert "Impressions 0 " in page.text
        assert "rival" not in page.text
    [line] = csv.DictReader(request(f"{url}?format=csv").body.decode().splitlines())
    assert (line["campaign"], line["clicks"]) == ("client", "1")
    assert not {"requests", "fill_rate"} & line.keys()
    dashboard.post(made.tree.xpath("//tr[starts-with(th, 'client shop')]//form/@action")[0])
    assert request(url).status == 404


def test_a_read_only_user_is_offered_no_change_and_can_make_none(daemon, dashboard):
    version = daemon.apply(campaign("guarded"))["version"]
    made = dashboard.press(dashboard.get("/access"), "Create token", {"name": "onlooker"})
    onlooker = Dashboard(daemon, made.tree.get_element_by_id("secret").text)
    for target in ("/campaigns/show?campaign=guarded", "/agents/D2", "/history/version?version=1&since=1"):
        assert onlooker.get(target).tree.xpath("//form[@method='post']/@action") == ["/logout"]
    fields = {"campaign": "guarded", "paused": "true", "agent": "D2", "version": 1, "name": "onlooker"}
    changes = {path for method, path, _ in PAGES if method == "POST"} - {"/login", "/logout", "/explorer"}
    assert {onlooker.post(path, fields).status for path in changes} == {403}
    assert (onlooker.get("/access").status, onlooker.get("/forecast?priority=2").status) == (403, 200)
    assert daemon.api.get("rules")["version"] == version
