"""The `audience` commands: demographics from browsing history."""

import zlib
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any

import click

from console.cli.commands.base import Answer, Invocation, invoked
from console.cli.commands.columns import column_option
from console.cli.output import print_csv, print_facts, print_table, progress, say
from core.common.errors import UserError

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_COUNT = click.IntRange(0)

_PANEL_HELP = "A table: user, gender, age."
_VISITS_HELP = "A table: user, site, visits."
_SITES_HELP = "A table: site, text."


@click.group()
def audience() -> None:
    """Learn who reads the site from a survey panel."""


def _read(path: Path) -> tuple[str, bytes]:
    from core.common.settings.audience import MAX_FILE_BYTES

    if path.stat().st_size > MAX_FILE_BYTES:
        raise UserError(f"{path} is over {MAX_FILE_BYTES // 10**6} MB. Leave out the rarest sites.")
    return path.name, path.read_bytes()


def _uploads(columns: dict[str, str], **paths: Path | None) -> Answer:
    from agents.runtime.calls import MAX_DEFLATED_BYTES

    files = {role: _read(path) for role, path in paths.items() if path}
    packed = {role: (name, zlib.compress(data)) for role, (name, data) in files.items()}
    if sum(len(data) for _, data in packed.values()) > MAX_DEFLATED_BYTES:
        raise UserError(
            f"The files compress to over {MAX_DEFLATED_BYTES // 10**6} MB. Leave out the rarest sites."
        )
    return {
        role: {"name": name, "deflated": data, "columns": columns} for role, (name, data) in packed.items()
    }


def _print_panel(answer: Answer) -> None:
    say("{users:,} users, {rows:,} rows, {sites:,} sites ({sites_with_text:,} with text).".format(**answer))
    removed = (f"{count:,} {what.replace('_', ' ', 2)}" for what, count in answer["removed"].items())
    say(f"The filters removed {', '.join(removed)}.")
    for note in answer["notes"]:
        say(note, "yellow")


def _scored(answer: Answer) -> Answer:
    return {name: answer[name] for name in ("gender", "age") if answer[name]} | dict(answer["attributes"])


def _print_scores(answer: Answer) -> None:
    _print_panel(answer)
    scored = _scored(answer)
    measures = ("accuracy", "majority", "auc", "macro_f1", "calibration_error", "unknown")
    say(f"\nThe {answer['method']} method, over {answer['seeds']} splits of 3:2", "bold")
    print_table([{"attribute": name} | {m: scores[m] for m in measures} for name, scores in scored.items()])
    say("\nAccuracy by length of history", "bold")
    print_table(
        [{"attribute": name} | row for name, scores in scored.items() for row in scores["by_history"]]
    )
    for study, results in groupby(answer["studies"], itemgetter("study")):
        say(f"\n{study}", "bold")
        print_table(
            [
                {"variant": result["variant"]}
                | {f"{name} {m}": v for name, scores in result["scores"].items() for m, v in scores.items()}
                for result in results
            ]
        )
    if answer["charts"]:
        say(f"\nThe charts are in {answer['charts']}")


@audience.command()
@click.option("--panel", type=_FILE, required=True, help=_PANEL_HELP)
@click.option("--visits", type=_FILE, required=True, help=_VISITS_HELP)
@click.option("--sites", type=_FILE, help=_SITES_HELP)
@click.option("--method", type=click.Choice(["default", "paper"]), default="default")
@click.option(
    "--scheme", type=click.Choice([tf + idf for tf in "dbla" for idf in "uds"]), help="For the paper's."
)
@click.option("--aggregation", type=click.Choice(["log", "weighted", "simple"]), help="For the paper's.")
@click.option("--seeds", type=click.IntRange(1, 100), default=5, show_default=True, help="How many splits.")
@click.option("--compare", is_flag=True, help="Rerun the paper's studies too.")
@click.option(
    "--charts",
    type=click.Path(dir_okay=False, path_type=Path),
    default="audience-studies.html",
    show_default=True,
    help="Where --compare draws them.",
)
@click.option("--attribute", "attributes", multiple=True, metavar="COLUMN", help="One more to learn.")
@click.option("--unit", metavar="page|section|domain", help="What counts as one site.")
@click.option("--tag", "tags", multiple=True, help="A part of crawled text to use.")
@click.option("--vectors", metavar="SOURCE", help="auto, wordllama, lsa, train, hub:NAME or a file.")
@click.option("--least-traffic", type=_COUNT, help="Visits to a site, in all.")
@click.option("--least-visits", type=_COUNT, help="Visits by one user to one site.")
@click.option("--least-words", type=_COUNT, help="Words in a site's text.")
@click.option("--least-history", type=_COUNT, help="Sites in a user's history.")
@column_option
@invoked
def evaluate(
    invocation: Invocation,
    columns: dict[str, str],
    panel: Path,
    visits: Path,
    sites: Path | None,
    charts: Path,
    **given: Any,
) -> None:
    """Score the model on held-out users. It needs no daemon.

    The options from --attribute on take the place of the home folder's [audience] settings.
    """
    import msgspec

    from agents.runtime.workbooks import open_file
    from console.cli.audience import charts as drawing
    from console.cli.audience.scoring import Wanted, score
    from console.daemon import settings_file
    from core.common.forms import Mistakes, fill
    from core.common.settings import Settings
    from core.common.settings.audience import AudienceSettings

    given = {name: value for name, value in given.items() if value not in (None, ())}
    if given.keys() & {"scheme", "aggregation"}:
        given["method"] = "paper"
    wanted = Wanted(**{name: given.pop(name) for name in Wanted._fields if name in given})
    file = invocation.home.settings_file
    settings = settings_file.load(file) if file.exists() else Settings()
    written = msgspec.json.decode(msgspec.json.encode(msgspec.structs.asdict(settings.audience) | given))
    try:
        settings = msgspec.structs.replace(settings, audience=fill(AudienceSettings, written))
    except Mistakes as mistakes:
        raise UserError("\n".join(map(str, mistakes.found))) from None
    members, histories = (open_file(*_read(path), columns) for path in (panel, visits))
    files = members, histories, open_file(*_read(sites), columns) if sites else None
    with progress() as update:
        answer = score(files, settings, wanted, update)
    if wanted.compare:
        majorities = {name: scores["majority"] for name, scores in _scored(answer).items()}
        charts.write_text(drawing.page(answer, majorities), "utf-8")
    invocation.show(answer | {"charts": str(charts) if wanted.compare else None}, _print_scores)


