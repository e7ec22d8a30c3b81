"""A real PostgreSQL on loopback, and the store's SQL interface over it, to prove that its statements run there."""

import contextlib
import glob
import os
import shutil
import subprocess
import tempfile
import uuid
from pathlib import Path

import psycopg
import pytest

from support.driver import free_port


@contextlib.contextmanager
def running_postgres():
    found = glob.glob("/usr/lib/postgresql/*/bin/initdb") or list(filter(None, [shutil.which("initdb")]))
    if not found or os.name != "posix":
        pytest.skip("PostgreSQL is not installed, so the store's SQL ran on SQLite only")
    programs, port = Path(found[-1]).resolve().parent, free_port()
    user = "nobody" if os.geteuid() == 0 else None  # It refuses to run as root.
    with tempfile.TemporaryDirectory() as data:
        if user:
            shutil.chown(data, user)

        def run(program, *args):
            subprocess.run(
                [programs / program, "-D", data, *args], user=user, cwd=data, check=True, capture_output=True
            )

        run("initdb", "--auth=trust", "--username=pal", "--no-sync", "--encoding=UTF8", "--no-locale")
        options = f"-h 127.0.0.1 -p {port} -k '' -c fsync=off"
        run("pg_ctl", "start", "--wait", "--log", f"{data}/log", "-o", options)
        try:
            yield port
        finally:
            run("pg_ctl", "stop", "--mode=immediate")


class Postgres:
    @staticmethod
    def create_database(port):
        server, name = f"host=127.0.0.1 port={port} user=pal", f"test_{uuid.uuid4().hex}"
        with psycopg.connect(f"{server} dbname=postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{server} dbname={name}"

    def __init__(self, address):
        connection = psycopg.connect(address, autocommit=True)
        self._run = lambda sql, params: connection.execute(sql.replace("?", "%s"), params)
        self.transaction = connection.transaction
        self.close = connection.close

    def query(self, sql, *params):
        return self._run(sql, params).fetchall()

    def execute(self, sql, *params):
        return self._run(sql, params).rowcount

    def scrub(self):
        self._run("VACUUM", ())

    def has_table(self, name):
        return self.query("SELECT to_regclass(?)", name) != [(None,)]
