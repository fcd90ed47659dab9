"""Headless Chromium as a reader's browser. A test module imports the `chromium` and `browser` fixtures."""

import shutil
from urllib.parse import urlsplit

import pytest

from tests.support import BROWSER

DESKTOP = {"width": 1280, "height": 800}
PHONE = {"width": 390, "height": 844}
LOOPBACK = ("127.0.0.1", "localhost")
FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--no-proxy-server",
    # These save CPU: no emulated GPU, and no new process for each page. Origins stay apart all the same.
    "--disable-gpu",
    "--disable-software-rasterizer",
    "--disable-site-isolation-trials",
    "--renderer-process-limit=1",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
]


class Browser:
    """Opens pages, and collects what goes wrong in them in `errors`."""

    def __init__(self, chromium):
        self._chromium, self._shared, self.errors = chromium, None, []

    def shared_page(self, script=""):
        """One tab for a module's tests, since a new one is dear. `script` runs first in each of its pages."""
        if not self._shared:
            self._shared = self.page()
            self._shared.add_init_script(script)
        return self._shared

    def page(self, **options):
        """A tab in a profile of its own. The options are those of Playwright's `new_context`."""
        # Chromium's own headless user agent counts as a bot's.
        context = self._chromium.new_context(**{"user_agent": BROWSER, "viewport": DESKTOP} | options)
        context.set_default_timeout(20_000)
        context.on("console", self._logged)
        context.on("weberror", lambda failure: self.errors.append(f"uncaught: {failure.error}"))
        context.on("request", self._requested)
        return context.new_page()

    def expect_errors(self, *fragments):
        """Excuse the errors so far that a test provoked, such as the console's line for a 409."""
        for fragment in fragments:
            assert any(fragment in error for error in self.errors), (fragment, self.errors)
        self.errors[:] = [error for error in self.errors if not any(part in error for part in fragments)]

    def tidy(self):
        """Close all but the shared tab, and hand over the errors."""
        for context in self._chromium.contexts:
            for page in context.pages:
                if page is not self._shared:
                    page.close()
            if not context.pages:
                context.close()
        if self._shared:
            self._shared.unroute_all()
            self._shared.goto("about:blank")
            self._shared.set_viewport_size(DESKTOP)
        errors, self.errors = self.errors, []
        return errors

    def _logged(self, message):
        source = message.location.get("url", "")
        if message.type == "error" and not source.endswith("/favicon.ico"):
            self.errors.append(f"{message.text} ({source})")

    def _requested(self, request):
        parts = urlsplit(request.url)
        if parts.scheme in ("http", "https") and parts.hostname not in LOOPBACK:
            self.errors.append(f"asked another host for {request.url}")


@pytest.fixture(scope="module")
def chromium():
    """Module-scoped, because Playwright holds this thread's event loop, which other tests need."""
    playwright = pytest.importorskip("playwright.sync_api", reason="Playwright is not installed")
    program = shutil.which("chromium") or pytest.skip("There is no `chromium` on PATH")
    with playwright.sync_playwright() as driver:
        launched = driver.chromium.launch(executable_path=program, args=FLAGS)
        yield Browser(launched)
        launched.close()


@pytest.fixture
def browser(chromium):
    """Fails the test if a page logged an error, threw one, or asked another host for anything."""
    yield chromium
    errors = chromium.tidy()
    assert errors == []
