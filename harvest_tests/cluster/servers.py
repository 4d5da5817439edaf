"""PostgreSQL and Redis on loopback, with ports and folders of their own."""

import os
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

from harvest_tests.support.processes import eventually


def installed(name):
    """Debian keeps PostgreSQL's server programs off the PATH."""
    return shutil.which(name) or max(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"), default=None)


def program(name):
    if not (found := installed(name)):
        raise SystemExit(f"{name} is not installed. On Debian: apt-get install postgresql redis-server")
    return str(found)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def running(command, log, stop=signal.SIGKILL, **options):
    """In a process group of its own, which ends with the block."""
    with log.open("ab") as output:
        process = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, start_new_session=True, **options
        )
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, stop)
        process.wait()


def wait_for_line(process, log, words):
    def logged():
        assert process.poll() is None, f"{log.stem} ended:\n{log.read_text()}"
        return words in log.read_text()

    eventually(logged, log.stem)


@contextmanager
def redis(logs):
    port, password, log = free_port(), secrets.token_hex(), logs / "redis.log"
    options = ["--bind", "127.0.0.1", "--port", str(port), "--save", "", "--requirepass", password]
    with running([program("redis-server"), *options], log, cwd=logs) as server:
        wait_for_line(server, log, "Ready to accept connections")
        yield f"redis://:{password}@127.0.0.1:{port}/0"


@contextmanager
def postgres(logs):
    port, password, log = free_port(), secrets.token_hex(), logs / "postgres.log"
    with tempfile.TemporaryDirectory(prefix="harvest-postgres-") as folder:
        options = {"cwd": folder, "env": {"LC_ALL": "C"}}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            shutil.chown(folder, "nobody")
            options["user"] = "nobody"
        (Path(folder) / "password").write_text(password)
        create = ["-D", "data", "-U", "harvest", "-E", "UTF8", "-A", "scram-sha-256", "--pwfile=password", "--no-sync"]
        subprocess.run([program("initdb"), *create], check=True, stdout=subprocess.DEVNULL, umask=0o077, **options)
        serve = [program("postgres"), "-D", "data", "-h", "127.0.0.1", "-p", str(port), "-k", "", "-F"]
        # SIGINT is its fast shutdown, which also frees its shared memory.
        with running(serve, log, signal.SIGINT, **options) as server:
            wait_for_line(server, log, "ready to accept connections")
            yield f"postgresql://harvest:{password}@127.0.0.1:{port}/postgres"
