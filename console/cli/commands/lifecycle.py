"""Commands that work on the home folder itself: run, demo, stop, backup and restore."""

import os
import signal
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import click

from console.cli.commands.base import Answer, F, Invocation, invoked
from console.cli.output import print_facts, say
from console.daemon import home
from console.daemon.home import Home
from core.common.connection_urls import without_secrets
from core.common.errors import UserError


def _daemon_options(function: F) -> F:
    port = click.IntRange(0, 65535)
    for option in (
        click.option("--detach", is_flag=True, help="Return once it is running in the background."),
        click.option("--admin-port", type=port, help="The admin API's port.  [default: 8081]"),
        click.option("--port", type=port, help="The ad server's port.  [default: 8080]"),
        click.option("--host", help="Where the ad server listens.  [default: 127.0.0.1]"),
    ):
        function = option(function)
    return function


_database_option = click.option(
    "--database", metavar="URL", help="sqlite, or postgresql://…  [default: the home's last, or sqlite]"
)


def _local(invocation: Invocation, command: str) -> None:
    if invocation.server:
        raise UserError(f"`{command}` works on a home folder. Run it on that machine, without --server.")


def _greeter(
    invocation: Invocation, detach: bool, steps: Callable[[Answer], list[str]]
) -> Callable[[Answer], None]:
    def greet(facts: Answer) -> None:
        say("Smart Targeting is running.\n", "bold green")
        sites = facts["sites"] or "none yet"
        print_facts(
            {
                "Sites": sites,
                "Ad server": facts["public_url"],
                "Admin API": facts["admin_url"],
                "Home": facts["home"],
                **{name.title(): facts[name] for name in ("database", "broker") if facts[name]},
            }
        )
        say("\nOpen the dashboard. The link works once; `smarttarget login` prints another.", "bold")
        say(f"  {facts['login_url']}")
        say("\nNext:", "bold")
        for step in steps(facts):
            say(f"  {step}")
        say(f"\nStop it with {'`smarttarget stop`' if detach else 'Ctrl-C'}.")
        named = os.environ.get("SMARTTARGET_HOME")
        if Path(facts["home"]) != Invocation(Path(named) if named else None).home.path:
            say(f"Commands need `--home {facts['home']}`, or SMARTTARGET_HOME set to it.")

    return lambda facts: invocation.show(facts, greet)


@click.command()
@click.option(
    "--site", "sites", metavar="URL", multiple=True, help="Add a site. To drop one, edit settings.toml."
)
@_daemon_options
@click.option("--workers", type=click.IntRange(1, 64), help="Ad servers on this machine.  [default: 1]")
@_database_option
@click.option("--broker", metavar="URL", help="local, or nats://…  [default: the home's last, or local]")
@click.option("--agents", metavar="M,R,…", help="The agents to run on this machine.  [default: all]")
@invoked
def run(invocation: Invocation, sites: tuple[str, ...], **options: Any) -> None:
    """Start the agents and the ad server."""
    from console.daemon.start import Daemon, Options

    def steps(facts: Answer) -> list[str]:
        return [
            *([] if facts["sites"] else ["Name your site: restart with --site https://example.org"]),
            "smarttarget import access.log        learn from past visits",
            "smarttarget rules apply rules.yaml   add campaigns",
            "smarttarget console                  watch the agents",
            "Put these two lines in your pages:",
            f'  <script async src="{facts["public_url"]}/tag.js"></script>',
            '  <div data-smarttarget="side" style="min-height:250px"></div>',
        ]

    _local(invocation, "run")
    daemon = Daemon(Home.at(invocation.home_path or home.DEFAULT), Options(**options))
    daemon.run(sites, _greeter(invocation, options["detach"], steps))


@click.command()
@_daemon_options
@invoked
def demo(invocation: Invocation, **options: Any) -> None:
    """Run on a small bundled site, with campaigns and simulated visitors."""
    from console.daemon.start import Options
    from console.demo.launch import Demo

    def steps(facts: Answer) -> list[str]:
        return [
            f"Open {facts['sites'][0]} and read a few articles. The other visitors are simulated.",
            "smarttarget topics     what it learned of the site",
            "smarttarget report     what it has delivered",
            "smarttarget console    watch the agents",
        ]

    _local(invocation, "demo")
    launch = Demo(Home.at(invocation.home_path or home.DEFAULT_DEMO), Options(**options))
    launch.run(_greeter(invocation, options["detach"], steps))


