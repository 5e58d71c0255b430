"""Edits of a job's own options. tests/lab/test_requests.py tries them on a real Slurm."""

import json

import pytest

from alerter.config.jobs import JobsSection
from alerter.core.memory.diagnosis import Need
from alerter.core.units import GIB
from alerter.schedulers.slurm.commands import SlurmCommands
from alerter.schedulers.slurm.listing import SqueueReader
from tests.support.listings import record

FULL = {"host_cpus": 64, "tasks": 1, "cpus_per_task": 8, "tasks_per_tres": 0}
MEM = {"memory_per_node": 16384}
FOUR = {"gres": "gpu:a100:4(IDX:0-3)", **MEM}
TWO_NODES = {"nodes": ("n1", "n2"), "tasks": 2}
ONE_GPU, ONE_CORE, ONE_NODE, LITTLE = Need(gpus=1), Need(cores=1), Need(nodes=1), Need(mem=4 * GIB)


def listed(**fields):
    reply = json.dumps({"jobs": [record(1, 100, **fields)]}).encode()
    [job] = SqueueReader(JobsSection(source="slurm")).read([reply])
    return job


def edit(need, **fields):
    return SlurmCommands().edit(listed(**FULL | fields), need)


@pytest.mark.parametrize("form", ["gres:gpu:a100:4", "gres/gpu:a100:4", "gpu:a100:4"])
def test_gres_keeps_its_model_and_names_both_options_that_look_alike(form):
    found = edit(ONE_GPU, tres_per_node=form, **FOUR)
    assert found.words == (
        "replace --gres=gpu:a100:4 (or --gpus-per-node=a100:4) by --gres=gpu:a100:1"
    )
    assert found.remove == ("--gres", "--gpus-per-node")
    assert found.add == ("--gres=gpu:a100:1",)
    assert found.flags_or_words == found.words


def test_where_adding_is_enough_the_flags_alone_are_printed():
    assert edit(ONE_GPU, tres_per_job="gres/gpu:4", **FOUR).flags_or_words == "--gpus=1"


def test_adding_is_not_enough_for_a_component_of_a_heterogeneous_job():
    found = edit(LITTLE, het_job_id=1, het_job_offset=0, **MEM)
    assert found.flags_or_words == "set --mem=4G, in this component of the job"


@pytest.mark.parametrize(
    ("need", "fields", "words"),
    [
        (ONE_GPU, FOUR | {"tres_per_node": "gres/gpu:4,gres/scratch:ssd:10G"},
         "set --gres=gpu:1,scratch:ssd:10G, and remove any --gpus-per-node"),
        (ONE_GPU, FOUR | {"tres_per_job": "gres/gpu:a100_3g.20gb:4"},
         "replace --gpus=a100_3g.20gb:4 by --gpus=a100_3g.20gb:1"),
        (Need(gpus=2), FOUR | {"tres_per_task": "cpu=4,gres/gpu=2", "tasks": 2, "cpus_per_task": 4},
         "replace --gpus-per-task=2 by --gpus-per-task=1"),
        (ONE_GPU, FOUR | {"tres_per_task": "gres/gpu=1", "tasks": 4, "cpus_per_task": 2},
         "set --gres=gpu:1 --nodes=1, and remove --gpus-per-task"),
        (ONE_GPU, FOUR | {"tres_per_socket": "gres/gpu:2"},
         "set --gres=gpu:1, and remove --gpus-per-socket"),
        (ONE_GPU, FOUR | {"tres_per_job": "gres/gpu:4", "cpus_per_tres": "gres/gpu:2",
                          "memory_per_tres": "gres/gpu:4096"},
         "replace --gpus=4 by --gpus=1, and set --cpus-per-gpu=8 --mem-per-gpu=16G"),
        (Need(nodes=1, gpus=4), FOUR | TWO_NODES | {"tres_per_node": "gres/gpu:4"},
         "set --nodes=1 --ntasks=1"),
        (ONE_NODE, MEM | TWO_NODES | {"required_nodes": "n[1-2]"},
         "set --nodes=1 --ntasks=1 --nodelist=n1, and remove any --nodefile"),
        (LITTLE, {"memory_per_cpu": 2048}, "set --mem-per-cpu=512M"),
        (LITTLE, {"memory_per_cpu": 4096, "threads": 2, "threads_per_core": 1, "cpus_per_task": 4},
         "set --mem-per-cpu=1G"),
        (ONE_CORE, {"cpus": 16, "cpus_per_task": 16, "memory_per_cpu": 4096, "mem": 65536},
         "set --cpus-per-task=1 --mem=64G, and remove any --mem-per-cpu"),
        (Need(cores=2), MEM | {"threads": 2}, "set --cpus-per-task=4"),
        (Need(cores=2), MEM | {"threads": 2, "threads_per_core": 1, "cpus_per_task": 4},
         "set --cpus-per-task=2"),
        (ONE_CORE, MEM | {"cpus": 64, "cpus_per_task": 1, "shared": ["none"]},
         "remove --exclusive"),
        (ONE_CORE, MEM | {"cpus": 64, "cpus_per_task": 64, "memory_update_delay": 0},
         "set --cpus-per-task=1, and remove any --exclusive"),
        (Need(cores=16), FOUR | {"cpus": 64, "shared": "none"},
         "set --gres=gpu:4 --cpus-per-task=16, and remove --exclusive"),
        (ONE_CORE, MEM | {"tasks": 8, "cpus_per_task": 1, "tasks_per_node": 8},
         "set --ntasks=1, and remove --ntasks-per-node"),
    ],
)  # fmt: skip
def test_an_edit_is_in_the_jobs_own_style_and_keeps_the_rest(need, fields, words):
    assert edit(need, **fields).words == words


@pytest.mark.parametrize(
    ("need", "fields"),
    [
        (ONE_GPU, FOUR | {"tres_per_node": "gres/gpu:a100:2,gres/gpu:v100:2"}),
        (ONE_GPU, FOUR | {"tres_per_node": "gres/gpu:4,$(reboot)"}),
        (Need(gpus=2), FOUR | {"tres_per_task": "gres/gpu=1", "tasks": 4, "cpus_per_task": 2}),
        (Need(cores=4), MEM | {"tasks": 8, "cpus_per_task": 1}),
        (ONE_NODE, MEM | TWO_NODES | {"features": "[big*1&small*1]"}),
        (LITTLE, MEM | TWO_NODES | {"tasks": 16, "cpus_per_task": 1}),
        (Need(mem=32 * GIB), MEM),
    ],
)
def test_there_is_no_edit_where_none_is_safe(need, fields):
    assert edit(need, **fields) is None


@pytest.mark.parametrize("need", [ONE_GPU, ONE_NODE])
def test_a_record_without_the_request_gets_no_edit_of_gpus_or_nodes(need):
    assert SlurmCommands().edit(listed(gres=FOUR["gres"], **TWO_NODES), need) is None


def test_a_record_without_the_request_gets_an_edit_that_fits_any_style():
    memory, cores = (SlurmCommands().edit(listed(), need) for need in (LITTLE, ONE_CORE))
    assert memory.words == "set --mem=4G, and remove any --mem-per-cpu"
    assert cores.add == ("--ntasks=1", "--cpus-per-task=1", "--mem=16G")
    assert {"--ntasks-per-node", "--exclusive", "--mem-per-cpu"} < set(cores.remove)


def test_no_word_of_the_user_is_kept():
    job = listed(features="secret*1", required_nodes="secret", tres_per_node="a secret")
    assert "secret" not in job.submitted
