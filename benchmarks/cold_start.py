"""Sales copy on Wikispeedia before any click, over HTTP from the real daemon. The click rates are simulated.

python -m benchmarks.cold_start FOLDER [EARLIER_CHECKOUT]

An earlier checkout is measured first, on the same home.
"""

import csv
import random
import sys
import tempfile
from pathlib import Path
from urllib.parse import quote, unquote

import numpy as np

from benchmarks.policies import read_paths
from benchmarks.topics import read_labels
from core.common.ids import page_id
from tests.support.daemon import PROGRAM, Daemon
from tests.support.site import served

FLOOR, PEAK = 0.005, 0.08  # click rates, with no interest in an ad's subject and with full interest
ARTICLES, VISITS, LONGEST = 2500, 500, 8
SETTINGS = "[model]\nclick_wait_s = 86400"  # so that nothing is learned


def held_out_ads() -> list[dict[str, str]]:
    """A model wrote them. The constants were chosen on the other half."""
    with Path(__file__).with_name("sales_copy.tsv").open(encoding="utf-8") as file:
        return [ad for n, ad in enumerate(csv.DictReader(file, delimiter="\t")) if n % 4 >= 2]


def lifts(daemon: Daemon, folder: Path) -> dict[str, float]:
    ads, labels, rng = held_out_ads(), read_labels(folder), random.Random(0)
    urls = list(labels)
    subjects = [
        {".".join(name.split(".")[:2]) for name in labels[url]["all_categories"].split(";")} for url in urls
    ]
    suits = np.array([[ad["category"] in each for ad in ads] for each in subjects])
    paths = read_paths(folder, {page_id(url): row for row, url in enumerate(urls)})
    written = (
        {"id": "a", "title": ad["title"], "text": ad["text"], "url": f"{daemon.site}/gone/{n}"}
        for n, ad in enumerate(ads)
    )
    daemon.apply(
        *({"id": str(n), "advertiser": str(n), "ads": [ad]} for n, ad in enumerate(written)), targeting={}
    )
    daemon.learn()

    def lift(views: list[tuple[np.ndarray, dict[str, str]]]) -> float:
        rates = FLOOR + (PEAK - FLOOR) * np.array([interest for interest, _ in views])
        return float(
            rates[np.arange(len(views)), [int(ad["campaign"]) for _, ad in views]].mean() / rates.mean()
        )

    def path_of(row: int) -> str:
        return quote(unquote(urls[row]))

    articles = [
        (suits[row], daemon.ad(path_of(row))) for row in rng.sample([r for p in paths for r in p], ARTICLES)
    ]
    followed, referred = [], []
    for n, path in enumerate(each[:LONGEST] for each in rng.sample(paths, VISITS)):
        for row in path:
            daemon.show(path_of(row), visitor=f"{daemon.pid}-{n}")
        interest, before = (
            suits[path].sum(axis=0) / sum(len(subjects[row]) for row in path),
            daemon.site + path_of(path[-1]),
        )
        followed.append((interest, daemon.ad("/", visitor=f"{daemon.pid}-{n}", referrer=before)))
        referred.append((interest, daemon.ad("/", referrer=before)))
    return {"articles": lift(articles), "front page": lift(followed), "with no consent": lift(referred)}


if __name__ == "__main__":
    data, earlier = Path(sys.argv[1]), [[sys.executable, f"{each}/run_system.py"] for each in sys.argv[2:]]
    with served(data) as site, tempfile.TemporaryDirectory() as home:
        for program in (*earlier, PROGRAM):
            with Daemon(Path(home), site.url, SETTINGS, program=program) as running:
                found = lifts(running, data)
            print(
                program[1], *(f"{name}: {value:.2f}" for name, value in found.items()), sep="; ", flush=True
            )
