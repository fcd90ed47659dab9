"""A small HTTP site on loopback, which a test scripts path by path."""

import tarfile
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from mimetypes import guess_type
from urllib.parse import unquote


@dataclass(frozen=True)
class Answer:
    body: bytes | str = b""
    status: int = 200
    headers: dict = field(default_factory=dict)


@dataclass(frozen=True)
class Request:
    path: str  # with its query
    headers: Message


def html(text="", *links, head=""):
    anchors = "".join(f'<a href="{link}">more</a>' for link in links)
    return f"<html><head><title>{text}</title>{head}</head><body><p>{text}</p>{anchors}</body></html>"


def redirect(location, status=301):
    return Answer(status=status, headers={"Location": location})


def sitemap(*urls, index=False):
    outer, inner = ("sitemapindex", "sitemap") if index else ("urlset", "url")
    entries = "".join(f"<{inner}><loc>{url}</loc></{inner}>" for url in urls)
    return f'<{outer} xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">{entries}</{outer}>'


class FakeSite:
    """`site[path]` is text, an `Answer`, a function of the `Request`, or a list of those to give in turn.

    Other paths get `site.otherwise`. None in place of an answer closes the connection.
    """

    def __init__(self, tls=None):
        self.routes = {}
        self.requests = []
        self.otherwise = Answer(status=404)
        self._closing = threading.Event()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.site = self
        self.port = self._server.server_port
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}"
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def __setitem__(self, path, answer):
        self.routes[path] = answer

    def __delitem__(self, path):
        del self.routes[path]

    def hits(self, path):
        return sum(request.path == path for request in self.requests)

    def serve_files(self, files):
        """Answer other paths from `files`, whose names have no leading slash."""

        def look_up(request):
            name = unquote(request.path[1:]) or "index.html"
            kind = guess_type(name)[0] or "application/octet-stream"
            return (
                Answer(files[name], headers={"Content-Type": kind}) if name in files else Answer(status=404)
            )

        self.otherwise = look_up

    def hang(self, _request):
        """A route that never answers."""
        self._closing.wait()

    def answer(self, request):
        self.requests.append(request)
        answer = self.routes.get(request.path, self.otherwise)
        if isinstance(answer, list):
            answer = answer.pop(0) if len(answer) > 1 else answer[0]
        if callable(answer):
            answer = answer(request)
        return Answer(answer) if isinstance(answer, str | bytes) else answer

    def close(self):
        self._closing.set()
        self._server.shutdown()
        self._server.server_close()


class _Server(ThreadingHTTPServer):
    request_queue_size = 64


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        answer = self.server.site.answer(Request(self.path, self.headers))
        if answer is None:
            return
        body = answer.body.encode() if isinstance(answer.body, str) else answer.body
        headers = {"Content-Type": "text/html; charset=utf-8", "Content-Length": len(body)} | answer.headers
        with suppress(ConnectionError):
            self.send_response(answer.status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextmanager
def served(folder, only=None):
    """With `only`, robots.txt and the sitemap keep the crawler to the pages with those paths."""
    with tarfile.open(folder / "site.tar.xz") as archive, FakeSite() as site:
        files = {m.name.removeprefix("site/"): archive.extractfile(m).read() for m in archive if m.isfile()}
        if only:
            lines = files["sitemap.xml"].decode().splitlines()
            kept = (
                line for line in lines if "<loc>" not in line or line.split("8765")[1].split("<")[0] in only
            )
            files["sitemap.xml"] = "\n".join(kept).encode()
            allowed = "".join(f"Allow: {path}\n" for path in only)
            files["robots.txt"] = f"User-agent: *\n{allowed}Disallow: /wiki/\n".encode()
        for name in {"robots.txt", "sitemap.xml"} & files.keys():
            files[name] = files[name].replace(b"http://127.0.0.1:8765", site.url.encode())
        site.serve_files(files)
        yield site
