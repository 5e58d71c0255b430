"""Which of Slurm's pending jobs count, and what is said where a reply is missing or broken."""

import json
import os
import time

import pytest

from alerter.config.jobs import JobsSection
from alerter.core.errors import Failure
from alerter.core.job import Gpu, Job, Node
from alerter.core.queue import Demands
from alerter.schedulers.queues import open_queue
from alerter.schedulers.slurm.queue import records
from alerter.schedulers.slurm.queue.count import queue_of
from alerter.schedulers.slurm.queue.nodes import Cluster, Reservation, stated_node
from tests.support.listings import number

NOW = int(time.time())
IDLE = Job("1", "1", "ada", 1, (Node("g1", 8, 8, gpus=(Gpu(0, "a100"),)),), partition="gpu")
NODES = {
    "g1": (["gpu", "all"], "mixed", "ib,big", "gpu:a100:4(S:0-1)", "gpu:a100:4(IDX:0-3)"),
    "g2": (["gpu", "all"], "mixed", "ib,old", "gpu:v100:2", "gpu:v100:1(IDX:0)"),
    "g3": (["gpu", "all"], "idle+drain", "ib,big", "gpu:a100:4", "gpu:a100:0(IDX:N/A)"),
    "c1": (["cpu", "all"], "idle+cloud+powered_down", "old", "", ""),
}
BUSY_OR_DOWN = "Nodes required for job are DOWN, DRAINED or reserved for jobs in higher priority"


def pending(job_id=10, **fields):
    return {
        "job_id": job_id,
        "job_state": ["PENDING"],
        "state_reason": "Resources",
        "user_name": "ben",
        "partition": "gpu",
        "eligible_time": number(NOW - 600),
        "time_limit": number(60),
        **fields,
    }


def listing(*jobs):
    return json.dumps({"jobs": jobs, "meta": {"slurm": {"cluster": "orion"}}, "errors": []})


def queue(*jobs, reservations=(), running=(IDLE,)):
    nodes = [node for name, fields in NODES.items() if (node := stated_node(name, *fields))]
    cluster = Cluster(nodes, reservations, running, NOW)
    return queue_of(records.pending_jobs([listing(*jobs).encode()]), lambda: cluster, running, NOW)


def count(found):
    return sum(each.jobs for each in found.waiting)


def nodes(found):
    return " ".join(found.node_sets[0]) if found.waiting else ""


@pytest.mark.parametrize(
    ("fields", "counted"),
    [
        ({"state_reason": "Priority"}, 1),
        ({"job_state": "PENDING", "eligible_time": NOW, "time_limit": None}, 1),
        ({"state_reason": "None"}, 1),
        ({"state_reason": "None", "eligible_time": NOW - 20}, 0),
        ({"state_description": BUSY_OR_DOWN}, 1),
        ({"state_description": BUSY_OR_DOWN, "required_nodes": "g3"}, 0),
        ({"state_reason": "ReqNodeNotAvail"}, 1),
        ({"state_reason": "ReqNodeNotAvail", "required_nodes": "g[1,3]", "node_count": 2}, 0),
        (
            {
                "state_reason": "ReqNodeNotAvail",
                "state_description": "ReqNodeNotAvail, Reserved for maintenance",
            },
            0,
        ),
        ({"state_reason": "JobHeldUser"}, 0),
        ({"state_reason": "Dependency"}, 0),
        ({"state_reason": "QOSMaxGRESPerUser"}, 0),
        ({"state_reason": "AssocGrpGRES"}, 0),
        ({"state_reason": "JobArrayTaskLimit"}, 0),
        ({"state_reason": "Licenses"}, 0),
        ({"state_reason": "SomethingNew"}, 0),
        ({"eligible_time": NOW + 3600}, 0),
        ({"job_state": ["PENDING", "REVOKED"]}, 0),
        ({"cluster": "vega"}, 0),
        ({"cluster": "orion", "federation_siblings_active": "vega"}, 0),
        ({"cluster": "orion", "federation_siblings_active": "vega,orion"}, 1),
    ],
)
def test_only_a_wait_for_resources_or_priority_counts(fields, counted):
    assert count(queue(pending(**fields))) == counted


