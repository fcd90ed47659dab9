"""Commands for campaigns: rules, media and orders."""

import sys
from pathlib import Path
from typing import BinaryIO

import click

from console.cli.commands.base import Answer, Invocation, invoked
from console.cli.commands.columns import column_option
from console.cli.output import counted, harmless, print_table, say
from console.media_pieces import pieces_of

_MAX_UPLOAD = 16_000_000  # the daemon refuses more, so no more is sent than shows that


def _name_of(file: BinaryIO) -> str:
    return Path(str(file.name)).name.encode(errors="replace").decode()


def uploaded(file: BinaryIO) -> dict[str, object]:
    return {"name": _name_of(file), "data": file.read(_MAX_UPLOAD + 1)}


def _changes(changes: dict[str, list[str]]) -> str:
    return "; ".join(
        f"{verb} {', '.join(ids) if len(ids) <= 8 else counted(ids)}" for verb, ids in changes.items()
    )


def _outcome(answer: Answer) -> None:
    for line in answer["diff"].splitlines():
        say(line, {"+": "green", "-": "red", "@": "bold"}.get(line[:1], ""))
    for warning in answer["warnings"]:
        say(warning, "yellow")
    if not answer["changes"]:
        say(f"Nothing to change. Version {answer['version']} stays.")
    elif answer["dry_run"]:
        say(f"Dry run, so nothing was changed. It would have: {_changes(answer['changes'])}.")
    else:
        say(f"Version {answer['version']} is being served: {_changes(answer['changes'])}.")


@click.group()
def rules() -> None:
    """Send campaigns to Agent R, and look after them."""


@rules.command()
@click.argument("file", type=click.File("rb"))
@click.option("--dry-run", is_flag=True, help="Check the file and show the difference, but change nothing.")
@click.option("--prune", is_flag=True, help="Archive the campaigns that the file does not name.")
@column_option
@invoked
def apply(
    invocation: Invocation, file: BinaryIO, dry_run: bool, prune: bool, columns: dict[str, str]
) -> None:
    """Merge a YAML, JSON, CSV or Excel FILE into the rules."""
    answer = invocation.api.post(
        "rules/apply", **uploaded(file), dry_run=dry_run, prune=prune, columns=columns
    )
    invocation.show(answer, _outcome)


@rules.command()
@click.argument("version", type=int, required=False)
@invoked
def show(invocation: Invocation, version: int | None) -> None:
    """Print the rules, or an earlier VERSION, as a file that can be applied."""

    def as_file(answer: Answer) -> None:
        stopped = "".join(f"; {how}: {answer[how]}" for how in ("paused", "ended") if answer[how])
        sys.stdout.write(harmless(f"# Version {answer['version']}{stopped}\n{answer['yaml']}"))

    invocation.show(invocation.api.get("rules", version=version), as_file)


@rules.command()
@invoked
def history(invocation: Invocation) -> None:
    """List every version."""

    def for_people(answer: Answer) -> None:
        if rows := [version | {"changes": _changes(version["changes"])} for version in answer["versions"]]:
            print_table(rows)
        else:
            say("There are no rules yet. Run: smarttarget rules apply FILE")

    invocation.show(invocation.api.get("rules/history"), for_people)


@rules.command()
@click.argument("version", type=click.IntRange(1, 10**9))
@invoked
def rollback(invocation: Invocation, version: int) -> None:
    """Serve an earlier VERSION's rules again. Spend, pauses and ends stay."""
    invocation.show(invocation.api.post("rules/rollback", version=version), _outcome)


@rules.command()
@click.argument("campaign")
@invoked
def pause(invocation: Invocation, campaign: str) -> None:
    """Stop serving a CAMPAIGN."""
    invocation.show(invocation.api.post("rules/pause", campaign=campaign, paused=True), _outcome)


@rules.command()
@click.argument("campaign")
@invoked
def resume(invocation: Invocation, campaign: str) -> None:
    """Serve a paused CAMPAIGN again."""
    invocation.show(invocation.api.post("rules/pause", campaign=campaign, paused=False), _outcome)


@rules.command()
@click.argument("version", type=click.IntRange(1, 10**9))
@click.option("--dry-run", is_flag=True, help="Show the difference, but change nothing.")
@invoked
def undo(invocation: Invocation, version: int, dry_run: bool) -> None:
    """Take back one VERSION's change, and keep the later ones."""
    invocation.show(invocation.api.post("rules/undo", version=version, dry_run=dry_run), _outcome)


@rules.command()
@click.argument("campaign")
@invoked
def end(invocation: Invocation, campaign: str) -> None:
    """Stop a CAMPAIGN for good. It can't be resumed."""
    invocation.show(invocation.api.post("rules/end", campaign=campaign), _outcome)


