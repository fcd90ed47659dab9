import json
import random
from datetime import UTC, datetime, timedelta, timezone
from urllib.parse import quote_plus

import pytest
from hypothesis import given
from hypothesis import strategies as st

from core.common.errors import UserError
from core.weblogs.hit import MAX_LINE_BYTES
from core.weblogs.pattern import Pattern
from core.weblogs.reader import Reader
from tests.support import BROWSER, CASES
from tests.support.damage import mutated

NOON = datetime(2024, 3, 4, 12, tzinfo=UTC).timestamp()
STAMP = "[04/Mar/2024:12:00:00 +0000]"
TAIL = f'{STAMP} "GET /a HTTP/1.1" 200 5 "-" "{BROWSER}"'
NGINX = '$time_iso8601|$host|$remote_addr "$request" $status "$http_user_agent" rt=$request_time'
APACHE = r"%V %{%F %T %z}t %h %m %U%q %>s \"%{User-Agent}i\" %D"


def read(text, format="", modified_at=NOON):
    data = text if isinstance(text, bytes) else text.encode()
    return Reader().read(data, modified_at, Pattern(format) if format else None)


def one(text, format=""):
    (hit,), rejected = read(text + "\n", format)
    assert not rejected
    return hit


def escaped(text):
    return "".join(chr(b) if 32 <= b < 127 and b not in b'"\\' else f"\\x{b:02X}" for b in text.encode())


def apache_escaped(text):
    return escaped(text).replace("\\x22", '\\"').replace("\\x5C", "\\\\")


def combined(at, client, path, query, status, agent):
    request = f"GET {path}?{query} HTTP/1.1"
    return f'{client} - - [{at:%d/%b/%Y:%T %z}] "{request}" {status} 5 "-" "{apache_escaped(agent)}"'


def iis(at, client, path, query, status, agent):
    return (
        "#Fields: date time s-ip cs-method cs-uri-stem cs-uri-query c-ip cs(User-Agent) sc-status "
        "time-taken\r\n"
        f"{at.astimezone(UTC):%F %T} 10.0.0.1 GET {path} {query} {client} {quote_plus(agent)} {status} 15\r"
    )


def cloudfront(at, client, path, query, status, agent):
    return (
        "#Version: 1.0\n#Fields: date time x-edge-location c-ip cs-method cs(Host) cs-uri-stem sc-status "
        f"cs(User-Agent) cs-uri-query x-host-header\n{at.astimezone(UTC):%F\t%T}\tFRA2\t{client}\tGET\t"
        f"d1.cloudfront.example\t{path}\t{status}\t{quote_plus(agent)}\t{query}\texample.org"
    )


def nginx_json(at, client, path, query, status, agent):
    return (
        f'{{"time_local":"{at:%d/%b/%Y:%T %z}","remote_addr":"{client}","status":{status},'
        f'"request":"GET {path}?{query} HTTP/2.0","http_user_agent":"{escaped(agent)}"}}'
    )


def caddy(at, client, path, query, status, agent):
    headers = {"User-Agent": [agent], "Uid": ["sent by the client"]}
    request = {"remote_ip": "10.0.0.1", "client_ip": client, "method": "GET", "uri": f"{path}?{query}"}
    return json.dumps({"ts": at.timestamp(), "request": request | {"headers": headers}, "status": status})


def traefik(at, client, path, query, status, agent):
    request = {"RequestMethod": "GET", "RequestPath": f"{path}?{query}", "request_User-Agent": agent}
    times = {"StartUTC": f"{at.astimezone(UTC):%FT%T}.000000000Z", "time": "2020-01-01T00:00:00Z"}
    return json.dumps({"ClientHost": client, "DownstreamStatus": status, "OriginStatus": 0} | request | times)


def nginx_format(at, client, path, query, status, agent):
    request = f"GET {path}?{query} HTTP/1.1"
    return f'{at.isoformat()}|example.org|{client} "{request}" {status} "{escaped(agent)}" rt=0.1'


def apache_format(at, client, path, query, status, agent):
    return f'example.org {at:%F %T %z} {client} GET {path}?{query} {status} "{apache_escaped(agent)}" 1500'


def with_virtual_host(*request):
    return f"example.org:443 {combined(*request)}"


def longer_combined(*request):
    return combined(*request) + " 0.003"


WRITERS = dict.fromkeys((combined, with_virtual_host, iis, cloudfront, nginx_json, caddy, traefik), "")
WRITERS |= {nginx_format: NGINX, apache_format: APACHE}
WRITERS[longer_combined] = '%h %l %u %t "%r" %>s %b "%{Referer}i" "%{User-Agent}i" %T'
SAMPLE = (datetime.fromtimestamp(NOON, UTC), "192.0.2.1", "/a", "q=b", 200, BROWSER)


