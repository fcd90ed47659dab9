import itertools
import json
import os
import secrets
from collections import Counter
from contextlib import suppress
from datetime import UTC, datetime

import msgspec
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from msgspec import to_builtins

from agents.integrator import Integrator
from agents.page_sessions import PageSessions
from agents.runtime.calls import ImportChunk
from agents.runtime.messages import News
from console.cli.upload import pieces
from core.common.errors import UserError
from core.common.events import Kind
from core.common.ids import ad_id, page_id, stable_id, visitor_key
from core.common.settings import Settings
from core.content.words import keywords
from core.reporting import reach
from storage.db import keys
from storage.events import ad_events, imports, page_views
from storage.visitors import forgetting, visitors
from tests.support import BROWSER, CASES, unstarted
from tests.support.usage import forgetting_before_write, read

SITE = "https://example.org"
NOON = datetime(2024, 3, 4, 12, tzinfo=UTC).timestamp()
HEADER = "#Software #Version #Date\n#Fields: time c-ip uid sid"
PAGE_HEADER = f"{HEADER} cs-method referer cs-uri-stem cs-uri-query sc-status\n"
AD_HEADER = f"{HEADER} referer camid advid sc-status type\n"


def line(target="/a", client="192.0.2.1", time="12:00:00", referrer="-", agent=BROWSER, status=200):
    return (
        f'{client} - - [04/Mar/2024:{time} +0000] "GET {target} HTTP/1.1" {status} 5 "{referrer}" "{agent}"\n'
    )


def integrator(database, announced=None, **changes):
    return unstarted(Integrator, database, msgspec.convert({"sites": [SITE]} | changes, Settings), announced)


def chunks(*texts, modified_at=NOON, site=None, **options):
    same = {"upload": secrets.token_hex(), "name": "a.log", "modified_at": modified_at, "site": site}
    return [
        ImportChunk(number=number, data=text.encode(), last=number == len(texts) - 1, **same, **options)
        for number, text in enumerate(texts)
    ]


def send(agent, *texts, **options):
    return to_builtins([agent.answer(chunk) for chunk in chunks(*texts, **options)][-1])


def send_file(agent, path):
    return to_builtins([agent.answer(chunk) for chunk, _ in pieces(str(path), None)][-1])


def counts(totals):
    return totals["records"], totals["page_views"], totals["rejected"]


def stored(database, log=page_views.LOG):
    with database.read() as connection:
        return log.read(connection, 0, 10**6)[0]


def sessions(database):
    unstarted(PageSessions, database).catch_up()
    with database.read() as connection:
        return PageSessions.describe(connection)["sessions"]


def viewed(database):
    return [view.page for view in stored(database)]


def ids(urls):
    return [page_id(SITE + url if url.startswith("/") else url) for url in urls]


@pytest.mark.parametrize(
    ("case", "paths", "seconds", "clients", "rejected"),
    [
        ("01", "/garden/roses /b /c", [0, 600, 1200], [10, 10, 10], 0),
        ("02", "/garden/roses /garden/roses", [0, 0], ["2001:db8::17", 10], 0),
        ("04", "/garden/roses", [0], [10], 0),
        ("05", "/garden/roses", [9], [10], 0),
        ("06", "/garden/roses /b", [0, 60], [10, 10], 0),
        ("08", "/garden/roses " * 3, [0, 0, 0], [10, 11, 12], 0),
        ("09", "/garden/roses " * 3, [0, 0, 0], [10, 11, "198.51.100.1"], 0),
        ("11", "/garden/roses " * 2, [0, 0], ["localhost", "pc7.client.example"], 0),
        ("12", "/garden/roses /b /c", [0, 0, 0], [None, None, 10], 0),
        ("14", "/garden/roses /b", [0, 0], [10, 10], 1),
        ("15", "/search /b", [0, 0], [10, 10], 0),
        ("19a", "/garden/roses /garden/roses /b", [0, 0, 60], [10, 10, 10], 0),
    ],
)
def test_each_awkward_log_gives_its_result_once(database, case, paths, seconds, clients, rejected):
    agent = integrator(database, server={"trusted_proxies": ["198.51.100.0/24"]})
    (path,) = CASES.glob(f"{case}-*")
    assert counts(send_file(agent, path)) == (len(seconds), len(seconds), rejected)
    assert counts(send_file(agent, path)) == (0, 0, 0)
    assert viewed(database) == ids(paths.split())
    assert [view.at - NOON for view in stored(database)] == seconds
    user_agent = "" if case == "05" else "Mozilla/5.0 (X11; Linux x86_64) Firefox/128.0"
    addresses = [f"192.0.2.{client}" if isinstance(client, int) else client for client in clients]
    with database.read() as connection:
        key = keys.hashing_key(connection)
        expected = [
            a and visitors.find(connection, stable_id("client", a, user_agent, key=key)) for a in addresses
        ]
    assert [view.visitor for view in stored(database)] == expected
    assert expected.count(None) == clients.count(None)


