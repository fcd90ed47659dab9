"""The common and combined formats, with or without a virtual host before them and more fields after."""

import re

from core.logs.hit import BadLine, Hit, read_status, split_request, unescape
from core.logs.times import read_time

_ADDRESS = r"(?:\d{1,3}(?:\.\d{1,3}){3}(?::\d+)?|\[?[0-9a-fA-F]{0,4}:[0-9a-fA-F]{0,4}:[0-9a-fA-F:.\]]*)"
_HOPS = re.compile(rf"(?:unknown, *)*{_ADDRESS}(?:,.*)?")
_FORWARDED_LABEL = re.compile(r"forward|xff", re.IGNORECASE)
_REQUEST_END = re.compile(r'"\s+\d{3}\s')


def _split_at_quotes(line: str) -> list[str]:
    """Even items are outside quotes, odd items inside."""
    if "\\" in line:
        line = line.replace("\\\\", "\\x5C").replace('\\"', "\\x22")
    return line.split('"')


def count_quotes(line: str) -> int:
    return len(_split_at_quotes(line)) - 1


def _host_and_client(head: str) -> tuple[str, str]:
    """From `[host] client ident user`, where the client may be a list and the user may have spaces."""
    client, _, rest = head.partition(" ")
    if rest == "- - ":
        return "", client
    words = head.replace(", ", ",").split()
    if len(words) <= 3:
        return words[1] if len(words) == 3 and words[1] != "-" else "", words[0] if words else ""
    ident = words.index("-", 1) if words[-2] != "-" and "-" in words[1:-1] else len(words) - 2
    host, client = words[ident - 2] if ident > 1 else "", words[ident - 1]
    swapped = client != "-" and _HOPS.fullmatch(host) and not _HOPS.fullmatch(client)
    return (client, host) if swapped else (host, client)


def _forwarded(extras: list[str]) -> str:
    """The first quoted list of addresses, unless a label such as `upstream=` says it is something else."""
    for label, value in zip(extras[::2], extras[1::2], strict=False):
        if _HOPS.fullmatch(value) and (not label.endswith("=") or _FORWARDED_LABEL.search(label)):
            return value
    return ""


def parse(line: str) -> Hit:
    parts = _split_at_quotes(line)
    head, bracket, stamp = parts[0].rpartition("[")
    if len(parts) < 3 or not bracket:
        raise BadLine("it is in no known log format")
    if not parts[2][:1].isspace() and (end := _REQUEST_END.search(line, start := len(parts[0]) + 1)):
        # Servers of the 1990s left quotes in the request unescaped.
        parts = [parts[0], line[start : end.start()], *_split_at_quotes(line[end.start() + 1 :])]
    at = read_time(stamp.partition("]")[0])
    method, target = split_request(parts[1])
    numbers = parts[2].split()
    status = read_status(numbers[0] if numbers else "")
    host, client = _host_and_client(head)
    referrer, agent = (parts[3], parts[5]) if len(parts) > 5 else ("", "")
    forwarded = _forwarded(parts[6:]) if len(parts) > 7 else ""
    if "\\" in line:
        target, referrer, agent = unescape(target), unescape(referrer), unescape(agent)
    return Hit(
        f"{host} {client} {forwarded} {method} {target} {status} {referrer} {agent}",
        at,
        method,
        target,
        status,
        "" if client == "-" else client,
        forwarded,
        host,
        "" if referrer == "-" else referrer,
        "" if agent == "-" else agent,
    )
