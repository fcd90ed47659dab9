"""The interactive shell: the same commands, with completion, history and the agents' state in view."""

import shlex
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import suppress

import click
from prompt_toolkit import PromptSession
from prompt_toolkit.completion import CompleteEvent, Completer, Completion, PathCompleter
from prompt_toolkit.document import Document
from prompt_toolkit.formatted_text import StyleAndTextTuples
from prompt_toolkit.history import FileHistory, History, InMemoryHistory
from prompt_toolkit.styles import Style

from console.cli.commands.base import Answer, Invocation
from console.cli.output import harmless, say
from core.common.errors import UserError

_OUTSIDE_ONLY = ("console", "demo", "restore", "run")
_SHORTHANDS = ("pause", "resume", "restart")  # for `agent pause` and so on
_OWN_WORDS = ("help", "exit", *_SHORTHANDS)
_COLOURS = {"running": "ansigreen", "paused": "ansiyellow"}


class _Watcher:
    """Polls in the background, so that typing never waits for the daemon."""

    def __init__(self, invocation: Invocation) -> None:
        self._invocation = invocation
        self.agents: list[Answer] = invocation.api.get("status")["agents"]
        self.closed = threading.Event()

    def poll(self) -> None:
        while not self.closed.wait(1):
            try:
                self.agents = self._invocation.api.get("status")["agents"]
            except UserError:
                self.agents = []

    def toolbar(self) -> StyleAndTextTuples:
        parts: StyleAndTextTuples = []
        for agent in self.agents:
            colour = "ansired" if agent["trouble"] else _COLOURS.get(agent["state"], "ansired")
            note = (
                f" {agent['state']}"
                if agent["state"] != "running"
                else f" {agent['backlog']:,}" * bool(agent["backlog"])
            )
            parts += [(colour, " ◉ " if agent["busy"] else " ● "), ("", f"{agent['name']}{note} ")]
        return parts or [("ansired", " The daemon is not answering.")]

    def campaigns(self) -> list[str]:
        with suppress(UserError):
            return [harmless(campaign["id"]) for campaign in self._invocation.api.get("rules")["campaigns"]]
        return []


class _Completer(Completer):
    def __init__(self, root: click.Group, watcher: _Watcher) -> None:
        self._root, self._watcher = root, watcher

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterable[Completion]:
        *words, start = document.text_before_cursor.split(" ")
        command: click.Command = self._root
        for word in _expanded([word for word in words if word]):
            if isinstance(command, click.Group):
                command = command.commands.get(word, command)
        arguments = {parameter.name for parameter in command.params if isinstance(parameter, click.Argument)}
        if start.startswith("-"):
            options = [name for parameter in command.params for name in parameter.opts]
        elif isinstance(command, click.Group):
            own = _OWN_WORDS if command is self._root else ()
            options = [name for name in (*command.commands, *own) if name not in _OUTSIDE_ONLY]
        elif arguments & {"file", "paths"}:
            return PathCompleter(expanduser=True).get_completions(Document(start), complete_event)
        elif "agent" in arguments:
            options = [agent["name"] for agent in self._watcher.agents]
        else:
            options = self._watcher.campaigns() if "campaign" in arguments else []
        return [
            Completion(word, -len(start))
            for word in sorted(options)
            if word.lower().startswith(start.lower())
        ]


class _DiscreetHistory(FileHistory):
    def store_string(self, string: str) -> None:
        if "visitor" not in string and "--token" not in string:  # no visitor's id is ever stored
            super().store_string(string)


def _expanded(words: list[str]) -> list[str]:
    match words:
        case ["help" | "?", *topic]:
            return [*_expanded(topic), "--help"]
        case [first, *_] if first in _SHORTHANDS:
            return ["agent", *words]
    return words


def _typed_lines(root: click.Group, invocation: Invocation, watcher: _Watcher) -> Iterator[str]:
    history: History = InMemoryHistory()
    if not invocation.server:
        history = _DiscreetHistory(invocation.home.path / "console-history")
    session: PromptSession[str] = PromptSession(
        "smarttarget> ",
        history=history,
        completer=_Completer(root, watcher),
        complete_while_typing=False,
        bottom_toolbar=watcher.toolbar,
        refresh_interval=1,
        style=Style.from_dict({"bottom-toolbar": "noreverse"}),
    )
    threading.Thread(target=watcher.poll, daemon=True).start()
    say("Tab completes. Try status, watch, inspect M, pause W1 or help. Leave with exit.", "dim")
    while True:
        try:
            yield session.prompt()
        except KeyboardInterrupt:
            continue
        except EOFError:
            return


def interact(root: click.Group, invocation: Invocation) -> None:
    watcher = _Watcher(invocation)
    for line in _typed_lines(root, invocation, watcher) if sys.stdin.isatty() else sys.stdin:
        try:
            words = _expanded(shlex.split(line))
        except ValueError as error:
            click.ClickException(f"{error}.").show()
            continue
        if words[:1] in (["exit"], ["quit"]):
            break
        try:
            if words and words[0] in _OUTSIDE_ONLY:
                raise click.ClickException(f"Run `{words[0]}` outside the console.")
            if words:
                root.main(words, prog_name="smarttarget", standalone_mode=False, obj=invocation)
        except click.ClickException as error:
            error.show()
        except click.Abort:
            say("Stopped waiting. The agents carry on.")
    watcher.closed.set()
