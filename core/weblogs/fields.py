"""What the servers call each field, and the hit that named fields make."""

import re
from collections.abc import Mapping
from urllib.parse import unquote_plus

from core.weblogs.background import shown_by
from core.weblogs.hit import WHOLE_URL, BadLine, Hit, NoRequest, read_status, split_request

# For each role its names, best first: W3C, servers, CDNs, and what people call them in JSON.
# Letter case and punctuation don't count.
_NAMES = {
    "time": "time_iso8601 time_local start_utc start_local ts timestamp datetime time msec "
    "edge_start_timestamp edge_end_timestamp timestamp_ms start_time time_start req_time_sec event_time "
    "log_time local_time time_iso iso8601 created_at time_generated t",
    "date": "date",
    "client": "c_ip client_ip remote_addr remote_ip client_host client_addr remote_address remote_host "
    "client ip client_address cli_ip source_ip src_ip source_address ip_address remote "
    "downstream_remote_address",
    "forwarded": "x_forwarded_for forwarded_for xff cf_connecting_ip true_client_ip x_real_ip",
    "host": "x_host_header cs_host host request_host server_name vhost client_request_host url_domain "
    "authority domain",
    "request": "request request_line",
    "method": "cs_method request_method method client_request_method http_method req_method verb",
    "target": "request_uri request_path cs_uri cs_uri_stem uri url path client_request_uri request_url "
    "path_and_query original_url url_original url_full http_url http_target client_request_path url_path "
    "uri_path http_path req_path req_url req_uri",
    "query": "cs_uri_query query_string args query url_query query_str",
    "status": "sc_status status downstream_status status_code response_status response edge_response_status "
    "response_code response_status_code http_status http_status_code http_code elb_status_code code",
    "referrer": "referer referrer client_request_referer",
    "agent": "user_agent agent ua client_request_user_agent user_agent_original",
    "purpose": "sec_purpose purpose x_sec_purpose x_purpose x_moz",
    "destination": "sec_fetch_dest",
    "mode": "sec_fetch_mode",
    "requested_with": "x_requested_with",
    "router": "next_router_prefetch rsc x_nextjs_data x_middleware_prefetch turbo_frame",
    "content_type": "sc_content_type sent_http_content_type edge_response_content_type response_content_type "
    "downstream_content_type rsp_content_type upstream_http_content_type content_type mime_type",
    "uid": "uid",
    "sid": "sid",
    "campaign": "camid",
    "ad": "advid",
    "type": "type",
}
_ROLES = {
    name.replace("_", ""): (role, rank)
    for role, names in _NAMES.items()
    for rank, name in enumerate(names.split())
}
_PUNCTUATION = re.compile(r"[^a-z0-9.]")
_HEADER_PREFIX = re.compile(r"^(?:cs|http|request|req)")
# A client can send any header, so only these may come from one. Nor is nginx's request_time the time.
_HEADER_ROLES = (
    "forwarded",
    "host",
    "referrer",
    "agent",
    "purpose",
    "destination",
    "mode",
    "requested_with",
    "router",
)
_GROUPS = re.compile(
    r"http|(?:http)?(?:req|request|res|response)|event|jsonpayload|fields|attributes|properties"
)

_CLICKS = dict.fromkeys(("1", "c", "click", "clicked", "clicks", "clk", "点击"), True)
_DISPLAYS = ("0", "d", "display", "displayed", "imp", "impression", "view", "show", "shown", "展示", "显示")
_TYPES = _CLICKS | dict.fromkeys(_DISPLAYS, False)


def _role(name: str) -> tuple[str, int] | None:
    """A nested field's name has dots, as in `request.headers.Referer`."""
    *groups, last = _PUNCTUATION.sub("", name.lower()).split(".")
    if groups and groups[-1].endswith("headers"):
        is_response = any(group.startswith("res") for group in groups)
        return _among(last, ("content_type",) if is_response else _HEADER_ROLES)
    while not (found := _ROLES.get(joined := "".join(groups) + last)):
        if not groups or not _GROUPS.fullmatch(groups.pop(0)):
            return _among(_HEADER_PREFIX.sub("", joined), _HEADER_ROLES)
    return found


def _among(name: str, roles: tuple[str, ...]) -> tuple[str, int] | None:
    found = _ROLES.get(name)
    return found if found and found[0] in roles else None


def columns(names: tuple[str, ...]) -> dict[str, int]:
    """For each role that some field can fill, the position of the best one."""
    ranked = sorted((found, position) for position, name in enumerate(names) if (found := _role(name)))
    return {role: position for (role, _), position in reversed(ranked)}


def lacking(roles: Mapping[str, object]) -> str | None:
    """What a format needs beyond these roles."""
    if "time" not in roles:
        return "time"
    return None if roles.keys() & {"request", "target", "ad"} else "URL"


def unquoted(values: dict[str, str], cloudfront: bool) -> dict[str, str]:
    """Undo the escapes of W3C fields."""
    if cloudfront:  # it escapes the escapes
        values = {role: value.replace("%25", "%") for role, value in values.items()}
    if "agent" in values:
        values["agent"] = unquote_plus(values["agent"])
    if "forwarded" in values:
        values["forwarded"] = unquote_plus(values["forwarded"]).replace("\\x20", " ")
    return values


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
        get("host") or (whole[1] if (whole := WHOLE_URL.fullmatch(target)) else ""),
        get("referrer", ""),
        get("agent", ""),
        get("uid", ""),
        get("sid", ""),
        ad,
        click,
        dated,
        shown_by(given),
    )
