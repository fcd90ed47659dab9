"""What a request from a newsletter says: whose copy it is, and whether a person is behind it."""

import re

from aiohttp import web
from msgspec.structs import replace

from agents.monitor.http.clients import Clients
from agents.monitor.requests import Client, Copy
from core.campaigns.mailers import is_filled_in
from core.common.ids import stable_id
from core.common.network import MAX_AGENT_LENGTH, TrustedProxies
from core.common.settings import Settings

READERS_PER_PROXY = 100  # a mail proxy's address has the limits of this many addresses

_PROXY = re.compile("GoogleImageProxy|YahooMailProxy")  # they fetch when the reader opens the mail
# Apple's Mail Privacy Protection, and Gmail's look at a mail as it arrives.
_AUTOMATIC = re.compile(r"^Mozilla/5\.0$|Chrome/42\.0\.2311\.135 Safari/537\.36 Edge/12\.246")
# They fetch images for a person. A link that they fetch is only being checked, before a browser opens it.
_MAIL_APP = re.compile(r"ms-office|MSOffice|Microsoft (Office|Outlook)|Outlook-(iOS|Android)|Lotus-Notes")
_SCANNER = re.compile(
    "barracuda|mimecast|proofpoint|urldefense|safelinks|symantec|messagelabs|trend ?micro|sophos|forcepoint"
    "|ironport|fireeye|fortimail|zscaler|existence discovery|protocol discovery",
    re.IGNORECASE,
)


def _user_agent(request: web.BaseRequest) -> str:
    return request.headers.get("User-Agent", "")[:MAX_AGENT_LENGTH].strip()


def is_automatic(request: web.BaseRequest) -> bool:
    return bool(_AUTOMATIC.search(_user_agent(request)))


class MailClients(Clients):
    def __init__(self, settings: Settings, hashing_key: bytes) -> None:
        super().__init__(settings.server)
        self._key = hashing_key
        self._mail_proxies = TrustedProxies(settings.billing.mail_proxies, "mail_proxies")

    def copy_of(self, request: web.BaseRequest) -> Copy:
        # Mailers don't escape the + in an address, but some link trackers do. Others keep the &amp; of HTML.
        query = {name.removeprefix("amp;"): value.strip() for name, value in request.query.items()}
        placement = query.get("placement", "").lower()
        given = (query.get(name, "").replace(" ", "+") for name in ("issue", "reader"))
        issue, reader = (value if is_filled_in(value) else "" for value in given)
        return Copy(
            placement,
            stable_id("copy", placement, issue, reader, key=self._key),
            stable_id("issue", placement, issue, key=self._key),
            stable_id("recipient", reader, key=self._key) if reader else None,
            bool(issue),
        )

    def of(self, request: web.BaseRequest) -> Client:
        client, user_agent, copy = super().of(request), _user_agent(request), self.copy_of(request)
        is_relayed = bool(_PROXY.search(user_agent)) or is_automatic(request)
        is_app = is_relayed or bool(_MAIL_APP.search(user_agent))
        is_bot = not request.path.endswith("/image") if is_app else client.bot
        address = client.address
        if is_relayed and self._mail_proxies.trusts(address.partition("/")[0]):  # anyone can send the name
            address += f" {copy.id % READERS_PER_PROXY}"
        return replace(
            client,
            address=address,
            reader=client.reader if copy.recipient is None else b"%d" % copy.recipient,
            bot=is_bot or bool(_SCANNER.search(user_agent)),
            facts=() if is_relayed else client.facts,  # they would be the proxy's
            origin="",
        )
