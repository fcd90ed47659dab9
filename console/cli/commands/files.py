"""Commands that take logs and pages in, and write logs out."""

import math
from contextlib import closing, suppress
from datetime import datetime
from itertools import repeat
from typing import TextIO

import click

from console.cli.commands.base import Answer, Invocation, invoked
from console.cli.output import print_table, progress, say
from core.common.errors import UserError

_COUNTS = ("records", "page_views", "ad_events", "rejected", "known", "bots")
_NOTES = {
    "background": "left out as prefetches, script calls and feeds",
    "outside": "left out as other hosts' or folders' views",
    "moved": "views moved from the site that they were first imported for",
}
_DAY = click.DateTime(["%Y-%m-%d"])
_SHOWN_PROBLEMS = 20


def _say_problems(name: str, problems: list[Answer]) -> None:
    for problem in problems:
        say(f"{name}, line {problem['line']}: {problem['cause']}", "yellow")


@click.command("import")
@click.argument("paths", metavar="FILE...", nargs=-1, required=True)
@click.option("--site", metavar="URL", help="Whose logs these are.  [default: the first site]")
@click.option("--follow", is_flag=True, help="Keep reading one live log, through rotation, until Ctrl-C.")
@click.option("--pages", is_flag=True, help="The files hold the site's pages, as JSON lines.")
@invoked
def import_files(
    invocation: Invocation, paths: tuple[str, ...], site: str | None, follow: bool, pages: bool
) -> None:
    """Read web logs and ad logs: files, folders, or - for standard input."""
    if follow and (pages or len(paths) > 1 or paths == ("-",)):
        raise UserError("--follow takes one log file. Start one command for each.")
    if pages:
        _import_pages(invocation, paths)
    else:
        _import_logs(invocation, paths, site, follow)


def _import_logs(invocation: Invocation, paths: tuple[str, ...], site: str | None, follow: bool) -> None:
    from msgspec.structs import asdict

    from console.cli import upload
    from console.cli.follow import follow as following

    api, errors = invocation.api, []
    uploads: dict[str, Answer] = {}
    names_site = False
    with progress() as update, suppress(*[KeyboardInterrupt] if follow else []):
        for path in upload.files(paths):
            try:
                pieces = zip(following(path, site), repeat(None)) if follow else upload.pieces(path, site)
                for piece, done in pieces:
                    totals = api.upload("import", **asdict(piece) | {"names_site": names_site})
                    uploads[piece.upload] = {"file": piece.name, **totals}
                    names_site = follow and totals["names_site"]
                    doing = (
                        f"Following {piece.name}:" if done is None else f"Importing {piece.name}: {done:.0%},"
                    )
                    update(f"{doing} {totals['records']:,} new records")
            except UserError as error:  # the other files still go in
                errors.append(str(error))
    files = list(uploads.values())
    answer = {key: sum(file[key] for file in files) for key in (*_COUNTS, *_NOTES)} | {"files": files}
    if errors:
        others = f"\n{answer['records']:,} new records were imported." if files else ""
        raise UserError("\n".join(dict.fromkeys(errors)) + others)
    if not (follow or answer["records"] or answer["known"] or answer["rejected"]):
        where = files[0]["file"] if len(files) == 1 else "these files"
        raise UserError(f"There is no request in {where}, so nothing was imported. Is it the right log?")

    def for_people(answer: Answer) -> None:
        if files:
            print_table([{key: file[key] for key in ("file", "format", *_COUNTS)} for file in files])
        for file in files:
            _say_problems(file["file"], file["problems"])
            for key, note in _NOTES.items():
                if file[key]:
                    say(f"{file['file']}: {note}: {file[key]:,}")

    invocation.show(answer, for_people)


def _import_pages(invocation: Invocation, paths: tuple[str, ...]) -> None:
    from console.cli import upload

    api = invocation.api
    total: Answer = {"pages": 0, "gone": 0, "rejected": 0, "problems": []}
    with progress() as update:
        for path in upload.files(paths):
            for lines in upload.page_lines(path):
                answer = api.upload("import/pages", lines=lines)
                for key in ("pages", "gone"):
                    total[key] += answer[key]
                total["rejected"] += len(answer["problems"])
                total["problems"] += [{"file": path, **problem} for problem in answer["problems"]]
                del total["problems"][_SHOWN_PROBLEMS:]
                update(f"Importing {path}: {total['pages']:,} pages")
    if total["rejected"] and not total["pages"] + total["gone"]:
        first = total["problems"][0]
        example = '{"url": "/a", "title": "…", "text": "…"}'
        raise UserError(
            f"{first['file']}, line {first['line']}: {first['cause']}. Write each line like {example}"
        )

    def for_people(total: Answer) -> None:
        say("{pages:,} pages were taken in, {gone:,} removed and {rejected:,} rejected.".format(**total))
        for problem in total["problems"]:
            _say_problems(problem["file"], [problem])

    invocation.show(total, for_people)


@click.command()
@click.argument("kind", type=click.Choice(["pages", "ads"]))
@click.argument("file", type=click.File("w", encoding="utf-8", atomic=True), default="-")
@click.option("--from", "first", type=_DAY, metavar="YYYY-MM-DD", help="In UTC, as the log's times are.")
@click.option("--to", "last", type=_DAY, metavar="YYYY-MM-DD", help="The last day, included.")
@invoked
def export(
    invocation: Invocation, kind: str, file: TextIO, first: datetime | None, last: datetime | None
) -> None:
    """Write the page log or the ad log in the paper's W3C format, to FILE or to standard output."""
    from calendar import timegm

    from console.daemon import node
    from core.weblogs.writer import Writer
    from storage.campaigns import ad_names
    from storage.db import keys
    from storage.events import export as stored

    home = invocation.home
    if invocation.server:
        raise UserError("`export` reads the database. Run it on the daemon's machine, with --home.")
    database = node.existing_database(home, None, "export")
    if home.is_running():
        invocation.api.get("report")  # which has M store what is waiting
    span = timegm(first.timetuple()) if first else 0, timegm(last.timetuple()) + 86_400 if last else math.inf
    count = 0
    with closing(database), database.read() as connection:
        writer = Writer(node.in_force(home, database), keys.hashing_key(connection))
        if kind == "pages":
            lines = writer.page_log(stored.views(connection, *span))
        else:
            lines = writer.ad_log(stored.ads(connection, *span), ad_names.load(connection))
        for line in lines:
            file.write(f"{line}\n")
            count += not line.startswith("#")
    if file.name not in ("-", "<stdout>"):
        invocation.show({"records": count}, lambda _: say(f"Wrote {count:,} records to {file.name}."))


COMMANDS = (import_files, export)
