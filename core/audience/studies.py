"""The paper's classifier, and its comparisons, on the operator's own panel."""

import re
import warnings
from collections.abc import Callable, Iterator, Mapping
from functools import cache, partial
from itertools import combinations
from typing import Any

import msgspec
import numpy as np
from scipy import sparse
from scipy.special import softmax
from sklearn.calibration import CalibratedClassifierCV
from sklearn.decomposition import TruncatedSVD
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, ShuffleSplit, cross_val_score
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import StandardScaler, normalize
from sklearn.svm import SVR, LinearSVC, LinearSVR

from core.audience.evaluation import SEEDS, Holdout, Method, auc, default_method, splits
from core.audience.features import Block
from core.audience.files import Parts
from core.audience.panel import Panel, bag_of, chosen_text
from core.audience.paper import AGGREGATIONS, SCHEMES, Embed, Lexicon, site_shares, user_vectors, with_entries
from core.audience.training import AudienceTrainer
from core.common.arrays import Floats, Ints, unit_rows
from core.common.errors import UserError

MAX_USERS = 3000  # on each side of a split; the studies fit some 2,000 models
LSI_TOPICS = 300
TAGGED_SITES = 2000  # the most visited, as in the paper
LEAST_SITES = 20
LEAST_VISITORS = 5  # for a site's audience share to mean anything

_CLASSIFIERS: dict[str, Callable[[], tuple[Any, dict[str, Any]]]] = {
    "SVM": lambda: (LinearSVC(dual=False, tol=1e-2), {"C": [1e-4, 1e-3, 1e-2, 1e-1]}),
    "logistic regression": lambda: (LogisticRegression(), {"C": [1e-3, 1e-2, 1e-1, 1]}),
    "random forest": lambda: (RandomForestClassifier(60, random_state=0), {"max_features": ["sqrt", "log2"]}),
    "neural network": lambda: (
        MLPClassifier(alpha=3, max_iter=60, random_state=0),
        {"hidden_layer_sizes": [16, 64]},
    ),
}

Scorer = Callable[[Holdout], Floats]  # test users x classes; the highest is the answer


class Result(msgspec.Struct, frozen=True):
    study: str
    variant: str
    scores: dict[str, dict[str, float]]  # by attribute and measure


class PaperMethod:
    def __init__(self, trainer: AudienceTrainer) -> None:
        self.panel, self.lexicon = trainer.panel, trainer.lexicon
        self.visits, self.counts = self.panel.histories.visits, self.lexicon.counts(self.panel.bags)
        if not self.counts.nnz:
            raise UserError(
                "The paper's method needs the sites' text. Give --sites, with the same site names."
            )

    def users(self, scheme: str = "ad", aggregation: str = "log") -> Floats:
        return user_vectors(self.visits, self.lexicon.site_vectors(self.counts, scheme), aggregation)

    def _fit(self, users: Block, split: Holdout, classifier: str) -> tuple[Any, Any, Ints, Any]:
        """The tuned classifier, its training users and their classes, and the test users."""
        train, test = users[split.train], users[split.test]
        if isinstance(train, np.ndarray):
            scaler = StandardScaler().fit(train)
            train, test = scaler.transform(train), scaler.transform(test)
        else:  # sparse rows can't be centred; this gives them a length that suits the same grid of C
            train, test = 16 * normalize(train), 16 * normalize(test)
        codes = self.panel.labels[split.attribute].codes[split.train]
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            search = GridSearchCV(*_CLASSIFIERS[classifier](), cv=3).fit(train, codes)
        return search.best_estimator_, train, codes, test

    def scorer(self, users: Block, classifier: str = "SVM") -> Scorer:
        def scores(split: Holdout) -> Floats:
            model, _, _, test = self._fit(users, split, classifier)
            if classifier != "SVM":
                return np.asarray(model.predict_proba(test))
            margins = model.decision_function(test)
            return np.column_stack([-margins, margins]) if margins.ndim == 1 else np.asarray(margins)

        return scores

    def method(self, scheme: str, aggregation: str) -> Method:
        """With Platt's scaling, since an SVM gives no probabilities."""
        users = self.users(scheme, aggregation)
        evidence = (self.visits > 0) @ np.sign(np.diff(self.counts.indptr))

        def probabilities(split: Holdout) -> tuple[Floats, Floats]:
            model, train, codes, test = self._fit(users, split, "SVM")
            scaled = CalibratedClassifierCV(model, cv=3, ensemble=False).fit(train, codes)
            return scaled.predict_proba(test), evidence[split.test]

        return probabilities

    def regression_first(self, split: Holdout) -> Floats:
        """Hu et al.: regress each site's audience on its text, and combine a user's sites by naive Bayes."""
        labels, sites = (
            self.panel.labels[split.attribute],
            unit_rows(self.lexicon.site_vectors(self.counts, "ad")),
        )
        classes = np.eye(len(labels.classes))[labels.codes[split.train]]
        visited = with_entries(self.visits, np.sign(self.visits.data))
        audiences = visited[split.train].T @ classes
        seen, prior = audiences.sum(axis=1) > 0, classes.mean(axis=0)
        visitors = audiences[seen].sum(axis=1)
        regression = LinearSVR(C=0.1, loss="squared_epsilon_insensitive", epsilon=0.01, dual=False)
        columns = [
            regression.fit(sites[seen], a / visitors, visitors).predict(sites) for a in audiences[seen].T
        ]
        tendencies = normalize(np.column_stack(columns).clip(0.01), "l1")
        usual = audiences.sum(axis=0) / audiences.sum()  # a visit's prior, which heavy users tilt
        return np.asarray(softmax(np.log(prior) + visited[split.test] @ np.log(tendencies / usual), axis=1))

    def representations(self, texts: Mapping[str, Parts]) -> Iterator[tuple[str, Block]]:
        shares = site_shares(self.visits, "log")
        tfidf = normalize(self.lexicon.weights(self.counts, "dd"))
        yield "tf-idf", sparse.csr_array(shares @ tfidf)
        if (topics := min(LSI_TOPICS, min(tfidf.shape) - 1)) > 0:
            yield "LSI", shares @ unit_rows(TruncatedSVD(topics, random_state=0).fit_transform(tfidf))
        named = [
            re.split("[,;|\n]", texts.get(site, {}).get("category", ""))
            for site in self.panel.histories.sites
        ]
        bags = [{name.strip().lower(): 1 for name in names if name.strip()} for names in named]
        if any(bags):
            yield (
                "categories",
                shares @ Lexicon.gather(bags, lambda words: np.zeros((len(words), 1))).counts(bags),
            )


