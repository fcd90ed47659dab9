"""Keeping this home's copies of erasures, grants and pauses, whichever node made them."""

import asyncio

from console.admin.operation import Backend
from storage.db.home_copies import ErasureCopier, keep_grants, keep_pauses

SHARED_EVERY_S, OWN_EVERY_S = 1, 30  # a node copies its own changes as it makes them


async def copy_to_home_forever(backend: Backend) -> None:
    erasures = ErasureCopier()

    async def copy() -> None:
        for keep in (erasures.keep, keep_grants, keep_pauses):
            await backend.copy_to_home(keep)

    try:
        while True:
            await copy()
            await asyncio.sleep(SHARED_EVERY_S if backend.database.is_shared else OWN_EVERY_S)
    finally:
        await copy()
