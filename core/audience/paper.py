"""The paper's representation: tf-idf weighted word vectors for sites, and their averages for users."""

from collections import Counter
from collections.abc import Callable, Sequence

import msgspec
import numpy as np
from scipy import sparse

from core.audience.panel import Bag
from core.common.arrays import Floats, Ints, unit_rows

VOCABULARY = 30_000  # the words that are on the most sites

SCHEMES = tuple(tf + idf for tf in "dbla" for idf in "uds")
AGGREGATIONS: dict[str, Callable[[Floats], Floats]] = {"weighted": np.abs, "log": np.log1p, "simple": np.sign}

Embed = Callable[[Sequence[str]], Floats]  # a row for each word; zeros for one that it doesn't know


class Lexicon(msgspec.Struct, frozen=True):
    """The words of the panel's sites. It describes any other site in the same terms."""

    words: list[str]
    frequency: Ints  # n: the sites that have each word
    sites: int  # N
    vectors: Floats

    @classmethod
    def gather(cls, bags: Sequence[Bag], embed: Embed) -> "Lexicon":
        frequency = Counter(word for bag in bags for word in bag)
        words = sorted(frequency, key=lambda word: (-frequency[word], word))[:VOCABULARY]
        vectors = embed(words) if words else np.zeros((0, 1))
        counts = np.array([frequency[word] for word in words], np.int64)
        return cls(words, counts, len(bags), vectors.astype(np.float32))

    def counts(self, bags: Sequence[Bag]) -> sparse.csr_array:
        """Sites x words."""
        places = {word: place for place, word in enumerate(self.words)}
        known = [{places[word]: count for word, count in bag.items() if word in places} for bag in bags]
        parts = (
            np.fromiter((count for bag in known for count in bag.values()), np.float32),
            np.fromiter((place for bag in known for place in bag), np.int32),
            np.cumsum([0, *map(len, known)], dtype=np.int32),
        )
        return sparse.csr_array(parts, shape=(len(bags), len(self.words)))

    def weights(self, counts: sparse.csr_array, scheme: str) -> sparse.csr_array:
        """Tables 1 and 2: the scheme's first letter names the tf, and its second the idf."""
        f, n = counts.data.astype(np.float64), self.frequency[counts.indices]
        rows = entry_rows(counts)
        most = np.zeros(counts.shape[0])
        np.maximum.at(most, rows, f)
        tf = {"d": f, "b": np.sign(f), "l": 1 + np.log(f), "a": 0.5 + 0.5 * f / most[rows]}
        idf = {"u": np.sign(n), "d": np.log(self.sites / n), "s": 1 + np.log(self.sites / (1 + n))}
        return with_entries(counts, tf[scheme[0]] * idf[scheme[1]])

    def site_vectors(self, counts: sparse.csr_array, scheme: str) -> Floats:
        """Equation 8."""
        return np.asarray(self.weights(counts, scheme) @ self.vectors)


def entry_rows(matrix: sparse.csr_array) -> Ints:
    return np.repeat(np.arange(matrix.shape[0], dtype=np.int32), np.diff(matrix.indptr))


def with_entries(matrix: sparse.csr_array, entries: Floats) -> sparse.csr_array:
    return sparse.csr_array((entries, matrix.indices.copy(), matrix.indptr.copy()), shape=matrix.shape)


def site_shares(visits: sparse.csr_array, aggregation: str) -> sparse.csr_array:
    """Equations 9 to 11: the weight of each site in a user's average."""
    weights = with_entries(visits, AGGREGATIONS[aggregation](visits.data))
    return with_entries(visits, weights.data / weights.sum(axis=1)[entry_rows(visits)])


def user_vectors(visits: sparse.csr_array, sites: Floats, aggregation: str) -> Floats:
    """Sites count at unit length, so that a wordy one doesn't drown the rest."""
    return np.asarray(site_shares(visits, aggregation) @ unit_rows(sites).astype(np.float32))