@audience.command()
@click.option("--panel", type=_FILE, help=f"{_PANEL_HELP} It replaces the stored panel.")
@click.option("--visits", type=_FILE, help=f"{_VISITS_HELP}  [default: the users' visits to your sites]")
@click.option("--sites", type=_FILE, help=_SITES_HELP)
@click.option("--crawl", is_flag=True, help="Fetch the listed sites that have no text.")
@column_option
@invoked
def train(
    invocation: Invocation,
    columns: dict[str, str],
    panel: Path | None,
    visits: Path | None,
    sites: Path | None,
    crawl: bool,
) -> None:
    """Import a panel if one is given, train on it, and score the visitors."""
    notes = []
    if panel:
        uploads = _uploads(columns, panel=panel, visits=visits, sites=sites)
        notes = invocation.api.post("audience/import", crawl=crawl, **uploads)["notes"]
    elif visits or sites or crawl:
        raise UserError("--visits, --sites and --crawl go with --panel. Give that too.")

    def for_people(answer: Answer) -> None:
        _print_panel(answer)
        print_facts(answer["classes"])
        say(f"The model is in use, with predictions for {answer['visitors']:,} visitors.")

    trained = invocation.wait_for("audience/train", "Training")
    invocation.show(trained | {"notes": notes + trained["notes"]}, for_people)


@audience.command()
@click.argument("visitors", metavar="[VISITOR]...", nargs=-1)
@click.option("--visits", type=_FILE, help=f"{_VISITS_HELP} Nothing of it is stored.")
@click.option("--sites", type=_FILE, help=f"{_SITES_HELP} For sites that the panel's files lack.")
@column_option
@invoked
def predict(
    invocation: Invocation,
    columns: dict[str, str],
    visitors: tuple[str, ...],
    visits: Path | None,
    sites: Path | None,
) -> None:
    """Predict for consenting visitors, or for the users in a file of visits."""
    if bool(visitors) == bool(visits):
        raise UserError("Name visitors by their ids, or give --visits.")

    def row(found: Answer) -> Answer:
        shares = found["probabilities"]
        cells = {a: f"{c} ({shares[a][c]:.0%})" if a in shares else c for a, c in found["likeliest"].items()}
        return {"user": found["user"], **cells, "likely_minor": found["likely_minor"]}

    answer = invocation.api.post(
        "audience/predict", visitors=visitors, **_uploads(columns, visits=visits, sites=sites)
    )
    invocation.show(answer, lambda answer: print_table([row(found) for found in answer["predictions"]]))


@audience.command()
@invoked
def report(invocation: Invocation) -> None:
    """Estimate who reads each site, section and topic, and who saw each campaign."""

    def for_people(answer: Answer) -> None:
        for note in answer["notes"]:
            say(note, "yellow")
        for attribute in answer["attributes"]:
            rows = [
                {"by": group["by"], "name": group["name"], "visitors": group["visitors"]}
                | {
                    c: "{share:.0%} ({low:.0%}–{high:.0%})".format(**s)
                    for c, s in group["shares"][attribute].items()
                }
                for group in answer["groups"]
            ]
            if rows:
                say(f"\n{attribute.capitalize()}, with 95% intervals", "bold")
                print_table(rows)
        hidden = "\nGroups hidden for having under {least_group} visitors with a prediction: {hidden:,}."
        say(hidden.format(**answer))

    invocation.show(invocation.api.get("audience/report"), for_people)


@audience.command("sites")
@invoked
def site_texts(invocation: Invocation) -> None:
    """Print the panel sites' text as CSV, by tag, for `evaluate --sites`."""
    answer = invocation.api.get("audience/sites")
    invocation.show(answer, lambda _: print_csv(answer["columns"], answer["sites"]))


@audience.command()
@invoked
def clear(invocation: Invocation) -> None:
    """Delete the panel, the model and the predictions."""
    answer = invocation.api.post("audience/clear")
    invocation.show(answer, lambda _: say("The panel and all that came of it are gone."))


COMMANDS = (audience,)
