"""Warnings and cancels on a real Slurm."""

import os
import time

import pytest

from alerter.schedulers.registry import open_source
from tests.support.servers import free_port, need, wait_for
from tests.support.slurm import BUSY, IDLE

STEPS = [{"mail": "owner"}, {"after": "6s", "cancel": True}]


@pytest.fixture
def enforcing(lab, site, relay):
    site.configure(
        every="1s",
        allow_cancel=True,
        jobs={"source": "slurm"},
        mail=relay.section(at_most_every="0s"),
    )
    return site


def test_an_idle_task_with_the_arrays_own_id_is_cancelled_alone(lab, enforcing, relay):
    script = f'if [ "$SLURM_JOB_ID" = "$SLURM_ARRAY_JOB_ID" ]; then {IDLE}; else {BUSY}; fi'
    array = lab.submit("labbob", script, "--array=1-3")
    enforcing.configure(metrics=lab.source())
    enforcing.rule("max(cpu.util) < 1% over 10s", steps=STEPS, coverage="60%")
    with enforcing.daemon():
        wait_for(lambda: len(relay.mails) == 2, 180)
    warning, word = relay.mails
    assert "may be cancelled, at the earliest on" in warning.words
    assert f"Job {array}_3 (wrap) was cancelled" in word["Subject"]
    assert word["In-Reply-To"] == warning["Message-ID"]
    assert lab.running() == {f"{array}_1", f"{array}_2"}


@pytest.mark.parametrize("offset", [1, 2])
@pytest.mark.parametrize("through", ["slurm", "slurmrestd"])
def test_a_component_of_a_heterogeneous_job_is_cancelled_alone(lab, site, through, offset):
    jobs = {"source": through}
    if through == "slurmrestd":
        need("slurmrestd")
        (site.folder / "token").write_text(lab.run("scontrol", "token"))
        jobs |= {"url": lab.env["LAB_REST_URL"], "token_file": "token"}
    site.configure(jobs=jobs)
    labels, source = lab.submit_components("labbob", 3), open_source(site.config.jobs)
    idle = labels.pop(offset)
    source.cancel(next(job for job in source.listing(time.time()) if job.label == idle))
    wait_for(lambda: idle not in lab.run("squeue", "-h", "-o", "%i").split())
    assert lab.running() == set(labels)


@pytest.mark.parametrize("hindrance", ["none", "relay", "influx", "snooze", "requeue", "forbidden"])
def test_what_stands_in_the_way_of_a_cancel(lab, enforcing, relay, influx, hindrance):
    """The GPU's zeros are written by the test, which spares it the plugin's 40 s of lag."""
    site, job = enforcing, lab.submit("labbob", IDLE, "--gres=gpu:1", "-w", "gpu1", "--requeue")
    now = int(time.time())
    influx.steady("nvidia_smi,host=gpu1,index=0", "utilization_gpu=0", now - 5, now + 300, 1)
    site.configure(
        metrics=influx.source(interval="1s", lag="0s"), allow_cancel=hindrance != "forbidden"
    )
    site.rule("max(gpu.util) < 1% over 2s", steps=STEPS, snooze="1h")
    if hindrance == "relay":
        relay.stop()
    time.sleep(3)
    assert site.run("run", "--once").status == (hindrance == "relay")
    assert len(relay.mails) == (hindrance != "relay")

    if hindrance == "influx":
        site.configure(
            metrics=site.settings["metrics"] | {"url": f"http://127.0.0.1:{free_port()}"}
        )
    if hindrance == "snooze":
        command = next(line for line in relay.mails[0].body().splitlines() if "scontrol" in line)
        lab.run("sh", "-c", command, user="labbob")
    if hindrance == "requeue":
        lab.run("scontrol", "requeue", job)
        wait_for(lambda: lab.run("squeue", "-h", "-j", job, "-o", "%T") == "PENDING")
        time.sleep(2)  # a start right after the requeue dies of the old run's revoked credential
        lab.run("scontrol", "update", f"job={job}", "StartTime=now")
        wait_for(lambda: job in lab.running())
    time.sleep(8)
    site.run("run", "--once")
    assert (job in lab.running()) == (hindrance != "none")


def test_the_operators_own_scancel_settings_do_not_apply(lab, enforcing, monkeypatch):
    job = lab.submit("labbob", IDLE)
    source = open_source(enforcing.config.jobs)
    with monkeypatch.context() as patch:
        patch.setitem(os.environ, "SCANCEL_PARTITION", "gpu")
        source.cancel(next(each for each in source.listing(time.time()) if each.id == job))
    wait_for(lambda: job not in lab.running(), 20)
