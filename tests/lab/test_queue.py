"""The queues of a real Slurm and a real Grid Engine: one job of each kind that counts or not."""

import time

import pytest

from alerter.config.jobs import JobsSection
from alerter.core.queue import Demands
from alerter.schedulers.queues import open_queue
from alerter.schedulers.registry import open_source
from alerter.schedulers.slurm.queue import records
from alerter.schedulers.slurm.queue.sources import SqueueQueue
from tests.support.gridengine import gridengine_lab
from tests.support.servers import wait_for
from tests.support.slurm import IDLE

BOTH = ["gpu1", "gpu2"]


def read(section, source=None):
    running = [job for job in open_source(section).listing(time.time()) if job.end is None]
    return (source or open_queue(section)).queue(time.time(), running), running


def entries(queue):
    return {
        each.oldest: {
            "jobs": each.jobs,
            "gpus": f"{each.gpus} {each.gpu_model}".strip(),
            "nodes": queue.node_sets[each.nodes],
        }
        for each in queue.waiting
    }


def entry(gpus, nodes, jobs=1):
    return {"jobs": jobs, "gpus": gpus, "nodes": nodes}


class JsonQueue(SqueueQueue):
    """Takes the way that a site's wrapper forces."""

    def __init__(self, section, lab):
        super().__init__(section)
        self.lab = lab

    def _pending(self):
        return records.pending_jobs([self.lab.run("squeue", "--json").encode()])


def test_slurm_counts_what_waits_for_resources_on_the_nodes_that_it_could_use(lab, site, caplog):
    def submit(flags, *more):
        options = ["--parsable", "-D", lab.env["LAB_JOBS"], *flags.split(), *more, "--wrap", IDLE]
        return lab.run("sbatch", *options, user="labbob")

    def settled():
        reasons = lab.run("squeue", "-h", "-t", "PENDING", "-o", "%r").split("\n")
        return "None" not in reasons

    for node, features in ("gpu1", "ib,big"), ("gpu2", "ib,old"):
        settings = f"availablefeatures={features}", f"activefeatures={features}"
        lab.run("scontrol", "update", f"node={node}", *settings)
    course = "reservationname=course nodes=cpu1 users=labalice,labbob starttime=now duration=60"
    lab.run("scontrol", "create", "reservation", *course.split())
    idle = lab.submit("labalice", IDLE, "-w", "gpu1", "--gres=gpu:4")
    lab.submit("labalice", IDLE, "-w", "gpu2", "--gres=gpu:a100:2")
    lab.submit("labalice", IDLE, "--reservation=course", "-c16")
    array = submit("-p gpu --gres=gpu:v100 --array=1-9%5")
    wait_for(lambda: {f"{array}_1", f"{array}_2"} <= lab.running())
    lab.run("scontrol", "update", f"job={array}_7", "comment=split")  # squeue now drops the %5
    partly_held = submit("-p gpu --gres=gpu:v100:2 --array=1-7:2")
    lab.run("scontrol", "hold", f"{partly_held}_3")
    expected = {
        array: entry("1 v100", ["gpu2"], jobs=3),
        partly_held: entry("2 v100", ["gpu2"], jobs=3),
        submit("-p gpu --gres=gpu:a100:2 -N2"): entry("4 a100", BOTH),
        submit("-p cpu,gpu --gpus=3"): entry("3", BOTH),
        submit("-p gpu --gpus-per-task=a100:1 -n5"): entry("5 a100", BOTH),
        submit("-p gpu --gpus-per-node=a100:3"): entry("3 a100", ["gpu1"]),
        submit("-p gpu --gres=gpu -x gpu1"): entry("1", ["gpu2"]),
        submit("-p gpu --gres=gpu:2 -w gpu1"): entry("2", ["gpu1"]),
        submit("-p gpu --gres=gpu:4 -C big|ib&old"): entry("4", ["gpu2"]),
        submit("-p gpu --gres=gpu:3 -N2 -C [big*1&old*1]"): entry("6", BOTH),
        submit("--reservation=course"): entry("0", ["cpu1"]),
        (het := submit("-p gpu --gres=gpu:1 -w gpu1 : -p gpu")): entry("1", ["gpu1"]),
        str(int(het) + 1): entry("0", ["gpu2"]),  # Slurm keeps it off the first part's node
    }
    for flags in "--hold", f"--dependency=afterok:{idle}", "--begin=now+1hour":
        submit(f"--gres=gpu:1 {flags}")
    submit("-w cpu1")  # which is reserved
    submit("--hold --gres=gpu:1 : -n1")
    submit("--hold -C", "ib*1\n999 PD Resources ben gpu")  # a line break that forges no job
    wait_for(settled)

    queue, running = read(JobsSection())
    assert entries(queue) == expected
    assert "queue" not in caplog.text
    demand = Demands(queue).on(next(job for job in running if job.id == idle))
    assert demand.waiting_jobs == 7
    assert demand.waiting_gpus == 24
    assert entries(read(JobsSection(), JsonQueue(JobsSection(), lab))[0]) == expected

    lab.run("scontrol", "update", "node=gpu1", "state=drain", "reason=repair")
    lab.run("scontrol", "update", "partition=gpu", "state=down")
    lab.run("scancel", array)
    wait_for(lambda: f"{array}_1" not in lab.running())
    wait_for(lambda: read(JobsSection())[0].free_gpus == {"gpu2": ["v100", "v100"]})
    last = submit("-p cpu --gres=gpu:4")
    wait_for(settled)
    queue = read(JobsSection())[0]
    assert entries(queue)[last] == entry("4", ["gpu2"])
    assert sorted(queue.node_sets) == [["cpu1"], ["gpu2"]]

    if "LAB_REST_URL" not in lab.env:
        pytest.skip("the rest needs slurmrestd")
    (site.folder / "token").write_text(lab.run("scontrol", "token"))
    url = lab.env["LAB_REST_URL"]
    site.configure(jobs={"source": "slurmrestd", "url": url, "token_file": "token"})
    remote = read(site.config.jobs)[0]
    assert entries(remote)[last] == entry("4", ["gpu2"])
    assert sorted(remote.node_sets) == [["cpu1"], ["gpu2"]]
    assert remote.free_gpus == queue.free_gpus
    assert "queue" not in caplog.text


