"""The state database's format. A released migration is never edited: a change adds one.

A migration only creates tables and their indexes, so that `stand_in` can do the same for a reader.
"""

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
    CREATE INDEX runs_by_id ON runs (cluster, id);
    CREATE INDEX runs_by_label ON runs (cluster, label);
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
    CREATE TABLE history (
        cluster TEXT, id TEXT, start INTEGER, end INTEGER, user TEXT, account TEXT, partition TEXT,
        seconds INTEGER, cpus INTEGER, cores REAL, mem REAL, gpus INTEGER,
        cpu_used REAL, cpu_measured REAL, mem_peak REAL, mem_measured REAL,
        gpu_used REAL, gpu_measured REAL, gpu_zero REAL, time_limit REAL,
        label TEXT, name TEXT, "group" TEXT, qos TEXT, reservation TEXT, hosts TEXT,
        gpu_model TEXT, interactive INTEGER, failed INTEGER, cpu_peak REAL, mem_mean REAL,
        gpu_peak REAL, accounted INTEGER, PRIMARY KEY (cluster, start, id)
    ) WITHOUT ROWID;
    CREATE INDEX history_unaccounted ON history (cluster, id) WHERE NOT accounted;
    CREATE TABLE days (
        cluster TEXT, day INTEGER, last INTEGER, user TEXT, account TEXT, partition TEXT,
        jobs INTEGER, cpu_held REAL, cpu_measured REAL, cpu_used REAL, cpu_idle REAL,
        gpu_held REAL, gpu_measured REAL, gpu_used REAL, gpu_idle REAL,
        mem_held REAL, mem_measured REAL, mem_used REAL,
        PRIMARY KEY (cluster, day, user, last, account, partition)
    ) WITHOUT ROWID;
    CREATE TABLE subtasks (
        cluster TEXT, id TEXT, start INTEGER, name TEXT, cpu_used REAL, mem_peak REAL,
        PRIMARY KEY (cluster, id, start, name)
    ) WITHOUT ROWID;
    """,
    """
    CREATE TABLE log (
        cluster TEXT NOT NULL, at REAL NOT NULL, job TEXT NOT NULL, label TEXT NOT NULL,
        user TEXT NOT NULL, rule TEXT NOT NULL, what TEXT NOT NULL, entry TEXT NOT NULL
    );
    CREATE INDEX log_by_time ON log (cluster, at);
    CREATE TABLE sent (
        cluster TEXT, id TEXT, at REAL NOT NULL, message_id TEXT NOT NULL, subject TEXT NOT NULL,
        text TEXT NOT NULL, PRIMARY KEY (cluster, id)
    );
    CREATE INDEX sent_by_time ON sent (cluster, at);
    CREATE TABLE rule_snoozes (
        cluster TEXT, key TEXT, value TEXT, until REAL NOT NULL, reason TEXT NOT NULL,
        by TEXT NOT NULL, at REAL NOT NULL, rule TEXT, PRIMARY KEY (cluster, key, value, rule)
    );
    CREATE TABLE queues (cluster TEXT, at REAL, queue BLOB, PRIMARY KEY (cluster, at));
    """,
]


def migrate(database: sqlite3.Connection, version: int) -> None:
    """Each step is one transaction, so a crash leaves a whole older format."""
    for number, script in enumerate(MIGRATIONS[version:], version + 1):
        database.executescript(
            f"BEGIN IMMEDIATE; {script}; PRAGMA application_id = {APPLICATION_ID};"
            f"PRAGMA user_version = {number}; COMMIT;"
        )


def stand_in(database: sqlite3.Connection, version: int) -> None:
    """Gives a reader of an older format the newer tables, empty, and leaves its file as it is."""
    for script in MIGRATIONS[version:]:
        database.executescript(script.replace("CREATE TABLE", "CREATE TEMP TABLE"))
