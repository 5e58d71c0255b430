"""Whose a sample is and what it means, against a real InfluxDB."""

import pytest
import requests
import trustme

from tests.support.listings import record
from tests.support.metrics.influx import InfluxServer
from tests.support.servers import need

START = 1_700_000_040
END = START + 2 * 3600
GPU = "max(gpu.util) < 5% over 1h"
CPU = "mean(cpu.util) < 50% over 1h"
V2 = "/sys/fs/cgroup/system.slice/slurmstepd.scope"


@pytest.fixture
def write(site, influx):
    site.configure(metrics=influx.source())
    return lambda series, fields, step=60, start=START, end=END: influx.steady(
        series, fields, start, end, step
    )


def judged(site, when):
    """By job: its verdict, and the last words of the reason."""
    site.rule(when)
    return {
        v["job"]: (v["verdict"], v["reason"].rpartition(": ")[2])
        for v in site.dry_run(END)["verdicts"]
    }


def test_each_job_is_judged_by_its_own_cards_whatever_form_the_host_has(site, write):
    site.list(record(1, START, gres="gpu:1(IDX:0)"), record(2, START, gres="gpu:2(IDX:1,3)"))
    write("nvidia_smi,host=N1.example.edu,index=0", "utilization_gpu=0i")
    write("nvidia_smi,host=n1:9273,index=1", "utilization_gpu=40i")
    write("nvidia_smi,host=n1,index=3,pstate=P0", "utilization_gpu=80i", end=START + 5000)
    write("nvidia_smi,host=n1,index=3,pstate=P8", "utilization_gpu=0i", start=START + 5040)
    write("nvidia_smi,host=n10,index=0", "utilization_gpu=99i")
    assert judged(site, GPU) == {"1": ("low", "measured 0%"), "2": ("ok", "measured 60%")}


def test_the_tag_that_ties_a_gpu_and_a_hosts_other_name_are_settings(site, influx, write):
    site.list(record(1, START, gres="gpu:1(IDX:0)"))
    write("nvidia_smi,host=box7,index=6,device=nvidia0", "utilization_gpu=95")
    write("nvidia_smi,host=box7,index=0,device=nvidia4", "utilization_gpu=0")
    site.configure(metrics=influx.source(gpu_tag="device", hosts={"box7": "n1"}))
    assert judged(site, GPU) == {"1": ("ok", "measured 95%")}


def test_a_job_tag_ties_gpus_whose_numbers_are_not_slurms(site, influx, write):
    site.list(record(1, START, gres="gpu:1(IDX:0)"))
    write("nvidia_smi,host=n1,index=6,job=1", "utilization_gpu=95")
    write("nvidia_smi,host=n1,index=0,job=2", "utilization_gpu=0")
    site.configure(metrics=influx.source(series={"gpu.util": {"job_tag": "job"}}))
    assert judged(site, GPU) == {"1": ("ok", "measured 95%")}


def test_a_slice_is_no_card_but_a_profiling_ratio_serves(site, influx, write):
    site.list(
        record(1, START, gres="gpu:1g.10gb:1(IDX:1)"), record(2, START, gres="gpu:a100:1(IDX:2)")
    )
    for index in range(4):
        write(f"nvidia_smi,host=n1,index={index}", "utilization_gpu=0")
    assert {verdict for verdict, _ in judged(site, GPU).values()} == {"unknown"}
    write("prof,host=n1,index=0,job=1", "active=0.85")
    ratio = {
        "measurement": "prof",
        "field": "active",
        "unit": "ratio",
        "job_tag": "job",
        "slices": True,
    }
    site.configure(metrics=influx.source(series={"gpu.util": ratio}))
    assert judged(site, GPU)["1"] == ("ok", "measured 85%")


def test_a_shared_card_is_nobodys(site, write):
    site.list(*(record(job, START, gres="shard:1(1/8)") for job in (1, 2)))
    write("nvidia_smi,host=n1,index=0", "utilization_gpu=0")
    assert set(judged(site, GPU).values()) == {("unknown", "it holds only a share of a GPU")}


@pytest.mark.parametrize(
    "blank", ["140737488355328", "1.40737488355328e16", "9223372036854775792", "-1"]
)
def test_an_impossible_value_is_no_sample(site, write, blank):
    site.list(record(1, START, gres="gpu:1(IDX:0)"), record(2, START, gres="gpu:1(IDX:1)"))
    write("nvidia_smi,host=n1,index=0", f"utilization_gpu={blank}")
    write("nvidia_smi,host=n1,index=1", lambda t: f"utilization_gpu={0 if t % 60 else blank}", 30)
    assert judged(site, GPU) == {"1": ("unknown", "no gpu.util data"), "2": ("low", "measured 0%")}


