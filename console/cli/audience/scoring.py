"""From three CSV files to scores."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import msgspec

from core.audience import evaluation, studies
from core.audience.attributes import AGE, GENDER
from core.audience.files import read_panel, read_sites, read_visits
from core.audience.panel import assemble, bag_of, chosen_text, unit_name
from core.audience.training import AudienceTrainer
from core.common.settings import Settings
from core.common.tables import File
from storage.models.word_vectors import embedder


class Wanted(NamedTuple):
    method: str = "default"
    scheme: str = "ad"
    aggregation: str = "log"
    seeds: int = evaluation.SEEDS
    compare: bool = False


def score(
    files: tuple[File, File, File | None], settings: Settings, wanted: Wanted, tell: Callable[[str], None]
) -> dict[str, Any]:
    """`files` are the panel, the visits and the sites."""
    audience, notes = settings.audience, list[str]()
    name = partial(unit_name, unit=audience.unit, parameters=settings.page_parameters)
    members = read_panel(files[0], audience.attributes, notes)
    histories = read_visits(files[1], members, notes).renamed(name)
    parts = read_sites(files[2], name, notes) if files[2] else {}
    texts = {site: chosen_text(each, audience.tags) for site, each in parts.items()}
    bags = {site: bag_of(texts[site]) for site in histories.sites if site in texts}
    panel = assemble(list(members.values()), histories, bags, audience)
    embed = embedder(audience.vectors, texts.values())
    trainer = AudienceTrainer(panel, embed)
    if wanted.method == "paper":
        method = studies.PaperMethod(trainer).method(wanted.scheme, wanted.aggregation)
    else:
        method = evaluation.default_method(trainer)
    scores = {}
    for attribute in panel.labels:
        tell(f"Scoring {attribute} over {wanted.seeds} splits")
        found = evaluation.evaluate(panel, attribute, method, audience.least_evidence, wanted.seeds)
        scores[attribute] = msgspec.to_builtins(found)
    results = []
    for result in studies.compare(trainer, parts, embed) if wanted.compare else ():
        tell(f"Comparing: {result.study.lower()}, {result.variant}")
        results.append(msgspec.to_builtins(result))
    return {
        **panel.sizes(),
        "removed": panel.removed,
        "notes": notes + panel.notes,
        "method": wanted.method,
        "seeds": wanted.seeds,
        GENDER: scores.pop(GENDER, None),
        AGE: scores.pop(AGE, None),
        "attributes": scores,
        "studies": results,
    }
