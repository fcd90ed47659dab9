"""The home folder, where all of one installation's state lives. Every command imports this: keep it light."""

import fcntl
import json
import secrets
import time
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from core.errors import Refusal

DEFAULT = Path("smarttarget-data")
DEFAULT_DEMO = Path("smarttarget-demo")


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
            self._write("node.json", known | facts)

    def create(self) -> None:
        self.path.mkdir(parents=True, exist_ok=True)
        self.path.chmod(0o700)

    def admin_token(self) -> str:
        file = self.path / "admin-token"
        if not file.exists() or not file.read_text().strip():
            file.touch(0o600)
            file.write_text(secrets.token_urlsafe(32) + "\n")
        return file.read_text().strip()

    # Two locks tell what is running, and the kernel drops them however a process dies. The supervisor
    # alone holds one. All of the daemon's processes share the other.

    def claim(self) -> tuple[IO[str], IO[str]]:
        """Both locks, for a daemon about to start or a restore."""
        supervisor = _lock(self.path / "supervisor.lock", fcntl.LOCK_EX, 0.3)
        if supervisor is None:
            stop = f"smarttarget stop --home {self.path}"
            raise Refusal(f"Smart Targeting is already running in {self.path}. To stop it, run: {stop}")
        processes = _lock(self.path / "processes.lock", fcntl.LOCK_EX, 15)
        if processes is None:
            raise Refusal(
                f"Processes of an earlier run in {self.path} have not ended. `ps` names them smarttarget."
            )
        (self.path / "daemon.json").unlink(missing_ok=True)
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
        return self._read("daemon.json")

    def describe_daemon(self, facts: dict[str, Any]) -> None:
        self._write("daemon.json", facts)

    def _read(self, name: str) -> dict[str, Any] | None:
        try:
            facts: dict[str, Any] = json.loads((self.path / name).read_text())
        except FileNotFoundError:
            return None
        return facts

    def _write(self, name: str, facts: dict[str, Any]) -> None:
        draft = self.path / f"{name}.new"
        draft.write_text(json.dumps(facts))
        draft.replace(self.path / name)