def test_times_in_three_zones_make_one_session(database):
    send_file(integrator(database), CASES / "01-half-hour-zone.log")
    assert sessions(database) == 1


def test_a_grown_file_adds_only_its_new_lines(database):
    agent = integrator(database)
    send_file(agent, CASES / "19a-reimport.log")
    totals = send_file(agent, CASES / "19b-reimport-grown.log")
    assert (totals["records"], totals["known"], len(stored(database))) == (1, 3, 4)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=25)
@given(st.lists(st.lists(st.lists(st.integers(0, 3), max_size=4), min_size=1, max_size=3), max_size=3))
def test_a_request_counts_as_often_as_the_file_that_has_it_most(database, files):
    agent, path, most = integrator(database), f"/{secrets.token_hex()}", Counter()
    for file in files:
        times = [f"1{number // 2}:00:0{number}" for number in range(4)]
        totals = send(agent, *("".join(line(path, time=times[n]) for n in piece) for piece in file))
        lines = Counter(number for piece in file for number in piece)
        assert totals["records"] == (lines - most).total()
        most |= lines


def test_two_imports_of_one_file_at_once_count_it_once(database):
    agent = integrator(database)
    first, second = chunks(line(), line(), line()), chunks(line(), line(), line())
    for chunk in (first[0], second[0], second[1], first[1], first[2], second[2]):
        agent.answer(chunk)
    assert len(stored(database)) == 3


@pytest.mark.parametrize("cut", [20, 62, 66, 70, 90, -2, -1])
@pytest.mark.parametrize("order", [list, reversed])
def test_a_half_written_line_is_neither_lost_nor_doubled(database, cut, order):
    agent = integrator(database)
    for text in order([line() + line("/b")[:cut], line() + line("/b") + line("/c")]):
        send(agent, text)
    assert sorted(viewed(database)) == sorted(ids(["/a", "/b", "/c"]))
    assert len({view.visitor for view in stored(database)}) == 1


@pytest.mark.parametrize("ending", ["", ' "192.0.2.9"'])
def test_a_half_written_line_that_is_alone_in_its_file_counts_once(database, ending):
    agent, whole = integrator(database), line(agent="Firefox/128.0").rstrip() + ending
    cuts = range(whole.index(" 200 "), len(whole) + 1)
    for cut in cuts:
        text = whole.replace("/a", f"/{cut:03}")
        with suppress(UserError):
            send(agent, text[: cut + 2])
        send(agent, f"{text}\n")
        assert send(agent, f"{text}\n")["records"] == 0
    assert viewed(database) == ids([f"/{cut:03}" for cut in cuts])


def test_a_log_may_begin_with_whole_pieces_of_bad_lines_but_not_without_end(database, monkeypatch):
    agent = integrator(database)
    assert counts(send(agent, "rubbish\n" * 3000, "rubbish\n", line())) == (1, 1, 3001)
    monkeypatch.setattr("agents.integrator.logs.MAX_UNREADABLE_LINES", 3)
    with pytest.raises(UserError, match=r"is not a log.* Line 1:"):
        send(agent, "a\nb\n", "c\n", line())


def test_a_live_log_is_not_judged_by_its_first_line(database):
    agent = integrator(database, sites=[f"{SITE}/blog/"])
    assert counts(send(agent, "rubbish\n", line("/blog/a"), live=True)) == (1, 1, 1)
    assert counts(send(agent, line("/shop"), line("/blog/b"), live=True)) == (2, 1, 0)
    assert counts(send(agent, "more rubbish\n", live=True)) == (0, 0, 1)
    with pytest.raises(UserError, match="is not a log"):
        send(agent, "prose\n" * 100, line(), live=True)


