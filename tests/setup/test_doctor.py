"""`alerter doctor` on a sound site, with one thing after another broken."""

import time

import pytest
from freezegun import freeze_time

from tests.support.doctor import complaints
from tests.support.front import front
from tests.support.listings import record
from tests.support.metrics.influx import InfluxServer
from tests.support.metrics.prometheus import PrometheusServer
from tests.support.servers import free_port, need

HOUR = 3600
TWO_GPUS = "gpu:a100:2(IDX:0-1)"
CANCEL = [{"mail": "owner"}, {"after": "1h", "cancel": True}]


@pytest.fixture
def now():
    return int(time.time())


@pytest.fixture
def site(site, influx, relay, now):
    """Ada works on n1 and Bob on n2, each with two of four GPUs. Nothing is collected yet."""
    site.list(
        record(1, now - 6 * HOUR, "ada", ["n1"], gres=TWO_GPUS),
        record(2, now - 6 * HOUR, "bob", ["n2"], gres=TWO_GPUS),
    )
    site.configure(metrics=influx.source(), mail=relay.section(admins="ops@example.edu"))
    site.rule("max(gpu.util) < 1% over 1h on any gpu")
    return site


@pytest.fixture
def collect(influx, now):
    def collect(*hosts, gpus=(90, 80, 0, 0), age=0, step=60, into=influx):
        times = range(now - age - 1800, now - age + 1, step)
        for host in hosts or ("n1.example.edu", "N2"):
            lines = [f"cpu,host={host},cpu=cpu-total usage_idle=10"]
            lines += (
                f"nvidia_smi,host={host},index={n} utilization_gpu={use}"
                for n, use in enumerate(gpus)
            )
            into.write(f"{line} {time}" for line in lines for time in times)

    return collect


def test_a_sound_site_passes_every_check_and_nothing_is_sent_or_written(site, collect, relay):
    collect()
    result = site.run("doctor")
    *lines, total = result.out.splitlines()
    topics = "jobs metrics values hosts interval lag lag gpus rules coverage coverage clocks state"
    expected = [["ok", topic] for topic in [*topics.split(), "addresses", "relay"]]
    assert [line.split()[:2] for line in lines] == expected
    assert result.status == 0
    assert total == "15 passed, 0 warnings, 0 failed"
    assert "2 of 2 jobs (100%) and 4 of 4 GPUs have gpu.util" in result.out
    assert relay.mails == []
    assert {path.name for path in site.folder.iterdir()} == {"rules.yaml", "jobs.json"}


def test_a_wrong_database_or_preset_is_told_from_the_data_that_is_there(site, collect, tmp_path):
    need("influxd")
    with InfluxServer(tmp_path) as server:
        empty, right = server.database(), server.database()
        site.configure(metrics=empty.source())
        assert "No other preset fits either. If the collector has stopped" in complaints(site)[0]
        collect(into=right)
        for wrong, cause, fix in [
            (empty.source(), "wrong database", 'Set "database: db1"'),
            (right.source(database="db9"), "database not found: db9", 'Set "database: db1"'),
            (right.source("slurmutil"), "wrong preset", 'Set "preset: telegraf"'),
            (right.source(where={"cluster": "x"}), 'fits "where"', 'Correct "where"'),
            (right.source(host_tag="node"), "names its host in the tag node", 'Set "host_tag"'),
            (right.source(retention_policy="x"), "retention policy", '"retention_policy"'),
            ({"url": right.url, "preset": "dcgm"}, "404", 'Set "source: influx" and "database'),
        ]:
            site.configure(metrics=wrong)
            (found,) = complaints(site)
            assert cause in found.partition("Fix:")[0]
            assert fix in found.partition("Fix:")[2]


