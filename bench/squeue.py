"""The simulated cluster as Slurm 25.11's `squeue` prints it. Its JSON has every field, indented.

python -m bench.squeue JOBS TIME PENDING OPTION...

With pending jobs it is like the releases before 24.05.1, whose JSON lists every job in any case.
"""

import json
import re
import sys
import textwrap
from functools import cache

from bench.cluster import CORES, MEM, NODE_CORES, SHAPES, TIME_LIMIT, Cluster

_EMPTY = """admin_comment array_task_string batch_features burst_buffer burst_buffer_state
cluster_features comment container container_id cpus_per_tres cron dependency excluded_nodes extra
failed_node features federation_origin federation_siblings_active federation_siblings_viable
het_job_id_set licenses licenses_allocated mcs_label memory_per_tres network prefer required_nodes
resv_name scheduled_nodes selinux_context state_description standard_error stderr_expanded
system_comment tres_bind tres_freq tres_per_job tres_per_node tres_per_socket tres_per_task wckey"""
_NOUGHT = """association_id core_spec thread_spec nice required_switches restart_cnt segment_size
sockets_per_board maximum_switch_wait_time"""
_ZERO = """array_job_id array_max_tasks deadline delay_boot het_job_id het_job_offset max_cpus
max_nodes tasks_per_tres tasks_per_node tasks_per_board minimum_cpus_per_node priority
minimum_tmp_disk_per_node preempt_time preemptable_time pre_sus_time resize_time suspend_time
time_minimum"""
_UNSET = """array_task_id cores_per_socket cpu_frequency_minimum cpu_frequency_maximum
cpu_frequency_governor tasks_per_core tasks_per_socket memory_per_cpu sockets_per_node
threads_per_core"""
_AT_START = "accrue_time eligible_time last_sched_evaluation start_time submit_time"


def _number(value):
    return {"set": value is not None, "infinite": False, "number": value or 0}


