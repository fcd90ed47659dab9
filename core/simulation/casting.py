"""Hidden subjects for a site that has no labels, and ads to go with them. None come from our vectors."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from urllib.parse import urlsplit

import numpy as np

from core.common.errors import UserError
from core.content.ads import AdReader, Wording
from core.content.document import Document
from core.content.space import ContentModel
from core.simulation.world import Stage

LEAST_SUBJECTS, MOST_SUBJECTS = 4, 50
LEAST_PAGES = 3  # of a subject
LEAST_PATHS = 300  # with fewer real visits, visits are made up
MADE_UP_PATHS = 2000
STRAYING = 0.25  # the chance that a made-up visit's next page is any page at all
LEADING_WORDS = 5

Subjects = list[list[int]]  # each one's pages, as rows of the content model


def hidden_subjects(
    urls: Sequence[str], documents: Sequence[Document], paths: Sequence[Sequence[int]]
) -> tuple[str, Subjects]:
    """Where the subjects came from, in words, and the subjects. The most independent source comes first."""
    if len(subjects := _by_folder(urls)) >= LEAST_SUBJECTS:
        return "the folders in the site's addresses", subjects
    if len(subjects := _by_company(paths)) >= LEAST_SUBJECTS:
        return "pages that real visitors read together", subjects
    if len(subjects := _by_word(documents)) >= LEAST_SUBJECTS:
        return "pages that share a leading word, which favours matching by text", subjects
    raise UserError("The site has too few pages to simulate. Run: smarttarget simulate --demo")


def _largest(groups: Mapping[str, list[int]], pages: int) -> Subjects:
    fit = [rows for rows in groups.values() if LEAST_PAGES <= len(rows) <= pages / 2]
    return sorted(fit, key=len, reverse=True)[:MOST_SUBJECTS]


def _by_folder(urls: Sequence[str]) -> Subjects:
    """By the shallowest level that divides most of the site. Numbered folders are dates or ids."""
    folders = [[part for part in urlsplit(url).path.split("/")[1:-1] if not part.isdigit()] for url in urls]
    for depth in (1, 2, 3):
        groups = defaultdict(list)
        for row, parts in enumerate(folders):
            if len(parts) >= depth:
                groups["/".join(parts[:depth])].append(row)
        subjects = _largest(groups, len(urls))
        if len(subjects) >= LEAST_SUBJECTS and sum(map(len, subjects)) >= len(urls) / 2:
            return subjects
    return []


def _by_company(paths: Sequence[Sequence[int]]) -> Subjects:
    """Around each much-read page, the pages that are read with it far more often than by chance."""
    if len(paths) < LEAST_PATHS:
        return []
    visits = [set(path) for path in paths]
    reads = Counter(page for visit in visits for page in visit)
    subjects: Subjects = []
    taken: set[int] = set()
    for seed, times in reads.most_common(20 * MOST_SUBJECTS):
        if seed not in taken and len(subjects) < MOST_SUBJECTS:
            company = Counter(page for visit in visits if seed in visit for page in visit)
            rows = [
                page for page, n in company.items() if n > 1 and n * len(visits) > 3 * times * reads[page]
            ]
            if len(rows) >= LEAST_PAGES:
                subjects.append(rows)
                taken.update(rows)
    return subjects


def _by_word(documents: Sequence[Document]) -> Subjects:
    groups = defaultdict(list)
    for row, document in enumerate(documents):
        for term in list(document.body_terms)[:LEADING_WORDS]:
            groups[term].append(row)
    return _largest(groups, len(documents) // 2)


def _made_up_path(subject: Collection[int], pages: int, rng: np.random.Generator) -> list[int]:
    length = 1 + rng.poisson(3)
    own, any_page = rng.choice(list(subject), length), rng.integers(pages, size=length)
    return list(map(int, np.where(rng.random(length) < STRAYING, any_page, own)))


def cast(
    content: ContentModel,
    documents: Sequence[Document],
    subjects: Subjects,
    paths: Sequence[Sequence[int]],
    reader: AdReader,
    rng: np.random.Generator,
) -> Stage:
    """Each ad leads to a page of its subject, and has that page's title. Few subjects get several each."""
    members = np.zeros((len(documents), len(subjects)), bool)
    for subject, rows in enumerate(subjects):
        members[rows, subject] = True
    each = min(LEAST_PAGES, MOST_SUBJECTS // len(subjects))
    landings = [[documents[row] for row in rng.choice(rows, each, replace=False)] for rows in subjects]
    if len(paths) < LEAST_PATHS:
        paths = [
            _made_up_path(subjects[n % len(subjects)], len(documents), rng) for n in range(MADE_UP_PATHS)
        ]
    return Stage(
        content=content,
        paths=paths,
        subjects=members,
        families=np.arange(len(subjects)),
        searches=[tuple(some[0].title_terms)[:2] for some in landings],
        ads=reader.read([Wording(page.title, landing=page) for some in landings for page in some]),
        ad_subjects=np.arange(len(subjects)).repeat(each),
    )
