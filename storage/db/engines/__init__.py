"""What differs between SQLite and PostgreSQL."""

from importlib.util import find_spec
from pathlib import Path

from core.common.errors import UserError
from storage.db.database import Database
from storage.db.engines.sqlite import Sqlite


def open_database(folder: Path, url: str = "") -> Database:
    """PostgreSQL at the URL or, with none, SQLite in the folder. It connects when it is first used."""
    if not url:
        return Sqlite(folder)
    if not find_spec("psycopg"):
        raise UserError('PostgreSQL needs the cluster extra. In the clone, run: pip install ".[cluster]"')
    from storage.db.engines.postgres import Postgres

    return Postgres(url, folder)
