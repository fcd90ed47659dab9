"""The actor: it retrains when the panel changes, and scores visitors as their histories grow."""

import math
import time
from collections.abc import Collection, Iterator
from typing import Any

import numpy as np
from msgspec import Struct

from agents.demographer.reading import HistoryReader
from agents.runtime.agent import Agent, Context, Effect
from agents.runtime.calls import Call, PredictUsers
from agents.runtime.messages import News
from agents.runtime.workbooks import open_upload
from core.audience.attributes import AGE, MINOR
from core.audience.files import read_sites, read_users, read_visits
from core.audience.model import AudienceModel
from core.audience.panel import Answers, Histories, Panel, assemble, bag_of, chosen_text
from core.audience.prediction import NO_PREDICTION, Chances, Prediction
from core.audience.training import AudienceTrainer
from core.common.errors import UserError
from core.common.ids import stable_id
from core.usage.sessions import Session
from storage.content import pages
from storage.db.blobs import Published
from storage.db.database import Connection, Unavailable
from storage.models.word_vectors import embedder
from storage.visitors import panel, predictions, sessions, stale
from storage.visitors.predictions import MODEL, Trained, Training

VISITORS_AT_ONCE = 500
CHECK_EVERY_S = 60  # for the slow changes to a panel: members forgotten, and histories grown
GROWTH = 1.2  # of the members' own views, or of the sites' pages, that is worth a new model

NO_PANEL = "There is no panel to learn from. Run: smarttarget audience train --panel FILE"
NO_MINORS = "The panel has too few under-18s to learn from, so minors can't be detected."
SIMULATED = "The panel is simulated: its figures describe nobody."


class UserPrediction(Struct, frozen=True):
    user: str
    likeliest: dict[str, str]
    probabilities: Chances
    likely_minor: bool


