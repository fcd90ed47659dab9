"""Sites on ports 80 and 443, which here lead to two servers on loopback."""

import socket
import ssl
import subprocess
from functools import partial

import aiohttp
import pytest

from core.common.errors import UserError
from tests.support.site import FakeSite, html, redirect

HOST = "news.test"


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    file = tmp_path_factory.mktemp("tls") / "site.pem"
    words = f"openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /CN={HOST}"
    names = ["-addext", f"subjectAltName=DNS:www.{HOST}"]
    made = subprocess.run([*words.split(), *names, "-keyout", "-"], check=True, capture_output=True)
    file.write_bytes(made.stdout)
    return file


@pytest.fixture
def secure(certificate, site, looked_up, monkeypatch):
    """`site` is the plain server, and sends everyone to www on this one."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate)
    with FakeSite(context) as secure:
        ports, look_up = {80: site.port, 443: secure.port}, socket.getaddrinfo
        monkeypatch.setattr(
            socket, "getaddrinfo", lambda host, port, *rest, **more: look_up(host, ports[port], *rest, **more)
        )
        site.otherwise = lambda request: redirect(f"https://www.{HOST}{request.path}")
        secure["/robots.txt"] = "User-agent: *\nDisallow: /private"
        secure["/"] = html("Home", "/a", f"http://{HOST}/a", f"https://www.{HOST}:443/b", "/private")
        secure["/a"], secure["/b"] = html("A"), html("B")
        yield secure


@pytest.fixture
def trusted(certificate, monkeypatch):
    context = ssl.create_default_context(cafile=certificate)
    monkeypatch.setattr(aiohttp, "TCPConnector", partial(aiohttp.TCPConnector, ssl=context))


def test_a_site_is_followed_from_http_to_https_and_www_and_keeps_its_name(rig, secure, trusted):
    rig.start(f"http://{HOST}")
    assert rig.crawl().pages == 3
    assert set(rig.held()) == {f"http://{HOST}{path}" for path in ("/", "/a", "/b")}
    assert (secure.hits("/a"), secure.hits("/private"), rig.site.hits("/a")) == (1, 0, 0)


def test_a_certificate_that_nobody_vouches_for_is_reported(rig, secure):
    rig.start(f"http://{HOST}")
    with pytest.raises(UserError, match="TLS certificate"):
        rig.crawl()
    assert not secure.requests


def test_a_certificate_for_another_name_is_reported(rig, secure, trusted):
    rig.start(f"https://{HOST}")
    with pytest.raises(UserError, match="TLS certificate"):
        rig.crawl()
    assert not secure.requests
