"""A real PostgreSQL for the tests, on loopback, in a temporary directory. conftest.py offers its fixtures."""

import itertools
import os
import pwd
import shutil
import socket
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest

PASSWORD = "s3cret-w0rd"
QUICK = "-c fsync=off -c synchronous_commit=on -c full_page_writes=off -c shared_buffers=32MB -c wal_level=minimal"


class Postgres:
    def __init__(self, programs):
        self._programs, self._numbers = programs, itertools.count()
        self.directory = Path(tempfile.mkdtemp(prefix="tdsv-postgres-"))
        (self.directory / "password").write_text(PASSWORD)
        self._as_user = {}
        if os.geteuid() == 0:  # it refuses to run as root
            nobody = pwd.getpwnam("nobody")
            self._as_user = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            for path in self.directory, self.directory / "password":
                os.chown(path, nobody.pw_uid, nobody.pw_gid)
        with socket.create_server(("127.0.0.1", 0)) as unused:
            self.port = unused.getsockname()[1]
        self._run("initdb", "--no-sync", "--locale=C", "-E", "UTF8", "-U", "tdsv", "--pwfile=password", "-A", "md5")
        self.running = False

    def start(self):
        if not self.running:
            address = f"-h 127.0.0.1 -p {self.port} -k ''"
            self._run("pg_ctl", "start", "-l", "log", "-o", f"{address} {QUICK} -c max_wal_senders=0")
        self.running = True

    def stop(self):
        """As in a crash: with no checkpoint, and no farewell to its clients."""
        if self.running:
            self._run("pg_ctl", "stop", "-m", "immediate")
        self.running = False

    def new_database(self):
        """The URL of an empty one."""
        self.start()
        name = f"store{next(self._numbers)}"
        sql(self._url("postgres"), f"CREATE DATABASE {name}")
        return self._url(name)

    def _url(self, database):
        return f"postgresql://tdsv:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def _run(self, program, *arguments):
        words = [self._programs / program, "-D", "data", *arguments]
        done = subprocess.run(words, cwd=self.directory, capture_output=True, text=True, **self._as_user)
        assert done.returncode == 0, done.stderr


def sql(url, statement):
    import psycopg

    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement)
        return cursor.fetchall() if cursor.description else []


@pytest.fixture(scope="session")
def postgres():
    """One for each pytest worker. A test may `stop()` and `start()` it; the next `postgres_url` starts it anyway."""
    pytest.importorskip("psycopg")
    found = [*sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")), shutil.which("initdb")]
    if found[0] is None:
        pytest.skip("PostgreSQL is not installed: there is no initdb")
    server = Postgres(Path(found[0]).resolve().parent)
    yield server
    with suppress(AssertionError):
        server.stop()
    shutil.rmtree(server.directory)


@pytest.fixture
def postgres_url(postgres):
    return postgres.new_database()


@pytest.fixture(params=["sqlite", "postgres"])
def location(request, tmp_path):
    """Where a new store can be made, in each kind of database."""
    return tmp_path / "voices.db" if request.param == "sqlite" else request.getfixturevalue("postgres_url")
