"""Writing events in the paper's two W3C formats."""

from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, datetime
from typing import TypeVar
from urllib.parse import urlencode

from core.common.events import AdEvent, Kind, PageView
from core.common.ids import stable_id
from core.common.settings import Settings

E = TypeVar("E", PageView, AdEvent)

PAGE_FIELDS = "time c-ip uid sid cs-method referer cs-uri-stem cs-uri-query sc-status"
AD_FIELDS = "time c-ip uid sid referer camid advid sc-status type"


def software_line(hashing_key: bytes) -> str:
    """It names the installation, which so knows its own export and doesn't count it again."""
    return f"#Software: Smart Targeting {stable_id('installation', key=hashing_key):x}"


def _field(text: str) -> str:
    text = " ".join(text.replace("\t", " ").splitlines())
    return text if text.split() == [text] and '"' not in text else '"{}"'.format(text.replace('"', '""'))


class Writer:
    """Events must come in order of time. `uid` is a pseudonym that only exports use."""

    def __init__(self, settings: Settings, hashing_key: bytes) -> None:
        self._key, self._gap_s = hashing_key, settings.usage.session_gap_s
        self._search_parameter = next(iter(settings.search_parameters), "q")
        self._origin = next((site.origin for site in settings.scope().all), "")

    def page_log(self, views: Iterable[tuple[PageView, str]]) -> Iterator[str]:
        def rest(view: PageView, url: str) -> str:
            stem, _, query = self._local(url).partition("?")
            search = urlencode({self._search_parameter: view.search}) if view.search else ""
            return f"GET - {stem} {'&'.join(filter(None, (query, search))) or '-'} 200"

        return self._log(PAGE_FIELDS, ((view, rest(view, url)) for view, url in views))

    def ad_log(
        self, events: Iterable[tuple[AdEvent, str]], names: Mapping[int, tuple[str, str]]
    ) -> Iterator[str]:
        def rest(event: AdEvent, url: str) -> str:
            outcome = "302 click" if event.kind is Kind.CLICK else "200 display"
            return f"{self._local(url) or '-'} {' '.join(map(_field, names[event.ad]))} {outcome}"

        return self._log(AD_FIELDS, ((event, rest(event, url)) for event, url in events))

    def _local(self, url: str) -> str:
        return url.removeprefix(self._origin) if url.startswith(f"{self._origin}/") else url

    def _log(self, fields: str, lines: Iterable[tuple[E, str]]) -> Iterator[str]:
        yield from (software_line(self._key), "#Version: 1.0", f"#Fields: {fields}")
        day = None
        sessions: dict[tuple[int, int], tuple[float, float]] = {}  # each open one's first and latest times
        for event, rest in lines:
            moment = datetime.fromtimestamp(event.at, UTC)
            if day != (day := moment.date()):
                yield f"#Date: {moment:%Y-%m-%d %H:%M:%S}"
                sessions = {
                    who: times for who, times in sessions.items() if event.at - times[1] <= self._gap_s
                }
            uid = sid = "-"
            if event.visitor is not None:
                began, latest = sessions.get((event.visitor, event.visit), (event.at, event.at))
                began = began if event.at - latest <= self._gap_s else event.at
                sessions[event.visitor, event.visit] = began, event.at
                uid = f"{stable_id('exported', str(event.visitor), key=self._key):x}"
                sid = f"{stable_id(uid, str(event.visit), str(began)):x}"
            yield f"{moment:%H:%M:%S} - {uid} {sid} {rest}"
