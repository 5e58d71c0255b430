"""Steps that wait for the queue, write to a job, or start a command, on a real Slurm."""

import subprocess
import time

import pytest

from alerter.cli import options
from tests.support.servers import ROOT, need, wait_for
from tests.support.slurm import IDLE

WHEN = "max(gpu.util) < 1% over 2s"


@pytest.fixture
def idle_gpus(lab, site, relay, influx):
    """The test writes the GPUs' zeros, as the lab has no real cards."""
    now = int(time.time())
    for card in range(4):
        series = f"nvidia_smi,host=gpu1,index={card}"
        influx.steady(series, "utilization_gpu=0", now - 5, now + 400, 1)
    site.configure(
        every="1s",
        allow_cancel=True,
        allow_run=True,
        jobs={"source": "slurm"},
        metrics=influx.source(interval="1s", lag="0s"),
        mail=relay.section(at_most_every="0s"),
    )


def until(site, condition):
    def cycle():
        result = site.run("run", "--once")
        assert result.status == 0, result.err
        return condition()

    wait_for(cycle, 90)


def output_of(lab, name):
    return lab.run("cat", f"{lab.env['LAB_JOBS']}/{name}")


def command_of(recipe):
    config = options.config_at(ROOT / "docs" / "cookbook" / f"{recipe}.yaml")
    (rule,) = config.policy.rules.values()
    return next(list(step.run) for step in rule.steps if step.run)


def test_an_idle_job_lives_until_somebody_waits_for_its_gpus(lab, site, relay, idle_gpus):
    cancel = {"after": "2s", "cancel": True, "when": "waiting_gpus >= 1"}
    site.rule(WHEN, steps=[{"mail": "owner", "notify": "job"}, cancel])
    idle = lab.submit("labbob", IDLE, "--gres=gpu:4", "-w", "gpu1", "-o", "holder")
    until(site, lambda: "alerter" in output_of(lab, "holder"))
    assert "if others are waiting" in relay.mails[0].words
    assert f"To stop it: scancel {idle}" in output_of(lab, "holder")
    past_the_deadline = time.time() + 5
    until(site, lambda: time.time() > past_the_deadline)
    assert lab.running() == {idle}

    sbatch = "sbatch", "--parsable", "-D", lab.env["LAB_JOBS"], "--gres=gpu:1", "-w", "gpu1"
    waiting = lab.run(*sbatch, "--wrap", IDLE, user="labalice")
    until(site, lambda: waiting in lab.running() and len(relay.mails) > 1)
    assert lab.running() == {waiting}
    story = site.run("log", "--job", idle, "--json").json["events"]
    assert sorted(event["what"] for event in story) == ["cancelled", "mailed", "notified"]
    print(site.run("log", "--job", idle, "--mail").out, output_of(lab, "holder"))


def test_the_helper_writes_to_just_that_task_of_an_array(lab, site, idle_gpus, tmp_path):
    need("systemd-socket-activate")
    path = tmp_path / "helper"
    site.configure(jobs={"source": "slurm", "notify_socket": str(path)})
    site.rule(WHEN, steps=[{"notify": "job"}])
    assert "cannot reach the helper" in site.run("doctor").out
    array = lab.submit("labbob", IDLE, "--array=1-2", "--gres=gpu:1", "-w", "gpu1", "-o", "task%a")
    activate = ["systemd-socket-activate", "--inetd", "--accept", "-E", "SLURM_CONF", "-l", path]
    with subprocess.Popen([*activate, ROOT / "docs" / "alerter-notify"]) as helper:
        try:
            wait_for(path.exists)
            assert "a line can be written" in site.run("doctor").out
            until(site, lambda: all(output_of(lab, f"task{task}") for task in (1, 2)))
        finally:
            helper.terminate()
    for task in 1, 2:
        (line,) = output_of(lab, f"task{task}").splitlines()
        assert f"job {array}_{task} holds" in line


def test_the_checkpoint_recipe_signals_the_script_and_then_cancels(lab, site, idle_gpus):
    steps = [{"mail": "owner"}, {"run": command_of("checkpoint")}, {"after": "2s", "cancel": True}]
    site.rule(WHEN, steps=steps)
    script = f"trap 'echo saved' USR1; {IDLE} & wait; wait"
    lab.submit("labbob", script, "--gres=gpu:1", "-w", "gpu1", "-o", "saver")
    until(site, lambda: not lab.running())
    assert output_of(lab, "saver").startswith("saved\n")
    assert "CANCELLED" in output_of(lab, "saver")


def test_what_the_checkpoint_recipes_signal_does_to_each_kind_of_script(lab):
    trap = "trap 'echo saved' USR1"
    scripts = {
        "no-trap": (f"echo ready; {IDLE}; true", "FAILED", "ready"),
        "foreground": (f"{trap}; echo ready; {IDLE}; true", "RUNNING", "ready"),
        "one-wait": (f"{trap}; {IDLE} & echo ready; wait", "FAILED", "ready\nsaved"),
        "two-waits": (f"{trap}; {IDLE} & echo ready; wait; wait", "RUNNING", "ready\nsaved"),
    }
    jobs = {name: lab.submit("labbob", each[0], "-o", name) for name, each in scripts.items()}
    lab.run("touch", *(f"{lab.env['LAB_JOBS']}/{name}" for name in scripts), user="labbob")
    wait_for(lambda: all(output_of(lab, name) for name in scripts))
    for job in jobs.values():
        lab.run(*(word.format(user="labbob", job=job) for word in command_of("checkpoint")))

    def outcome(name):
        state = lab.run("squeue", "-h", "-t", "all", "-j", jobs[name], "-o", "%T")
        return state, output_of(lab, name)

    wait_for(lambda: all(outcome(name) == each[1:] for name, each in scripts.items()))
    assert lab.running() == {jobs["foreground"], jobs["two-waits"]}


def test_no_recipe_for_one_component_of_a_heterogeneous_job_ends_the_others(lab):
    labels = lab.submit_components("labbob", 2)
    words = {"user": "labbob", "job": labels[1]}
    lab.run(*(word.format(**words) for word in command_of("checkpoint")))
    with pytest.raises(subprocess.CalledProcessError):
        lab.run(*(word.format(**words) for word in command_of("requeue")))
    time.sleep(3)
    assert lab.running() == set(labels)


def test_the_requeue_recipe_holds_one_task_and_leaves_the_other(lab, site, influx, idle_gpus):
    site.rule(WHEN, steps=[{"mail": "owner"}, {"run": command_of("requeue")}])
    site.configure(runs_per_hour=1)
    array = lab.submit("labbob", IDLE, "--array=1-2", "--gres=gpu:1", "-w", "gpu1", "--requeue")
    until(site, lambda: len(lab.running()) < 2)
    wait_for(lambda: "PENDING" in lab.run("squeue", "-h", "-r", "-j", array, "-o", "%T"))
    assert len(lab.running()) == 1
    (held,) = {f"{array}_1", f"{array}_2"} - lab.running()
    lab.run("scontrol", "release", held, user="labbob")
