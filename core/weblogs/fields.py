"""What the servers call each field, and the hit that named fields make."""

import re
from collections.abc import Mapping

from core.weblogs.hit import BadLine, Hit, NoRequest, read_status, split_request

# For each role its names, best first: W3C, nginx, Caddy, Traefik, and what people call them in JSON.
_NAMES = {
    "time": "time_iso8601 time_local startutc startlocal ts @timestamp timestamp datetime time msec",
    "date": "date",
    "client": "c_ip client_ip remote_addr remote_ip clienthost clientaddr clientip remoteip remoteaddr "
    "remote_address remoteaddress remote_host client ip",
    "forwarded": "x_forwarded_for forwarded_for xff cf_connecting_ip true_client_ip x_real_ip",
    "host": "x_host_header cs_host host requesthost server_name vhost",
    "request": "request",
    "method": "cs_method request_method requestmethod method",
    "target": "request_uri requesturi requestpath cs_uri cs_uri_stem uri url path",
    "query": "cs_uri_query query_string args query",
    "status": "sc_status status downstreamstatus status_code statuscode response_status response",
    "referrer": "referer referrer",
    "agent": "user_agent useragent agent ua",
    "uid": "uid",
    "sid": "sid",
    "campaign": "camid",
    "ad": "advid",
    "type": "type",
}
_ROLES = {name: (role, rank) for role, names in _NAMES.items() for rank, name in enumerate(names.split())}
_HEADER_PREFIX = re.compile(r"^(?:cs\(|cs_|http_|request_)")
_HEADER_ROLES = ("forwarded", "host", "referrer", "agent")  # so nginx's request_time is not the time

_CLICKS = dict.fromkeys(("1", "c", "click", "clicked", "clicks", "clk", "点击"), True)
_DISPLAYS = ("0", "d", "display", "displayed", "imp", "impression", "view", "show", "shown", "展示", "显示")
_TYPES = _CLICKS | dict.fromkeys(_DISPLAYS, False)


def _role(name: str) -> tuple[str, int] | None:
    name = name.lower().replace("-", "_").removesuffix(")")
    header = _ROLES.get(_HEADER_PREFIX.sub("", name))
    return _ROLES.get(name) or (header if header and header[0] in _HEADER_ROLES else None)


def columns(names: tuple[str, ...]) -> dict[str, int]:
    """For each role that some field can fill, the position of the best one."""
    ranked = sorted((found, position) for position, name in enumerate(names) if (found := _role(name)))
    return {role: position for (role, _), position in reversed(ranked)}


def lacking(roles: Mapping[str, object]) -> str | None:
    """What a format needs beyond these roles."""
    if "time" not in roles:
        return "time"
    return None if roles.keys() & {"request", "target", "ad"} else "URL"


def _is_click(text: str) -> bool:
    try:
        return _TYPES[text.lower()]
    except KeyError:
        raise BadLine("the type is none of display, impression, view, show, 0, click and 1") from None


def assemble(values: Mapping[str, str], identity: str, at: float, dated: bool = True) -> Hit:
    """The hit with these values, by role. A log with no method or status has only successful GETs."""
    given = {role: value for role, value in values.items() if value and value != "-"}
    get = given.get
    ad, click = None, False
    method, target = get("method", "GET"), get("target", "")
    if "ad" in values:
        if "ad" not in given:
            raise BadLine("there is no advid")
        ad, click = (get("campaign", ""), given["ad"]), _is_click(get("type", ""))
    elif "request" in given and (" " in given["request"] or not target):
        request = given["request"]
        method, target = (method, request) if request[0] == "/" else split_request(request)
    elif not target:
        raise NoRequest
    if not ad and "query" in given and "?" not in target:
        target += "?" + given["query"].removeprefix("?")
    status = (
        read_status(given["status"]) if "status" in given else 0 if "status" in values and not ad else 200
    )
    return Hit(
        f"{identity} {status} {click}",
        at,
        method.upper(),
        target,
        status,
        get("client", ""),
        get("forwarded", ""),
        get("host", ""),
        get("referrer", ""),
        get("agent", ""),
        get("uid", ""),
        get("sid", ""),
        ad,
        click,
        dated,
    )
