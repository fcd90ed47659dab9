"""The home folder, where all of one installation's state lives. Every command imports this: keep it light."""

import fcntl
import json
import secrets
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from core.common.errors import UserError

DEFAULT = Path("smarttarget-data")
DEFAULT_DEMO = Path("smarttarget-demo")

_DESCRIPTION_BYTES = 16_384  # room for the most processes that a node can have


def write_whole(file: Path, text: str) -> None:
    """The file ends up with all of the text or, as on a full disk, stays as it was."""
    file = file.resolve()
    draft = file.with_name(f"{file.name}.new")
    try:
        draft.write_text(text, "utf-8")
        if file.exists():
            draft.chmod(file.stat().st_mode)
        draft.replace(file)
    except OSError as error:
        with suppress(OSError):
            draft.unlink()
        raise UserError(f"{file} can't be written: {error.strerror}.") from None


def _lock(path: Path, mode: int, patience_s: float) -> IO[str] | None:
    file, deadline = path.open("a+"), time.monotonic() + patience_s
    while True:
        try:
            fcntl.flock(file, mode | fcntl.LOCK_NB)
            return file
        except BlockingIOError:
            if time.monotonic() >= deadline:
                file.close()
                return None
            time.sleep(0.02)


@dataclass(frozen=True)
class Home:
    path: Path

    @classmethod
    def at(cls, path: Path) -> "Home":
        return cls(path.expanduser().resolve())

    @property
    def settings_file(self) -> Path:
        return self.path / "settings.toml"

    @property
    def log_file(self) -> Path:
        return self.path / "daemon.log"

    @property
    def has_own_data(self) -> bool:
        return (self.path / "central.db").exists()

    @property
    def has_data(self) -> bool:
        return self.has_own_data or bool(self.memory().get("database"))

    def memory(self) -> dict[str, Any]:
        """The database and the broker of its last run, less their passwords, and what its settings said."""
        return self._read("node.json") or {}

    def remember(self, facts: dict[str, Any]) -> None:
        known = self.memory()
        if known | facts != known:
            write_whole(self.path / "node.json", json.dumps(known | facts))

    def create(self) -> None:
        self.path.mkdir(parents=True, exist_ok=True)
        self.path.chmod(0o700)

    def admin_token(self) -> str:
        file = self.path / "admin-token"
        if not file.exists() or not file.read_text().strip():
            file.touch(0o600)
            write_whole(file, secrets.token_urlsafe(32) + "\n")
        return file.read_text().strip()

    # Two locks tell what is running, and the kernel drops them however a process dies. The supervisor
    # alone holds one. All of the daemon's processes share the other.

    def claim(self) -> tuple[IO[str], IO[str]]:
        """Both locks, for a daemon about to start or a restore."""
        supervisor = _lock(self.path / "supervisor.lock", fcntl.LOCK_EX, 0.3)
        if supervisor is None:
            stop = f"smarttarget stop --home {self.path}"
            raise UserError(f"Smart Targeting is already running in {self.path}. To stop it, run: {stop}")
        processes = _lock(self.path / "processes.lock", fcntl.LOCK_EX, 15)
        if processes is None:
            raise UserError(
                f"Processes of an earlier run in {self.path} have not ended. `ps` names them smarttarget."
            )
        self.describe_daemon(None)  # a daemon that can't do this could be neither found nor stopped
        return supervisor, processes

    def is_running(self) -> bool:
        return not self._is_free("supervisor.lock", 0)

    def wait_until_stopped(self, patience_s: float) -> bool:
        return self._is_free("processes.lock", patience_s)

    def _is_free(self, name: str, patience_s: float) -> bool:
        if not (self.path / name).exists():
            return True
        if file := _lock(self.path / name, fcntl.LOCK_SH, patience_s):
            file.close()
        return file is not None

    def daemon(self) -> dict[str, Any] | None:
        """What the supervisor last wrote: its pid, the addresses and the processes. None until it has."""
        for _ in range(10):
            with suppress(ValueError):  # it is being overwritten
                return self._read("daemon.json")
            time.sleep(0.01)
        return None

    def describe_daemon(self, facts: dict[str, Any] | None) -> None:
        """The file is padded and never deleted, so that on a full disk it has room to be overwritten."""
        file, text = self.path / "daemon.json", json.dumps(facts)
        try:
            write_whole(file, text.ljust(_DESCRIPTION_BYTES))
        except UserError as error:
            try:
                with file.open("r+") as opened:
                    opened.write(text.ljust(file.stat().st_size))
            except OSError:
                raise error from None

    def _read(self, name: str) -> dict[str, Any] | None:
        try:
            facts: dict[str, Any] | None = json.loads((self.path / name).read_text())
        except FileNotFoundError:
            return None
        return facts
