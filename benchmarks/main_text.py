"""Score the main text of pages on trafilatura's test set, which names passages to keep and to leave out.

python -m benchmarks.main_text FOLDER [READER...]     # the `tests` folder of github.com/adbar/trafilatura

The readers other than ours need `pip install -e '.[bench]'`.
"""

import json
import sys
import time
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from w3lib.encoding import html_to_unicode

from core.content.markup import read_html

Reader = Callable[[str], str | None]


@dataclass(frozen=True)
class Sample:
    half: str  # a site's pages are all in one half
    html: str
    wanted: list[str]
    unwanted: list[str]


def samples(folder: Path) -> Iterator[Sample]:
    for url, labels in json.loads((folder / "evaldata.json").read_bytes()).items():
        path = next(path for part in ("cache", "eval") if (path := folder / part / labels["file"]).exists())
        site = (urlsplit(url).hostname or url).removeprefix("www.")
        half = "held out" if zlib.crc32(site.encode()) % 2 else "tuning"
        yield Sample(half, html_to_unicode(None, path.read_bytes())[1], labels["with"], labels["without"])


def reader(name: str) -> Reader:
    if name in ("trafilatura", "trafilatura-fast"):
        from trafilatura import extract

        return lambda html: extract(html, include_comments=False, fast=name.endswith("fast"))
    if name == "resiliparse":
        from resiliparse.extract.html2text import extract_plain_text

        return lambda html: extract_plain_text(html, main_content=True, comments=False, alt_texts=False)
    if name != "ours":
        sys.exit("The readers are ours, trafilatura, trafilatura-fast and resiliparse.")
    return lambda html: read_html(html).body


def found(passages: list[str], text: str) -> int:
    return sum(" ".join(passage.split()) in text for passage in passages)


def report(name: str, read: Reader, pages: list[Sample]) -> None:
    began = time.process_time()
    texts = [" ".join((read(page.html) or "").split()) for page in pages]
    print(f"{name}: {time.process_time() - began:.1f} s of CPU")
    tallies = {half: Counter[str]() for half in ("tuning", "held out", "all")}
    for page, text in zip(pages, texts, strict=True):
        right, wrong = found(page.wanted, text), found(page.unwanted, text)
        for half in (page.half, "all"):
            tallies[half].update(pages=1, right=right, wrong=wrong, wanted=len(page.wanted))
    for half, tally in tallies.items():
        precision, recall = (
            tally["right"] / (tally["right"] + tally["wrong"]),
            tally["right"] / tally["wanted"],
        )
        f1 = 2 * precision * recall / (precision + recall)
        print(
            f"  {half:8} {tally['pages']} pages: precision {precision:.3f}, recall {recall:.3f}, F1 {f1:.3f}"
        )


if __name__ == "__main__":
    everything = list(samples(Path(sys.argv[1])))
    for each in sys.argv[2:] or ["ours"]:
        report(each, reader(each), everything)
