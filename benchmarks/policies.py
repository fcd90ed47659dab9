"""Score the policies on Wikispeedia's real reading paths, with simulated clicks.

python -m benchmarks.policies FOLDER [policies|features|late|speed]...

The folder holds site.tar.xz, labels.tsv and access.log.gz.
"""

import gzip
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from urllib.parse import unquote

import msgspec
import numpy as np

from agents.keyword_extractor import KeywordExtractor
from agents.runtime.agent import Context
from agents.topic_miner import TopicMiner
from benchmarks.topics import load_site, read_labels
from core.arrays import Mask
from core.content.document import Document, ad_bag
from core.content.space import ContentModel
from core.content.words import keywords
from core.delivery.rules import Policy
from core.evaluation.simulation import Server, by_oracle, patterns_of
from core.evaluation.world import BEHAVIOURS, Stage, World
from core.ids import page_id
from core.learning.examples import Examples
from core.learning.fitting import IGNORANCE, fit
from core.learning.model import FEATURES, NO_TRAIT, PRIOR, ClickModel
from core.settings import Settings
from core.usage.patterns import Patterns
from storage import documents
from storage.concepts import CONTENT
from storage.database import Database
from storage.migrate import migrate

SETTINGS = Settings()
SUBJECTS = 100
DAILY, TAUGHT, JUDGED = 3000, 30_000, 3000  # impressions
SEEDS = range(5)
MAIN_WORLDS = ("mixed", "page", "visit")  # the others get two seeds
GROUPS = {
    "page_meaning, page_subject, page_topics": ("page_meaning", "page_subject", "page_topics"),
    "page_words": ("page_words",),
    "reading, reading_long": ("reading", "reading_long"),
    "topic, topic_long": ("topic", "topic_long"),
    "search, search_long": ("search", "search_long"),
    "search_meaning": ("search_meaning",),
    "pattern, pattern_long": ("pattern", "pattern_long"),
    "times_shown, just_shown, clicked": ("times_shown", "just_shown", "clicked"),
    "ad_by_subject": ("subject",),
    "ad_by_topic, ad_by_pattern": ("traits",),
    "all that is learned of each ad": ("subject", "traits", "ads"),
}


@dataclass(frozen=True)
class Wikispeedia:
    content: ContentModel
    documents: list[Document]
    paths: list[list[int]]
    categories: list[str]  # the commonest of the second level
    subjects: Mask

    @classmethod
    def read(cls, database: Database, folder: Path) -> "Wikispeedia":
        published = CONTENT.load(database)
        assert published
        pages = published.value.pages.tolist()
        with database.read() as connection:
            held = documents.of_pages(connection, pages)
        labels = {
            page_id(url): {
                ".".join(name.split(".")[:2]) for name in label["all_categories"].split(";") if name
            }
            for url, label in read_labels(folder).items()
        }
        counts = Counter(name for names in labels.values() for name in sorted(names))
        categories = [name for name, _ in counts.most_common(SUBJECTS)]
        subjects = np.array([[name in labels.get(page, ()) for name in categories] for page in pages])
        paths = _paths(folder, {page: row for row, page in enumerate(pages)})
        return cls(published.value, [held[page] for page in pages], paths, categories, subjects)

    def stage(self, seed: int, ads: int = SUBJECTS) -> Stage:
        """Each ad has only a landing page, drawn from its category, and that page's title."""
        rng, subjects = np.random.default_rng(seed), np.arange(ads) % SUBJECTS
        landings = [self.documents[rng.choice(np.flatnonzero(self.subjects[:, n]))] for n in subjects]
        names = [name.replace("_", " ").split(".") for name in self.categories]
        return Stage(
            content=self.content,
            paths=self.paths,
            subjects=self.subjects,
            families=np.unique([name[0] for name in names], return_inverse=True)[1],
            searches=[tuple(keywords(name[-1], "en")) for name in names],
            ads=self.content.space.embed(
                [ad_bag(page.title, "", [], page, "en", SETTINGS.content) for page in landings]
            ),
            ad_subjects=subjects,
        )


def _paths(folder: Path, rows: dict[int, int]) -> list[list[int]]:
    paths: list[list[int]] = []
    latest: dict[str, tuple[float, list[int]]] = {}
    with gzip.open(folder / "access.log.gz", "rt") as log:
        for address, _, _, stamp, zone, _, path, *_ in map(str.split, log):
            if (row := rows.get(page_id(unquote(path)))) is not None:
                at = datetime.strptime(stamp + zone, "[%d/%b/%Y:%X%z]").timestamp()
                then, visit = latest.get(address, (0.0, []))
                if at - then > SETTINGS.usage.session_gap_s:
                    paths.append(visit := [])
                visit.append(row)
                latest[address] = at, visit
    return paths


