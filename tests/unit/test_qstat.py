"""Saved listings of Grid Engine."""

import csv
from datetime import datetime

import pytest

from alerter.core.errors import Failure
from alerter.core.job import Job, Node
from alerter.core.memory.diagnosis import Need
from alerter.metrics.stores.registry import open_store
from alerter.schedulers.gridengine.commands import GridEngineCommands
from alerter.schedulers.registry import open_source
from tests.support.servers import SHARED, needs_shared

NOW = 1_900_000_000
OURS = SHARED / "gridengine"


def read(site, path="jobs.xml", **settings):
    site.configure(jobs={"source": "file", "path": str(path), **settings})
    return {job.id: job for job in open_source(site.config.jobs).listing(NOW)}


def listing(*queues):
    """Each queue is its name, its state, and rows of a job's number, state, slots and the rest."""
    return "<?xml version='1.0'?>\n<job_info><queue_info>\n{}</queue_info></job_info>\n".format(
        "".join(
            f"<Queue-List><name>{name}</name><state>{state}</state>\n"
            + "".join(
                f"<job_list><JB_job_number>{number}</JB_job_number><JB_owner>ada</JB_owner>"
                f"<JB_name>größe</JB_name><state>{letters}</state><slots>{slots}</slots>"
                f"<JAT_start_time>2026-12-25T10:53:15.250</JAT_start_time>{rest}</job_list>\n"
                for number, letters, slots, rest in rows
            )
            + "</Queue-List>\n"
            for name, state, rows in queues
        )
    )


GPU = '<hard_request name="gpu">1</hard_request>'
USED = "<cpu_usage>70.00000</cpu_usage>"
TWO_HOSTS = listing(
    ("all.q@a.example.edu", "", [(1, "r", 4, GPU + USED), (2, "Rr", 1, USED), (3, "S", 1, USED)]),
    ("all.q@b.example.edu", "", [(1, "r", 2, GPU), (4, "dr", 1, USED), (5, "t", 1, "")]),
    ("all.q@c.example.edu", "au", [(6, "r", 1, USED)]),
)


@pytest.mark.parametrize("path", sorted(SHARED.glob("sites/*/qstat*.xml")), ids=lambda p: p.name)
def test_other_sites_listings(site, path):
    with path.with_suffix(".expected.csv").open() as file:
        expected = [
            (r["job_id"], r["user"], r["node"], int(r["cpus"])) for r in csv.DictReader(file)
        ]
    jobs = [job for job in read(site, path).values() if not job.suspended]
    found = [(job.id, job.user, node.name, node.cpus) for job in jobs for node in job.nodes]
    assert sorted(found) == sorted(expected)
    assert all(1e9 < job.start <= NOW for job in jobs)


@needs_shared
@pytest.mark.parametrize(
    ("name", "gpus", "limit", "dated", "third"),
    [
        ("qstat.xml", 0, None, True, True),
        ("qstat-ext-r.xml", 2, 600, False, True),
        ("qstat-r-gt.xml", 2, 600, True, True),
        ("qstat-j.xml", 2, 600, True, False),
    ],
)
def test_every_form_of_the_labs_listing(site, name, gpus, limit, dated, third):
    jobs = read(site, OURS / name)
    found = {name: (job.cpus, job.array, job.suspended) for name, job in jobs.items()}
    running = {"1": (2, "", False), "2.1": (1, "2", False), "2.2": (1, "2", False)}
    assert found == running | ({"3": (1, "", True)} if third else {})
    first = jobs["1"]
    host = "?" if name == "qstat-j.xml" else "node01"  # that form does not say
    assert first.nodes[0].name == host
    assert first.gpus == gpus
    assert first.time_limit == limit
    # A list's times are on the clock of the host that reads it.
    starts = 1798195995, datetime.fromisoformat("2026-12-25T10:53:15").timestamp()
    assert first.start in (starts if dated else [int((OURS / name).stat().st_mtime)])


@needs_shared
@pytest.mark.parametrize("name", ["qstat-empty.xml", "qstat-j-unknown.xml"])
def test_no_jobs(site, name):
    assert read(site, OURS / name) == {}


@pytest.mark.parametrize(
    "saved", [str.encode, lambda text: text.replace("\n", "\r\n").encode("utf-8-sig")]
)
def test_a_parallel_job_has_its_slots_and_gpus_on_each_host(site, saved):
    (site.folder / "jobs.xml").write_bytes(saved(TWO_HOSTS))
    jobs = read(site, threads_per_core=2)
    held = [(node.name, node.cpus, node.cores, len(node.gpus)) for node in jobs["1"].nodes]
    assert held == [("a.example.edu", 4, 2, 4), ("b.example.edu", 2, 1, 2)]
    suspended = {name: job.suspended for name, job in jobs.items()}
    assert suspended == {"1": False, "2": False, "3": True, "6": False}
    assert jobs["1"].name == "größe"
    assert read(site, gpu_resource="cuda")["1"].gpus == 0


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (TWO_HOSTS[:-30], "cut short"),
        ("<html><body>Sign in</body></html>", "no list of jobs"),
        ('<!DOCTYPE a [<!ENTITY b "c">]><job_info/>', "DOCTYPE"),
        (TWO_HOSTS.replace(">4</slots", ">many</slots"), "'many'"),
    ],
)
def test_a_damaged_listing_is_a_failure(site, text, said):
    (site.folder / "jobs.xml").write_text(text)
    with pytest.raises(Failure, match=rf"jobs\.xml: .*{said}"):
        read(site)


def test_only_a_running_job_on_one_live_host_has_a_cpu_count(site, monkeypatch):
    monkeypatch.setattr(
        "alerter.schedulers.gridengine.source.output", lambda *_, **__: [TWO_HOSTS.encode()]
    )
    site.configure(metrics={"source": "gridengine"})
    counts = open_store(site.config.metrics[0]).poll()
    assert counts == {("a.example.edu", "2"): {"cpu_usage": 70}}


def test_the_mail_speaks_of_slots():
    job = Job("7", "7", "ada", 1, (Node("a", 8, 8),), scheduler="gridengine")
    assert GridEngineCommands().edit(job, Need(gpus=1, cores=2)).words == "ask for 2 slots, 1 GPU"
