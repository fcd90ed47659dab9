"""One tab of headless Firefox, driven over WebDriver BiDi. Playwright needs commands that Debian's lacks."""

import asyncio
import json
import subprocess
from contextlib import contextmanager

import aiohttp

from tests.support import until
from tests.support.site import FakeSite


class Tab:
    def __init__(self, run, socket):
        self._run, self._socket = run, socket
        self.send("session.new", capabilities={})
        self.context = self.send("browsingContext.create", type="tab")["context"]

    def send(self, method, **params):
        self._run(self._socket.send_json({"id": 1, "method": method, "params": params}))
        answer = self._run(self._socket.receive_json(timeout=60))
        assert answer["type"] == "success", answer
        return answer["result"]

    def goto(self, url):
        self.send("browsingContext.navigate", context=self.context, url=url, wait="complete")

    def set_viewport_size(self, size):
        self.send("browsingContext.setViewport", context=self.context, viewport=size)

    def evaluate(self, script):
        expression = f"(async () => JSON.stringify(await eval({json.dumps(script)}) ?? null))()"
        target = {"context": self.context}
        answer = self.send("script.evaluate", expression=expression, target=target, awaitPromise=True)
        assert answer["type"] == "success", answer
        return json.loads(answer["result"]["value"])


@contextmanager
def firefox_tab(program, profile):
    # Firefox's own requests, for updates and the like, end at a proxy that refuses them.
    with FakeSite() as proxy, asyncio.Runner() as runner:
        preferences = {"type": 1, "failover_direct": False, "allow_bypass": False}
        for scheme in ("http", "ssl"):
            preferences |= {scheme: "127.0.0.1", f"{scheme}_port": proxy.port}
        (profile / "user.js").write_text(
            "".join(
                f'user_pref("network.proxy.{name}", {json.dumps(value)});\n'
                for name, value in preferences.items()
            )
        )
        words = [program, "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port", "0"]
        process = subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)

        async def connect(port):
            session = aiohttp.ClientSession()
            return session, await session.ws_connect(f"ws://127.0.0.1:{port}/session")

        try:
            announcement = profile / "WebDriverBiDiServer.json"
            facts = until(lambda: announcement.exists() and announcement.read_text(), timeout=90)
            session, socket = runner.run(connect(json.loads(facts)["ws_port"]))
            try:
                yield Tab(runner.run, socket)
            finally:
                runner.run(session.close())
        finally:
            process.terminate()
            process.wait()
