"""Proxies, load balancers, CDNs, and what containers put around a line."""

import json
from urllib.parse import quote

import pytest
from msgspec.structs import replace

from console.cli import upload
from tests.core.weblogs.test_formats import (
    NGINX,
    NOON,
    SAMPLE,
    STAMP,
    combined,
    nginx_format,
    nginx_json,
    one,
    read,
)
from tests.support import BROWSER

IP, URL, TIME = "2001:db8::17", "https://example.org/a?q=b", "2024-03-04T12:00:00.000000Z"
PROXIED = f'GET https example.org "/a?q=b" [Client {IP}] [Length 5] [Gzip -]'
BALANCED = f'{IP}:5100 10.0.0.5:80 0.001 0.020 0.000 200 200 0 5 "GET {URL} HTTP/1.1" "{BROWSER}" - -'
LINES = {
    "proxy host": f'{STAMP} - 502, 200 200 - {PROXIED} [Sent-to web] "{BROWSER}" "-"',
    "proxy fallback": f'{STAMP} 200 - {PROXIED} "{BROWSER}" "-"',
    "application balancer": f'https {TIME} app/lb/1 {BALANCED} arn "Root=1" "-"',
    "classic balancer": f"{TIME} lb {BALANCED}",
    "bunny": f"HIT|200|{NOON:.0f}000|5|390|{IP}|-|{URL}|DE|{BROWSER}|322b|DE",
}
RECORDS = {
    "cloudflare": f"EdgeStartTimestamp={NOON:.0f}000000000 ClientIP=I ClientRequestHost=H ClientRequestURI=P "
    "ClientRequestPath=/a ClientRequestMethod=GET EdgeResponseStatus=S ClientRequestUserAgent=A",
    "fastly": "timestamp=2024-03-04T12:00:00+0000 client_ip=I host=H url=P response_status=S "
    "request_user_agent=A",
    "cloudfront": "date=2024-03-04 time=12:00:00 x-edge-location=FRA2 c-ip=I cs(Host)=d1.example "
    "x-host-header=H cs-uri-stem=/a cs-uri-query=q=b sc-status=S cs(User-Agent)=Q",
    "bunny": f"Timestamp={NOON:.0f}000 RemoteIp=I Host=H PathAndQuery=P Status=S UserAgent=A",
    "google": "timestamp=T httpRequest.remoteIp=I httpRequest.requestUrl=U httpRequest.status=S "
    "httpRequest.userAgent=A resource.labels.host=other",
    "elastic": "@timestamp=T source.ip=I url.domain=H url.original=P http.response.status_code=S "
    "user_agent.original=A",
    "pino": "time=T req.remoteAddress=I req.url=P req.headers.host=H req.headers.user-agent=A "
    "res.statusCode=S req.headers.status=404",
}


def bare(*given):
    hits, rejected = read(*given)
    return [replace(hit, prefix="") for hit in hits], rejected


def as_json(fields):
    values = {"T": TIME, "I": IP, "H": "example.org", "P": "/a?q=b", "U": URL, "S": 200, "A": BROWSER}
    values["Q"], record = quote(BROWSER), {}
    for field in fields.split():
        name, _, value = field.partition("=")
        *groups, last = name.split(".")
        inner = record
        for group in groups:
            inner = inner.setdefault(group, {})
        inner[last] = values.get(value, value)
    return json.dumps(record)


def docker(text, stream="stdout"):
    return json.dumps({"log": text, "stream": stream, "time": TIME}) + "\n"


@pytest.mark.parametrize("line", [*LINES.values(), *map(as_json, RECORDS.values())], ids=[*LINES, *RECORDS])
def test_each_services_line_gives_the_request(line):
    hit = one(line)
    assert (hit.at, hit.client, hit.host, hit.status, hit.agent) == (NOON, IP, "example.org", 200, BROWSER)
    assert hit.target in (URL, "/a?q=b")


@pytest.mark.parametrize(
    "prefix",
    [
        f"{TIME} ",
        "web-1  | ",
        f"\x1b[36mweb_1  |\x1b[0m {TIME} ",
        f"{TIME} stdout F ",
        "[pod/web-0/nginx] ",
        "Mar  4 12:00:00 box nginx[7]: ",
        f"<134>{TIME} cache-fra1 site[7]: ",
    ],
)
def test_a_wrapped_line_is_the_same_request(prefix):
    inner = dict.fromkeys([combined(*SAMPLE), nginx_json(*SAMPLE), *LINES.values()], "")
    for line, format in (inner | {nginx_format(*SAMPLE): NGINX}).items():
        text = f"{prefix}{line}\n" * 2 + docker(line + "\n")
        assert bare(text, format) == ([one(line, format)] * 3, [])


def test_split_lines_are_joined_and_errors_are_passed_over(tmp_path, monkeypatch):
    line = combined(*SAMPLE).replace("q=b", "q=" + "b" * 20_000)
    first, rest, error = line[:16_384], line[16_384:], "2024/03/04 12:00:00 [error] 7#7: open() failed"
    text = docker(first) + docker(error + "\n", "stderr") + docker(rest + "\n")
    text += f"{TIME} stdout P {first}\n{TIME} stderr F {error}\n{TIME} stdout F {rest}\n"
    assert bare(text) == ([one(line)] * 2, [])
    monkeypatch.setattr(upload, "PIECE_LINES", 1)
    (path := tmp_path / "a.log").write_text((docker(first) + docker(rest + "\n")) * 9)
    found = [len(read(chunk.data)[0]) for chunk, _ in upload.pieces(str(path), None)]
    assert sum(found) == 9 and len(found) > 1


def test_a_shipper_may_strip_line_breaks_or_use_another_key():
    line = combined(*SAMPLE)
    assert read(docker(line) * 2 + json.dumps({"message": line}) + "\n") == ([one(line)] * 3, [])
