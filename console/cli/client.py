"""Calling the admin API. It imports little, so that commands start quickly."""

import base64
import http.client
import json
import time
from collections.abc import Callable
from typing import Any
from urllib.parse import urlencode, urlsplit

from console.daemon.home import Home
from core.common.errors import UserError

_RETRY_FOR_S = 20  # through a restart of the admin server; every operation is safe to repeat


def _as_text(value: object) -> str:
    return base64.b64encode(value).decode() if isinstance(value, bytes) else str(value)


def _with_query(path: str, given: dict[str, object]) -> str:
    query = {name: value for name, value in given.items() if value is not None}
    return f"{path}?{urlencode(query, errors='replace')}"


def _pass_on(response: http.client.HTTPResponse, write: Callable[[bytes], object]) -> None:
    """Part of it may be out already, so a failure is not one to try again."""
    while True:
        try:
            data = response.read(1 << 16)
        except (OSError, http.client.HTTPException):
            raise UserError("The download broke off, so the file is not whole. Run this again.") from None
        if not data:
            return
        try:
            write(data)
        except BrokenPipeError:
            raise SystemExit(1) from None  # as under `| head`
        except OSError as error:
            raise UserError(f"The file can't be written: {error.strerror}.") from None


class AdminClient:
    def __init__(self, url: str, token: str, home: Home | None = None) -> None:
        self._token, self._home = token, home
        try:
            self._url = urlsplit(url if "://" in url else f"http://{url}")
        except ValueError:
            raise UserError(f"{url!r} is not an address. Write it like http://127.0.0.1:8081") from None

    @classmethod
    def local(cls, home: Home) -> "AdminClient":
        deadline = time.monotonic() + _RETRY_FOR_S
        while home.is_running() and time.monotonic() < deadline:
            if daemon := home.daemon():
                return cls(daemon["admin_url"], home.admin_token(), home)
            time.sleep(0.05)
        raise _not_running(home)

    def get(self, operation: str, **given: object) -> dict[str, Any]:
        return self._call("GET", _with_query(operation, given), None)

    def download(self, file: str, write: Callable[[bytes], object], **given: object) -> dict[str, Any]:
        """Pass on a CSV file as it arrives, and return its headers."""
        return self._call("GET", _with_query(file, given), None, write=write)

    def post(self, operation: str, **given: object) -> dict[str, Any]:
        return self._call("POST", operation, json.dumps(given, default=_as_text).encode())

    def upload(self, operation: str, **given: object) -> dict[str, Any]:
        """As `post`, for bulk: MessagePack carries bytes as they are."""
        from msgspec import msgpack

        return self._call("POST", operation, msgpack.encode(given), "application/msgpack")

    def _call(
        self,
        method: str,
        path: str,
        body: bytes | None,
        kind: str = "application/json",
        write: Callable[[bytes], object] | None = None,
    ) -> dict[str, Any]:
        failing_since = None
        while True:
            try:
                return self._send(method, path, body, kind, write)
            except (OSError, http.client.HTTPException) as error:
                failing_since = failing_since or time.monotonic()
                if self._home and not self._home.is_running():
                    raise _not_running(self._home) from None
                if not self._home or time.monotonic() - failing_since > _RETRY_FOR_S:
                    raise UserError(
                        f"Can't reach {self._url.geturl()}: {error}. Is it the admin port?"
                    ) from None
                time.sleep(0.2)

    def _send(
        self, method: str, path: str, body: bytes | None, kind: str, write: Callable[[bytes], object] | None
    ) -> dict[str, Any]:
        url = self._url
        connection = (http.client.HTTPSConnection if url.scheme == "https" else http.client.HTTPConnection)(
            url.netloc
        )
        try:
            headers = {"Authorization": f"Bearer {self._token}", "Content-Type": kind}
            connection.request(method, f"{url.path.rstrip('/')}/api/{path}", body, headers)
            response = connection.getresponse()
            if write and response.getheader("Content-Type", "").startswith("text/csv"):
                _pass_on(response, write)
                return {name.lower(): value for name, value in response.getheaders()}
            if not response.getheader("Content-Type", "").startswith("application/json"):
                raise UserError(
                    f"{url.geturl()} answered {response.status} {response.reason}. Is it the admin port?"
                )
            answer: dict[str, Any] = json.load(response)
        finally:
            connection.close()
        if response.status != http.HTTPStatus.OK:
            raise UserError(answer.get("error", response.reason))
        return answer


def _not_running(home: Home) -> UserError:
    return UserError(
        f"Smart Targeting is not running in {home.path}. Start it with `smarttarget run`, or give --home."
    )
