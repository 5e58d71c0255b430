"""Where an exporter's numbers would accuse the wrong job, if they were read plainly."""

import math
from dataclasses import replace

import pytest

from alerter.core.rules.judge import Judge
from alerter.core.verdict import NAMES
from alerter.observation.observer import Observer
from alerter.schedulers.registry import open_source
from tests.support import exporters, scene
from tests.support.prometheus import PrometheusServer
from tests.support.scene import LENGTH, Card, Node, Use

START = scene.recent_start()
END = START + LENGTH
NAMING = [
    ("dcgm", exporters.dcgm_hpc_job),
    ("jobstats", exporters.jobstats),
    ("jobstats", exporters.jobstats_old),
    ("ceems", exporters.ceems),
    ("ceems", exporters.ceems_relabelled),
]
GUESSING = [("dcgm", exporters.dcgm), ("jobstats", exporters.jobstats_no_prolog)]
ANY_GPU = scene.RULES["any-gpu"].format(window="10m")


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with PrometheusServer(tmp_path_factory.mktemp("prometheus")) as running:
        yield running


@pytest.fixture
def cluster(server):
    return server.cluster()


def node(*cards):
    """Jobs 1, 2 and so on, with one of the cards each."""
    uses = (Use(job, True, (card,), cpus=2) for job, card in enumerate(cards, 1))
    return [Node("n1", tuple(uses))]


def verdicts(site, source, when=ANY_GPU):
    site.configure(metrics=source | {"lag": "0s"})
    site.rule(when)
    return scene.found(site.dry_run(END))["idle"]


@pytest.mark.parametrize(("name", "exporter"), NAMING)
def test_a_mig_slice_is_judged_by_its_profiling_metric(site, cluster, name, exporter):
    exporters.fill(cluster, exporter, START, 30, node(Card(0, True, 3), Card(0, False, 4)))
    site.list(*scene.listing(START, node(Card(9, True), Card(0, False)), "gpu:1g.10gb"))
    assert verdicts(site, cluster.source(name)) == "ok low"
    # The power is the whole card's.
    assert verdicts(site, cluster.source(name), "max(gpu.power) < 99W over 10m") == (
        "unknown unknown"
    )


@pytest.mark.parametrize(("name", "exporter"), NAMING + GUESSING)
def test_a_slice_without_a_profiling_metric_is_not_idle(site, cluster, name, exporter):
    def older(node, age):
        profiling = "DCGM_FI_PROF_GR_ENGINE_ACTIVE", "nvidia_gpu_graphics_util_percent"
        return (each for each in exporter(node, age) if each[0] not in profiling)

    nodes = node(Card(0, True, 3))
    exporters.fill(cluster, older, START, 30, nodes)
    site.list(*scene.listing(START, nodes, "gpu:1g.10gb"))
    assert verdicts(site, cluster.source(name)) == "unknown"


@pytest.mark.parametrize(("name", "exporter"), GUESSING)
def test_no_index_is_trusted_beside_slices_that_no_job_holds(site, cluster, name, exporter):
    cards = Card(0, False, 3), Card(0, False, 4), Card(1, True), Card(2, False)
    exporters.fill(cluster, exporter, START, 30, node(*cards))
    site.list(*scene.listing(START, node(Card(2, True))))  # Slurm counts the slices first
    assert verdicts(site, cluster.source(name)) == "unknown"


@pytest.mark.parametrize(("name", "exporter"), NAMING)
def test_the_exporters_word_on_a_job_outweighs_slurms_index(site, cluster, name, exporter):
    exporters.fill(cluster, exporter, START, 30, node(Card(6, True), Card(0, False)))
    site.list(*scene.listing(START, node(Card(0, True), Card(6, False))))
    assert verdicts(site, cluster.source(name)) == "ok low"


