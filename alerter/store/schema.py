"""The state database's format. A released migration is never edited: a change adds one."""

import sqlite3

APPLICATION_ID = 0x616C7274

MIGRATIONS = [
    """
    CREATE TABLE memory (
        cluster TEXT, kind TEXT, key TEXT, value TEXT NOT NULL, PRIMARY KEY (cluster, kind, key)
    ) WITHOUT ROWID;
    CREATE TABLE runs (
        cluster TEXT, job TEXT, seen REAL, id TEXT NOT NULL, label TEXT NOT NULL,
        start INTEGER NOT NULL, end REAL, record TEXT NOT NULL, PRIMARY KEY (cluster, job, seen)
    );
    CREATE INDEX runs_by_end ON runs (cluster, end);
    CREATE TABLE events (
        cluster TEXT NOT NULL, at REAL NOT NULL, job TEXT NOT NULL, rule TEXT NOT NULL,
        what TEXT NOT NULL, step INTEGER NOT NULL, detail TEXT NOT NULL, reason TEXT NOT NULL
    );
    CREATE INDEX events_by_job ON events (cluster, job);
    CREATE TABLE snoozes (
        cluster TEXT, key TEXT, value TEXT, until REAL NOT NULL, reason TEXT NOT NULL,
        by TEXT NOT NULL, at REAL NOT NULL, PRIMARY KEY (cluster, key, value)
    );
    CREATE TABLE notes (cluster TEXT, key TEXT, value TEXT NOT NULL, PRIMARY KEY (cluster, key));
    """,
]


def migrate(database: sqlite3.Connection, version: int) -> None:
    """Each step is one transaction, so a crash leaves a whole older format."""
    for number, script in enumerate(MIGRATIONS[version:], version + 1):
        database.executescript(
            f"BEGIN IMMEDIATE; {script}; PRAGMA application_id = {APPLICATION_ID};"
            f"PRAGMA user_version = {number}; COMMIT;"
        )
