"""Agent C: takes each kind of outside data to the module that reads it."""

import time
from typing import Any

from agents.integrator.logs import LogImporter
from agents.integrator.orders import import_orders
from agents.integrator.pages import import_pages
from agents.integrator.panel import clear_panel, import_panel
from agents.runtime.agent import Agent
from agents.runtime.calls import Call, ClearPanel, ImportChunk, ImportOrders, ImportPages, ImportPanel
from agents.runtime.messages import News
from storage.db.database import Connection
from storage.events import imports


class Integrator(Agent):
    name = "C"
    job = "Imports web logs, ad logs, orders and panels"
    wakes_on = (News.DOCUMENTS,)

    def prepare(self) -> None:
        self._logs = LogImporter(self.settings, self.database, self.announce)

    def answer(self, call: Call) -> object:
        if isinstance(call, ImportChunk):
            return self._logs.take(call)
        if isinstance(call, ImportOrders):
            return import_orders(self, call)
        if isinstance(call, ImportPages):
            return import_pages(self, call)
        if isinstance(call, ImportPanel):
            return import_panel(self, call)
        if isinstance(call, ClearPanel):
            clear_panel(self)
            return None
        return super().answer(call)

    def is_replaceable(self) -> bool:
        return True

    def work(self) -> bool:
        with self.database.read() as connection:
            spent = imports.spent_matches(connection, time.time())
        if spent:
            with self.database.write() as connection:
                imports.drop_matches(connection, spent)
        return self._logs.settle_doubts() or bool(spent)

    @classmethod
    def describe(cls, connection: Connection) -> dict[str, Any]:
        return imports.totals(connection) | {"recent_files": imports.recent(connection)}
