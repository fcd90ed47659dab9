"""Any other format, from the nginx or Apache format string that wrote it."""

import re
import shlex

from core.common.errors import UserError
from core.weblogs import fields
from core.weblogs.hit import BadLine, Hit, unescape
from core.weblogs.times import read_time

_VARIABLE = re.compile(
    r"\$\{?(?P<nginx>\w+)\}?|%[<>]?!?[\d,]*(?:\{(?P<argument>[^}]*)\})?[<>]?(?P<apache>\^t[io]|[A-Za-z])"
)
_DIRECTIVE = re.compile(r"(?:log_format\s+\S+(?:\s+escape=\w+)?|LogFormat)\s+(.*?);?|('.*');?", re.DOTALL)
_TIME_ENDING = re.compile(r"(?<=\}t)(?:\.%\{[\w:]+_frac\}t)? ?%\{%z\}t")  # which `_TIME` takes in
_APACHE = {
    "a": "client_ip",
    "h": "remote_addr",
    "m": "method",
    "q": "query",
    "r": "request",
    "s": "status",
    "t": "time_local",
    "U": "uri",
    "v": "server_name",
    "V": "host",
}
_TIME_ARGUMENTS = re.compile(
    r"(?:begin:|end:)?(?:[mu]?sec|%s|\[?(?:%F|%Y-%m-%d|%d/%b/%Y)[T :](?:%T|%H:%M:%S)(?: ?%z|Z)?\]?|)"
)
_TIME = r"\[[^\]]*+\]|[\w/-]++(?:[: ]\d[\d:]*+)?(?:\.\d++)?(?:Z| ?[+-]\d\d:?\d\d)?"
_HOPS = r"(?:[^\s,]++, ?)*+"


def _format_string(text: str) -> str:
    """From the string alone, or from the directive that it stands in."""
    if directive := _DIRECTIVE.fullmatch(text):
        try:
            pieces = shlex.split(directive[1] or directive[2] or "")
        except ValueError:
            raise UserError("logs.format has a quote that is not closed") from None
        text = "".join(pieces[:1] if text.startswith("LogFormat") else pieces)
    return _TIME_ENDING.sub("", text.replace('\\"', '"').replace("\\t", "\t"))


def _name(variable: re.Match[str]) -> str:
    letter, argument = variable["apache"], variable["argument"] or ""
    if not letter:
        return variable["nginx"].removeprefix("cookie_")
    if letter == "t" and argument.endswith("_frac"):
        return ""
    if letter == "t" and not _TIME_ARGUMENTS.fullmatch(argument):
        raise UserError(f"logs.format: {variable[0]} can't be read. Log the time as %t or %{{%F %T %z}}t")
    return {"i": f"http_{argument}", "o": f"sent_http_{argument}", "C": argument}.get(letter) or _APACHE.get(
        letter, ""
    )


def _expression(name: str, role: str | None, following: str, delimiter: str) -> str:
    """What a variable matches. Nothing backtracks far, so no line can take long.

    `following` is the text up to the next variable, and `delimiter` the first character that is in none.
    """
    if role == "time":
        return _TIME
    if name == "is_args":
        return r"\??+"
    if not following and role in ("host", "target"):  # as in $host$uri and %U%q
        return rf"[^\s{'/' if role == 'host' else '?'}{re.escape(delimiter)}]*+"
    if role == "client" and following == ":":  # before a port
        return r"(?>\[[^\]]*+\]|[0-9a-fA-F:.]{2,45}(?=:\d)|[^:]*+)"
    if following[:1] == '"':
        return r'(?:[^"\\]++|\\.)*+'
    if following[:1] not in ("", " "):
        return f"[^{re.escape(following[0])}]*+"
    if role == "request":
        return r"\S++(?: \S++)?(?: HTTP/\S++)?"
    return rf"{_HOPS}\S*+" if role in ("client", "forwarded") or name.startswith("upstream_") else r"\S*+"


def _literal(text: str) -> str:
    return " ++".join(re.escape(part) for part in re.split(" +", text.replace("%%", "%")))


class Pattern:
    def __init__(self, text: str) -> None:
        text = _format_string(text.strip())
        variables = list(_VARIABLE.finditer(text.replace("%%", "  ")))
        names = tuple(_name(variable) for variable in variables)
        self._columns = fields.columns(names)
        if lack := fields.lacking(self._columns):
            raise UserError(f"logs.format has no {lack}. Copy the string from log_format or LogFormat")
        ends = [*(variable.start() for variable in variables[1:]), len(text)]
        source = _literal(text[: variables[0].start()])
        literals = [text[variable.end() : end] for variable, end in zip(variables, ends, strict=True)]
        for place, (variable, name, following) in enumerate(zip(variables, names, literals, strict=True)):
            role = next(iter(fields.columns((name,))), None)
            last = variable.end() == len(text)
            value = ".*" if last else _expression(name, role, following, "".join(literals[place:])[:1])
            source += f"({value}){_literal(following)}"
        self._regex = re.compile(source)
        self._open_ended = variables[-1].end() == len(text)

    def fits(self, line: str) -> bool:
        return self._regex.fullmatch(line) is not None

    def parse(self, line: str) -> Hit:
        match = self._regex.fullmatch(line)
        if not match:
            raise BadLine("it does not match logs.format")
        row = match.groups()
        values = {role: unescape(row[position]) for role, position in self._columns.items()}
        identity = " ".join(row[:-1] if self._open_ended else row)  # an unquoted end may be cut short
        return fields.assemble(values, identity, read_time(values["time"]))
