"""Commands for the bill."""

from datetime import datetime

import click

from console.cli.commands.base import Answer, Invocation, invoked
from console.cli.output import print_csv, print_table, say

_AMOUNTS = ("price", "impressions", "clicks", "verified_conversions", "order_value", "spend")
_STATEMENT = ("campaign", "model", *_AMOUNTS, "currency")


@click.command()
@click.argument("advertiser")
@click.option("--month", type=click.DateTime(["%Y-%m"]), metavar="YYYY-MM", help="[default: this one]")
@click.option("--csv", is_flag=True, help="Print CSV.")
@invoked
def statement(invocation: Invocation, advertiser: str, month: datetime | None, csv: bool) -> None:
    """Show what an ADVERTISER was billed in a month."""

    def for_people(answer: Answer) -> None:
        state = "closed" if answer["closed"] else "still open"
        say(f"{answer['advertiser']}, {answer['month']} ({state})\n", "bold")
        if rows := [line | {k: f"{line[k]:,.6f}" for k in ("price", "spend")} for line in answer["lines"]]:
            print_table(rows, _AMOUNTS)
        totals = answer["totals"] or {answer["currency"]: 0}
        say(f"\nTotal: {' and '.join(f'{sum:,.6f} {name}' for name, sum in totals.items())}", "bold")

    answer = invocation.api.get("statement", advertiser=advertiser, month=month and f"{month:%Y-%m}")
    invocation.show(answer, (lambda answer: print_csv(_STATEMENT, answer["lines"])) if csv else for_people)


COMMANDS = (statement,)
