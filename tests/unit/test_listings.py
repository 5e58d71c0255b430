"""Reading Slurm: every release's JSON, and what has tripped up other tools."""

import csv
import json
import math
import os
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from alerter.core.units import MIB
from alerter.schedulers.registry import open_source
from alerter.schedulers.slurm import stream
from alerter.schedulers.slurm.listing import ListedJob
from tests.support.listings import number, record
from tests.support.servers import ROOT, SHARED, needs_shared

DATA = ROOT / "tests" / "data"
OURS = sorted(DATA.glob("squeue-*.json"))
CAPTURED = sorted([*SHARED.glob("slurm-*/squeue.json"), *SHARED.glob("slurm-*/slurmrestd-*.json")])
SITES = sorted(SHARED.glob("sites/*/*.json"))


def read(site, path=None, **settings):
    site.configure(jobs={"source": "file", "path": str(path or "jobs.json"), **settings})
    return open_source(site.config.jobs).listing(0)


def layout(job):
    return [(node.name, node.cpus, [gpu.index for gpu in node.gpus]) for node in job.nodes]


@pytest.mark.parametrize(
    "path", OURS + CAPTURED, ids=lambda path: f"{path.parent.name}/{path.name}"
)
def test_the_labs_mix_of_jobs_reads_alike_in_every_release(site, path):
    jobs = read(site, path)
    named = {job.name: job for job in jobs}
    assert not {"exclusive", "pending-gpus"} & set(named)
    assert layout(named["busy"]) == [("cpu1", 2, [])]
    assert named["busy"].mem == 1024 * MIB
    assert layout(named["idle-gpu"]) == [("gpu1", 1, [0])]
    assert named["idle-gpu"].time_limit == 86400
    assert layout(named["uneven"]) == [("cpu1", 2, []), ("gpu1", 1, [])]
    assert [node.mem for node in named["uneven"].nodes] == [600 * MIB, 300 * MIB]
    assert layout(named["multi-gpu"]) == [("gpu1", 1, [1, 2]), ("gpu2", 1, [0, 1])]
    tasks = [job for job in jobs if job.name == "array-all-running"]
    array = tasks[0].array
    assert {(job.label, job.id == array) for job in tasks} == {
        (f"{array}_7", False),
        (f"{array}_8", True),
    }
    assert sum(job.name == "array" for job in jobs) == 2
    leader, other = (job for job in jobs if job.name == "het")
    assert leader.label == f"{leader.id}+0"
    assert leader.leader is True
    assert other.label == f"{leader.id}+1"
    assert other.leader is False
    assert layout(other) == [("gpu2", 2, [2])]
    assert [job.name for job in jobs if job.suspended] == ["suspended"]
    assert named["requeued"].start > named["suspended"].start
    assert named["salloc-no-shell"].interactive and not named["busy"].interactive
    odd = {"line1\nJobId=999 JobName=forged", "Größe 実験 🚀 <b>&amp;</b>", "latin1-\ufffd\ufffd"}
    assert odd | {"a b|c UserId=root(0) JobState=PENDING"} <= set(named)


@needs_shared
@pytest.mark.parametrize("path", SITES, ids=lambda path: path.name)
def test_other_sites_listings(site, path):
    with path.with_suffix(".expected.csv").open() as file:
        expected = [
            (r["job_id"], r["user"], r["node"], r["cpus"], r["gpu_indices"])
            for r in csv.DictReader(file)
        ]
    site.configure(jobs={"source": "file", "path": str(path)})
    found = [
        (job["id"], job["user"], node["name"], str(node["cpus"]), " ".join(map(str, node["gpus"])))
        for job in site.run("jobs", "--json").json["jobs"]
        for node in job["nodes"]
    ]
    assert sorted(found) == sorted(expected)


@needs_shared
def test_an_exclusive_job_holds_the_whole_node(site):
    (job,) = read(site, SHARED / "slurm-22.05" / "exclusive-squeue.json")
    assert layout(job) == [("gpu2", 8, [0, 1, 2, 3])]
    assert job.nodes[0].host_cpus == 8


@needs_shared
def test_time_spent_suspended_is_not_run_time(site):
    (job,) = read(site, SHARED / "sites" / "rivos" / "squeue-21.08.json")
    assert job.elapsed(1686200533 + 60) == 1381100 + 60


@needs_shared
def test_accounting_gives_totals_and_no_gpu_indices(site):
    named = {job.name: job for job in read(site, SHARED / "slurm-22.05" / "sacct.json")}
    assert layout(named["multi-gpu"]) == [("gpu1", 1, [None, None]), ("gpu2", 1, [None, None])]
    assert named["busy"].cpus == 2
    assert named["busy"].mem == 1024 * MIB
    assert named["busy"].time_limit == 1800
    assert named["salloc-no-shell"].interactive and not named["busy"].interactive


def test_gpus_are_counted_once_from_the_allocation_when_no_detail_tells(site):
    site.list(record(1, 100, tres_alloc_str="cpu=2,node=1,gres/gpu=3,gres/gpu:a100=3"))
    assert read(site)[0].gpus == 3


def test_gpu_indices_that_fit_no_node_are_not_guessed(site):
    site.list(record(1, 100, nodes=["a", "b"], gres_detail=["gpu:2(IDX:0-1)"]))
    assert [index for _, _, gpus in layout(read(site)[0]) for index in gpus] == [None, None]


