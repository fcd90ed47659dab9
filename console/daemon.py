"""Starting the daemon: everything that can be refused happens first, in the operator's terminal."""

import errno
import logging
import os
import socket
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import msgspec
from msgspec.structs import replace

from agents.monitor import Monitor
from agents.runtime.host import run_agent, run_broker
from agents.runtime.supervisor import ProcessState, Role, Supervisor
from console import settings_file
from console.admin.access import login_link, owners_token
from console.admin.origins import checked_admin_url
from console.admin.server import run_admin
from console.home import Home
from console.roster import AGENTS
from core.errors import Refusal
from core.network import is_bot
from storage.database import Database
from storage.migrate import migrate


def bind(host: str, port: int, option: str) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise Refusal(
                f"Port {port} is already in use. Stop what uses it, or choose another with {option}."
            ) from None
        raise Refusal(
            f"Can't listen on {host} port {port}: {error.strerror}. Check --host and {option}."
        ) from None


def url_of(listener: socket.socket) -> str:
    """How this machine reaches a listening socket."""
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


@dataclass(frozen=True)
class Options:
    host: str | None = None
    port: int | None = None
    admin_port: int | None = None
    detach: bool = False


class Daemon:
    def __init__(self, home: Home, options: Options) -> None:
        os.umask(0o077)
        home.create()
        self.home, self._detach = home, options.detach
        self._own_lock, self._shared_lock = home.claim()
        self.settings = settings_file.load(home.settings_file)
        given = {name: getattr(options, name) for name in ("host", "port", "admin_port")}
        server = replace(self.settings.server, **{name: v for name, v in given.items() if v is not None})
        self._public = bind(server.host, server.port, "--port")
        self._admin = bind(server.admin_host, server.admin_port, "--admin-port")
        self.local_url = url_of(self._public)
        self.server = replace(
            server,
            public_url=server.public_url.rstrip("/") or self.local_url,
            admin_url=checked_admin_url(server.admin_url) if server.admin_url else url_of(self._admin),
        )

    def run(
        self, sites: Sequence[str], announce: Callable[[dict[str, Any]], None], extra: Sequence[Role] = ()
    ) -> None:
        """Call `announce` once all is running, and return when the daemon stops or, if detached, at once."""
        home = self.home
        settings = replace(settings_file.load(home.settings_file, sites), server=self.server)
        database = Database(home.path)
        migrate(database)
        with database.write() as connection:  # not among the facts, which `status` shows to any reader
            login = {"login_url": login_link(connection, owners_token(home), self.server.admin_url)}
        database.close()
        is_bot("")  # compiles the patterns once, for all children
        facts = {
            "home": str(home.path),
            "sites": list(settings.sites),
            "public_url": self.server.public_url,
            "admin_url": url_of(self._admin),
        }
        roles = [
            Role("broker", run_broker),
            Role("admin", partial(run_admin, home, settings, self._admin), self._admin),
        ]
        for kind in AGENTS.values():
            listener = self._public if kind is Monitor else None
            roles.append(Role(kind.name, partial(run_agent, kind, settings, home.path, listener), listener))
        if not self._detach:
            self._supervise([*roles, *extra], facts, lambda: announce(facts | login | {"pid": os.getpid()}))
            return
        waiting, signalling = os.pipe()
        if pid := os.fork():
            os.close(signalling)
            if not os.read(waiting, 1):
                raise Refusal(f"The daemon could not start. {home.log_file} gives the cause.")
            announce(facts | login | {"pid": pid})
            return
        self._leave_terminal()
        self._supervise([*roles, *extra], facts, partial(_tell_parent, signalling))

    def _leave_terminal(self) -> None:
        os.setsid()
        with self.home.log_file.open("a") as log, open(os.devnull) as nothing:  # noqa: PTH123
            for source, stream in ((nothing, 0), (log, 1), (log, 2)):
                os.dup2(source.fileno(), stream)

    def _supervise(self, roles: Sequence[Role], facts: dict[str, Any], on_ready: Callable[[], None]) -> None:
        os.chdir(self.home.path)
        _configure_logging()
        ready = False

        def on_change(states: list[ProcessState]) -> None:
            nonlocal ready
            with suppress(OSError):  # a full disk must not stop supervision
                self.home.describe_daemon(
                    facts | {"pid": os.getpid(), "processes": msgspec.to_builtins(states)}
                )
            if not ready and all(state.state == "running" for state in states):
                ready = True
                on_ready()

        Supervisor(roles, private=[self._own_lock]).run(on_change)


def _tell_parent(pipe: int) -> None:
    with suppress(BrokenPipeError):  # the operator stopped waiting
        os.write(pipe, b"1")


def _without_addresses(record: logging.LogRecord) -> bool:
    """aiohttp names the client, and quotes a malformed request. Keep only our own faults, without either."""
    record.msg, record.args = "A request failed", ()
    error = record.exc_info[1] if record.exc_info else None
    return (
        error is not None
        and not isinstance(error, ConnectionError)
        and "aiohttp" not in type(error).__module__
    )


def _configure_logging() -> None:
    logging.basicConfig(level=logging.WARNING, stream=sys.stderr, format="%(asctime)s %(name)s: %(message)s")
    logging.getLogger("aiohttp.server").addFilter(_without_addresses)
