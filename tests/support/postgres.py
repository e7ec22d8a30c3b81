"""A real PostgreSQL on loopback."""

import contextlib
import glob
import os
import shutil
import subprocess
import tempfile
import uuid
from pathlib import Path

import psycopg

from support.driver import free_port

_FOUND = glob.glob("/usr/lib/postgresql/*/bin/initdb") or list(filter(None, [shutil.which("initdb")]))
IS_INSTALLED = bool(_FOUND) and os.name == "posix"


class Cluster:
    def __init__(self, data, is_durable):
        self.port, self._data = free_port(), data
        self._options = f"-h 127.0.0.1 -p {self.port} -k '' -c max_connections=300 -c fsync={is_durable}"
        self._user = "nobody" if os.geteuid() == 0 else None  # It refuses to run as root.
        if self._user:
            shutil.chown(data, self._user)
        self._run("initdb", "--auth=trust", "--username=pal", "--no-sync", "--encoding=UTF8", "--no-locale")

    def start(self):
        self._run("pg_ctl", "start", "--wait", "--log", f"{self._data}/log", "-o", self._options)

    def stop(self):
        """As a crash does."""
        self._run("pg_ctl", "stop", "--mode=immediate")

    def new_database(self):
        server, name = f"postgresql://pal@127.0.0.1:{self.port}", f"test_{uuid.uuid4().hex}"
        with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{server}/{name}"

    def _run(self, program, *args):
        command = [Path(_FOUND[-1]).resolve().parent / program, "-D", self._data, *args]
        subprocess.run(command, user=self._user, cwd=self._data, check=True, capture_output=True)


@contextlib.contextmanager
def running_postgres(*, is_durable=False):
    with tempfile.TemporaryDirectory() as data:
        (cluster := Cluster(data, is_durable)).start()
        try:
            yield cluster
        finally:
            cluster.stop()
