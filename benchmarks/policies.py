"""Score the policies on Wikispeedia's real reading paths, with simulated clicks.

python -m benchmarks.policies FOLDER [policies|late]...

The folder holds site.tar.xz, labels.tsv and access.log.gz.
"""

import gzip
import sys
import tempfile
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from urllib.parse import unquote

import msgspec
import numpy as np
from sklearn.metrics import log_loss
from sklearn.neural_network import MLPClassifier

from agents.keyword_extractor import KeywordExtractor
from agents.runtime.agent import Context
from agents.topic_miner import TopicMiner
from benchmarks.topics import load_site, read_labels
from core.campaigns.rules import Policy
from core.common.arrays import Ints, Mask
from core.common.ids import page_id
from core.common.settings import Settings
from core.content.ads import AdReader, AdVectors, Wording
from core.content.document import Document
from core.content.space import ContentModel
from core.content.words import keywords
from core.learning.decision_log import SUBJECT_SCALE
from core.learning.examples import Examples
from core.learning.fitting import IGNORANCE, fit, predict
from core.learning.model import FEATURES, PRIOR, ClickModel, click_rates
from core.simulation.server import Server, by_oracle, patterns_of
from core.simulation.world import BEHAVIOURS, Stage, World
from core.usage.patterns import Patterns
from storage.content import documents
from storage.db.database import Database
from storage.db.engines.sqlite import Sqlite
from storage.db.migrate import migrate
from storage.models import pretrained
from storage.models.concepts import CONTENT

SETTINGS = Settings()
SUBJECTS = 100
DAILY, TAUGHT, JUDGED = 3000, 30_000, 3000  # impressions
SEEDS = range(3)  # in the mixed world; the others get the first
CLIQUES, CLIQUE_PAGES = 25, 60
ABLATED = ("front", "cliques", "search")
GROUPS = [(name,) for name in FEATURES] + [("ad_by_subject",), ("ad", "ad_by_subject")]
WORLDS = BEHAVIOURS | {
    "front": BEHAVIOURS["mixed"]._replace(to_front=0.5),
    "scarce": BEHAVIOURS["mixed"]._replace(floor=0.0003, peak=0.006),  # about 0.2% of what `learned` shows
}


@dataclass(frozen=True)
class Wikispeedia:
    content: ContentModel
    documents: list[Document]
    paths: list[list[int]]
    categories: list[str]  # the commonest of the second level
    subjects: Mask

    @classmethod
    def mined(cls, folder: Path) -> "Wikispeedia":
        with tempfile.TemporaryDirectory() as home:
            scratch = Sqlite(Path(home))
            migrate(scratch)
            load_site(scratch, folder)
            for agent in (KeywordExtractor, TopicMiner):
                agent(Context(SETTINGS, scratch, lambda *_: None)).catch_up()
            return cls.read(scratch, folder)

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
        paths = read_paths(folder, {page: row for row, page in enumerate(pages)})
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
            ads=self.read_ads([Wording(page.title, landing=page) for page in landings]),
            ad_subjects=subjects,
            front=int(rng.choice(np.flatnonzero(self.subjects.any(axis=1)))),  # it reads like some article
        )

    def read_ads(self, ads: Sequence[Wording]) -> AdVectors:
        return AdReader(self.content, SETTINGS.content, pretrained.embedder(SETTINGS.content)).read(ads)

    def cliques(self, seed: int) -> Stage:
        """Each kind of visit keeps to its own random pages, which share nothing but their readers."""
        rng = np.random.default_rng([seed, 3])
        members = rng.choice(len(self.documents), (CLIQUES, CLIQUE_PAGES), replace=False)
        subjects = np.zeros((len(self.documents), CLIQUES), bool)
        subjects[members, np.arange(CLIQUES)[:, None]] = True
        paths = [rng.choice(members[n % CLIQUES], 2 + rng.poisson(3)).tolist() for n in range(10_000)]
        return replace(self.stage(seed, CLIQUES), paths=paths, subjects=subjects, families=np.arange(CLIQUES))


def read_paths(folder: Path, rows: dict[int, int]) -> list[list[int]]:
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
            stage, WORLDS[behaviour], (TAUGHT + JUDGED) // DAILY, DAILY, np.random.default_rng([seed, 1])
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


