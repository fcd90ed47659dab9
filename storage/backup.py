"""A backup is a zip file of the database, the models and images that it points to, and the settings."""

import shutil
import sqlite3
import tempfile
import zipfile
import zlib
from contextlib import closing
from pathlib import Path, PurePosixPath

from sqlalchemy import select

from core.errors import Refusal
from storage import blobs, forgetting, keys
from storage.database import FILE, Database
from storage.leases import leases
from storage.migrate import migrate

SETTINGS = "settings.toml"

_ATTEMPTS = 5


def _blob_files(database: Database) -> list[str]:
    with database.read() as connection:
        return [f"{blobs.FOLDER}/{name}" for name in connection.scalars(select(blobs.blobs.c.file))]


def _snapshot(home: Path, folder: Path) -> list[str]:
    """Link the blobs first and again afterwards: a miner may replace one while the database is copied."""

    def link_blobs() -> None:
        for file in (home / blobs.FOLDER).glob("*"):
            try:
                (folder / blobs.FOLDER / file.name).hardlink_to(file)
            except (FileExistsError, FileNotFoundError):
                continue

    (folder / blobs.FOLDER).mkdir()
    for _ in range(_ATTEMPTS):
        (folder / FILE).unlink(missing_ok=True)
        link_blobs()
        with closing(sqlite3.connect(f"{(home / FILE).as_uri()}?mode=ro", uri=True)) as source:
            source.execute("VACUUM INTO ?", [str(folder / FILE)])
        link_blobs()
        with closing(Database(folder)) as copy:
            names = _blob_files(copy)
        if all((folder / name).exists() for name in names):
            return [FILE, *names]
    raise Refusal("The models kept changing during the backup. Try again once mining has settled.")


def write(home: Path, target: Path) -> None:
    """Safe while the daemon runs. `target` appears whole or not at all."""
    with (
        tempfile.TemporaryDirectory(prefix="backup-", dir=home) as staging,
        tempfile.TemporaryDirectory(prefix=".backup-", dir=target.parent) as beside,
    ):
        draft = Path(beside) / target.name
        draft.touch(0o600)  # it holds the keys
        with zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            for name in _snapshot(home, Path(staging)):
                archive.write(Path(staging) / name, name)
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


def restore(source: Path, home: Path, aside: Path) -> None:
    """The daemon must be stopped. The home's own data moves to `aside`, and its settings stay."""
    with tempfile.TemporaryDirectory(prefix="restore-", dir=home) as name:
        staging = Path(name)
        _unpack(source, staging)
        with closing(Database(staging)) as database:
            migrate(database)
            with database.write() as connection:
                connection.execute(leases.delete())
                if (home / FILE).exists():
                    for key, at in _forgotten_since(home, keys.hashing_key(connection)).items():
                        forgetting.forget(connection, key, at)
        for old in (*home.glob(f"{FILE}*"), *home.glob(blobs.FOLDER)):
            aside.mkdir(exist_ok=True)
            shutil.move(old, aside)
        for part in (blobs.FOLDER, SETTINGS, FILE):
            if (staging / part).exists() and not (home / part).exists():
                shutil.move(staging / part, home)
