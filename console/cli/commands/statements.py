"""Commands for advertisers and their bills."""

from datetime import datetime

import click

from console.cli import statement_tables
from console.cli.commands.base import Answer, Invocation, invoked
from console.cli.output import print_table, say
from console.cli.statement_tables import coins

_SUMS = ("subtotal", "commission", "tax", "payable")


def _print_bill(statement: Answer, bill: Answer) -> None:
    def amount(value: float) -> str:
        return f"{coins(value, bill):,}"

    rows = [
        {"item": item["description"]}
        | {name: item[name] for name in ("reference", "booked", "delivered", "price")}
        | {"amount": amount(item["amount"])}
        for item in bill["items"]
    ]
    say()
    if rows:
        print_table(rows, ["amount"])
        say()
    if bill["commission"] or bill["tax"]:
        say(f"Subtotal: {amount(bill['subtotal'])}")
    if bill["commission"]:
        say(f"Commission, {statement['commission_rate']}: {amount(-bill['commission'])}")
    if bill["tax"]:
        say(f"Tax, {statement['tax_rate']}: {amount(bill['tax'])}")
    say(f"Total payable: {amount(bill['payable'])} {bill['currency']}", "bold")


def _print_one(answer: Answer) -> None:
    say(f"{answer['name']}, {answer['period']} ({'closed' if answer['closed'] else 'still open'})", "bold")
    for bill in answer["bills"]:
        _print_bill(answer, bill)


def _print_all(answer: Answer) -> None:
    rows = [
        {"advertiser": row["advertiser_name"], "currency": row["currency"]}
        | {n: f"{row[n]:,}" for n in _SUMS}
        for row in statement_tables.summary(answer["statements"])
    ]
    if rows:
        say(f"{answer['month']}\n", "bold")
        print_table(rows, _SUMS)
    else:
        say(f"Nothing was billed in {answer['month']}.")


@click.command()
@click.argument("advertiser", required=False)
@click.option("--month", type=click.DateTime(["%Y-%m"]), metavar="YYYY-MM", help="[default: this one]")
@click.option("--csv", is_flag=True, help="Print CSV.")
@click.option("--html", is_flag=True, help="Print a document to send.")
@invoked
def statement(
    invocation: Invocation, advertiser: str | None, month: datetime | None, csv: bool, html: bool
) -> None:
    """Show what an ADVERTISER owes for a month, or the totals of all advertisers."""
    if html and (csv or advertiser is None):
        raise click.UsageError("--html is for one ADVERTISER, and doesn't go with --csv.")
    api, asked = invocation.api, {"month": month and f"{month:%Y-%m}"}
    if advertiser is None:
        answer = api.get("statements", **asked)
        invocation.show(
            answer, (lambda a: statement_tables.print_summary(a["statements"])) if csv else _print_all
        )
    elif html and not invocation.as_json:
        click.echo(api.get("statement/html", advertiser=advertiser, **asked)["html"].encode())
    else:
        answer = api.get("statement", advertiser=advertiser, **asked)
        invocation.show(answer, statement_tables.print_statement if csv else _print_one)


@click.group()
def credit() -> None:
    """Take an amount off an advertiser's bill."""


@credit.command()
@click.argument("advertiser")
@click.argument("amount")
@click.option("--reason", required=True, help="It is printed on the statement.")
@click.option("--campaign", help="The id of the campaign that it is for.")
@click.option("--currency", help="Needed only if they were billed in several.")
@invoked
def add(invocation: Invocation, **given: str | None) -> None:
    """Credit an AMOUNT, before commission and tax, on the open month."""

    def for_people(answer: Answer) -> None:
        outcome = "was given before, and stands once" if answer["repeated"] else "is"
        say(f"The credit {answer['id']} {outcome} on the statement of {answer['month']}.")
        stated = invocation.api.get("statement", advertiser=answer["advertiser"], month=answer["month"])
        for bill in (bill for bill in stated["bills"] if bill["payable"] < 0):
            owed = f"{statement_tables.coins(-bill['payable'], bill):,} {bill['currency']}"
            say(f"It exceeds the month's charges so far. As it stands, you owe them {owed}.", "yellow")

    invocation.show(invocation.api.post("credits/add", **given), for_people)


@credit.command()
@click.argument("id")
@invoked
def withdraw(invocation: Invocation, id: str) -> None:
    """Take back a credit, while its month is open."""
    invocation.show(invocation.api.post("credits/withdraw", credit=id), lambda _: say("Withdrawn."))


@click.group()
def advertiser() -> None:
    """Look after advertisers."""


@advertiser.command("list")
@invoked
def list_advertisers(invocation: Invocation) -> None:
    """List the advertisers, past ones too."""

    def for_people(answer: Answer) -> None:
        rows = [
            {name: each[name] for name in ("name", "id", "campaigns")}
            | {name: f"{100 * each[name]:g}%" for name in ("commission", "tax")}
            for each in answer["advertisers"]
        ]
        if rows:
            print_table(rows, ["commission", "tax"])
        else:
            say("There are no advertisers yet.")

    invocation.show(invocation.api.get("advertisers"), for_people)


@advertiser.command()
@click.argument("name")
@invoked
def key(invocation: Invocation, name: str) -> None:
    """Make the key with which an advertiser reports orders. Their old one stops working."""
    invocation.show(invocation.api.post("advertiser/key", advertiser=name), lambda answer: say(answer["key"]))


COMMANDS = (statement, credit, advertiser)
