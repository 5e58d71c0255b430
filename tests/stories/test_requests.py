"""A suggested request must not kill the next job. These are the requests of `dry-run --json`."""

from functools import partial
from importlib import resources

import pytest

from alerter.core.job import Node
from alerter.core.units import GIB, HOUR
from tests.support.accounting import epoch, load, sacct
from tests.support.listings import record
from tests.support.story import MONDAY

IDLE_GPU = "max(gpu.util) < 1% over 1h on any gpu"
LITTLE_CPU = "mean(cpu.util) < 30% over 1h"
LITTLE_MEMORY = "max(mem.util) < 30% over 1h"
MEM = "memory_per_node=65536 cpus_per_task=8"
FOUR_GB = {"remove": ["--mem"], "add": ["--mem=4G"]}


def start(story, submitted=MEM, **job):
    """A job of 8 cores and 64 GB, that uses all its cores and 2.5 GB."""
    usual = {"cpu": "8", "mem": "2.5GB", "name": "run", "tasks": 1, "time_limit": 24 * HOUR}
    return story.start(**usual | job, submitted=submitted)


def task(story, number, **job):
    return start(story, array="70", label=f"70_{number}", **job)


def dry_run(story, when=LITTLE_MEMORY, hours=13):
    story.site.rule(when)
    story.now = MONDAY + hours * HOUR
    return story.site.dry_run(story.now)


def request(story, when=LITTLE_MEMORY):
    return dry_run(story, when)["diagnoses"]["1"]["request"]


def imported(story, job, peak, state="COMPLETED", held="64G", **columns):
    times = {"start": -9, "end": -1, "State": state, "AllocTRES": f"cpu=8,mem={held},node=1"}
    step = sacct(f"{job}.batch", MaxRSS=peak, NTasks=1, User="", JobName="batch", **times)
    assert load(story.site, sacct(job, **times, **columns), step, header=True).status == 0


def test_gres_keeps_its_model(story):
    start(story, f"{MEM} tres_per_node=gpu:a100:4", gpu=["95%", "0%", "0%", "0%"])
    found = dry_run(story, IDLE_GPU)
    assert found["diagnoses"]["1"]["request"] == {
        "remove": ["--gres", "--gpus-per-node"],
        "add": ["--gres=gpu:a100:1"],
    }
    assert "by --gres=gpu:a100:1" in " ".join(found["mails"][0]["text"].split())


TWO_NODES = {"submitted": f"{MEM} tres_per_node=gpu:2", "nodes": 2, "tasks": 2, "cpu": None}


def test_one_working_node_of_two_needs_one_node(story):
    start(story, gpu=["95%", "95%", "0%", "0%"], **TWO_NODES)
    assert request(story, IDLE_GPU)["add"] == ["--nodes=1", "--ntasks=1"]


@pytest.mark.parametrize(("third", "fits"), [("0%", True), ("95%", False)])
def test_one_node_must_fit_the_other_tasks_too(story, third, fits):
    task(story, 1, gpu=["95%", "95%", "0%", "0%"], **TWO_NODES)
    task(story, 2, gpu=["95%", "0%", third, "0%"], **TWO_NODES)
    assert bool(request(story, IDLE_GPU)) is fits


def test_memory_per_cpu_stays_memory_per_cpu(story):
    start(story, "memory_per_cpu=8192 cpus_per_task=8")
    assert request(story) == {"remove": ["--mem-per-cpu"], "add": ["--mem-per-cpu=512M"]}


def test_fewer_cores_leave_the_job_its_memory(story):
    start(story, "memory_per_cpu=4096 cpus_per_task=16", cores=16, cpu="1", mem="50GB")
    found = request(story, LITTLE_CPU)
    assert found["add"] == ["--cpus-per-task=1", "--mem=64G"]
    assert "--mem-per-cpu" in found["remove"]


def test_a_job_that_asked_for_one_cpu_hears_of_exclusive(story):
    start(story, "memory_per_node=65536 cpus_per_task=1 exclusive=1", cpu="1")
    found = dry_run(story, LITTLE_CPU)
    assert found["diagnoses"]["1"]["request"] == {"remove": ["--exclusive"], "add": []}
    assert "remove --exclusive" in " ".join(found["mails"][0]["text"].split())


@pytest.mark.parametrize(
    ("other", "added"),
    [
        ({"mem": "2GB"}, ["--mem=4G"]),
        ({"mem": "20GB"}, ["--mem=26G"]),
        ({"mem": "50GB"}, None),
        ({"mem": None}, None),
        ({"mem": "2GB", "start": MONDAY + 12 * HOUR}, None),
    ],
)
def test_memory_covers_every_running_task(story, other, added):
    task(story, 1)
    task(story, 2, **other)
    assert (request(story) or {}).get("add") == added


