"""`alerter init` against real stores, which simulated collectors have filled."""

import time

import pytest

from alerter.config.metrics import POLLED, PRESETS, preset
from tests.support import scene
from tests.support.doctor import complaints
from tests.support.listings import record
from tests.support.metrics import exporters, writers
from tests.support.metrics.influx import InfluxServer
from tests.support.metrics.prometheus import PrometheusServer, VictoriaServer
from tests.support.servers import free_port, need
from tests.support.slurmweb import gateway

IN_INFLUX = {
    "telegraf": writers.telegraf_cgroup_v2,
    "slurm-profile": writers.slurm_profile,
    "slurmutil": writers.slurmutil,
    "clustercockpit": writers.clustercockpit,
    "jobmetrics": writers.jobmetrics,
}
IN_PROMETHEUS = {
    "jobstats": exporters.jobstats,
    "dcgm": exporters.dcgm,
    "ceems": exporters.ceems,
    "node-exporter": exporters.node_exporter,
    "slurm-job-exporter": exporters.slurm_job_exporter,
    "amd-device-metrics": exporters.amd_job_id,
    "nvidia-gpu-exporter": exporters.nvidia_gpu_exporter,
}
NODES = scene.NODES[:3]


@pytest.fixture(scope="module")
def prometheus(tmp_path_factory):
    with PrometheusServer(tmp_path_factory.mktemp("prometheus")) as server:
        yield server


@pytest.fixture
def start():
    return int(time.time()) - scene.LENGTH


@pytest.fixture
def init(site, start, monkeypatch, tmp_path):
    """No scheduler is on the PATH, so none but the saved listing is asked."""
    site.path.unlink()
    site.list(*scene.listing(start, NODES))

    def init(*words, jobs=True):
        with monkeypatch.context() as patch:
            patch.setenv("PATH", str(tmp_path / "nothing"))
            patch.setattr("alerter.setup.scheduler.JOB_SOURCES", ["slurm", "gridengine", "file"])
            return site.run("init", *words, *["--jobs", f"path={site.folder}/jobs.json"] * jobs)

    return init


def of(store):
    """The words that keep init to this test's part of a shared server."""
    if hasattr(store, "server"):
        return store.server.url, "--metrics", f"where.cluster={store.name}"
    return store.url, "--metrics", f"database={store.name}"


def written(site):
    return [(each.preset, each.interval) for each in site.config.metrics]


def test_every_preset_with_a_past_is_tried_here():
    stored = {name for name in PRESETS if preset(name)["source"] not in (*POLLED, "demo")}
    assert stored <= {*IN_INFLUX, *IN_PROMETHEUS}


@pytest.mark.parametrize("name", IN_INFLUX | IN_PROMETHEUS)
def test_a_collector_is_recognised_and_works_unedited(init, site, start, influx, prometheus, name):
    if name in IN_INFLUX:
        writers.fill(store := influx, IN_INFLUX[name], start, 20, NODES)
    else:
        exporters.fill(store := prometheus.cluster(), IN_PROMETHEUS[name], start, 20, NODES)
    result = init(*of(store))
    assert result.status == 0
    assert result.err == ""
    assert written(site) == [(name, 20)]
    rules = site.config.policy.rules.values()
    assert rules
    assert all(rule.shadow for rule in rules)
    assert site.run("check").err == ""
    busy, idle, _ = (job["use"] for job in site.run("jobs", "--json").json["jobs"])
    figure = next(key for key, value in busy.items() if value is not None)
    assert busy[figure] > idle[figure] == 0
    assert complaints(site) == []


def test_a_dcgm_exporter_that_calls_every_node_localhost_works(init, site, start, prometheus):
    exporters.fill(cluster := prometheus.cluster(), exporters.dcgm_remote, start, 20, NODES)
    assert init(*of(cluster)).err == ""
    assert written(site) == [("dcgm", 20)]
    assert complaints(site) == []


def test_collectors_are_combined_where_each_adds_something(init, site, start, prometheus, influx):
    cluster = prometheus.cluster()
    exporters.fill(cluster, exporters.dcgm, start, 30, NODES)
    exporters.fill(cluster, exporters.node_exporter, start, 60, NODES)
    assert init(*of(cluster)).status == 0
    assert sorted(written(site)) == [("dcgm", 30), ("node-exporter", 60)]

    site.path.unlink()
    exporters.fill(cluster, exporters.jobstats, start, 30, NODES)
    assert "Left out: preset node-exporter" in init(*of(cluster)).out
    assert written(site) == [("jobstats", 30)]


def test_of_two_databases_it_takes_the_one_with_our_nodes(init, site, start, tmp_path):
    need("influxd")
    with InfluxServer(tmp_path) as influx, VictoriaServer(tmp_path) as victoria:
        assert "no preset fits" in init(influx.url).err
        foreign, _, ours = (influx.database() for _ in range(3))
        others = [scene.Node(f"x{n}", node.uses) for n, node in enumerate(NODES)]
        writers.fill(foreign, writers.telegraf_cgroup_v2, start, 10, others)
        writers.fill(ours, writers.telegraf_nvidia, start, 60, NODES)
        exporters.fill(victoria.cluster(), exporters.jobstats, start, 30, NODES)
        assert init(influx.url + "/").status == 0
        assert [each.database for each in site.config.metrics] == [ours.name]
        site.path.unlink()
        assert init(influx.url, victoria.url).status == 0
        assert written(site) == [("jobstats", 30)]


