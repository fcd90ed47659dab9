"""How often a page gets its own chapter's ad, in three languages of The Debian Administrator's Handbook.

python -m benchmarks.languages FOLDER     # the `html` folder of Debian's package debian-handbook
"""

import csv
import sys
from pathlib import Path

import lxml.html
import numpy as np

from core.common.settings.content import ContentSettings
from core.content.ads import AdReader, Wording, fit
from core.content.document import analyse
from core.content.markup import read_html
from core.content.mining import Corpus, mine
from core.learning.model import FEATURES
from storage.models import pretrained

SETTINGS = ContentSettings()


def chapters(folder: Path) -> dict[str, str]:
    """By page, from the table of contents."""
    found, chapter = {}, ""
    for entry in lxml.html.parse(folder / "index.html").xpath("//dt/span[a]"):
        page = entry[0].get("href").partition("#")[0]
        chapter = chapter if entry.get("class") == "section" else page.removesuffix(".html")
        found[page] = chapter
    return found


def shares(folder: Path, ads: list[dict[str, str]]) -> list[float]:
    by_page, names = chapters(folder), [ad["chapter"] for ad in ads]
    held = {n: analyse(read_html((folder / page).read_text("utf-8"))) for n, page in enumerate(by_page)}
    right = np.array([names.index(each) if each in names else -1 for each in by_page.values()])
    content = mine(Corpus.gather([held], SETTINGS), SETTINGS, None, {}, 0, pretrained.embed)
    pages, scores = content.space.subjects(content.vectors.latent), []
    for embed in (None, pretrained.embed):
        read = AdReader(content, SETTINGS, embed).read([Wording(ad[folder.name]) for ad in ads])
        words = FEATURES["page_words"].mean * content.vectors.similarity(read, 1)
        scores.append(FEATURES["page_subject"].mean * fit(pages @ read.subjects.T) + words)
    return [
        np.mean((each.argmax(axis=1) == right)[right >= 0])
        for each in (content.vectors.similarity(read), *scores)
    ]


if __name__ == "__main__":
    with Path(__file__).with_name("handbook_copy.tsv").open(encoding="utf-8") as file:  # a model wrote it
        copy = list(csv.DictReader(file, delimiter="\t"))
    print("Language: the ad's own words; with its nearest pages; with pretrained vectors too")
    for language in list(copy[0])[1:]:
        print(
            f"{language}:", "; ".join(f"{share:.0%}" for share in shares(Path(sys.argv[1]) / language, copy))
        )
