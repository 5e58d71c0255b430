"""Writes state.sql. It runs on the code of commit 65e1b16 only: see README.md."""

import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

import pytest
from freezegun import freeze_time
from ruamel.yaml import YAML

from tests.support.accounting import epoch
from tests.support.site import Site
from tests.support.smtp import Relay
from tests.support.story import Story

HERE = Path(__file__).parent
LATER = "450 try again later"


def read(name):
    return YAML(typ="safe").load(HERE / f"{name}.yaml")


def ladders(story):
    with freeze_time("2027-01-04 08:00"):
        story.site.run("snooze", "--user", "admin-snoozed", "--for", "140m", "--reason", "ticket 7")
    story.run("2h")


def outbox(story):
    answers = story.relay.answers
    answers |= {f"{user}@example.edu": LATER for user in ("ops", "waiting", "digested", "unwarned")}
    answers["refused@example.edu"] = "550 no such user"
    story.run("70m")
    answers["cancelled@example.edu"] = LATER
    story.run("15m")
    story.down = {"scancel"}
    story.run("10m")
    story.down = {"the job's end"}
    story.run("15m")
    story.down = {"slurm"}
    story.run("10m")


def hold(story):
    story.relay.answers["ops@example.edu"] = LATER
    story.run("2h")


def outage(story):
    story.run("2h")


with tempfile.TemporaryDirectory() as folder:
    for play in ladders, outbox, hold, outage:
        with Relay() as relay, pytest.MonkeyPatch.context() as patch:
            story, rules = Story(Site(Path(folder)), relay, patch), read(play.__name__)
            story.site.configure(**rules | {"mail": relay.section(**rules["mail"])})
            for job in read("jobs")[play.__name__]:
                times = {key: epoch(job[key]) for key in ("start", "end") if key in job}
                story.start(**job | {"start": epoch(8)} | times)
            story.now = epoch(8)
            play(story)
            story.restart()
            for time, mail in zip(story.sent, relay.mails, strict=True):
                print(play.__name__, time, *mail.to, mail["Subject"])
    with closing(sqlite3.connect(Path(folder) / "alerter.db")) as database:
        lines = list(database.iterdump())
        for name in "application_id", "user_version":
            lines.append(f"PRAGMA {name} = {database.execute(f'PRAGMA {name}').fetchone()[0]};")
    (HERE / "state.sql").write_text("\n".join(lines) + "\n")
