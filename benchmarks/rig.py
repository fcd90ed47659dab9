"""What the benchmarks of the whole daemon share: a generated site, campaigns, and a way to count CPU."""

import json
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from itertools import accumulate, product
from pathlib import Path
from typing import Any

import psutil

from console.cli.client import AdminClient
from console.daemon.home import Home

BROWSER = "Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0"
SUBJECTS = 40
CHECKOUT = Path(__file__).parents[1]

_BOOKED_A_DAY, _BOOKED_DAYS = 10_000_000, 14  # impressions of all bookings together: over 100 a second
_LASTING = "M", "P1", "P2", "D1", "R", "admin", "broker"
_WORDS_A_SUBJECT = 400
_ZIPF = list(accumulate(1 / rank for rank in range(1, _WORDS_A_SUBJECT + 1)))

_BARE_SERVER = """
import socket
from aiohttp import web
async def answer(request):
    await request.read()
    ad = {"impression_url": url + "/v1/impression", "click_url": url + "/v1/click"}
    return web.json_response({"slots": [{"ad": ad}]})
listener = socket.create_server(("127.0.0.1", 0))
url = f"http://127.0.0.1:{listener.getsockname()[1]}"
application = web.Application()
application.router.add_route("*", "/v1/{name}", answer)
print(url, flush=True)
web.run_app(application, sock=listener, access_log=None, print=None)
"""


def words(subject: int, count: int, rng: random.Random) -> str:
    """Made-up words: two thirds from the subject's own, and the rest from anywhere."""
    ranks = rng.choices(range(_WORDS_A_SUBJECT), cum_weights=_ZIPF, k=count)
    numbers = ((subject if rng.random() < 0.67 else rng.randrange(SUBJECTS)) * 1000 + rank for rank in ranks)
    return " ".join("".join("bdfgklmnpt"[int(digit)] + "o" for digit in f"{number:05}") for number in numbers)


def reading_path(pages: int, length: int, rng: random.Random) -> list[str]:
    """Mostly one subject, and mostly its popular pages."""
    subject = rng.randrange(SUBJECTS)
    subjects = (subject if rng.random() < 0.8 else rng.randrange(SUBJECTS) for _ in range(length))
    return [f"/p/{int(rng.random() ** 3 * (pages // SUBJECTS)) * SUBJECTS + each}" for each in subjects]


def log_lines(pages: int, sessions: range, length: int) -> Iterator[str]:
    """A combined log with one visitor for each session, a second after the last."""
    rng = random.Random(sessions.start)
    for session in sessions:
        client = f"10.{session >> 16 & 255}.{session >> 8 & 255}.{session & 255}"
        stamp = time.strftime("%d/%b/%Y:%T", time.gmtime(1.7e9 + session))
        for path in reading_path(pages, length, rng):
            yield f'{client} - - [{stamp} +0000] "GET {path} HTTP/1.1" 200 5120 "-" "{BROWSER}"\n'


def cpu_seconds(process: psutil.Process) -> float:
    times = process.cpu_times()
    return times.user + times.system


