"""The state database's format. A released migration is never edited: a change adds one.

A migration creates tables and their indexes, drops a cache, or adds columns that are 0 in the old
rows. It does nothing else, so that `stand_in` can give a reader the same without writing.
"""

import re
import sqlite3
from collections import defaultdict

APPLICATION_ID = 0x616C7274
_ADDED_COLUMN = re.compile(r"ALTER TABLE (\w+) ADD COLUMN (\w+) REAL DEFAULT 0;")
_DROPPED_TABLE = re.compile(r"DROP TABLE \w+;")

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
        text TEXT NOT NULL, recipients TEXT NOT NULL, PRIMARY KEY (cluster, id)
    );
    CREATE INDEX sent_by_time ON sent (cluster, at);
    CREATE TABLE rule_snoozes (
        cluster TEXT, key TEXT, value TEXT, until REAL NOT NULL, reason TEXT NOT NULL,
        by TEXT NOT NULL, at REAL NOT NULL, rule TEXT, PRIMARY KEY (cluster, key, value, rule)
    );
    CREATE TABLE queues (cluster TEXT, at REAL, queue BLOB, PRIMARY KEY (cluster, at));
    ALTER TABLE history ADD COLUMN gpu_energy REAL DEFAULT 0;
    ALTER TABLE history ADD COLUMN power_measured REAL DEFAULT 0;
    CREATE TABLE running (
        cluster TEXT, id TEXT, start INTEGER, end INTEGER, user TEXT, account TEXT, partition TEXT,
        seconds INTEGER, cpus INTEGER, cores REAL, mem REAL, gpus INTEGER,
        cpu_used REAL, cpu_measured REAL, mem_peak REAL, mem_measured REAL,
        gpu_used REAL, gpu_measured REAL, gpu_model TEXT, gpu_energy REAL, power_measured REAL,
        PRIMARY KEY (cluster, start, id)
    ) WITHOUT ROWID;
    CREATE TABLE recoveries (
        cluster TEXT, job TEXT, rule TEXT, at REAL, due REAL NOT NULL, outcome TEXT NOT NULL,
        PRIMARY KEY (cluster, job, rule, at)
    ) WITHOUT ROWID;
    CREATE INDEX recoveries_pending ON recoveries (cluster, due) WHERE outcome = '';
    DROP TABLE days;
    CREATE TABLE days (
        cluster TEXT, day INTEGER, last INTEGER, user TEXT, account TEXT, partition TEXT,
        gpu_model TEXT, jobs INTEGER, cpu_held REAL, cpu_measured REAL, cpu_used REAL,
        cpu_idle REAL, gpu_held REAL, gpu_measured REAL, gpu_used REAL, gpu_idle REAL,
        mem_held REAL, mem_measured REAL, mem_used REAL, gpu_energy REAL, power_measured REAL,
        PRIMARY KEY (cluster, day, user, last, account, partition, gpu_model)
    ) WITHOUT ROWID;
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
    """Gives a reader of an older format the newer one, and leaves its file as it is.

    New tables are empty. A temporary table or view hides the file's table of the same name.
    """
    script = "".join(MIGRATIONS[version:])
    added: dict[str, list[str]] = defaultdict(list)
    for table, column in _ADDED_COLUMN.findall(script):
        added[table].append(f"0.0 AS {column}")
    for table, columns in added.items():
        script += f"CREATE TEMP VIEW {table} AS SELECT *, {', '.join(columns)} FROM main.{table};"
    script = _DROPPED_TABLE.sub("", _ADDED_COLUMN.sub("", script))
    database.executescript(script.replace("CREATE TABLE", "CREATE TEMP TABLE"))