def compare(trainer: AudienceTrainer, texts: Mapping[str, Parts], embed: Embed) -> Iterator[Result]:
    """Each study changes one thing in the paper's method: `ad` weights, the log average and an SVM."""
    paper, panel = PaperMethod(trainer), trainer.panel

    def measured(scorer: Scorer) -> dict[str, dict[str, float]]:
        return {attribute: _measure(panel, attribute, scorer) for attribute in panel.labels}

    @cache
    def variant(scheme: str, aggregation: str, classifier: str) -> dict[str, dict[str, float]]:
        return measured(paper.scorer(paper.users(scheme, aggregation), classifier))

    for scheme in SCHEMES:
        yield Result("Weighting scheme", scheme, variant(scheme, "log", "SVM"))
    for aggregation in AGGREGATIONS:
        yield Result("Aggregation", aggregation, variant("ad", aggregation, "SVM"))
    for classifier in _CLASSIFIERS:
        yield Result("Classifier", classifier, variant("ad", "log", classifier))
    yield Result("Representation", "word vectors", variant("ad", "log", "SVM"))
    for name, users in paper.representations(texts):
        yield Result("Representation", name, measured(paper.scorer(users)))
    yield Result("Framework", "aggregate, then classify", variant("ad", "log", "SVM"))
    yield Result("Framework", "regress, then aggregate", measured(paper.regression_first))
    yield Result("Framework", "default model", measured(lambda split: default_method(trainer)(split)[0]))
    yield from _tag_study(panel, texts, embed)


def _measure(panel: Panel, attribute: str, scorer: Scorer) -> dict[str, float]:
    trials = []
    for whole in splits(panel, attribute):
        split = whole._replace(
            train=_some(whole.train, panel.labels[attribute].codes), test=whole.test[:MAX_USERS]
        )
        truth, scores = panel.labels[attribute].codes[split.test], scorer(split)
        trials.append((np.mean(scores.argmax(axis=1) == truth), auc(truth, scores)))
    return dict(zip(("accuracy", "auc"), np.mean(trials, axis=0).tolist(), strict=True))


def _some(users: Ints, classes: Ints) -> Ints:
    """The first `MAX_USERS`, and enough of any rare class to cross-validate."""
    codes = classes[users]
    firsts = np.hstack([np.flatnonzero(codes == code)[:3] for code in np.unique(codes)])
    return users[np.union1d(np.arange(min(len(users), MAX_USERS)), firsts)]


def _tag_study(panel: Panel, texts: Mapping[str, Parts], embed: Embed) -> Iterator[Result]:
    """How well an ε-SVR tells each site's share of one class from each combination of tags."""
    attribute, labels = next(iter(panel.labels.items()))
    visited = (panel.histories.visits > 0).T
    visitors, inside = (
        visited @ (labels.codes >= 0).astype(float),
        visited @ (labels.codes == 0).astype(float),
    )
    parts = [{**texts.get(site, {}), "text": ""} for site in panel.histories.sites]
    usable = (s for s in np.argsort(-visitors) if visitors[s] >= LEAST_VISITORS and "visible" in parts[s])
    sites = list(usable)[:TAGGED_SITES]
    if len(sites) < LEAST_SITES:
        return
    optional = ("headings", "paragraphs", "links", "images")
    choices = [("title", *some) for size in range(5) for some in combinations(optional, size)]
    score = partial(cross_val_score, cv=ShuffleSplit(SEEDS, test_size=0.4, random_state=0))
    for tags in (*choices, ("visible",)):
        bags = [bag_of(chosen_text(parts[site], tags)) for site in sites]
        lexicon = Lexicon.gather(bags, embed)
        vectors = unit_rows(lexicon.site_vectors(lexicon.counts(bags), "ad"))
        shares = inside[sites] / visitors[sites]
        errors = score(SVR(C=0.1, epsilon=0.02), vectors, shares, scoring="neg_root_mean_squared_error")
        yield Result("Tags", " + ".join(tags), {attribute: {"rmse": float(-errors.mean())}})
