"""Looking into a store of either kind from outside, and moving its clock."""

import sqlite3
from contextlib import closing

import postgres

from tdsv.service.store.rows import Rows


def sql(location, statement):
    if "://" in str(location):
        return postgres.sql(location, statement)
    with closing(sqlite3.connect(location, isolation_level=None)) as connection:
        return connection.execute(statement).fetchall()


def rows_in(location, *tables):
    return [sql(location, f"SELECT count(*) FROM {table}")[0][0] for table in tables]


def later(monkeypatch, seconds):
    begin = Rows.__init__

    def begin_later(self, *arguments, **options):
        begin(self, *arguments, **options)
        self.now += seconds

    monkeypatch.setattr(Rows, "__init__", begin_later)