def test_prometheus_is_checked_alike(site, now, tmp_path, monkeypatch):
    monkeypatch.setattr("alerter.setup.doctor._REACH", HOUR)  # a week takes over 100 queries
    with PrometheusServer(tmp_path) as server:
        cluster = server.cluster()
        for host, age in ("n1", 0), ("n2", 240):  # its lookback would hide this silence
            for gpu in 0, 1:
                labels = {"Hostname": host, "gpu": gpu}
                cluster.steady("DCGM_FI_DEV_GPU_UTIL", labels, 90, now - 900, now - age + 1)
        site.configure(metrics=cluster.source("jobstats"))
        assert 'wrong preset Fix: Set "preset: dcgm"' in complaints(site)[0]
        site.configure(metrics=cluster.source("dcgm"))
        assert complaints(site)[0].startswith("lag 1 of 2 busy nodes send no current gpu.util: n2")

        # An idle CPU's counter rises by a hair more than a second in many a second.
        for host in "n1", "n2":
            labels = {"instance": host, "cpu": 0, "mode": "idle"}
            cluster.steady(
                "node_cpu_seconds_total", labels, lambda t: t + t % 60 / 999, now - 900, now
            )
        site.configure(metrics=cluster.source("node-exporter"), rules={})
        assert complaints(site) == []


def test_a_store_that_is_down_or_refuses_the_token_hides_no_other_check(site, relay, monkeypatch):
    relay.stop()
    source = {"database": "x", "preset": "telegraf", "token_env": "TOKEN"}
    monkeypatch.setenv("TOKEN", "hunter2")
    site.configure(metrics=source | {"url": f"http://127.0.0.1:{free_port()}"})
    store, mail = complaints(site)
    assert "Connection refused Fix: See that the store is up" in store
    assert f"127.0.0.1:{relay.port} does not work: Connection refused Fix: " in mail
    with front(lambda request: (401, b"bad token hunter2")) as url:
        site.configure(metrics=source | {"url": url})
        store, _ = complaints(site)
    assert "expired" in store
    assert "hunter2" not in store


@pytest.mark.parametrize(
    ("hosts", "fix"),
    [
        (["n01", "n02", "n03"], '"hosts: {n01: n1, n02: n2}"'),
        (["n1-ib", "n2"], '"hosts: {n1-ib: n1}"'),
        (["10.0.0.1:9100", "m1"], "Map its names"),
    ],
)
def test_host_names_that_do_not_match(site, collect, hosts, fix):
    collect(*hosts)
    found = complaints(site)[0]
    assert found.startswith("hosts host names do not match")
    assert fix in found


def test_a_job_label_shows_which_host_is_which_and_the_fix_works(site, collect, influx, now):
    collect("alpha", "beta")
    for host, job in ("beta", 1), ("alpha", 2):
        series = f"cgroup,host={host},path=/slurm/job_{job}"
        influx.steady(series, lambda t: f"cpu.stat.usage_usec={t * 10**6}", now - 900, now + 1)
    assert '"hosts: {alpha: n2, beta: n1}"' in complaints(site)[0]
    site.configure(metrics=influx.source(hosts={"alpha": "n2", "beta": "n1"}))
    assert complaints(site) == []


@pytest.mark.parametrize(("age", "said"), [(HOUR, "1 h"), (18 * HOUR, "18 h")])
def test_a_stopped_collector_is_dated(site, collect, influx, now, age, said):
    series = "nvidia_smi,host=n1,index=0"
    influx.steady(series, "utilization_gpu=9", now - 2 * age, now - age + 1)
    found = complaints(site)[0]
    assert found.startswith(f"lag the newest gpu.util is {said} ")
    assert "old: the collector has stopped Fix: Start it" in found


def test_a_gpu_collector_that_stops_beside_a_live_cpu_collector(site, collect):
    collect(gpus=())
    collect(age=HOUR)
    assert [each.split()[0] for each in complaints(site) if "gpu.util" in each] == [
        "lag",
        "coverage",
    ]
    assert not any("cpu.cores" in each for each in complaints(site))


def test_late_or_rare_samples_get_the_setting_that_fits(site, collect, influx):
    collect(age=500, step=180)
    interval, lag, *_ = complaints(site)
    assert 'Set "interval: 3m"' in interval
    assert '"lag" is 2 min' in lag
    site.configure(metrics=influx.source(interval="3m", lag=lag.split('"lag: ')[1].split('"')[0]))
    assert complaints(site) == []


def test_one_silent_node_of_many_is_only_a_warning(site, collect, now):
    site.list(*(record(n, now - HOUR, f"u{n}", [f"n{n}"], gres=TWO_GPUS) for n in range(1, 9)))
    collect(*(f"n{n}" for n in range(1, 8)))
    assert complaints(site) == []
    assert "1 of 8 busy nodes send no current cpu.cores: n8" in complaints(site, level="warn")[0]


