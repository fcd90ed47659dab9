"""Score Agents W2 and W3 on Wikispeedia: topics against the editors' categories, and ads against pages.

python -m benchmarks.topics FOLDER     # the folder holds site.tar.xz and labels.tsv
"""

import csv
import resource
import sys
import tarfile
import tempfile
import time
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

import numpy as np
from sklearn.metrics import normalized_mutual_info_score

from agents.keyword_extractor import KeywordExtractor
from agents.runtime.agent import Context
from agents.topic_miner import TopicMiner
from core.common.ids import page_id
from core.common.settings import Settings
from core.common.settings.content import ContentSettings
from core.content.document import Bag, ad_bag
from core.content.space import ContentModel
from storage.content import documents, fetches
from storage.db.database import Database
from storage.db.engines.sqlite import Sqlite
from storage.db.migrate import migrate
from storage.models.concepts import CONTENT


@dataclass(frozen=True)
class Ad:
    category: str  # its pages are those that the editors put in this category or below it
    article: str
    title: str
    text: str
    keywords: str


# A model wrote these ads.
NARROW = [
    Ad(
        "Science.Biology.Birds",
        "Bird",
        "Birdwatching binoculars",
        "See every feather and nest",
        "birds, wings",
    ),
    Ad("Music", "Music", "Guitars and pianos", "Play the songs you love", "music, album, band"),
    Ad("Science.Chemistry", "Chemistry", "Chemistry sets", "Safe reactions at home", "element, acid, metal"),
    Ad("Design_and_Technology.Railway_transport", "Rail_transport", "Rail passes", "Go by train", "railway"),
    Ad("Science.Biology.Dinosaurs", "Dinosaur", "Dinosaur museum", "Real fossil skeletons", "jurassic"),
    Ad("Science.Physics.Space_Astronomy", "Astronomy", "Telescopes", "See planets and stars", "astronomy"),
    Ad("IT", "Computer", "Laptop sale", "Fast computers for work", "software, internet, programming"),
    Ad("Mathematics", "Mathematics", "Maths tutoring", "Algebra and geometry made easy", "theorem, number"),
    Ad(
        "Everyday_life.Food_and_agriculture",
        "Food",
        "Farm box",
        "Fresh fruit and vegetables",
        "food, cooking",
    ),
    Ad("Science.Biology.Health_and_medicine", "Medicine", "Health cover", "See a doctor today", "disease"),
]
BROAD = [
    Ad("Art", "Art", "Art prints", "Paintings by great artists", "gallery, sculpture"),
    Ad("Business_Studies", "Economics", "Business banking", "Grow your company", "money, market, finance"),
    Ad("Citizenship", "Politics", "Politics weekly", "Government and law explained", "election, rights"),
    Ad("Geography", "Geography", "City breaks", "Visit islands, rivers and mountains", "travel, country"),
    Ad("History", "History", "History books", "Wars, kings and empires", "ancient, battle"),
    Ad("IT", "Computer", "Laptop sale", "Fast computers for work", "software, internet, programming"),
    Ad("Language_and_literature", "Literature", "Book club", "Novels and poetry", "literature, language"),
    Ad("Mathematics", "Mathematics", "Maths tutoring", "Algebra and geometry made easy", "theorem, number"),
    Ad("Music", "Music", "Guitars and pianos", "Play the songs you love", "music, album, band"),
    Ad("Religion", "Religion", "Sacred texts", "Read about gods and faith", "religion, church"),
]
KINDS = ("title, article", "words only", "words, article", "words, wrong article")
WRONG_ARTICLE = "Advertising"  # stands for a shop's front page, which says nothing of the product

Labels = dict[str, dict[str, str]]


def read_labels(folder: Path) -> Labels:
    with (folder / "labels.tsv").open(encoding="utf-8") as file:
        return {unquote(row["path"]): row for row in csv.DictReader(file, delimiter="\t")}


