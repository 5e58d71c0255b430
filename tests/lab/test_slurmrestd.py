"""The real slurmrestd of a real Slurm."""

import json
import os
import shutil
import subprocess
import time
from pathlib import Path
from urllib.request import ProxyHandler, Request, build_opener

import pytest
from msgspec.structs import replace

from alerter.core.errors import Failure
from alerter.schedulers.registry import open_source
from tests.support.servers import free_port, need, wait_for
from tests.support.slurm import CHROOT, IDLE, slurm_lab
from tests.support.slurmweb import gateway


@pytest.fixture(scope="module")
def slurm_cluster():
    need("slurmrestd")
    with slurm_lab(accounting=not CHROOT) as cluster:
        yield cluster


@pytest.fixture
def token(lab, site):
    """Saves a new one as `scontrol token` prints it."""

    def issue(*settings):
        (site.folder / "token").write_text(lab.run("scontrol", "token", *settings) + "\n")

    issue()
    url = lab.env["LAB_REST_URL"]
    site.configure(jobs={"source": "slurmrestd", "url": url, "token_file": "token"})
    return issue


def listed(source):
    return {job.label: job for job in source.listing(time.time()) if job.end is None}


def test_it_lists_what_squeue_lists(lab, site, token):
    lab.submit("labalice", IDLE, "-N2", "-n3", "-w", "gpu[1-2]", "--gres=gpu:a100:2", "-J", "größe")
    lab.submit("labbob", IDLE, "--array=1-2", "--comment=alerter:snooze=1h")
    remote = listed(open_source(site.config.jobs))
    site.configure(jobs={"source": "slurm"})
    assert remote == listed(open_source(site.config.jobs))
    assert sorted(job.gpus for job in remote.values()) == [0, 0, 4]


def test_one_job_is_read_again_without_the_others(lab, site, token):
    array, source = lab.submit("labbob", IDLE, "--array=1-2"), open_source(site.config.jobs)
    task = listed(source)[f"{array}_2"]
    lab.run("scontrol", "update", f"job={task.label}", "comment=new")
    assert source.reread([task], time.time()) == [replace(task, comment="new")]


def test_an_expired_token_is_named_and_a_new_one_needs_no_restart(lab, site, token):
    job, source = lab.submit("labbob", IDLE), open_source(site.config.jobs)
    token("lifespan=1")
    wait_for(lambda: site.run("jobs").status == 1)
    with pytest.raises(Failure, match=r"the token in \S+token expired at 2.*scontrol token"):
        listed(source)
    token()
    assert list(listed(source)) == [job]


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"token_file": None}, 'Set "token_file"'),
        ({"token_file": "rules.yaml.txt"}, "The token was refused"),
        ({"token_file": "missing"}, "No such file"),
        ({"url": "{url}/slurm"}, 'Is "url" right?'),
        ({"url": "http://127.0.0.1:{unused}"}, "Connection refused"),
    ],
)
def test_a_wrong_setting_is_a_failure_and_not_an_empty_cluster(lab, site, token, change, said):
    (site.folder / "rules.yaml.txt").write_text("hunter2")
    names = {"url": lab.env["LAB_REST_URL"], "unused": free_port()}
    change = {key: value and value.format(**names) for key, value in change.items()}
    site.configure(jobs=site.settings["jobs"] | change)
    result = site.run("jobs")
    assert result.status == 1
    assert result.out == ""
    assert said in result.err
    assert "hunter2" not in result.err


@pytest.mark.skipif(bool(CHROOT), reason="starts this host's slurmrestd")
def test_it_answers_on_a_unix_socket(lab, site, token):
    job, folder = lab.submit("labbob", IDLE), Path(lab.env["LAB_JOBS"], "rest")
    folder.mkdir()
    shutil.chown(folder, "nobody")
    server = subprocess.Popen(
        ["slurmrestd", "-a", "rest_auth/jwt", f"unix:{folder}/socket"],
        env=os.environ | {"SLURM_JWT": "unused"},
        user="nobody",
        group="nogroup",
        extra_groups=[],
    )
    try:
        site.configure(jobs=site.settings["jobs"] | {"url": f"unix://{folder}/socket"})
        wait_for(lambda: site.run("jobs").status == 0)
        assert [each["id"] for each in site.run("jobs", "--json").json["jobs"]] == [job]
    finally:
        server.kill()
        server.wait()


