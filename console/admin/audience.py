"""Operations on the panel, the demographic model and its predictions."""

import asyncio

from msgspec import Struct, convert

from agents.demographer import Demographer
from agents.demographer.agent import NO_PANEL, UserPrediction
from agents.demographer.report import AudienceReport, report
from agents.integrator.panel import PanelImported
from agents.runtime.calls import CatchUp, ClearPanel, ImportPanel, PredictUsers, Upload
from agents.topic_miner import TopicMiner
from console.admin.operation import Backend, Params, operation
from core.audience.files import PARTS
from core.audience.prediction import NO_PREDICTION
from core.common.errors import UserError
from core.common.ids import visitor_key
from storage.db import keys
from storage.db.database import Connection
from storage.visitors import panel, predictions, visitors


class PredictionParams(Params, frozen=True):
    visitors: tuple[str, ...] = ()
    visits: Upload | None = None
    sites: Upload | None = None


class AudienceModel(Struct, frozen=True):
    panel: int
    sites_to_crawl: int
    trained_at: float | None
    users: int
    sites: int
    rows: int
    sites_with_text: int
    classes: dict[str, dict[str, int]]
    removed: dict[str, int]
    notes: list[str]
    visitors: int


class SiteTexts(Struct, frozen=True):
    columns: list[str]
    sites: list[dict[str, str]]


def _require_model(connection: Connection) -> list[str]:
    """The attributes that it predicts."""
    training = predictions.last_training(connection)
    if not training.classes:
        raise UserError(training.problem or NO_PANEL)
    return list(training.classes)


@operation("POST", "audience/import")
async def import_panel(backend: Backend, params: ImportPanel) -> PanelImported:
    """Replace the panel. Agent D3 then trains on it by itself."""
    return convert(await backend.ask("C", params), PanelImported)


@operation("POST", "audience/train")
async def train(backend: Backend, params: Params) -> AudienceModel:
    """Crawl and train as far as is due, and answer once M has the visitors' predictions."""
    while await backend.read(panel.count_due):
        await backend.ask("W1", CatchUp())  # refuses if W1 is paused or dead
        await asyncio.sleep(0.2)
    await backend.freshen("M", "P2")
    await backend.catch_up("D3", "M")
    await backend.read(_require_model)
    facts, advice = await backend.read(Demographer.describe), await backend.read(Demographer.advice)
    return AudienceModel(**facts | {"notes": facts["notes"] + ([advice] if advice else [])})


@operation("POST", "audience/predict", changes=False, private=True, key="predictions")
async def predict(backend: Backend, params: PredictionParams) -> list[UserPrediction]:
    """Predictions for consenting visitors, or for the users in a file of visits."""

    def stored(connection: Connection) -> list[UserPrediction]:
        attributes, secret = _require_model(connection), keys.hashing_key(connection)
        ids = {user: visitors.find(connection, visitor_key(secret, user)) for user in params.visitors}
        found = {user: predictions.load(connection, id) if id else NO_PREDICTION for user, id in ids.items()}
        return [UserPrediction(user, **each.described(attributes)) for user, each in found.items()]

    if params.visits:
        await backend.read(_require_model)
        answer = await backend.ask("D3", PredictUsers(params.visits, params.sites))
        return convert(answer, list[UserPrediction])
    await backend.freshen("M", "P2", "D3")
    return await backend.read(stored)


@operation("GET", "audience/report")
async def audience_report(backend: Backend, params: Params) -> AudienceReport:
    """The make-up of each site, section, topic and campaign, with 95% intervals."""
    await backend.read(_require_model)
    await backend.freshen("M", "P2", "D3")
    mined = await asyncio.to_thread(TopicMiner.topics, backend.database, backend.settings)
    topics = {url: f"{t['id']}: {', '.join(t['keywords'][:3])}" for t in mined for url in t["pages"]}
    return await backend.read(lambda connection: report(connection, backend.settings, topics))


@operation("GET", "audience/sites", private=True)
async def sites(backend: Backend, params: Params) -> SiteTexts:
    """The text of the panel's sites, as it was given or crawled."""
    texts = await backend.read(panel.texts)
    rows = [{"site": site} | dict.fromkeys(PARTS, "") | parts for site, parts in texts.items()]
    return SiteTexts(["site", *PARTS], rows)


@operation("POST", "audience/clear", key="cleared")
async def clear(backend: Backend, params: Params) -> bool:
    """Delete the panel, the model and the predictions."""
    await backend.ask("C", ClearPanel())
    await backend.catch_up("D3", "M")
    return True