@pytest.mark.parametrize(
    ("gpus", "said"),
    [
        (
            (0.93, 0.8),
            "stays between 0 and 1. If 1 means full use, busy GPUs read as idle Fix: Set",
        ),
        ((2147483632, 80), "50% of the samples are out of range, such as 2.14748e+09"),
    ],
)
def test_values_in_the_wrong_range(site, collect, gpus, said):
    collect(gpus=gpus)
    assert said in complaints(site)[0]


def test_the_range_is_the_presets_own(site, influx, now):
    def judged(**series):
        site.configure(metrics=influx.source("clustercockpit", series=series))
        return [each for each in complaints(site) if each.startswith("values")]

    influx.steady("mem_used,hostname=n1,type=node", "value=70", now - 600, now)  # in GB
    (found,) = judged()
    assert 'such as 70 with the unit "kib", and are dropped Fix: Correct "unit" and "min"' in found
    assert judged(**{"mem.used": {"unit": "GiB", "min": 0.03}}) == []


def test_a_field_that_is_turned_off_is_no_fault(site, influx, now):
    for name, value in ("pss", 0), ("rss", 2**30):
        influx.steady(f"memory-{name},node=n1,job=job_1", f"value={value}", now - 600, now, 10)
    site.configure(metrics=influx.source("jobmetrics"))
    assert not any(each.startswith("values") for each in complaints(site))


def test_gpus_that_all_read_zero_are_doubted(site, collect):
    collect(gpus=[0] * 8)
    assert "is 0 on all 16 GPUs" in complaints(site, level="warn")[0]


def test_a_metric_that_a_rule_needs_is_missing(site, collect):
    collect()
    site.rule("mean(gpu.power) < 90W over 1h")
    (found,) = complaints(site)
    assert found.startswith("rules there is no data for gpu.power, so idle cannot tell")


def test_jobs_without_data_are_counted_with_the_cause(site, collect, now):
    site.list(*(record(n, now - HOUR, f"u{n}", [f"n{min(n, 2)}"], 4) for n in (1, 2, 3)))
    collect(gpus=())
    *_, found = complaints(site, level="warn")
    assert "1 of 3 jobs (33%) have cpu.cores; for 2, it shares a node" in found


def test_crossed_gpu_numbers(site, collect):
    collect(gpus=(0, 0, 90, 80))
    (found,) = complaints(site)
    assert "no job holds are busy (n1 GPU 2, n1 GPU 3, n2 GPU 2, n2 GPU 3) beside held" in found
    assert "the GPU numbers may be crossed" in found


@pytest.fixture(scope="module")
def prometheus(tmp_path_factory):
    with PrometheusServer(tmp_path_factory.mktemp("prometheus")) as server:
        yield server


@pytest.mark.parametrize(
    ("cards", "level"),
    [
        ([(0, 1, 0), (1, 1, 0), (2, "", 90), (3, "", 80)], "FAIL"),
        ([(0, 1, 0), (1, 1, 0), (2, 99, 90), (3, "", 0)], "FAIL"),
        ([(0, "", 0), (1, "", 0), (2, 1, 90), (3, 1, 80)], "ok"),
        ([(0, 1, 0), (1, 1, 0), (2, 99, 90), (2, "", 0)], "ok"),
    ],
    ids=["crossed", "behind an old label", "the collector's map is right", "a frozen series"],
)
def test_gpu_numbers_are_checked_behind_a_job_label(site, prometheus, now, cards, level):
    cluster = prometheus.cluster()
    for gpu, job, use in cards:
        labels = {"Hostname": "n1", "gpu": gpu} | ({"hpc_job": job} if job else {})
        cluster.steady("DCGM_FI_DEV_GPU_UTIL", labels, use, now - 300, now + 1)
    site.list(record(1, now - HOUR, gres=TWO_GPUS))
    site.configure(metrics=cluster.source("dcgm"))
    out = site.run("doctor").out
    assert f"{level:<6}gpus" in out
    assert "label each GPU" not in out


