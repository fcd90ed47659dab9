"""The demo: the real daemon, with one more process that serves the magazine and plays its readers."""

import asyncio
import json
import random
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

from agents.runtime.supervisor import Role
from agents.runtime.vitals import Vitals
from console.admin.server import serve
from console.cli.client import AdminClient
from console.daemon import settings_file
from console.daemon.home import Home
from console.daemon.roster import AGENTS
from console.daemon.start import Daemon, Options, bind, url_of
from console.demo import campaigns, formats, panel, site, visitors
from core.common.errors import UserError
from core.common.urls import parse_url

_MARK = "this-is-the-demo"
_SITE_PORT = 8082
# Whatever the environment says: simulated clicks must never reach a real database.
_ALONE: dict[str, Any] = {"database": "sqlite", "broker": "local", "agents": ",".join(AGENTS)}


def _own_home(wanted: Home) -> Home:
    """Simulated clicks must never land among real ones."""
    is_real = (wanted.has_data or wanted.settings_file.exists()) and not (wanted.path / _MARK).exists()
    home = _own_home(Home(wanted.path.with_name(f"{wanted.path.name}-demo"))) if is_real else wanted
    home.create()
    (home.path / _MARK).touch()
    return home


class Demo:
    def __init__(self, home: Home, options: Options) -> None:
        self._daemon = Daemon(_own_home(home), replace(options, **_ALONE))
        earlier = next(map(parse_url, self._daemon.settings.sites), None)  # the pages keep their URLs
        try:
            self._listener = bind("127.0.0.1", (earlier and earlier.port) or _SITE_PORT, "")
        except UserError:
            self._listener = bind("127.0.0.1", 0, "")
        self._site_url = url_of(self._listener)

    def run(self, announce: Callable[[dict[str, Any]], None]) -> None:
        settings_file.save_sites(self._daemon.home.settings_file, [self._site_url])  # its port may be new
        self._daemon.run([], announce, [Role("demo", self._main, self._listener)])

    def _main(self, vitals: Vitals) -> int:
        asyncio.run(self._play(vitals))
        return 0

    async def _play(self, vitals: Vitals) -> None:
        api = await asyncio.to_thread(AdminClient.local, self._daemon.home)
        today = datetime.now(ZoneInfo(self._daemon.settings.billing.timezone)).date()
        image = await asyncio.to_thread(api.post, "media", name="banner.png", data=formats.banner())
        bundle = await asyncio.to_thread(api.post, "media", name="moon.zip", data=formats.bundle())
        written = campaigns.rules(self._site_url, today, image=image["name"], bundle=bundle["name"])
        rules = json.dumps(written).encode()
        await asyncio.to_thread(api.post, "rules/apply", name="demo.json", data=rules)

        learned = asyncio.Event()

        async def read() -> None:
            for operation in ("crawl", "mine"):
                await asyncio.to_thread(api.post, operation)
            learned.set()
            survey = panel.files(self._site_url, random.Random(0))
            await asyncio.to_thread(api.post, "audience/import", simulated=True, **survey)
            await visitors.simulate(self._daemon.local_url, self._site_url, random.Random())

        async with asyncio.TaskGroup() as tasks:
            readers = tasks.create_task(read())
            await serve(site.application(self._daemon.server.public_url), self._listener, vitals, learned)
            readers.cancel()
