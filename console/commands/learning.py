"""Commands that feed the miners and show what they found."""

from urllib.parse import unquote, urlsplit

import click

from console.commands.base import Answer, Invocation, invoked
from console.output import print_facts, print_table, progress, say
from core.errors import Refusal

_COUNTS = ("records", "page_views", "ad_events", "rejected", "known", "bots")


def _paths(urls: list[str]) -> str:
    return "\n".join(unquote(urlsplit(url)._replace(scheme="", netloc="").geturl()) for url in urls)


@click.command()
@invoked
def crawl(invocation: Invocation) -> None:
    """Bring the sites' pages up to date."""

    def for_people(answer: Answer) -> None:
        details = ", ".join(f"{answer[key]:,} {key}" for key in ("fetched", "gone", "failed", "blocked"))
        say(f"{answer['pages']:,} pages are held ({details}).")
        for warning in answer["warnings"]:
            say(warning, "yellow")

    invocation.show(invocation.wait_for("crawl", "Crawling"), for_people)


@click.command("import")
@click.argument("paths", metavar="FILE...", nargs=-1, required=True)
@click.option("--site", metavar="URL", help="Whose logs these are.  [default: the first site]")
@invoked
def import_files(invocation: Invocation, paths: tuple[str, ...], site: str | None) -> None:
    """Read web logs and ad logs: files, folders, or - for standard input."""
    from msgspec.structs import asdict

    from console import upload

    api, files, refusals = invocation.api, [], []
    with progress() as update:
        for path in upload.files(paths):
            try:
                for piece, done in upload.pieces(path, site):
                    totals = api.post("import", **asdict(piece))
                    update(f"Importing {piece.name}: {done:.0%}, {totals['records']:,} new records")
                    if piece.last:
                        files.append({"file": piece.name, **totals})
            except Refusal as refusal:  # the other files still go in
                refusals.append(str(refusal))

    def for_people(answer: Answer) -> None:
        print_table([{key: file[key] for key in ("file", "format", *_COUNTS)} for file in files])
        for file in files:
            for problem in file["problems"]:
                say(f"{file['file']}, line {problem['line']}: {problem['cause']}", "yellow")

    answer = {key: sum(file[key] for file in files) for key in _COUNTS} | {"files": files}
    if not refusals:
        invocation.show(answer, for_people)
        return
    others = f"\n{len(files):,} files were read, with {answer['records']:,} new records." if files else ""
    raise Refusal("\n".join(dict.fromkeys(refusals)) + others)


@click.command()
@invoked
def mine(invocation: Invocation) -> None:
    """Have every miner catch up now."""
    wording = "Serving {topics:,} topics over {pages:,} pages, and {patterns:,} visiting patterns."
    invocation.show(invocation.wait_for("mine", "Mining"), lambda answer: say(wording.format(**answer)))


@click.command()
@invoked
def topics(invocation: Invocation) -> None:
    """Show the site's topics."""

    def for_people(answer: Answer) -> None:
        rows = [
            {
                "id": t["id"],
                "pages": len(t["pages"]),
                "keywords": t["keywords"][:6],
                "typical page": _paths(t["pages"][:1]),
            }
            for t in answer["topics"]
        ]
        print_table(rows) if rows else say("There are no topics yet. Run `smarttarget crawl`, then `mine`.")

    invocation.show(invocation.api.get("topics"), for_people)


@click.command()
@invoked
def patterns(invocation: Invocation) -> None:
    """Show the visiting patterns and their response to ads."""

    def row(pattern: Answer) -> Answer:
        best = [ad for ad in pattern["ads"] if ad["clicked"]][:2]
        return {
            "id": pattern["id"],
            "sessions": pattern["sessions"],
            "share": f"{pattern['share']:.1%}",
            "typical pages": _paths(pattern["pages"][:3]),
            "ads clicked": "\n".join(f"{ad['ad']} ({ad['clicked']:,} of {ad['shown']:,})" for ad in best),
        }

    def for_people(answer: Answer) -> None:
        if rows := [row(pattern) for pattern in answer["patterns"]]:
            print_table(rows, ["share"])
        else:
            say("There are no patterns yet. Run `smarttarget import LOG`, then `mine`.")

    invocation.show(invocation.api.get("patterns"), for_people)


@click.command()
@click.option("--url", required=True, help="The page.")
@click.option("--visitor", metavar="ID", help="As this consenting visitor would see it next.")
@click.option("--search", default="", help="What they searched for.")
@click.option("--placement", default="")
@click.option("--size", default="", metavar="WxH")
@click.option("--device", type=click.Choice(["desktop", "mobile", "tablet"]), default="desktop")
@click.option("--country", default="", metavar="CODE")
@click.option("--language", default="", metavar="TAG")
@click.option("--value", "values", metavar="KEY=VALUE", multiple=True, help="A custom key-value.")
@click.option("--top", default=15, show_default=True, help="How many ads, and excluded ads, the tables show.")
@invoked
def explain(invocation: Invocation, values: tuple[str, ...], top: int, **given: str | None) -> None:
    """Show each ad's score by signal, or the rule that excludes it."""

    def for_people(answer: Answer) -> None:
        topic = answer["topic"] and f"{answer['topic']} ({', '.join(answer['topic_keywords'][:5])})"
        page = (
            answer["url"]
            + ("" if answer["crawled"] else " (not crawled)")
            + (" (sensitive)" if answer["sensitive"] else "")
        )
        policy = f"{answer['policy']} ({'with' if answer['mode'] == 'personalised' else 'without'} a visitor)"
        print_facts({"page": page, "policy": policy, "topic": topic, "pattern": answer["pattern"]})
        named = [(f"{ad['campaign']}/{ad['id']}", ad) for ad in answer["ads"]]
        eligible = [(name, ad) for name, ad in named if not ad["excluded_by"]][:top]
        learned = answer["policy"] == "learned"
        ranked = [
            {"ad": name, "tier": ad["tier"], "bid /1000": ad["bid_per_thousand"]}
            | (
                {"click rate": f"{ad['click_rate']:.2%}", "added to the log-odds": _added(ad["signals"])}
                if learned
                else {"score": ad["score"]}
                | {
                    key: v
                    for key, v in (ad["signals"] | ad["factors"]).items()
                    if any(_part(o, key) for _, o in eligible)
                }
            )
            for name, ad in eligible
        ]
        excluded = [{"ad": name, "excluded by": ad["excluded_by"]} for name, ad in named if ad["excluded_by"]]
        for rows in filter(None, (ranked, excluded[:top])):
            say()
            print_table(rows)
        if (hidden := len(named) - len(ranked) - len(excluded[:top])) or not named:
            say(f"\n{hidden:,} more ads: use --top or --json." if named else "\nThere are no ads yet.")

    pairs = {key: value for key, _, value in (pair.partition("=") for pair in values)}
    invocation.show(invocation.api.post("explain", values=pairs, **given), for_people)


def _added(signals: dict[str, float]) -> str:
    largest_first = sorted(signals.items(), key=lambda pair: -abs(pair[1]))
    return ", ".join(
        f"{name}\N{NO-BREAK SPACE}{value:+.2f}" for name, value in largest_first if abs(value) >= 0.005
    )


def _part(ad: Answer, name: str) -> float:
    return float(ad["signals"].get(name, 1))


COMMANDS = (crawl, import_files, mine, topics, patterns, explain)