def load_site(database: Database, folder: Path) -> None:
    """Hand the archive's pages to W2, as the crawler would."""
    with tarfile.open(folder / "site.tar.xz") as archive, database.write() as connection:
        for member in archive:
            if member.name.endswith(".html") and (file := archive.extractfile(member)):
                url, body = member.name.partition("site")[2], zlib.compress(file.read(), 1)
                fetches.append(
                    connection, [fetches.Fetch(page=page_id(url), url=url, on_site=True, deflated=body)]
                )


def topic_scores(database: Database, labels: Labels) -> tuple[float, float]:
    """The NMI of main topics and top categories, and the largest topic's share of the pages."""
    topics = TopicMiner.topics(database, Settings())
    category = {url: row["single_top_label"] for url, row in labels.items()}
    pairs = [(topic["id"], category[url]) for topic in topics for url in topic["pages"] if category.get(url)]
    sizes = [len(topic["pages"]) for topic in topics]
    return normalized_mutual_info_score(*zip(*pairs, strict=True)), max(sizes) / sum(sizes)


def ad_bags(database: Database, ads: Sequence[Ad], kind: str, settings: ContentSettings) -> list[Bag]:
    bags = []
    for ad in ads:
        page = page_id(f"/wiki/{WRONG_ARTICLE if 'wrong' in kind else ad.article}.html")
        with database.read() as connection:
            landing = documents.of_pages(connection, [page])[page] if "article" in kind else None
        text, keywords = (ad.text, ad.keywords.split(", ")) if "words" in kind else ("", [])
        bags.append(ad_bag(ad.title, text, keywords, landing, "en", settings))
    return bags


def subjects(model: ContentModel, labels: Labels, ads: Sequence[Ad]) -> dict[int, int]:
    """The right ad for each row of the model whose page is in the category of exactly one."""
    rows = {page: row for row, page in enumerate(model.pages.tolist())}
    right = {}
    for url, label in labels.items():
        categories = [f"{category}." for category in label["all_categories"].split(";")]
        fitting = [n for n, ad in enumerate(ads) if any(c.startswith(f"{ad.category}.") for c in categories)]
        if len(fitting) == 1:
            right[rows[page_id(url)]] = fitting[0]
    return right


def ad_accuracy(
    model: ContentModel, right: dict[int, int], bags: Sequence[Bag], *lexical_share: float
) -> float:
    chosen = model.vectors.similarity(model.space.embed(bags), *lexical_share).argmax(axis=1)
    return float(np.mean(chosen[list(right)] == list(right.values())))


def report(database: Database, folder: Path) -> None:
    labels = read_labels(folder)
    load_site(database, folder)
    for agent in (KeywordExtractor, TopicMiner):
        began = time.process_time()
        agent(Context(Settings(), database, lambda *_: None)).catch_up()
        print(f"{agent.name}: {time.process_time() - began:.1f} s of CPU")
    print(f"Peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10} MB (on Linux)")
    published = CONTENT.load(database)
    assert published
    model = published.value
    nmi, largest = topic_scores(database, labels)
    print(f"{len(model.space.topics)} topics, NMI {nmi:.3f}, the largest {largest:.1%} of pages")
    print(f"Sensitive: {model.sensitive.mean():.1%} of pages")
    for name in ("Jazz", "France", "Tiger", "Cancer", "Islam", "Election"):
        print(f"  {name}: {model.sensitive[model.pages == page_id(f'/wiki/{name}.html')].item()}")
    shares = (0, 0.25, 0.5, 0.75, 0.9, 1)
    for name, ads in (("Narrow", NARROW), ("Broad", BROAD)):
        right = subjects(model, labels, ads)
        print(f"\n{name} subjects, {len(right)} pages. Own ad first, by lexical share {shares}:")
        for kind in KINDS:
            for weight in (0.25, 0.5, 1, 2) if "article" in kind else (0,):
                bags = ad_bags(database, ads, kind, ContentSettings(landing_weight=weight))
                scores = " ".join(f"{ad_accuracy(model, right, bags, share):.3f}" for share in shares)
                print(f"  {kind:21} landing_weight {weight:<4} {scores}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        scratch = Sqlite(Path(home))
        migrate(scratch)
        report(scratch, Path(sys.argv[1]))
