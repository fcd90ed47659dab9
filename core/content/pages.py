"""The site's pages in one concept space, as Agent M looks them up."""

from collections.abc import Iterable, Mapping, Sequence

import msgspec
import numpy as np
from scipy import sparse

from core.common.arrays import Floats, Ints
from core.content.document import Bag, Coverage
from core.content.space import SUBJECT_DIMENSIONS, ConceptSpace, Vectors


class Page(msgspec.Struct, frozen=True, gc=False):
    id: int
    latent: Floats
    terms: Ints  # the ids of its heaviest keywords
    weights: Floats
    profile: Floats  # its subject, then its affinity with each topic: its row of ctp
    topic: int | None  # the main one, as a place in `space.topics`
    sensitive: bool
    subject: Floats
    topic_mix: Floats


class PageNote(msgspec.Struct, frozen=True, kw_only=True, gc=False):
    """What rules and privacy need to know of a crawled page, beside its vectors."""

    language: str
    judged: bool = True  # the lists of sensitive words cover its language
    coverage: Coverage = Coverage.WHOLE
    searched_for: frozenset[str] = frozenset()  # the rules' keywords, as they were then
    mentions: tuple[str, ...] = ()  # those of them that are anywhere in it
    variants: tuple[tuple[int, int], ...] = ()  # its own spellings of them: see `WordIndex`
    shell_title: str = ""
    shell_words: str = ""  # the little that a shell says


class _Block:
    """Pages that were embedded together."""

    def __init__(self, space: ConceptSpace, ids: Sequence[int], vectors: Vectors, sensitive: Sequence[bool]):
        self._ids, self._vectors, self._sensitive = ids, vectors, sensitive
        self._profiles = np.hstack([space.subjects(vectors.latent), space.topic_affinity(vectors.latent)])
        self._mixes = space.topic_mix(vectors.latent)
        self._topics = space.main_topics(vectors.latent)[0]

    def page(self, row: int) -> Page:
        lexical, profile, topic = self._vectors.lexical, self._profiles[row], self._topics.item(row)
        cut = slice(lexical.indptr.item(row), lexical.indptr.item(row + 1))
        latent, terms, weights = self._vectors.latent[row], lexical.indices[cut], lexical.data[cut]
        rest = self._sensitive[row], profile[:SUBJECT_DIMENSIONS], self._mixes[row]
        return Page(self._ids[row], latent, terms, weights, profile, None if topic < 0 else topic, *rest)


class PageTable:
    """One thread adds pages while another reads: each page appears whole, and nothing is copied."""

    def __init__(self, space: ConceptSpace, notes: Mapping[int, PageNote] | None = None) -> None:
        self.space = space
        self._places: dict[int, tuple[_Block, int]] = {}
        self._aliases: dict[int, int] = {}
        self._notes = {} if notes is None else notes
        self._made: dict[int, tuple[tuple[_Block, int], Page]] = {}

    def __len__(self) -> int:
        return len(self._places)

    def add(self, ids: Sequence[int], vectors: Vectors, sensitive: Sequence[bool]) -> None:
        block = _Block(self.space, ids, vectors, sensitive)
        self._places.update({id: (block, row) for row, id in enumerate(ids)})

    def remove(self, ids: Iterable[int]) -> None:
        for id in ids:
            self._places.pop(id, None)

    def set_aliases(self, aliases: Mapping[int, int]) -> None:
        self._aliases = dict(aliases)

    def note(self, id: int) -> PageNote | None:
        return self._notes.get(self._aliases.get(id, id))

    def resolve(self, id: int) -> int:
        return self._aliases.get(id, id)

    def get(self, id: int) -> Page | None:
        place = self._places.get(self._aliases.get(id, id))
        if place is None:
            return None
        made = self._made.get(id)
        if made is None or made[0] is not place:
            if len(self._made) >= 20_000:
                self._made.clear()
            made = self._made[id] = place, place[0].page(place[1])
        return made[1]

    def some(self, count: int = 1000) -> list[Page]:
        """Spread over the table."""
        ids = list(self._places)
        return [*filter(None, map(self.get, ids[:: len(ids) // count + 1]))]

    def blank(self) -> Page:
        return self.embed([0], [{}])[0]

    def embed(self, ids: Sequence[int], bags: Sequence[Bag]) -> list[Page]:
        """Texts that don't join the table: ads, and what a request tells of a page not yet crawled."""
        block = _Block(self.space, ids, self.space.embed(bags), [False] * len(ids))
        return [block.page(row) for row in range(len(ids))]


def as_vectors(texts: Sequence[Page], space: ConceptSpace) -> Vectors:
    none = space.embed([])
    weights = np.concatenate([none.lexical.data, *(text.weights for text in texts)])
    terms = np.concatenate([none.lexical.indices, *(text.terms for text in texts)])
    ends = np.cumsum([0, *(len(text.terms) for text in texts)])
    lexical = sparse.csr_array((weights, terms, ends), shape=(len(texts), none.lexical.shape[1]))
    return Vectors(stacked([text.latent for text in texts], none.latent), lexical)


def stacked(rows: Sequence[Floats], like: Floats) -> Floats:
    """`like` gives the width and the type, should there be no rows."""
    return np.concatenate(rows or [like.ravel()[:0]]).reshape(len(rows), like.shape[-1])
