"""Runs the real `main` in a process forked from one that has already imported the product.

Importing is nine tenths of what a start of the daemon costs. A test of the entry point itself, of what is
imported, or of a process that it must signal, starts `PROGRAM` instead.
"""

import atexit
import gc
import importlib
import json
import os
import socket
import subprocess
import sys
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path

# After the first two, these are what the daemon and its agents import when they first need them.
_MODULES = (
    "console.cli.main",
    "console.daemon.start",
    "scipy.cluster.hierarchy",
    "scipy.optimize",
    "sklearn.linear_model",
    "sklearn.utils.extmath",
    "sqlalchemy.dialects.postgresql.psycopg",
    "sqlalchemy.dialects.sqlite",
    "storage.db.engines.postgres",
)

_starting = threading.Lock()


def run(words, stdin, cwd, environment, clock=None):
    """As `subprocess.run` would, with text in and out."""
    (their_in, our_in), (our_out, their_out), (our_err, their_err) = os.pipe(), os.pipe(), os.pipe()
    ours, theirs = socket.socketpair()
    with _starting, theirs:
        socket.send_fds(_server(), [b"."], [their_in, their_out, their_err, theirs.fileno()])
    for descriptor in (their_in, their_out, their_err):
        os.close(descriptor)
    order = {"words": words, "cwd": str(cwd or Path.cwd()), "environment": environment}
    with ours, ours.makefile() as answer:
        ours.sendall(json.dumps(order | {"clock": clock and str(clock.file)}).encode() + b"\n")
        pool = ThreadPoolExecutor(3)
        out, err = pool.submit(_read, our_out), pool.submit(_read, our_err)
        pool.submit(_write, our_in, stdin or "")
        pool.shutdown(wait=False)  # or a test's timeout could not end the wait for a command that hangs
        status = answer.readline()
        assert status, "the fork server has ended"
        return subprocess.CompletedProcess(words, int(status), out.result(), err.result())


def _read(descriptor):
    with os.fdopen(descriptor) as pipe:
        return pipe.read()


def _write(descriptor, text):
    with suppress(BrokenPipeError), os.fdopen(descriptor, "w") as pipe:
        pipe.write(text)


@cache
def _server():
    """A socket to it. It ends when that is closed."""
    ours, theirs = socket.socketpair()
    with theirs:
        process = subprocess.Popen(
            [sys.executable, "-P", __file__],
            stdin=theirs,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"},  # as `main` would
        )
    assert ours.recv(1), process.communicate()[1].decode()
    atexit.register(process.communicate)
    atexit.register(ours.close)
    return ours


def _serve():
    sys.path.insert(0, str(Path(__file__).parents[2]))
    for name in _MODULES:
        importlib.import_module(name)
    importlib.import_module("core.common.network").is_bot("")  # compiles its patterns
    content = importlib.import_module("core.common.settings").Settings().content
    importlib.import_module("storage.models.pretrained").embedder(content)  # loads the tokenizer
    # setproctitle finds the command line by way of the environment, so before a command changes that.
    importlib.import_module("agents.runtime.supervisor").name_process("fork server")
    clock = importlib.import_module("tests.support.clock")
    gc.freeze()
    with socket.socket(fileno=os.dup(0)) as orders:
        orders.sendall(b".")
        while descriptors := socket.recv_fds(orders, 1, 4)[1]:
            if not os.fork():
                orders.close()
                _attend(descriptors, clock)
            for descriptor in descriptors:
                os.close(descriptor)
            with suppress(ChildProcessError):
                while os.waitpid(-1, os.WNOHANG)[0]:
                    pass


def _attend(descriptors, clock):
    """Start the command, and answer with its exit status."""
    try:
        *streams, caller = descriptors
        for number, descriptor in enumerate(streams):
            os.dup2(descriptor, number)
            os.close(descriptor)
        with os.fdopen(caller, closefd=False) as lines:
            order = json.loads(lines.readline())
        if pid := os.fork():
            os.write(caller, b"%d\n" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
            return
        os.close(caller)
        if order["clock"]:
            clock.obey(order["clock"])
        os._exit(_main(order))
    finally:
        os._exit(1)


def _main(order):
    os.chdir(order["cwd"])
    for name in os.environ.keys() - order["environment"]:
        del os.environ[name]
    os.environ.update(order["environment"])
    sys.argv[1:] = order["words"]
    try:
        sys.modules["console.cli.main"].main()
    except SystemExit as end:
        return end.code or 0
    except BaseException:
        traceback.print_exc()
        return 1
    finally:
        sys.stdout.flush()
        sys.stderr.flush()
    return 0


if __name__ == "__main__":
    _serve()
