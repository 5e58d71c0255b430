"""Each suggested edit is applied to a job's options, and submitted to a real Slurm again."""

import shlex
import time
from statistics import fmean

import pytest
from msgspec.structs import replace

from alerter.core.memory.diagnosis import Need
from alerter.core.units import GIB, HOUR
from alerter.schedulers.registry import open_source
from alerter.schedulers.slurm.commands import SlurmCommands
from tests.support.servers import wait_for
from tests.support.slurm import IDLE

ONE_GPU, TWO_GPUS, ONE_CORE, ONE_NODE = Need(gpus=1), Need(gpus=2), Need(cores=1), Need(nodes=1)
ONE_GB = Need(mem=GIB)
# The nodes are cpu1 (16 CPUs), gpu1 (8 CPUs, 4 a100) and gpu2 (8 CPUs, 2 a100 and 2 v100).
STYLES = {
    "--gres=gpu:a100:4": ONE_GPU,
    "--gres=gpu:v100:2 --cpus-per-task=2 --mem=2G": ONE_GPU,
    "--gpus-per-node=a100:2": ONE_GPU,
    "--gpus=4 --cpus-per-gpu=2 --mem-per-gpu=1G": ONE_GPU,
    "--gres=gpu:4 --cpus-per-gpu=2 --mem-per-gpu=1G": Need(gpus=3),
    "--gpus-per-task=2 --ntasks=2 --cpus-per-task=2": TWO_GPUS,
    "--gpus-per-task=1 --ntasks=2 --nodes=1": ONE_GPU,
    "--gpus-per-socket=2 --sockets-per-node=1": ONE_GPU,
    "--gpus=2 --ntasks-per-gpu=2": ONE_GPU,
    "--exclusive --gres=gpu:1": ONE_GPU,
    "--nodes=2 --gpus-per-node=2": TWO_GPUS,
    "--nodes=2 --gpus=a100:4 --ntasks-per-node=2": Need(nodes=1, gpus=2),
    "--nodes=2 --gpus-per-node=2 --mem=1G": Need(nodes=1, gpus=2),
    "--nodes=2 --gpus-per-task=1 --ntasks-per-node=2": Need(nodes=1, gpus=1),
    "--nodes=2 --ntasks=5 --nodelist=cpu1,gpu1": ONE_NODE,
    "--nodes=2 --ntasks-per-node=2 --cpus-per-task=2 --mem-per-cpu=1G": ONE_NODE,
    "--cpus-per-task=4": ONE_CORE,
    "--cpus-per-task=6 --mem-per-cpu=4G": ONE_CORE,
    "--cpus-per-task=4 --threads-per-core=1 --mem=3G": Need(cores=2),
    "--nodes=1 --ntasks=4": ONE_CORE,
    "--nodes=1 --ntasks-per-node=2 --cpus-per-task=2": ONE_CORE,
    "--nodes=1 --ntasks=2 --cpus-per-task=3": Need(cores=2),
    "--mincpus=4": ONE_CORE,
    "--gpus=1 --cpus-per-gpu=8": Need(cores=4),
    "--exclusive --nodelist=cpu1": ONE_CORE,
    "--exclusive --nodelist=cpu1 --cpus-per-task=16 --mem=0": Need(cores=2),
    "--exclusive --gres=gpu:1 --mem=4G": Need(cores=4),
    "--mem=8G": ONE_GB,
    "--mem=0": ONE_GB,
    "--cpus-per-task=3 --mem-per-cpu=2G": ONE_GB,
    "--cpus-per-task=5": ONE_GB,
    "--gpus=2 --mem-per-gpu=4G": ONE_GB,
    "--nodes=2 --ntasks=3 --mem-per-cpu=4G": ONE_GB,
}


@pytest.fixture
def started(lab, site):
    """Returns a function that submits scripts with these options, and gives their jobs."""
    site.configure(jobs={"source": "slurm"})
    source = open_source(site.config.jobs)

    def start(styles):
        sbatch = f"sbatch --parsable -D {lab.env['LAB_JOBS']}"
        scripts = [
            "\n".join(["#!/bin/sh", *(f"#SBATCH {it}" for it in own), IDLE]) for own in styles
        ]
        lines = [f"echo {shlex.quote(script)} | {sbatch} 2>&1 | tail -1" for script in scripts]
        ids = lab.run("sh", "-c", "\n".join(lines), user="labalice").splitlines()
        assert [(own, it) for own, it in zip(styles, ids, strict=True) if not it.isdigit()] == []
        seen = {}

        def all_have_run():
            running = [job for job in source.listing(time.time()) if job.end is None]
            if new := {job.id: job for job in running if job.id not in seen}:
                seen.update(new)
                lab.run("scancel", *new)  # to make room for the next
            return seen.keys() >= set(ids)

        wait_for(all_have_run)
        return [seen[it] for it in ids]

    return start