def test_max_sees_a_peak_among_several_samples_of_one_interval(site, write):
    site.list(record(1, START, gres="gpu:1(IDX:0)"))
    write("nvidia_smi,host=n1,index=0", lambda t: f"utilization_gpu={12 * (t == END - 610)}", 10)
    assert judged(site, GPU) == {"1": ("ok", "measured 12%")}


def test_many_samples_in_few_intervals_are_no_coverage(site, write):
    site.list(record(1, START, gres="gpu:1(IDX:0)"))
    write("nvidia_smi,host=n1,index=0", "utilization_gpu=0", 5, start=END - 1200)
    assert judged(site, GPU)["1"][0] == "unknown"


def test_what_the_card_did_before_the_job_never_counts(site, write):
    site.list(record(1, START + 3000, gres="gpu:1(IDX:0)"))
    write("nvidia_smi,host=n1,index=0", lambda t: f"utilization_gpu={90 * (t < START + 3010)}", 20)
    assert judged(site, ["elapsed >= 1h", "min(gpu.util) == 0% over job"])["1"][0] == "low"
    site.list(record(1, START + 3010, gres="gpu:1(IDX:0)"))
    assert judged(site, ["elapsed >= 1h", "max(gpu.util) < 1% over job"])["1"][0] == "low"


def test_gpu_memory_is_a_size_or_a_share(site, write):
    site.list(record(1, START, gres="gpu:1(IDX:0)"))
    write("nvidia_smi,host=n1,index=0", "memory_used=10240i,memory_total=40960i")
    assert judged(site, "max(gpu.mem) < 20GB over 1h") == {"1": ("low", "measured 10 GB")}
    assert judged(site, "max(gpu.mem) < 20% over 1h") == {"1": ("ok", "measured 25%")}


def test_node_wide_cpu_is_held_against_the_allocation_and_physical_cores(site, write):
    site.list(
        record(1, START, cpus=8, host_cpus=64),
        record(2, START, nodes=["n2"], cpus=40, threads=2),
        record(3, START, nodes=["n3"], job_resources=None),
    )
    for host, idle in ("n1", 87.5), ("n2", 50), ("n3", 99):
        write(f"cpu,host={host},cpu=cpu-total", f"usage_idle={idle}")
        write(f"cpu,host={host},cpu=cpu7", "usage_idle=100")
    found = judged(site, CPU)
    assert found["1"] == found["2"] == ("ok", "measured 100%")
    assert found["3"][0] == "unknown" and "node's size is unknown" in found["3"][1]


def test_on_a_shared_node_only_a_jobs_own_data_counts(site, write):
    site.list(*(record(job, START, host_cpus=64) for job in (1, 12, 123)))
    write("cpu,host=n1,cpu=cpu-total", "usage_idle=100")
    write(
        f"cgroup,host=n1,path={V2}/job_12",
        lambda t: f"cpu.stat.usage_usec={(t - START) * 12_000_000}i",
    )
    write(f"cgroup,host=n1,path={V2}/job_12/step_0", "cpu.stat.usage_usec=0i")
    v1 = "cgroup,host=n1,path=/sys/fs/cgroup/cpuacct/slurm/uid_1/job_123"
    write(v1, lambda t: f"cpuacct.usage={(t - START) % 1800 * 2 * 10**9}i")  # it resets
    assert judged(site, CPU) == {
        "1": ("unknown", "it shares a node, and has no data of its own"),
        "12": ("ok", "measured 150%"),
        "123": ("low", "measured 25%, 97% of samples"),
    }


def test_slurmutil(site, influx):
    site.list(record(1, START))
    fields = "cpu_user_util=1.5,cpu_system_util=0.5,mem_rss_K=2097152i"
    influx.steady("cpu_jid_mon,hostname=n1,jid=1", fields, START, END, 120)
    site.configure(metrics=influx.source("slurmutil"))
    assert judged(site, CPU) == {"1": ("low", "measured 25%")}
    assert judged(site, "max(mem.used) < 1GB over 1h") == {"1": ("ok", "measured 2 GB")}


