import random
import time
from itertools import count

import pytest

from core.common.ids import page_id
from tests.support.site import Answer, html, redirect

NOTICE = "We are down for maintenance and will be back as soon as we can"


def text(seed):
    rng = random.Random(seed)
    return " ".join("".join(rng.choices("abcdefghij", k=6)) for _ in range(40))


def publish(site, size, folder="", edition=""):
    site.routes = {f"{folder}/{n}": html(text(f"{edition}{n}")) for n in range(1, size)}
    site["/"] = html(text(edition), *site.routes)
    site.otherwise = Answer(status=404)


def break_down(site, way):
    numbers, working = count(), site.routes
    site.routes, site.otherwise = {
        "notice": ({}, lambda request: f"<title>Sorry</title>{NOTICE} {request.path} #{next(numbers)}"),
        "titled notice": (
            {
                path: f"{page.partition('<body>')[0]}<main>{text('notice') * 9}</main>"
                for path, page in working.items()
            },
            None,
        ),
        "redirect": ({"/sorry": html(NOTICE)}, redirect("/sorry", 302)),
        "redirect home": ({"/": working["/"]}, redirect("/", 302)),
        "redirect away": ({}, redirect("http://status.invalid/", 302)),
        "404": ({}, Answer(status=404)),
        "disallow": (working | {"/robots.txt": "User-agent: *\nDisallow: /"}, Answer(status=404)),
        "noindex": ({}, html("Staging", head='<meta name="robots" content="noindex">')),
    }[way]
    site.otherwise = site.otherwise or Answer(status=404)


def later(monkeypatch, hours):
    real = time.time
    monkeypatch.setattr(time, "time", lambda: real() + hours * 3600)


WAYS = ["notice", "titled notice", "redirect", "redirect home", "redirect away", "404", "disallow", "noindex"]


@pytest.mark.parametrize(
    ("way", "size"), [*((way, 3) for way in WAYS), ("404", 1), ("notice", 2), ("notice", 60)]
)
def test_an_outage_changes_nothing_and_is_reported_until_it_ends(rig, site, way, size):
    publish(site, size)
    rig.crawl()
    before = rig.news()
    break_down(site, way)
    summary = rig.crawl()
    assert (summary.pages, rig.news()) == (size, before)
    assert "has changed at once" in summary.warnings[0]
    publish(site, size)
    assert (rig.crawl().warnings, rig.news()) == ([], before)


def test_a_renewal_on_schedule_is_guarded_from_its_first_page_and_across_a_restart(rig, site, monkeypatch):
    publish(site, 8)
    rig.crawl()
    before = rig.news()
    break_down(site, "notice")
    later(monkeypatch, 2)  # only the start page is due
    rig.settle()
    assert "8 of 8" in rig.describe()["warnings"][0]
    rig.start(site.url)
    later(monkeypatch, 48)
    rig.settle()
    rig.want("/new")
    rig.settle()
    assert rig.news() == before


@pytest.mark.parametrize(("size", "removed"), [(2, 1), (8, 3), (60, 5)])
def test_a_few_pages_go_at_once(rig, site, size, removed):
    publish(site, size)
    rig.crawl()
    for n in range(1, removed + 1):
        del site[f"/{n}"]
    summary = rig.crawl()
    assert (summary.pages, summary.gone, summary.warnings) == (size - removed, removed, [])


@pytest.mark.parametrize("old", ["rewritten", "removed", "moved", "sent home"])
def test_a_redesign_gets_through_at_once(rig, site, old):
    publish(site, 40)
    rig.crawl()
    folder = "" if old == "rewritten" else "/new"
    publish(site, 40, folder, edition="second")
    if old in ("moved", "sent home"):
        site.routes |= {f"/{n}": redirect(f"/new/{n}" if old == "moved" else "/") for n in range(1, 40)}
    assert rig.crawl().warnings == []
    assert {path: fetch.body.decode() for path, fetch in rig.held().items()} == {
        path: page for path, page in site.routes.items() if isinstance(page, str)
    }


def test_a_redesign_gets_through_though_the_sample_holds_few_of_its_pages(rig, site):
    paths = sorted((f"/{n}" for n in range(80)), key=lambda path: page_id(site.url + path))
    for edition in (paths[3:43], paths[:3] + paths[43:]):
        site.routes = {path: html(text(path)) for path in edition} | {"/": html(text(""), *edition)}
        assert rig.crawl().warnings == []
        assert rig.held().keys() == site.routes.keys()


def test_a_disallow_that_lasts_a_day_is_obeyed_in_full(rig, site, monkeypatch):
    publish(site, 40)
    rig.crawl()
    break_down(site, "disallow")
    site.requests.clear()
    assert rig.crawl().pages == 40
    later(monkeypatch, 25)
    rig.start(site.url)
    rig.settle()
    assert (rig.held(), rig.describe()["warnings"]) == ({}, [])
    assert {request.path for request in site.requests} == {"/robots.txt"}
