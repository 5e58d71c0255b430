"""On a real Slurm, each change of a job shows in the next listing, and little else is read."""

import math
import os
import time

import pytest

from alerter.config.jobs import JobsSection
from alerter.core.errors import Failure
from alerter.schedulers.registry import open_source
from alerter.schedulers.slurm.listing import SqueueReader
from tests.support.servers import wait_for
from tests.support.slurm import IDLE, release
from tests.support.squeue import Watch, running

HOSTILE = [
    "two\nlines",
    "a|b|c",
    "\n0:01|1|1000|1|N/A|1|COMPLETED|lab|\n",
    "latin1-\udce4\udcff",
    "%s%n%1000d",
    "x" * 1000 + "a",
    "x" * 1000 + "b",
    "x" * 1000 + "b ",
]


@pytest.fixture
def watch(lab, tmp_path, monkeypatch):
    return Watch(lab, tmp_path, monkeypatch)


def start(lab, *flags):
    """Starts an idle job, and returns its id."""
    return lab.submit("labalice", IDLE, *flags)


def test_only_new_and_gone_jobs_are_asked_for(lab, watch):
    old, ending = start(lab), start(lab)
    assert watch.jobs().keys() == {old, ending}
    assert watch.jobs().keys() == {old, ending}
    assert watch.asked == set()
    new = start(lab)
    lab.run("scancel", ending)
    assert watch.jobs().keys() == {old, new}
    assert watch.asked == {ending, new}


def test_each_fact_that_scontrol_can_change(lab, watch):
    job, _ = start(lab, "-w", "gpu1", "--time=60"), start(lab)
    watch.jobs()
    for setting, field, value in [
        ("comment=alerter:snooze=1h", "comment", "alerter:snooze=1h"),
        ("comment=", "comment", ""),
        ("timelimit=30", "time_limit", 1800),
        ("timelimit=unlimited", "unlimited", True),
        ("name=renamed", "name", "renamed"),
    ]:
        watch.update(job, setting)
        assert getattr(watch.jobs()[job], field) == value
        assert watch.asked == {job}


def test_a_name_or_comment_hides_no_change_and_touches_no_other_job(lab, watch):
    first, job, last = start(lab), start(lab), start(lab)
    before = watch.jobs()
    for field in "name", "comment":
        for text in HOSTILE:
            watch.update(job, f"{field}={text}")
            jobs = watch.jobs()
            assert getattr(jobs.pop(job), field) == os.fsencode(text).decode(errors="replace")
            assert watch.asked == {job}
            assert jobs == {first: before[first], last: before[last]}
    watch.update(job, "name=a|b", "comment=c")
    watch.jobs()
    watch.update(job, "name=a", "comment=b|c")
    assert watch.jobs()[job].name == "a"


def test_a_suspension_shows_even_if_it_is_over(lab, watch):
    jobs = [start(lab, "--time=60"), start(lab, "--time=0")]
    watch.jobs()
    lab.run("scontrol", "suspend", ",".join(jobs))
    assert all(job.suspended for job in watch.jobs().values())
    lab.run("scontrol", "resume", ",".join(jobs))
    before = watch.jobs()
    assert not any(job.suspended for job in before.values())
    lab.run("scontrol", "suspend", ",".join(jobs))
    time.sleep(3)
    lab.run("scontrol", "resume", ",".join(jobs))
    after = watch.jobs()
    for job in jobs:
        assert after[job].paused >= before[job].paused + 3
    watch.jobs()
    assert watch.asked == set()


def test_a_resize(lab, watch):
    job = start(lab, "-N2", "-w", "gpu[1-2]", "--gres=gpu:1")
    assert watch.jobs()[job].gpus == 2
    lab.run("sh", "-c", f"cd {lab.env['LAB_JOBS']} && scontrol update job={job} nodelist=gpu1")
    assert [node.name for node in watch.jobs()[job].nodes] == ["gpu1"]


def test_a_requeue_between_two_listings(lab, watch):
    job = lab.submit("labbob", IDLE, "--requeue")
    before = watch.jobs()[job]
    lab.run("scontrol", "requeue", job)
    wait_for(lambda: lab.run("squeue", "-h", "-j", job, "-o", "%T") == "PENDING")
    time.sleep(2)  # a start right after the requeue dies of the old run's revoked credential
    watch.update(job, "StartTime=now")
    wait_for(lambda: job in lab.running())
    assert watch.jobs()[job].start > before.start