def test_crossed_numbers_are_put_right_with_another_label(site, cluster):
    for gpu, device, util in (6, "nvidia0", 95), (0, "nvidia4", 0):
        labels = {"Hostname": "n1", "gpu": gpu, "device": device}
        cluster.steady("DCGM_FI_DEV_GPU_UTIL", labels, util, START, END)
    site.list(*scene.listing(START, node(Card(0, True))))
    assert verdicts(site, cluster.source("dcgm", gpu_tag=["device", "GPU_I_ID"])) == "ok"


@pytest.mark.parametrize(("name", "exporter"), NAMING)
def test_a_card_that_changes_hands_keeps_each_jobs_work_apart(site, cluster, name, exporter):
    (first,) = node(Card(0, True))
    second = replace(first, uses=(Use(2, False, (Card(0, False),)),))
    exporters.fill(cluster, exporter, START - 600, 30, [replace(first, heard=600)])
    exporters.fill(cluster, exporter, START, 30, [second])
    site.list(*scene.listing(START, [second]))
    assert verdicts(site, cluster.source(name), f"max(gpu.util) < 5% over {LENGTH}s") == "low"


def test_a_card_that_is_named_for_each_of_its_sharers_is_nobodys(site, cluster):
    nodes = node(Card(0, False), Card(0, False))
    exporters.fill(cluster, exporters.dcgm_hpc_job, START, 30, nodes)
    site.list(*scene.listing(START, nodes, "shard"))
    assert verdicts(site, cluster.source("dcgm")) == "unknown unknown"


@pytest.mark.parametrize("blank", [140737488355328, 9223372036854775792, math.nan, -math.inf])
def test_a_marker_for_no_value_is_neither_busy_nor_idle(site, cluster, blank):
    cluster.steady("DCGM_FI_DEV_GPU_UTIL", {"Hostname": "n1", "gpu": 0}, blank, START, END)
    site.list(*scene.listing(START, node(Card(0, True))))
    assert verdicts(site, cluster.source("dcgm")) == "unknown"


def test_a_counter_that_starts_anew_is_no_dip(site, cluster):
    def seconds(time):
        return 2 * ((time - START) % 600)

    labels = {"instance": "n1:9306", "jobid": 1}
    cluster.steady("cgroup_cpu_total_seconds", labels, seconds, START, END)
    site.list(*scene.listing(START, node(Card(0, True))))
    assert verdicts(site, cluster.source("jobstats"), "min(cpu.util) < 99% over 10m") == "ok"


@pytest.mark.parametrize("replica", ["", "b"])
def test_two_scrapers_of_one_exporter_are_no_dip(site, cluster, replica):
    """Their clocks are 50 ms apart, and they read the same count."""
    counts = [(START + age, 2 * age) for age in range(0, LENGTH, 30)]
    labels = {"instance": "n1:9306", "jobid": 1}
    later = [(time + 0.05, count) for time, count in counts]
    cluster.write([("cgroup_cpu_total_seconds", labels, counts)])
    cluster.write([("cgroup_cpu_total_seconds", labels | {"replica": replica}, later)])
    site.list(*scene.listing(START, node(Card(0, True))))
    assert verdicts(site, cluster.source("jobstats"), "mean(cpu.util) < 99% over 10m") == "ok"


@pytest.mark.parametrize(
    ("name", "exporter"), [("jobstats", exporters.jobstats_old), ("ceems", exporters.ceems)]
)
def test_counters_and_claims_carry_over_from_cycle_to_cycle(site, cluster, name, exporter):
    exporters.fill(cluster, exporter, START, 60)
    site.list(*scene.listing(START))
    metrics = ["cpu.cores", "gpu.util"]
    site.configure(
        metrics=cluster.source(name, interval="1m", lag="0s"), rules=scene.rules(metrics)
    )
    observer = Observer(site.config)
    observer.add(open_source(site.config.jobs).listing(END))
    for now in range(START + 60, END + 1, 60):
        observer.measure(now)
    judged = Judge(observer.view(None, END), {}, END).judge(site.config.policy)
    found = {
        rule: " ".join(NAMES[verdict] for verdict in judgement.verdicts if verdict)
        for rule, judgement in judged.items()
    }
    assert found == scene.expected(metrics, "job", "card")