def test_grid_engine_counts_what_waits_for_resources_on_the_hosts_that_it_could_use(monkeypatch):
    with gridengine_lab() as grid:
        monkeypatch.setenv("PATH", grid.path)
        section = JobsSection(source="gridengine")

        def submit(flags):
            options = ["-terse", "-b", "y", "-o", "/dev/null", "-j", "y", "-N", "w", *flags.split()]
            return grid.run("qsub", *options, IDLE, user="labbob").decode().strip().split(".")[0]

        def add(option, text):
            (grid.folder / "new").write_text(text)
            grid.run("qconf", option, grid.folder / "new")

        add("-Ahgrp", "group_name @gpus\nhostlist node01\n")
        add("-Arqs", "{\nname one\nenabled TRUE\nlimit users labbob queues tiny.q to slots=0\n}\n")
        idle = grid.submit("labalice", IDLE, "-l", "gpu=3", "-q", "all.q")
        array = submit("-l gpu=1 -q all.q -t 1-9:2 -tc 3")
        wait_for(lambda: grid.states().get(f"{array}.1") == "r")
        broken = submit("-wd /nowhere -q all.q")
        expected = {
            array: entry("1", ["node01"], jobs=2),
            submit("-l gpu=2,h=node0*&!node02 -pe smp 2-4 -q all.q"): entry("4", ["node01"]),
            submit("-l gpu=3,h_rt=600,arch=lx* -q all.q@@gpus"): entry("3", ["node01"]),
        }
        for flags in "-h", f"-hold_jid {idle}", "-a 203701010000", "-l arch=vax", "-l h=!node01":
            submit(f"-l gpu=2 -q all.q {flags}")
        limited = submit("-q tiny.q")
        wait_for(lambda: grid.states()[broken] == "Eqw")
        wait_for(lambda: b"exceeds limit" in grid.run("qstat", "-j", limited))

        queue, running = read(section)
        assert entries(queue) == expected
        assert Demands(queue).on(next(job for job in running if job.id == idle)).waiting_gpus == 9

        grid.run("qdel", array)
        wait_for(lambda: read(section)[0].free_gpus == {"node01": [""]})
        grid.run("qmod", "-d", "all.q")
        assert read(section)[0].waiting == []
        grid.clear()