def test_a_cancel_takes_one_task_even_if_it_has_the_arrays_id(lab, site, token):
    array, source = lab.submit("labbob", IDLE, "--array=1-3"), open_source(site.config.jobs)
    jobs = listed(source)
    assert jobs[f"{array}_3"].id == array
    for task, left in (3, {1, 2}), (1, {2}):
        source.cancel(jobs[f"{array}_{task}"])
        wait_for(lambda task=task: f"{array}_{task}" not in lab.running())
        assert lab.running() == {f"{array}_{each}" for each in left}


def test_a_cancel_needs_an_operator(lab, site, token):
    job, source = lab.submit("labbob", IDLE), open_source(site.config.jobs)
    token("username=labalice")
    with pytest.raises(Failure, match="an operator"):
        source.cancel(listed(source)[job])
    assert lab.running() == {job}
    if not CHROOT:  # which has no accounting
        lab.run("sacctmgr", "-i", "add", "user", "labalice", "account=root", "adminlevel=Operator")
        wait_for(lambda: "AdminLevel=Operator" in lab.run("scontrol", "show", "assoc_mgr"))
        source.cancel(listed(source)[job])
        wait_for(lambda: not lab.running())


def test_an_idle_job_is_warned_of_and_then_cancelled(lab, site, token, relay, influx):
    job, now = lab.submit("labbob", IDLE, "--gres=gpu:1", "-w", "gpu1"), int(time.time())
    influx.steady("nvidia_smi,host=gpu1,index=0", "utilization_gpu=0", now - 5, now + 300, 1)
    site.configure(
        metrics=influx.source(interval="1s", lag="0s"),
        mail=relay.section(at_most_every="0s"),
        allow_cancel=True,
    )
    site.rule(
        "max(gpu.util) < 1% over 2s", steps=[{"mail": "owner"}, {"after": "2s", "cancel": True}]
    )
    wait_for(lambda: time.sleep(1) or site.run("run", "--once").status or len(relay.mails) == 2)
    assert f"scancel {job}" in relay.mails[0].body()
    assert f"Job {job} (wrap) was cancelled" in relay.mails[1]["Subject"]
    assert not lab.running()


@pytest.mark.skipif(bool(CHROOT), reason="that lab has no accounting")
def test_accounting_knows_a_job_that_ended_unseen(lab, site, token):
    since, source = time.time() - 1, open_source(site.config.jobs)
    job = lab.submit("labbob", IDLE, "-c", "3", "-w", "cpu1")
    running = listed(source)[job]
    time.sleep(1)
    lab.clear()

    def ended(only):
        jobs = source.past(since, time.time() + 1, only)
        return [each for each in jobs if each.id == job and each.end]

    for only in "", job:
        (found,) = wait_for(lambda only=only: ended(only))
        assert found.key == running.key
        assert replace(found.nodes[0], mem=0) == replace(running.nodes[0], mem=0, core_ids="")
    assert source.past(since - 7200, since - 3600) == []


@pytest.mark.skipif(bool(CHROOT), reason="that lab has no accounting")
def test_slurm_webs_part_of_these_replies_is_enough(lab, site, token):
    job = lab.submit("labalice", IDLE, "-N2", "-n2", "-w", "gpu[1-2]", "--gres=gpu:2", "-t", "90")
    whole = listed(open_source(site.config.jobs))[job]
    secret = lab.run("scontrol", "token").partition("=")[2]
    headers = {"X-SLURM-USER-NAME": "root", "X-SLURM-USER-TOKEN": secret}

    def slurmrestd(part, path):
        request = Request(f"{lab.env['LAB_REST_URL']}/{part}/v0.0.38/{path}", headers=headers)
        return json.load(build_opener(ProxyHandler({})).open(request))

    with gateway(slurmrestd) as web:
        site.configure(jobs=web.section())
        source = open_source(site.config.jobs)
        found = wait_for(lambda: (each := listed(source)[job]).name and each)
    assert found.key == whole.key
    assert found.time_limit == 5400
    assert found.nodes == tuple(replace(node, guessed=True, core_ids="") for node in whole.nodes)