class Demographer(Agent):
    name = "D3"
    job = "Learns demographics from a panel, and scores visitors"
    wakes_on = (News.PANEL, News.SESSIONS)
    rest_s = 1.0

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._reader = HistoryReader(self.settings)
        self._held: Published[Trained] | None = None
        self._checked: panel.Edition | None = None
        self._checked_at = -math.inf

    def is_replaceable(self) -> bool:
        return True

    def work(self) -> bool:
        has_model = bool(self._retrain_if_stale().classes)
        marked = self.consume(stale.PREDICTIONS.log, self._rescore_marked, VISITORS_AT_ONCE)
        grown = self.consume(sessions.STORE.log, self._rescore_grown, VISITORS_AT_ONCE) if has_model else 0
        return VISITORS_AT_ONCE in (marked, grown)

    def catch_up(self) -> None:
        self._checked_at = -math.inf
        super().catch_up()

    def answer(self, call: Call) -> object:
        return self._predict_users(call) if isinstance(call, PredictUsers) else super().answer(call)

    # Training.

    def _retrain_if_stale(self) -> Training:
        with self.database.read() as connection:
            edition, last = panel.current(connection), predictions.last_training(connection)
            checked = edition == self._checked and time.monotonic() < self._checked_at + CHECK_EVERY_S
            if checked or panel.count_due(connection):
                return last
            inputs = self._fingerprint(connection, edition) if edition else 0
        self._checked, self._checked_at = edition, time.monotonic()
        if inputs == last.inputs and not last.problem:
            return last
        model, training = self._train(edition, inputs) if edition else (None, Training())
        if model or last.classes or training.problem != last.problem or inputs != last.inputs:
            self._publish(model, training)
        return training

    def _fingerprint(self, connection: Connection, edition: panel.Edition) -> int:
        views = 0 if edition.has_visits else predictions.count_members_views(connection)
        sizes = [int(math.log(1 + size, GROWTH)) for size in (views, pages.count_held(connection))]
        return stable_id(repr((edition.id, panel.count_members(connection), sizes, self.settings.audience)))

    def _gather(self, connection: Connection, edition: panel.Edition) -> Panel:
        who: list[int] = []
        answers: list[Answers] = []

        def given() -> Iterator[dict[str, float]]:
            for member in panel.all_members(connection):
                who.append(member.visitor)
                answers.append(member.answers)
                yield member.history

        histories = Histories.gather(given()).renamed(self._reader.name)
        if not edition.has_visits:
            histories = self._reader.histories(connection, who)
        return assemble(
            answers, histories, self._reader.bags(connection, histories.sites), self.settings.audience
        )

    def _train(self, edition: panel.Edition, inputs: int) -> tuple[AudienceModel | None, Training]:
        try:
            with self.database.read() as connection:
                gathered, problems = self._gather(connection, edition), panel.crawl_problems(connection)
            vectors = embedder(self.settings.audience.vectors, self._corpus(gathered))
            trainer = AudienceTrainer(gathered, vectors)
        except Unavailable:
            raise
        except UserError as error:
            return None, Training(inputs=inputs, at=time.time(), problem=str(error))
        everyone = np.arange(gathered.histories.visits.shape[0])
        model = trainer.train(gathered.labels, everyone, np.random.default_rng(0))
        examples = "; ".join(f"{site} {problem}" for site, problem in list(problems.items())[:3])
        return model, Training(
            inputs=inputs,
            at=time.time(),
            classes={name: labels.sizes() for name, labels in gathered.labels.items()},
            sizes=gathered.sizes(),
            removed=gathered.removed,
            notes=gathered.notes + [f"{len(problems):,} sites gave no text: {examples}."] * bool(problems),
        )

    def _corpus(self, gathered: Panel) -> Iterator[str]:
        """What word vectors are trained on. Of the publisher's own pages, only the leading words are kept."""
        with self.database.read() as connection:
            given = panel.texts(connection)
        yield from (chosen_text(parts, self.settings.audience.tags) for parts in given.values())
        for site, bag in zip(gathered.histories.sites, gathered.bags, strict=True):
            if site not in given:
                yield " ".join(bag)

    def _publish(self, model: AudienceModel | None, training: Training) -> None:
        def rescore_everyone(connection: Connection) -> None:
            predictions.note_training(connection, training)
            sessions.STORE.log.advance(connection, self.name, 0)
            if model is None:
                predictions.mark_all_stale(connection)

        MODEL.publish(self.database, Trained(model), rescore_everyone)

    # Scoring.

    def _model(self) -> AudienceModel | None:
        self._held = MODEL.refresh(self.database, self._held)
        return self._held.value.model if self._held else None

    def _rescore_grown(self, changed: list[Session]) -> Effect:
        return self._rescore({session.visitor for session in changed if session.consented})

    def _rescore_marked(self, visitors: list[int]) -> Effect:
        with self.database.read() as connection:
            marked = stale.PREDICTIONS.log.end(connection)
        save = self._rescore(set(visitors))

        def effect(connection: Connection) -> None:
            save(connection)
            stale.PREDICTIONS.clear(connection, visitors, marked)

        return effect

    def _rescore(self, visitors: Collection[int]) -> Effect:
        model, settings, who = self._model(), self.settings.audience, list(visitors)
        chances: list[Chances] = [{}] * len(who)
        with self.database.read() as connection:
            before, said = predictions.of_visitors(connection, who), panel.answers_of(connection, who)
            if model and who:
                histories = self._reader.histories(connection, who)
                chances = model.predict(
                    histories, self._reader.bags(connection, histories.sites), settings.least_evidence
                )
        minors = {visitor for visitor, answers in said.items() if answers.minor}
        made = {
            visitor: Prediction.of(each, settings.minor_probability, said_minor=visitor in minors)
            for visitor, each in zip(who, chances, strict=True)
        }
        changed = {visitor: new for visitor, new in made.items() if new != before.get(visitor, NO_PREDICTION)}
        return lambda connection: predictions.save(connection, changed)

    def _predict_users(self, call: PredictUsers) -> list[UserPrediction]:
        model, settings = self._model(), self.settings.audience
        if model is None:
            raise UserError(NO_PANEL)
        file = open_upload(call.visits)
        users = read_users(file)
        histories = read_visits(file, users, []).renamed(self._reader.name)
        texts = read_sites(open_upload(call.sites), self._reader.name) if call.sites else {}
        bags = {site: bag_of(chosen_text(parts, settings.tags)) for site, parts in texts.items()}
        with self.database.read() as connection:
            bags |= self._reader.bags(connection, histories.sites)
        predicted = model.predict(histories, bags, settings.least_evidence)
        return [
            UserPrediction(user, **Prediction.of(one, settings.minor_probability).described(model.predictors))
            for user, one in zip(users, predicted, strict=True)
        ]

    # What the operator sees.

    @classmethod
    def advice(cls, connection: Connection) -> str | None:
        edition, training = panel.current(connection), predictions.last_training(connection)
        if edition is None:
            return NO_PANEL
        blind = bool(training.classes) and MINOR not in training.classes.get(AGE, {})
        notes = {SIMULATED: edition.simulated, NO_MINORS: blind, training.problem: bool(training.problem)}
        return " ".join(note for note, holds in notes.items() if holds) or None

    @classmethod
    def backlog(cls, connection: Connection) -> int:
        marked = stale.PREDICTIONS.log.backlog(connection, cls.name)
        has_model = predictions.last_training(connection).classes
        return marked + (sessions.STORE.log.backlog(connection, cls.name) if has_model else 0)

    @classmethod
    def describe(cls, connection: Connection) -> dict[str, Any]:
        training = predictions.last_training(connection)
        return {
            "panel": panel.count_members(connection),
            "sites_to_crawl": panel.count_due(connection),
            "trained_at": training.at,
            **training.sizes,
            "classes": training.classes,
            "removed": training.removed,
            "notes": training.notes,
            "visitors": predictions.count(connection),
        }
