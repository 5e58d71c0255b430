"""A node-wide percentage is a share of the CPUs that the collector sees."""

import pytest

from alerter.metrics.stores.registry import open_store
from alerter.observation.observer import Observer
from alerter.schedulers.registry import open_source
from tests.support.listings import record

START = 1_700_000_040
END = START + 1800


@pytest.fixture
def half_busy(site, influx):
    """Slurm counts 32 cores. They are all busy, which is half of the node's 64 threads."""
    site.list(record(1, START, cpus=32))
    site.configure(metrics=influx.source())
    site.rule("mean(cpu.util) < 60% over 10m")
    influx.steady("cpu,host=n1,cpu=cpu-total", "usage_idle=50", START, END)


def reason(site):
    (verdict,) = site.dry_run(END)["verdicts"]
    return verdict["reason"]


@pytest.mark.parametrize(
    ("count", "measured"),
    [(64, "100%"), (128, "200%"), (2, "50%"), (0, "50%"), (2**63 - 1, "50%")],
)
def test_telegrafs_count_is_taken_where_it_is_credible(site, influx, half_busy, count, measured):
    influx.steady("system,host=n1", f"n_cpus={count}i", START, END)
    assert reason(site).endswith(f"measured {measured}")


def test_without_the_system_input_the_series_of_the_cpus_are_counted(site, influx, half_busy):
    times = range(START, END, 60)
    influx.write(f"cpu,host=n1,cpu=cpu{cpu} usage_idle=50 {t}" for cpu in range(64) for t in times)
    assert reason(site).endswith("measured 100%")


def test_explain_takes_the_same_count(site, influx, half_busy):
    influx.steady("system,host=n1", "n_cpus=64i", START, END)
    (verdict,) = site.run("explain", 1, "--at", END, "--json").json["verdicts"]
    assert verdict["reason"].endswith("measured 100%")


def test_cpus_per_node_wins_over_the_collector(site, influx, half_busy):
    influx.steady("system,host=n1", "n_cpus=64i", START, END)
    site.configure(jobs=site.settings["jobs"] | {"cpus_per_node": 32})
    assert reason(site).endswith("measured 50%")


def test_the_collector_sizes_a_node_that_the_scheduler_does_not(site, influx, half_busy):
    site.list(record(1, START, cpus=32, job_resources=None))
    influx.steady("system,host=n1", "n_cpus=64i", START, END)
    assert reason(site).endswith("measured 100%")
    site.rule("mean(cpu.util) < 60% over 10m")
    (late,) = site.dry_run(END + 500)["verdicts"]
    assert late["verdict"] == "unknown"
    assert "size is unknown" not in late["reason"]


def test_each_node_has_its_own_count_also_one_that_fell_silent(site, influx, half_busy):
    site.list(record(1, START, cpus=32), record(2, START, nodes=["n2"], cpus=32))
    influx.steady("system,host=n1", "n_cpus=32i", START, END)
    influx.steady("cpu,host=n2,cpu=cpu-total", "usage_idle=50", START, END - 360)
    influx.steady("system,host=n2", "n_cpus=64i", START, END - 360)
    site.rule("mean(cpu.util) < 60% over 25m")
    assert site.verdicts(END) == {"1": "low", "2": "ok"}


def test_a_steady_cycle_does_not_ask_for_the_count(site, influx, half_busy, monkeypatch):
    influx.steady("system,host=n1", "n_cpus=64i", START, END)
    store, asked = open_store(site.config.metrics[0]), []
    reply = store.reply
    monkeypatch.setattr(store, "reply", lambda text: asked.append(text) or reply(text))
    observer = Observer(site.config, [store])
    observer.add(open_source(site.config.jobs).listing(END))
    for now in range(END - 600, END, 60):
        observer.measure(now)
    assert sum("n_cpus" in text for text in asked) == 1


def test_clustercockpit_sums_over_its_own_cpus(site, influx, half_busy):
    influx.steady("cpu_used,hostname=n1,type=node", "value=3200", START, END)
    site.configure(metrics=influx.source("clustercockpit"))
    assert reason(site).endswith("measured 100%")
