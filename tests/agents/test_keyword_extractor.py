import pytest
from msgspec.structs import replace

from agents.keyword_extractor import KeywordExtractor
from agents.runtime.messages import News
from core.common.ids import page_id
from storage.content import documents, fetches
from storage.db import work_queue
from tests.support import CASES, unstarted
from tests.support.articles import fetch

A, B, C, D = (page_id(name) for name in "abcd")


@pytest.fixture
def extract(database):
    def run(*fetched):
        announced = []
        with database.write() as connection:
            fetches.append(connection, fetched)
        unstarted(KeywordExtractor, database, announced=announced).catch_up()
        return announced

    return run


def test_a_fetch_becomes_a_document_and_is_discarded(database, extract):
    assert extract(fetch("a", "<title>Jazz</title><p>Guitars</p>")) == [News.DOCUMENTS]
    with database.read() as connection:
        assert documents.of_pages(connection, [A, B])[A].body_terms == {"guitar": 1}
        assert fetches.LOG.count_after(connection, 0) == KeywordExtractor.backlog(connection) == 0
    assert extract() == []


def test_awkward_encodings_are_read(database, extract):
    extract(
        fetch("a", (CASES / "31-late-chinese.html").read_bytes()),
        fetch("b", (CASES / "32-xml-declaration.html").read_bytes()),
    )
    with database.read() as connection:
        assert {"周末", "骑行", "路线", "推荐"} <= set(documents.of_pages(connection, [A])[A].body_terms)
        assert documents.titles(connection, [B]) == {B: "Crème brûlée"}


def test_only_a_real_change_moves_a_page_to_the_end_of_the_log(database, extract):
    extract(fetch("a", "<p>Guitars</p>"), fetch("b", "<p>Pianos</p>"), fetch("c", "<p>Drums</p>"))
    with database.read() as connection:
        position = documents.LOG.end(connection)
    extract(fetch("a", "<nav>12:00</nav><p>Guitars</p>"), fetch("b", "<p>Harps</p>"), fetch("c"), fetch("d"))
    with database.read() as connection:
        newer, _ = documents.LOG.read(connection, position, 10)
        assert documents.LOG.count_after(connection, 0) == 3
    assert [(new.page, new.document and new.document.body_terms) for new in newer] == [
        (B, {"harp": 1}),
        (C, None),
    ]


def test_aliases_are_followed_to_their_end_and_loops_lead_nowhere(database, extract):
    extract(fetch("a", "<title>Asthma</title>"), fetch("b", alias_of=A), fetch("c", alias_of=B))
    extract(fetch("d", alias_of=page_id("e")), fetch("e", alias_of=D))
    with database.read() as connection:
        assert documents.aliases(connection) == {B: A, C: A}
        assert documents.sensitive_among(connection, [A, C, D]) == {A, C}
        assert documents.titles(connection, [C, D]) == {C: "Asthma"}
        assert set(documents.of_pages(connection, [B, D])) == {B}


def test_a_damaged_fetch_is_set_aside_and_the_rest_are_read(database, extract):
    extract(replace(fetch("a"), deflated=b"damaged"), fetch("b", "<p>Pianos</p>"))
    with database.read() as connection:
        assert set(documents.of_pages(connection, [A, B])) == {B}
        assert len(work_queue.skipped(connection, "W2")) == 1


def test_pages_with_no_text_are_reported(database, extract):
    extract(fetch("a", '<title>App</title><div id="root"></div><script>go()</script>'), fetch("b", "Pianos"))
    with database.read() as connection:
        facts = KeywordExtractor.describe(connection)
    assert (facts["pages"], facts["pages_without_text"], facts["examples_without_text"]) == (2, 1, ["a"])
    assert "JavaScript" in facts["advice"]