@pytest.mark.parametrize(
    ("fields", "found"),
    [
        ({}, "g1 g2"),
        ({"partition": "cpu,gpu"}, "c1 g1 g2"),
        ({"partition": "cpu,gpu", "node_count": 2}, "g1 g2"),
        ({"node_count": 3}, ""),
        ({"excluded_nodes": "g[1,3]"}, "g2"),
        ({"required_nodes": "g1"}, "g1"),
        ({"required_nodes": "g1", "node_count": 2}, "g1 g2"),
        ({"required_nodes": "g[1-3]"}, "g1 g2"),
        ({"required_nodes": "g[1"}, ""),
        ({"partition": "all", "tres_per_job": "gres/gpu:1"}, "g1 g2"),
        ({"tres_per_job": "gres/gpu:7"}, ""),
        ({"tres_per_node": "gres/gpu:3"}, "g1"),
        ({"tres_per_task": "gres/gpu:V100=1"}, "g2"),
        ({"partition": "all", "features": "ib&old"}, "g2"),
        ({"partition": "all", "features": "big|old"}, "c1 g1 g2"),
        ({"partition": "all", "features": "big|ib&old"}, "g2"),
        ({"partition": "all", "features": "big|(ib&old)"}, "g1 g2"),
        ({"partition": "all", "features": "[big|old]&ib"}, "g1 g2"),
        ({"partition": "all", "features": "big*1"}, "g1"),
        ({"partition": "all", "features": "big*1", "node_count": 2}, "c1 g1 g2"),
        ({"partition": "all", "features": "[big*1&(ib&old)*1]", "node_count": 2}, "g1 g2"),
        ({"partition": "all", "features": "big*2", "node_count": 2}, ""),
        *(({"features": text}, "") for text in ("ib&", "(ib", "ib)", "ib*", "ib*1 x", "(" * 5000)),
    ],
    ids=lambda value: str(value)[:60],
)
def test_the_nodes_that_a_job_could_run_on(fields, found):
    assert nodes(queue(pending(**fields))) == found


@pytest.mark.parametrize(
    ("begins", "fields", "found"),
    [
        (-60, {}, "g2"),
        (-60, {"resv_name": "course"}, "g1"),
        (-60, {"resv_name": "unknown"}, ""),
        (1800, {}, "g2"),
        (1800, {"time_limit": 20}, "g1 g2"),
        (1800, {"resv_name": "course"}, ""),
        (-9000, {}, "g1 g2"),
    ],
)
def test_a_reservation_keeps_others_out_and_its_own_jobs_in(begins, fields, found):
    course = Reservation("course", frozenset(["g1"]), NOW + begins, NOW + begins + 7200)
    assert nodes(queue(pending(**fields), reservations=[course])) == found


@pytest.mark.parametrize(
    ("fields", "gpus"),
    [
        ({"tres_per_node": "gres:gpu"}, "1 "),
        ({"tres_per_node": "gpu:2", "node_count": 2}, "4 "),
        ({"tres_per_node": "gres/gpu:a100,gres/scratch:10"}, "1 a100"),
        ({"tres_per_job": "gres/gpu:a100=3"}, "3 a100"),
        ({"tres_per_job": "gres/gpu:4", "tres_per_node": "gres/gpu:2", "node_count": 2}, "4 "),
        ({"tres_per_task": "cpu=4,gres/gpu=1", "tasks": number(3)}, "3 "),
        ({"tres_per_socket": "gres:gpu:1", "sockets_per_node": 2}, "2 "),
        ({"tres_req_str": "cpu=8,gres/gpu=4,gres/gpu:a100=4,gres/gpumem=9"}, "4 a100"),
        ({"tres_per_node": "gres/shard:2"}, "0 "),
        ({"tres_per_node": "gres/gpu:0"}, "0 "),
    ],
)
def test_gpus_in_every_style(fields, gpus):
    (found,) = queue(pending(**fields)).waiting
    assert f"{found.gpus} {found.gpu_model}" == gpus


@pytest.mark.parametrize(
    ("tasks", "counted"),
    [("2-9", 8), ("2-9%4", 3), ("2-9%1", 0), ("3-9:2,20", 5), ("2,4,6,1...%9", 3)],
)
def test_an_array_counts_as_far_as_it_could_start(tasks, counted):
    started = Job("11", "10_1", "ben", 1, (Node("g2", 1, 1),), array="10")
    array = pending(array_job_id=10, array_task_string=tasks)
    assert count(queue(array, running=[started])) == counted


@pytest.mark.parametrize(
    ("second", "counted"),
    [
        ({"state_reason": "None", "eligible_time": NOW}, 2),
        ({"state_reason": "QOSGrpCpuLimit"}, 0),
        ({"required_nodes": "g3"}, 0),
    ],
)
def test_a_heterogeneous_job_counts_whole_or_not_at_all(second, counted):
    assert count(queue(pending(het_job_id=10), pending(11, het_job_id=10, **second))) == counted