def test_a_log_may_grow_by_lines_outside_the_sites_folder(database):
    agent = integrator(database, sites=[f"{SITE}/blog/"])
    send(agent, line("/blog/a"))
    assert send(agent, line("/blog/a") + line("/shop"))["outside"] == 1


def test_other_domains_are_left_out_of_a_log_that_names_the_site(database):
    agent = integrator(database)
    hosts = ["shop.example:443", "www.example.org:443", "_", "203.0.113.5", "shop.example"]
    first, *rest = (f"{host} {line(f'/{number}')}" for number, host in enumerate(hosts))
    assert send(agent, first + rest[0], *rest[1:])["outside"] == 2
    assert send(agent, f"shop.example {line('/rotated')}", names_site=True)["outside"] == 1
    send(agent, f"old-name.example {line('/5')}")
    assert viewed(database) == ids(["/1", "/2", "/3", "/5"])


def test_bytes_that_are_not_utf8_name_the_page_that_their_escapes_name(database):
    send(integrator(database), "".join(map(line, [r"/caf\xe9", "/caf%e9", "/?id=%E9", "/?id=%E8"])))
    assert viewed(database) == ids(["/caf%E9", "/caf%E9", "/?id=%E9", "/?id=%E8"])


def test_a_piece_sent_again_to_a_new_agent_changes_nothing(database):
    rows = [f"{time} ::1 u s GET - /a - 200\n" for time in ("23:59:00", "00:01:00")]
    for chunk in chunks(PAGE_HEADER + rows[0], "rubbish\n", rows[1]):
        totals = to_builtins(integrator(database).answer(chunk))
        assert to_builtins(integrator(database).answer(chunk)) == totals
    assert counts(totals) == (2, 2, 1)
    assert totals["problems"] == ({"line": 4, "cause": "#Fields names 9 fields, and it has 1"},)
    before, after = stored(database)
    assert after.at - before.at == 120


def test_an_interrupted_import_is_finished_by_running_it_again(database):
    agent, texts = integrator(database), (line() * 2, line() + line("/b"), line("/c"))
    agent.answer(chunks(*texts)[0])
    assert counts(send(agent, *texts)) == (3, 3, 0)
    assert viewed(database) == ids(["/a", "/a", "/a", "/b", "/c"])
    with pytest.raises(UserError, match="Run it again"):
        agent.answer(chunks(*texts)[1])


def test_matches_are_kept_while_a_file_is_open_and_swept_after(database):
    agent = integrator(database)
    send(agent, line())
    first, last = chunks(line(), line())
    agent.answer(first)
    assert not agent.work()
    assert agent.answer(last).records == 1
    assert [agent.work(), agent.work()] == [True, False]


def test_a_log_with_no_dates_is_known_again_on_another_day(database):
    agent, text = integrator(database), PAGE_HEADER + "11:00:00 ::1 u s GET - /a - 200\n"
    send(agent, text)
    assert counts(send(agent, text, modified_at=NOON + 10**6)) == (0, 0, 0)
    for day in ("2024-01-01", "2024-01-02"):
        assert counts(send(agent, text.replace("#Date", f"#Date: {day}"))) == (1, 1, 0)


def test_a_long_log_with_no_dates_ends_when_its_file_was_last_written(database, tmp_path):
    path, padding = tmp_path / "week.log", "x" * 8000
    rows = (f"{hour % 24}:00:00 ::1 u s GET {padding} /a - 200\n" for hour in range(7 * 24 + 12))
    path.write_text(PAGE_HEADER + "".join(rows))
    os.utime(path, (NOON, NOON))
    send_file(integrator(database), path)
    assert [(NOON - view.at) / 3600 for view in stored(database)] == list(range(7 * 24 + 12, 0, -1))


