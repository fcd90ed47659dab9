"""The real daemon, driven as an operator and as browsers drive it."""

import http.client
import itertools
import json
import os
import signal
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import psutil

from console.cli.client import AdminClient
from console.daemon.home import Home
from tests.support import BROWSER, fork_server, until

PROGRAM = [sys.executable, str(Path(__file__).parents[2] / "run_system.py")]

_readers = itertools.count()  # unlike a generator, it may be shared between threads


def new_address():
    number = next(_readers)
    return f"198.18.{number // 250 % 250}.{number % 250 + 1}"


def command(*words, stdin=None, cwd=None, program=None, clock=None):
    """`smarttarget` with these words. Give a `program`, such as `PROGRAM`, to start a new interpreter."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("SMARTTARGET_")}
    if not program:
        return fork_server.run(list(map(str, words)), stdin, cwd, environment, clock)
    arguments = [*program, *map(str, words)]
    return subprocess.run(arguments, input=stdin, capture_output=True, text=True, cwd=cwd, env=environment)


@dataclass
class Response:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def outcome(self):
        return self.headers["X-Smarttarget-Outcome"]


def request(url, body=None, method=None, headers=None, address=None):
    """One request from a browser, at an address of its own unless one is given. Redirects aren't followed."""
    parts = urlsplit(url)
    assert parts.hostname == "127.0.0.1"
    sent = {"User-Agent": BROWSER, "X-Forwarded-For": address or new_address()} | (headers or {})
    data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
    connection = http.client.HTTPConnection(parts.netloc, timeout=30)
    try:
        target = parts._replace(scheme="", netloc="").geturl()
        connection.request(method or ("GET" if data is None else "POST"), target, data, sent)
        response = connection.getresponse()
        return Response(response.status, response.headers, response.read())
    finally:
        connection.close()


class Daemon:
    def __init__(self, home, site=None, settings="", options=(), clock=None, program=None):
        self.home, self.site, self.options, self.ports = Home.at(home), site, options, (0, 0)
        self._program, self._clock = program, clock
        if settings:
            self.home.create()
            self.home.settings_file.write_text(settings)

    def __enter__(self):
        return self.start()

    def __exit__(self, failure, *_):
        self.stop()
        log = self.home.log_file.read_text()
        assert failure or "Traceback" not in log, log

    def start(self, verb="run"):
        """On the same ports as before, if it has run before."""
        site = ["--site", self.site] if self.site else []
        ports = "--port", self.ports[0], "--admin-port", self.ports[1]
        facts = self.json(verb, "--detach", *ports, *site, *self.options)
        self.url, self.admin_url, self.pid = (
            facts["local_url"] or facts["public_url"],
            facts["admin_url"],
            facts["pid"],
        )
        self.ports = urlsplit(self.url).port, urlsplit(self.admin_url).port
        self.api = AdminClient.local(self.home)
        return self

    def stop(self):
        self.json("stop")

    def run(self, *words, stdin=None):
        return command(
            "--home", self.home.path, *words, stdin=stdin, program=self._program, clock=self._clock
        )

    def json(self, *words):
        result = self.run(*words, "--json")
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout)

    def apply(self, *campaigns, **rest):
        """Serve these campaigns and no others, with no chance in the choice unless `targeting` says so."""
        data = json.dumps({"campaigns": campaigns, "targeting": {"exploration": 0}} | rest).encode()
        return self.api.post("rules/apply", name="rules.json", data=data, prune=True)

    def learn(self):
        self.api.post("crawl")
        return self.api.post("mine")

    def totals(self, campaign=None):
        return self.api.get("report", campaign=campaign)["totals"]

    def decide(self, path="/", headers=None, address=None, **body):
        url = path if "://" in path else f"{self.site or 'https://example.org'}{path}"
        body = (
            {"url": url, "slots": [{"id": "side"}]} | ({"consent": True} if "visitor" in body else {}) | body
        )
        response = request(f"{self.url}/v1/decide", body, headers=headers, address=address)
        assert response.status == 200, response.body
        return response.json

    def ad(self, path="/", **options):
        return self.decide(path, **options)["slots"][0]["ad"]

    def get(self, link):
        """Follow a link here, whichever node made it."""
        return request(self.url + urlsplit(link).path)

    def show(self, path="/", **options):
        """Decide, and fire the impression."""
        if ad := self.ad(path, **options):
            assert request(ad["impression_url"], address=options.get("address")).outcome == "counted"
        return ad

    def stored_bytes(self):
        """Of every file in the home. They are read anew if an agent replaces one meanwhile."""
        while True:
            with suppress(FileNotFoundError):
                return b"".join(file.read_bytes() for file in self.home.path.rglob("*") if file.is_file())

    def processes(self):
        return {process["name"]: process for process in self.home.daemon()["processes"]}

    def kill(self, name, number=signal.SIGKILL, timeout=30):
        """Signal a process, and wait for its successor."""
        pid = until(lambda: self.processes()[name]["pid"])
        os.kill(pid, number)
        until(lambda: (now := self.processes()[name])["state"] == "running" and now["pid"] != pid, timeout)

    def kill_everything(self):
        supervisor = psutil.Process(self.pid)
        supervisor.suspend()
        for process in (*supervisor.children(), supervisor):
            process.kill()
        assert self.home.wait_until_stopped(20)
