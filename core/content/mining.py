"""From a site's documents to its concept space."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import islice

import numpy as np
from msgspec.structs import replace
from scipy import sparse

from core.common.arrays import Floats, Ints, Mask, unit_rows
from core.common.clustering import inherit_ids
from core.common.settings.content import ContentSettings
from core.content import weights
from core.content.ads import COMPARED_PAGES
from core.content.clustering import topic_centroids
from core.content.document import Document, page_bag
from core.content.labels import topic_keywords, topic_likeness
from core.content.meanings import Embed, Meanings, gist
from core.content.space import SUBJECT_DIMENSIONS, ConceptSpace, ContentModel, Topic, Vectors
from core.content.words import keyword_id

SAMPLE_PAGES = 20_000  # that the space is learned from; the rest are folded in
VOCABULARY = 50_000
PAGES_A_SUBJECT, LEAST_SUBJECTS = 6, 8
CLUSTERED_KEYWORDS = 3000  # linkage takes memory by the square of this


@dataclass(frozen=True)
class Corpus:
    """A site's pages as arrays, in ascending order of id. Ids are hashes, so the first are a fair sample."""

    pages: Ints
    sensitive: Mask
    batches: list[sparse.csr_array]  # of term counts
    sample: sparse.csr_array
    spellings: dict[int, str]
    language: str
    gists: list[str]  # of the first pages

    @classmethod
    def gather(cls, batches: Iterable[Mapping[int, Document]], settings: ContentSettings) -> "Corpus":
        """Only one batch of documents is in memory at a time."""
        pages: list[int] = []
        sensitive: list[bool] = []
        counts = [weights.term_counts([])]
        sampled, gists = 1, list[str]()
        spellings: Counter[tuple[str, str]] = Counter()
        languages: Counter[str] = Counter()
        for batch in batches:
            counts.append(weights.term_counts([page_bag(document, settings) for document in batch.values()]))
            if len(pages) < SAMPLE_PAGES:
                sampled += 1
                for document in batch.values():
                    spellings.update(document.spellings.items())
            gists += map(gist, islice(batch.values(), COMPARED_PAGES - len(gists)))
            pages += batch
            sensitive += [document.sensitive for document in batch.values()]
            languages.update(document.language for document in batch.values() if document.body_terms)
        return cls(
            pages=np.array(pages, np.int64),
            sensitive=np.array(sensitive, bool),
            batches=counts,
            sample=sparse.vstack(counts[:sampled], format="csr"),
            spellings={keyword_id(stem): word for (stem, word), _ in reversed(spellings.most_common())},
            language=max(languages, key=languages.__getitem__, default="en"),
            gists=gists,
        )


def mine(
    corpus: Corpus,
    settings: ContentSettings,
    previous: ContentModel | None,
    aliases: dict[int, int],
    position: int,
    embed: Embed | None = None,
) -> ContentModel:
    """Cluster a site afresh. `previous` only passes on topics' ids and the bearings of subjects."""
    space = _learn(corpus, settings) if corpus.sample.nnz else ConceptSpace.empty()
    parts = [space.embed_counts(counts) for counts in corpus.batches]
    vectors = Vectors(
        np.vstack([part.latent for part in parts]),
        sparse.vstack([part.lexical for part in parts], format="csr"),
    )
    model = ContentModel(
        space=space,
        pages=corpus.pages,
        vectors=vectors,
        sensitive=corpus.sensitive,
        aliases=aliases,
        position=position,
        next_topic_id=len(space.topics) + 1,
        meanings=Meanings.of(corpus.gists, embed) if embed and corpus.gists else None,
    )
    return _aligned(_renumbered(model, previous), previous) if previous else model