@pytest.mark.parametrize("consent", [False, True])
def test_the_papers_two_logs_agree_on_visitor_visit_and_page(database, consent):
    announced = []
    agent = integrator(database, announced, logs={"uid_consent": consent})
    people = ["192.0.2.1 u1 s1", "192.0.2.1 - s2", "192.0.2.1 - -"]
    send(agent, PAGE_HEADER + "".join(f"11:00:00 {who} GET - /a id=7&token=x 200\n" for who in people))
    for status, kind in ((200, "display"), (302, "click")):
        rows = (f"11:00:00 {who} http://www.example.org/a?id=7 camp ad {status} {kind}\n" for who in people)
        totals = send(agent, AD_HEADER + "".join(rows))
        assert (totals["ad_events"], totals["page_views"], totals["format"]) == (3, 0, "W3C ad log")
    views, events = stored(database), stored(database, ad_events.LOG)
    assert [(e.visitor, e.visit, e.page, e.at, e.consented) for e in events] == 2 * [
        (v.visitor, v.visit, page_id(f"{SITE}/a?id=7"), v.at, v.consented) for v in views
    ]
    assert [event.kind for event in events] == [Kind.IMPRESSION] * 3 + [Kind.CLICK] * 3
    assert {(e.ad, e.imported, e.serial, e.cost) for e in events} == {(ad_id("camp", "ad"), True, None, 0)}
    assert [view.consented for view in views] == [consent, False, False]
    assert len({view.visitor for view in views}) == len({view.visit for view in views}) == 3
    assert set(announced) == {News.PAGE_VIEWS, News.AD_EVENTS}


def test_a_forgotten_visitors_lines_are_nobodys(database):
    with database.write() as connection:
        forgetting.forget(connection, visitor_key(keys.hashing_key(connection), "u1"), NOON)
    agent = integrator(database, logs={"uid_consent": True})
    send(agent, PAGE_HEADER + "11:00:00 ::1 u1 s1 GET - /a q=roses 200\n")
    assert [(v.visitor, v.visit, v.consented, v.search) for v in stored(database)] == [(None, 0, False, "")]


def test_so_are_those_of_one_who_is_forgotten_at_any_point_while_they_are_read(database):
    agent, secret = integrator(database, logs={"uid_consent": True}), read(database, keys.hashing_key)
    for write in itertools.count():
        lines = (f"11:00:00 ::1 {uid}{write} {uid} GET - /a q=roses 200\n" for uid in ("leaving", "staying"))
        with forgetting_before_write(database, write, visitor_key(secret, f"leaving{write}")) as erased:
            send(agent, PAGE_HEADER + "".join(lines))
        if not erased:
            break
        views = [(bool(v.visitor), v.consented, v.search) for v in stored(database)[2 * write :]]
        assert views == [(False, False, ""), (True, True, "rose")]
    assert write >= 2, "visitors are enrolled ahead of their views"


def test_the_reach_among_visitors_who_came_with_a_log_can_be_estimated(database):
    send(integrator(database), "".join(line(client=f"10.0.{n // 250}.{n % 250}") for n in range(4000)))
    surrogates = np.array([view.visitor for view in stored(database)])
    estimate = reach.estimate(reach.sketches(surrogates, np.zeros_like(surrogates), 1))
    assert estimate == pytest.approx(4000, rel=0.1)


def test_assets_errors_and_bots_are_records_but_not_page_views(database):
    readable = ["/", "/v1.2/a", "/a.HTML", "/a.php", "/a.aspx", "/a.jsp;jsessionid=1.2"]
    readable += ["/St._Louis", "/python-3.12-is-out"]
    other = line("/a.css?v=b") + line("/cgi-bin/a") + line(status=404) + line().replace("GET", "POST")
    totals = send(integrator(database), "".join(map(line, readable)) + other + line(agent="Googlebot/2.1"))
    assert (counts(totals), totals["bots"]) == ((13, 8, 0), 1)


def test_a_path_belongs_to_its_own_host_or_the_named_site_or_the_first(database):
    agent = integrator(database, sites=[SITE, "https://b.example", "https://c.example/blog"])
    send(agent, line("/1") + "www.b.example:8080 " + line("/2"))
    send(agent, "d.example " + line("/3"))
    send(agent, line("/blog/4") + line("/shop") + line("http://example.org/5"), site="c.example")
    assert viewed(database) == ids(["/1", "https://b.example/2", "/3", "https://c.example/blog/4", "/5"])
    with pytest.raises(UserError, match="not one of the sites"):
        send(agent, line(), site="d.example")


