"""Commands that feed the miners and show what they found."""

from urllib.parse import unquote, urlsplit

import click

from console.cli.commands.base import Answer, Invocation, invoked
from console.cli.output import print_facts, print_table, say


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

    def row(topic: Answer) -> Answer:
        pages, words = topic["pages"], topic["keywords"][:6]
        return {"id": topic["id"], "pages": len(pages), "keywords": words, "typical page": _paths(pages[:1])}

    def for_people(answer: Answer) -> None:
        rows = [row(topic) for topic in answer["topics"]]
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
@click.option("--title", default="", help="The title that the tag would send.")
@click.option("--search", default="", help="What they searched for.")
@click.option("--placement", default="", help="Only this placement.  [default: the page's own slots]")
@click.option("--size", default="", metavar="WxH", help="One slot of this size, in place of the page's own.")
@click.option("--slot", type=int, metavar="N", help="Only the page's Nth slot.")
@click.option(
    "--floor", type=float, metavar="CPM", help="What other demand pays.  [default: each slot's own]"
)
@click.option("--device", type=click.Choice(["desktop", "mobile", "tablet"]), default="desktop")
@click.option("--country", default="", metavar="CODE")
@click.option("--region", default="", metavar="CODE", help="Such as DE-BY.")
@click.option("--city", default="", metavar="NAME")
@click.option("--language", default="", metavar="TAG")
@click.option("--value", "values", metavar="KEY=VALUE", multiple=True, help="A custom key-value.")
@click.option("--top", default=15, show_default=True, help="How many ads, and excluded ads, the tables show.")
@invoked
def explain(invocation: Invocation, values: tuple[str, ...], top: int, **given: str | float | None) -> None:
    """Show who gets each slot of a page, and why the other ads don't."""

    def for_people(answer: Answer) -> None:
        topic = answer["topic"] and f"{answer['topic']} ({', '.join(answer['topic_keywords'][:5])})"
        page = answer["url"] if answer["crawled"] else f"{answer['url']} (not crawled)"
        page += " (sensitive)" if answer["sensitive"] else ""
        policy = f"{answer['policy']} ({'with' if answer['mode'] == 'personalised' else 'without'} a visitor)"
        print_facts({"page": page, "policy": policy, "topic": topic, "pattern": answer["pattern"]})
        for note in answer["notes"]:
            say(note)
        _print_slots(answer)
        named = [(f"{ad['campaign']}/{ad['id']}", ad) for ad in answer["ads"]]
        eligible = [(name, ad) for name, ad in named if not ad["excluded_by"]][:top]
        learned = answer["policy"] == "learned"
        ranked = [
            {"ad": name, "tier": ad["tier"], "bid /1000": ad["bid_per_thousand"]}
            | (
                {"click rate": f"{ad['click_rate']:.2%}", "log-odds": _log_odds(ad)}
                if learned
                else {"score": ad["score"]}
                | {
                    key: v
                    for key, v in (ad["signals"] | ad["factors"]).items()
                    if any(o["signals"].get(key, 1) for _, o in eligible)
                }
            )
            for name, ad in eligible
        ]
        causes = [{"ad": name, "slot": ad["slot"], "what happens": ad["cause"]} for name, ad in eligible]
        excluded = [
            {"ad": name, "excluded by": ad["excluded_by"], "cause": ad["cause"]}
            for name, ad in named
            if ad["excluded_by"]
        ]
        for rows in filter(None, (causes, ranked, excluded[:top])):
            say()
            print_table(rows)
        if (hidden := len(named) - len(ranked) - len(excluded[:top])) or not named:
            say(f"\n{hidden:,} more ads: use --top or --json." if named else "\nThere are no ads yet.")

    pairs = {key: value for key, _, value in (pair.partition("=") for pair in values)}
    invocation.show(invocation.api.post("explain", values=pairs, **given), for_people)


def _print_slots(answer: Answer) -> None:
    say(f"\n{answer['slots_note']}")
    print_table(
        [
            {"slot": slot["number"], "placement": slot["placement"] or None, "takes": slot["room"]}
            | {"floor": slot["floor"] or None, "likeliest ad": slot["winner"] or "none"}
            for slot in answer["slots"]
        ]
    )


def _log_odds(ad: Answer) -> str:
    """The base, then what each feature added to it."""
    terms = [("base", ad["base"]), *sorted(ad["signals"].items(), key=lambda pair: -abs(pair[1]))]
    return ", ".join(f"{name}={value:+.2f}" for name, value in terms if abs(value) >= 0.005)


COMMANDS = (crawl, mine, topics, patterns, explain)