@pytest.mark.parametrize(
    ("step", "age", "least", "most"),
    [(60, 0, 120, 120), (10, 600, 600, 1200), (900, 0, 120, 120), (60, 4 * 3600, 120, 120)],
    ids=["prompt", "late", "slow", "stopped"],
)
def test_interval_and_lag_are_measured(init, site, influx, step, age, least, most):
    end = int(time.time()) - age
    influx.steady("cpu,host=n1,cpu=cpu-total", "usage_idle=9", end - 7200, end + 1, step)
    result = init(*of(influx))
    (section,) = site.config.metrics
    assert section.interval == step
    assert "(measured)" in result.out
    assert least <= section.lag <= most
    assert ("may have stopped" in result.err) == (age > 3600)


def test_clusters_with_the_same_node_names_are_kept_apart(init, site, influx, monkeypatch):
    now = int(time.time())
    for cluster, age in ("orion", 0), ("vega", 20):
        for node in NODES:
            series = f"cpu,cluster={cluster},host={node.name},cpu=cpu-total"
            influx.steady(series, "usage_idle=9", now - 900 - age, now)
    assert "mixes the clusters orion, vega" in init(*of(influx)).err
    assert "orion, vega use the same node names (n1, n2, n3)" in complaints(site)[0]

    site.path.unlink()
    monkeypatch.setattr("alerter.schedulers.scheduler.Scheduler.cluster_name", lambda *_: "vega")
    assert init(*of(influx)).err == ""
    assert site.config.metrics[0].where == {"cluster": "vega"}
    assert written(site) == [("telegraf", 60)]
    assert complaints(site) == []


def test_a_rule_without_data_is_left_as_a_comment(init, site, start, influx):
    writers.fill(influx, writers.telegraf_node, start, 60, NODES)
    init(*of(influx), "--metrics", "Lag=5 min")
    assert list(site.config.rules) == ["idle-cpus"]
    assert "# idle-gpu:" in site.path.read_text()
    assert site.config.metrics[0].lag == 300


def test_a_login_is_given_by_its_file_and_odd_names_stay_text(init, site, start, influx):
    influx.name = "a: b #c"
    influx.query('CREATE DATABASE "a: b #c"')
    influx.name, name = "a:%20b%20%23c", influx.name
    writers.fill(influx, writers.telegraf_node, start, 60, NODES)
    (secret := site.folder / "pass word").write_text("hunter2\n")
    words = f"database={name}", "username=null", f"password_file={secret}"
    result = init(influx.url, *(word for each in words for word in ("--metrics", each)))
    (section,) = site.config.metrics
    assert section.database == name
    assert section.username == "null"
    assert section.password() == "hunter2"
    assert "hunter2" not in result.out + result.err + site.path.read_text()


def test_without_a_scheduler_it_says_that_slurm_is_a_guess(init, site, start, influx):
    writers.fill(influx, writers.telegraf_node, start, 60, NODES)
    result = init(*of(influx), jobs=False)
    assert result.status == 0
    assert site.config.jobs.source == "slurm"
    assert "is a guess" in result.err
    assert "cannot run squeue" in result.err


def test_slurm_web_is_told_by_its_keys(site, start, influx):
    site.path.unlink()
    writers.fill(influx, writers.telegraf_node, start, 60, NODES)
    with gateway(lambda part, path: {"jobs": [], "nodes": []}) as web:
        url = f"url={web.section()['url']}"
        refused = site.run("init", *of(influx), "--jobs", url, "--jobs", "cluster=vega")
        assert refused.status == 1
        assert site.path.exists() is False
        assert "cluster vega not found" in refused.err
        site.run("init", *of(influx), "--jobs", url, "--jobs", "cluster=orion")
        assert site.config.jobs.source == "slurm-web"
        assert "If others run, PrivateData=jobs hides them" in complaints(site, level="warn")[0]


def test_it_never_overwrites(init, site, start, influx):
    writers.fill(influx, writers.telegraf_node, start, 60, NODES)
    site.path.write_text("mine")
    assert init(*of(influx)).status == 2
    assert site.path.read_text() == "mine"
    site.path.unlink()
    site.path.symlink_to(site.folder / "elsewhere")
    assert init(*of(influx)).status == 2
    assert not (site.folder / "elsewhere").exists()


@pytest.mark.parametrize(
    ("words", "status", "said"),
    [
        ("", 2, "name your metric store"),
        ("http://{closed}", 1, "Connection refused"),
        ("tcp://{closed}", 1, "Connection refused"),
        ("{closed}", 2, "not a URL"),
        ("http://ada:hunter2@{closed}", 2, "keep logins and parameters out"),
        ("http://{closed} --metrics databse=x", 2, 'Did you mean "database"?'),
        ("http://{closed} --metrics hunter2", 2, "takes KEY=VALUE"),
        ("http://{closed} --metrics preset=telegarf", 2, 'Did you mean "telegraf"?'),
        ("http://{closed} --metrics interval=5", 2, "needs a unit"),
        ("{influx} --metrics database=none", 1, "database not found"),
    ],
)
def test_a_mistake_is_named_and_leaves_no_file(init, site, influx, words, status, said):
    result = init(*words.format(closed=f"127.0.0.1:{free_port()}", influx=influx.url).split())
    assert result.status == status
    assert site.path.exists() is False
    assert said in result.err
    assert "hunter2" not in result.err


def test_a_young_job_is_not_taken_for_a_late_collector(init, site, influx):
    now = int(time.time())
    site.list(record(2, now - 5))
    series = "cgroup,host=n1,path=/slurm/job_1"
    influx.steady(series, lambda t: f"cpu.stat.usage_usec={t}", now - 1200, now - 500)
    init(*of(influx))
    assert site.config.metrics[0].lag == 120
