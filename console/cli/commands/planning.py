"""The `forecast` and `plan` commands."""

from typing import BinaryIO

import click

from console.cli.commands.base import Answer, Invocation, invoked
from console.cli.commands.rules import uploaded
from console.cli.output import print_facts, print_table, say

_FIGURES = ("matching", "booked", "available", "wanted", "expected", "expected_clicks")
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


COMMANDS = (forecast, plan)
