"""A replay on the day of installation, with jobs that only real accounting remembers."""

import time

import pytest

from tests.support.servers import wait_for
from tests.support.slurm import IDLE, slurm_lab


@pytest.fixture(scope="module")
def slurm_cluster():
    with slurm_lab(accounting=True) as cluster:
        yield cluster


def test_a_past_job_is_judged_only_where_its_gpus_can_be_told(lab, site, influx):
    since = int(time.time())
    every = lab.submit("labalice", IDLE, "--gres=gpu:4", "-w", "gpu1")
    some = lab.submit("labbob", IDLE, "--gres=gpu:1", "-w", "gpu2")
    for host in "gpu1", "gpu2":
        for index in range(4):
            influx.steady(
                f"nvidia_smi,host={host},index={index}", "utilization_gpu=0", since, since + 200, 1
            )
    time.sleep(5)
    lab.clear()
    wait_for(lambda: lab.run("sacct", "-anX", "-o", "state").count("CANCELLED") == 2)
    site.configure(
        every="1s", jobs={"source": "slurm"}, metrics=influx.source(interval="1s", lag="0s")
    )
    site.rule("max(gpu.util) < 1% over 2s")
    result = site.run("dry-run", "--since", since, "--json").json
    assert [(mail["to"], mail["jobs"]) for mail in result["mails"]] == [
        (["labalice@example.edu"], [every])
    ]
    (verdict,) = site.run("explain", some, "--json").json["verdicts"]
    assert verdict["reason"].endswith("the scheduler does not say which GPUs it holds")