def _resources(shape):
    nodes, allocation = SHAPES[shape][0], []
    for position, node in enumerate(nodes):
        before = sum(node in earlier for earlier, _ in SHAPES[:shape])
        states = ["ALLOCATED" if n // CORES == before else "UNALLOCATED" for n in range(NODE_CORES)]
        halves = states[: NODE_CORES // 2], states[NODE_CORES // 2 :]
        cores = [[{"index": n, "status": [s]} for n, s in enumerate(half)] for half in halves]
        allocation.append(
            {
                "index": position,
                "name": f"<host{position}>",
                "cpus": {"count": CORES, "used": 0},
                "memory": {"used": 0, "allocated": MEM // 2**20},
                "sockets": [{"index": n, "cores": each} for n, each in enumerate(cores)],
            }
        )
    listed = {"count": len(nodes), "select_type": ["ONE_ROW"], "list": "<hosts>", "whole": False}
    return {
        "select_type": ["CORE"],
        "nodes": listed | {"allocation": allocation},
        "cpus": CORES * len(nodes),
        "threads_per_core": _number(None),
    }


@cache
def _template(shape, running):
    """For the % operator. In the record, <name> stands for text and #name for a number."""
    count, gpus = len(SHAPES[shape][0]), SHAPES[shape][1]
    tres = f"cpu={CORES * count},mem={MEM * count // 2**30}G,node={count},billing={CORES * count}"
    tres += f",gres/gpu={len(gpus)}" if gpus else ""
    gres = [f"gpu:a100:{len(gpus)}(IDX:{','.join(map(str, gpus))})"] if gpus else []
    signal = {"id": _number(None), "name": ""}
    outcome = {"status": ["SUCCESS"], "return_code": _number(0), "signal": signal}
    step = {"job_id": _number("#id"), "step_het_component": _number(None), "step_id": "entire"}
    record = {
        "account": "physics",
        **dict.fromkeys(_EMPTY.split(), ""),
        **dict.fromkeys(_NOUGHT.split(), 0),
        **dict.fromkeys(_ZERO.split(), _number(0)),
        **dict.fromkeys(_UNSET.split(), _number(None)),
        **dict.fromkeys(_AT_START.split(), _number("#start")),
        **dict.fromkeys(("billable_tres", "cpus", "tasks"), _number(CORES * count)),
        **dict.fromkeys(("contiguous", "hold", "reboot"), False),
        **dict.fromkeys(("batch_flag", "requeue"), True),
        **dict.fromkeys(("job_size_str", "mail_type", "priority_by_partition", "shared"), ()),
        **dict.fromkeys(("derived_exit_code", "exit_code"), outcome),
        **dict.fromkeys(("group_name", "mail_user", "user_name"), "<user>"),
        **dict.fromkeys(("group_id", "user_id"), 1000),
        **dict.fromkeys(("standard_input", "stdin_expanded"), "/dev/null"),
        **dict.fromkeys(("standard_output", "stdout_expanded"), "/home/<user>/run/slurm-<id>.out"),
        "allocating_node": "login1",
        "batch_host": "<host0>",
        "cluster": "simulated",
        "command": "/home/<user>/run/job.sh",
        "cpus_per_task": _number(1),
        "current_working_directory": "/home/<user>/run",
        "end_time": _number("#limit"),
        "flags": ["JOB_WAS_RUNNING", "USING_DEFAULT_QOS", "USING_DEFAULT_WCKEY"],
        "gres_detail": gres * running,
        "job_id": "#id",
        "job_resources": _resources(shape) if running else None,
        "job_state": ["RUNNING" if running else "PENDING"],
        "memory_per_node": _number(MEM // 2**20),
        "name": "run-<id>",
        "node_count": _number(count),
        "nodes": "<hosts>",
        "partition": "gpu" if gpus else "cpu",
        "power": {"flags": []},
        "profile": ["NOT_SET"],
        "qos": "normal",
        "state_reason": "None" if running else "Priority",
        "step_id": {"sluid": "s7KHMAP<id>", **step},
        "submit_line": "sbatch job.sh",
        "time_limit": _number(TIME_LIMIT // 60),
        "tres_alloc_str": tres * running,
        "tres_req_str": tres,
    }
    text = textwrap.indent(json.dumps(record, indent=2), "    ")
    return re.sub(r'"#(\w+)"|<(\w+)>', lambda found: f"%({found[1] or found[2]})s", text)


def _record(number, shape, user, start, hosts):
    blanks = {"id": number, "user": user, "start": start, "limit": start and start + TIME_LIMIT}
    blanks |= {"hosts": ",".join(hosts), "host0": "".join(hosts[:1]), "host1": "".join(hosts[1:])}
    return _template(shape, bool(hosts)) % blanks


def listing(runs, pending=0):
    """The JSON, in pieces."""
    before = "\n"
    yield b'{\n  "jobs": ['
    for run in runs:
        yield (before + _record(run.id, run.shape, run.user, run.start, run.hosts)).encode()
        before = ",\n"
    for number in range(pending):
        yield (before + _record(10**9 + number, number % len(SHAPES), "u0", 0, [])).encode()
    yield b'\n  ],\n  "errors": [\n  ],\n  "warnings": [\n  ]\n}\n'


def _text(runs, layout):
    """What --Format prints. The fields that never differ here hold a word of a usual length."""
    own = {"JobID": "{0.id}", "Name": "run-{0.id}", "UserName": "{0.user}", "State": "RUNNING"}
    own |= {"StartTime": "{0.start}", "NodeList": "{1}", "NumNodes": "{2}", "GroupID": "1000"}
    own |= {"Comment": "(null)", "ArrayTaskID": "N/A", "Reservation": "(null)"}
    own |= {"Account": "physics", "QOS": "normal", "Partition": "{3}"}
    fields = (field.split(":") for field in layout.split(","))
    row = "".join(own.get(name, "constant") + suffix for name, suffix in fields) + "\n"
    for run in runs:
        partition = "gpu" if SHAPES[run.shape][1] else "cpu"
        yield row.format(run, ",".join(run.hosts), len(run.hosts), partition).encode()


def _answer(cluster, now, pending, options):
    if "--Format" in options:
        return _text(cluster.runs(now), options["--Format"])
    if pending or "--jobs" not in options:
        return listing(cluster.runs(now), pending)
    named = (cluster.run(int(number)) for number in options["--jobs"].split(","))
    return listing(run for run in named if run.start <= now < run.end)


if __name__ == "__main__":
    jobs, now, pending = map(int, sys.argv[1:4])
    options = dict(option.partition("=")[::2] for option in sys.argv[4:])
    sys.stdout.buffer.writelines(_answer(Cluster(jobs), now, pending, options))
