"""Commands for access: logging in, named tokens, advertisers' links and the record of changes."""

import click

from console.cli.commands.base import Answer, Invocation, invoked
from console.cli.output import print_table, say


def _list(invocation: Invocation, answer: Answer, key: str, otherwise: str) -> None:
    invocation.show(answer, lambda _: print_table(answer[key]) if answer[key] else say(otherwise))


@click.command()
@invoked
def login(invocation: Invocation) -> None:
    """Print a link that logs you in to the dashboard, once."""
    invocation.show(invocation.api.post("login"), lambda answer: say(answer["url"]))


@click.group()
def token() -> None:
    """Give people and scripts access of their own."""


@token.command("create")
@click.argument("name")
@click.option("--admin", is_flag=True, help="Let it make changes. Without this it can only read.")
@invoked
def create_token(invocation: Invocation, name: str, admin: bool) -> None:
    """Make a token, and print it this once. Its changes are recorded under NAME."""
    answer = invocation.api.post("tokens/create", name=name, admin=admin)
    invocation.show(answer, lambda _: say(answer["token"]))


@token.command("list")
@invoked
def list_tokens(invocation: Invocation) -> None:
    """List the named tokens."""
    _list(invocation, invocation.api.get("tokens"), "tokens", "None yet. Run: smarttarget token create NAME")


@token.command("revoke")
@click.argument("name")
@invoked
def revoke_token(invocation: Invocation, name: str) -> None:
    """Revoke a token, and log out whoever used it."""
    invocation.show(invocation.api.post("tokens/revoke", name=name), lambda _: say(f"Revoked {name}."))


@click.group()
def link() -> None:
    """Share an advertiser's own reports with them."""


@link.command("create")
@click.argument("advertiser")
@invoked
def create_link(invocation: Invocation, advertiser: str) -> None:
    """Make a read-only link for an ADVERTISER, and print it this once."""
    answer = invocation.api.post("links/create", advertiser=advertiser)
    invocation.show(answer, lambda _: say(answer["url"]))
    if answer["warning"] and not invocation.as_json:
        click.echo(answer["warning"], err=True)


@link.command("list")
@invoked
def list_links(invocation: Invocation) -> None:
    """List the links."""
    answer = invocation.api.get("links")
    warnings = set() if invocation.as_json else {each.pop("warning") for each in answer["links"]}
    _list(invocation, answer, "links", "None yet. Run: smarttarget link create NAME")
    for warning in filter(None, warnings):
        click.echo(warning, err=True)


@link.command("revoke")
@click.argument("id")
@invoked
def revoke_link(invocation: Invocation, id: str) -> None:
    """Revoke the link with this ID."""
    invocation.show(invocation.api.post("links/revoke", link=id), lambda _: say(f"Revoked {id}."))


@click.command()
@click.option("--limit", type=int, default=100, show_default=True, help="How many of the latest to list.")
@invoked
def audit(invocation: Invocation, limit: int) -> None:
    """List changes, and who made each."""
    _list(invocation, invocation.api.get("audit", limit=limit), "changes", "Nothing has been changed yet.")


COMMANDS = (login, token, link, audit)
