"""Who a request is from: which address to believe, and whether it is a program."""

import ipaddress
import re
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache

from crawlerdetect.providers import crawlers, exclusions

from core.common.errors import UserError

MAX_AGENT_LENGTH = 512  # what is examined of a user agent

_PORT = re.compile(r"\[(.*)\](?::\d+)?|([^:]*):\d+")

# New bots appear daily, so these rules go by what no browser says. They are matched against lower case.
# The crawlerdetect library adds the bots that only their name gives away.
_CONTACT = re.compile(r"\+http|mailto:|[( ;]https?://|[( ;]www\.|\w(?:@|\[at\])[a-z][\w-]+\.[a-z]{2}")
_COMPATIBLE = re.compile(  # among browsers, only old ones and televisions say so
    r"[(;] ?compatible(?:\)|;(?!.*(?:msie|konqueror|opera|windows|linux|android|risc os|brew|tablet|tv\b)))"
)
_JOB = re.compile(
    r"synthetic|scanner|scanning|inspector|diagnostic|verif(?:ier|ication)|audit|survey|research|thumbnail"
    r"|screenshot|prerender|health.?check|site.?check|[a-z]-(?:user|agent)(?:[/;)]|$)"
    r"|google-(?!tv)|gecko[;,] google|cloudflare"
)
# These add one word to a browser's user agent.
_TEST_TOOLS = re.compile(
    r"checkly|playwright|puppeteer|selenium|cypress|webdriver|jsdom|happydom|\bk6/\d+\.\d+\."
    r"|catchpoint|uptrends|powershell/"
)
# Whatever a person reads on names its system or its engine, or gives details of the device after `(` or `;`.
_PLATFORM = re.compile(
    r"\((?!\+?http)|;|mozilla|firefox|chrome/|safari|opera|webkit|gecko|browser|android|dalvik|linux|windows"
    r"|mac|darwin|cfnetwork|\bios|iphone|ipad|os\b|mobile|phone|tablet|tv|roku|tizen|xbox|playstation"
    r"|midp|wap|symbian|blackberry|nokia|samsung|docomo|lynx|links|w3m|dillo|netsurf|mosaic"
    r"|player|vlc|pod|music|radio"
)
_APP = re.compile(r"(?!mozilla).*\b(?:android|ios|macos)\b")  # these may give their maker's address
# The library finds bots' names in these: a phone's model, Chrome's network library, apps and Lynx.
_HARMLESS = r"android [\d.]+; [^;)]+", "cronet/", r"com\.yandex\.", "libwww-fm"


def without_port(hop: str) -> str:
    match = _PORT.fullmatch(hop)
    return match[1] or match[2] or "" if match else hop


def network_of(address: str) -> str:
    """An IPv4 address, or an IPv6 address's /64: one host has all of that to choose from."""
    try:
        return (
            str(ipaddress.IPv6Network((address.partition("%")[0], 64), False)) if ":" in address else address
        )
    except ValueError:  # a proxy may forward anything
        return address


class TrustedProxies:
    def __init__(self, networks: Iterable[str], setting: str = "trusted_proxies") -> None:
        try:
            self._networks = [ipaddress.ip_network(network, strict=False) for network in networks]
        except ValueError as error:
            raise UserError(f"{setting}: {error}. Write it like 10.0.0.0/8") from None
        self.trusts = lru_cache(maxsize=4096)(self._trusts)

    def _trusts(self, text: str) -> bool:
        try:
            address = ipaddress.ip_address(text)
        except ValueError:
            return False
        address = getattr(address, "ipv4_mapped", None) or address
        return any(address in network for network in self._networks)

    def client(self, hops: Sequence[str]) -> str:
        """The nearest hop that is no proxy of ours. `hops` is X-Forwarded-For followed by the peer."""
        hops = [without_port(hop) for hop in hops]
        return next((hop for hop in reversed(hops[1:]) if not self.trusts(hop)), hops[0]).removeprefix(
            "::ffff:"
        )


def _any_of(patterns: Iterable[str]) -> re.Pattern[str]:
    """In lower case, which matches many times faster than ignoring case does."""
    return re.compile(re.sub(r"(\\.)|[A-Z]", lambda match: match[1] or match[0].lower(), "|".join(patterns)))


@cache
def _library() -> tuple[re.Pattern[str], re.Pattern[str]]:
    """The words that browsers use, which are taken out first, and the names of bots."""
    return _any_of([*_HARMLESS, *exclusions.data]), _any_of(crawlers.data)


@lru_cache(maxsize=16_384)
def _is_bot(user_agent: str) -> bool:
    text, (harmless, names) = user_agent.lower().strip(), _library()
    if text in ("", "-"):  # a log that has no user agents
        return False
    return bool(
        not _PLATFORM.search(text)
        or (_CONTACT.search(text) and not _APP.match(text))
        or any(rule.search(text) for rule in (_COMPATIBLE, _JOB, _TEST_TOOLS))
        or names.search(harmless.sub("", text))
    )


def is_bot(user_agent: str) -> bool:
    """Whether a user agent names a crawler, a script, a monitor or a headless browser."""
    return _is_bot(user_agent[:MAX_AGENT_LENGTH])
