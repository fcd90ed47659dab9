"""A trained model, as plain arrays. Applying it takes no scikit-learn."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import msgspec
import numpy as np
from scipy import sparse

from core.audience.features import Block, Encoder, SiteSet
from core.audience.panel import Bag, Histories
from core.audience.paper import Lexicon
from core.audience.prediction import Chances
from core.common.arrays import Floats


def linear_scores(blocks: Sequence[Block], weights: Sequence[Floats]) -> Floats:
    return np.asarray(sum(block @ each for block, each in zip(blocks, weights, strict=True)))


def calibration_inputs(scores: Floats, evidence: Floats) -> Floats:
    """A score means less the shorter the history is."""
    uncertainty = 1 / np.sqrt(1 + evidence)[:, None]
    return np.hstack([scores, scores * uncertainty, uncertainty])


class Predictor(msgspec.Struct, frozen=True, kw_only=True):
    """One attribute: linear scores, and a softmax that turns them into probabilities."""

    classes: tuple[str, ...]
    weights: list[Floats]  # for each block: features x scores
    slopes: Floats  # calibration inputs x classes
    intercepts: Floats

    def probabilities(self, blocks: Sequence[Block], evidence: Floats) -> Floats:
        inputs = calibration_inputs(linear_scores(blocks, self.weights), evidence)
        logits = inputs @ self.slopes + self.intercepts
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        return np.asarray(odds / odds.sum(axis=1, keepdims=True))


@dataclass(frozen=True)
class Estimates:
    probabilities: dict[str, Floats]  # by attribute: users x classes
    evidence: Floats


class AudienceModel(msgspec.Struct, frozen=True, kw_only=True):
    sites: list[str]
    lexicon: Lexicon
    keywords: int  # that stand for a site
    encoder: Encoder
    predictors: dict[str, Predictor]

    def estimate(self, visits: sparse.csr_array, sites: SiteSet) -> Estimates:
        blocks, evidence = self.encoder.blocks(visits, sites), self.encoder.evidence(visits, sites)
        found = {name: each.probabilities(blocks, evidence) for name, each in self.predictors.items()}
        return Estimates(found, evidence)

    def predict(self, histories: Histories, bags: Mapping[str, Bag], least_evidence: int) -> list[Chances]:
        """Sites that the panel never visited count by their words in `bags`."""
        texts = [bags.get(site, {}) for site in histories.sites]
        found = self.estimate(
            histories.visits,
            SiteSet.describe(histories.sites, texts, self.sites, self.lexicon, self.keywords),
        )
        return [
            {
                name: dict(zip(self.predictors[name].classes, rows[user].round(4).tolist(), strict=True))
                for name, rows in found.probabilities.items()
                if evidence >= least_evidence
            }
            for user, evidence in enumerate(found.evidence)
        ]
