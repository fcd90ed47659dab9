"""Who a request is from: which address to believe, and whether it is a program."""

import ipaddress
import re
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache

from crawlerdetect import CrawlerDetect

from core.errors import Refusal

MAX_AGENT_LENGTH = 512  # what is examined of a user agent

_PORT = re.compile(r"\[(.*)\](?::\d+)?|([^:]*):\d+")


def without_port(hop: str) -> str:
    match = _PORT.fullmatch(hop)
    return match[1] or match[2] or "" if match else hop


class TrustedProxies:
    def __init__(self, networks: Iterable[str]) -> None:
        try:
            self._networks = [ipaddress.ip_network(network, strict=False) for network in networks]
        except ValueError as error:
            raise Refusal(f"trusted_proxies: {error}. Write it like 10.0.0.0/8") from None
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


@cache
def _detector() -> CrawlerDetect:
    return CrawlerDetect()


@lru_cache(maxsize=16_384)
def _is_bot(user_agent: str) -> bool:
    return bool(_detector().is_crawler(user_agent))


def is_bot(user_agent: str) -> bool:
    """Whether a user agent names a crawler, a script or a headless browser."""
    return _is_bot(user_agent[:MAX_AGENT_LENGTH])
