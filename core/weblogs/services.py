"""The fixed formats of proxies, load balancers and CDNs."""

from core.weblogs.pattern import Pattern

_PROXIED = '$request_method $scheme $host "$request_uri" [Client $remote_addr] [Length $length] [Gzip $ratio]'
_HEADERS = '"$http_user_agent" "$http_referer"$rest'
_BALANCED = (
    "$time $balancer $remote_addr:$port $backend $receiving $processing $sending $status $backend_status "
    '$received $sent "$request"'
)
_FORMATS = (
    (
        "Nginx Proxy Manager",
        f"[$time_local] $upstream_cache $upstream_status $status - {_PROXIED} [Sent-to $server] {_HEADERS}",
    ),
    ("Nginx Proxy Manager", f"[$time_local] $status - {_PROXIED} {_HEADERS}"),
    ("AWS load balancer", f'$protocol {_BALANCED} "$http_user_agent"$rest'),
    ("AWS load balancer", f'{_BALANCED} "$http_user_agent"$rest'),
    (
        "Bunny",
        "$cache|$status|$msec|$sent|$zone|$remote_addr|$http_referer|$url|$edge|$http_user_agent|$rest",
    ),
)
_PATTERNS = [(name, Pattern(text)) for name, text in _FORMATS]


def recognise(line: str) -> tuple[str, Pattern] | None:
    return next((each for each in _PATTERNS if each[1].fits(line)), None)
