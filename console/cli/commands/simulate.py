"""The `simulate` command. It needs no daemon."""

from contextlib import closing
from pathlib import Path

import click

from console.cli import output
from console.cli.commands.base import Answer, Invocation, invoked
from console.cli.output import print_facts, print_table, say
from core.common.errors import UserError

NOTICE = "These clicks are simulated: they show how the policies behave, not what your readers will do."


def _times(lift: Answer | None) -> str:
    return f"{lift['ratio']:.2f} ({lift['low']:.2f} to {lift['high']:.2f})" if lift else "too few clicks"


def _verdict(lift: Answer | None) -> str:
    if lift is None:
        return "There were too few clicks to tell. Raise --daily."
    if lift["low"] > 1:
        return f"The learned policy got {_times(lift)} times the control's click rate."
    return f"No lift was found: learned against the control is {_times(lift)}."


def _bookings_verdict(book: Answer) -> str:
    if book["lift"] is None:
        return "The bookings delivered nothing."
    return (
        f"Every booking got at least {book['least_delivered']:.1%} of its goal, and the worst day was "
        f"{book['worst_day']:.0%} off an even share. Together they got {book['lift']:.2f} times the "
        "simulated clicks of untargeted delivery."
    )


def _print_bookings(book: Answer) -> None:
    count, days, sold = len(book["campaigns"]), book["days"], book["sold"]
    say(f"\nThe planner: {count} bookings over {days} days, with {sold:.0%} of the page views sold", "bold")
    rows = [
        {
            "booking": each["id"],
            "CPM": f"{each['cpm']:.2f}",
            "goal": each["goal"],
            "delivered": each["delivered"],
            "worst day": f"{each['worst_day']:.0%} off",
            "times untargeted": each["lift"] and f"{each['lift']:.2f}",
        }
        for each in book["campaigns"]
    ]
    print_table(rows, ["CPM", "worst day", "times untargeted"])
    say(f"\n{book['verdict']}")


def _for_people(answer: Answer) -> None:
    say(NOTICE + "\n", "bold")
    print_facts(answer["setting"])
    say()
    rows = [
        {
            "policy": result["policy"],
            "clicks": result["clicks"],
            "CTR": f"{result['ctr']:.2%}",
            "times rotation (95%)": "1" if result["policy"] == "rotation" else _times(result["lift"]),
        }
        for result in answer["policies"]
    ]
    print_table(rows, ["CTR", "times rotation (95%)"])
    trial = answer["trial"]
    before, after = trial["days_before"], trial["days_after"]
    say(f"\nThe paper's trial: {before} days of rotation, then {after} with half on learned", "bold")
    periods = [
        {key: row[key] for key in ("arm", "period", "days")}
        | {
            "daily CTR": f"{row['mean']:.2%}",
            "sd": f"{row['sd']:.2%}",
            "95% interval": " to ".join(f"{end:.2%}" for end in row["interval"]),
        }
        for row in trial["periods"]
    ]
    print_table(periods, ["daily CTR", "sd", "95% interval"])
    say()
    print_facts(
        {
            "ANOVA of the treated days": trial["f"] and f"F = {trial['f']:.1f}, p = {trial['p']:.2g}",
            "treated, after / before": _times(trial["before_and_after"]),
            "control, after / before": _times(trial["control_before_and_after"]),
        }
    )
    say(f"\n{answer['verdict']}")
    _print_bookings(answer["bookings"])
    say(f"\nCharts: {answer['charts']}")


@click.command()
@click.option("--demo", is_flag=True, help="Use the demo site, even if the home has a site of its own.")
@click.option(
    "--world",
    default="mixed",
    show_default=True,
    help="What clicks follow: mixed, page, visit, visitor, rare, pattern, search or noise.",
)
@click.option(
    "--daily",
    type=click.IntRange(50, 20_000),
    default=400,
    show_default=True,
    help="Page views a day.",
)
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True)
@click.option(
    "--charts",
    type=click.Path(dir_okay=False, path_type=Path),
    default="simulation.html",
    show_default=True,
    help="The file to draw in.",
)
@invoked
def simulate(invocation: Invocation, demo: bool, world: str, daily: int, seed: int, charts: Path) -> None:
    """Compare the policies and deliver bookings on simulated clicks, over your site or the demo's."""
    import msgspec

    from console.cli.simulation.charts import page
    from console.cli.simulation.sites import demo_site, own_site
    from console.daemon import node
    from core.common.settings import Settings
    from core.simulation.study import study
    from core.simulation.world import BEHAVIOURS

    if invocation.server:
        raise UserError("`simulate` reads a home folder. Run it on the server, without --server.")
    if world not in BEHAVIOURS:
        raise UserError(f"There is no world {world!r}. Choose from: {', '.join(BEHAVIOURS)}.")
    if not charts.parent.is_dir():
        raise UserError(f"There is no folder {charts.parent} for the charts. Make it, or change --charts.")
    home = invocation.home
    settings, own = Settings(), None
    with output.progress() as update:
        update("Reading the site")
        if home.has_data and not demo:
            with closing(node.existing_database(home, None, "simulate")) as database:
                settings = node.in_force(home, database)
                own = own_site(database, settings, seed)
        stage, facts = own or demo_site(settings, seed)
        found = study(
            stage, BEHAVIOURS[world], daily, settings, seed, lambda run: update(f"Simulating {run}")
        )
    facts |= {"clicks_follow": BEHAVIOURS[world].about, "impressions": found.policies[0].impressions}
    answer = {"simulated": True, "notice": NOTICE, "setting": facts} | msgspec.to_builtins(found)
    verdict = _verdict(answer["trial"]["against_control"])
    answer["bookings"]["verdict"] = of_bookings = _bookings_verdict(answer["bookings"])
    charts.write_text(page(found, facts, NOTICE, verdict, of_bookings), "utf-8")
    invocation.show(answer | {"verdict": verdict, "charts": str(charts.resolve())}, _for_people)


COMMANDS = (simulate,)
