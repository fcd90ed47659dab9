"""The option that maps a table's columns."""

import click


def _pairs(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    if wrong := [text for text in given if "=" not in text]:
        raise click.BadParameter(f"{wrong[0]!r} has no `=`. Write it like 'Net=value' or 'Rep=ignore'.")
    return {heading: key for heading, _, key in (text.rpartition("=") for text in given)}


column_option = click.option(
    "--column",
    "columns",
    multiple=True,
    callback=_pairs,
    metavar="HEADING=KEY",
    help="Read a column as this key, or leave it out with HEADING=ignore.",
)