@pytest.mark.parametrize(("peak", "added"), [("20GB", ["--mem=26G"]), ("50GB", None)])
def test_memory_covers_a_task_that_the_daemon_saw_end(story, peak, added):
    story.site.rule(LITTLE_MEMORY)
    task(story, 1)
    task(story, 2, mem=peak, end=MONDAY + 600)
    story.run("30m")
    story.restart()
    assert (request(story) or {}).get("add") == added


@pytest.mark.parametrize(("peak", "added"), [("20G", ["--mem=26G"]), ("50G", None)])
def test_memory_covers_an_imported_task(story, peak, added):
    imported(story, "70_2", peak, held="60G")
    task(story, 1)
    assert (request(story) or {}).get("add") == added


@pytest.mark.parametrize(("held", "expected"), [("64G", None), ("60G", FOUR_GB)])
def test_memory_covers_an_earlier_job_of_the_same_name_and_size(story, held, expected):
    imported(story, 50, "50G", held=held)
    start(story)
    assert request(story) == expected


@pytest.mark.parametrize(("mem", "hours"), [("4GB for 20h, 60GB", 3), ("4GB for 12h, 6GB", 13)])
def test_it_is_too_early_for_memory_that_may_grow(story, mem, hours):
    start(story, mem=mem)
    found = dry_run(story, hours=hours)
    assert found["diagnoses"]["1"]["request"] is None
    assert "so far" in " ".join(found["mails"][0]["text"].split())


@pytest.mark.parametrize(
    ("columns", "expected"),
    [({}, None), ({"JobName": "other"}, FOUR_GB), ({"User": "bo"}, FOUR_GB)],
)
def test_an_imported_like_job_that_ran_out_of_memory_forbids_less(story, columns, expected):
    imported(story, 50, "1G", "OUT_OF_MEMORY", "8G", **columns)
    start(story)
    assert request(story) == expected


@pytest.mark.parametrize(("state", "expected"), [("OUT_OF_MEMORY", None), ("COMPLETED", FOUR_GB)])
def test_a_listed_like_job_that_ran_out_of_memory_forbids_less(story, state, expected):
    story.change(start(story), nodes=(Node("n1", 8, 8, 64 * GIB),))
    story.site.configure(jobs={"source": "file", "path": "jobs.json"})
    asked = {"name": "run", "memory_per_node": 65536, "time_limit": 1440}
    ended = record(2, epoch(12), nodes=["n2"], end=epoch(12.99), job_state=[state], **asked)
    story.site.list(record(1, MONDAY, mem=65536, **asked), ended)
    assert request(story) == expected


def test_a_like_job_that_the_daemon_saw_killed_forbids_less(story, monkeypatch):
    story.site.rule(LITTLE_MEMORY)
    start(story)
    other = start(story)
    story.run("10m")
    story.change(other, end=story.now, out_of_memory=True)
    with monkeypatch.context() as patch:
        patch.setattr(story, "listing", lambda now: [it.job for it in story.jobs.values()])
        story.run("20m")
    story.restart()
    assert request(story) is None


@pytest.mark.parametrize("preset", ["ceems", "clustercockpit"])
def test_a_collector_that_misses_shared_memory_gives_no_smaller_request(story, preset):
    simulated = story.site.settings["metrics"]
    database = {"database": "metrics"} if preset == "clustercockpit" else {}
    story.site.rule(LITTLE_MEMORY)
    story.site.configure(metrics={"preset": preset, "url": "http://127.0.0.1:1", **database})
    (way,) = story.site.config.metrics[0].series["mem.used"]
    series = {"measurement": "mem.used", "field": "value", "unit": "bytes", "job_tag": "job"}
    series["misses_shared_memory"] = way.misses_shared_memory
    story.site.configure(metrics=simulated | {"series": {"mem.used": series}})
    start(story)
    found = dry_run(story)
    assert found["diagnoses"]["1"]["request"] is None
    assert "/dev/shm" in found["mails"][0]["text"]


def test_the_demo_shows_many_causes_and_real_edits(site, monkeypatch):
    for name in "rules.yaml", "sponsors.txt":
        (site.folder / name).write_text(resources.files("alerter.demo").joinpath(name).read_text())
    found = []
    for hour in (5, 8.5):
        monkeypatch.setattr("time.time", partial(epoch, hour))
        found += site.dry_run()["diagnoses"].values()
    assert len({it["cause"] for it in found} - {None}) >= 8
    added = {" ".join(it["request"]["add"]) for it in found if it["request"]}
    assert added >= {"--gres=gpu:h100:1", "--cpus-per-task=1", "--nodes=1 --ntasks=1"}
