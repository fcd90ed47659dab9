"""Visiting patterns: groups of sessions that read the same pages."""

from array import array
from collections.abc import Iterable, Mapping, Sequence

import msgspec
import numpy as np
from scipy import sparse

from core.common.arrays import Floats, Ints

NO_PATTERN = -1

_ROWS_AT_ONCE = 20_000  # bounds the sessions x patterns scores in memory


class Patterns(msgspec.Struct, frozen=True):
    """A session's pattern is the argmax of the weighted sum of its pages' rows of `affinity`."""

    ids: tuple[int, ...]  # a pattern keeps its id from one clustering to the next
    pages: Ints  # page ids, ascending
    affinity: Floats  # pages x patterns: the paper's csp, transposed and normalised, with the idf folded in

    @classmethod
    def empty(cls) -> "Patterns":
        return cls((), np.zeros(0, np.int64), np.zeros((0, 0), np.float32))


def visited_matrix(
    sessions: Iterable[Sequence[int]], aliases: Mapping[int, int]
) -> tuple[sparse.csr_array, Ints]:
    """The 0/1 matrix of sessions x pages, and its columns' ids, ascending. An alias counts as its page."""
    ids, ends = array("q"), array("q", [0])
    for session in sessions:
        ids.extend(map(aliases.get, session, session))
        ends.append(len(ids))
    pages, columns = np.unique(np.asarray(ids), return_inverse=True)
    visited = sparse.csr_array(
        (np.ones(len(columns), np.float32), columns, np.array(ends)), shape=(len(ends) - 1, len(pages))
    )
    visited.sum_duplicates()
    visited.data[:] = 1
    return visited, pages


def nearest(rows: sparse.csr_array, affinity: Floats) -> Ints:
    """The column with which each row has the largest product, or `NO_PATTERN` if none is positive."""
    found = np.full(rows.shape[0], NO_PATTERN)
    if affinity.size:
        for start in range(0, len(found), _ROWS_AT_ONCE):
            some = slice(start, start + _ROWS_AT_ONCE)
            scores = rows[some] @ affinity
            found[some] = np.where(scores.max(axis=1) > 0, scores.argmax(axis=1), NO_PATTERN)
    return found


def classify(patterns: Patterns, visited: sparse.csr_array, pages: Ints) -> Ints:
    """The place in `patterns.ids` of each session's pattern. `pages` names the columns of `visited`."""
    _, theirs, ours = np.intersect1d(pages, patterns.pages, assume_unique=True, return_indices=True)
    return nearest(visited[:, theirs], patterns.affinity[ours])
