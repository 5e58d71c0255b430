"""The daemon follows accounting."""

import gzip
import os

import pytest

from alerter.core.errors import Failure
from alerter.schedulers import accounting as reader
from alerter.state import history
from tests.support.accounting import grid_engine, total


@pytest.fixture
def log(site):
    site.list()
    site.configure(history={"accounting_file": "accounting"})
    (site.folder / "accounting").touch()
    return site.folder / "accounting"


def write(path, *jobs, text=""):
    with path.open("a") as file:
        file.write("".join(map(grid_engine, jobs)) + text)


def jobs_after_a_run(site):
    assert site.run("run", "--once").status == 0
    assert total(site)["used_cpu_hours"] in (None, total(site)["jobs"])
    return total(site)["jobs"]


def test_a_half_written_line_waits_for_its_end(site, log):
    write(log, 1, text=grid_engine(2)[:-20])
    assert jobs_after_a_run(site) == 1
    write(log, text=grid_engine(2)[-20:])
    assert jobs_after_a_run(site) == 2


def test_only_new_lines_are_read_and_a_bad_one_is_named_once(site, log):
    write(log, 1)
    site.run("run", "--once")
    write(log, 2, text="garbage\n")
    assert "accounting:3: skipped" in site.run("run", "--once").err
    write(log, 3)
    assert "skipped" not in site.run("run", "--once").err
    assert total(site)["jobs"] == 3


def test_a_line_past_the_limit_is_named_once_and_stops_no_later_job(site, log):
    write(log, 1, text="x" * 2**22 + grid_engine(2) + grid_engine(3))
    complaints = site.run("run", "--once").err
    assert complaints.count("skipped") == 1
    assert "accounting:2: skipped, as it is longer than 1 MB" in complaints
    write(log, 4)
    assert jobs_after_a_run(site) == 3


def renamed(log, name):
    log.rename(log.with_name(f"accounting.{name}"))


def packed(log, name):
    log.with_name(f"accounting-{name}.gz").write_bytes(gzip.compress(log.read_bytes()))
    log.unlink()


def copied_and_cut(log, name):
    log.with_name(f"accounting.{name}").write_bytes(log.read_bytes())
    os.truncate(log, 0)


@pytest.mark.parametrize("rotate", [renamed, packed, copied_and_cut])
def test_no_job_is_lost_to_rotations_while_we_were_away(site, log, rotate):
    write(log, 1, 2)
    assert jobs_after_a_run(site) == 2
    write(log, 3)
    rotate(log, 1)
    write(log, 4)
    rotate(log, 0)
    write(log, 5, 6, 7)
    assert jobs_after_a_run(site) == 7
    write(log, 8)
    assert jobs_after_a_run(site) == 8


@pytest.mark.parametrize("stored", [True, False], ids=["after", "before"])
def test_a_crash_around_storing_a_batch_loses_no_job_and_doubles_none(
    site, log, monkeypatch, stored
):
    write(log, *range(1, 8))
    add = history.add_accounted

    def crash(state, jobs, subtasks):
        if stored or jobs[0].id == "1":
            add(state, jobs, subtasks)
        if jobs[0].id != "1":
            raise Failure("the disk is gone")

    with monkeypatch.context() as patch:
        patch.setattr(reader, "BATCH", 2)
        patch.setattr(history, "add_accounted", crash)
        assert jobs_after_a_run(site) == (4 if stored else 2)
    assert jobs_after_a_run(site) == 7


def test_a_running_daemon_reads_on(story, log):
    for job in 1, 2:
        write(log, job)
        story.run("5m")
        story._cycle.accounting.wait()
    assert total(story.site)["jobs"] == 2


@pytest.fixture
def slurm_without_accounting(site, monkeypatch):
    scripts = {
        "squeue": """echo '{"jobs": []}'""",
        "sacct": "echo Slurm accounting storage is disabled >&2; exit 1",
    }
    for name, script in scripts.items():
        (site.folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (site.folder / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(site.folder))
    site.configure(jobs={"source": "slurm"})


def test_a_site_without_accounting_is_told_so_once_and_calmly(site, slurm_without_accounting):
    first, second = site.run("run", "--once"), site.run("run", "--once")
    assert first.status == 0
    assert second.status == 0
    assert second.err == ""
    assert "storage is disabled" in first.err
    assert "warning" not in first.err


def test_accounting_that_the_site_asked_for_fails_with_a_warning(site, slurm_without_accounting):
    site.configure(history={"sacct": True})
    assert "warning: without accounting" in site.run("run", "--once").err
