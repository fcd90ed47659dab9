"""The `experiment` command."""

import click

from console.cli.commands.base import Answer, Invocation, invoked
from console.cli.output import print_table, say, shown, warn_if_behind

_MEASURES = {"ctr": ("CTR", ".3%"), "cpc": ("CPC", ",.3f"), "cpa": ("CPA", ",.2f"), "ecpm": ("eCPM", ",.2f")}
_HEADINGS = [heading for heading, _ in _MEASURES.values()]


def _shaped(value: float | None, shape: str) -> str | None:
    return None if value is None else format(value, shape)


def _figures(row: Answer) -> Answer:
    counts = {name: row[name] for name in ("impressions", "clicks")} | {"orders": row["verified_conversions"]}
    return counts | {heading: _shaped(row[name], shape) for name, (heading, shape) in _MEASURES.items()}


def _print_arms(answer: Answer) -> None:
    rows = [
        {"arm": arm["id"], "policy": arm["policy"], "share": f"{arm['share']:.1%}", "units": arm["units"]}
        | _figures(arm)
        | {"verdict": arm["verdict"].replace("_", " ")}
        for arm in answer["arms"]
    ]
    print_table(rows, ["share", *_HEADINGS])
    lifts = [
        {"arm": arm["id"], "measure": _MEASURES[name][0], "lift": f"{lift['estimate']:+.1%}"}
        | {"from": f"{lift['low']:+.1%}", "to": f"{lift['high']:+.1%}"}
        for arm in answer["arms"]
        for name, lift in arm["lift"].items()
        if lift
    ]
    if lifts:
        confidence = f"{answer['confidence']:.0%} confidence"
        say(f"\nLift over the control, with {confidence} however often you look", "bold")
        print_table(lifts, ["lift", "from", "to"])


def _print_campaigns(answer: Answer) -> None:
    rows = [
        {"campaign": campaign["id"], "booking": "yes" if campaign["is_booking"] else "no", "arm": arm["arm"]}
        | {"impressions": arm["impressions"], "clicks": arm["clicks"], "CTR": _shaped(arm["ctr"], ".3%")}
        | {
            heading: arm["lift"] and f"{arm['lift'][key]:+.1%}"
            for heading, key in (("lift", "estimate"), ("from", "low"), ("to", "high"))
        }
        for campaign in answer["campaigns"]
        for arm in campaign["arms"]
    ]
    if rows:
        say("\nBy campaign", "bold")
        print_table(rows, ["CTR", "lift", "from", "to"])


def _print_days(answer: Answer) -> None:
    if answer["daily"]:
        say("\nBy day", "bold")
        print_table(
            [{"day": row["day"], "arm": row["arm"]} | _figures(row) for row in answer["daily"]], _HEADINGS
        )
    for name, table in answer["anova"].items():
        heading, shape = _MEASURES[name]
        say(f"\nDaily {heading}", "bold")
        rows = [
            {"arm": row["arm"], "days": row["n"]}
            | {key: format(row[key], shape) for key in ("mean", "sd", "standard_error")}
            | {"95% interval": " to ".join(format(end, shape) for end in row["interval"])}
            for row in (*table["arms"], {"arm": "Total", **table["total"]})
        ]
        print_table(rows, list(rows[0])[1:], total=True)
        test = (
            "no F, as no day differs" if table["f"] is None else f"F = {table['f']:.3f}, p = {table['p']:.3g}"
        )
        say(
            f"ANOVA: sum of squares {table['ss_between']:.4g} between arms (df {table['df_between']}) and "
            f"{table['ss_within']:.4g} within (df {table['df_within']}); {test}."
        )
    if answer["anova"]:
        say("\nThe ANOVA holds for one look, planned beforehand. Decide by the lift.", "dim")
    else:
        say("\nThe ANOVA needs two days of data in each arm.", "dim")


def _for_people(answer: Answer) -> None:
    if not (run := answer["experiment"]):
        say(answer["summary"])
        return
    until = f"to {shown(run['ended_at'], 'ended_at')}" if run["ended_at"] else "and still running"
    say(f"{run['id']}: run {run['run']}, from {shown(run['started_at'], 'started_at')} {until}\n")
    say(answer["summary"] + "\n", "bold red" if answer["sample_ratio_mismatch"] else "bold")
    warn_if_behind(answer)
    _print_arms(answer)
    _print_campaigns(answer)
    _print_days(answer)
    say(
        "A unit is a consenting visitor, or else a page view. eCPM is revenue per thousand impressions. "
        f"Money is in {answer['currency']}, and days are in {answer['timezone']}.",
        "dim",
    )
    for note in answer["notes"]:
        say(note, "dim")
    if others := [f"{each['run']} ({each['id']})" for each in answer["runs"] if each != run]:
        say(f"Other runs, for --run: {', '.join(others)}.", "dim")


@click.command()
@click.option("--run", type=int, metavar="N", help="An earlier run.  [default: the latest]")
@invoked
def experiment(invocation: Invocation, run: int | None) -> None:
    """Compare the arms of the experiment in the rules."""
    invocation.show(invocation.api.get("experiment", run=run), _for_people)


COMMANDS = (experiment,)
