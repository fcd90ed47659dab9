"""Bringing a database to the schema of this release."""

from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory

from core.common.errors import UserError
from storage.db import keys
from storage.db.database import Connection, Database


def alembic_config(connection: Connection) -> Config:
    config = Config(attributes={"connection": connection})
    config.set_main_option(
        "script_location", str(Path(__file__).parents[1] / "migrations").replace("%", "%%")
    )
    return config


def is_current(database: Database) -> bool:
    with database.read() as connection:
        head = ScriptDirectory.from_config(alembic_config(connection)).get_current_head()
        return MigrationContext.configure(connection).get_current_revision() == head


def migrate(database: Database) -> None:
    """Nodes that start together take turns, and all but the first find nothing to do."""
    with database.overhaul() as connection:
        config = alembic_config(connection)
        known = {script.revision for script in ScriptDirectory.from_config(config).walk_revisions()}
        found = MigrationContext.configure(connection).get_current_revision()
        if found is not None and found not in known:
            raise UserError(
                f"{database.name} was written by a newer release (schema {found}). Upgrade first."
            )
        command.upgrade(config, "head")
        keys.create_missing(connection)
    if found not in (None, ScriptDirectory.from_config(config).get_current_head()):
        database.purge_journal()  # a migration may have erased something
