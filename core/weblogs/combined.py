"""The common and combined formats, with or without a virtual host before them and more fields after."""

import re

from msgspec.structs import replace

from core.weblogs.background import shown_by
from core.weblogs.hit import BadLine, Hit, read_status, split_request, unescape
from core.weblogs.times import read_time

_ADDRESS = r"(?:\d{1,3}(?:\.\d{1,3}){3}(?::\d+)?|\[?[0-9a-fA-F]{0,4}:[0-9a-fA-F]{0,4}:[0-9a-fA-F:.\]]*)"
_HOPS = re.compile(rf"(?:unknown, *)*{_ADDRESS}(?:,.*)?")
_FORWARDED_LABEL = re.compile(r"forward|xff", re.IGNORECASE)
_BARE_HOPS = re.compile(
    r"(?<!\S)(?:\d{1,3}(?:\.\d{1,3}){3}|[0-9a-f]{4}:[0-9a-f]{0,4}:[0-9a-f:]+)(?:, ?[\w.:]+)*+$"
)
_EXTRAS = {
    "purpose": re.compile(r'(?<![^\s"=])pre(?:fetch|render)(?![^\s";])'),
    "content_type": re.compile(r'(?<![^\s"=])(?:text|application|image)/[\w.+-]++(?![^\s";]|;q=)'),
    "requested_with": re.compile("XMLHttpRequest"),
}
_INNER_QUOTE = re.compile(r'(?<=\S)"(?=\S)')
_REQUEST_START = re.compile(r'\d\]\s+"')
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
    client, _, rest = head.lstrip().partition(" ")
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


def _shown(extras: str) -> bool | None:
    """From a purpose or a content type after the user agent, which their values give away."""
    return shown_by({role: found[0] for role, values in _EXTRAS.items() if (found := values.search(extras))})


def _parts(line: str) -> list[str]:
    """As `_split_at_quotes`, with the request second, the referrer fourth and the user agent sixth."""
    parts = _split_at_quotes(line)
    if "[" not in parts[0] and (request := _REQUEST_START.search(line)):
        # Apache writes an empty user name as "", and a forwarded list may be in quotes.
        line = line[: request.start()].replace('""', "-").replace('"', "") + line[request.start() :]
        parts = _split_at_quotes(line)
    if len(parts) < 3 or "[" not in parts[0]:
        raise BadLine("it is in no known log format")
    if not parts[2][:1].isspace() and (end := _REQUEST_END.search(line, start := len(parts[0]) + 1)):
        # Servers of the 1990s left quotes in the request unescaped.
        parts = [parts[0], line[start : end.start()], *_split_at_quotes(line[end.start() + 1 :])]
    if len(parts) > 7 and not (parts[4].isspace() and parts[6][:1].isspace()):  # and some still do in headers
        parts[2:] = _INNER_QUOTE.sub(r"\\x22", '"'.join(parts[2:])).split('"')
    return parts


def _identity(host: str, client: str, forwarded: str, request: str, referrer: str, agent: str) -> str:
    return f"{host} {client} {forwarded} {request} {referrer} {agent}"


def as_if_cut(hit: Hit) -> list[Hit]:
    """The other requests that a line would have read as, had it ended just before a quoted field."""
    client, request = hit.client or "-", f"{hit.method} {hit.target} {hit.status}"
    endings = ("", ""), (hit.referrer or "-", hit.agent or "-")
    identities = (_identity(hit.host, client, "", request, *ending) for ending in endings)
    return [replace(hit, identity=identity) for identity in identities if identity != hit.identity]


def parse(line: str) -> Hit:
    parts = _parts(line)
    head, _, stamp = parts[0].rpartition("[")
    at = read_time(stamp.partition("]")[0])
    numbers = parts[2].split()
    status = read_status(numbers[0] if numbers else "")
    method, target = split_request(parts[1])
    host, client = _host_and_client(head)
    referrer, agent = (parts[3], parts[5]) if len(parts) > 5 else ("", "")
    forwarded = _forwarded(parts[6:]) if len(parts) > 7 else ""
    target, referrer, agent = unescape(target), unescape(referrer), unescape(agent)
    identity = _identity(host, client, forwarded, f"{method} {target} {status}", referrer, agent)
    if len(parts) == 7 and parts[6] and (bare := _BARE_HOPS.search(parts[6][-500:])):
        forwarded = bare[0]  # no part of the identity, since nothing shows whether it is whole
    return Hit(
        identity,
        at,
        method,
        target,
        status,
        "" if client == "-" else client,
        forwarded,
        host,
        "" if referrer == "-" else referrer,
        "" if agent == "-" else agent,
        shown=_shown('"'.join(parts[6:])) if len(parts) > 6 and parts[6] else None,
    )
