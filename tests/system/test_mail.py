import ssl
from contextlib import contextmanager
from email import message_from_bytes, policy

import pytest
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

from console.admin.mail import ROUND_S, last_week
from console.admin.smtp import Letter, send
from core.common.errors import UserError
from core.common.settings.mail import MailSettings
from tests.support import until
from tests.support.clock import Clock
from tests.support.daemon import Daemon
from tests.support.magazine import campaign
from tests.support.servers import LocalServer


class MailServer(LocalServer):
    """It wants encryption and a login, and knows nobody at gone.example."""

    def __init__(self, security="starttls"):
        super().__init__()
        self.inbox, context = [], ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        context.load_cert_chain(self.certificate, self.key)
        later = {"tls_context": context, "require_starttls": True, "auth_required": True}
        at_once = {"ssl_context": context, "auth_require_tls": False}
        options = later if security == "starttls" else at_once
        self._controller = Controller(self, "127.0.0.1", self.port, authenticator=self._log_in, **options)

    def start(self):
        self._controller.start()
        return self

    def crash(self):
        self._controller.stop()

    def _log_in(self, server, session, envelope, mechanism, login):
        return AuthResult(success=login == (b"ads", b"s3cret"), handled=False)

    async def handle_RCPT(self, server, session, envelope, address, options):  # noqa: N802
        if address.endswith("@gone.example"):
            return "550 No such user"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):  # noqa: N802
        self.inbox.append(message_from_bytes(envelope.content, policy=policy.default))
        return "250 OK"

    def to(self, address):
        return [message for message in self.inbox if message["To"] == address]


@contextmanager
def trusted(monkeypatch, **options):
    with MailServer(**options) as server:
        monkeypatch.setenv("SSL_CERT_FILE", str(server.certificate))
        yield server


@pytest.mark.parametrize("security", ["starttls", "tls"])
def test_a_letter_goes_only_to_a_trusted_server_and_its_text_stays_text(monkeypatch, security):
    letter = Letter(["a@example.org"], "Bäckerei\r\nBcc: b@example.org", "Grüße\n.\nMore")
    with trusted(monkeypatch, security=security) as server:
        given = {"host": "127.0.0.1", "port": server.port, "security": security, "sender": "ads@example.org"}
        send(letter, MailSettings(**given, user="ads", password="s3cret"), 'The "Post", <Ltd>')
        with pytest.raises(UserError, match="535"):
            send(letter, MailSettings(**given, user="ads", password="wrong"), "")
        monkeypatch.delenv("SSL_CERT_FILE")
        with pytest.raises(UserError, match="certificate"):
            send(letter, MailSettings(**given, user="ads", password="s3cret"), "")
    [message] = server.inbox
    assert (message["Subject"], message["Bcc"]) == ("Bäckerei Bcc: b@example.org", None)
    assert message["From"].addresses[0].display_name == 'The "Post", <Ltd>'
    assert message.get_content().splitlines() == ["Grüße", ".", "More"]


def test_a_week_is_due_from_six_on_monday():
    monday_at_six_in_vienna = 1_799_643_600  # 11 January 2027
    assert [str(day) for day in last_week(monday_at_six_in_vienna, "Europe/Vienna")] == [
        "2027-01-04",
        "2027-01-10",
    ]
    assert str(last_week(monday_at_six_in_vienna - 1, "Europe/Vienna")[1]) == "2027-01-03"


def test_reports_and_alerts_are_mailed_once_and_a_failure_is_shown(tmp_path, monkeypatch):
    clock = Clock(tmp_path)
    clock.set("2027-01-10T12:00:00+00:00")
    with trusted(monkeypatch) as server:
        settings = f"""[mail]
            host = "127.0.0.1"
            port = {server.port}
            user = "ads"
            password = "s3cret"
            sender = "ads@example.org"
            alerts_to = ["ops@example.org"]"""
        with Daemon(tmp_path / "home", settings=settings, clock=clock) as daemon:
            assert daemon.json("mail", "test") == {"to": ["ops@example.org"]}
            advertisers = [
                {"id": id, "name": f"{id.title()} GmbH", "email": f"ads@{id}.example", "weekly_report": asked}
                for id, asked in {"music": True, "gone": True, "quiet": False, "idle": True}.items()
            ]
            terms = {
                "pricing": {"model": "cpi", "price": 0.5},
                "goal": {"impressions": 1000},
                "end": "2027-01-10",
            }
            sold = [
                campaign(id, advertiser=id, name=f"{id} week", target={"placements": [id]}, **terms)
                for id in ("music", "gone", "quiet")
            ]
            daemon.apply(*sold, advertisers=advertisers)
            for id in ("music", "music", "music", "gone", "quiet"):
                assert daemon.show(slots=[{"id": id, "placement": id}])
            until(lambda: daemon.totals()["impressions"] == 5)
            server.inbox.clear()

            clock.set("2027-01-11T06:00:00+00:00")
            [report] = until(lambda: server.to("ads@music.example"))
            assert "4 January 2027 to 10 January 2027" in report["Subject"]
            for fact in ("Music GmbH", "music week", "Impressions: 3", "1.50 USD", "3 of 1,000 impressions"):
                assert fact in report.get_content()
            assert "quiet" not in report.get_content()
            until(lambda: "ads@gone.example: 550 No such user" in str(daemon.api.get("attention")))
            assert server.inbox == [report], "an alert waits for a second round"

            clock.step(ROUND_S)
            [alert] = until(lambda: server.to("ops@example.org"))
            assert "No campaign is running" in alert.get_content()
            assert f"{daemon.admin_url}/attention" in alert.get_content()

            again = daemon.run("mail", "send")
            assert again.returncode and "550 No such user" in again.stderr
            assert server.to("ads@music.example") == [report]
            assert all("No campaign" not in each.get_content() for each in server.to("ops@example.org")[1:])
            assert "s3cret" not in str([daemon.api.get("audit"), daemon.api.get("mail")])
