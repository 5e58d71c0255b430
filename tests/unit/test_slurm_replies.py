"""Slurm's replies that lack a field, hold other clusters' jobs, or carry a harmless error."""

import grp
import json

import pytest
from msgspec.structs import replace

from alerter.core.errors import Failure
from alerter.core.memory.diagnosis import Need
from alerter.core.units import MIB
from alerter.schedulers.registry import open_source
from alerter.schedulers.slurm import stream
from alerter.schedulers.slurm.commands import SlurmCommands
from alerter.schedulers.slurm.listing import PROTECTING, RELIED_ON
from alerter.schedulers.slurm.submission import Submission
from tests.support.listings import number, record
from tests.support.servers import ROOT, SHARED, needs_shared

DATA = ROOT / "tests" / "data"
RECORDED = [
    *sorted(DATA.glob("squeue-*.json")),
    *sorted(SHARED.glob("slurm-*/*.json")),
    *sorted(SHARED.glob("sites/*/*.json")),
]
NO_QOS = {
    "description": "function 0x7f00 returned NULL list",
    "error": "Query empty or not RFC7320 compliant",
    "source": "slurmdb_qos_get",
}


def without(job, *paths):
    for path in paths:
        parent, _, name = path.rpartition(".")
        del (job[parent] if parent else job)[name]
    return job


def accounted(job_id, **fields):
    return {
        "job_id": job_id,
        "allocation_nodes": 1,
        "nodes": "n1",
        "user": "ada",
        **dict.fromkeys(("name", "group", "account", "partition", "qos"), "x"),
        "time": {"start": 100, "end": 200, "suspended": 0, "limit": 60},
        "tres": {"allocated": [{"type": "cpu", "count": 2}]},
        "array": {"job_id": 0, "task_id": None},
        "het": {"job_id": 0, "job_offset": None},
        "comment": {"job": None},
        "reservation": {"name": ""},
        "steps": [],
        **fields,
    }


def save(site, reply, **settings):
    reply = reply if isinstance(reply, dict) else {"jobs": reply}
    (site.folder / "jobs.json").write_text(json.dumps(reply))
    site.configure(jobs={"source": "file", "path": "jobs.json", **settings})
    return open_source(site.config.jobs)


def read(site, reply, **settings):
    return save(site, reply, **settings).listing(0)


@pytest.fixture
def warnings(monkeypatch):
    said = []
    monkeypatch.setattr(
        "alerter.schedulers.slurm.reading.log.warning", lambda text, *args: said.append(text % args)
    )
    return said


@pytest.fixture
def slurm(site, monkeypatch):
    """Makes a source whose programs print these jobs, and note their arguments."""

    def source(jobs):
        (site.folder / "squeue.out").write_text(json.dumps({"jobs": jobs}))
        for name in "squeue", "scancel", "sinfo", "sacct":
            script = '#!/bin/sh\necho "$@" >"$0.args"; [ ! -e "$0.out" ] || /bin/cat "$0.out"\n'
            (site.folder / name).write_text(script)
            (site.folder / name).chmod(0o755)
        monkeypatch.setenv("PATH", str(site.folder))
        site.configure(jobs={"source": "slurm"})
        return open_source(site.config.jobs)

    return source


NEEDED = [
    *[(lambda n: record(n, 100), name) for name in ("job_id", "job_state", "start_time", "nodes")],
    (lambda n: record(n, 100), "user_name"),
    (lambda n: record(n, 100, end=200), "end_time"),
    (lambda n: record(n, 100, job_resources=None), "cpus"),
    *[(accounted, name) for name in ("time.start", "time.end", "tres.allocated", "nodes", "user")],
]


@pytest.mark.parametrize("count", [1, 3])
@pytest.mark.parametrize(("make", "field"), NEEDED)
def test_if_no_job_can_be_read_the_failure_names_the_field(site, make, field, count):
    waiting = [record(9, 0, nodes=[], job_state=["PENDING"])] if make is not accounted else []
    save(site, [without(make(n + 1), field) for n in range(count)] + waiting)
    result = site.run("jobs")
    assert result.status == 1
    assert result.out == ""
    assert field.rpartition(".")[2] in result.err


@pytest.mark.parametrize(("make", "field"), NEEDED)
def test_if_other_jobs_can_be_read_a_warning_names_the_field(site, warnings, make, field):
    assert [job.id for job in read(site, [make(1), without(make(2), field)])] == ["1"]
    (warning,) = warnings
    assert field.rpartition(".")[2] in warning