@click.command()
@invoked
def stop(invocation: Invocation) -> None:
    """Store what is waiting, and stop."""
    place, running = invocation.home, bool(invocation.server) or invocation.home.is_running()
    if invocation.server:
        invocation.api.post("stop")
    elif running:
        while place.is_running() and not (daemon := place.daemon()):  # it is only just starting
            time.sleep(0.05)
        if place.is_running() and daemon:
            os.kill(daemon["pid"], signal.SIGTERM)
    if not invocation.server and not place.wait_until_stopped(30):
        raise UserError(f"It has not stopped after 30 s. {place.log_file} may say why.")
    invocation.show({"stopped": running}, lambda _: say("Stopped." if running else "It was not running."))


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@_database_option
@invoked
def backup(invocation: Invocation, file: Path, database: str | None) -> None:
    """Save rules, counts, models, images and settings to FILE, even while serving."""
    from console.daemon import node, settings_file, shared_settings
    from storage.db.backup import write

    _local(invocation, "backup")
    place = invocation.home
    if not file.resolve().parent.is_dir():
        raise UserError(f"The folder {file.parent} does not exist. Make it first.")
    with closing(node.existing_database(place, database, "back up")) as opened:
        site_wide = (
            shared_settings.as_written(place, node.in_force(place, opened)) if opened.is_shared else {}
        )
        write(opened, settings_file.for_backup(place.settings_file, site_wide), file.resolve(), place.path)
    answer = {"file": str(file), "bytes": file.stat().st_size}
    invocation.show(answer, lambda _: say(f"Saved {file}. It holds the signing keys, so keep it private."))


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@_database_option
@invoked
def restore(invocation: Invocation, file: Path, database: str | None) -> None:
    """Bring back a backup, into SQLite or PostgreSQL. Every node must be stopped."""
    from console.daemon import node, shared_settings
    from storage.db import backup
    from storage.db.engines import open_database

    _local(invocation, "restore")
    place = Home.at(invocation.home_path or home.DEFAULT)
    place.create()
    aside = place.path / time.strftime("before-restore-%Y%m%d-%H%M%S")
    own, shared = place.claim()
    with own, shared, ExitStack() as stack:
        url, memory, had_file = (
            node.database_url_of(place, database),
            place.memory(),
            place.settings_file.exists(),
        )
        target, former = (
            stack.enter_context(closing(open_database(place.path, each))) if each else None
            for each in (url, node.former_database_url(place, url))
        )
        has_lost_data = "stated" in memory and not place.has_data
        made_at, salvage, previous, in_force, paused = backup.restore(file, place.path, aside, target, former)
        # Only the file of a home that ran this site on a database of its own is sure not to be stale.
        was_alone = not memory.get("database") and (previous in ("same site", "ruined") or has_lost_data)
        rewritten, stated = {}, {}
        if in_force is not None and not (had_file and was_alone):
            rewritten = shared_settings.write_into_file(place, in_force, aside)
            stated = shared_settings.stated_in(place)
        place.remember({"database": without_secrets(url), "stated": stated})

    def for_people(answer: Answer) -> None:
        say(f"Restored into {without_secrets(url) or place.path}. Start it with `smarttarget run`.")
        say(f"The backup was made on {time.strftime('%Y-%m-%d at %H:%M:%S UTC', time.gmtime(made_at))}.")
        if salvage.ledger:
            say(f"Kept: the newer ledger, with {salvage.events:,} events that were counted since.")
        if salvage.statements:
            say(f"Kept: the closed statements of {', '.join(salvage.statements)}.")
        for kind, names in paused.items():
            if names:
                say(f"Kept: the newer pauses of these {kind}: {', '.join(names)}.")
        for loss in salvage.lost:
            say(f"Lost: {loss.message}", "yellow")
        if not salvage.lost:
            say("Nothing that was billed is lost.")
        say("Pages, visitors, models, images and counts of requests and rejections are the backup's.")
        say("Tokens and links work if this home last knew them as valid. See `smarttarget token list`.")
        for change in shared_settings.described(rewritten):
            say(f"To match the site's settings, settings.toml changes {change}.", "yellow")
        if answer["previous_data"]:
            say(f"The rules and counts that were there are now in {aside}.")

    answer = {
        "restored": True,
        "previous_data": str(aside) if aside.exists() else None,
        "backup_made_at": made_at,
        "settings_file": rewritten,
        "kept": {"ledger": salvage.ledger, "events": salvage.events, "statements": salvage.statements},
        "paused": paused,
        "lost": [{"what": loss.what, "message": loss.message, **loss.details} for loss in salvage.lost],
    }
    invocation.show(answer, for_people)


@click.command("share-settings")
@_database_option
@invoked
def share_settings(invocation: Invocation, database: str | None) -> None:
    """Put the values in this home's settings.toml in force for all nodes."""
    from console.daemon import node, settings_file, shared_settings
    from storage.admin import site_settings

    _local(invocation, "share-settings")
    place = invocation.home
    with closing(node.existing_database(place, database, "share")) as opened:
        if not opened.is_shared:
            raise UserError(
                "This home has a database of its own. Its settings.toml holds from its next start."
            )
        own = settings_file.load(place.settings_file)
        with opened.write() as connection:
            values = (site_settings.load(connection) or {}) | shared_settings.stated_in(place)
            changes = shared_settings.store(connection, place, own, values)

    def for_people(answer: Answer) -> None:
        for change in shared_settings.described(changes):
            say(f"Changed {change}.")
        say("Restart every node." if changes else "Nothing to change.")

    invocation.show({"changes": changes}, for_people)


COMMANDS = (run, demo, stop, backup, restore, share_settings)
