"""Real Slurm with slurmdbd."""

from datetime import datetime

import pytest

from alerter.cli import options
from alerter.schedulers.slurm.accounting import poll
from alerter.schedulers.threads import ThreadsPerCore
from alerter.state.state import State
from tests.support.accounting import total
from tests.support.gridengine import gridengine_lab
from tests.support.servers import ROOT, wait_for
from tests.support.slurm import IDLE, slurm_lab
from tests.support.squeue import Watch

WORK = "perl -e '1 while (times)[0] + (times)[1] < 0.5'; sleep 2"


@pytest.fixture(scope="module")
def slurm_cluster():
    with slurm_lab(accounting=True) as cluster:
        yield cluster


def accounted(lab, columns, *more):
    lines = lab.run("sacct", "-aDnP", "-o", columns, *more).splitlines()
    return [line.split("|") for line in lines]


def test_jobs_that_ran_while_the_daemon_was_stopped_count_once_and_as_in_sacct(lab, site, tmp_path):
    site.configure(jobs={"source": "slurm"})
    watched = lab.submit("labalice", IDLE, "-c", "2")
    assert site.run("run", "--once").status == 0

    sbatch = "sbatch", "-D", lab.env["LAB_JOBS"]
    lab.run(*sbatch, "-c", "4", "-J", "a|b\n9|9|x", "--wrap", WORK, user="labalice")
    lab.run(*sbatch, "--array=1-3", "--gres=gpu:1", "--wrap", "sleep 2", user="labbob")
    lab.run(*sbatch, "-N2", "-n3", "--wrap", "srun sleep 2; false", user="labbob")
    held = lab.run(*sbatch, "--parsable", "--hold", "--wrap", "true", user="labbob")
    wait_for(lambda: set(lab.run("squeue", "-h", "-o", "%i").split()) == {watched, held})
    lab.clear()
    # Records reach the database seconds late, and one that is not there yet is not RUNNING either.
    wait_for(lambda: sum(int(row[0]) > 0 for row in accounted(lab, "ElapsedRaw", "-X")) == 6)
    wait_for(lambda: not {"RUNNING", "PENDING"} & {row[0] for row in accounted(lab, "State")})
    for _ in range(2):
        assert site.run("run", "--once").status == 0

    rows = accounted(lab, "User,CPUTimeRaw,ElapsedRaw,AllocTRES,TotalCPU", "-X")
    users = {each["user"]: each for each in site.run("report", "--json").json["users"]}
    for user, jobs in ("labalice", 2), ("labbob", 4):
        seconds = sum(int(row[1]) for row in rows if row[0] == user)
        assert users[user]["jobs"] == jobs
        assert users[user]["cpu_hours"] == pytest.approx(seconds / 3600, rel=0.01)
    gpu_seconds = sum(int(row[2]) for row in rows if "gres/gpu=1" in row[3])
    assert users["labbob"]["gpu_hours"] == pytest.approx(gpu_seconds / 3600, rel=0.01)
    assert users["labbob"]["idle_gpu_hours"] is None
    assert 0.45 < users["labalice"]["used_cpu_hours"] * 3600 < 1.5

    before = total(site)
    columns = "JobID,JobIDRaw,User,State,Start,End,ElapsedRaw,AllocTRES,TotalCPU"
    (tmp_path / "old").write_text(lab.run("env", "TZ=UTC", "sacct", "-aDP", "-o", columns))
    assert "6 ended jobs, 0 of them new" in site.run("import", tmp_path / "old").out
    assert total(site) == before


def test_a_step_that_ended_before_the_time_asked_for_still_counts(lab, site, monkeypatch):
    job = lab.submit("labbob", "srun perl -e '1 while (times)[0] + (times)[1] < 0.5'; sleep 4")
    wait_for(lambda: {row[0] for row in accounted(lab, "State", "-j", job)} == {"COMPLETED"})
    ((end,),) = accounted(lab, "End", "-X", "-j", job)
    end = datetime.fromisoformat(end).timestamp()
    monkeypatch.setattr("alerter.schedulers.slurm.accounting._AT_FIRST", 2)
    monkeypatch.setattr("alerter.schedulers.slurm.accounting._OVERLAP", 2)
    with State(site.config.state, "orion", write=True) as state:
        poll(site.config, state, ThreadsPerCore(site.config.jobs, state), end + 1)
    assert total(site)["used_cpu_hours"] * 3600 > 0.45


def test_a_grid_engine_job_that_we_also_watched_counts_once(site, monkeypatch):
    with gridengine_lab() as grid:
        monkeypatch.setenv("PATH", grid.path)
        (file,) = grid.folder.rglob("common")
        site.configure(
            jobs={"source": "gridengine"}, history={"accounting_file": str(file / "accounting")}
        )
        grid.submit("labalice", IDLE)
        site.run("run", "--once")
        grid.submit("labbob", IDLE, "-t", "1-2")
        grid.clear()

        def accounted():
            site.run("run", "--once")
            users = site.run("report", "--json").json["users"]
            return {it["user"]: it["jobs"] for it in users if it["used_cpu_hours"] is not None}

        wait_for(lambda: sum(accounted().values()) >= 3)
        assert accounted() == {"labalice": 1, "labbob": 2}


def test_the_recipe_that_limits_a_repeat_offender_changes_only_that_user(lab):
    (digest,) = options.config_at(
        ROOT / "docs" / "cookbook" / "digest-limit.yaml"
    ).policy.digests.values()
    lab.run("sacctmgr", "-i", "add", "account", "limited")
    lab.run("sacctmgr", "-i", "add", "user", "labalice,labbob", "account=limited")
    lab.run(*(word.replace("{user}", "labbob") for word in digest.steps[-1].run))
    show = "sacctmgr", "-nP", "show", "assoc", "account=limited", "format=User,MaxJobs"
    assert {"labalice|", "labbob|2"} <= set(lab.run(*show).split())


def test_a_job_with_an_account_a_qos_and_a_reservation_is_read_once(lab, tmp_path, monkeypatch):
    lab.run("sacctmgr", "-i", "add", "qos", "High")
    lab.run("sacctmgr", "-i", "add", "account", "Physics")
    lab.run("sacctmgr", "-i", "add", "user", "labbob", "account=physics", "qos=normal,high")
    period = "start=now", "duration=10", "users=labbob", "nodes=gpu2"
    lab.run("scontrol", "create", "reservation", "reservationname=Course", *period)
    flags = "--account=PHYSICS", "--qos=HIGH", "--partition=gpu,cpu", "--reservation=Course"
    job, watch = lab.submit("labbob", IDLE, *flags), Watch(lab, tmp_path, monkeypatch)
    found = watch.jobs()[job]
    assert (found.account, found.qos, found.reservation) == ("physics", "high", "Course")
    assert watch.jobs() == {job: found}
    assert watch.asked == set()
