"""The same story through every preset, in the real store that it belongs to."""

import re

import pytest

from alerter.config.jobs import JOB_SOURCES
from alerter.config.metrics import METRIC_SOURCES, PRESETS, preset
from tests.support import scene
from tests.support.metrics import exporters, writers
from tests.support.metrics.prometheus import PrometheusServer, VictoriaServer
from tests.support.servers import ROOT

START = scene.recent_start()

# The preset, the collector, and what it tells apart: of CPUs, and of GPUs.
IN_INFLUX = [
    ("telegraf", writers.telegraf_nvidia, "node", "card"),
    ("telegraf", writers.telegraf_amd, "node", "card"),
    ("telegraf", writers.telegraf_cgroup_v1, "job", "card"),
    ("telegraf", writers.telegraf_cgroup_v2, "job", "card"),
    ("telegraf", writers.telegraf_sluid, "job", "card"),
    ("slurm-profile", writers.slurm_profile, "job", None),
    ("slurm-profile", writers.slurm_profile_unsigned, "job", None),
    ("slurm-profile", writers.slurm_profile_grouped, "job", None),
    ("slurmutil", writers.slurmutil, "job", None),
    ("clustercockpit", writers.clustercockpit, "node", "card"),
    ("jobmetrics", writers.jobmetrics, "job", "node"),
]
IN_PROMETHEUS = [
    ("jobstats", exporters.jobstats, "job", "card"),
    ("jobstats", exporters.jobstats_sluid, "job", "card"),
    ("jobstats", exporters.jobstats_old, "job", "card"),
    ("jobstats", exporters.jobstats_no_prolog, "job", "card"),
    ("dcgm", exporters.dcgm, None, "card"),
    ("dcgm", exporters.dcgm_hpc_job, None, "card"),
    ("ceems", exporters.ceems, "job", "card"),
    ("ceems", exporters.ceems_relabelled, "job", "card"),
    ("node-exporter", exporters.node_exporter, "node", None),
    ("dcgm", exporters.dcgm_remote, None, "card"),
    ("slurm-job-exporter", exporters.slurm_job_exporter, "job", "card"),
    ("amd-device-metrics", exporters.amd, None, "card"),
    ("amd-device-metrics", exporters.amd_job_id, None, "card"),
    ("nvidia-gpu-exporter", exporters.nvidia_gpu_exporter, None, "card"),
]


def through(cases):
    names = [collector.__name__ for _, collector, *_ in cases]
    return pytest.mark.parametrize(("name", "collector", "cpu", "gpu"), cases, ids=names)


@pytest.fixture(scope="module", params=[PrometheusServer, VictoriaServer])
def server(request, tmp_path_factory):
    with request.param(tmp_path_factory.mktemp("server")) as running:
        yield running


def conforms(site, store, fill, name, collector, cpu, gpu):
    metrics = list(preset(name)["series"])
    site.list(*scene.listing(START))
    site.configure(metrics=store.source(name), rules=scene.rules(metrics))
    (section,) = site.config.metrics
    fill(store, collector, START, int(section.interval))

    at = int(START + scene.LENGTH + section.lag)
    everyone = site.dry_run(at)
    assert scene.found(everyone) == scene.expected(metrics, cpu, gpu)

    # `explain` has the store pick out one job's series, so its queries are others.
    alone = site.run("explain", scene.IDLE_SHARER, "--at", at, "--json").json
    own = [each for each in everyone["verdicts"] if each["job"] == str(scene.IDLE_SHARER)]
    assert scene.found(alone) == scene.found({"verdicts": own})


@through(IN_INFLUX)
def test_influx(site, influx, name, collector, cpu, gpu):
    conforms(site, influx, writers.fill, name, collector, cpu, gpu)


@through(IN_PROMETHEUS)
def test_prometheus(site, server, name, collector, cpu, gpu):
    conforms(site, server.cluster(), exporters.fill, name, collector, cpu, gpu)


def test_the_manual_has_a_row_for_every_source_and_preset():
    page = (ROOT / "docs" / "reference" / "collectors.md").read_text()
    rows = set(re.findall(r"^\| \[?`([\w-]+)`", page.partition("\n## Stores")[0], re.M))
    assert rows == {*JOB_SOURCES, *METRIC_SOURCES, *PRESETS}
