"""Operations on the panel, the demographic model and its predictions."""

import asyncio

from agents.demographer import Demographer
from agents.demographer.agent import NO_PANEL, SIMULATED
from agents.demographer.report import report
from agents.runtime.calls import CatchUp, ClearPanel, ImportPanel, PredictUsers, Upload
from agents.topic_miner import TopicMiner
from console.admin.operation import Answer, Backend, Given, operation
from core.audience.files import PARTS
from core.audience.prediction import NO_PREDICTION
from core.common.errors import UserError
from core.common.ids import visitor_key
from storage.db import keys
from storage.db.database import Connection
from storage.visitors import panel, predictions, visitors


class People(Given, frozen=True):
    visitors: tuple[str, ...] = ()
    visits: Upload | None = None
    sites: Upload | None = None


def _require_model(connection: Connection) -> list[str]:
    """The attributes that it predicts."""
    training = predictions.last_training(connection)
    if not training.classes:
        raise UserError(training.problem or NO_PANEL)
    return list(training.classes)


@operation("POST", "audience/import")
async def import_panel(backend: Backend, given: ImportPanel) -> Answer:
    """Replace the panel. Agent D3 then trains on it by itself."""
    answer: Answer = await backend.ask("C", given)
    return answer


@operation("POST", "audience/train")
async def train(backend: Backend, given: Given) -> Answer:
    """Crawl and train as far as is due, and answer once M has the visitors' predictions."""
    while await backend.read(panel.count_due):
        await backend.ask("W1", CatchUp())  # refuses if W1 is paused or dead
        await asyncio.sleep(0.2)
    await backend.freshen("M", "P2")
    await backend.catch_up("D3", "M")
    await backend.read(_require_model)
    facts, advice = await backend.read(Demographer.describe), await backend.read(Demographer.advice)
    return facts | {"notes": facts["notes"] + ([advice] if advice else [])}


@operation("POST", "audience/predict", changes=False, private=True)
async def predict(backend: Backend, given: People) -> Answer:
    """Predictions for consenting visitors, or for the users in a file of visits."""

    def stored(connection: Connection) -> list[Answer]:
        attributes, secret = _require_model(connection), keys.hashing_key(connection)
        ids = {user: visitors.find(connection, visitor_key(secret, user)) for user in given.visitors}
        return [
            {"user": user} | (predictions.load(connection, id) if id else NO_PREDICTION).described(attributes)
            for user, id in ids.items()
        ]

    if given.visits:
        await backend.read(_require_model)
        return {"predictions": await backend.ask("D3", PredictUsers(given.visits, given.sites))}
    await backend.freshen("M", "P2", "D3")
    return {"predictions": await backend.read(stored)}


@operation("GET", "audience/report")
async def makeup(backend: Backend, given: Given) -> Answer:
    """The make-up of each site, section, topic and campaign, with 95% intervals."""
    await backend.read(_require_model)
    await backend.freshen("M", "P2", "D3")
    mined = await asyncio.to_thread(TopicMiner.topics, backend.database, backend.settings)
    topics = {url: f"{t['id']}: {', '.join(t['keywords'][:3])}" for t in mined for url in t["pages"]}
    answer = await backend.read(lambda connection: report(connection, backend.settings, topics))
    edition = await backend.read(panel.current)
    simulated = bool(edition and edition.simulated)
    return answer | {"simulated": simulated, "notes": [SIMULATED] if simulated else []}


@operation("GET", "audience/sites", private=True)
async def sites(backend: Backend, given: Given) -> Answer:
    """The text of the panel's sites, as it was given or crawled."""
    texts = await backend.read(panel.texts)
    rows = [{"site": site} | dict.fromkeys(PARTS, "") | parts for site, parts in texts.items()]
    return {"columns": ["site", *PARTS], "sites": rows}


@operation("POST", "audience/clear")
async def clear(backend: Backend, given: Given) -> Answer:
    """Delete the panel, the model and the predictions."""
    answer: Answer = await backend.ask("C", ClearPanel())
    await backend.catch_up("D3", "M")
    return answer
