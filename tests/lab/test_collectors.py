"""Collectors that can run here, all the way from the real program to a verdict."""

import re
import subprocess
import time
from pathlib import Path

import pytest

from alerter.config.metrics import preset
from tests.support.listings import record
from tests.support.metrics.prometheus import PrometheusServer
from tests.support.servers import free_port, need, wait_for
from tests.support.slurm import BUSY, CHROOT, IDLE


@pytest.fixture
def node_exporter():
    need("prometheus-node-exporter")
    address = f"127.0.0.1:{free_port()}"
    flags = ["--collector.disable-defaults", "--collector.cpu", "--collector.meminfo"]
    command = ["prometheus-node-exporter", f"--web.listen-address={address}", *flags]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        yield address
        process.kill()


def busy_seconds():
    """This machine's CPU time so far that was not idle, give or take a constant."""
    lines = re.findall(r"^cpu[0-9]+ (.*)", Path("/proc/stat").read_text(), re.M)
    return sum(time.monotonic() - int(line.split()[3]) / 100 for line in lines)


def test_prometheus_scrapes_node_exporter(site, tmp_path_factory, node_exporter):
    scrape = (
        f"[{{job_name: n, scrape_interval: 1s, static_configs: [targets: ['{node_exporter}']]}}]"
    )
    folder = tmp_path_factory.mktemp("prometheus")
    with PrometheusServer(folder, settings=f"scrape_configs: {scrape}") as server:
        site.list(record(1, int(time.time()) - 600))
        source = {"url": server.url, "preset": "node-exporter", "interval": "1s", "lag": "0s"}
        site.configure(metrics=source | {"hosts": {"127.0.0.1": "n1"}})
        readings = {}

        def agrees_with_the_kernel():
            time.sleep(1 - time.time() % 1)
            now = int(time.time())
            readings[now] = busy_seconds()
            if now - 6 not in readings or now - 1 not in readings:
                return False
            cores = (readings[now - 1] - readings[now - 6]) / 5
            bounds = f">= {max(cores - 0.25, 0):.2f}", f"< {cores + 0.25:.2f}"
            when = [f"mean(cpu.cores) {bound} over 5s" for bound in bounds]
            site.rule([*when, "mean(mem.used) > 10MB over 5s"])
            return site.verdicts(now - 1) == {"1": "low"}

        wait_for(agrees_with_the_kernel, 120)


@pytest.mark.skipif(not CHROOT, reason="needs Slurm 26.05 in ALERTER_TESTS_SLURM_CHROOT")
def test_grouped_fields_and_sluids_of_slurm_26_05(lab, site):
    if lab.run("sinfo", "-V").split()[1] < "26.05":
        pytest.skip("needs Slurm 26.05")
    settings = Path(CHROOT + lab.env["SLURM_CONF"]).with_name("acct_gather.conf")
    more = "Flags=grouped_fields", "ExtraTags=sluid", "Frequency=0"
    settings.write_text(settings.read_text() + "".join(f"ProfileInfluxDB{it}\n" for it in more))
    lab.run("scontrol", "reconfigure")
    busy = lab.submit("labalice", f"srun {BUSY}")
    idle = lab.submit("labbob", IDLE)
    site.configure(jobs={"source": "slurm"})
    site.rule("max(cpu.util) < 1% over 10s", coverage="60%")

    # With no field-per-measurement series to fall back on: by the job's id, then by its SLUID.
    grouped = preset("slurm-profile")["series"]["cpu.cores"][-1]
    cgroup = preset("telegraf")["series"]["cpu.cores"][0]
    by_sluid = {"job_tag": "sluid"}
    for series in grouped, grouped | by_sluid:
        site.configure(metrics=lab.source(lag="3s", series={"cpu.cores": series}))
        wait_for(lambda: site.verdicts() == {busy: "ok", idle: "low"})

    # The lab makes no cgroups, so the folder's name is as cgroup.conf(5) gives it.
    (sluid,) = set(re.findall(r'"sluid": "(\w+)"', lab.run("squeue", "--json", "-j", idle)))
    path = f"/sys/fs/cgroup/system.slice/slurmstepd.scope/{sluid}"
    assert re.search(cgroup["job_pattern"], path)[2] == sluid
