"""The commands that say what can be sold, and how what was sold stands."""

from datetime import datetime
from typing import BinaryIO

import click

from console.cli.commands.base import Answer, Invocation, invoked
from console.cli.commands.rules import uploaded
from console.cli.output import harmless, print_facts, print_table, say
from core.common.errors import UserError

_FIGURES = ("matching", "booked", "available", "wanted", "expected", "expected_clicks")
_DAY = click.DateTime(["%Y-%m-%d"])
_COLUMNS = ("id", "state", "goal", "planned", "delivered", "expected")


@click.command()
@click.argument("file", type=click.File("rb"))
@click.option("--days", "by_day", is_flag=True, help="Show each day too.")
@invoked
def forecast(invocation: Invocation, file: BinaryIO, by_day: bool) -> None:
    """Say how many impressions and clicks the campaigns in a rules FILE would get.

    They need no ads, and nothing is applied.
    """

    def for_people(answer: Answer) -> None:
        for each in answer["campaigns"]:
            say(f"{each['campaign']}: impressions from {each['first_day']} to {each['last_day']}", "bold")
            print_facts({name: each[name] for name in _FIGURES} | {"competitors": each["competitors"][:10]})
            if by_day:
                say()
                print_table(each["days"])
            for warning in each["warnings"]:
                say(warning, "yellow")
            say()
        for note in answer["notes"]:
            say(note)

    invocation.show(invocation.api.post("forecast", **uploaded(file)), for_people)


@click.command()
@invoked
def plan(invocation: Invocation) -> None:
    """Plan delivery now, and say how each booking stands against its goal, and why."""

    def for_people(answer: Answer) -> None:
        if not (bookings := answer["campaigns"]):
            say("There are no bookings. A campaign with `goal.impressions` and an `end` is one.")
            return
        print_table([{name: each[name] for name in _COLUMNS} for each in bookings])
        for each in bookings:
            if each["cause"]:
                say(f"{each['id']}: {each['cause']} {each['remedy']}", "yellow")
        if any(each["state"] == "unknown" for each in bookings):
            say("There is no traffic to go by yet, so the goals are taken to be within reach.")

    invocation.show(invocation.api.post("plan"), for_people)


@click.command()
@click.option("--tag", "tagged", metavar="ID", help="Print this placement's tag.")
@invoked
def placements(invocation: Invocation, tagged: str | None) -> None:
    """List the placements, with their sizes, traffic, fill and viewability."""

    def row(each: Answer) -> Answer:
        cost = each["cost"]
        rates = {"fill": each["fill_rate"], "viewable": each["viewability"]}
        return {
            **{name: each[name] for name in ("id", "name", "sizes", "floor")},
            "cost": cost and f"{cost['price']} {cost['model']}",
            "slots": each["requests"],
            "impressions": each["impressions"],
            **{name: None if rate is None else f"{rate:.0%}" for name, rate in rates.items()},
        }

    def for_people(answer: Answer) -> None:
        if tagged:
            click.echo("\n".join(map(harmless, answer["placements"][0]["tag"].splitlines())))
        elif answer["placements"]:
            print_table([row(each) for each in answer["placements"]], ("fill", "viewable"))
            say(f"\nFigures are for the last {answer['days']} days.", "dim")
        else:
            say("There are no placements yet. Those that your pages ask for appear here by themselves.")

    answer = invocation.api.get("placements")
    if tagged:
        its = [each for each in answer["placements"] if each["id"].lower() == tagged.lower() and each["tag"]]
        if not its:
            raise UserError(f"There is no web placement {tagged!r}. Run: smarttarget placements")
        answer = {**answer, "placements": its}
    invocation.show(answer, for_people)


@click.command()
@click.option("--from", "first", type=_DAY, metavar="YYYY-MM-DD", help="By default, today.")
@click.option("--days", type=click.IntRange(1, 92), default=14, show_default=True)
@invoked
def calendar(invocation: Invocation, first: datetime | None, days: int) -> None:
    """Show how many impressions are sold and free on each placement, day by day."""

    def for_people(answer: Answer) -> None:
        for each in answer["placements"]:
            say(each["placement"] or "Slots with no placement", "bold")
            figures = zip(answer["days"], each["sold"], each["free"], strict=True)
            print_table([{"day": day, "sold": sold, "free": free} for day, sold, free in figures])
            say()
        for note in answer["notes"]:
            say(note)

    invocation.show(invocation.api.get("calendar", first=first and first.date(), days=days), for_people)


@click.command()
@click.option("--from", "first", type=_DAY, metavar="YYYY-MM-DD")
@click.option("--to", "last", type=_DAY, metavar="YYYY-MM-DD", help="The last day, included.")
@invoked
def owed(invocation: Invocation, first: datetime | None, last: datetime | None) -> None:
    """Say what each site's owner is owed for bought space."""

    def for_people(answer: Answer) -> None:
        for each in answer["owners"]:
            say(f"{each['owner']} is owed {each['owed']:,.2f} {each['currency']}", "bold")
            money = ("revenue", "cost", "margin")
            print_table(
                [line | {name: f"{line[name]:,.2f}" for name in money} for line in each["lines"]], money
            )
            say()
        if not answer["owners"]:
            say("No space was bought on these days.")

    period = {"first": first and first.date(), "last": last and last.date()}
    invocation.show(invocation.api.get("owed", **period), for_people)


@click.command()
@click.option("--from", "first", type=_DAY, metavar="YYYY-MM-DD", help="By default, 30 days are shown.")
@click.option("--to", "last", type=_DAY, metavar="YYYY-MM-DD", help="The last day, included.")
@invoked
def backfill(invocation: Invocation, first: datetime | None, last: datetime | None) -> None:
    """Show what went to a network's tag or to Prebid."""

    def shown(row: Answer) -> Answer:
        counts = {name: row[name] for name in ("day", "placement", "template", "prebid", "unpriced")}
        money = {"average bid": row["average_bid"], "value": row["value"]}
        return counts | {
            name: None if amount is None else f"{amount:,.2f} {row['currency']}"
            for name, amount in money.items()
        }

    def for_people(answer: Answer) -> None:
        if answer["rows"]:
            print_table(list(map(shown, answer["rows"])), ("average bid", "value"))
            say(f"\n{answer['note']}", "dim")
        else:
            say("Nothing went to backfill on these days.")

    period = {"first": first and first.date(), "last": last and last.date()}
    invocation.show(invocation.api.get("backfill", **period), for_people)


COMMANDS = (forecast, plan, placements, calendar, owed, backfill)
