"""A backup is a zip file of a SQLite database, the models and images that it points to, the settings and the
files of closed statements.

It is the same whichever database it came from, and restores into either.
"""

import shutil
import sqlite3
import tempfile
import time
import zipfile
import zlib
from contextlib import closing, suppress
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from sqlalchemy import select

from core.errors import Refusal
from storage import access, blobs, forgetting, keys, nodes, page_views, rules, site_settings, transfer
from storage.database import Database
from storage.engines.sqlite import BLOBS, FILE, Sqlite
from storage.leases import leases
from storage.migrate import migrate
from storage.previous import previous_database
from storage.salvage import Salvage, carry_books
from storage.statement_files import FOLDER as STATEMENTS

SETTINGS = "settings.toml"
SHARED = "postgresql"  # the folder in which a restore sets that database's contents aside

_FOLDERS = BLOBS, STATEMENTS
_ATTEMPTS = 5


class Restored(NamedTuple):
    made_at: float  # the backup
    salvage: Salvage


def _copy_blobs(home: Path, folder: Path) -> None:
    for file in (home / BLOBS).glob("*"):
        copy = folder / BLOBS / file.name
        with suppress(FileNotFoundError):  # a miner has just replaced it
            if not copy.exists() or copy.stat().st_size != file.stat().st_size:
                shutil.copyfile(file, copy)


def _snapshot(home: Path, folder: Path) -> list[str]:
    """Blobs are copied before the database and again after, since miners go on replacing them."""
    (folder / BLOBS).mkdir()
    for _ in range(_ATTEMPTS):
        (folder / FILE).unlink(missing_ok=True)
        _copy_blobs(home, folder)
        try:
            with closing(sqlite3.connect(f"{(home / FILE).as_uri()}?mode=ro", uri=True)) as source:
                source.execute("VACUUM INTO ?", [str(folder / FILE)])
        except sqlite3.Error as error:
            raise Refusal(f"The database could not be copied to {folder.parent}: {error}.") from None
        _copy_blobs(home, folder)
        with closing(Sqlite(folder)) as copy, copy.read() as connection:
            rows = connection.execute(select(blobs.blobs.c.file, blobs.blobs.c.size))
            sizes = {folder / BLOBS / row.file: row.size for row in rows}
        if all(file.exists() and file.stat().st_size == size for file, size in sizes.items()):
            return [FILE, *(str(file.relative_to(folder)) for file in sizes)]
    raise Refusal("The models kept changing during the backup. Try again once mining has settled.")


def _dump(database: Database, folder: Path) -> list[str]:
    with closing(Sqlite(folder)) as copy:
        migrate(copy)
        transfer.copy(database, copy)
    return [FILE, *(str(file.relative_to(folder)) for file in (folder / BLOBS).glob("*"))]


def write(database: Database, settings: str, target: Path, home: Path | None = None) -> None:
    """Safe while the daemon runs, and needs no room in the home. `target` appears whole or not at all."""
    with tempfile.TemporaryDirectory(prefix=".backup-", dir=target.parent) as name:
        staging, draft = Path(name), Path(name) / "draft"
        draft.touch(0o600)  # it holds the keys
        made_at = time.time()
        parts = (
            _snapshot(database.folder, staging) if isinstance(database, Sqlite) else _dump(database, staging)
        )
        with zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            for part in parts:
                archive.write(staging / part, part)
            for file in (home / STATEMENTS).glob("*.json") if home else ():
                archive.write(file, f"{STATEMENTS}/{file.name}")
            archive.comment = b"%d" % made_at
            if settings:
                archive.writestr(SETTINGS, settings)
        draft.replace(target)


def _unpack(source: Path, folder: Path) -> float:
    """Returns when the backup was made."""
    try:
        with zipfile.ZipFile(source) as archive:
            written = archive.getinfo(FILE).date_time  # in local time; all that early backups tell
            names = archive.namelist()
            ours = [n for n in names if n in (FILE, SETTINGS) or str(PurePosixPath(n).parent) in _FOLDERS]
            archive.extractall(folder, ours)
            return int(archive.comment) if archive.comment.isdigit() else time.mktime((*written, 0, 0, -1))
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError):
        raise Refusal(f"{source} is damaged, or is not a backup of ours. Nothing was changed.") from None


def _prepare(staged: Sqlite, home: Path, shared: Database | None) -> Salvage:
    """Bring the backup up to date with all that a restore must not take back."""
    migrate(staged)
    with (
        staged.write() as connection,
        previous_database(home, shared, keys.hashing_key(connection)) as previous,
    ):
        connection.execute(leases.delete())
        # With no database to ask, any token or link in a backup may have been revoked.
        access.keep_only(connection, previous.read("access", access.granted) or set())
        for key, at in (previous.read("erasures", forgetting.requests) or {}).items():
            forgetting.forget(connection, key, at)
        return carry_books(previous, staged, connection, (home, staged.folder), time.time())


def _replace_shared(shared: Database, staged: Database, aside: Path) -> None:
    with shared.read() as connection:
        running = [node.name for node in nodes.running(connection, time.time())]
        has_run = site_settings.load(connection) is not None
        has_data = has_run or rules.latest_number(connection) or page_views.LOG.end(connection)
    if running:
        raise Refusal(
            f"{shared.name} is in use. Nothing was changed. Stop these nodes: {', '.join(running)}."
        )
    if has_data:
        (aside / SHARED).mkdir(parents=True)
        _dump(shared, aside / SHARED)
    transfer.copy(staged, shared)


def restore(source: Path, home: Path, aside: Path, shared: Database | None = None) -> Restored:
    """Into the home, or into a `shared` database. What was in either moves to `aside`, less its visitors."""
    with tempfile.TemporaryDirectory(prefix="restore-", dir=home) as name:
        staging = Path(name)
        made_at = _unpack(source, staging)
        if shared:
            migrate(shared)
        with closing(Sqlite(staging)) as staged:
            salvage = _prepare(staged, home, shared)
            if shared:
                _replace_shared(shared, staged, aside)
        for entry in (*home.glob(f"{FILE}*"), *home.glob(BLOBS)):
            aside.mkdir(exist_ok=True)
            shutil.move(entry, aside)
        for part in (SETTINGS,) if shared else (BLOBS, SETTINGS, FILE):
            if (staging / part).exists() and not (home / part).exists():
                shutil.move(staging / part, home)
        for file in (staging / STATEMENTS).glob("*"):
            (home / STATEMENTS).mkdir(exist_ok=True)
            file.replace(home / STATEMENTS / file.name)
    for file in aside.rglob(FILE):  # a later `forget` would not reach these copies
        with suppress(Refusal), closing(Sqlite(file.parent)) as old, old.write() as connection:
            forgetting.forget_everyone(connection)
    return Restored(made_at, salvage)
