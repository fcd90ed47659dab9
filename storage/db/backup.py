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
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext, suppress
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from sqlalchemy import select

from core.common.errors import UserError
from storage.admin import access, audit, nodes, site_settings
from storage.admin import pauses as agent_pauses
from storage.admin.calls import calls
from storage.billing.leases import leases
from storage.billing.statement_files import FOLDER as STATEMENTS
from storage.campaigns import pauses, rules
from storage.db import blobs, home_copies, keys, transfer
from storage.db.database import Connection, Database
from storage.db.engines.sqlite import BLOBS, FILE, Sqlite
from storage.db.migrate import migrate
from storage.db.previous import Previous, State, previous_database
from storage.db.salvage import Loss, Salvage, carry_ledger
from storage.events import page_views
from storage.visitors import forgetting

SETTINGS = "settings.toml"
SHARED = "postgresql"  # the folder in which a restore sets that database's contents aside

_FOLDERS = BLOBS, STATEMENTS
_ATTEMPTS = 5


class Restored(NamedTuple):
    made_at: float  # the backup
    salvage: Salvage
    previous: State
    settings: dict[str, Any] | None  # the site's, as they are in force
    paused: dict[str, list[str]]  # the campaigns and agents that were paused after the backup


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
            raise UserError(f"The database could not be copied to {folder.parent}: {error}.") from None
        _copy_blobs(home, folder)
        with closing(Sqlite(folder)) as copy, copy.read() as connection:
            rows = connection.execute(select(blobs.blobs.c.file, blobs.blobs.c.size))
            sizes = {folder / BLOBS / row.file: row.size for row in rows}
        if all(file.exists() and file.stat().st_size == size for file, size in sizes.items()):
            return [FILE, *(str(file.relative_to(folder)) for file in sizes)]
    raise UserError("The models kept changing during the backup. Try again once mining has settled.")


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
        raise UserError(f"{source} is damaged, or is not a backup of ours. Nothing was changed.") from None


def _carry_erasures(previous: Previous, connection: Connection, home: Path, beside: Path) -> Iterator[Loss]:
    """A copy `beside` the backup may be as old as that is, so it is used but doesn't end the doubt."""
    key = keys.hashing_key(connection)
    copied, brought = home_copies.erasures(home, key), {}
    with suppress(OSError):
        brought = home_copies.erasures(beside, key) or {}
    stored = previous.read("erasures", forgetting.requests)
    forgetting.repeat(connection, (copied or {}) | (stored or {}))
    known = forgetting.requests(connection)
    forgetting.repeat(connection, {who: at for who, at in brought.items() if at > known.get(who, -1)})
    if copied is None and stored is None:
        message = (
            "Any erasures since the backup, of which this home has no record. Repeat them, or put the old "
            "home's `erasures.…` file beside the backup and restore again."
        )
        if brought:
            message = "Any erasures since the `erasures.…` file beside the backup was copied. Repeat them."
        yield Loss("erasures", message)


def _carry_grants(previous: Previous, connection: Connection, home: Path) -> Iterator[Loss]:
    """With no record to go by, any token or link in a backup may have been revoked."""
    granted = previous.read("access", access.granted)
    if granted is None:
        granted = home_copies.grants(home, keys.hashing_key(connection))
    if granted is None and access.granted(connection):
        yield Loss("access", "Tokens, links and order keys, of which this home has no record. Make new ones.")
    access.keep_only(connection, granted or set())


def _carry_pauses(previous: Previous, connection: Connection, home: Path) -> dict[str, list[str]]:
    campaigns = previous.read("rules", pauses.in_force)
    if campaigns is None:
        campaigns = home_copies.paused(home, keys.hashing_key(connection)).campaigns
    agents = (previous.read("agents", agent_pauses.paused) or set()) - agent_pauses.paused(connection)
    for agent in agents:
        agent_pauses.set_paused(connection, agent, to=True)
    return {"campaigns": pauses.repeat(connection, campaigns, time.time()), "agents": sorted(agents)}


def _prepare(staged: Sqlite, made_at: float, home: Path, beside: Path, shared: list[Database]) -> Restored:
    """Bring the backup up to date with all that a restore must not take back."""
    migrate(staged)
    with (
        staged.write() as connection,
        previous_database(home, shared, keys.hashing_key(connection)) as previous,
    ):
        for table in (leases, calls, nodes.nodes):
            connection.execute(table.delete())
        keys.mark_restore(connection)
        lost = [
            *_carry_grants(previous, connection, home),
            *_carry_erasures(previous, connection, home, beside),
        ]
        if (settings := previous.read("settings", site_settings.load)) is not None:
            site_settings.save(connection, settings)
        audit.merge(connection, previous.read("audit", lambda c: audit.latest(c, None)) or [])
        audit.add(connection, "owner", "restore", {"backup_made_at": made_at}, time.time())
        paused = _carry_pauses(previous, connection, home)
        salvage = carry_ledger(previous, staged, connection, (home, staged.folder), time.time())
        salvage.lost += lost
        return Restored(made_at, salvage, previous.state, site_settings.load(connection), paused)


@contextmanager
def _without_nodes(shared: Database) -> Iterator[None]:
    migrate(shared)
    with shared.read() as connection:
        running, listed = nodes.running(connection), nodes.listed(connection)
    with nullcontext(False) if running else shared.alone() as is_alone:
        if not is_alone:
            names = ", ".join(node.name for node in running or listed) or "all that are connected to it"
            even = "" if running else " One that is silent may only be frozen."
            raise UserError(f"{shared.name} is in use. Nothing was changed. Stop these nodes: {names}.{even}")
        yield


def _replace_shared(shared: Database, staged: Database, aside: Path) -> None:
    with shared.read() as connection:
        has_run = site_settings.load(connection) is not None
        has_data = has_run or rules.latest_number(connection) or page_views.LOG.end(connection)
    if has_data:
        (aside / SHARED).mkdir(parents=True)
        _dump(shared, aside / SHARED)
    transfer.copy(staged, shared)


def restore(
    source: Path, home: Path, aside: Path, shared: Database | None = None, former: Database | None = None
) -> Restored:
    """Into the home, or into a `shared` database. What was in either moves to `aside`, less its visitors.

    `former` is another shared database, which the home is leaving.
    """
    with tempfile.TemporaryDirectory(prefix="restore-", dir=home) as name:
        staging = Path(name)
        made_at = _unpack(source, staging)
        with _without_nodes(shared) if shared else nullcontext(), closing(Sqlite(staging)) as staged:
            restored = _prepare(
                staged, made_at, home, source.parent, [each for each in (shared, former) if each]
            )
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
        with suppress(UserError), closing(Sqlite(file.parent)) as old, old.write() as connection:
            forgetting.forget_everyone(connection)
    return restored
