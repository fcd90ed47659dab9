"""What all commands share: finding the daemon, `--json`, and waiting with a progress line."""

import json
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from dataclasses import dataclass, replace
from functools import wraps
from pathlib import Path
from typing import Any, TypeVar

import click

from console.cli import output
from console.cli.client import AdminClient
from console.daemon import home
from console.daemon.home import Home
from core.common.errors import UserError

F = TypeVar("F", bound=Callable[..., Any])

Answer = dict[str, Any]


@dataclass(frozen=True)
class Invocation:
    home_path: Path | None = None
    server: str | None = None
    token: str | None = None
    as_json: bool = False

    @property
    def home(self) -> Home:
        """A newcomer finds the demo without naming it, while it runs or there is nothing else."""
        if self.home_path:
            return Home.at(self.home_path)
        real, demo = Home.at(home.DEFAULT), Home.at(home.DEFAULT_DEMO)
        wants_demo = not real.is_running() and (demo.is_running() or (demo.has_data and not real.has_data))
        return demo if wants_demo else real

    @property
    def api(self) -> AdminClient:
        if not self.server:
            return AdminClient.local(self.home)
        if not (self.token and self.token.isascii() and self.token.isprintable()):
            raise UserError(
                "--server needs --token or SMARTTARGET_TOKEN: its admin-token, or one from `token create`."
            )
        return AdminClient(self.server, self.token)

    def show(self, answer: Answer, for_people: Callable[[Answer], None]) -> None:
        if self.as_json:
            print(json.dumps(answer), flush=True)
        else:
            for_people(answer)

    def wait_for(self, operation: str, doing: str) -> Answer:
        """Run a long operation, showing the agents' backlogs meanwhile."""
        api, result = self.api, Future[Answer]()

        def run() -> None:
            try:
                result.set_result(api.post(operation))
            except Exception as error:
                result.set_exception(error)

        threading.Thread(target=run, daemon=True).start()  # a daemon, so that Ctrl-C needn't wait for it
        with output.progress() as update:
            while not wait([result], timeout=1).done:
                agents = api.get("status")["agents"]
                busy = (
                    f"{a['name']} ({a['backlog']:,} waiting)" for a in agents if a["busy"] or a["backlog"]
                )
                update(f"{doing}: {', '.join(busy) or 'nearly done'}")
        return result.result()


def shared_options(function: F) -> F:
    """They may stand before or after the command's name."""
    options = (
        click.option(
            "--home", "home_path", type=click.Path(file_okay=False, path_type=Path), help="The home folder."
        ),
        click.option("--server", metavar="URL", help="The admin address of a remote daemon."),
        click.option("--token", help="A token for it."),
        click.option("--json", "as_json", is_flag=True, default=None, help="Print one JSON object."),
    )
    for option in reversed(options):
        function = option(function)
    return function


def narrowed(context: click.Context, given: dict[str, Any]) -> Invocation:
    """Take the shared options out of `given`, over those of the enclosing command."""
    options = {name: given.pop(name) for name in ("home_path", "server", "token", "as_json")}
    context.obj = replace(context.obj, **{name: value for name, value in options.items() if value})
    invocation: Invocation = context.obj
    return invocation


def invoked(function: Callable[..., None]) -> Callable[..., None]:
    """Give a command the shared options, and an `Invocation` as its first argument."""

    @shared_options
    @wraps(function)
    def command(**given: Any) -> None:
        invocation = narrowed(click.get_current_context(), given)
        try:
            try:
                function(invocation, **given)
            except BrokenPipeError:
                raise
            except OSError as error:
                raise UserError(f"{error.filename or 'Failed'}: {error.strerror or error}.") from None
        except UserError as error:
            invocation.show({"error": str(error)}, lambda _: None)
            raise click.ClickException(output.harmless(str(error))) from None

    return command
