import base64
import json
import time
import zlib

import jsonschema
import pytest
from openapi_spec_validator import validate
from prometheus_client.parser import text_string_to_metric_families

from console.cli.client import AdminClient
from core.common.errors import UserError
from tests.support.daemon import Daemon, request
from tests.support.magazine import PATHS, campaign
from tests.support.panel import generate

PHONE = (
    "Mozilla/5.0 (Linux; Android 14) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/130.0 Mobile Safari/537.36"
)
PIXEL = "R0lGODlhAQABAIAAAAAAAP///yH5BAEAAAAALAAAAAABAAEAAAIBRAA7"


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def rules_file(*campaigns):
    return {"name": "draft.json", "data": json.dumps({"campaigns": campaigns}).encode()}


def client(daemon, name, admin=False):
    return AdminClient(daemon.admin_url, daemon.api.post("tokens/create", name=name, admin=admin)["token"])


def test_changes_are_recorded_under_the_token_that_made_them_and_name_no_visitor(daemon):
    ann = client(daemon, "ann", admin=True)
    ann.post("rules/apply", **rules_file(campaign("anns")), author="bob")
    ann.post("rules/apply", **rules_file(campaign("never")), dry_run=True)
    ann.post("visitor/forget", visitor="a-visitors-id")
    key = ann.post("advertiser/key", advertiser="anns shop")["key"]
    assert daemon.api.get("rules/history")["versions"][-1]["author"] == "ann"
    changes = daemon.api.get("audit")["changes"]
    assert [(each["author"], each["action"]) for each in changes[-4:]] == [
        ("owner", "tokens/create"),
        ("ann", "rules/apply"),
        ("ann", "visitor/forget"),
        ("ann", "advertiser/key"),
    ]
    assert "a-visitors-id" not in str(changes)
    assert key not in str(changes)


@pytest.mark.parametrize("name", ["Owner", "", "two words", "x" * 65, "a\x1b[0m"])
def test_a_token_cannot_take_a_misleading_name(daemon, name):
    with pytest.raises(UserError, match="name"):
        daemon.api.post("tokens/create", name=name)


def test_every_operation_does_what_the_description_says_for_admins_readers_and_strangers(daemon):
    description = daemon.api.get("openapi.json")
    validate(description)
    arms = [{"id": "old", "policy": "contextual"}, {"id": "new"}]
    over = campaign("wound up", end="2020-01-01")
    owed = campaign("owed", end="2020-01-01", goal={"impressions": 9})
    daemon.apply(campaign("music", budget={"total": 5}), over, owed, experiment={"arms": arms})
    daemon.show(PATHS["music"][0], visitor="described")
    reader = daemon.json("token", "create", "reader")["token"]
    shop = {"advertiser": "music shop"}

    def file(text):
        return {"name": "file", "data": base64.b64encode(text.encode()).decode()}

    panel = {
        name: {"name": f"{name}.csv", "deflated": base64.b64encode(zlib.compress(text.encode())).decode()}
        for name, text in generate(users=120, sites=40).items()
    }
    draft = file(json.dumps({"campaigns": [campaign("drafted")]}))
    examples = {
        "inspect?agent=M": None,
        "statement?advertiser=music+shop": None,
        "statement/html?advertiser=music+shop": None,
        "campaign?campaign=music": None,
        "campaign/course?campaign=music": None,
        "campaign/pages?campaign=music&ad=music-0": None,
        "campaign/match": {"title": "Guitar strings"},
        "rules/diff?version=1": None,
        "rules/save": {"written": campaign("saved")},
        "import/pages": {"lines": {"1": base64.b64encode(b"not a page").decode()}},
        "audience/import": panel,
        "audience/predict": {"visitors": ["described"]},
        "agent/pause": {"agent": "D2", "paused": False},
        "agent/restart": {"agent": "D2"},
        "rules/apply": draft,
        "rules/rollback": {"version": daemon.api.get("rules")["version"]},
        "rules/pause": {"campaign": "music", "paused": False},
        "rules/undo": {"version": daemon.api.get("rules")["version"] + 1, "dry_run": True},
        "rules/end": {"campaign": "wound up"},
        "rules/archive": {"campaign": "wound up"},
        "rules/remove-placement": {"placement": "side"},
        "rules/launch": {"campaign": "music"},
        "campaign/preview": {"campaign": "music"},
        "rules/copy": {"campaign": "music"},
        "rules/make-good": {"campaign": "owed"},
        "images": {"name": "pixel.gif", "data": PIXEL},
        "media": {"name": "pixel.gif", "data": PIXEL},
        "advertiser/key": shop,
        "credits/add": shop | {"amount": "1.50", "reason": "Late start"},
        "credits/withdraw": {"credit": daemon.api.post("credits/add", **shop, amount=2, reason="Slip")["id"]},
        "conversions": file("click_id,order_id,value\n"),
        "forecast": draft,
        "import": file("") | {"upload": "u", "number": 0, "last": True, "modified_at": time.time()},
        "explain": {"url": daemon.site},
        "visitor/export": {"visitor": "described"},
        "visitor/forget": {"visitor": "described"},
        "tokens/create": {"name": "brief"},
        "tokens/revoke": {"name": "brief"},
        "links/create": shop,
        "links/revoke": {"link": daemon.api.post("links/create", **shop)["id"]},
    }
    targets = {target.partition("?")[0]: target for target in examples}

    def conforms(value, part):
        if "$ref" in part:
            part = description["components"]["responses"][part["$ref"].rpartition("/")[2]]
        schema = part["content"]["application/json"]["schema"] | {"components": description["components"]}
        jsonschema.validate(value, schema)

    answered, readers_posts = set(), set()
    for path, methods in description["paths"].items():
        name = path.removeprefix("/api/")
        for method, described in methods.items():
            target = targets.get(name, name)
            url, body = (
                f"{daemon.admin_url}/api/{target}",
                examples.get(target, {}) if method == "post" else None,
            )
            if method == "post" and name in targets:
                conforms(body, described["requestBody"])
            tokens = ["wrong", reader, *([daemon.home.admin_token()] if name != "stop" else [])]
            responses = [request(url, body, headers=bearer(token)) for token in tokens]
            for response in responses:
                declared = described["responses"][str(response.status)]
                if response.headers.get_content_type() == "text/csv":
                    assert declared["content"].keys() == {"text/csv"}
                else:
                    conforms(response.json, declared)
            assert responses[0].status == 401
            assert (responses[1].status == 403) == ("403" in described["responses"]), name
            if responses[-1].status == 200:
                if name not in ("inspect", "openapi.json", "report.csv"):  # which have no fixed keys
                    schema = described["responses"]["200"]["content"]["application/json"]["schema"]
                    declared = description["components"]["schemas"][schema["$ref"].rpartition("/")[2]]
                    assert responses[-1].json.keys() <= declared["properties"].keys(), name
                answered.add(name)
            if method == "post" and responses[1].status != 403:
                readers_posts.add(name)
    daemon.apply(experiment={})
    assert answered | {"stop", "mail/send", "mail/test"} == {
        p.removeprefix("/api/") for p in description["paths"]
    }
    assert answered >= targets.keys()
    assert readers_posts == {"campaign/match", "explain", "forecast", "login", "plan"}


