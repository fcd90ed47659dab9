"""A backup is a zip file of the database, the models and images that it points to, and the settings."""

import shutil
import sqlite3
import tempfile
import zipfile
import zlib
from contextlib import closing, suppress
from pathlib import Path, PurePosixPath

from sqlalchemy import select

from core.errors import Refusal
from storage import access, blobs, forgetting, keys
from storage.database import FILE, Database
from storage.leases import leases
from storage.migrate import migrate

SETTINGS = "settings.toml"

_ATTEMPTS = 5


def _copy_blobs(home: Path, folder: Path) -> None:
    for file in (home / blobs.FOLDER).glob("*"):
        copy = folder / blobs.FOLDER / file.name
        with suppress(FileNotFoundError):  # a miner has just replaced it
            if not copy.exists() or copy.stat().st_size != file.stat().st_size:
                shutil.copyfile(file, copy)


def _snapshot(home: Path, folder: Path) -> list[str]:
    """Blobs are copied before the database and again after, since miners go on replacing them."""
    (folder / blobs.FOLDER).mkdir()
    for _ in range(_ATTEMPTS):
        (folder / FILE).unlink(missing_ok=True)
        _copy_blobs(home, folder)
        try:
            with closing(sqlite3.connect(f"{(home / FILE).as_uri()}?mode=ro", uri=True)) as source:
                source.execute("VACUUM INTO ?", [str(folder / FILE)])
        except sqlite3.Error as error:
            raise Refusal(f"The database could not be copied to {folder.parent}: {error}.") from None
        _copy_blobs(home, folder)
        with closing(Database(folder)) as copy, copy.read() as connection:
            rows = connection.execute(select(blobs.blobs.c.file, blobs.blobs.c.size))
            sizes = {folder / blobs.FOLDER / row.file: row.size for row in rows}
        if all(file.exists() and file.stat().st_size == size for file, size in sizes.items()):
            return [FILE, *(str(file.relative_to(folder)) for file in sizes)]
    raise Refusal("The models kept changing during the backup. Try again once mining has settled.")


def write(home: Path, target: Path) -> None:
    """Safe while the daemon runs, and needs no room in the home. `target` appears whole or not at all."""
    with tempfile.TemporaryDirectory(prefix=".backup-", dir=target.parent) as name:
        staging, draft = Path(name), Path(name) / "draft"
        draft.touch(0o600)  # it holds the keys
        with zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            for part in _snapshot(home, staging):
                archive.write(staging / part, part)
            if (home / SETTINGS).exists():
                archive.write(home / SETTINGS, SETTINGS)
        draft.replace(target)


def _unpack(source: Path, folder: Path) -> None:
    try:
        with zipfile.ZipFile(source) as archive:
            archive.getinfo(FILE)
            names = archive.namelist()
            ours = [n for n in names if n in (FILE, SETTINGS) or str(PurePosixPath(n).parent) == blobs.FOLDER]
            archive.extractall(folder, ours)
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError):
        raise Refusal(f"{source} is damaged, or is not a backup of ours. Nothing was changed.") from None


def _forgotten_since(home: Path, hashing_key: bytes) -> dict[int, float]:
    try:
        with closing(Database(home)) as database, database.read() as connection:
            return forgetting.requests(connection) if keys.hashing_key(connection) == hashing_key else {}
    except Refusal:  # a ruined database is the usual reason for a restore
        return {}


def _still_granted(home: Path) -> set[bytes]:
    """With no database to ask, any token or link in a backup may have been revoked since."""
    if (home / FILE).exists():
        with suppress(Refusal), closing(Database(home)) as database, database.read() as connection:
            return access.granted(connection)
    return set()


def restore(source: Path, home: Path, aside: Path) -> None:
    """The daemon must be stopped. The home's own data moves to `aside`, less its visitors."""
    with tempfile.TemporaryDirectory(prefix="restore-", dir=home) as name:
        staging = Path(name)
        _unpack(source, staging)
        with closing(Database(staging)) as database:
            migrate(database)
            with database.write() as connection:
                connection.execute(leases.delete())
                access.keep_only(connection, _still_granted(home))
                if (home / FILE).exists():
                    for key, at in _forgotten_since(home, keys.hashing_key(connection)).items():
                        forgetting.forget(connection, key, at)
        for entry in (*home.glob(f"{FILE}*"), *home.glob(blobs.FOLDER)):
            aside.mkdir(exist_ok=True)
            shutil.move(entry, aside)
        for part in (blobs.FOLDER, SETTINGS, FILE):
            if (staging / part).exists() and not (home / part).exists():
                shutil.move(staging / part, home)
    if (aside / FILE).exists():  # a later `forget` would not reach this copy
        with suppress(Refusal), closing(Database(aside)) as old, old.write() as connection:
            forgetting.forget_everyone(connection)
