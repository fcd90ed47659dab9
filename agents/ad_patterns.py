"""Agent D1."""

from collections.abc import Iterator
from typing import Any

from agents.runtime.agent import Effect
from agents.runtime.messages import News
from agents.usage_miner import UsageMiner
from core.usage.pairing import with_pages_read
from core.usage.patterns import Patterns
from core.usage.response import measure_response
from core.usage.sessions import AdSession
from storage import ad_sessions, documents, sessions
from storage.database import Connection
from storage.patterns import CLUSTERING, RESPONSE, last_run

VISITORS_AT_ONCE = 2000


class AdPatterns(UsageMiner):
    name = "D1"
    job = "Measures how each visiting pattern responds to ads"
    wakes_on = (News.AD_SESSIONS, News.PATTERNS)
    store = ad_sessions.STORE

    @classmethod
    def generation(cls, connection: Connection) -> int:
        return CLUSTERING.version(connection)

    def other_inputs(self, connection: Connection) -> object:
        return sessions.STORE.log.end(connection), sessions.STORE.count(connection)

    def mine(self, note_run: Effect) -> None:
        clustering = CLUSTERING.load(self.database)
        patterns = clustering.value.patterns if clustering else Patterns.empty()
        with self.database.read() as connection:
            response = measure_response(patterns, self._sessions(connection), documents.aliases(connection))
        RESPONSE.publish(self.database, response, note_run)
        self.announce(News.RESPONSE)

    def _sessions(self, connection: Connection) -> Iterator[AdSession]:
        for who in ad_sessions.visitors_in_batches(connection, VISITORS_AT_ONCE):
            yield from with_pages_read(
                ad_sessions.STORE.of_visitors(connection, who).values(),
                sessions.STORE.of_visitors(connection, who).values(),
                self.settings.usage.session_gap_s,
            )

    @classmethod
    def describe(cls, connection: Connection) -> dict[str, Any]:
        run = last_run(connection, cls.name)
        return {
            "version": RESPONSE.version(connection),
            "patterns_version": run.generation,
            "ad_sessions": run.sessions,
            "mined_at": RESPONSE.stored_at(connection),
        }
