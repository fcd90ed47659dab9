"""Word vectors by latent semantic analysis of the sites' own text. They need no pretrained model."""

from collections.abc import Iterable, Sequence

import numpy as np
from sklearn.feature_extraction import DictVectorizer
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.utils.extmath import randomized_svd

from core.audience.panel import bag_of
from core.common.arrays import Floats, unit_rows

DIMENSIONS = 100


class LatentVectors:
    def __init__(self, texts: Iterable[str]) -> None:
        self._places: dict[str, int] = {}
        self._vectors: Floats = np.zeros((0, 1), np.float32)
        if bags := [bag for text in texts if (bag := bag_of(text))]:
            counter = DictVectorizer(dtype=np.float32)
            weights = TfidfTransformer(sublinear_tf=True).fit_transform(counter.fit_transform(bags))
            _, strengths, axes = randomized_svd(weights, min(DIMENSIONS, *weights.shape), random_state=0)
            self._places, self._vectors = counter.vocabulary_, unit_rows(axes.T * strengths)

    def __call__(self, words: Sequence[str]) -> Floats:
        rows = np.zeros((len(words), self._vectors.shape[1]), np.float32)
        for row, word in zip(rows, words, strict=True):
            if (place := self._places.get(word)) is not None:
                row[:] = self._vectors[place]
        return rows
