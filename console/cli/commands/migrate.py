"""The command that moves an account over from another ad server."""

import time
from hashlib import sha256
from pathlib import Path

import click

from console.cli.commands.base import Answer, Invocation, invoked
from console.cli.output import harmless, say
from console.daemon.home import write_whole
from core.common.errors import UserError


def _for_people(answer: Answer) -> None:
    for zone in answer["zones"]:
        say(f"{zone['name']} ({zone['id']})", "bold")
        if zone["channel"] == "email":
            say("Put your mailer's merge tags for ISSUE and READER. The placement's page has them filled in.")
        click.echo(harmless(zone["tag"]) + "\n")
    for note in answer["notes"]:
        say(note)
    if answer["problems"]:
        say("\nThese have no equivalent. A campaign with one is a draft:", "bold")
    for problem in answer["problems"]:
        say(problem, "yellow")
    counts = "{campaigns:,} campaigns with {ads:,} ads, of which {drafts:,} campaigns are drafts".format(
        **answer
    )
    say(f"\n{answer['file']} has {counts}. Review it, and run: smarttarget rules apply {answer['file']}")


@click.group()
def migrate() -> None:
    """Move over from another ad server."""


@migrate.command()
@click.argument("database_url", envvar="REVIVE_DATABASE")
@click.option(
    "--images", type=click.Path(exists=True, file_okay=False, path_type=Path), help="Its www/images."
)
@click.option(
    "--out", type=click.Path(dir_okay=False, path_type=Path), required=True, help="The file to write."
)
@click.option("--prefix", help="Of its tables, if the database has several sets.")
@invoked
def revive(
    invocation: Invocation, database_url: str, images: Path | None, out: Path, prefix: str | None
) -> None:
    """Store a Revive account's images, and write it as a rules file to review. Revive is only read."""
    from core.campaigns.changes import as_yaml
    from core.campaigns.image_files import MAX_BYTES
    from core.campaigns.mailers import ANY_MAILER, snippets
    from core.campaigns.placements import Placement, web_tag
    from core.revive.account import Banner
    from core.revive.conversion import convert
    from storage.revive import read_account

    api = invocation.api
    public_url, account = api.get("status")["public_url"], read_account(database_url, prefix)

    def read(banner: Banner) -> bytes:
        if banner.storagetype == "sql" and banner.filename in account.images:
            return account.images[banner.filename]
        if not images:
            raise UserError(
                f"{banner.filename} is not in the database. Name Revive's www/images with --images."
            )
        try:
            with (images / Path(banner.filename).name).open("rb") as file:
                return file.read(MAX_BYTES + 1)
        except OSError as error:
            raise UserError(f"{error.filename}: {error.strerror}.") from None

    stored: dict[bytes, str] = {}  # copies of a banner share its image

    def store(name: str, data: bytes) -> str:
        if (digest := sha256(data).digest()) not in stored:
            stored[digest] = api.post("images", name=name, data=data)["image"]
        return stored[digest]

    def tag(placement: Placement) -> str:
        if placement.channel == "email":
            return snippets(placement.id, placement.sizes, public_url)[ANY_MAILER]
        return web_tag(placement, list(placement.sizes), public_url, usual_height=0)

    rules, problems, notes = convert(account, read, store, time.time())
    text, campaigns = as_yaml(rules), rules.campaigns or ()
    if out.is_file() and out.read_bytes() not in (b"", text.encode()):
        kept = out.rename(out.with_name(f"{out.name}.{time.strftime('%Y%m%d-%H%M%S')}"))
        notes.append(f"What {out} held before is in {kept}.")
    write_whole(out, text)
    answer = {
        "file": str(out),
        "campaigns": len(campaigns),
        "ads": sum(len(campaign.ads) for campaign in campaigns),
        "drafts": sum(campaign.draft for campaign in campaigns),
        "problems": problems,
        "notes": notes,
        "zones": [
            {"id": p.id, "name": p.title, "channel": p.channel, "tag": tag(p)} for p in rules.placements or ()
        ],
    }
    invocation.show(answer, _for_people)


COMMANDS = (migrate,)
