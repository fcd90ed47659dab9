import base64
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.daemon import request
from tests.support.magazine import PATHS, campaign

IPHONE = (
    "Mozilla/5.0 (iPhone; CPU iPhone OS 17_5 like Mac OS X) AppleWebKit/605.1.15 Mobile/15E148 Safari/604.1"
)
GIF = base64.b64decode("R0lGODlhAQABAIAAAAAAAAAAACH5BAEAAAAALAAAAAABAAEAAAICRAEAOw==")
FILE = """
campaigns:
  - id: {id}
    advertiser: Example Music
    ads:
      - {{id: strings, title: {title}, url: "https://shop.example/strings"}}
"""


def served(daemon, path="/", **options):
    ad = daemon.ad(path, **options)
    return ad and ad["campaign"]


def test_rules_are_versioned_previewed_paused_and_rolled_back(daemon, tmp_path):
    daemon.apply()
    file = tmp_path / "rules.yaml"
    file.write_text(FILE.format(id="guitars", title="Old"))
    first = daemon.json("rules", "apply", file)["version"]
    assert daemon.ad()["title"] == "Old"
    assert daemon.json("rules", "apply", file)["version"] == first

    file.write_text(FILE.format(id="guitars", title="New"))
    assert "-  title: Old\n+  title: New" in daemon.run("rules", "apply", file, "--dry-run").stdout
    assert daemon.ad()["title"] == "Old"

    daemon.json("rules", "pause", "guitars")
    daemon.json("rules", "apply", file)
    assert daemon.ad() is None
    daemon.json("rules", "resume", "guitars")
    assert daemon.ad()["title"] == "New"
    daemon.json("rules", "rollback", first)
    assert daemon.ad()["title"] == "Old"
    assert daemon.json("rules", "history")["versions"][-1]["action"] == f"rollback to {first}"

    file.write_text(daemon.run("rules", "show").stdout)
    assert daemon.json("rules", "apply", file, "--prune")["changes"] == {}


def test_a_file_with_a_mistake_changes_nothing(daemon, tmp_path):
    daemon.apply(campaign("kept"))
    file = tmp_path / "wrong.yaml"
    file.write_text(FILE.format(id="fine", title="Fine") + "  - {id: b, advertiser: B, budgte: 5, ads: []}\n")
    result = daemon.run("rules", "apply", file, "--prune")
    assert result.returncode == 1
    assert "wrong.yaml, line 7: campaigns[1].budgte: unknown key. Did you mean 'budget'?" in result.stderr
    assert served(daemon) == "kept"


@pytest.mark.parametrize(
    ("key", "values", "matching"),
    [
        ("sites", ["example.org"], {"path": "https://www.example.org/a"}),
        ("placements", ["Sidebar"], {"slots": [{"id": "a", "placement": "sidebar"}]}),
        ("urls", ["/music/*"], {"path": PATHS["music"][1]}),
        ("topics", ["telescope"], {"path": PATHS["astronomy"][1]}),
        ("keywords", ["bread flour"], {"search": "flours for breads"}),
        ("devices", ["mobile"], {"headers": {"User-Agent": IPHONE}}),
        ("languages", ["de"], {"headers": {"Accept-Language": "de-AT,de;q=0.9"}}),
        ("countries", ["no"], {"headers": {"CF-IPCountry": "NO"}}),
        ("values", {"plan": ["free"]}, {"values": {"Plan": ["trial", "Free"]}}),
    ],
)
def test_each_kind_of_targeting_includes_and_excludes(daemon, key, values, matching):
    daemon.apply(campaign("in", target={key: values}), campaign("out", target={"exclude": {key: values}}))
    slots = matching.get("slots", [{"id": "a"}]) * 2
    ads = [slot["ad"] for slot in daemon.decide(**matching | {"slots": slots})["slots"]]
    assert [ad and ad["campaign"] for ad in ads] == ["in", None]
    assert served(daemon, PATHS["cycling"][0]) == "out"
    [excluded] = daemon.api.post("explain", url=daemon.site + PATHS["cycling"][0])["ads"][1:]
    assert excluded["excluded_by"][0].startswith(f"target.{key}")


