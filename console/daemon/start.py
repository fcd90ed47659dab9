"""Starting the daemon: everything that can be refused happens first, in the operator's terminal."""

import dataclasses
import errno
import logging
import os
import socket
import sys
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from functools import partial
from typing import Any

import msgspec
from msgspec.structs import replace

from agents.monitor import Monitor
from agents.runtime.host import Wiring, run_agent, run_broker
from agents.runtime.supervisor import Role, Supervisor, name_process
from console.admin.access import login_link, owners_token
from console.admin.origins import checked_admin_url
from console.admin.server import run_admin
from console.daemon import node, settings_file
from console.daemon.home import Home
from console.daemon.roster import AGENTS, agent_named
from core.common.connection_urls import without_secrets
from core.common.errors import UserError
from core.common.network import is_bot
from core.common.settings import site_settings
from storage.admin import site_settings as stored_settings
from storage.admin.nodes import Process
from storage.db.engines import open_database
from storage.db.migrate import migrate
from storage.models import pretrained


def bind(host: str, port: int, option: str) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise UserError(
                f"Port {port} is already in use. Stop what uses it, or choose another with {option}."
            ) from None
        raise UserError(
            f"Can't listen on {host} port {port}: {error.strerror}. Check --host and {option}."
        ) from None


def url_of(listener: socket.socket) -> str:
    """How this machine reaches a listening socket."""
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


@dataclasses.dataclass(frozen=True)
class Options:
    host: str | None = None
    port: int | None = None
    admin_port: int | None = None
    detach: bool = False
    database: str | None = None
    broker: str | None = None
    agents: str | None = None
    workers: int | None = None


class Daemon:
    def __init__(self, home: Home, options: Options) -> None:
        os.umask(0o077)
        home.create()
        self.home, self._detach = home, options.detach
        self._own_lock, self._shared_lock = home.claim()
        self.settings = settings_file.load(home.settings_file)
        self._cluster = node.cluster_settings(home, self.settings.cluster, vars(options))
        self._agents = {agent_named(name) for name in self._cluster.agents or AGENTS}
        given = {name: getattr(options, name) for name in ("host", "port", "admin_port")}
        server = replace(self.settings.server, **{name: v for name, v in given.items() if v is not None})
        self._public = bind(server.host, server.port, "--port") if Monitor in self._agents else None
        self._admin = bind(server.admin_host, server.admin_port, "--admin-port")
        self.local_url = url_of(self._public) if self._public else f"http://127.0.0.1:{server.port}"
        self.server = replace(
            server, admin_url=checked_admin_url(server.admin_url) if server.admin_url else url_of(self._admin)
        )

    def _roles(self, wiring: Wiring) -> list[Role]:
        roles = [] if self._cluster.broker else [Role("broker", run_broker)]
        roles.append(Role("admin", partial(run_admin, self.home, wiring, self._admin), self._admin))
        for kind in filter(self._agents.__contains__, AGENTS.values()):
            listener, count = (self._public, self._cluster.workers) if kind is Monitor else (None, 1)
            for name in (kind.name, *(f"{kind.name}.{number}" for number in range(2, count + 1))):
                roles.append(Role(name, partial(run_agent, kind, name, wiring, listener), listener))
        return roles

    def _known_sites(self) -> Sequence[str]:
        """The file's if they were edited since the last start. Otherwise other nodes may know better."""
        written, last = self.settings.sites, self.home.memory().get("stated", {}).get("sites", ())
        if not self._cluster.database or written != tuple(last):
            return written
        with closing(open_database(self.home.path, self._cluster.database)) as database:
            migrate(database)
            with database.read() as connection:
                shared = stored_settings.load(connection)
        return written if shared is None else tuple(shared.get("sites", ()))

    def _add_sites(self, sites: Sequence[str]) -> None:
        if settings_file.with_sites(self.settings.sites, sites) == self.settings.sites:
            return
        file, known = self.home.settings_file, self._known_sites()
        settings_file.save_sites(file, together := settings_file.with_sites(known, sites))
        if known and len(together) > len(known):
            print(
                f"The sites are {', '.join(together)}. To drop one, delete it from {file}.", file=sys.stderr
            )

    def run(
        self, sites: Sequence[str], announce: Callable[[dict[str, Any]], None], extra: Sequence[Role] = ()
    ) -> None:
        """Call `announce` once all is running, and return when the daemon stops or, if detached, at once."""
        home, cluster = self.home, self._cluster
        if sites:
            self._add_sites(sites)
        own = replace(settings_file.load(home.settings_file), server=self.server, cluster=cluster)
        wiring = node.join(home, own, partial(print, file=sys.stderr))
        agreed = wiring.settings
        self.server = replace(
            agreed.server, public_url=agreed.server.public_url.rstrip("/") or self.local_url
        )
        wiring = dataclasses.replace(wiring, settings=replace(agreed, server=self.server))
        with closing(wiring.open_database()) as database, database.write() as connection:
            # Not among the facts, which `status` shows to any reader.
            login = {"login_url": login_link(connection, owners_token(home), self.server.admin_url)}
        is_bot("")  # compiles the patterns once, for all children
        pretrained.embedder(agreed.content)  # which they share too
        facts = {
            "home": str(home.path),
            "sites": list(agreed.sites),
            "public_url": self.server.public_url,
            "local_url": self.local_url if self._public else None,
            "admin_url": url_of(self._admin),
            "node": cluster.node or f"{socket.gethostname()}:{self._admin.getsockname()[1]}",
            "database": without_secrets(cluster.database),
            "broker": without_secrets(cluster.broker),
            "settings": site_settings.fingerprint(site_settings.stated(agreed)),
        }
        roles = self._roles(wiring)
        if not self._detach:
            self._supervise([*roles, *extra], facts, lambda: announce(facts | login | {"pid": os.getpid()}))
            return
        waiting, signalling = os.pipe()
        if pid := os.fork():
            os.close(signalling)
            if not os.read(waiting, 1):
                raise UserError(f"The daemon could not start. {home.log_file} gives the cause.")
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
        name_process("supervisor")  # the command line may hold passwords
        _configure_logging()
        ready = False

        described: dict[str, Any] = {}

        def observe(states: list[Process], crashes: dict[str, int]) -> None:
            nonlocal ready, described
            now = {"pid": os.getpid(), "processes": msgspec.to_builtins(states), "crashes": crashes}
            if now != described:
                with suppress(UserError):  # a full disk must not stop supervision. The next round tries again
                    self.home.describe_daemon(facts | now)
                    described = now
            if not ready and all(state.is_up for state in states):
                ready = True
                on_ready()

        Supervisor(roles, private=[self._own_lock]).run(observe)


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
