"""Slurm-web, as a stand-in that follows its documented routes and filters."""

import time

import pytest
from freezegun import freeze_time

from alerter.schedulers.registry import open_source
from alerter.schedulers.slurm.commands import SlurmCommands
from tests.support.listings import number, record
from tests.support.slurmweb import LISTED, gateway

START = int(time.time()) - 7200


class Slurm:
    def __init__(self):
        self.jobs, self.accounts = {}, {}

    def start(self, job_id, start=START, **options):
        self.jobs[job_id] = job = record(job_id, start, gres="gpu:a100:1(IDX:2)", **options)
        self.accounts[job_id] = {
            "name": job["name"],
            "nodes": job["nodes"],
            "time": {"start": start, "end": 0, "limit": number(600)},
            "tres": {"allocated": [{"type": "cpu", "count": 8}, {"type": "mem", "count": 1024}]},
            "steps": [{"step": {"id": f"{job_id}.batch"}}],
        }

    def __call__(self, part, path):
        records = self.accounts if part == "slurmdb" else self.jobs
        jobs = [each for name, each in records.items() if path in ("jobs", f"job/{name}")]
        return {"jobs": jobs, "nodes": [{"name": "n1", "cpus": 64, "gres": "gpu:a100:4"}]}


@pytest.fixture
def slurm():
    return Slurm()


@pytest.fixture
def web(site, slurm):
    slurm.start(1)
    with gateway(slurm) as server:
        site.configure(jobs=server.section())
        yield server


def test_each_new_job_is_read_once(site, web, slurm):
    source = open_source(site.config.jobs)
    (job,) = source.listing(time.time())
    assert job.start == START
    assert job.name == "job1"
    assert job.time_limit == 36000
    assert job.mem == 2**30
    assert job.nodes[0].host_cpus == 64
    assert job.nodes[0].gpus[0].index == 2
    slurm.start(2)
    for _ in range(3):
        assert len(source.listing(time.time())) == 2
    assert [path[-5:] for path in web.asked if "/job/" in path] == ["job/1", "job/2"]


def test_a_requeued_job_is_read_anew(site, web, slurm):
    source = open_source(site.config.jobs)
    source.listing(time.time())
    slurm.jobs[1] |= {"job_state": ["PENDING"], "nodes": ""}
    assert source.listing(time.time()) == []
    slurm.start(1, START + 600)
    assert source.listing(time.time())[0].start == START + 600


@pytest.mark.parametrize(
    "wrong",
    [
        {"time": {"start": START - 900, "end": START - 600}},  # the run before a requeue
        {"time": {"start": START - 900}, "steps": [{"step": {"id": "2.batch"}}]},  # another task
        {"time": {"start": START - 900, "eligible": 0}, "name": "allocation"},
    ],
)
def test_a_job_is_never_given_the_start_of_another_run(site, web, slurm, wrong):
    source, right, now = open_source(site.config.jobs), slurm.accounts[1], int(time.time())
    slurm.accounts[1] = right | wrong
    assert source.listing(now)[0].start >= now
    slurm.accounts[1] = right
    assert source.listing(now)[0].start == START


def test_the_controllers_start_counts_where_a_site_lets_it_through(site, web, slurm, monkeypatch):
    monkeypatch.setattr("tests.support.slurmweb._CONTROLLED", "start_time")
    slurm.accounts[1]["time"] = {"start": START - 900, "end": START - 600}
    assert open_source(site.config.jobs).listing(time.time())[0].start == START


def test_it_logs_in_again_when_the_session_ends(site, web):
    web.password = "hunter2"
    (site.folder / "password").write_text("hunter2\n")
    site.configure(jobs=web.section(username="alerter", password_file="password"))
    source = open_source(site.config.jobs)
    before = source.listing(time.time())
    web.sessions.clear()
    assert source.listing(time.time()) == before != []
    assert web.asked.count("login") == 2


@pytest.mark.parametrize(
    ("password", "settings", "said"),
    [
        ("hunter2", {}, 'Set "username"'),
        ("hunter2", {"username": "alerter"}, 'Invalid user or password. Check "username"'),
        (None, {"cluster": "vega"}, "cluster vega not found"),
    ],
)
def test_a_refusal_is_a_failure(site, web, password, settings, said):
    web.password = password
    site.configure(jobs=web.section(**settings))
    result = site.run("jobs")
    assert result.status == 1
    assert result.out == ""
    assert said in result.err


def test_a_snooze_is_offered_only_where_it_would_be_seen(site, web, slurm):
    slurm.start(1, comment="")
    assert SlurmCommands().snooze(open_source(site.config.jobs).listing(0), 3600) == ""
    web.listed, web.asked = f"{LISTED} comment start_time", []
    assert "scontrol update" in SlurmCommands().snooze(
        open_source(site.config.jobs).listing(0), 3600
    )
    assert not [path for path in web.asked if "/job/" in path]


def test_the_time_that_a_job_was_suspended_is_not_held_against_it(site, web, slurm, influx):
    influx.steady("nvidia_smi,host=n1,index=2", "utilization_gpu=0", START, int(time.time()) + 600)
    site.configure(metrics=influx.source(lag="0s"))
    site.rule("max(gpu.util) < 1% over 30m")
    assert site.verdicts() == {"1": "low"}

    def cycle(minute, state):
        slurm.jobs[1]["job_state"] = [state]
        with freeze_time(time.strftime("%F %T", time.gmtime(START + 60 * minute))):
            before = site.verdicts()["1"]
            assert site.run("run", "--once").status == 0
            return before, len(list(site.folder.glob("mail/*.eml")))

    assert cycle(10, "SUSPENDED") == ("young", 0)
    assert cycle(50, "RUNNING") == ("young", 0)
    assert cycle(70, "RUNNING") == ("young", 0)
    assert cycle(85, "RUNNING") == ("low", 1)


def test_no_mail_may_threaten_a_cancel_that_it_cannot_do(site, web):
    site.configure(allow_cancel=True)
    result = site.run("check")
    assert result.status == 2
    assert "Slurm-web cannot cancel" in result.err


@pytest.mark.parametrize("field", ["job_id", "job_state", "nodes"])
def test_a_list_that_is_cut_too_far_is_no_empty_cluster(site, web, field):
    web.listed = LISTED.replace(f" {field} ", " ")
    result = site.run("jobs")
    assert result.status == 1
    assert field in result.err


def test_one_warning_names_what_the_default_list_lacks(site, web):
    (line,) = site.run("jobs").err.splitlines()
    assert "start_time, comment, suspend_time" in line
    assert "[filters] jobs" in line