def test_tasks_and_components_are_read_in_batches_as_in_a_whole_listing(lab, watch, monkeypatch):
    monkeypatch.setattr("alerter.schedulers.slurm.squeue.source._NODES_AT_ONCE", 2)
    array = lab.submit("labbob", IDLE, "--array=0-2")
    lab.submit_components("labbob", 2)
    start(lab)
    whole = SqueueReader(JobsSection()).read([lab.run("squeue", "--json").encode()])
    jobs = watch.jobs()
    assert {job.key for job in jobs.values()} == {job.key for job in running(whole).values()}
    assert jobs[f"{array}_2"].id == array
    watch.update(f"{array}_2", "comment=mine")
    assert watch.jobs()[f"{array}_2"].comment == "mine"
    assert watch.asked == {f"{array}_2"}


def test_a_job_that_ends_between_the_text_and_the_json(lab, watch):
    staying = start(lab)
    watch.jobs()
    brief = start(lab)
    watch.wrap(f'[ "$1" != --json ] || scancel {brief}')
    assert watch.jobs().keys() == {staying}


def test_a_job_that_slurm_has_forgotten_is_gone(lab, watch):
    job = start(lab)
    known = watch.jobs()[job]
    forgotten = type(known)("999999", "999999", "labalice", known.start, known.nodes)
    assert watch.noting(watch.source.reread, [forgotten], time.time()) == []


@pytest.mark.parametrize(
    ("setting", "field", "texts", "values"),
    [
        ("name", "name", ("disguise", "wrap"), ("disguise", "wrap")),
        ("timelimit", "limit", ("30", "60"), (1800, 3600)),
        ("timelimit", "limit", ("unlimited", "60"), (math.inf, 3600)),
    ],
)
def test_a_change_that_is_undone_right_after_the_json_does_not_stay(
    lab, watch, setting, field, texts, values
):
    job = start(lab, "--time=60")
    watch.wrap(f'[ "$1" != --json ] || scontrol update job={job} {setting}={texts[0]}')
    assert getattr(watch.jobs()[job], field) == values[0]
    watch.wrap("")
    watch.update(job, f"{setting}={texts[1]}")
    assert getattr(watch.jobs()[job], field) == values[1]


@pytest.mark.parametrize(
    ("edit", "field", "wrong", "right"),
    [
        ('"group_name": *"labalice"/"group_name": ""', "group", "", "labalice"),
        ('"user_name": *"labalice"/"user_name": "4711"', "user", "4711", "labalice"),
        ('"resv_name": *""/"resv_name": "course"', "reservation", "course", ""),
        ('"qos": *""/"qos": "high"', "qos", "high", ""),
        ('"account": *""/"account": "physics"', "account", "physics", ""),
        ('"partition": *"cpu"/"partition": "gpu"', "partition", "gpu", "cpu"),
    ],
)
def test_what_held_only_during_the_json_does_not_stay(lab, watch, edit, field, wrong, right):
    """The edit stands for a directory that is down for a moment, or for a change that is undone."""
    job = start(lab)
    watch.wrap(f'[ "$1" != --json ] || {{ $real "$@" | sed \'s/{edit}/\'; exit; }}')
    assert getattr(watch.jobs()[job], field) == wrong
    watch.wrap("")
    assert getattr(watch.jobs()[job], field) == right
    watch.jobs()
    assert watch.asked == set()


@pytest.mark.parametrize("known", [True, False])
def test_a_text_that_fails_ends_no_job(lab, watch, known):
    jobs = {start(lab), start(lab)}
    for script in [
        "exit 0",
        "exit 1",
        "exec $real --json",
        '$real "$@" | head -n 1',
        '$real "$@" | head -c 250',
    ]:
        watch.source = open_source(JobsSection())
        watch.wrap("")
        if known:
            watch.jobs()
        watch.wrap(f'[ "$1" = --json ] || {{ {script}; exit; }}')
        assert watch.jobs().keys() == jobs
        assert "all" in watch.asked


def test_a_cut_text_shows_though_it_lacks_no_known_job(lab, watch):
    ended = start(lab)
    watch.jobs()
    lab.run("scancel", ended)
    jobs = {start(lab), start(lab)}
    watch.wrap('[ "$1" = --json ] || { $real "$@" | head -n 1; exit; }')
    assert watch.jobs().keys() == jobs


def test_a_cut_text_ends_no_job_that_only_a_whole_listing_has_shown(lab, watch):
    sbatch = "sbatch", "--parsable", "--hold", "-D", lab.env["LAB_JOBS"], f"--wrap={IDLE}"
    older, newer = lab.run(*sbatch, user="labalice"), start(lab)
    watch.jobs()
    lab.run("scontrol", "release", older)
    wait_for(lambda: older in lab.running())
    for script in "exit 1", '$real "$@" | head -n 1':
        watch.wrap(f'[ "$1" = --json ] || {{ {script}; exit; }}')
        assert watch.jobs().keys() == {older, newer}
    watch.wrap("")
    assert watch.jobs().keys() == {older, newer}
    assert watch.asked == {older}


