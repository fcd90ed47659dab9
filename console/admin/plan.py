"""How each booking stands against its goal."""

import asyncio
import time

from console.admin.operation import Backend, Params, operation
from core.planning.outlook import Outlooks
from storage.models.plan import OUTLOOKS


@operation("GET", "plan")
async def latest(backend: Backend, params: Params) -> Outlooks:
    """Each booking's outlook, as of Agent R's latest plan."""
    published = await asyncio.to_thread(OUTLOOKS.load, backend.database)
    return published.value if published else Outlooks(time.time())


@operation("POST", "plan", changes=False)
async def plan_now(backend: Backend, params: Params) -> Outlooks:
    """Have Agent R plan now, and say how each booking stands."""
    await backend.freshen("M", "P1")
    await backend.catch_up("R")
    await backend.freshen("M")
    return await latest(backend, params)