@rules.command()
@click.argument("campaign")
@invoked
def archive(invocation: Invocation, campaign: str) -> None:
    """Stop a CAMPAIGN and take it off the list. Its reports stay."""
    invocation.show(invocation.api.post("rules/archive", campaign=campaign), _outcome)


@rules.command()
@click.argument("campaign")
@invoked
def unarchive(invocation: Invocation, campaign: str) -> None:
    """Bring an archived CAMPAIGN back as it was."""
    invocation.show(invocation.api.post("rules/archive", campaign=campaign, archived=False), _outcome)


@rules.command()
@click.argument("campaign")
@invoked
def launch(invocation: Invocation, campaign: str) -> None:
    """Put a draft CAMPAIGN live."""
    invocation.show(invocation.api.post("rules/launch", campaign=campaign), _outcome)


@rules.command()
@click.argument("campaign")
@click.argument("url", required=False)
@click.option("--ad", help="Show only this ad.")
@invoked
def preview(invocation: Invocation, campaign: str, url: str | None, ad: str | None) -> None:
    """Print a link that shows a CAMPAIGN's ads on the page at URL, and counts nothing."""
    answer = invocation.api.post("campaign/preview", campaign=campaign, url=url, ad=ad)
    invocation.show(answer, lambda _: click.echo(harmless(answer["url"])))


def _sequel(answer: Answer) -> None:
    if not answer["changes"]:
        say(f"That has been done: see {answer['campaign']}.")
    _outcome(answer)


@rules.command()
@click.argument("campaign")
@invoked
def copy(invocation: Invocation, campaign: str) -> None:
    """Copy a CAMPAIGN for a renewal: a draft for the next period."""
    invocation.show(invocation.api.post("rules/copy", campaign=campaign), _sequel)


@rules.command("make-good")
@click.argument("campaign")
@click.option("--end", metavar="YYYY-MM-DD", help="The make-good's last day.")
@invoked
def make_good(invocation: Invocation, campaign: str, end: str | None) -> None:
    """Book, for free, the impressions that an ended CAMPAIGN lacks."""
    invocation.show(invocation.api.post("rules/make-good", campaign=campaign, end=end), _sequel)


@click.group()
def image() -> None:
    """Upload images for ads."""


@image.command()
@click.argument("file", type=click.File("rb"))
@invoked
def add(invocation: Invocation, file: BinaryIO) -> None:
    """Store a PNG, JPEG, GIF or WebP FILE, and print its lines for the rules."""
    answer = invocation.api.post("images", **uploaded(file))
    invocation.show(answer, lambda _: say("image: {image}\nsize: {size}".format(**answer)))


@click.group()
def media() -> None:
    """Upload images, HTML5 zips, videos and audio for ads."""


@media.command("add")
@click.argument("file", type=click.File("rb"))
@invoked
def add_media(invocation: Invocation, file: BinaryIO) -> None:
    """Store an image, HTML5 zip, video or audio FILE, and print its lines for the rules."""

    def for_people(answer: Answer) -> None:
        say("{kind}: {name}".format(**answer))
        if "duration" in answer:
            say(f"# It plays for {answer['duration']:g} seconds.")
        else:
            say(
                f"size: {answer['size']}"
                if "size" in answer
                else "# It has no `ad.size`. Give the ad a `size`."
            )

    for piece in pieces_of(_name_of(file), file):
        stored = invocation.api.upload("media", **piece)
    invocation.show(stored, for_people)


@click.command()
@click.argument("file", type=click.File("rb"))
@click.option("--dry-run", is_flag=True, help="Say what would be billed, but change nothing.")
@column_option
@invoked
def conversions(invocation: Invocation, file: BinaryIO, dry_run: bool, columns: dict[str, str]) -> None:
    """Bill the orders and refunds in a FILE: a shop's export, or click_id, order_id and value."""

    def for_people(answer: Answer) -> None:
        rejected = "".join(f", {count:,} {reason}" for reason, count in answer["rejected"].items())
        say(f"{answer['orders']:,} orders, {answer['refunds']:,} refunds{rejected}.")
        for note in answer["notes"]:
            say(note, "yellow")
        for problem in answer["problems"]:
            say(f"{file.name}, line {problem['line']}: {problem['cause']}", "yellow")
        if answer["more_problems"]:
            say(f"...and {answer['more_problems']:,} more lines with problems.", "yellow")
        if answer["unbilled"]:
            say(f"In all, {answer['unbilled']:,.2f} is owed but does not fit the total budget.", "yellow")
        if dry_run:
            say("Dry run, so nothing was changed.")

    answer = invocation.api.post("conversions", **uploaded(file), dry_run=dry_run, columns=columns)
    invocation.show(answer, for_people)


COMMANDS = (rules, image, media, conversions)