def _learn(corpus: Corpus, settings: ContentSettings) -> ConceptSpace:
    ids, frequency = weights.document_frequency(corpus.sample)
    kept = np.sort(np.argsort(-frequency, kind="stable")[:VOCABULARY])
    vocabulary, frequency = ids[kept], frequency[kept]
    pages = corpus.sample.shape[0] + 1  # one more, or every word of a one-page site would weigh nothing
    idf = weights.inverse_document_frequency(frequency, pages).astype(np.float32)
    unknown_idf = float(np.log(pages))
    weighted = weights.tf_idf(weights.damped(corpus.sample), vocabulary, idf, unknown_idf)
    matrix = weights.unit_sparse_rows(weights.over_vocabulary(weighted, vocabulary))

    projection, strengths = _principal_axes(matrix, settings.dimensions)
    latent = unit_rows(matrix @ projection)
    leading = np.argsort(-matrix.sum(axis=0), kind="stable")[:CLUSTERED_KEYWORDS]
    placed = latent.any(axis=1)
    centroids = topic_centroids(projection[leading] * strengths, latent[placed], settings.max_topics)

    groups = np.where(placed, (latent @ centroids.T).argmax(axis=1), -1)
    labels = topic_keywords(matrix, groups, len(centroids), vocabulary, corpus.spellings)
    largest_first = np.argsort(-np.bincount(groups[placed], minlength=len(centroids)), kind="stable")
    main = latent[placed, :SUBJECT_DIMENSIONS]
    return ConceptSpace(
        language=corpus.language,
        vocabulary=vocabulary,
        idf=idf,
        unknown_idf=unknown_idf,
        projection=projection,
        topics=tuple(Topic(number, labels[group]) for number, group in enumerate(largest_first, 1)),
        centroids=centroids[largest_first],
        centre=main.mean(axis=0),
        subject_axes=_subject_axes(main),
    )


def _subject_axes(pages: Floats) -> Floats:
    """A small site has about as many dimensions as pages, and in those each page is a subject of its own.
    So the later ones fade."""
    count, dimensions = pages.shape
    fading = np.exp(-((np.arange(dimensions) / max(count / PAGES_A_SUBJECT, LEAST_SUBJECTS)) ** 4))
    weights = (np.sqrt(pages.std(axis=0)) * fading).astype(np.float32)
    axes: Floats = np.eye(dimensions, SUBJECT_DIMENSIONS, dtype=np.float32) * weights[:, None]
    return axes


def _principal_axes(matrix: sparse.csr_array, most: int) -> tuple[Floats, Floats]:
    """Latent semantic analysis: keywords x dimensions, and each dimension's singular value."""
    from sklearn.utils.extmath import randomized_svd

    _, strengths, axes = randomized_svd(matrix, min(most, *matrix.shape), n_iter=4, random_state=0)
    real = strengths > 1e-3 * strengths[0]  # copies of a page add dimensions that hold only rounding error
    return np.ascontiguousarray(axes[real].T, np.float32), strengths[real]


def _renumbered(model: ContentModel, previous: ContentModel) -> ContentModel:
    old_ids = [topic.id for topic in previous.space.topics]
    ids = inherit_ids(topic_likeness(model, previous), old_ids, previous.next_topic_id)
    topics = tuple(replace(topic, id=id) for topic, id in zip(model.space.topics, ids, strict=True))
    next_id = max([previous.next_topic_id - 1, *ids]) + 1
    return replace(model, space=replace(model.space, topics=topics), next_topic_id=next_id)


def _aligned(model: ContentModel, previous: ContentModel) -> ContentModel:
    """Rotate the subjects to where they were (Procrustes), so that what clicks taught of them still holds."""
    _, ours, theirs = np.intersect1d(model.pages, previous.pages, assume_unique=True, return_indices=True)
    now = model.space.subjects(model.vectors.latent[ours[:SAMPLE_PAGES]])
    then = previous.space.subjects(previous.vectors.latent[theirs[:SAMPLE_PAGES]])
    left, _, right = np.linalg.svd(now.T @ then)
    return replace(model, space=replace(model.space, subject_axes=model.space.subject_axes @ left @ right))