def trial_of(site: Wikispeedia, patterns: Patterns, world: str, seed: int) -> Trial:
    if world == "cliques":
        stage = site.cliques(seed)
        return Trial(stage, patterns_of(stage, SETTINGS), "visit", seed)
    return Trial(site.stage(seed), patterns, world, seed)


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def policies(site: Wikispeedia, patterns: Patterns) -> None:
    print_row("World", "Seed", "paper", "contextual", "no clicks", "learned", "Oracle", "Predicted / true")
    worth = {}
    for world in dict.fromkeys(["mixed", *ABLATED, *WORLDS]):
        for seed in SEEDS if world == "mixed" else SEEDS[:1]:
            trial = trial_of(site, patterns, world, seed)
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
            figures = *(np.array(rates) / rotation), learned.predicted.sum() / learned.expected.sum()
            print_row(f"`{world}`", seed, *(f"{figure:.2f}" for figure in figures))
            if world in ("mixed", "scarce") and seed == 0:
                losses = "{:.4f} against a network's {:.4f}".format(*against_a_network(taught))
                print(f"Renewed: {renewed(trial, taught):+.0%}. Log loss: {losses}")
            if world in ABLATED and world not in worth:
                worth[world] = losses_without(trial, taught)
        if world == ABLATED[-1]:
            print_row("Without", *worth)
            for group, changes in zip(GROUPS, np.transpose(list(worth.values())), strict=True):
                print_row(", ".join(group), *(f"{change:+.0%}" for change in changes))


def without(examples: Examples, names: tuple[str, ...]) -> ClickModel:
    """The model that the same impressions would have taught, had some of their features been unknown."""
    kept = np.array([name not in names for name in FEATURES])
    blinded = replace(
        examples,
        features=examples.features * kept,
        subjects=examples.subjects * ("ad_by_subject" not in names),
        ads=np.ones_like(examples.ads) if "ad" in names else examples.ads,
    )
    model = fit(IGNORANCE, blinded, PRIOR).model
    return msgspec.structs.replace(model, weights=model.weights * [*kept, True, True])


def losses_without(trial: Trial, server: Server) -> list[float]:
    """The change in click rate without each of `GROUPS`."""
    rates = []
    for names in ((), *GROUPS):
        server.adopt(without(server.trainer.window(), names))
        rates.append(trial.rate(server, "learned"))
    return [rate / rates[0] - 1 for rate in rates[1:]]


def renewed(trial: Trial, taught: Server) -> float:
    """The change in click rate from inheriting, when every ad comes back under a new id."""
    rates = []
    for inherits in (False, True):
        server, model = trial.server(), taught.trainer.model
        ads = server.snapshot.models.ads
        ads.forebears = {column: np.array([id + 1]) for column, id in enumerate(ads.ids) if inherits}
        server.adopt(msgspec.structs.replace(model, ads=model.ads + 1))
        rates.append(trial.rate(server, "learned"))
    return rates[1] / rates[0] - 1


def against_a_network(taught: Server) -> list[float]:
    """The log loss on the last fifth of the impressions: of our model, and of the best of three small neural
    networks that are given the same features."""
    window = taught.trainer.window()
    inputs = np.hstack(
        [window.features, window.subjects / SUBJECT_SCALE, window.ads[:, None] == np.unique(window.ads)]
    )
    cut, clicked = len(window) * 4 // 5, window.clicked
    ours = click_rates(predict(fit(IGNORANCE, window[:cut], PRIOR).model, window[cut:]))
    networks = (
        MLPClassifier((32,), alpha=alpha, max_iter=15, random_state=0) for alpha in (0.001, 0.01, 0.1)
    )
    theirs = (each.fit(inputs[:cut], clicked[:cut]).predict_proba(inputs[cut:]) for each in networks)
    return [log_loss(clicked[cut:], ours), min(log_loss(clicked[cut:], each) for each in theirs)]


def late(site: Wikispeedia, patterns: Patterns) -> None:
    """Five ads with three times the usual appeal join halfway, or are there from the start."""
    trial, ads, half = trial_of(site, patterns, "mixed", 0), [4, 9, 14, 19, 24], TAUGHT // 2
    trial.world.appeal[ads] = 3

    def print_shares(name: str, shown: Ints) -> None:
        print_row(name, *(f"{np.mean(shown[-JUDGED:] == ad):.1%}" for ad in ads))

    print_row("Share of the last slots", *ads)
    for name, withheld in (("Late", ads), ("From the start", [])):
        server = trial.server()
        server.serve(trial.taught[:half], "learned", withheld=withheld)
        print_shares(name, server.serve(trial.world.views[half:], "learned").ads)
    print_shares("Oracle", by_oracle(trial.world, trial.judged).ads)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (policies, late)}
    wikispeedia = Wikispeedia.mined(Path(sys.argv[1]))
    for name in sys.argv[2:] or parts:
        parts[name](wikispeedia, patterns_of(wikispeedia.stage(0), SETTINGS))
