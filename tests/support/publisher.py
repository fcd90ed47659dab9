"""A publisher's pages with the tag on them, on another origin than the ad server, and a reader of them."""

import struct
import zlib
from base64 import b64encode

from tests.support import until
from tests.support.site import Answer

SLOT = '<div id="side" data-smarttarget="side" style="min-height:250px"></div>'
LOW_SLOT = '<p style="height:3000px"></p><div id="low" data-smarttarget="low" style="min-height:120px"></div>'

# Styles of a slot's parent.
SHRINKING = [
    "display:flex;justify-content:center",
    "display:flex;flex-direction:column;align-items:center",
    "display:grid;place-items:center",
    "float:right",
    "display:inline-block",
]
HIDING = [
    "opacity:0",
    "visibility:hidden",
    "max-height:0;overflow:hidden",
    "max-height:0;overflow:hidden;display:flex;justify-content:center",
    "width:0;overflow:hidden;display:grid;grid-template-columns:300px",
    "position:fixed;top:0;left:0;width:300px;translate:-100%",
    "position:fixed;top:0;left:100%;width:300px",
    "position:fixed;top:100%;width:300px",
    "position:absolute;top:-260px;width:300px",
    "clip-path:inset(50%)",
    "content-visibility:hidden",
    "transform:scaleY(0)",
    "scale:0",
    "filter:opacity(0)",
]

SPIES = """
window.touched = [];
for (const [owner, name] of [
  [window, "localStorage"], [window, "sessionStorage"], [window, "indexedDB"], [Document.prototype, "cookie"]
]) {
  const { get, set } = Object.getOwnPropertyDescriptor(owner, name);
  Object.defineProperty(owner, name, {
    get() { touched.push(name); return get.call(this); },
    set(value) { touched.push(name); set.call(this, value); },
  });
}
window.shifts = [];
new PerformanceObserver((list) => shifts.push(...list.getEntries().map((shift) => shift.value)))
  .observe({ type: "layout-shift", buffered: true });
"""


def slots_in(styles, slot=SLOT):
    """A page with one slot in a parent of each style. They overlap, so that all are in the window."""
    parents = (
        f'<section style="{style}">{slot.replace("side", f"s{n}")}</section>'
        for n, style in enumerate(styles)
    )
    return "".join(f'<div style="height:20px">{parent}</div>' for parent in parents)


def article(number, attributes=""):
    slot = '<div data-smarttarget="body" style="min-height:250px"></div>'
    content = f'{slot}<p style="height:200px"></p>{slot}<p style="height:900px"></p>'
    return f'<article id="a{number}" {attributes}>{content}</article>'


def png(width, height):
    def chunk(data):
        return struct.pack(">I", len(data) - 4) + data + struct.pack(">I", zlib.crc32(data))

    header = struct.pack(">IIBBBBB", width, height, 8, 0, 0, 0, 0)
    pixels = zlib.compress((b"\0" + b"\x80" * width) * height)
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR" + header) + chunk(b"IDAT" + pixels) + chunk(b"IEND")


def upload(daemon, width, height):
    return daemon.api.post("images", name="ad.png", data=b64encode(png(width, height)).decode())["image"]


def creative(daemon, kind, width=300, height=250):
    """The fields of a text, image or HTML ad."""
    if kind == "image":
        return {"image": upload(daemon, width, height)}
    return {"html": "<p>Hello", "size": f"{width}x{height}"} if kind == "html" else {}


def views(daemon, visitor):
    return daemon.api.post("visitor/export", visitor=visitor)["page_views"]


def queue(*commands):
    """A script that sends commands, each written as JavaScript, ahead of the tag."""
    pushes = "".join(f"(window.smarttarget ||= []).push([{command}]);" for command in commands)
    return f"<script>{pushes}</script>"


class Reader:
    """One tab, and what it has sent to the ad server."""

    def __init__(self, page, site, daemon):
        self.page, self.site, self.daemon = page, site, daemon
        self._answered = []

    def __enter__(self):
        self.page.on("response", self._note)
        return self

    def __exit__(self, *_):
        self.page.remove_listener("response", self._note)
        self.page.evaluate("() => { try { localStorage.clear(); sessionStorage.clear() } catch {} }")

    def _note(self, response):
        self._answered.append(response)

    def open(self, body=SLOT, head="", tag="", path="/story", headers=None):
        """Returns once the page's first call has been answered."""
        earlier = len(self.calls())
        self.visit(body, head, tag, path, headers)
        return self.call(earlier)

    def visit(self, body=SLOT, head="", tag="", path="/story", headers=None):
        script = f'<script async src="{self.daemon.url}/tag.js" {tag}></script>'
        html = f"<!doctype html><title>A story</title>{head}{script}<body>{body}"
        self.site[path] = Answer(html, headers=headers or {})
        self.page.goto(self.site.url + path)

    def responses(self, fragment):
        self.page.evaluate("0")  # Playwright delivers events only during its own calls
        return [response for response in self._answered if fragment in response.url]

    def counted(self, viewable=False):
        """The links of impressions, or of viewable ones, that the server has answered for."""
        links = (
            link
            for each in self.responses("/v1/impressions")
            for link in each.request.post_data_json["links"]
        )
        return [link for link in links if link.endswith("/viewable") == viewable]

    def calls(self):
        return [response.request.post_data_json for response in self.responses("/v1/decide")]

    def call(self, number):
        return until(lambda: self.calls()[number:])[0]

    def tell(self, *command):
        self.page.evaluate("command => void smarttarget.push(command)", list(command))

    def settle(self):
        """Let observers report on the page as it now is."""
        self.page.evaluate("async () => { for (const _ of '123') await new Promise(requestAnimationFrame) }")

    def pause(self, milliseconds=500):
        """Time in which the tag would do what it must not. It looks at hidden slots every 200 ms."""
        self.page.wait_for_timeout(milliseconds)
        self.settle()

    def box(self, selector):
        return self.page.locator(selector).evaluate("node => node.getBoundingClientRect().toJSON()")

    def storage(self):
        return self.page.evaluate("({...localStorage, ...sessionStorage})")