@pytest.mark.parametrize("write", WRITERS)
@given(
    at=st.integers(10**9, 2 * 10**9),
    quarter_hours=st.integers(-48, 56),
    client=st.ip_addresses().map(str),
    path=st.text("abc/._-", max_size=12).map("/".__add__),
    status=st.integers(100, 599),
    agent=st.text(st.sampled_from('ab /"\\x2(;é小{[#'), min_size=1, max_size=20),
)
def test_each_format_gives_back_what_was_written(write, at, quarter_hours, client, path, status, agent):
    moment = datetime.fromtimestamp(at, timezone(timedelta(minutes=15 * quarter_hours)))
    hit = one(write(moment, client, path, "q=b", status, agent), WRITERS[write])
    assert (hit.at, hit.client, hit.method, hit.target) == (at, client, "GET", f"{path}?q=b")
    assert (hit.status, hit.agent, hit.uid) == (status, agent, "")


@pytest.mark.parametrize("write", WRITERS)
def test_a_last_line_cut_anywhere_is_rejected_or_is_the_same_request(write):
    whole = write(*SAMPLE)
    expected = one(whole, WRITERS[write])
    for end in range(len(whole) + 1):
        hits, _ = read(f"{whole}\n{whole[:end]}", WRITERS[write])
        assert {(hit.identity, hit.at) for hit in hits} == {(expected.identity, expected.at)}
    assert len(hits) == 2


@pytest.mark.parametrize(
    ("line", "host", "client", "forwarded"),
    [
        (f"example.org:443 192.0.2.1 - - {TAIL}", "example.org:443", "192.0.2.1", ""),
        (f"example.org - - - {TAIL}", "example.org", "", ""),
        (f"192.0.2.1 example.org - {TAIL}", "example.org", "192.0.2.1", ""),
        (f"192.0.2.1 example.org - - {TAIL}", "example.org", "192.0.2.1", ""),
        (f"192.0.2.1 - Jo Doe {TAIL}", "", "192.0.2.1", ""),
        (f"192.0.2.1  -\t-   {TAIL}  0.003 TLSv1.3", "", "192.0.2.1", ""),
        (f"[2001:db8::1]:5000 - - {TAIL}", "", "[2001:db8::1]:5000", ""),
        (f'\t192.0.2.1 - "" {TAIL}', "", "192.0.2.1", ""),
        (f'\0\0"192.0.2.1, ::2" - - {TAIL}', "", "192.0.2.1,::2", ""),
        (f"::1 - - {TAIL} 0.003 192.0.2.1, 10.0.0.1", "", "::1", "192.0.2.1, 10.0.0.1"),
        (f"::1 - - {TAIL} 10.0.0.1:8000", "", "::1", ""),
        (f'192.0.2.1 - - {TAIL} 12 "web@docker" "http://10.0.0.2:80" 3ms', "", "192.0.2.1", ""),  # Traefik
        (f"192.0.2.1 - - {TAIL}".replace('"-"', '"/?q="a b""'), "", "192.0.2.1", ""),
        (f'::1 - - {TAIL} "example.org" "192.0.2.1, ::2"', "", "::1", "192.0.2.1, ::2"),
        (f'::1 - - {TAIL} upstream="10.0.0.1:80" xff="192.0.2.1"', "", "::1", "192.0.2.1"),
    ],
)
def test_a_combined_line_may_have_more_before_and_after(line, host, client, forwarded):
    hit = one(line)
    assert (hit.host, hit.client, hit.forwarded) == (host, client, forwarded)
    assert (hit.at, hit.target, hit.agent) == (NOON, "/a", BROWSER)


def test_a_request_may_hold_spaces_bare_quotes_and_bytes_that_are_not_utf8():
    hits, _ = read(f'h - - {STAMP} "GET /a b">\xe9 HTTP/1.0" 200 5\n'.encode("latin-1"))
    assert [hit.target for hit in hits] == ['/a b">%E9']


@pytest.mark.parametrize(
    ("format", "line"),
    [
        ('LogFormat "%h|%t|\\"%r\\"|%>s" mine', f'::1|{STAMP}|"GET /a HTTP/1.1"|200'),
        (
            "log_format mine escape=none '$remote_addr|$msec|'\n  '$request|$status';",
            f"::1|{NOON}|GET /a HTTP/1.1|200",
        ),
        ("%a:%{remote}p|%{%s}t|%U%q|%{ratio}n%%|%>s", f"::1:5000|{NOON:.0f}|/a|40%|200"),
        ("%h|[%{%d/%b/%Y:%T}t.%{msec_frac}t %{%z}t]|%U", "::1|[04/Mar/2024:13:00:00.000 +0100]|/a"),
        ("$remote_addr|[$time_local]|$host$uri$is_args$args|$status", f"::1|{STAMP}|example.org/a|200"),
    ],
)
def test_a_format_string_may_be_a_whole_directive_and_its_variables_may_touch(format, line):
    hit = one(line, format)
    assert (hit.client, hit.at, hit.target, hit.status) == ("::1", NOON, "/a", 200)


