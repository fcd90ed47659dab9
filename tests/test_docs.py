"""The docs' links, paths and lists stay true to the files and the code."""

import re
import tomllib
from functools import cache
from pathlib import Path

import msgspec
import pytest

from core.common.settings import Settings

ROOT = Path(__file__).resolve().parents[1]
DOCS = ROOT / "docs"
PAGES = sorted([*ROOT.glob("*.md"), *DOCS.rglob("*.md")])
PACKAGES = "agents", "benchmarks", "console", "core", "storage", "tests"

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


@cache
def prose(page):
    return re.sub(r"^```.*?^```$", "", page.read_text("utf-8"), flags=re.DOTALL | re.MULTILINE)


def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    """The file and the anchor of each link or image within the repository."""
    for link in re.findall(r"\]\((?!https?://)([^)]+)\)", prose(page)):
        path, _, anchor = link.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


@each_page
def test_every_link_and_anchor_resolves(page):
    for file, anchor in links(page):
        assert file.exists()
        assert not anchor or anchor in anchors(file), f"{file.name} has no heading for #{anchor}"


@each_page
def test_every_source_file_that_is_named_exists(page):
    named = re.findall(rf"[` ]((?:{'|'.join(PACKAGES)})/[\w/.*]+)`", prose(page))
    assert [path for path in named if not any(ROOT.glob(path))] == []


def test_the_index_lists_every_page_and_every_image_is_shown():
    index = DOCS / "README.md"
    assert set(DOCS.rglob("*.md")) - {file for file, _ in links(index)} == {index}
    assert set(DOCS.rglob("*.png")) <= {file for page in PAGES for file, _ in links(page)}


def test_the_pages_that_the_code_names_exist():
    sources = (file for package in PACKAGES for file in (ROOT / package).rglob("*.py"))
    named = {path for file in sources for path in re.findall(r"docs/[\w/-]+\.md", file.read_text("utf-8"))}
    assert named
    assert [path for path in named if not (ROOT / path).exists()] == []


def test_the_settings_reference_has_every_setting_with_its_default():
    as_toml = []
    for line in prose(DOCS / "reference" / "settings.md").splitlines():
        if table := re.fullmatch(r"## `(\[\w+\])`", line):
            as_toml.append(table[1])
        elif row := re.fullmatch(r"\| `(\w+)` \| `(.+?)` \| \S.* \|", line):
            as_toml.append(f"{row[1]} = {row[2]}")
    assert tomllib.loads("\n".join(as_toml)) == msgspec.json.decode(msgspec.json.encode(Settings()))
