"""Whose copy of a newsletter a request is for, and whose limits it uses up."""

from aiohttp.test_utils import make_mocked_request

from agents.monitor.http.mail_clients import READERS_PER_PROXY, MailClients
from core.common.settings import Settings

CLIENTS = MailClients(Settings(), b"key")


def fetch(query, address="198.18.0.1"):
    request = make_mocked_request("GET", f"/v1/email/image?{query}", {"User-Agent": "GoogleImageProxy"})
    return request.clone(remote=address)


def test_a_mail_proxy_has_higher_limits_only_from_its_own_networks():
    def addresses(address):
        return {CLIENTS.of(fetch(f"reader={n}", address)).address for n in range(40)}

    assert READERS_PER_PROXY / 4 < len(addresses("66.249.84.1")) <= READERS_PER_PROXY
    assert addresses("198.18.0.1") == {"198.18.0.1"}


def test_a_copy_is_the_same_however_its_link_was_escaped():
    links = (
        "placement=P&issue=7&reader=a+b@example.org",
        "placement=p&amp;issue=7&amp;reader=a%2Bb%40example.org",
    )
    [copy] = {CLIENTS.copy_of(fetch(link)) for link in links}
    assert copy.is_tagged
