"""The quick ways through a log give just what the general ones do."""

import random
import re
from itertools import repeat

import pytest

from core.common.settings import Settings
from core.weblogs import plain
from core.weblogs.events import Interpreter
from core.weblogs.hit import MAX_LINE_BYTES, Hit
from core.weblogs.reader import Reader
from tests.support import BROWSER
from tests.support.damage import mutated

USUAL_PARTS = (
    ["", "", "example.org:443 "],
    ["192.0.2.1", "198.51.100.27"],
    [" - - "],
    ["[04/Mar/2024:12:00:00 +0000]", "[29/feb/2024:23:59:59 -0530]"],
    [' "GET ', ' "POST '],
    ["/", "/a/b.html?q=roses", "http://example.org/a"],
    [' HTTP/1.1" ', ' HTTP/2" '],
    ["200 5120", "304 -"],
    ["", f' "-" "{BROWSER}"', ' "/a" "-" "-"', ' "" "é" "192.0.2.9, 10.0.0.1"'],
)
ODD_PARTS = (
    ["#", "{", "\ufeff", "192.0.2.7 ", "- ", "#Fields: time cs-uri\n12:00:00 /a\n"],
    ["-", "2001:db8::17", "pc7.example", "192.0.2.1, 10.0.0.1"],
    [" - ann ", ' - "" '],
    ["[30/Feb/2024:12:00:00 +0000]", "[04/Mar/2024:24:00:60 +0000]", "[31/Dec/1989:23:30:00 -0030]"],
    [' "-', ' "get '],
    ["/caf\\xC3\\xA9", "/a b", '/"a"', "/é", "/a\t"],
    ['" ', ' HTTP/1.1 HTTP/1.1" '],
    ["000 0", "999 0", "20 0"],
    [' "-" "cut', ' "-" "a\\"b"', ' "-" "a" 192.0.2.9', f' "-" "{"a" * MAX_LINE_BYTES}"'],
)


def some_line(rng):
    parts = zip(USUAL_PARTS, ODD_PARTS, strict=True)
    line = "".join(rng.choice(odd if rng.random() < 0.02 else usual) for usual, odd in parts).encode()
    return (mutated(rng, line) if rng.random() < 0.3 else line) + rng.choice((b"\n", b"\r\n"))


def read(pieces):
    reader = Reader()
    return [reader.read(piece, 1.7e9, None) for piece in pieces], reader


def test_plain_lines_give_the_general_parsers_hits_and_so_its_fingerprints(monkeypatch):
    rng = random.Random(1)
    files = [[b"".join(some_line(rng) for _ in range(8)) for _ in range(2)] for _ in range(600)]
    files = [[first, last[: len(last) - rng.choice((0, 1, 2, 30))]] for first, last in files]
    taken = [hit for first, _ in files for hit in plain.parse(first.splitlines())]
    assert 0.4 < taken.count(None) / len(taken) < 0.6
    monkeypatch.setattr(plain, "_LINES_AT_ONCE", 5)
    quickly = list(map(read, files))
    monkeypatch.setattr(plain, "parse", lambda lines: repeat(None))
    assert quickly == list(map(read, files))


@pytest.mark.parametrize(
    "sites",
    [(), ("https://example.org",), ("https://example.org/a", "http://www.example.org/a/b", "b.example")],
)
def test_plain_paths_name_the_same_pages_as_parsed_ones(monkeypatch, sites):
    rng = random.Random(2)
    steps = [
        "/a",
        "/a",
        "/b",
        "/",
        "/.",
        "/..",
        ".html",
        ".png",
        "-_~",
        "%41",
        "?p=1",
        ";sid=1",
        "é",
        "a" * 2048,
    ]
    hosts = ["", "www.example.org", "b.example:8080", "other.example"]
    targets = ("".join(rng.choices(steps, k=rng.randint(1, 4))) for _ in range(1500))
    hits = [Hit("", 0.0, "GET", target, 200, host=rng.choice(hosts)) for target in targets]

    def traffic():
        return Interpreter(Settings(sites=sites), None, b"key").traffic(hits, lambda: "en", names_site=False)

    quickly = traffic()
    monkeypatch.setattr("core.weblogs.events._PLAIN_PATH", re.compile("(?!)"))
    assert quickly == traffic() and len(quickly.urls) > 50
