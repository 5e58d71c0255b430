"""Where the data looks low, and something else that we know says not to trust it."""

import time

import pytest

from tests.support.listings import record
from tests.support.servers import free_port

NOW = int(time.time()) // 60 * 60
START, END = NOW - 3 * 3600, NOW + 3 * 3600


def works(influx, host, cores):
    series = f"cgroup,host={host},path=/sys/fs/cgroup/system.slice/slurmstepd.scope/job_1"
    influx.steady(
        series, lambda t: f"cpu.stat.usage_usec={(t - START) * cores * 10**6}i", START, END
    )


def test_the_source_that_is_down_may_be_the_one_that_sees_the_work(site, influx, influx_server):
    cgroups = influx_server.database()
    influx.steady("CPUUtilization,host=n1,job=1,step=-5,task=0", "value=2", START, END, 30)
    works(cgroups, "n1", 8)
    site.list(record(1, START))
    site.rule("mean(cpu.util) < 10% over 1h")
    site.configure(metrics=[influx.source("slurm-profile"), cgroups.source()])
    assert site.verdicts(NOW) == {"1": "ok"}
    down = cgroups.source(url=f"http://127.0.0.1:{free_port()}")
    site.configure(metrics=[influx.source("slurm-profile"), down])
    result = site.run("dry-run", "--json")
    assert result.status == 1
    assert result.json["verdicts"][0]["verdict"] == "unknown"


def test_the_saved_cache_does_not_outlive_a_corrected_node_size(site, influx):
    influx.steady("cpu,host=n1,cpu=cpu-total", "usage_idle=87.5", START, END)
    site.list(record(1, START, job_resources={}))
    site.rule("mean(cpu.util) < 20% over 1h")
    site.configure(metrics=influx.source(), jobs=site.settings["jobs"] | {"cpus_per_node": 8})
    site.run("run", "--once")
    assert site.verdicts() == {"1": "low"}
    site.configure(jobs=site.settings["jobs"] | {"cpus_per_node": 64})
    assert site.verdicts() == {"1": "ok"}


@pytest.mark.parametrize(("second", "verdict"), [(1, "unknown"), (0, "low")])
def test_a_job_known_only_by_its_totals_may_be_split_unevenly(site, influx, second, verdict):
    works(influx, "n1", 31)
    works(influx, "n2", second)
    site.list(record(1, START, nodes=("n1", "n2"), cpus=16, job_resources={}))
    site.configure(metrics=influx.source())
    site.rule("mean(cpu.util) < 10% over 1h on any node")
    assert site.verdicts(NOW) == {"1": verdict}


def test_a_job_with_a_share_of_a_gpu_is_no_job_without_gpus(site):
    site.list(record(1, START, gres="shard:2(2/8,0/8)"), record(2, START))
    site.rule("gpus == 0")
    assert site.verdicts() == {"1": "unknown", "2": "low"}