def test_a_job_is_read_anew_also_after_a_text_that_failed(lab, watch):
    job = start(lab)
    known = watch.jobs()[job]
    watch.wrap('[ "$1" = --json ] || exit 1')
    watch.jobs()
    watch.wrap("")
    assert running(watch.noting(watch.source.reread, [known], time.time())) == {job: known}
    assert watch.asked == {"all"}


def test_a_wrapper_that_knows_only_json_is_not_run_twice_in_each_cycle(lab, watch):
    job = start(lab)
    watch.wrap("exec $real --json")
    watch.jobs()
    assert watch.jobs().keys() == {job}
    assert len(watch.calls) == 1


@pytest.mark.parametrize("script", ["exit 1", "exit 0", '$real "$@" | head -n 20; exit'])
def test_a_json_that_fails_loses_no_change(lab, watch, script):
    job = start(lab)
    watch.jobs()
    watch.update(job, "comment=new")
    watch.wrap(f'[ "$1" != --json ] || {{ {script}; }}')
    with pytest.raises(Failure, match="Slurm: "):
        watch.jobs()
    watch.wrap("")
    assert watch.jobs()[job].comment == "new"


def test_a_json_that_ignores_the_ids_is_read_once(lab, watch, monkeypatch):
    monkeypatch.setattr("alerter.schedulers.slurm.squeue.source._NODES_AT_ONCE", 1)
    *ending, staying = start(lab), start(lab), start(lab)
    watch.wrap('[ "$1" != --json ] || exec $real --json')
    watch.jobs()
    lab.run("scancel", *ending)
    assert watch.jobs().keys() == {staying}
    assert sum("--json" in call for call in watch.calls) == 1


def test_the_callers_variables_change_nothing(lab, watch, monkeypatch):
    job = start(lab, "--time=60")
    watch.jobs()
    variables = {"TZ": "Asia/Tokyo", "SLURM_TIME_FORMAT": "relative", "SQUEUE_USERS": "labbob"}
    for name, value in (variables | {"SQUEUE_FORMAT": "%j", "SQUEUE_PRIORITY": "1"}).items():
        monkeypatch.setenv(name, value)
    assert watch.jobs().keys() == {job}
    assert watch.asked == set()
    for name in variables:
        monkeypatch.delenv(name)


def test_run_once_reads_only_what_is_new_since_the_last_run(lab, watch, site):
    site.configure(jobs={"source": "slurm"}, mail={"folder": "mail", "domain": "example.edu"})
    site.rule("cpus >= 100")
    old = start(lab)
    assert watch.noting(site.run, "run", "--once").status == 0
    new = start(lab)
    assert watch.noting(site.run, "run", "--once").status == 0
    assert watch.asked == {new}
    assert watch.noting(site.run, "dry-run").status == 0
    assert watch.asked == set()

    site.configure(jobs={"source": "slurm", "threads_per_core": 2})
    watch.noting(site.run, "run", "--once")
    assert watch.asked == {old, new}
    (saved,) = site.config.state.parent.glob("*.jobs")
    saved.write_bytes(saved.read_bytes()[:-9] + b"overwrite")
    assert watch.noting(site.run, "run", "--once").status == 0
    assert watch.asked == {old, new}


def test_a_cancel_reads_only_its_job(lab, watch, site, relay):
    doomed, other = start(lab, "-n2"), start(lab)
    site.configure(
        allow_cancel=True, jobs={"source": "slurm"}, mail=relay.section(at_most_every="0s")
    )
    site.rule("cpus >= 2", steps=[{"mail": "owner"}, {"after": "0s", "cancel": True}])
    watch.noting(site.run, "run", "--once")
    time.sleep(1)
    watch.noting(site.run, "run", "--once")
    assert lab.running() == {other}
    assert watch.asked == {doomed}
    assert "was cancelled" in relay.mails[-1]["Subject"]


def test_a_mail_goes_to_the_address_that_the_job_has_now(lab, watch, site, relay):
    if release() < (23, 2):
        pytest.skip("this release's JSON has no mail_user")
    job = start(lab, "--mail-user=old@example.edu")
    site.configure(jobs={"source": "slurm"}, mail=relay.section(job_address=True))
    site.rule("cpus >= 100")
    site.run("run", "--once")
    watch.update(job, "mailuser=new@example.edu")
    site.rule("cpus >= 1")
    site.run("run", "--once")
    assert relay.recipients == ["new@example.edu"]