def test_only_an_admin_sees_the_ranking_for_a_visitor(daemon):
    with pytest.raises(UserError, match="needs admin rights"):
        client(daemon, "curious").post("explain", url=daemon.site, visitor="someone")


def test_metrics_need_a_token_and_agree_with_the_report(daemon):
    name = 'metered "\\ one'
    daemon.apply(campaign(name, pricing={"model": "cpm", "price": 4}))
    for _ in range(3):
        daemon.show()
    totals = daemon.totals()
    assert request(f"{daemon.admin_url}/metrics").status == 401
    text = request(f"{daemon.admin_url}/metrics", headers=bearer(daemon.home.admin_token())).body.decode()
    families = text_string_to_metric_families(text)
    samples = {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}
    assert samples["smarttarget_impressions_total", name] == 3
    assert samples["smarttarget_spend", name] == 0.012
    assert samples["smarttarget_slots_requested_total",] == totals["requests"]
    assert samples["smarttarget_process_up", "M"] == 1


def test_a_forecast_goes_by_logs_and_pages_and_then_by_what_the_tag_has_seen(tmp_path, site):
    def matching(*targets):
        drafts = [campaign(f"draft{n}", target=target) for n, target in enumerate(targets)]
        answer = daemon.api.post("forecast", **rules_file(*drafts))
        return [each["matching"] for each in answer["campaigns"]], " ".join(answer["notes"])

    with Daemon(tmp_path / "home", site.url) as daemon:
        figures, notes = matching({})
        assert (figures, "no traffic" in notes) == ([0], True)

        paths = [*PATHS["music"][:3], PATHS["astronomy"][0]]
        log = tmp_path / "access.log"
        line = '198.18.0.{} - - [01/Jun/2026:{:02}:10:00 +0000] "GET {} HTTP/1.1" 200 9 "-" "{}"\n'
        log.write_text("".join(line.format(h + 1, h, path, PHONE) for h in range(24) for path in paths))
        daemon.json("import", log)
        daemon.learn()
        [topic] = (t["id"] for t in daemon.api.get("topics")["topics"] if site.url + paths[3] in t["pages"])
        (whole, *parts), notes = matching({}, {"urls": ["/music/*"]}, {"topics": [str(topic)]})
        assert whole == pytest.approx(30 * 96, abs=97)  # part of today is over
        assert parts == pytest.approx([whole * 3 / 4, whole / 4], rel=0.03)
        assert "imported logs" in notes

        daemon.decide(headers={"User-Agent": "curl/8.0"})
        for _ in range(3):
            daemon.decide()
        first = daemon.decide(headers={"User-Agent": PHONE, "CF-IPCountry": "AT"})
        daemon.decide(page_view=first["page_view"], slots=[{"id": "low", "placement": "Footer"}])
        targets = (
            {},
            {"devices": ["mobile"], "countries": ["AT"]},
            {"placements": ["footer"], "devices": ["desktop"]},
        )
        assert matching(*targets)[0] == pytest.approx([whole, whole / 4, 0], rel=0.05)
        (tmp_path / "draft.json").write_bytes(rules_file(campaign("draft"))["data"])
        assert "expected" in daemon.run("forecast", tmp_path / "draft.json", "--days").stdout
        assert daemon.api.get("rules")["version"] == 0


def test_the_commands_make_list_and_revoke_tokens_and_links(daemon):
    daemon.apply(campaign("linked"))
    link = daemon.api.post("links/create", advertiser="linked shop")
    lines = [
        "token create passing",
        "token revoke passing",
        "token list",
        'link create "linked shop"',
        f"link revoke {link['id']}",
        "link list",
        "audit --limit 4",
    ]
    result = daemon.run("console", stdin="\n".join(lines))
    assert [line[:28] for line in result.stderr.splitlines()] == ["Advertisers can't open links"] * 2
    assert "/share/" in result.stdout and "links/revoke" in result.stdout
    assert "passing" not in str(daemon.api.get("tokens"))
    assert request(link["url"]).status == 404
