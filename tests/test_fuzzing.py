"""Every parser of ours reads damaged input or refuses it. SMARTTARGET_FUZZ_ROUNDS makes a longer run."""

import json
import os
import random
from contextlib import suppress

import msgspec
import pytest
from yarl import URL

from agents.monitor.requests import DecideRequest
from core.campaigns.rules_file import read_rules
from core.common.cells import date_reader, number_reader
from core.common.columns import Layout
from core.common.errors import UserError
from core.common.settings import Settings
from core.common.tables import File, read_table
from core.common.urls import Sites
from core.content.document import analyse
from core.content.markup import read_html
from core.crawl.links import LinkFilter
from core.crawl.markup import read_markup
from core.crawl.robots import Robots
from core.crawl.sitemaps import read_sitemap
from core.crawl.supplied import read_page
from core.weblogs.events import Interpreter
from core.weblogs.fingerprints import Fingerprints
from core.weblogs.pattern import Pattern
from core.weblogs.reader import Reader
from tests.support import CASES
from tests.support.damage import mutated

ROUNDS = int(os.environ.get("SMARTTARGET_FUZZ_ROUNDS", "200"))
HOME = URL("https://example.org/a/b")
SITES = Sites([str(HOME.origin())], ["id"])
INTERPRETER = Interpreter(Settings(sites=(str(HOME.origin()),)), None, b"key")

LINE = 'example.org:443 ::1 - - [04/Mar/2024:12:00:00 +0000] "GET /a?q=roses&id=%E9 HTTP/2" 200 5 "-" "Moz"\n'
CAMPAIGN = {
    "id": "a",
    "advertiser": "A",
    "pricing": {"model": "cpc", "price": 0.4},
    "budget": {"total": 500},
    "end": "2027-01-31",
    "target": {"countries": ["NO"], "hours": "12:00-24:00", "timezone": "Europe/Oslo", "urls": ["/a/*"]},
    "ads": [{"id": 7, "title": "T", "url": "https://shop.example/a"}],
}
YAML = """campaigns:
  - &first
    id: 007
    advertiser: A
    goal: {impressions: 1000}
    end: 2027-01-31
    ads: [{id: a, title: T, url: "https://shop.example"}]
  - {<<: *first, id: b, priority: 1.5}
"""
SHEET = """Plan
id;advertiser;model;price;impressions;end;values;ad;title;url
a;A;cpc;0,40 €;10.000;31.01.2027;plan=free;a;"T";https://shop.example
"""
HTML = """<html lang=de><head><meta charset=utf-8><base href="//example.org/c/"><title>Räder</title>
<link rel=canonical href="/a?id=1"><meta http-equiv=refresh content="0;url=/b"></head>
<body><nav><a href="../d#e">Mehr</a></nav><main><p>Die Räder <a href="https://www.example.org:443/%7e">rollen</a>
"""
DECIDE = {"url": str(HOME), "slots": [{"id": "a", "values": {"k": [1, None]}}], "previous_dwell_s": 4.5}


def log(data, pattern=None):
    hits, rejected = Reader().read(data, 1.7e9, pattern)
    Fingerprints(hits, rejected, b"key").batches()
    INTERPRETER.traffic(hits, lambda: "en", INTERPRETER.names_site(hits))
    return hits


def format_string(data):
    return log(LINE.encode(), Pattern(data.decode(errors="replace")))


def robots(data):
    return [Robots(data, HOME).allows(HOME)]


def html(data):
    markup = read_markup(data, "text/html", HOME)
    analyse(read_html(data.decode(errors="replace")))
    return LinkFilter(SITES).follow(str(HOME), 0, markup.base, markup.links)


def url(data):
    text = data.decode(errors="replace")
    SITES.landing_url(text)
    canonical = SITES.page_url(text)
    assert canonical is None or SITES.page_url(canonical) == canonical
    return canonical


def table(data):
    found = read_table(File("t.csv", data), Layout({"id": ()}, ["id"]), [])
    cells = [cell for _, row in found.records for cell in row]
    for read in (number_reader(cells, found.header.separator), date_reader(cells)):
        for cell in cells:
            with suppress(ValueError):
                read(cell)
    return cells


def supplied_page(data):
    try:
        page = read_page(data)
    except ValueError:
        return None
    return page.as_html().encode()


def decide_body(data):
    try:
        request = msgspec.json.decode(data, type=DecideRequest)
    except (msgspec.DecodeError, UnicodeDecodeError):
        return None
    SITES.page_url(request.url)
    return [slot.slot(request.values) for slot in request.slots]


def case(number):
    return next(CASES.glob(f"{number}-*")).read_text()


SAMPLES = {
    "combined": (log, LINE + case("09")),
    "w3c": (log, case("05") + case("06")),
    "json lines": (log, case("18")),
    "apache format": (
        format_string,
        r'LogFormat "%v:%p %h %l %u %t \"%m %U%q %H\" %>s %b \"%{Referer}i\"" a',
    ),
    "nginx format": (
        format_string,
        "log_format a '$host $remote_addr - - [$time_local] ' '\"$request\" $rest';",
    ),
    "robots": (robots, case("21") + "Disallow: /*.php$\nCrawl-delay: 1.5\nSitemap: //example.org/s.xml\n"),
    "sitemap": (read_sitemap, case("24")),
    "html": (html, HTML),
    "url": (url, "https://jo@www.example.org:443/a/../caf%C3%A9;sid=1/b?id=1&utm_source=x#top"),
    "table": (table, SHEET),
    "yaml rules": (lambda data: read_rules("r.yaml", data), YAML),
    "json rules": (lambda data: read_rules("r.json", data), json.dumps({"campaigns": [CAMPAIGN]})),
    "csv rules": (lambda data: read_rules("r.csv", data), SHEET),
    "supplied page": (supplied_page, '{"url": "/a", "title": "T", "text": "Some", "keywords": ["a"]}'),
    "decide body": (decide_body, json.dumps(DECIDE)),
}


@pytest.mark.parametrize("name", SAMPLES)
def test_damaged_input_is_read_or_refused(name):
    rng, (parse, sample) = random.Random(name), SAMPLES[name]
    assert parse(sample.encode())
    for _ in range(ROUNDS):
        with suppress(UserError):
            parse(mutated(rng, sample.encode()))