def test_a_gpu_without_data_is_not_said_to_read_idle(site, collect, influx, now):
    collect(gpus=(90,))
    influx.steady("nvidia_smi,host=n1,index=2", "utilization_gpu=90", now - 600, now)
    assert "(n1 GPU 2): perhaps outside the scheduler" in complaints(site, level="warn")[0]


def test_gpus_without_a_number(site, collect, influx):
    collect()
    site.configure(metrics=influx.source(gpu_tag="minor"))
    assert 'the tag minor holds no GPU number: it is missing Fix: Set "gpu' in complaints(site)[0]


def test_the_gpus_of_a_job_that_just_ended_are_no_sign_of_crossing(site, collect, now):
    site.list(
        record(1, now - HOUR, "ada", gres=TWO_GPUS),
        record(2, now - HOUR, "bob", gres="gpu:a100:2(IDX:2-3)", end=now - 5),
    )
    collect("n1", gpus=(0, 0, 90, 80))
    assert not any(each.startswith("gpus") for each in complaints(site))


def test_a_collector_that_polls_processes_behind_a_cancel(site, influx, now):
    for job in 1, 2:
        series = f"CPUUtilization,host=n{job},job={job},step=0,task=0"
        influx.steady(series, "value=90", now - HOUR, now + 1, 30)
    site.configure(metrics=influx.source("slurm-profile"), allow_cancel=True)
    site.rule("mean(cpu.util) < 1% over 1h")
    assert complaints(site) == complaints(site, level="warn") == []
    site.rule("mean(cpu.util) < 1% over 1h", steps=CANCEL)
    (found,) = complaints(site)
    assert "idle cancels by CPU use, and slurm-profile misses short-lived processes" in found
    site.configure(allow_cancel=False)
    assert complaints(site, level="warn") == [found]
    site.configure(metrics=influx.source("slurm-profile", polls_processes=False, lag="2m"))
    (found,) = complaints(site, level="warn")
    assert "can hold samples back for 20 min" in found


def test_clock_skew_of_this_host_a_node_and_the_scheduler(site, collect, influx, now):
    collect()
    with freeze_time(time.strftime("%F %T", time.gmtime(time.time() + 100)), tick=True):
        (found,) = complaints(site)
    assert found.startswith(f"clocks clock skew: the clock of {influx.url} is 1 min")
    assert "behind ours" in found
    collect("n2", age=-240)
    site.list(record(1, now - HOUR), record(2, now + 600, "bob", ["n2"]))
    scheduler, node = (each for each in complaints(site) if each.startswith("clocks"))
    assert "the scheduler's clock is ahead" in scheduler
    assert "samples of n2 are dated" in node


def test_addresses_that_do_not_resolve(site, collect, relay):
    collect()
    relay.answers["bob@example.edu"] = "550 no such user"
    (found,) = complaints(site)
    assert "refuses bob@example.edu: 550 no such user" in found
    (site.folder / "addresses.txt").write_text("ada: lovelace@example.edu\n")
    site.configure(mail=relay.section(domain=None, map="addresses.txt"))
    (found,) = complaints(site)
    assert "1 of 2 owners have no address: bob" in found
    site.configure(mail=relay.section(command="false"))
    assert "false failed with status 1" in complaints(site)[0]


def test_a_test_mail_goes_only_where_it_is_asked_to(site, collect, relay):
    collect()
    assert complaints(site, "--mail", "me@example.edu") == []
    (mail,) = relay.mails
    assert mail.to == ["me@example.edu"]
    assert mail["Subject"] == "[orion] Test mail from alerter"
    relay.answers["me@example.edu"] = "554 relaying denied"
    assert "554 relaying denied" in complaints(site, "--mail", "me@example.edu")[0]
    assert site.run("doctor", "--mail", "me@example.edu\nBcc: x@example.edu").status == 2
    assert len(relay.mails) == 1


def test_a_listing_or_a_state_that_cannot_be_read(site, collect):
    collect()
    (site.folder / "jobs.json").unlink()
    (site.folder / "alerter.db").write_text("not a database at all")
    jobs, state = complaints(site)
    assert jobs.split()[0] == "jobs"
    assert state.split()[0] == "state"
    assert "is damaged" in state


def test_the_simulated_cluster_passes(site):
    site.configure(jobs={"source": "demo"}, metrics={"source": "demo"})
    assert complaints(site) == []
