"""Throwaway PostgreSQL servers and poolers on loopback. The benchmarks use them too."""

import contextlib
import glob
import itertools
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

# PostgreSQL and PgBouncer refuse to run as root.
USER = "nobody" if hasattr(os, "geteuid") and os.geteuid() == 0 else None


def find_binaries():
    on_path = shutil.which("initdb")
    installed = sorted(glob.glob("/usr/lib/postgresql/*/bin/initdb"))
    found = installed[-1] if installed else on_path
    return found and Path(found).resolve().parent


def find_pgbouncer():
    return shutil.which("pgbouncer") or shutil.which("/usr/sbin/pgbouncer")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def _new_folder():
    folder = tempfile.mkdtemp(prefix="answerseal-pg-")
    if USER:
        shutil.chown(folder, USER)
    return Path(folder)


class Postgres:
    """A new server, or a streaming standby of another."""

    def __init__(self, standby_of=None):
        self._bin = find_binaries()
        self._folder = _new_folder()
        self._names = itertools.count()
        self.port = free_port()
        self.url = f"postgresql://test@127.0.0.1:{self.port}/postgres"
        if standby_of:
            source = "-d", standby_of.url, "--checkpoint=fast"
            self._run("pg_basebackup", "-D", "data", *source, "--write-recovery-conf", "--no-sync")
        else:
            options = "-U", "test", "-A", "trust", "-E", "UTF8", "--no-sync"
            self._run("initdb", "-D", "data", *options)
        self.start()

    def _run(self, program, *args):
        subprocess.run(
            [self._bin / program, *args],
            cwd=self._folder,
            user=USER,
            env={**os.environ, "LC_ALL": "C"},
            check=True,
            stdout=subprocess.DEVNULL,
        )

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k '' -c max_connections=200"
        self._run("pg_ctl", "-D", "data", "-l", "log", "-w", "-o", options, "start")

    def crash(self):
        """Stop with no checkpoint, so that the next start has to recover."""
        self._run("pg_ctl", "-D", "data", "-w", "-m", "immediate", "stop")

    def promote(self):
        self._run("pg_ctl", "-D", "data", "-w", "promote")

    def restart_as_primary(self):
        """Unlike a promotion, this stays on the same timeline."""
        self._run("pg_ctl", "-D", "data", "-w", "-m", "fast", "stop")
        (self._folder / "data" / "standby.signal").unlink()
        self.start()

    def restart_as_standby(self):
        self._run("pg_ctl", "-D", "data", "-w", "-m", "fast", "stop")
        (self._folder / "data" / "standby.signal").touch(0o644)
        self.start()

    @contextlib.contextmanager
    def paused(self):
        """Freeze the server's processes, as `docker pause` does. Its sockets stay open."""
        postmaster = int((self._folder / "data" / "postmaster.pid").read_text().split()[0])
        processes = [postmaster]
        try:
            os.kill(postmaster, signal.SIGSTOP)
            for status in Path("/proc").glob("[0-9]*/status"):
                with contextlib.suppress(OSError):
                    if f"\nPPid:\t{postmaster}\n" in status.read_text():
                        processes.append(int(status.parent.name))
                        os.kill(processes[-1], signal.SIGSTOP)
            yield
        finally:
            for process in reversed(processes):
                with contextlib.suppress(ProcessLookupError):
                    os.kill(process, signal.SIGCONT)

    def close(self):
        if (self._folder / "data" / "postmaster.pid").exists():
            self.crash()
        shutil.rmtree(self._folder)

    def execute(self, statement):
        import psycopg

        with psycopg.connect(self.url, autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def new_store_url(self):
        """The URL of an empty schema, which is much quicker to make than a database."""
        name = f"s{next(self._names)}"
        self.execute(f"CREATE SCHEMA {name}")
        return f"{self.url}?options=-csearch_path%3D{name}"

    def new_database(self, options=""):
        """The name of an empty database."""
        name = f"d{next(self._names)}"
        self.execute(f"CREATE DATABASE {name} TEMPLATE template0 {options}")
        return name


class PgBouncer:
    """A pooler in transaction mode, which gives each transaction the next of its connections."""

    def __init__(self, postgres, database):
        self._folder, port = _new_folder(), free_port()
        self.url = f"postgresql://test@127.0.0.1:{port}/{database}"
        (self._folder / "pgbouncer.ini").write_text(
            f"[databases]\n{database} = host=127.0.0.1 port={postgres.port} user=test\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            "auth_type = any\npool_mode = transaction\nserver_round_robin = 1\n"
            "default_pool_size = 3\nmin_pool_size = 3\n"
        )
        self._process = subprocess.Popen(
            [find_pgbouncer(), "-q", "pgbouncer.ini"], cwd=self._folder, user=USER
        )
        while True:
            assert self._process.poll() is None, "PgBouncer did not start"
            with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                return
            time.sleep(0.02)

    def close(self):
        self._process.kill()
        self._process.wait()
        shutil.rmtree(self._folder)
