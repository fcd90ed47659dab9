"""Commands that show reports, and those for a visitor's rights."""

import sys
from datetime import datetime

import click

from console.cli.commands.base import Answer, Invocation, invoked
from console.cli.output import print_facts, print_table, say, warn_if_behind

_DAY = click.DateTime(["%Y-%m-%d"])


def _label(row: Answer, group: str) -> str:
    id, name = row[group], row.get(f"{group}_name")
    return f"{name} ({id})" if name and name != id else id or "not known"


def _plays(row: Answer) -> Answer:
    return dict(zip(("started", "25%", "50%", "75%", "completed"), row["quartiles"].values(), strict=True))


def _report_table(answer: Answer) -> None:
    def figures(row: Answer) -> Answer:
        def shaped(name: str, shape: str) -> str | None:
            return None if row[name] is None else format(row[name], shape)

        columns = {
            "impressions": row["impressions"],
            "viewable": row["viewable_impressions"],
            "clicks": row["clicks"],
            "CTR": shaped("ctr", ".2%"),
            "orders": row["conversions"],
            "spend": shaped("spend", ",.2f"),
            **{f"in {name}": f"{amount:,.2f}" for name, amount in row.get("other_spend", {}).items()},
            **{name: shaped(name, ",.2f") for name in ("cost", "margin") if totals.get("cost")},
            "CPC": shaped("cpc", ",.2f"),
            "CPA": shaped("cpa", ",.2f"),
            "eCPM": shaped("ecpm", ",.2f"),
            "fill": shaped("fill_rate", ".0%"),
            "reach": row["reach"],
            "rejected": sum(row["rejected"].values()),
        }
        return {
            name: v for name, v in columns.items() if totals["conversions"] or name not in ("orders", "CPA")
        }

    by, totals = answer["by"], answer["totals"]
    rows = [{name: _label(row, name) for name in by} | figures(row) for row in answer["rows"]]
    rows.append(dict.fromkeys(by, " ") | {by[0]: "Total"} | figures(totals))
    print_table(rows, figures(totals), total=True)
    if "quartiles" in totals:
        played = [
            {name: _label(row, name) for name in by} | _plays(row)
            for row in answer["rows"]
            if "quartiles" in row
        ]
        say("\nVideo and audio, by how far they were played:")
        total = dict.fromkeys(by, " ") | {by[0]: "Total"} | _plays(totals)
        print_table([*played, total], _plays(totals), total=True)
    if len(answer["rows"]) < answer["row_count"]:
        say(
            f"\nThese are {len(answer['rows']):,} of {answer['row_count']:,} rows. The total is of them all.",
            "dim",
        )
    say(f"\nMoney is in {answer['currency']}, and days are in {answer['timezone']}.", "dim")
    if reasons := [f"{count:,} {reason}" for reason, count in totals["rejected"].items() if count]:
        say(f"Not counted: {', '.join(reasons)}.", "dim")
    for note in answer["notes"]:
        say(note, "dim")


@click.command()
@click.option(
    "--by",
    metavar="DIMENSION",
    multiple=True,
    default=["campaign"],
    help="advertiser, campaign, ad, site, placement, country, device, topic, pattern, hour or day. "
    "Combine them like ad,placement.",
)
@click.option("--from", "first", type=_DAY, metavar="YYYY-MM-DD")
@click.option("--to", "last", type=_DAY, metavar="YYYY-MM-DD", help="The last day, included.")
@click.option("--advertiser", help="Only this advertiser.")
@click.option("--campaign", help="Only this campaign.")
@click.option("--currency", help="The one to show money in, if you have billed in several.")
@click.option("--sort", metavar="FIGURE", help="Put the largest first, such as by clicks, ctr or spend.")
@click.option("--limit", type=click.IntRange(1, 1000), help="Show only this many rows.")
@click.option("--csv", is_flag=True, help="Print CSV.")
@invoked
def report(
    invocation: Invocation,
    by: tuple[str, ...],
    first: datetime | None,
    last: datetime | None,
    csv: bool,
    **only: str,
) -> None:
    """Show delivery and spend."""
    query = {"by": ",".join(by), "first": first and first.date(), "last": last and last.date(), **only}
    if csv and not invocation.as_json:
        headers = invocation.api.download("report.csv", sys.stdout.buffer.write, **query)
        warn_if_behind({"events_waiting": int(headers["x-smarttarget-events-waiting"])})
    else:
        invocation.show(invocation.api.get("report", **query), _report_table)


@click.group()
def visitor() -> None:
    """See or erase a person's data."""


@visitor.command()
@click.argument("id")
@invoked
def export(invocation: Invocation, id: str) -> None:
    """Show all that is stored about a visitor."""
    invocation.show(invocation.api.post("visitor/export", visitor=id), print_facts)


@visitor.command()
@click.argument("id")
@invoked
def forget(invocation: Invocation, id: str) -> None:
    """Erase a visitor. Totals stay as they are."""

    def for_people(answer: Answer) -> None:
        outcome = "Erased." if answer["was_known"] else "Nothing was held."
        say(f"{outcome} Imports and restores will leave them out.")

    invocation.show(invocation.api.post("visitor/forget", visitor=id), for_people)


COMMANDS = (report, visitor)
