"""Training the default model. Every choice, and the calibration, is made inside the training users."""

from collections.abc import Iterable

import numpy as np
from scipy import sparse

from core.audience import ridge
from core.audience.features import Block, Encoder, SiteSet
from core.audience.model import AudienceModel, Predictor, calibration_inputs, linear_scores
from core.audience.panel import Labels, Panel
from core.audience.paper import Embed, Lexicon, entry_rows, with_entries
from core.common.arrays import Floats, Ints

# A site's keywords. More would make every long history look alike. A large panel gets fewer, to save time:
# it knows enough of each site without them.
FEWEST_KEYWORDS, MOST_KEYWORDS = 3, 8
KEYWORD_USES = 10_000_000  # over all of the panel's rows
CHOOSING_USERS = 1500  # leave-one-out takes time by the cube of this
FOLDS = 10
CALIBRATING_USERS = 3000  # once so many were held out, further folds add nothing
SHORT_HISTORY = 20  # sites, at most, in a shortened copy
SHORT_WEIGHT = 0.3


class AudienceTrainer:
    """Describes the sites once, for any number of models. That uses no labels."""

    def __init__(self, panel: Panel, embed: Embed) -> None:
        self.panel = panel
        self.lexicon = Lexicon.gather(panel.bags, embed)
        names, rows = panel.histories.sites, panel.histories.visits.nnz
        self._keywords = min(max(KEYWORD_USES // rows, FEWEST_KEYWORDS), MOST_KEYWORDS)
        self.sites = SiteSet.describe(names, panel.bags, names, self.lexicon, self._keywords)

    def train(self, attributes: Iterable[str], users: Ints, random: np.random.Generator) -> AudienceModel:
        visits = self.panel.histories.visits[users]
        encoder = Encoder.fit(visits, self.sites)
        blocks = encoder.blocks(visits, self.sites)
        return AudienceModel(
            sites=self.panel.histories.sites,
            lexicon=self.lexicon,
            keywords=self._keywords,
            encoder=encoder,
            predictors={
                name: self._predictor(self.panel.labels[name].take(users), visits, blocks, encoder, random)
                for name in attributes
            },
        )

    def _predictor(
        self,
        labels: Labels,
        visits: sparse.csr_array,
        blocks: list[Block],
        encoder: Encoder,
        random: np.random.Generator,
    ) -> Predictor:
        """The mean of the folds' models, calibrated on what each said of the users that it never saw."""
        labelled, targets = labels.codes >= 0, _targets(labels)
        sample = random.permutation(np.flatnonzero(labelled))[:CHOOSING_USERS]
        recipe = ridge.choose([block[sample] for block in blocks], targets[sample])
        folds = _deal(labels.codes, random)
        fitted, inputs, codes, importance = [], [], [], []
        for fold in range(min(FOLDS, -(-CALIBRATING_USERS * FOLDS // int(labelled.sum())))):
            fitted.append(ridge.fit(blocks, targets, (labelled & (folds != fold)).astype(float), recipe))
            held = np.flatnonzero(labelled & (folds == fold))
            # Visitors have shorter histories than a panel does, so the calibration sees short ones too.
            for histories, weight in ((visits[held], 1.0), (_shortened(visits[held], random), SHORT_WEIGHT)):
                scores = linear_scores(encoder.blocks(histories, self.sites), fitted[-1])
                inputs.append(calibration_inputs(scores, encoder.evidence(histories, self.sites)))
                codes.append(labels.codes[held])
                importance.append(np.full(len(held), weight))
        count = len(labels.classes)
        slopes, intercepts = _calibration(np.vstack(inputs), np.hstack(codes), np.hstack(importance), count)
        return Predictor(
            classes=labels.classes,
            weights=[np.mean(each, axis=0) for each in zip(*fitted, strict=True)],
            slopes=slopes,
            intercepts=intercepts,
        )


def _deal(codes: Ints, random: np.random.Generator) -> Ints:
    """Deal the users out like cards, so that every fold has its share of each class."""
    folds = np.empty(len(codes), np.int64)
    folds[np.lexsort((random.random(len(codes)), codes))] = np.arange(len(codes)) % FOLDS
    return folds


def _targets(labels: Labels) -> Floats:
    """A column for each class but the first, which they imply, and one for years, which tell 19 from 33."""
    labelled, count = labels.codes >= 0, len(labels.classes)
    columns = [(labels.codes == code).astype(float) for code in range(1, count)]
    if labels.amounts is not None:
        columns.append(labels.amounts / (labels.amounts[labelled].std() or 1))
    targets = np.column_stack(columns)
    return np.asarray(targets - targets[labelled].mean(axis=0), np.float32)


def _shortened(visits: sparse.csr_array, random: np.random.Generator) -> sparse.csr_array:
    rows = entry_rows(visits)
    lengths = np.floor((SHORT_HISTORY + 1) ** random.random(visits.shape[0]))
    kept = np.zeros(len(rows), bool)
    kept[np.lexsort((random.random(len(rows)), rows))] = (
        np.arange(len(rows)) - visits.indptr[rows] < lengths[rows]
    )
    short = with_entries(visits, visits.data * kept)
    short.eliminate_zeros()
    return short


def _calibration(inputs: Floats, codes: Ints, importance: Floats, classes: int) -> tuple[Floats, Floats]:
    """One average user of each class joins in, so that a rare class is never thought impossible."""
    from sklearn.linear_model import LogisticRegression

    centre, spread = inputs.mean(axis=0), inputs.std(axis=0) + 1e-3
    standard = np.vstack([(inputs - centre) / spread, np.zeros((classes, len(centre)))])
    softmax = LogisticRegression(C=1.0, max_iter=500).fit(
        standard, np.r_[codes, np.arange(classes)], np.r_[importance, np.full(classes, 0.5)]
    )
    slopes = softmax.coef_.T / spread[:, None]
    intercepts = softmax.intercept_ - centre @ slopes
    if classes == 2:  # scikit-learn gives only the second class's logit
        return np.hstack([np.zeros_like(slopes), slopes]), np.r_[0, intercepts]
    return slopes, intercepts