@contextmanager
def bare_server() -> Iterator[tuple[str, psutil.Process]]:
    """An aiohttp handler that does nothing. It also stands for the site, of which it has no page."""
    with subprocess.Popen([sys.executable, "-c", _BARE_SERVER], stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            yield server.stdout.readline().strip(), psutil.Process(server.pid)
        finally:
            server.terminate()


class Rig:
    """A daemon with default settings, but for room for a large site, and for logs that give histories."""

    def __init__(
        self, folder: Path, site: str, options: Sequence[str] = (), checkout: Path = CHECKOUT
    ) -> None:
        self._program = [sys.executable, str(checkout / "run_system.py")]
        self.folder, self.site, self.options, self.home = folder, site, options, Home.at(folder / "home")
        self.home.create()
        self.home.settings_file.write_text("[crawl]\nmax_pages = 200000\n[logs]\nuid_consent = true\n")

    def command(self, *words: object) -> dict[str, Any]:
        arguments = [*self._program, *map(str, words), "--home", str(self.home.path), "--json"]
        answer: dict[str, Any] = json.loads(
            subprocess.run(arguments, stdout=subprocess.PIPE, check=True).stdout
        )
        return answer

    def start(self) -> None:
        facts = self.command(
            "run", "--detach", "--site", self.site, "--port", 0, "--admin-port", 0, *self.options
        )
        self.url, self.supervisor, self.api = (
            facts["public_url"],
            psutil.Process(facts["pid"]),
            AdminClient.local(self.home),
        )

    def supply(self, numbers: range) -> None:
        rng = random.Random(numbers.start)
        with (self.folder / "pages.jsonl").open("w") as file:
            for number in numbers:
                title, text = (words(number % SUBJECTS, count, rng) for count in (4, 150))
                print(
                    json.dumps({"url": f"/p/{number}", "title": title, "text": text, "language": "en"}),
                    file=file,
                )
        self.command("import", "--pages", file.name)

    def write_log(self, pages: int, sessions: range, length: int) -> Path:
        with (self.folder / "access.log").open("w") as file:
            file.writelines(log_lines(pages, sessions, length))
        return Path(file.name)

    def write_histories(self, pages: int, visitors: int) -> Path:
        """Two visits of six views by each of the consenting visitors `known0`, `known1` and so on."""
        rng = random.Random(0)
        with (self.folder / "histories.jsonl").open("w") as file:
            for day, number in product(range(2), range(visitors)):
                for step, path in enumerate(reading_path(pages, 6, rng)):
                    at = 1_700_000_000 + 86_400 * day + number + 40 * step
                    hit = {
                        "time": at,
                        "uri": path,
                        "status": 200,
                        "uid": f"known{number}",
                        "user_agent": BROWSER,
                    }
                    print(json.dumps(hit), file=file)
        return Path(file.name)

    def sell(self, ads: int, pages: int, price: float = 0.3, booked: float = 0.0) -> None:
        """Campaigns of five ads, each with caps. A share of them is `booked`, and the others have budgets.

        `price` is the first campaign's.
        """
        rng, count = random.Random(ads), ads // 5
        bookings = round(booked * count)

        def terms(number: int) -> dict[str, Any]:
            if number < count - bookings:
                cpc = round(rng.uniform(0.25, 0.35), 2) if number else price
                return {
                    "pricing": {"model": "cpc", "price": cpc},
                    "budget": {"total": 100_000, "daily": 10_000},
                }
            return {
                "pricing": {"model": "cpm", "price": rng.randint(4, 12)},
                "goal": {
                    "impressions": round(rng.uniform(0.5, 1.5) * _BOOKED_A_DAY * _BOOKED_DAYS / bookings)
                },
                "end": str(datetime.now(UTC).date() + timedelta(_BOOKED_DAYS)),
            }

        campaigns = [
            {
                "id": f"c{number}",
                "advertiser": f"a{number % 50}",
                **terms(number),
                "caps": {"per_session": 3, "per_day": 10},
                "ads": [
                    {"id": f"ad{n}", "title": words(page % SUBJECTS, 4, rng), "url": f"{self.site}/p/{page}"}
                    for n, page in enumerate(rng.sample(range(number % SUBJECTS, pages, SUBJECTS), 5))
                ],
            }
            for number in range(count)
        ]
        self.api.post("rules/apply", name="rules.json", data=json.dumps({"campaigns": campaigns}).encode())

    def drain(self) -> None:
        while any(agent["backlog"] or agent["busy"] for agent in self.api.get("status")["agents"]):
            time.sleep(1)

    def _of_each(self, measure: Callable[[psutil.Process], float]) -> dict[int, float]:
        """By process id. If an agent makes way for a fresh process meanwhile, it starts over."""
        while True:
            with suppress(psutil.NoSuchProcess):
                return {each.pid: measure(each) for each in (self.supervisor, *self.supervisor.children())}

    def cpu(self) -> dict[str, float]:
        """Seconds so far, by process. Among the `others` are those that have ended."""
        spent = self._of_each(lambda process: sum(process.cpu_times()[:4]))
        named = {
            each["name"]: spent.pop(each["pid"])
            for each in (self.home.daemon() or {})["processes"]
            if each["name"].partition(".")[0] in _LASTING
        }
        return named | {"others": sum(spent.values())}

    def memory_mb(self) -> float:
        """The proportional set size of all the processes."""
        return sum(self._of_each(lambda process: process.memory_full_info().pss).values()) / 2**20

    def stored_bytes(self) -> int:
        return (self.home.path / "central.db").stat().st_size


@contextmanager
def running(site: str, *options: str, checkout: Path = CHECKOUT) -> Iterator[Rig]:
    with tempfile.TemporaryDirectory() as folder:
        rig = Rig(Path(folder), site, options, checkout)
        rig.start()
        try:
            yield rig
        finally:
            rig.command("stop")
