"""What each release stored opens whole. `tests/fixtures/releases/make.py` made the fixtures."""

import json
import tarfile
from urllib.parse import parse_qsl

import pytest

from console.cli.client import AdminClient
from tests.support import FIXTURES
from tests.support.clock import Clock
from tests.support.daemon import Daemon, request
from tests.support.magazine import PATHS
from tests.support.publisher import png

RELEASES = [folder.parent for folder in sorted(FIXTURES.glob("releases/*/facts.json"))]


def kept(now, then):
    """`now`, without the keys that have been added since `then`."""
    if isinstance(then, dict) and isinstance(now, dict):
        return {key: kept(now.get(key), value) for key, value in then.items()}
    if isinstance(then, list) and isinstance(now, list) and len(now) == len(then):
        return list(map(kept, now, then))
    return now


@pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)
@pytest.mark.parametrize("way", ["home", "backup", "backup into PostgreSQL"])
def test_a_released_home_or_backup_opens_whole(tmp_path, request, release, way):
    facts, clock = json.loads((release / "facts.json").read_text()), Clock(tmp_path)
    clock.set(facts["left_at"])
    clock.step(600)
    options = ()
    if "PostgreSQL" in way:
        server = request.getfixturevalue("postgres_server")
        options = "--database", server.url(server.new_database())
    daemon = Daemon(tmp_path / "home", options=options, clock=clock)
    with tarfile.open(release / "home.tar.xz") as archive:  # a restore keeps the access that the home has
        archive.extractall(daemon.home.path)
    if way != "home":
        daemon.json("restore", release / "backup.zip", *options)
    with daemon:
        check(daemon, facts)


def check(daemon, facts):
    reader = AdminClient(daemon.admin_url, facts["token"])
    listed = {each["id"] for each in reader.get("advertisers")["advertisers"]}
    assert listed >= {each["advertiser"] for each in reader.get("rules")["campaigns"]} > set()
    for call, then in facts["answers"].items():
        operation, _, query = call.partition("?")
        now = reader.get(operation, **dict(parse_qsl(query)))
        assert kept(now | {"notes": [], "yaml": ""}, then) == then
    assert kept(daemon.api.post("visitor/export", visitor="regular"), facts["visitor"]) == facts["visitor"]
    assert daemon.api.post("visitor/export", visitor="gone")["page_views"] == []
    assert b"music shop" in request(daemon.admin_url + facts["link"]).body

    assert [daemon.get(facts[link]).outcome for link in ("counted_click", "open_click")] == [
        "duplicate",
        "counted",
    ]
    assert daemon.totals("music")["spend"] == 1.6
    order = request(
        f"{daemon.url}/v1/convert", facts["order"], headers={"Authorization": f"Bearer {facts['key']}"}
    )
    assert (order.json["verified"], order.json["reason"]) == (True, "duplicate")

    def ad(placement):
        return daemon.show(facts["site"] + PATHS["music"][0], slots=[{"id": "a", "placement": placement}])

    assert (ad("booked")["campaign"], ad("resting"), ad("pictured")["size"]) == ("booked", None, "728x90")
    assert request(f"{daemon.url}/v1/images/{facts['image']}").body == png(728, 90)
