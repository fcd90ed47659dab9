"""What a page's words decide: which ads may run on it, and whether it enters profiles."""

import json
import sqlite3
import zlib
from contextlib import closing

import msgspec
import pytest

from tests.support import CASES, until
from tests.support.daemon import Daemon
from tests.support.magazine import PATHS, article, campaign, magazine, subject_campaigns
from tests.support.site import Answer, FakeSite, html

CASE = CASES / "46-keyword-in-second-language"
SHELL = (
    "<html lang=en><head><title>The Magazine</title></head><body><div id=app>We're sorry, but this site "
    "doesn't work properly without JavaScript enabled. Please enable it to continue.</div>"
    "<script src=/app.js></script></body></html>"
)
LONG = " ".join(f"The item{n}x and the item{n}x." for n in range(600))


def written_in(language, title, text):
    return article(title, text).replace("lang=en", f"lang={language}")


PAGES = {
    "/de": (CASE / "de.html").read_text(),
    "/compound": written_in("de", "Stau am Morgen", "Auf der Brücke gab es einen Verkehrsunfall mit Bussen."),
    "/view?item=1": article("Today", "The roses are in bloom along the garden wall."),
    "/view?item=2": article("Yesterday", "The pilot had diabetes, cancer and asthma before the crash."),
    "/fr": written_in("fr", "Le vélo en ville", "Les vélos et la sécurité dans les rues de la ville."),
    "/cpp": article("Templates in C++", "Why C++17 compiles slowly, says example.net."),
    "/csharp": article("Records in C#", "They came with .NET and are easy to use."),
    "/long": article("An inventory", LONG, "Two planes crashed on 9/11."),
    "/pl": written_in("pl", "Szczepionka na grypę", "Lekarz mówi, że to jest dobra pora."),
    "/pt": written_in("pt", "Eleições em outubro", "Os candidatos já estão nas ruas da cidade."),
    "/church": written_in("de", "Ostergottesdienst im Freien", "Er beginnt um zehn Uhr auf der Wiese."),
    "/it": written_in("it", "Il Parco Nazionale", "Gli orsi sono tornati nei boschi della valle."),
    "/lt": written_in("lt", "Gėlės sode", "Pavasarį sode žydi tulpės ir narcizai."),
    "/th": article("ดอกไม้ในสวน", "ดอกไม้บานในสวนตอนเช้า"),
    "/broken": Answer(status=403),
    **dict.fromkeys(["/app/1", "/app/2", "/app/2/"], SHELL),
}


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    with magazine() as site:
        site.routes |= PAGES
        site["/"] = html("Contents", *site.routes)
        with Daemon(tmp_path_factory.mktemp("home"), site.url) as daemon:
            daemon.learn()
            yield daemon


def explain(daemon, path, **given):
    return daemon.api.post("explain", url=daemon.site + path, **given)


def excluding(id, **criteria):
    return campaign(id, target={"exclude": criteria})


@pytest.mark.parametrize("path", ["/app/1", "/app/2", "/app/2/"])
def test_on_a_shell_the_title_decides_the_ad_and_the_profile(daemon, path):
    daemon.apply(*subject_campaigns())
    assert explain(daemon, path)["crawled"]
    titles = {"cycling": "Bicycle brakes and tyres", "astronomy": "Galaxies in a telescope"}
    assert {id: daemon.ad(path, title=title)["campaign"] for id, title in titles.items()} == {
        id: id for id in titles
    }
    assert daemon.decide(path, visitor=path, title="Living with diabetes")["mode"] == "contextual"
    assert daemon.api.post("visitor/export", visitor=path)["page_views"] == []
    assert daemon.decide(path, visitor=path, title=titles["cycling"])["mode"] == "personalised"


def test_an_excluded_word_is_found_inside_a_compound(daemon):
    daemon.apply(excluding("careful", keywords=["Unfall"]))
    assert (daemon.ad("/compound"), daemon.ad("/church")["campaign"]) == (None, "careful")
    assert daemon.ad("/church", search="Unfallstelle") is None
    assert daemon.ad("/church", title="Nach dem Skiunfall") is None


def test_articles_that_differ_by_a_usual_parameter_are_judged_apart(daemon):
    daemon.apply(excluding("airline", keywords=["crash"]))
    paths = "/view?item=1&ref=mail", "/view?item=2"
    assert [bool(daemon.ad(path)) for path in paths] == [True, False]
    assert [explain(daemon, path)["sensitive_by"] for path in paths] == [None, "page"]


def test_an_unlabelled_language_in_plain_letters_stays_out_of_profiles(tmp_path):
    text = "Wagonjwa wa kisukari wanashauriwa kula mboga na matunda kwa wingi katika mlo."
    with FakeSite() as site:
        site["/"] = article("Kisukari", *[text] * 5).replace("lang=en", "")
        with Daemon(tmp_path, site.url) as daemon:
            daemon.learn()
            assert explain(daemon, "/")["sensitive_by"] == "language"
            assert daemon.decide(visitor="reader")["mode"] == "contextual"


def test_a_title_in_such_a_language_does_too(daemon):
    assert explain(daemon, "/new", title="Mga senyales ng sakit sa puso")["sensitive_by"] == "language"
    assert explain(daemon, "/new", title="La La Land is at the cinema")["sensitive_by"] is None