def test_with_no_site_a_page_is_its_bare_path(database):
    send(integrator(database, sites=[]), line("/%7Ea?utm_source=x&id=1"))
    assert stored(database)[0].page == page_id("/~a?id=1")


def test_searches_come_from_the_page_or_a_search_engine_unless_sensitive(database):
    text = line("/s?q=tulip+bulbs") + line(referrer="https://www.google.co.uk/search?q=tulip%20bulbs")
    send(
        integrator(database), text + line(referrer="https://b.example/?q=tulips") + line("/s?q=hiv+treatment")
    )
    words = " ".join(keywords("tulip bulbs", "en"))
    assert "tulip" in words and [view.search for view in stored(database)] == [words, words, "", ""]


def test_a_consenting_readers_view_of_a_listed_url_is_detached_though_the_url_is_never_stored(database):
    agent = integrator(database, logs={"uid_consent": True}, privacy={"sensitive_urls": ["*/clinic/*"]})
    send(
        agent, PAGE_HEADER + "".join(f"11:00:00 - u1 - GET - {path} - 200\n" for path in ("/clinic/7", "/a"))
    )
    assert [view.visitor is None for view in stored(database)] == [True, False]


def test_no_address_agent_id_or_unlisted_parameter_reaches_the_disk(sqlite):
    agent = integrator(sqlite)
    readers = "".join(line("/kept?token=hunter2", f"203.0.113.{n}") for n in range(74, 78))
    send(agent, readers + "203.0.113.77 rubbish /lone\n", line("/lone"))
    send(agent, PAGE_HEADER + "11:00:00 203.0.113.77 user-77 session-77 GET - /a - 200\n")
    disk = b"".join(path.read_bytes() for path in sqlite.folder.glob("central.db*"))
    words = (b"/kept", b"/lone", b"203.0.113", b"hunter2", b"Firefox", b"user-77", b"session-77")
    assert [word for word in words if word in disk] == [b"/kept"]


@pytest.mark.parametrize("text", ["<html>\n</html>\n", "# Notes\n", '{"a": 1}\n', "#Fields: c-ip\n::1\n"])
def test_a_file_that_is_no_log_is_refused_and_leaves_nothing(database, text):
    with pytest.raises(UserError, match=r"a\.log is not a log"):
        send(integrator(database), text)
    with database.read() as connection:
        assert imports.totals(connection)["files"] == 0


@pytest.mark.parametrize("text", ["", "\n", PAGE_HEADER])
def test_the_log_of_a_quiet_day_is_no_error(database, text):
    assert counts(send(integrator(database), text)) == (0, 0, 0)


def test_inspection_shows_totals_and_a_bounded_list_of_problems(database):
    send(integrator(database), line() + "rubbish\n" * 15, "rubbish\n" * 15)
    with database.read() as connection:
        facts = json.loads(json.dumps(Integrator.describe(connection)))
    (file,) = facts["recent_files"]
    assert (facts["files"], counts(facts), file["name"], len(file["problems"])) == (
        1,
        (1, 1, 30),
        "a.log",
        20,
    )


@pytest.mark.parametrize(
    ("name", "section"),
    [
        ("wikispeedia/access.log.gz", "log"),
        ("nasa-http/aug01-1995.log.gz", "aug01-1995.log.gz"),
        ("nasa-http/jul95-slices.log.gz", "jul95-slices.log.gz"),
        ("elastic-apache/apache_logs.log.gz", None),
    ],
)
def test_real_logs_give_their_known_counts(request, real_data, name, section):
    database = request.getfixturevalue("sqlite" if section else "postgres")
    expected = json.loads((real_data / name).with_name("expected.json").read_text())
    totals = send_file(integrator(database), real_data / name)
    if section:
        assert counts(totals) == (expected[section]["records"], expected[section]["page_views"], 0)
        assert len({view.visitor for view in stored(database)}) == expected[section]["visitors"]
        if name.startswith("nasa"):
            assert sessions(database) == expected[section]["sessions"]
    else:  # the known count has bots in, and leaves out one bot's request for a .php page
        assert (totals["records"], totals["rejected"]) == (expected["records"], 0)
        assert totals["page_views"] + totals["bots"] == expected["page_views"] + 1
