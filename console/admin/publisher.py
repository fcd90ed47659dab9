"""The publisher's name, address and logo. They are settings, but take effect without a restart."""

import time
from typing import Annotated

from msgspec import Meta, structs

from console.admin.operation import Backend, Params, operation
from console.daemon import settings_file
from core.campaigns.rules import UPLOADED_IMAGE
from core.common.errors import UserError
from core.common.settings import PublisherSettings
from storage.admin import site_settings
from storage.billing import months
from storage.db.database import Connection


class Letterhead(Params, frozen=True):
    name: Annotated[str, Meta(max_length=200)] = ""
    address: Annotated[str, Meta(max_length=1000)] = ""
    logo: str = ""


@operation("GET", "publisher")
async def show(backend: Backend, params: Params) -> PublisherSettings:
    """What heads the open month's statements."""
    return await backend.read(site_settings.letterhead)


@operation("POST", "publisher/save")
async def save(backend: Backend, params: Letterhead) -> PublisherSettings:
    """Set all three, for all nodes and in this node's settings file."""
    if params.logo and not UPLOADED_IMAGE.fullmatch(params.logo):
        raise UserError("For the logo, give the name of an uploaded image.")
    values = {f"publisher.{name}": value for name, value in structs.asdict(params).items()}

    def change(connection: Connection) -> PublisherSettings:
        months.settle(
            connection, time.time(), backend.settings.billing
        )  # with the heading that it ended with
        site_settings.save(connection, (site_settings.load(connection) or {}) | values)
        try:
            settings_file.save(backend.home.settings_file, values)
        except (OSError, ValueError) as error:
            raise UserError(f"Nothing was saved, since the settings file can't be changed: {error}") from None
        return site_settings.letterhead(connection)

    return await backend.write(change)