@pytest.mark.parametrize("start", [{"set": True, "value": 100}, None, 0, "2026-01-01T00:00:00"])
def test_a_start_in_an_unknown_form_is_no_empty_cluster(site, start):
    with pytest.raises(Failure, match="start_time"):
        read(site, [record(1, 100, start_time=start)])


@pytest.mark.parametrize("field", RELIED_ON)
def test_a_missing_field_is_named_once_and_the_job_is_kept(site, warnings, field):
    source = save(site, [without(record(1, 100), field)])
    for _ in range(2):
        assert len(source.listing(0)) == 1
    (warning,) = warnings
    assert f'"{field}"' in warning


@pytest.mark.parametrize(
    "field", ["time.suspended", "comment.job", "array.task_id", "steps", "qos"]
)
def test_a_field_that_accounting_lacks_is_named(site, warnings, field):
    assert len(read(site, [without(accounted(1), field)])) == 1
    (warning,) = warnings
    assert f'"{field}"' in warning


def test_a_renamed_list_of_nodes_is_named(site, warnings):
    read(site, [record(1, 100, job_resources={"nodes": {"allocations": []}})])
    assert '"job_resources"' in warnings[0]


@pytest.mark.parametrize("path", RECORDED, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_no_real_release_draws_a_warning(site, warnings, path):
    site.configure(jobs={"source": "file", "path": str(path)})
    assert open_source(site.config.jobs).listing(0)
    assert warnings == []


@pytest.mark.parametrize("field", PROTECTING)
def test_a_job_is_not_cancelled_without_a_field_that_could_protect_it(site, slurm, field):
    source = slurm([without(record(1, 100), field), record(2, 100)])
    lacking, whole = source.listing(0)
    with pytest.raises(Failure, match=field):
        source.cancel(lacking)
    assert not (site.folder / "scancel.args").exists()
    source.cancel(whole)
    assert (site.folder / "scancel.args").read_text().endswith(" 2\n")


def test_no_snooze_is_offered_where_the_comment_is_missing(site):
    assert SlurmCommands().snooze(read(site, [without(record(1, 100), "comment")]), 60) == ""


def test_a_group_is_looked_up_where_only_its_number_is_listed(site):
    (job,) = read(site, [without(record(1, 100, group_id=0), "group_name")])
    assert job.group == grp.getgrgid(0).gr_name


@pytest.mark.parametrize("make", [lambda n, **more: record(n, 100, **more), accounted])
@pytest.mark.parametrize("meta_first", [True, False])
@pytest.mark.parametrize(("name", "kept"), [("Orion", "134"), ("", "1234"), (None, "1234")])
def test_a_siblings_jobs_are_left_out(site, monkeypatch, make, meta_first, name, kept):
    monkeypatch.setattr(stream, "PIECE", 200)
    monkeypatch.setattr("alerter.schedulers.file._PIECE", 200)
    jobs = [make(1, cluster="orion"), make(2, cluster="vega"), make(3, cluster=""), make(4)]
    parts = [("jobs", jobs), ("meta", {"slurm": {"cluster": name}})]
    site.configure(cluster="vega")
    found = read(site, dict(reversed(parts) if meta_first else parts))
    assert "".join(job.id for job in found) == kept


def test_a_listing_of_only_other_clusters_says_so(site, warnings):
    reply = {"jobs": [record(1, 100, cluster="vega")], "meta": {"slurm": {"cluster": "orion"}}}
    assert read(site, reply) == []
    assert '"vega"' in warnings[0]


def test_slurms_programs_are_asked_only_about_this_cluster(site, slurm):
    source = slurm([])
    (site.folder / "sacct.out").write_text('{"jobs": []}')
    source.listing(0)
    source.past(0, 10**9)
    for name in "squeue", "sacct", "sinfo":
        assert "--local" in (site.folder / f"{name}.args").read_text().split()


@pytest.mark.parametrize("error", [NO_QOS, {"description": "Unable to resolve QOS"}])
def test_a_qos_error_beside_the_jobs_is_harmless(site, error):
    assert len(read(site, {"errors": [error] * 2, "jobs": [record(1, 100, qos=None)]})) == 1


@pytest.mark.parametrize(
    ("errors", "jobs"),
    [
        ([NO_QOS], []),
        ([NO_QOS, {"error": "Unspecified error"}], [record(1, 100)]),
        ([NO_QOS | {"error": "Unable to connect to database"}], [record(1, 100)]),
    ],
)
def test_a_qos_error_hides_no_failure(site, errors, jobs):
    with pytest.raises(Failure, match="Slurm reports an error"):
        read(site, {"errors": errors, "jobs": jobs})


@pytest.mark.parametrize("flag", ["SIGNALING", "RESIZING"])
def test_a_job_with_a_passing_flag_still_runs(site, slurm, flag):
    states = [flag, ["RUNNING", flag], ["PENDING", flag], ["RUNNING", "REVOKED"]]
    source = slurm([record(n, 100, job_state=state) for n, state in enumerate(states, 1)])
    assert [job.id for job in source.listing(0)] == ["1", "2"]
    assert flag in (site.folder / "squeue.args").read_text()


@pytest.mark.parametrize("job", [record(1, 100, cpus=32, host_cpus=32), accounted(1)])
def test_cpus_per_node_wins_where_it_is_set(site, job):
    assert read(site, [job], cpus_per_node=64)[0].nodes[0].host_cpus == 64


def test_core_ids_count_on_across_sockets(site):
    job = record(1, 100, cpus=10, threads=2, host_cpus=24, core_ids=[0, 1, 2, 3, 8])
    (node,) = job["job_resources"]["nodes"]["allocation"]
    cores = [{"status": core["status"]} for core in node["sockets"][0]["cores"]]
    node["sockets"] = [{"cores": cores[:6]}, {"cores": cores[6:]}]
    assert read(site, [job])[0].nodes[0].core_ids == "0-3,8"


def test_older_apis_tell_the_same_core_of_two_sockets_apart(site):
    sockets = {
        "1": {"cores": {"0": "allocated", "1": "unallocated"}},
        "0": {"cores": {"1": "allocated_and_in_use", "0": "allocated"}},
    }
    nodes = [{"nodename": "n1", "memory_allocated": 1, "sockets": sockets}]
    (job,) = read(site, [record(1, 100, cpus=3, job_resources={"allocated_nodes": nodes})])
    assert job.nodes[0].core_ids == "0-1,1000"


@pytest.mark.parametrize("options", [{"core_ids": [0, 1, 2]}, {"job_resources": None}])
def test_a_wrong_or_missing_map_gives_no_core_ids(site, options):
    assert read(site, [record(1, 100, cpus=8, **options)])[0].nodes[0].core_ids == ""


@pytest.mark.parametrize(("resized", "since"), [(500, 500), (0, 0), (100, 0), (50, 0)])
def test_nodes_count_from_a_resize_of_this_run(site, resized, since):
    (job,) = read(site, [record(1, 100, nodes=["a", "b"], resize_time=number(resized))])
    assert [node.since for node in job.nodes] == [since, since]


@pytest.fixture
def pyslurm(site, monkeypatch):
    """Returns a function that lists these jobs through the stand-in for pyslurm."""

    def listing(*jobs, **variables):
        variables |= {"PYTHONPATH": f"{DATA}:{ROOT}", "PATH": site.folder}
        for name, value in (variables | {"PYSLURM_JOBS": list(jobs)}).items():
            monkeypatch.setenv(name, str(value))
        site.configure(jobs={"source": "pyslurm"})
        return open_source(site.config.jobs).listing(0)

    return listing


def on_gpu1(job_id, cpu_ids="0", gres=None, **attributes):
    layout = {"gpu1": {"cpu_ids": cpu_ids, "gres": gres or {}, "memory": 100}}
    return {"id": job_id, "layout": layout, **attributes}


@needs_shared
def test_pyslurm_agrees_with_squeue_on_every_recorded_job(site, pyslurm, warnings):
    def comparable(job):
        # pyslurm has no SLUID, sinfo gives the sizes, and the printout lacks some fields.
        nodes = tuple(replace(node, host_cpus=0) for node in job.nodes)
        unprinted = {"cpus_per_task": 0, "nodelist": False, "tasks_per_gpu_listed": False}
        asked = replace(Submission.of(job.submitted), **unprinted)
        return replace(job, alias="", group="", tasks=0, submitted=asked, nodes=nodes)

    site.configure(jobs={"source": "file", "path": str(SHARED / "slurm-25.11" / "squeue.json")})
    expected = open_source(site.config.jobs).listing(0)
    found = pyslurm(PYSLURM_RECORDING=SHARED / "slurm-25.11" / "pyslurm.txt")
    assert len(found) == 19
    assert list(map(comparable, found)) == list(map(comparable, expected))
    assert warnings == []


def test_pyslurm_gives_the_request_as_squeue_does(site, pyslurm):
    four = {"gpu:a100": {"count": 4, "indexes": "0-3"}}
    same = {"cpus": 8, "threads_per_core": 1, "required_nodes": "gpu1", "memory_per_node": 25}
    ours = {"gres_per_node": {"gres/gpu:a100": 4}, "ntasks_per_node": 2, "ntasks_per_gpu": None}
    (found,) = pyslurm(on_gpu1(1, "0-7", four, cpus_per_task=None, **same, **ours))
    fields = {"tres_per_node": "gres/gpu:a100:4", "tasks_per_node": 2, "tasks_per_tres": 0}
    per_gpu = {"cpus_per_tres": "gres/gpu:2", "memory_per_tres": "gres/gpu:25"}
    (expected,) = read(site, [record(1, 100, cpus_per_task=1, **same, **fields, **per_gpu)])
    assert found.submitted == expected.submitted


def test_gpus_whose_request_pyslurm_has_lost_get_no_edit(pyslurm):
    four = {"gpu:a100": {"count": 4, "indexes": "0-3"}}
    (job,) = pyslurm(on_gpu1(1, "0", four, ntasks=1, cpus_per_task=1, memory_per_node=100))
    assert SlurmCommands().edit(job, Need(gpus=1)) is None


def test_pyslurm_on_a_node_with_threads_shards_and_counted_gres(pyslurm):
    threaded, task, scratch, shard, counted = pyslurm(
        on_gpu1(1, "0-7", {"gpu:a100": {"count": 2, "indexes": "0-1"}}, cpus=16),
        on_gpu1(2, "8", cpus=2, array_id=2),
        on_gpu1(3, "9", {"scratch:CNT": 10}, cpus=2),
        on_gpu1(4, "10", {"shard": 1}, cpus=2),
        on_gpu1(5, "11", {"gpu:CNT": 2, "gpu:v100": 0}, cpus=2),
    )
    assert threaded.cpus == 16
    assert threaded.cores == 8
    assert threaded.nodes[0].core_ids == "0-7"
    assert task.label == "2_0"
    assert scratch.nodes[0].gpus == ()
    assert [gpu.kind for gpu in shard.nodes[0].gpus] == ["share"]
    assert [gpu.model for gpu in counted.nodes[0].gpus] == ["", ""]


def test_pyslurm_keeps_jobs_whose_state_is_a_flag(pyslurm):
    states = "STOPPED", "SIGNALING", "RESIZING", "CONFIGURING"
    jobs = pyslurm(*(on_gpu1(n, state=state, resize_time=500) for n, state in enumerate(states, 1)))
    assert [job.suspended for job in jobs] == [True, False, False]
    assert jobs[2].nodes[0].since == 500


def test_a_list_of_cores_that_pyslurm_cut_short_is_not_believed(pyslurm):
    (job,) = pyslurm(on_gpu1(1, ",".join(map(str, range(0, 128, 2)))[:127], cpus=64))
    assert job.cpus == 64
    assert job.cores == 64
    assert job.mem == 100 * MIB
    assert job.nodes[0].core_ids == ""


def test_a_job_that_pyslurm_cannot_parse_costs_only_itself(pyslurm, warnings):
    assert [job.id for job in pyslurm(on_gpu1(1, gres="unparsable"), on_gpu1(2))] == ["2"]
    assert "pyslurm raises ValueError" in warnings[0]


def test_an_attribute_that_pyslurm_lacks_is_named(pyslurm, warnings):
    pyslurm(on_gpu1(1, array_id=1), PYSLURM_LACKS="array_task_id")
    assert '"array_task_id"' in warnings[0]


def test_the_service_starts_after_either_of_slurms_authentication_daemons():
    lines = (ROOT / "docs" / "alerter.service").read_text().splitlines()
    (after,) = (line for line in lines if line.startswith("After="))
    assert {"munge.service", "sackd.service"} <= set(after.split())
