"""Scoring a method on users that it never saw: 3:2 splits, over several seeds."""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import NamedTuple

import msgspec
import numpy as np
from sklearn.metrics import f1_score, roc_auc_score
from sklearn.model_selection import train_test_split

from core.audience.panel import Panel
from core.audience.training import AudienceTrainer
from core.common.arrays import Floats, Ints

SEEDS = 5
BINS = 10
LENGTHS = (1, 5, 20, 50, 100)  # where each range of history lengths starts


class Holdout(NamedTuple):
    attribute: str
    seed: int
    train: Ints
    test: Ints


Method = Callable[[Holdout], tuple[Floats, Floats]]  # the test users' probabilities, and their evidence


class ByLength(msgspec.Struct, frozen=True):
    sites: str
    users: int  # in a test split, on average
    accuracy: float


class Rating(msgspec.Struct, frozen=True, kw_only=True):
    """Every test user counts, also those of whom the running system would say "unknown"."""

    classes: dict[str, int]
    accuracy: float
    majority: float
    auc: float
    auc_spread: float  # the standard deviation over seeds
    macro_f1: float
    calibration_error: float
    unknown: float  # the share of users with too little evidence
    by_history: list[ByLength]


def splits(panel: Panel, attribute: str, seeds: int = SEEDS) -> Iterator[Holdout]:
    """Stratified, among the users who have a value."""
    codes = panel.labels[attribute].codes
    users = np.flatnonzero(codes >= 0)
    for seed in range(seeds):
        train, test = train_test_split(users, test_size=0.4, random_state=seed, stratify=codes[users])
        yield Holdout(attribute, seed, train, test)


def default_method(trainer: AudienceTrainer) -> Method:
    def method(split: Holdout) -> tuple[Floats, Floats]:
        model = trainer.train([split.attribute], split.train, np.random.default_rng(split.seed))
        found = model.estimate(trainer.panel.histories.visits[split.test], trainer.sites)
        return found.probabilities[split.attribute], found.evidence

    return method


def auc(truth: Ints, scores: Floats) -> float:
    """Each class against the rest, averaged."""
    return float(np.mean([roc_auc_score(truth == code, scores[:, code]) for code in np.unique(truth)]))


def calibration_error(truth: Ints, probabilities: Floats) -> float:
    """The mean gap between confidence in the likeliest class and being right, over bins of equal width."""
    confidence = probabilities.max(axis=1)
    bins = np.minimum((confidence * BINS).astype(int), BINS - 1)
    gaps = np.bincount(bins, confidence - (probabilities.argmax(axis=1) == truth))
    return float(np.abs(gaps).sum() / len(truth))


def evaluate(panel: Panel, attribute: str, method: Method, least_evidence: int, seeds: int = SEEDS) -> Rating:
    labels, trials = panel.labels[attribute], list(splits(panel, attribute, seeds))
    chances, evidence = zip(*map(method, trials), strict=True)
    truths = [labels.codes[split.test] for split in trials]
    truth, probabilities = np.hstack(truths), np.vstack(chances)
    right, areas = probabilities.argmax(axis=1) == truth, list(map(auc, truths, chances))
    lengths = np.diff(panel.histories.visits.indptr)[np.hstack([split.test for split in trials])]
    ranges = np.digitize(lengths, LENGTHS) - 1
    names = [*(f"{low}-{high - 1}" for low, high in pairwise(LENGTHS)), f"{LENGTHS[-1]}+"]
    return Rating(
        classes=labels.sizes(),
        accuracy=float(right.mean()),
        majority=float(np.bincount(truth).max() / len(truth)),
        auc=float(np.mean(areas)),
        auc_spread=float(np.std(areas)),
        macro_f1=float(
            np.mean(
                [f1_score(t, c.argmax(axis=1), average="macro") for t, c in zip(truths, chances, strict=True)]
            )
        ),
        calibration_error=calibration_error(truth, probabilities),
        unknown=float(np.mean(np.hstack(evidence) < least_evidence)),
        by_history=[
            ByLength(names[i], -(-int((ranges == i).sum()) // seeds), float(right[ranges == i].mean()))
            for i in np.unique(ranges)
        ],
    )
