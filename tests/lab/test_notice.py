"""Real Slurm, its real InfluxDB plugin, the real daemon and a real SMTP server."""

import time
from email.utils import parsedate_to_datetime

from tests.support.servers import wait_for
from tests.support.slurm import BUSY, IDLE


def test_only_the_idle_jobs_owner_is_mailed_once_and_again_after_repeat(lab, site, relay):
    busy = lab.submit("labalice", BUSY, "-J", "busy")
    idle = lab.submit("labbob", IDLE, "-J", "idle", "-c", "4")
    unprofiled = lab.submit("labalice", BUSY, "--profile=none")
    site.configure(
        every="1s",
        jobs={"source": "slurm"},
        metrics=lab.source(),
        mail=relay.section(at_most_every="0s"),
    )
    site.rule("max(cpu.util) < 1% over 10s", repeat="30s", coverage="60%")

    with site.daemon() as daemon:
        wait_for(lambda: relay.mails, 120)
    assert daemon.returncode == 0
    assert relay.mails[0]["Subject"].startswith(f"[orion] Job {idle} (idle): CPUs idle")
    assert f"scancel {idle}" in relay.mails[0].body()

    with site.daemon():
        wait_for(lambda: len(relay.mails) > 1, 90)
        time.sleep(2)
    first, second = (parsedate_to_datetime(mail["Date"]) for mail in relay.mails)
    assert (second - first).total_seconds() >= 30
    assert relay.recipients == ["labbob@example.edu"] * 2
    verdicts = site.verdicts()
    assert verdicts[idle] == "low"
    assert verdicts[unprofiled] == "unknown"
    assert verdicts[busy] != "low"


def test_the_listing_has_each_nodes_cpus_and_gpus(lab, site):
    job = lab.submit("labalice", IDLE, "-N2", "-n3", "-w", "gpu[1-2]", "--gres=gpu:a100:2")
    site.configure(jobs={"source": "slurm"})
    (found,) = site.run("jobs", "--json").json["jobs"]
    assert found["id"] == job
    assert [(node["name"], node["gpus"]) for node in found["nodes"]] == [
        ("gpu1", [0, 1]),
        ("gpu2", [0, 1]),
    ]
    assert sorted(node["cpus"] for node in found["nodes"]) == [1, 2]


def test_node_wide_use_is_scaled_by_the_nodes_real_size(lab, site, influx):
    job = lab.submit("labalice", IDLE, "-c", "4", "-w", "cpu1")
    now = int(time.time())
    influx.steady("cpu,host=cpu1,cpu=cpu-total", "usage_idle=75", now, now + 600, 10)
    site.configure(jobs={"source": "slurm"}, metrics=influx.source())
    site.rule("mean(cpu.util) < 90% over 5m")
    (verdict,) = site.dry_run(now + 600)["verdicts"]
    assert verdict["job"] == job
    assert verdict["reason"][-13:] == "measured 100%"