def test_slurms_plugin_is_summed_and_none_of_its_quirks_reads_as_idle(site, influx, write):
    site.list(
        record(1, START, gres="gpu:1(IDX:0)"), record(2, START), record(3, START), record(4, START)
    )
    for job, step in (1, -5), (1, -4), (2, -4), (3, 4294967292), (4, 4294967291):
        write(f"CPUUtilization,host=n1,job={job},step={step},task=0", "value=0", 30)
    for task in range(8):  # the working step's buffer is not full yet
        write(f"CPUUtilization,host=n1,job=1,step=0,task={task}", "value=100", 30, end=END - 1022)
    write("GPUUtilization,host=n1,job=1,step=0,task=0", "value=0", 30)
    site.configure(metrics=influx.source("slurm-profile"))
    found = judged(site, "mean(cpu.util) < 50% over 10m")
    assert [found[job][0] for job in "1234"] == ["ok", "unknown", "unknown", "low"]
    assert found["1"][1] == "measured 100%"
    assert judged(site, GPU) == {"1": ("unknown", "no source collects gpu.util")}


def test_sources_combine_and_the_one_that_saw_work_is_believed(site, influx, write):
    site.list(record(1, START, gres="gpu:1(IDX:0)"))
    write("CPUUtilization,host=n1,job=1,step=0,task=0", "value=1", 30)
    write("nvidia_smi,host=n1,index=0", "utilization_gpu=0")
    site.configure(metrics=[influx.source(), influx.source("slurm-profile")])
    assert judged(site, [GPU, CPU])["1"][0] == "low"
    write("cpu,host=n1,cpu=cpu-total", "usage_idle=10")
    assert judged(site, [GPU, CPU])["1"] == ("ok", "measured 90%")


def test_a_sites_own_metric_and_odd_names_stay_names(site, influx, write):
    site.list(record(1, START, nodes=["n1", "n2"]))
    for host in "n1", "n2":
        write(f"io\"x,node-name={host},user=o'x", "read=3")
    series = {
        "io.read": {"measurement": 'io"x', "field": "read", "unit": "MiB", "where": {"user": "o'x"}}
    }
    site.configure(
        metrics={
            "url": influx.url,
            "database": influx.name,
            "host_tag": "node-name",
            "series": series,
        }
    )
    assert judged(site, "mean(io.read) < 10MB over 1h") == {"1": ("low", "measured 6 MB")}


def test_a_blind_cluster_does_not_look_healthy(site, write):
    site.list(
        *(record(job, START, nodes=[f"n{job}"], gres="gpu:1(IDX:0)") for job in range(1, 301))
    )
    site.configure(
        rules={"idle": {"when": GPU}, "typo": {"when": GPU, "match": {"partition": "gpus"}}}
    )
    out = site.run("dry-run", "--at", END).out
    assert "0 judged (0 low, 0 ok), 0 young, 0 exempt, 300 unknown" in out
    assert "300 unknown: no gpu.util data" in out
    assert "typo: matches no job" in out
    assert "No mail is due" in out
    assert sorted(path.name for path in site.folder.iterdir()) == ["jobs.json", "rules.yaml"]


def test_a_failed_source_is_named_and_the_verdicts_still_print(site, influx):
    site.list(record(1, START, gres="gpu:1(IDX:0)"))
    site.configure(metrics=influx.source(database="telegarf"))
    site.rule(GPU)
    result = site.run("dry-run", "--json")
    assert result.status == 1
    assert result.json["verdicts"][0]["verdict"] == "unknown"
    assert f"{influx.url} telegarf: database not found" in result.err


def test_tls_is_verified_and_the_password_comes_from_a_file(site, tmp_path_factory):
    need("influxd")
    folder, authority = tmp_path_factory.mktemp("tls"), trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(
        folder / "server.pem"
    )
    options = (
        f"auth-enabled = true\nhttps-enabled = true\nhttps-certificate = '{folder}/server.pem'"
    )
    with InfluxServer(folder, options) as server:
        server.url = server.url.replace("http:", "https:")
        trusting = {"verify": str(folder / "ca.pem"), "auth": ("admin", "pässword".encode())}
        requests.post(
            f"{server.url}/query",
            {"q": "CREATE USER admin WITH PASSWORD 'pässword' WITH ALL PRIVILEGES"},
            verify=trusting["verify"],
        )
        influx = server.database(**trusting)
        influx.steady("nvidia_smi,host=n1,index=0", "utilization_gpu=0", START, END)
        site.list(record(1, START, gres="gpu:1(IDX:0)"))
        (site.folder / "secret").write_text("pässword\n")
        login = {"username": "admin", "password_file": "secret"}
        site.configure(metrics=influx.source(**login, ca_file=trusting["verify"]))
        assert judged(site, GPU)["1"][0] == "low"
        site.configure(metrics=influx.source(**login))
        assert "certificate verify failed" in site.run("dry-run").err
        site.configure(metrics=influx.source(ca_file=trusting["verify"]))
        assert "HTTP 401" in site.run("dry-run").err
