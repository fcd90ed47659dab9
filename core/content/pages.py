"""The site's pages in one concept space, as Agent M looks them up."""

from collections.abc import Collection, Iterable, Mapping, Sequence

import msgspec
import numpy as np

from core.common.arrays import Floats, Ints
from core.content.document import Bag, Coverage
from core.content.space import LEAST_SUBSTANCE, ConceptSpace, Vectors, substance

_BY_ITS_TITLE = 0.6  # a substance


class Page(msgspec.Struct, frozen=True, gc=False):
    id: int
    latent: Floats
    terms: Ints  # the ids of its heaviest keywords
    weights: Floats
    topic_affinities: Floats  # its row of ctp
    topic: int | None  # the main one, as a place in `space.topics`
    sensitive: bool
    subject: Floats
    substance: float  # up to 1. A page that says little gives way to the reading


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

    def __init__(
        self,
        space: ConceptSpace,
        ids: Sequence[int],
        vectors: Vectors,
        sensitive: Sequence[bool],
        fronts: Collection[int] = (),
    ):
        self._ids, self._vectors, self._sensitive = ids, vectors, sensitive
        self._subjects, self._affinities = (
            space.subjects(vectors.latent),
            space.topic_affinity(vectors.latent),
        )
        self._substance = substance(np.diff(vectors.lexical.indptr))
        self._fronts = fronts
        self._topics = space.main_topics(vectors.latent)[0]

    def page(self, row: int) -> Page:
        lexical, id, topic = self._vectors.lexical, self._ids[row], self._topics.item(row)
        cut = slice(lexical.indptr.item(row), lexical.indptr.item(row + 1))
        latent, terms, weights = self._vectors.latent[row], lexical.indices[cut], lexical.data[cut]
        said = LEAST_SUBSTANCE if id in self._fronts else self._substance.item(row)
        rest = self._sensitive[row], self._subjects[row], said
        return Page(id, latent, terms, weights, self._affinities[row], None if topic < 0 else topic, *rest)


class PageTable:
    """One thread adds pages while another reads: each page appears whole, and nothing is copied."""

    def __init__(
        self, space: ConceptSpace, notes: Mapping[int, PageNote] | None = None, fronts: Collection[int] = ()
    ) -> None:
        """`fronts` are the ids of front pages, which are about all things and nothing."""
        self.space, self._named_fronts, self._fronts = space, fronts, set(fronts)
        self._places: dict[int, tuple[_Block, int]] = {}
        self._aliases: dict[int, int] = {}
        self._notes = {} if notes is None else notes
        self._made: dict[int, tuple[tuple[_Block, int], Page]] = {}

    def __len__(self) -> int:
        return len(self._places)

    def add(self, ids: Sequence[int], vectors: Vectors, sensitive: Sequence[bool]) -> None:
        block = _Block(self.space, ids, vectors, sensitive, self._fronts)
        self._places.update({id: (block, row) for row, id in enumerate(ids)})

    def remove(self, ids: Iterable[int]) -> None:
        for id in ids:
            self._places.pop(id, None)

    def set_aliases(self, aliases: Mapping[int, int]) -> None:
        self._aliases = dict(aliases)
        self._fronts.update(map(self.resolve, self._named_fronts))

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
        return self.guess(0, {})

    def guess(self, id: int, title: Bag) -> Page:
        """A page of which only the title is known. It doesn't join the table."""
        page = _Block(self.space, [id], self.space.embed([title]), [False]).page(0)
        is_telling = title and id not in self._fronts
        return msgspec.structs.replace(page, substance=_BY_ITS_TITLE if is_telling else LEAST_SUBSTANCE)