def test_each_slot_keeps_its_own_rules(daemon):
    banner = campaign("banner", ad={"size": "728x90"}, target={"placements": ["top"]})
    daemon.apply(banner, campaign("box", ads=2, ad={"size": "300x250"}))
    slots = [
        {"id": "1", "sizes": ["728x90"]},
        {"id": "2", "sizes": ["300x250"], "placement": "top"},
        {"id": "3", "sizes": ["728x90"], "placement": "top"},
    ]
    assert [s["ad"] and s["ad"]["campaign"] for s in daemon.decide(slots=slots)["slots"]] == [
        None,
        "box",
        "banner",
    ]


def test_explain_names_the_rule_behind_every_exclusion(daemon):
    today = datetime.now(UTC).date()
    applied = daemon.apply(
        campaign("early", start=str(today + timedelta(2))),
        campaign("late", end=str(today - timedelta(2))),
        campaign("broke", pricing={"model": "cpc", "price": 2}, budget={"total": 1}),
        campaign("capped", caps={"per_day": 1}),
    )
    assert [warning.split(":")[0] for warning in applied["warnings"]] == ["late", "broke"]
    daemon.show(visitor="explained")
    ads = daemon.json("explain", "--url", daemon.site, "--visitor", "explained")["ads"]
    rules = {"early": ["start"], "late": ["end"], "broke": ["budget"], "capped": ["caps.per_day"]}
    assert {ad["campaign"]: ad["excluded_by"] for ad in ads} == rules
    assert "caps.per_day" in daemon.run("explain", "--url", daemon.site, "--visitor", "explained").stdout


def test_caps_hold_for_a_visitor_through_a_restart_and_for_others_within_the_page_view(daemon):
    daemon.apply(campaign("twice", ads=3, caps={"per_session": 2}), campaign("filler", ads=3, tier="house"))
    assert [daemon.show(visitor="regular")["campaign"] for _ in range(3)] == ["twice", "twice", "filler"]
    daemon.kill("M")
    assert served(daemon, visitor="regular") == "filler"
    slots = daemon.decide(slots=[{"id": str(n)} for n in range(3)])["slots"]
    assert [slot["ad"]["campaign"] for slot in slots] == ["twice", "twice", "filler"]


def test_caps_hold_when_consent_comes_while_the_page_is_open(daemon):
    daemon.apply(campaign("once", caps={"per_day": 1}))
    daemon.show(visitor="hesitant", page_view=daemon.decide(slots=[])["page_view"])
    daemon.kill("M")
    assert daemon.ad(visitor="hesitant") is None


def test_an_uploaded_image_is_served(daemon, tmp_path):
    (tmp_path / "My Banner.gif").write_bytes(GIF)
    name = daemon.json("image", "add", tmp_path / "My Banner.gif")["image"]
    daemon.apply(campaign("pictured", ad={"image": name, "size": "1x1"}))
    response = request(daemon.ad()["image"])
    assert (response.body, response.headers["Content-Type"]) == (GIF, "image/gif")
    (tmp_path / "a.svg").write_text("<svg/>")
    assert "not a PNG" in daemon.run("image", "add", tmp_path / "a.svg").stderr


def test_an_html_ad_is_served_in_a_sandbox(daemon):
    daemon.apply(campaign("rich", ad={"html": '<a href="{{click_url}}">Go</a>', "size": "300x250"}))
    ad = daemon.ad()
    response = request(ad["frame_url"])
    assert ad["click_url"].encode() in response.body
    assert response.headers["Content-Security-Policy"].startswith("sandbox")
    assert "allow-same-origin" not in response.headers["Content-Security-Policy"]