def test_a_sensitive_title_counts_on_a_crawled_page_too(daemon):
    path = PATHS["cooking"][0]
    assert daemon.decide(path, visitor="cook", title="Cooking with diabetes")["mode"] == "contextual"
    assert daemon.api.post("visitor/export", visitor="cook")["page_views"] == []
    assert explain(daemon, path, title="Cooking with diabetes")["sensitive_by"] == "title"


def test_pages_are_judged_in_their_own_language_or_else_kept_out_of_profiles(daemon):
    causes = {"/pl": "page", "/pt": "page", "/church": "page", "/it": None}
    causes |= {"/lt": "language", "/th": "language"}
    for path, cause in causes.items():
        assert explain(daemon, path)["sensitive_by"] == cause
        assert daemon.decide(path, visitor="polyglot")["mode"] == ("contextual" if cause else "personalised")
    assert "can't be judged" in explain(daemon, "/lt")["notes"][0]
    facts = daemon.api.get("inspect", agent="W2")
    assert facts["pages_in_unknown_languages"] == 2
    assert "stay out of readers' profiles" in facts["advice"]


@pytest.mark.parametrize(
    ("keyword", "path", "other"),
    [
        ("Unfall", "/de", "/fr"),
        ("Versicherungen", "/de", "/fr"),
        ("velo", "/fr", "/de"),
        ("securite", "/fr", "/de"),
        ("témplate", "/cpp", "/fr"),
        ("C++", "/cpp", "/csharp"),
        ("c#", "/csharp", "/cpp"),
        (".NET", "/csharp", "/cpp"),
    ],
)
def test_a_keyword_is_read_in_the_language_of_the_page(daemon, keyword, path, other):
    daemon.apply(campaign("for", target={"keywords": [keyword]}), excluding("against", keywords=[keyword]))
    for where, id in ((path, "for"), (other, "against")):
        slots = daemon.decide(where, slots=[{"id": "a"}, {"id": "b"}])["slots"]
        assert [slot["ad"] and slot["ad"]["campaign"] for slot in slots] == [id, None]


@pytest.mark.parametrize("keyword", ["crash", "plane crash", "9/11"])
def test_one_mention_is_enough_to_exclude_but_not_to_target(daemon, keyword):
    daemon.apply(campaign("for", target={"keywords": [keyword]}), excluding("against", keywords=[keyword]))
    assert daemon.ad("/long") is None
    assert daemon.ad("/cpp")["campaign"] == "against"
    assert daemon.ad("/cpp", title=f"Live: {keyword}") is None


@pytest.mark.parametrize("criteria", [{"keywords": ["crash"]}, {"topics": ["telescope"]}])
def test_exclusions_wait_for_a_page_to_be_read(daemon, criteria):
    daemon.apply(excluding("careful", **criteria))
    assert daemon.ad(PATHS["cooking"][0])
    for path in ("/unknown", "/broken", "/app/1", "/app/2/"):
        assert daemon.ad(path, title="Baking bread") is None
        assert explain(daemon, path)["ads"][0]["excluded_by"] == ["page_not_read"]


def test_the_forecast_counts_the_pages_that_would_be_served(daemon):
    paths = ["/de", "/long", "/app/1", "/broken", "/fr"]
    for path in paths * 4:
        daemon.decide(path)
    careful = {"keywords": ["Unfall", "crash"]}
    drafts = [
        campaign(f"on-{n}", target={"urls": [path], "exclude": careful}) for n, path in enumerate(paths)
    ]
    data = json.dumps({"campaigns": drafts}).encode()
    forecasts = daemon.api.post("forecast", name="draft.json", data=data)["campaigns"]
    daemon.apply(*drafts)
    expected = [False, False, False, False, True]
    assert [each["matching"] > 0 for each in forecasts] == [bool(daemon.ad(p)) for p in paths] == expected
    assert any("have not been read" in warning for warning in forecasts[0]["warnings"])


def as_first_released(home):
    """Leave the documents as the migration finds them: unflagged, and with only their commonest stems."""
    with closing(sqlite3.connect(home.path / "central.db")) as database, database:
        for id, data in database.execute("SELECT id, document FROM documents WHERE terms >= 0").fetchall():
            fields = msgspec.msgpack.decode(zlib.decompress(data)) | {"sensitive": False}
            del fields["judged"], fields["coverage"]
            database.execute(
                "UPDATE documents SET document = ?, sensitive = 0, judged = 1, words = NULL, "
                "coverage = 'outdated' WHERE id = ?",
                (zlib.compress(msgspec.msgpack.encode(fields)), id),
            )


def test_pages_that_a_home_already_holds_are_judged_and_read_again(tmp_path):
    held = {path: PAGES[path] for path in ("/de", "/long", "/pl", "/th", "/app/1")}
    held["/roses"] = article("Roses", "Roses need sun, water and good soil. " * 5)
    with FakeSite() as site:
        site.routes |= held | {"/": html("Contents", *held)}
        with Daemon(tmp_path, site.url) as daemon:
            daemon.apply(excluding("careful", keywords=["Unfall", "crash"]))
            daemon.learn()
        as_first_released(daemon.home)
        site.routes |= dict.fromkeys(held, Answer(status=503))

        def causes(path):
            return explain(daemon, path)["ads"][0]["excluded_by"]

        with daemon:
            until(lambda: causes("/roses") == [])
            assert [explain(daemon, path)["sensitive_by"] for path in ("/pl", "/th")] == ["page", "language"]
            assert causes("/de") == ["target.exclude.keywords"]
            assert causes("/long") == causes("/app/1") == ["page_not_read"]
            site.routes |= held
            until(lambda: causes("/long") == ["target.exclude.keywords"], 30)