class Trial:
    def __init__(self, stage: Stage, patterns: Patterns, behaviour: str, seed: int) -> None:
        self._patterns, self._seed = patterns, seed
        self.world = World(
            stage, BEHAVIOURS[behaviour], (TAUGHT + JUDGED) // DAILY, DAILY, np.random.default_rng([seed, 1])
        )
        self.taught, self.judged = self.world.views[:TAUGHT], self.world.views[TAUGHT:]

    def server(self, taught_by: Policy | None = None) -> Server:
        server = Server(self.world, self._patterns, SETTINGS, np.random.default_rng([self._seed, 2]))
        if taught_by:
            server.serve(self.taught, taught_by)
            server.mine(self.taught[-1].at)
        return server

    def rate(self, server: Server, policy: Policy) -> float:
        return float(server.serve(self.judged, policy, learning=False).expected.mean())


def trials(site: Wikispeedia, patterns: Patterns, behaviour: str, seeds: range) -> Iterator[Trial]:
    return (Trial(site.stage(seed), patterns, behaviour, seed) for seed in seeds)


def policies(site: Wikispeedia, patterns: Patterns) -> None:
    print("| World | `paper` | `contextual` | `learned`, no clicks | `learned` | Oracle | Predicted / true |")
    for name in BEHAVIOURS:
        rows = []
        for trial in trials(site, patterns, name, SEEDS if name in MAIN_WORLDS else SEEDS[:2]):
            fresh, taught = trial.server(), trial.server("learned")
            learned = taught.serve(trial.judged, "learned", learning=False)
            rates = (
                trial.rate(taught, "paper"),
                trial.rate(fresh, "contextual"),
                trial.rate(fresh, "learned"),
                learned.expected.mean(),
                by_oracle(trial.world, trial.judged).expected.mean(),
            )
            rotation = np.mean([trial.world.click_rates(view, Counter()).mean() for view in trial.judged])
            rows.append([*(np.array(rates) / rotation), learned.predicted.sum() / learned.expected.sum()])
        print(f"| `{name}` |", " | ".join(f"{value:.2f}" for value in np.mean(rows, axis=0)), "|", flush=True)


def without(examples: Examples, names: tuple[str, ...]) -> ClickModel:
    """The model that the same impressions would have taught, had some of their features been unknown."""
    kept = np.array([name not in names for name in FEATURES])
    blinded = replace(
        examples,
        features=examples.features * kept,
        subjects=examples.subjects * ("subject" not in names),
        traits=np.full_like(examples.traits, NO_TRAIT) if "traits" in names else examples.traits,
        ads=np.ones_like(examples.ads) if "ads" in names else examples.ads,
    )
    model = fit(IGNORANCE, blinded, PRIOR).model
    return msgspec.structs.replace(model, weights=model.weights * [*kept, True, True])


def features(site: Wikispeedia, patterns: Patterns) -> None:
    worlds = ("mixed", "page", "visitor", "pattern", "search")
    changes: dict[str, list[float]] = {group: [] for group in GROUPS}
    for name in worlds:
        rows = []
        for trial in trials(site, patterns, name, SEEDS[:2]):
            server, rates = trial.server("learned"), []
            for names in ((), *GROUPS.values()):
                server.adopt(without(server.trainer.window(), names))
                rates.append(trial.rate(server, "learned"))
            rows.append(np.array(rates[1:]) / rates[0] - 1)
        for group, change in zip(GROUPS, np.mean(rows, axis=0), strict=True):
            changes[group].append(change)
    print("| Without |", " | ".join(f"`{name}`" for name in worlds), "|")
    for group, row in changes.items():
        print(f"| {group} |", " | ".join(f"{change:+.1%}" for change in row), "|")


def late(site: Wikispeedia, patterns: Patterns) -> None:
    """An ad with three times the usual appeal joins halfway, or is there from the start."""
    for trial in trials(site, patterns, "mixed", SEEDS[:2]):
        ad, half, shares = 4, TAUGHT // 2, []
        trial.world.appeal[ad] = 3
        for withheld in ((ad,), ()):
            server = trial.server()
            server.serve(trial.taught[:half], "learned", withheld=withheld)
            shown = server.serve(trial.world.views[half:], "learned").ads[-JUDGED:]
            shares.append(np.mean(shown == ad))
        best = np.mean(by_oracle(trial.world, trial.judged).ads == ad)
        print(f"Share of slots: {shares[0]:.1%} if late, {shares[1]:.1%} if not, {best:.1%} by the oracle")


def speed(site: Wikispeedia, patterns: Patterns) -> None:
    for ads in (100, 1000, 10_000):
        trial = Trial(site.stage(0, ads), patterns, "mixed", 0)
        server = trial.server()
        server.serve(trial.taught[:5000], "learned")
        began = time.process_time()
        trial.rate(server, "learned")
        each = (time.process_time() - began) / JUDGED
        print(f"{ads:,} ads: {each * 1e6:.0f} µs a decision, the simulated visitor included")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (policies, features, late, speed)}
    with tempfile.TemporaryDirectory() as home:
        scratch = Database(Path(home))
        migrate(scratch)
        load_site(scratch, Path(sys.argv[1]))
        for agent in (KeywordExtractor, TopicMiner):
            agent(Context(SETTINGS, scratch, lambda *_: None)).catch_up()
        wikispeedia = Wikispeedia.read(scratch, Path(sys.argv[1]))
    for name in sys.argv[2:] or parts:
        parts[name](wikispeedia, patterns_of(wikispeedia.stage(0), SETTINGS))