def test_free_gpus_are_those_on_nodes_that_take_jobs_and_lessen_the_demand():
    older = pending(12, tres_per_node="gres/gpu:2", eligible_time=NOW - 900)
    found = queue(pending(tres_per_node="gres/gpu:2"), older)
    assert found.free_gpus == {"g2": ["v100"]}
    assert [each.oldest for each in found.waiting] == ["12"]
    assert Demands(found).on(IDLE).waiting_gpus == 3


def test_a_job_without_gpus_keeps_none_from_anybody():
    plain = Job("2", "2", "ada", 1, (Node("g1", 8, 8),))
    demand = Demands(queue(pending(tres_per_node="gres/gpu:4"))).on(plain)
    assert demand.waiting_jobs == 1
    assert demand.waiting_gpus == 0


def saved(tmp_path, text, running=(IDLE,)):
    (tmp_path / "jobs.json").write_text(text)
    section = JobsSection.model_construct(source="file", path=tmp_path / "jobs.json")
    return open_queue(section).queue(NOW, running)


@pytest.mark.parametrize(
    ("fields", "found"),
    [
        ({"node_count": 4, "tres_per_node": "gres/gpu:8"}, "g1"),
        ({"partition": "cpu"}, ""),
        ({"excluded_nodes": "g1"}, ""),
        ({"required_nodes": "g7"}, ""),
        ({"features": "ib"}, ""),
        ({"resv_name": "course"}, ""),
        ({"state_reason": "ReqNodeNotAvail"}, ""),
    ],
)
def test_a_saved_listing_counts_only_what_the_running_jobs_prove(tmp_path, fields, found):
    assert nodes(saved(tmp_path, listing(pending(**fields)))) == found


def test_a_gpu_below_a_held_one_is_free_in_a_saved_listing(tmp_path):
    third = Job("1", "1", "ada", 1, (Node("g1", 8, 8, gpus=(Gpu(2, "a100"),)),), partition="gpu")
    assert saved(tmp_path, listing(pending()), [third]).free_gpus == {"g1": ["a100", "a100"]}


@pytest.mark.parametrize(
    "text",
    [
        "",
        listing(pending())[:-40],
        '{"jobs": [], "errors": [{"error": "Unable to contact slurm controller"}]}',
        listing(pending(state_reason=None)),
        listing(pending(), pending(11, partition=7)),
    ],
)
def test_a_broken_listing_is_no_empty_queue(tmp_path, text):
    with pytest.raises(Failure):
        saved(tmp_path, text)


@pytest.fixture
def programs(tmp_path, monkeypatch):
    """Writes stand-ins for Slurm's programs. `$JOBS` is a JSON listing of one pending job."""
    (tmp_path / "jobs.json").write_text(listing(pending()))
    monkeypatch.setenv("JOBS", str(tmp_path / "jobs.json"))
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")

    def write(**scripts):
        for name, script in ({"sinfo": "exit 127", "scontrol": "exit 127"} | scripts).items():
            (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
            (tmp_path / name).chmod(0o755)
        return open_queue(JobsSection())

    return write


@pytest.mark.parametrize("otherwise", ["exit 2", "true", "cat $JOBS", "echo JOBID PARTITION"])
def test_a_wrapper_that_knows_only_json_is_read_as_json(programs, otherwise):
    source = programs(squeue=f'case "$*" in *--json*) cat $JOBS;; *) {otherwise};; esac')
    assert nodes(source.queue(NOW, [IDLE])) == "g1"


@pytest.mark.parametrize("script", ["true", "exit 1", "head -c 60 $JOBS", "cat $JOBS; exit 1"])
def test_a_squeue_that_fails_is_no_empty_queue(programs, script):
    with pytest.raises(Failure):
        programs(squeue=script).queue(NOW, [IDLE])


def test_the_queue_is_unknown_if_sinfo_cannot_reach_the_controller(programs):
    down = "echo 'slurm_load_node: Unable to contact slurm controller' >&2; exit 1"
    with pytest.raises(Failure, match="sinfo failed"):
        programs(squeue="cat $JOBS", sinfo=down).queue(NOW, [IDLE])


def test_a_program_that_has_answered_before_may_not_fail(programs):
    source = programs(squeue="cat $JOBS", scontrol="echo No reservations in the system")
    assert count(source.queue(NOW, [IDLE])) == 1
    programs(squeue="cat $JOBS")
    with pytest.raises(Failure, match="scontrol failed"):
        source.queue(NOW, [IDLE])
