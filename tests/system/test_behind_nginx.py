"""The nginx configuration in docs/guides/production.md, read from there and run in front of the daemon."""

import http.client
import json
import re
import shutil
import socket
import ssl
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from tests.support import BROWSER, until
from tests.support.daemon import Daemon
from tests.support.magazine import campaign
from tests.support.servers import LocalServer

GUIDE = (Path(__file__).parents[2] / "docs" / "guides" / "production.md").read_text()
ADS, CLOUDFLARE, ADMIN = re.findall(r"```nginx\n(.*?)```", GUIDE, re.DOTALL)
NGINX = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")
SETTINGS = '[server]\npublic_url = "https://ads.example.org"\nadmin_url = "https://admin.example.org"\n'

pytestmark = pytest.mark.skipif(not NGINX, reason="nginx is not installed")


class Nginx(LocalServer):
    """Only the ports and the certificate differ from the page. The publisher's own site comes first."""

    def __init__(self, daemon, servers):
        super().__init__()
        self.folder.chmod(0o755)  # for its workers, if it is started by root
        site = "server { listen 443 ssl; ssl_certificate /fullchain.pem; ssl_certificate_key /privkey.pem; }"
        servers = f"{site}\n{servers}"
        for pattern, local in {
            r"127\.0\.0\.1:808[01]": lambda found: f"127.0.0.1:{daemon.ports[found[0].endswith('1')]}",
            "listen 443": f"listen 127.0.0.1:{self.port}",
            r"\S*/fullchain\.pem": str(self.certificate),
            r"\S*/privkey\.pem": str(self.key),
        }.items():
            servers = re.sub(pattern, local, servers)
        kinds = "client_body", "proxy", "fastcgi", "uwsgi", "scgi"
        paths = "".join(f"{kind}_temp_path {kind};" for kind in kinds)
        text = f"daemon off; pid pid; events {{}} http {{ access_log off; {paths}\n{servers} }}"
        (self.folder / "nginx.conf").write_text(text)

    def start(self):
        self._launch(NGINX, "-p", self.folder, "-c", "nginx.conf", "-e", "stderr")
        until(self._listens)
        return self

    def _listens(self):
        assert self.process.poll() is None, (self.folder / "log").read_text()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def crash(self):
        self.process.terminate()  # which takes its workers along
        self.process.wait()

    def request(self, url, body=None, headers=None):
        """To nginx on loopback, under the URL's host name."""
        parts, context = urlsplit(url), ssl.create_default_context(cafile=self.certificate)
        context.check_hostname = False
        connection = http.client.HTTPConnection("127.0.0.1", self.port)
        plain = socket.create_connection(("127.0.0.1", self.port), 30)
        connection.sock = context.wrap_socket(plain, server_hostname=parts.hostname)
        sent = {"Host": parts.hostname, "User-Agent": BROWSER} | (headers or {})
        try:
            connection.request("POST" if body else "GET", parts.path, body and json.dumps(body), sent)
            response = connection.getresponse()
            assert response.status < 400, response.status
            return response.headers, response.read()
        finally:
            connection.close()

    def show(self, headers):
        """The campaign whose impression was counted, if any."""
        asked = {"url": "https://example.org/", "slots": [{"id": "side"}]}
        ad = json.loads(self.request("https://ads.example.org/v1/decide", asked, headers)[1])["slots"][0][
            "ad"
        ]
        if ad is None:
            return None
        links = {"links": [ad["impression_url"]]}
        answer = self.request("https://ads.example.org/v1/impressions", links, headers)[1]
        return ad["campaign"] if json.loads(answer)["outcomes"] == ["counted"] else None


@pytest.fixture(scope="module")
def proxied(tmp_path_factory):
    with Daemon(tmp_path_factory.mktemp("home"), settings=SETTINGS) as daemon:
        yield daemon


def test_ads_and_the_dashboard_work_through_it_and_a_reader_can_forge_nothing(proxied):
    with Nginx(proxied, ADS + ADMIN) as nginx:
        proxied.apply(
            campaign("once", caps={"per_day": 1}), campaign("austria", target={"countries": ["AT"]})
        )
        assert nginx.show({"Cookie": "other=" + "x" * 30_000}) == "once"
        assert nginx.show({"X-Forwarded-For": "198.18.0.1", "CF-IPCountry": "AT"}) is None
        token = {"Authorization": f"Bearer {proxied.home.admin_token()}", "Cookie": "other=" + "x" * 9000}
        report = json.loads(nginx.request("https://admin.example.org/api/report", headers=token)[1])
        assert [row["impressions"] for row in report["rows"] if row["campaign"] == "once"] == [1]


def test_behind_cloudflare_each_reader_has_an_address_and_a_country(proxied):
    edge = re.sub(r"[\d.]+/\d+", "127.0.0.1", CLOUDFLARE)
    servers = re.sub(r".*CF-IPCountry.*\n", "", ADS).replace("location /", f"{edge} location /")
    with Nginx(proxied, servers) as nginx:
        proxied.apply(campaign("each", caps={"per_day": 1}, target={"countries": ["AT"]}))
        readers = [{"CF-Connecting-IP": f"198.18.0.{n}", "CF-IPCountry": "AT"} for n in (1, 2, 1)]
        assert list(map(nginx.show, readers)) == ["each", "each", None]
