"""Real PostgreSQL, MariaDB and NATS servers of the tests' own, on loopback."""

import itertools
import os
import shutil
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

import psutil
import psycopg
import pytest

from tests.support import until

PASSWORD, ESCAPED_PASSWORD = "s3cr3t@/pw", "s3cr3t%40%2Fpw"


def program(name):
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin"), key=lambda path: float(path.parent.name))
    found = shutil.which(
        name, path=os.pathsep.join(map(str, [os.environ["PATH"], "/usr/sbin", *debian[::-1]]))
    )
    return found or pytest.skip(f"{name} is not installed")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class LocalServer:
    def __init__(self):
        self.port, self.process = free_port(), None
        self.folder = Path(tempfile.mkdtemp())
        self.certificate, self.key = self.folder / "server.crt", self.folder / "server.key"
        words = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /CN=test"
        files = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", self.key, "-out", self.certificate]
        subprocess.run([*words.split(), *files], check=True, capture_output=True)

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.crash()
        shutil.rmtree(self.folder)

    def _launch(self, *words, **options):
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen(list(map(str, words)), stdout=log, stderr=log, **options)

    def cpu_seconds(self):
        """With that of children that have ended."""
        server = psutil.Process(self.process.pid)
        return sum(sum(each.cpu_times()[:4]) for each in (server, *server.children()))


class PostgresServer(LocalServer):
    """It takes only TLS and a password."""

    def __init__(self, *settings):
        initdb, self._postgres = program("initdb"), program("postgres")
        super().__init__()
        self._settings, self._names = settings, (f"site{number}" for number in itertools.count())
        self._as = {"user": "nobody", "cwd": self.folder} if os.geteuid() == 0 else {}  # it refuses root
        (self.folder / "password").write_text(PASSWORD)
        for path in (self.folder, *self.folder.iterdir()) if self._as else ():
            shutil.chown(path, "nobody")
        words = [
            initdb,
            "-U",
            "ads",
            "-E",
            "UTF8",
            "--no-locale",
            "--no-sync",
            f"--pwfile={self.folder}/password",
        ]
        subprocess.run([*words, self.folder / "data"], check=True, capture_output=True, **self._as)
        (self.folder / "data/pg_hba.conf").write_text("hostssl all all 127.0.0.1/32 scram-sha-256\n")

    def url(self, name):
        tls = f"sslmode=verify-full&sslrootcert={self.certificate}"
        return f"postgresql://ads:{ESCAPED_PASSWORD}@127.0.0.1:{self.port}/{name}?{tls}"

    def start(self):
        files = f"ssl_cert_file={self.certificate}", f"ssl_key_file={self.key}"
        settings = "listen_addresses=127.0.0.1", "unix_socket_directories=", "ssl=on", *files, *self._settings
        words = (f"--{each}" for each in settings)
        self._launch(self._postgres, "-D", self.folder / "data", "-p", self.port, *words, **self._as)
        until(self._answers)
        return self

    def _answers(self):
        assert self.process.poll() is None, (self.folder / "log").read_text()
        try:
            return self.execute("SELECT 1")
        except psycopg.OperationalError:
            return False

    def execute(self, statement):
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def new_database(self, template="template1"):
        """Its name."""
        version = int((self.folder / "data/PG_VERSION").read_text())
        strategy = "STRATEGY FILE_COPY" if version >= 15 else ""  # half the work of logging every page
        self.execute(f"CREATE DATABASE {(name := next(self._names))} TEMPLATE {template} {strategy}")
        return name

    def crash(self):
        """With no checkpoint and no goodbye, so that the next start must recover."""
        self.process.send_signal(signal.SIGQUIT)
        self.process.wait()


class NatsServer(LocalServer):
    """It takes only a password and, unless told otherwise, TLS."""

    def __init__(self, tls=True):
        self._nats, self._tls = program("nats-server"), tls
        super().__init__()
        login = f"ads:{ESCAPED_PASSWORD}@127.0.0.1:{self.port}"
        self.url = f"tls://{login}?ca={self.certificate}" if tls else f"nats://{login}"

    def start(self):
        tls = ["--tls", "--tlscert", self.certificate, "--tlskey", self.key] if self._tls else []
        self._launch(
            self._nats, "-a", "127.0.0.1", "-p", self.port, "--user", "ads", "--pass", PASSWORD, *tls
        )
        until(self._answers)
        return self

    def _answers(self):
        assert self.process.poll() is None, (self.folder / "log").read_text()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def crash(self):
        self.process.kill()
        self.process.wait()


class MariaDbServer(LocalServer):
    """It has no system tables, and so lets anyone in."""

    def __init__(self):
        self._server, self._client = program("mariadbd"), program("mariadb")
        super().__init__()

    def url(self, name):
        return f"mysql://root@127.0.0.1:{self.port}/{name}"

    def start(self):
        places = f"--datadir={self.folder}", f"--socket={self.folder}/socket", f"--port={self.port}"
        options = (
            "--bind-address=127.0.0.1",
            "--skip-grant-tables",
            "--user=root",
            "--innodb-log-file-size=4M",
        )
        self._launch(self._server, "--no-defaults", *places, *options)
        until(lambda: self._run(b"SELECT 1").returncode == 0)
        return self

    def _run(self, script):
        assert self.process.poll() is None, (self.folder / "log").read_text()
        words = [self._client, "--no-defaults", f"--socket={self.folder}/socket"]
        return subprocess.run(words, input=script, capture_output=True)

    def load(self, name, dump):
        self._run(f"CREATE DATABASE {name}; USE {name};\n".encode() + dump).check_returncode()

    def crash(self):
        self.process.kill()
        self.process.wait()