def edited(options, remove, add):
    return [it for it in options if it.partition("=")[0] not in remove] + list(add)


def holds(job, need):
    """How many nodes the job has, and what it holds on each of those that the need keeps.

    It is a mean, as Slurm puts an odd task on whichever node has room.
    """
    kept = job.nodes[: need.nodes]
    return {
        "nodes": len(job.nodes),
        "gpus": fmean(len(node.gpus) for node in kept),
        "cores": fmean(node.cores for node in kept),
        "mem": fmean(node.mem for node in kept),
    }


def check(before, need, after, style):
    """What the need names has shrunk and still covers it. Nothing else has shrunk."""
    old, new = holds(before, need), holds(after, need)
    assert new["nodes"] == (need.nodes or old["nodes"]), style
    assert new["gpus"] == (need.gpus // new["nodes"] if need.gpus else old["gpus"]), style
    if need.cores:
        assert need.cores <= new["cores"] < old["cores"], style
    else:
        assert new["cores"] >= old["cores"], style
    if need.mem:
        assert need.mem <= min(node.mem for node in after.nodes), style
        assert after.mem < before.mem, style
    else:
        assert new["mem"] >= old["mem"], style
    for model in ("a100", "v100"):
        if model in style:
            assert {it.model for it in after.nodes[0].gpus} == {model}, style


def test_every_style_gets_an_edit_that_slurm_accepts(started):
    jobs = dict(zip(STYLES, started([style.split() for style in STYLES]), strict=True))
    again = []
    for style, need in STYLES.items():
        edit = SlurmCommands().edit(jobs[style], need)
        assert edit, style
        again.append((style, edited(style.split(), edit.remove, edit.add)))
        if edit.adding_is_enough:
            again.append((style, [*style.split(), *edit.add]))
    for (style, options), job in zip(again, started([it for _, it in again]), strict=True):
        check(jobs[style], STYLES[style], job, " ".join(options))


def test_what_dry_run_suggests_for_real_jobs_is_accepted(started, story):
    """The jobs are Slurm's. Their use is simulated, as the lab has no GPUs and no hours."""
    cases = {
        "--gres=gpu:a100:4": (ONE_GPU, {"gpu": ["95%", "0%", "0%", "0%"]}),
        "--nodes=2 --gpus-per-node=2": (
            Need(nodes=1, gpus=2),
            {"gpu": ["95%", "95%", "0%", "0%"], "cpu": ["1", "0"], "nodes": 2},
        ),
        "--cpus-per-task=16 --mem-per-cpu=1G": (ONE_CORE, {"cpu": "1", "mem": "12GB"}),
        "--mem-per-cpu=10G": (Need(mem=2 * GIB), {"cpu": "1", "mem": "1.5GB"}),
    }
    jobs = started([style.split() for style in cases])
    for job, (_, use) in zip(jobs, cases.values(), strict=True):
        number = story.start(**use)
        nodes = tuple(replace(it, name=f"{it.name}-{number}") for it in job.nodes)
        story.change(number, nodes=nodes, submitted=job.submitted, tasks=job.tasks)
    when = {
        "gpu": "max(gpu.util) < 1% over 1h on any gpu",
        "cpu": ["cpus >= 16", "mean(cpu.util) < 10% over 1h"],
        "mem": "max(mem.util) < 30% over 1h",
    }
    rules = {name: {"when": condition} for name, condition in when.items()}
    story.site.configure(jobs={"source": "demo"}, rules=rules)
    story.now += 25 * HOUR
    requests = [
        it["request"] for _, it in sorted(story.site.dry_run(story.now)["diagnoses"].items())
    ]
    again = [edited(style.split(), **it) for style, it in zip(cases, requests, strict=True)]
    for before, (style, (need, _)), after in zip(jobs, cases.items(), started(again), strict=True):
        check(before, need, after, style)
