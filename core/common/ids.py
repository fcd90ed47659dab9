"""Ids that every process can compute alone, so that no request waits for the database to name a thing."""

from hashlib import blake2b


def stable_id(*parts: str, key: bytes = b"") -> int:
    """A 63-bit hash. With a secret `key`, nobody else can test a guess against it."""
    text = "\0".join(parts).encode("utf-8", "surrogatepass")
    return int.from_bytes(blake2b(text, digest_size=8, key=key).digest()) >> 1


def page_id(url: str) -> int:
    """The id of the page at a canonical URL."""
    return stable_id("page", url)


def ad_id(campaign: str, ad: str) -> int:
    """The id of an ad, the same in the rules and in imported ad logs."""
    return stable_id("ad", campaign, ad)


def visitor_key(secret: bytes, visitor: str) -> int:
    """What is stored in place of a visitor's id, be it from the tag or from a log's `uid`."""
    return stable_id("visitor", visitor, key=secret)