def test_an_empty_json_field_gives_way_to_the_next_best():
    hit = one('{"ts": 1709553600, "client_ip": "", "remote_addr": "::1", "uri": "/a", "status": 200}')
    assert hit.client == "::1"


def test_only_ascii_spaces_part_w3c_values():
    assert one("#Fields: date time cs-uri-stem\n2024-03-04 12:00:00 /a\u3000b").target == "/a\u3000b"


def test_a_duration_or_a_header_is_not_taken_for_the_field_that_it_resembles():
    hit = one(
        '{"request_time": "0.1", "msec": "1709553600.5", "request_Uid": "u", "uri": "/a", "status": 200}'
    )
    assert (hit.at, hit.uid) == (NOON + 0.5, "")


def test_nginx_hex_escapes_in_json_are_decoded():
    hits, _ = read((CASES / "18-nginx-hex-escape.jsonl").read_bytes())
    assert (len(hits), hits[0].agent, hits[0].at) == (2, 'Mozilla/5.0 (小米 8")', NOON)


@pytest.mark.parametrize(
    ("header", "times", "seconds"),
    [
        ("#Date: 2024-03-04 00:00:00", "23:59:58 00:00:01 23:59:59 00:00:02", [43198, 43201, 43199, 43202]),
        ("#Software: ST #Version: 1.0 #Date: 04-Mar-2024", "9:00:00 22:00 11:00:00", [-10800, 36000, 82800]),
        ("#Date: 2024-03-03 23:59:58", "00:00:03 23:30:00", [-43197, 41400]),
        ("#Software #Version #Date", "23:59:00 00:01:00 23:59:30", [-43260, -43140, -43230]),
        ("#Software #Version #Date", "11:00:00 10:30:00", [-3600, -5400]),
    ],
)
def test_times_with_no_date_run_past_midnight(header, times, seconds):
    hits, _ = read(
        f"{header}\n#Fields: time cs-uri-stem\n" + "".join(f"{time} /a\n" for time in times.split())
    )
    assert [hit.at - NOON for hit in hits] == seconds


def test_an_ad_logs_type_is_read_as_people_write_it():
    kinds = ["Display", "IMPRESSION", "view", "show", "0", "Click", "1", "hover"]
    lines = "".join(f"12:00:00 ::1 u s /a camp ad 200 {kind}\n" for kind in kinds)
    hits, rejected = read("#Fields: time c-ip uid sid referer camid advid sc-status type\n" + lines)
    assert [hit.click for hit in hits] == [False] * 5 + [True] * 2
    assert [(line.line, line.cause[:8]) for line in rejected] == [(9, "the type")]


def test_a_w3c_value_may_be_quoted():
    hit = one('#Fields: date time cs(User-Agent) cs-uri-stem\n2024-03-04 12:00:00 "a ""b"" c" /a')
    assert hit.agent == 'a "b" c'


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (f"192.0.2.1 - - {TAIL}".replace("04/Mar", "31/Feb"), "the time is not"),
        (f"192.0.2.1 - - {TAIL}".replace("2024", "1970"), "before 1990"),
        (f"192.0.2.1 - - {TAIL}".replace(" 200 ", " OK "), "status"),
        (f"192.0.2.1 - - {TAIL}" + " " * MAX_LINE_BYTES, "longer than 65,536"),
        ('{"ip": "192.0.2.1", "ts": 1709553600, "msg": "started"}', "no URL"),
        ('{"ip": "192.0.2.1", "a":' + "[" * 30_000, "not a whole JSON object"),
    ],
    ids=range(6),
)
def test_a_bad_line_has_a_number_and_a_cause_that_quotes_nothing(line, cause):
    hits, (rejected,) = read(f"\n{line}\nh - - {TAIL}\n")
    assert (len(hits), rejected.line) == (1, 2)
    assert cause in rejected.cause and "192.0.2.1" not in rejected.cause


@pytest.mark.parametrize("format", ["combined", "$remote_addr $request", "%t %h", "%{%A}t %r"])
def test_a_format_string_with_no_readable_time_or_url_is_refused(format):
    with pytest.raises(UserError, match=r"logs\.format"):
        Pattern(format)


@pytest.mark.parametrize("write", WRITERS)
def test_damaged_lines_are_read_or_rejected(write):
    rng, line = random.Random(1), write(*SAMPLE).encode() + b"\n"
    results = [read(mutated(rng, line), WRITERS[write]) for _ in range(1000)]
    assert all(0 < hit.at < 2**32 and hit.target for hits, _ in results for hit in hits)
    assert any(hits for hits, _ in results) and any(rejected for _, rejected in results)
