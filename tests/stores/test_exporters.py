"""Where an exporter's numbers would accuse the wrong job, if they were read plainly."""

import math
from dataclasses import replace

import pytest

from alerter.core.rules.judge import Judge
from alerter.core.verdict import Verdict
from alerter.observation.observer import Observer
from alerter.schedulers.registry import open_source
from tests.support import scene
from tests.support.listings import record
from tests.support.metrics import exporters
from tests.support.metrics.prometheus import PrometheusServer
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
        rule: " ".join(Verdict.of(code) for code in judgement.verdicts if code)
        for rule, judgement in judged.items()
    }
    assert found == scene.expected(metrics, "job", "card")


def relabelled(exporter, change):
    def changed(node, age):
        for name, labels, value in exporter(node, age):
            yield name, labels | change(node, name), value

    return changed


@pytest.mark.parametrize("host", ["localhost", "localhost.localdomain", "127.0.0.1"])
@pytest.mark.parametrize(
    ("name", "exporter"), [("dcgm", exporters.dcgm_hpc_job), ("ceems", exporters.ceems)]
)
def test_a_node_that_calls_itself_localhost_is_known_by_its_target(
    site, cluster, name, exporter, host
):
    def remote(node, _):
        return {"Hostname": host, "hostname": host, "instance": f"{node.name}:9400"}

    exporters.fill(cluster, relabelled(exporter, remote), START, 30, scene.NODES[:2])
    site.list(*scene.listing(START, scene.NODES[:2]))
    assert verdicts(site, cluster.source(name)) == "ok low"


@pytest.mark.parametrize("tag", ["node", "instance", ["rack", "node"]])
def test_a_sources_host_tag_wins_over_the_presets(site, cluster, tag):
    def crossed(node, _):
        other = "n2" if node.name == "n1" else "n1"
        return {"Hostname": other, "hostname": other, "node": node.name, "instance": node.name}

    exporters.fill(cluster, relabelled(exporters.ceems, crossed), START, 30, scene.NODES[:2])
    site.list(*scene.listing(START, scene.NODES[:2]))
    assert verdicts(site, cluster.source("ceems", host_tag=tag)) == "ok low"


def test_the_presets_host_tag_serves_an_exporter_that_lacks_the_sources(site, cluster):
    def only_ceems(node, name):
        return {"node": node.name} if name.startswith("ceems") else {}

    exporters.fill(cluster, relabelled(exporters.ceems, only_ceems), START, 30, scene.NODES[:2])
    site.list(*scene.listing(START, scene.NODES[:2]))
    assert verdicts(site, cluster.source("ceems", host_tag="node")) == "ok low"


def test_a_sources_filter_holds_on_a_tag_that_the_preset_filters_too(site, cluster):
    exporters.fill(cluster, exporters.dcgm_hpc_job, START, 30, scene.NODES[:1])
    exporters.fill(cluster, exporters.dcgm, START, 30, scene.NODES[1:2])
    site.list(*scene.listing(START, scene.NODES[:2]))
    source = cluster.source("dcgm", where={"cluster": cluster.name, "hpc_job": "/./"})
    assert verdicts(site, source) == "ok unknown"


def test_a_filter_in_the_sites_own_series_replaces_the_sources(site, cluster):
    exporters.fill(cluster, exporters.dcgm, START, 30, scene.NODES[:2])
    site.list(*scene.listing(START, scene.NODES[:2]))
    own = {"field": "DCGM_FI_DEV_GPU_UTIL", "unit": "%", "where": {"cluster": cluster.name}}
    source = cluster.source("dcgm", where={"cluster": "other"}, series={"gpu.util": own})
    assert verdicts(site, source) == "ok low"


def idle_seconds(cluster, cpus):
    """`cpus` has each logical CPU's idle seconds, as a function of the job's age."""
    for cpu, seconds in enumerate(cpus):
        labels = {"instance": "n1:9100", "cpu": cpu, "mode": "idle"}
        cluster.steady(
            "node_cpu_seconds_total", labels, lambda t, f=seconds: f(t - START), START, END
        )


@pytest.mark.parametrize(
    ("offline", "busy"),
    [(lambda age: 0, 1), (lambda age: 0, 4), (lambda age: 0 if age > 200 else 900 + age, 1)],
    ids=["one-busy", "all-busy", "goes-offline"],
)
def test_an_offline_cpu_is_no_busy_core(site, cluster, offline, busy):
    online = [lambda age: 900] * busy + [lambda age: 900 + age] * (4 - busy)
    idle_seconds(cluster, online + [offline] * 5)
    site.list(record(1, START, cpus=4))
    when = [f"min(cpu.cores) > {busy - 0.1} over 10m", f"max(cpu.cores) < {busy + 0.1} over 10m"]
    assert verdicts(site, cluster.source("node-exporter"), when) == "low"


def test_node_exporter_counts_threads_where_slurm_counts_cores(site, cluster):
    idle_seconds(cluster, [lambda age: 900] * 4 + [lambda age: 900 + age] * 4)
    site.list(record(1, START, cpus=4))
    assert verdicts(site, cluster.source("node-exporter"), "mean(cpu.util) < 99% over 10m") == "ok"


@pytest.mark.parametrize(
    ("exporter", "expected"),
    [(exporters.amd_job_id, "ok unknown low"), (exporters.amd, "unknown unknown unknown")],
)
def test_the_zeros_of_an_amd_partition_accuse_nobody(site, cluster, exporter, expected):
    cards = Card(0, True, 0), Card(0, True, 1), Card(1, False, 0)
    exporters.fill(cluster, exporter, START, 30, node(*cards))
    site.list(*scene.listing(START, node(Card(0, True), Card(1, True), Card(2, False))))
    assert verdicts(site, cluster.source("amd-device-metrics")) == expected


def test_slurm_job_exporter_names_a_slice_by_its_uuid(site, cluster):
    slices = node(Card(0, True, 3), Card(0, False, 4))
    exporters.fill(cluster, exporters.slurm_job_exporter, START, 30, slices)
    site.list(*scene.listing(START, node(Card(9, True), Card(0, False)), "gpu:1g.10gb"))
    assert verdicts(site, cluster.source("slurm-job-exporter")) == "ok low"


def test_a_card_whose_info_metric_has_no_index_is_not_guessed(site, cluster):
    older = relabelled(exporters.nvidia_gpu_exporter, lambda *_: {"index": ""})
    exporters.fill(cluster, older, START, 30, node(Card(0, False)))
    site.list(*scene.listing(START, node(Card(0, False))))
    assert verdicts(site, cluster.source("nvidia-gpu-exporter")) == "unknown"
