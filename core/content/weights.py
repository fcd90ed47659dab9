"""Texts as sparse rows over keyword ids, and the paper's tf-idf."""

from collections.abc import Sequence
from itertools import chain, pairwise

import numpy as np
from scipy import sparse

from core.common.arrays import Floats, Ints, Mask
from core.content.document import Bag
from core.content.words import KEYWORD_IDS, keyword_id


def term_counts(bags: Sequence[Bag]) -> sparse.csr_array:
    """A row for each bag and a column for each possible keyword id."""
    ids = np.fromiter(map(keyword_id, chain.from_iterable(bags)), np.int32)
    counts = np.fromiter(chain.from_iterable(bag.values() for bag in bags), np.float32)
    starts = np.cumsum([0, *map(len, bags)], dtype=np.int32)
    matrix = sparse.csr_array((counts, ids, starts), shape=(len(bags), KEYWORD_IDS))
    matrix.sum_duplicates()
    return matrix


def document_frequency(counts: sparse.csr_array) -> tuple[Ints, Ints]:
    """The keyword ids in use, ascending, and how many rows have each."""
    return np.unique(counts.indices, return_counts=True)


def inverse_document_frequency(frequency: Ints, pages: int) -> Floats:
    idf: Floats = np.log(pages / frequency)
    return idf


def tf_idf(counts: sparse.csr_array, vocabulary: Ints, idf: Floats, unknown_idf: float) -> sparse.csr_array:
    """The paper's tp and ta, transposed. `idf` runs over the ascending `vocabulary`."""
    places, known = locate(counts.indices, vocabulary)
    factors = np.full(len(known), unknown_idf, dtype=idf.dtype)
    factors[known] = idf[places[known]]
    return with_values(counts, counts.data * factors)


def damped(counts: sparse.csr_array) -> sparse.csr_array:
    """A word's tenth use says less than its first."""
    return with_values(counts, np.log1p(counts.data))


def locate(ids: Ints, vocabulary: Ints) -> tuple[Ints, Mask]:
    """Each id's place in an ascending vocabulary, and whether it is there at all."""
    places = np.searchsorted(vocabulary, ids)
    known = places < len(vocabulary)
    known[known] = vocabulary[places[known]] == ids[known]
    return places, known


def over_vocabulary(rows: sparse.csr_array, vocabulary: Ints) -> sparse.csr_array:
    """Only the vocabulary's columns. scipy's own indexing and transposing would allocate for all 2**31."""
    places, known = locate(rows.indices, vocabulary)
    return _entries(rows, known, places, len(vocabulary))


def heaviest(rows: sparse.csr_array, count: int) -> sparse.csr_array:
    """Each row cut to its `count` largest entries."""
    kept = np.ones(rows.nnz, dtype=bool)
    for start, end in pairwise(rows.indptr.tolist()):
        if end - start > count:
            kept[start + np.argsort(-rows.data[start:end], kind="stable")[count:]] = False
    return _entries(rows, kept, rows.indices, rows.shape[1])


def unit_sparse_rows(rows: sparse.csr_array) -> sparse.csr_array:
    owners = np.repeat(np.arange(rows.shape[0]), np.diff(rows.indptr))
    lengths = np.sqrt(np.bincount(owners, rows.data**2))
    return with_values(rows, (rows.data / np.where(lengths > 0, lengths, 1)[owners]).astype(rows.dtype))


def with_values(rows: sparse.csr_array, values: Floats) -> sparse.csr_array:
    return sparse.csr_array((values, rows.indices, rows.indptr), shape=rows.shape)


def _entries(rows: sparse.csr_array, kept: Mask, columns: Ints, width: int) -> sparse.csr_array:
    starts = np.searchsorted(np.flatnonzero(kept), rows.indptr).astype(np.int32)
    parts = rows.data[kept], columns[kept].astype(np.int32), starts
    return sparse.csr_array(parts, shape=(rows.shape[0], width))