@pytest.mark.parametrize(
    ("written", "limit"),
    [
        ({"set": False, "infinite": True, "number": 0}, math.inf),
        ("UNLIMITED", math.inf),
        (None, math.inf),
        ("Partition_Limit", math.nan),
        (number(None), math.nan),
        (365 * 1440, 31536000),
    ],
)
def test_time_limits(site, written, limit):
    site.list(record(1, 100, time_limit=written))
    assert read(site)[0].limit == pytest.approx(limit, nan_ok=True)


def test_cores_come_from_the_map_and_else_from_the_setting(site):
    site.list(record(1, 100, cpus=2, threads=2, host_cpus=8), record(2, 100, job_resources=None))
    mapped, bare = read(site, threads_per_core=4)
    assert [(job.cpus, job.cores) for job in (mapped, bare)] == [(2, 1), (8, 2)]


def test_jobs_that_have_not_really_started_are_left_out(site):
    site.list(
        record(1, 100, job_state=["RUNNING", "CONFIGURING"]),
        record(2, 100, start_time="None"),
        record(3, 100, job_state="RUNNING"),
    )
    assert [job.id for job in read(site)] == ["3"]


def test_a_malformed_job_is_skipped_with_one_warning(site):
    site.list(
        record(1, 100),
        record(2, 100, name=[]),
        record(3, 100, gres="gpu:1(IDX:9-1)"),
        record(4, 100),
    )
    result = site.run("jobs", "--json")
    assert [job["id"] for job in result.json["jobs"]] == ["1", "4"]
    assert result.status == 0
    assert len(result.err.splitlines()) == 1


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{"errors": [{"error": "Unspecified error"}], "jobs": []}', "Unspecified error"),
        ('{"jobs": [], "errors": [{"description": "timed out"}]}', "timed out"),
        (json.dumps({"jobs": [record(1, 100)]})[:-20], "not a whole"),
        ("", "not a whole"),
        ('{"meta": {}}', "not a whole"),
    ],
)
def test_a_failed_listing_is_not_an_empty_one(site, content, cause):
    (site.folder / "jobs.json").write_text(content)
    result = site.run("jobs")
    assert result.status == 1
    assert result.out == ""
    assert cause in result.err


@given(
    names=st.lists(st.text('{}[],":\\aé ') | st.just('},{"account":'), max_size=8),
    size=st.integers(1, 400),
    indent=st.sampled_from([None, 2]),
)
def test_a_listing_reads_the_same_wherever_it_is_cut(names, size, indent):
    decoy = {"decoy": [{"account": 1}, {"account": 2}]}
    jobs = [
        {"account": "a", "job_id": n, "job_state": "R", "name": name, **decoy}
        for n, name in enumerate(names)
    ]
    text = json.dumps(
        {"jobs": jobs, "warnings": [decoy]}, indent=indent, ensure_ascii=False
    ).encode()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(stream, "PIECE", size)
        pieces = (text[start : start + size] for start in range(0, len(text), size))
        assert [each.name for each in stream.records(pieces, ListedJob, pytest.fail)] == names


def test_odd_bytes_are_listed_in_any_locale(site):
    read(site, OURS[0])
    bare = os.environ | {"LANG": "C", "LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    command = [sys.executable, "-m", "alerter", "jobs", "-c", site.path]
    assert b"latin1-??" in subprocess.run(command, env=bare, capture_output=True, check=True).stdout


@pytest.mark.parametrize(
    "complaint",
    ["fatal: Unable to find plugin: serializer/json", "unrecognized option '--json'"],
)
def test_a_slurm_without_json_is_told_of_the_other_sources(site, monkeypatch, complaint):
    (site.folder / "squeue").write_text(f'#!/bin/sh\necho "squeue: {complaint}" >&2; exit 1\n')
    (site.folder / "squeue").chmod(0o755)
    monkeypatch.setenv("PATH", str(site.folder))
    site.configure(jobs={"source": "slurm"})
    result = site.run("jobs")
    assert result.status == 1
    assert "built without JSON" in result.err and "pyslurm, slurmrestd" in result.err


@pytest.fixture
def pyslurm(site, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(DATA))
    monkeypatch.setenv("PATH", str(site.folder))
    site.configure(jobs={"source": "pyslurm"})


def test_pyslurm(site, pyslurm):
    uneven, gpus, task, odd = open_source(site.config.jobs).listing(0)
    assert layout(uneven) == [("cpu1", 2, []), ("gpu1", 1, [])]
    assert uneven.unlimited is True
    assert layout(gpus) == [("gpu2", 1, [0, 1, 2])]
    assert gpus.time_limit == 1800
    assert task.label == "6_2"
    assert odd.name == "latin1-\ufffd\ufffd"


@pytest.mark.parametrize(
    ("fault", "cause"), [("overflow", "OverflowError"), ("crash", "status -9")]
)
def test_a_broken_pyslurm_is_a_failure_and_not_an_empty_cluster(
    site, pyslurm, monkeypatch, fault, cause
):
    monkeypatch.setenv("PYSLURM_FAULT", fault)
    result = site.run("jobs")
    assert result.status == 1
    assert cause in result.err
